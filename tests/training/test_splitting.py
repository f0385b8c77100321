import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from crepe_kim import InputError
from crepe_kim.models.seeds import Stream
from crepe_kim.training.rows.relations import relate
from crepe_kim.training.rows.splitting import NEVER_HELD, holdout, k_fold, later_halves, latest
from crepe_kim.training.rows.table import Rows


def rows_in(groups):
    texts = [""] * len(groups)
    return Rows(texts, relations=relate(texts, np.array(groups, object), by_text=False))


def assign_folds(truth, folds, seed, groups=None):
    groups = range(truth.shape[0]) if groups is None else groups
    return k_fold(rows_in(groups), sparse.csr_matrix(truth), folds, seed)


def one_hot(targets):
    return sparse.csr_matrix(np.eye(max(targets) + 1)[targets])


def test_a_single_row_is_never_tested_and_small_classes_are_spread():
    targets = np.repeat([0, 1, 2, 3], [1, 2, 3, 15])
    assigned = assign_folds(one_hot(targets), 5, 0)
    assert np.flatnonzero(assigned == NEVER_HELD).tolist() == [0]
    assert [len(set(assigned[targets == label])) for label in (1, 2, 3)] == [2, 3, 5]
    assert np.bincount(assigned[1:]).tolist() == [4] * 5
    assert (assigned != assign_folds(one_hot(targets), 5, 1)).any()


@given(st.integers(0, 10_000), st.integers(2, 5), st.booleans())
def test_every_fold_trains_on_every_label_and_groups_stay_together(seed, folds, grouped):
    rng = np.random.default_rng(seed)
    truth = rng.random((80, 12)) < 0.5 ** np.linspace(1, 6, 12)
    groups = rng.integers(50, size=80) if grouped else np.arange(80)
    assigned = assign_folds(sparse.csr_array(truth), folds, seed, groups)
    assert set(assigned) - {NEVER_HELD} == set(range(folds))
    for fold in range(folds):
        assert (truth[assigned != fold].any(axis=0) == truth.any(axis=0)).all()
    assert len(set(zip(groups, assigned, strict=True))) == len(set(groups))


def test_several_labels_are_spread_more_evenly_than_by_chance():
    rng = np.random.default_rng(0)
    truth = rng.random((600, 30)) < 0.5 ** np.linspace(2, 6, 30)

    def unevenness(assigned):
        return np.std([truth[assigned == fold].sum(axis=0) for fold in range(5)], axis=0).mean()

    dealt = assign_folds(sparse.csr_array(truth), 5, 0)
    assert unevenness(dealt) < unevenness(np.arange(600) % 5) / 2


def test_the_only_row_with_two_labels_stays_in_training():
    truth = np.eye(2)[np.arange(12) % 2]
    truth[5] = 1
    assert assign_folds(sparse.csr_array(truth), 3, 0)[5] == NEVER_HELD


def test_too_few_rows_for_the_folds():
    with pytest.raises(InputError, match="Only 4 row"):
        assign_folds(one_hot([0, 0, 1, 1, 2]), 5, 0)


@given(st.integers(0, 10_000), st.booleans())
def test_a_held_out_share_parts_no_group_and_takes_no_labels_last_row(seed, several):
    rng = np.random.default_rng(seed)
    truth = np.eye(6)[rng.choice(6, 400, p=[0.5, 0.3, 0.1, 0.08, 0.015, 0.005])] > 0
    truth |= several & (rng.random((400, 6)) < 0.05)
    groups = rng.integers(150, size=400)
    is_held = holdout(rows_in(groups), sparse.csr_matrix(truth), 0.2, seed, Stream.TEST_ROWS)
    assert 0.12 < is_held.mean() < 0.28
    assert not set(groups[is_held]) & set(groups[~is_held])
    assert (truth[~is_held].any(axis=0) == truth.any(axis=0)).all()


def test_the_latest_rows_are_held_out_and_rows_of_one_time_stay_together():
    times = np.array([9, 1, 2, 3, 4, 5, 6, 8, 8, 8])
    assert np.flatnonzero(latest(times, 0.1)).tolist() == [0]
    assert np.flatnonzero(latest(times, 0.3)).tolist() == [0, 7, 8, 9]
    assert latest(np.repeat([1, 2], [9, 1]), 0.9).sum() == 1
    with pytest.raises(InputError, match="same time"):
        latest(np.repeat([1, 2], [1, 9]), 0.2)


def test_a_class_that_has_just_been_added_keeps_rows_to_learn_from():
    times, classes = np.arange(20), np.repeat([0, 1], [16, 4])
    is_held = latest(times, 0.2, later_halves(times, classes))
    assert np.flatnonzero(is_held).tolist() == [14, 15, 18, 19]

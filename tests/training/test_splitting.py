import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn.model_selection import StratifiedKFold

from crepe_kim import InputError
from crepe_kim.training.splitting import NEVER_HELD, split_rows


def assign_folds(truth, folds, seed, groups=None):
    return split_rows(truth, np.arange(truth.shape[0]) if groups is None else groups, folds, seed)


def one_hot(targets):
    return sparse.csr_array(np.eye(max(targets) + 1)[targets])


def test_classes_that_fill_every_fold_get_scikit_learns_folds():
    targets = np.random.default_rng(0).integers(4, size=90)
    expected = StratifiedKFold(5, shuffle=True, random_state=3).split(targets, targets)
    for groups in None, np.arange(90)[::-1]:
        assigned = assign_folds(one_hot(targets), 5, 3, groups)
        expected = list(expected)
        assert [np.flatnonzero(assigned == fold).tolist() for fold in range(5)] == [
            tested.tolist() for _, tested in expected
        ]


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


@given(st.integers(0, 10_000), st.booleans(), st.booleans())
def test_a_held_out_share_parts_no_group_and_takes_no_labels_last_row(seed, several, timed):
    rng = np.random.default_rng(seed)
    truth = np.eye(6)[rng.choice(6, 400, p=[0.5, 0.3, 0.1, 0.08, 0.015, 0.005])] > 0
    truth |= several & (rng.random((400, 6)) < 0.05)
    groups, times = rng.integers(150, size=400), rng.random(400) if timed else None
    is_held = split_rows(sparse.csr_array(truth), groups, 0.2, seed, times) == 0
    assert 0.15 < is_held.mean() < 0.25
    assert not set(groups[is_held]) & set(groups[~is_held])
    assert (truth[~is_held].any(axis=0) == truth.any(axis=0)).all()


def test_the_latest_rows_are_held_out_but_not_late_copies_of_early_ones():
    groups = np.array([0, 1, 2, 3, 4, 5, 6, 7, 8, 0])
    parts = split_rows(one_hot([0, 1] * 5), groups, 0.2, 0, np.arange(10))
    assert np.flatnonzero(parts == 0).tolist() == [7, 8]

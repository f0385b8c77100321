import numpy as np
import pandas as pd
import pytest
import tensorflow as tf
import tiny
from scipy.sparse import csr_matrix

from crepe_kim import (
    DataWarning,
    InputError,
    Sampler,
    WordEncoder,
    evaluation_dataset,
    training_dataset,
)
from crepe_kim.training.cnn.batches import batches_by_length
from crepe_kim.training.settings import Settings

TARGETS = np.repeat([0, 1], [90, 10])


def drawn(sampler, epoch=0):
    return np.concatenate(sampler.batches(epoch)).tolist()


def split(texts, labels, validation_data=None, fraction=0.0):
    settings = Settings(validation_fraction=fraction, group_copies=False)
    return tiny.prepared(settings, texts, labels, validation_data)


def test_an_epoch_is_one_pass_in_an_order_fixed_by_seed_and_epoch():
    sampler = Sampler(TARGETS, 30, seed=1)
    assert [len(batch) for batch in sampler.batches(0)] == [30, 30, 30, 10]
    assert sampler.steps == 4
    assert sorted(drawn(sampler)) == list(range(100))
    assert drawn(sampler, 3) == drawn(Sampler(TARGETS, 30, seed=1), 3) != drawn(sampler, 2)
    assert drawn(sampler) != drawn(Sampler(TARGETS, 30, seed=2))


def test_a_filled_last_batch_repeats_a_few_rows_and_drops_none():
    sampler = Sampler(TARGETS, 30, fill_last_batch=True)
    assert [len(batch) for batch in sampler.batches(0)] == [30] * sampler.steps == [30] * 4
    assert sorted(np.bincount(drawn(sampler))) == [1] * 80 + [2] * 20


def test_steps_per_epoch_makes_even_passes():
    assert set(np.bincount(drawn(Sampler(TARGETS, 50, steps_per_epoch=5)))) == {2, 3}


def test_balanced_sampling_draws_each_class_equally():
    rows = drawn(Sampler(TARGETS, 100, steps_per_epoch=50, balanced=True))
    assert TARGETS[rows].mean() == pytest.approx(0.5, abs=0.03)
    assert len(set(rows)) == 100


def test_grouping_by_length_keeps_every_row_and_narrows_the_batches():
    lengths = np.arange(100)
    sampler = Sampler(np.arange(100) % 2, 10, lengths=lengths)
    assert sorted(drawn(sampler)) == list(range(100))
    assert np.median([np.ptp(lengths[batch]) for batch in sampler.batches(0)]) < 20


def test_a_very_long_text_is_scored_alone():
    batches = batches_by_length(["a", "b" * 500, "", "cc", "d"], rows=3, characters=100)
    assert [batch.tolist() for batch in batches] == [[1], [3, 0, 4], [2]]


def test_the_validation_split_is_stratified_and_apart():
    data = split([str(row) for row in range(102)], [*TARGETS, 2, 2], fraction=0.1)
    assert np.bincount(data.validation.targets).tolist() == [9, 1, 1]
    assert sorted(map(int, data.train.texts + data.validation.texts)) == list(range(102))
    assert data.task.majority_share(data.validation.targets) == pytest.approx(9 / 11)


def test_given_validation_rows_use_the_training_rows_numbers():
    data = split(list("abc"), ["x", "y", "z"], (["d", "e"], ["z", "y"]), fraction=0.5)
    assert (len(data.train.texts), data.validation.targets.tolist()) == (3, [2, 1])


def test_class_weights():
    def weights(class_weight, labels=(10, 10, 10, 2)):
        data = split(list("abcd"), labels)
        return data.weighted(data.train, class_weight).weights.tolist()

    assert weights("balanced") == pytest.approx([2 / 3] * 3 + [2])
    assert weights({10: 3}) == weights({"10": 3}) == [3, 3, 3, 1]
    assert weights({"1": 3, 3: 2}, ["1.0", "2.0", "3.0", "3.0"]) == [3, 1, 2, 2]  # a spreadsheet's
    with pytest.raises(InputError, match="class_weight names"):
        weights({3: 1})


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (([], []), "no rows"),
        ((["a", "b"], ["x", "x"]), "two classes"),
        ((["a", "b"], ["x"]), "one label for each"),
        ((["a", "b"], "xy"), "one label for each"),
        ((["a", "b"], ["x", 1]), "all strings or all numbers"),
        ((["a", "b"], ["x", "y"], (["c"], [["x", "y"]])), "this model takes one"),
        ((["a", "b"], ["x", "y"], (["c"], ["z"])), "no training row has"),
        ((["a", "b"], ["x", "y"], ["c", "d", "e"]), r"\(texts, labels\)"),
    ],
)
def test_bad_rows_are_refused(arguments, cause):
    with pytest.raises(InputError, match=cause):
        split(*arguments)


@pytest.mark.parametrize("labels", [["x", None, "y"], [1, np.nan, 2], ["x", "", "y"]])
def test_a_row_with_no_label_is_left_out_and_counted(labels):
    with pytest.warns(DataWarning, match="Left out 1 row with no label"):
        data = split(["a", "b", "c"], labels)
    assert (data.train.texts, data.task.classes.tolist()) == (["a", "c"], labels[::2])


def test_a_class_with_a_single_row_keeps_it_for_training():
    with pytest.warns(DataWarning, match="single row.*'y'"):
        data = split(["a", "b", "c"], ["x", "x", "y"], fraction=0.1)
    assert (data.train.targets.tolist(), data.validation.targets.tolist()) == ([0, 1], [0])


@pytest.mark.parametrize("column", [list, lambda cells: pd.Series(cells, index=[2, 0, 3, 1])])
def test_pipelines_keep_each_text_with_its_target_and_weight(column):
    texts, targets = column(["", "a", "bb", "ccc"]), column([0, 1, 2, 3])
    sampler = Sampler(targets, 3)
    dataset = training_dataset(
        tf.strings.length, texts, sampler, first_epoch=5, row_weights=np.arange(4) * 10
    )
    expected = sampler.batches(5) + sampler.batches(6)
    batches = dataset.take(4).as_numpy_iterator()
    for rows, (lengths, found, weights) in zip(expected, batches, strict=True):
        assert rows.tolist() == list(lengths) == list(found) == list(weights / 10)

    in_order = evaluation_dataset(tf.strings.length, texts, targets, 3).as_numpy_iterator()
    assert [(list(x), list(y)) for x, y in in_order] == [([0, 1, 2], [0, 1, 2]), ([3], [3])]


def test_pipelines_refuse_texts_and_targets_of_different_lengths():
    with pytest.raises(InputError, match="3 texts and 2 targets"):
        training_dataset(tf.identity, list("abc"), Sampler([0, 1], 2))
    with pytest.raises(InputError, match="3 texts and 2 targets"):
        evaluation_dataset(tf.identity, list("abc"), [0, 1])


def test_grouped_batches_mix_the_classes_where_length_gives_them_away():
    targets = np.arange(640) % 2
    lengths = 100 * targets + np.random.default_rng(0).integers(50, size=640)
    shares = [targets[rows].mean() for rows in Sampler(targets, 40, lengths=lengths).batches(0)]
    assert 0.25 < min(shares) <= max(shares) < 0.75


@pytest.mark.parametrize("several", [False, True])
def test_word_ids_that_are_loaded_in_blocks_equal_those_encoded_batch_by_batch(several):
    texts, labels = tiny.rows(47)
    texts[3], classes = "", np.unique(labels, return_inverse=True)[1]
    encoder = WordEncoder(tiny.FILLERS)
    options = {"row_weights": np.arange(47.0), "first_epoch": 1}
    options["targets"] = csr_matrix(np.eye(3)[classes]) if several else None
    in_blocks, one_by_one = (
        training_dataset(encode, texts, Sampler(classes, 5), **options).take(35).as_numpy_iterator()
        for encode in (encoder, encoder.ids)
    )
    np.testing.assert_equal(list(in_blocks), list(one_by_one))

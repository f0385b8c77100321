"""Several labels for each text, from the labels' forms to the fitted blend."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import tiny
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from scipy.special import expit, logit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score, jaccard_score

from crepe_kim import DataWarning, InputError
from crepe_kim.runtime.kinds import CNN_WEIGHT, SVM_WEIGHT
from crepe_kim.runtime.predictor import Predictions
from crepe_kim.runtime.tokens import Batch
from crepe_kim.training.calibration.blend import calibrated_curve, several_label_blend
from crepe_kim.training.calibration.f1_thresholds import f1_thresholds
from crepe_kim.training.cnn.objectives import jaccard
from crepe_kim.training.linear import ngrams, solvers
from crepe_kim.training.rows.labels import labelled_rows, read_labels
from crepe_kim.training.rows.table import Rows

FLAGS = np.array([[1, 1, 0], [0, 0, 0], [0, 1, 1]])
ONE_HOT = np.array([[0, 1, 0], [1, 0, 0], [0, 0, 1]])


def rows_in(labels):
    return labels.shape[0] if hasattr(labels, "shape") else len(labels)


def read(labels, **options):
    return read_labels(["text"] * rows_in(labels), labels, **options)


def prepared(labels, texts=None, **settings):
    texts = texts or [str(row) for row in range(rows_in(labels))]
    return tiny.prepared(tiny.kim(group_copies=False, **settings), texts, labels)


def echo(labels):
    """The task, and what it answers when the scores are the truth."""
    task, examples = read(labels)
    scores, known = task.members(examples.targets).toarray() - 0.5, np.ones(len(examples), bool)
    return task, task.as_given(Predictions(task, scores, {}, known, ~known))


def assert_same(found, expected):
    assert type(found) is type(expected)
    if isinstance(expected, list):
        assert found == expected
    elif isinstance(expected, pd.DataFrame):
        pd.testing.assert_frame_equal(found, expected, check_column_type=False)
    else:
        assert not (found != expected).sum()


@pytest.mark.parametrize(
    ("labels", "classes"),
    [
        ([["a", "b"], [], ["b", "c"]], ["a", "b", "c"]),
        ([["a"], [], ["b"]], ["a", "b"]),
        ([{10, 2}, set(), {2}], [2, 10]),
        ([[0, 1], [1], [0]], [0, 1]),
        (FLAGS, [0, 1, 2]),
        (sparse.csr_matrix(FLAGS), [0, 1, 2]),
        (pd.DataFrame(FLAGS, columns=["z", "a", "m"]), ["z", "a", "m"]),
    ],
)
def test_answers_come_in_the_form_of_the_labels(labels, classes):
    task, answers = echo(labels)
    assert (task.name, task.classes.tolist()) == ("several labels", classes)
    assert_same(answers, labels)


def test_lists_of_flags_are_a_matrix_and_a_series_of_arrays_is_lists():
    assert_same(echo(FLAGS.tolist())[1], FLAGS)
    arrays = pd.Series([np.array(["a", "b", "a"]), "b", ("c",)], index=[7, 5, 3])
    assert echo(arrays)[1] == [["a", "b"], ["b"], ["c"]]


@pytest.mark.parametrize(
    ("labels", "classes"),
    [
        (ONE_HOT, [0, 1, 2]),
        (sparse.csr_matrix(ONE_HOT), [0, 1, 2]),
        (pd.DataFrame(np.insert(ONE_HOT, 1, 0, axis=1), columns=list("zuam")), ["z", "a", "m"]),
    ],
)
def test_a_one_hot_matrix_is_one_label_and_says_so(labels, classes):
    with pytest.warns(DataWarning, match="read as one-hot"):
        task, answers = echo(labels)
    assert (task.name, task.classes.tolist()) == ("one label", classes)
    assert_same(answers, labels)
    assert labelled_rows(task, list("xyz"), labels)[1].tolist() == [classes[i] for i in (1, 0, 2)]


@pytest.mark.parametrize("labels", [[["a"], {"b"}, ["a", "a"]], np.array([["a"], ["b"], ["a"]])])
def test_lists_that_all_hold_one_label_are_one_label(labels):
    task, answers = echo(labels)
    assert (task.name, answers.tolist()) == ("one label", ["a", "b", "a"])


@pytest.mark.parametrize(
    "labels", [[["a", "b"], None, []], np.array([[1, 1], [np.nan, np.nan], [0, 0]])]
)
def test_a_missing_row_is_left_out_and_an_empty_one_is_kept(labels):
    with pytest.warns(DataWarning, match="Left out 1 row with no label"):
        assert read(labels)[1].positions.tolist() == [0, 2]


def test_an_unused_column_keeps_its_place():
    flags = np.insert(FLAGS, 1, 0, axis=1)
    with pytest.warns(DataWarning, match="No row has the label '1'"):
        assert_same(echo(flags)[1], flags)


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (np.array([[1, 2], [0, 1]]), "matrix holds '2'"),
        (np.array([[1, np.nan], [0, 1]]), "matrix holds 'nan'"),
        (pd.DataFrame({"a": ["x", "y"], "b": ["y", "z"]}), "not one of numbers"),
        (pd.DataFrame([[1, 1], [0, 1]], columns=["a", "a"]), "Two columns .* 'a'"),
        ([["a", 1], ["b"]], "all strings or all numbers"),
        ([{"a": 1, "b": 0}, {"a": 0, "b": 1}], "are a dict"),
        ([[["a"], "b"], ["b"]], "further list"),
        ([[], []], "No row has a label"),
        (np.zeros((2, 3)), "No row has a label"),
        ([list(range(10_001)), []], "the limit is 10,000"),
    ],
)
def test_labels_that_make_no_sense_are_refused(labels, message):
    with pytest.raises(InputError, match=message):
        read(labels)


def test_abstention_is_for_one_label():
    with pytest.raises(InputError, match=r"out_of_scope .* needs one label"):
        read(FLAGS, out_of_scope="other")
    with pytest.raises(InputError, match=r"target_accuracy .* needs one label"):
        prepared(FLAGS, target_accuracy=0.9)


def test_held_out_labels_are_read_as_the_model_knows_them():
    def held(task, labels):
        return list(labelled_rows(task, ["text"] * rows_in(labels), labels)[1])

    named, numbered = read([["a", "b"], ["c"]])[0], read([[0, 1], [2]])[0]
    assert held(named, FLAGS) == [["a", "b"], [], ["b", "c"]]
    assert held(named, pd.DataFrame({"c": [1], "a": [0]})) == held(named, ["c"]) == [["c"]]
    assert held(numbered, [[0, 1]]) == [[0, 1]]
    assert held(read(FLAGS[:, :2])[0], [[0, 1]]) == [[1]]
    with pytest.raises(InputError, match="2 columns, and the model 3 labels"):
        held(named, FLAGS[:, :2])
    with pytest.warns(DataWarning, match="no training row has \\('new'\\)"):
        targets = named.targets_of(labelled_rows(named, ["text"], [["new", "b"]])[1])
    assert named.labels_of(targets) == [["b"]]


@given(st.lists(st.sets(st.integers(2, 9), max_size=3), max_size=40), st.floats(0.05, 0.95))
def test_a_split_keeps_every_label_and_the_task_in_training(labels, fraction):
    task = (data := prepared([{2, 3}, *labels], validation_fraction=fraction)).task
    assert sorted(map(int, data.train.texts + data.validation.texts)) == [*range(len(labels) + 1)]
    again = read(task.labels_of(data.train.targets))[0]
    assert (again.name, again.classes.tolist()) == (task.name, task.classes.tolist())


def test_a_split_holds_out_each_labels_share():
    data = prepared([["a"]] * 500 + [["a", "rare"]] * 20 + [[]] * 80, validation_fraction=0.1)
    held = data.validation
    assert [len(held), *data.task.counts(held.targets)] == pytest.approx([60, 52, 2], abs=1)


def test_the_watched_accuracy_is_the_jaccard_index_and_its_baseline_a_constant_answers():
    rng = np.random.default_rng(0)
    truth, given = rng.random((50, 3)) < [0.7, 0.2, 0.1], rng.random((50, 3))
    expected = jaccard_score(truth, given >= 0.5, average="samples", zero_division=1)
    assert np.mean(jaccard(truth * 1.0, given)) == pytest.approx(expected)
    task, examples = read(truth)
    constant = np.mean(jaccard(truth * 1.0, np.tile([1.0, 0, 0], (50, 1))))
    assert task.majority_share(examples.targets) == pytest.approx(constant)


def calibrated(rows, rates, seed=0):
    """Log odds, and labels that are drawn from them."""
    rng = np.random.default_rng(seed)
    odds = logit(rates) + 2 * rng.normal(size=(rows, len(rates)))
    return odds, (rng.random(odds.shape) < expit(odds)) * 1.0


def test_the_blend_recovers_the_probabilities_and_ignores_a_useless_part():
    odds, truth = calibrated(4_000, np.geomspace(0.2, 0.001, 12))
    noise = np.random.default_rng(1).normal(size=odds.shape)
    parts = {"cnn": 3 * noise, "ngrams": odds / 3 - 0.4}
    blend = several_label_blend(
        parts,
        {"cnn": CNN_WEIGHT, "ngrams": SVM_WEIGHT},
        sparse.csr_matrix(truth),
        np.ones(len(truth)),
        truth.sum(axis=0),
    )
    assert np.abs(expit(blend.join(parts)) - expit(odds)).mean() < 0.01
    assert max(blend.weights["cnn"]) < 0.05


def test_the_curve_levels_off_where_labels_are_forgotten():
    odds, truth = calibrated(5_000, np.array([0.5, 0.3, 0.1]))
    truth *= np.random.default_rng(1).random(truth.shape) < 0.7
    task = replace(read(FLAGS)[0], score_curve=calibrated_curve(odds, truth, np.ones(5_000)))
    probabilities = task.probabilities(odds)
    assert np.abs(probabilities - 0.7 * expit(odds)).mean() < 0.015
    assert np.array_equal(probabilities.argmax(axis=1), odds.argmax(axis=1))


def test_with_no_rows_the_blend_and_thresholds_are_the_usual_ones():
    none = np.empty((0, 2))
    blend = several_label_blend(
        {"teacher": none},
        {"teacher": CNN_WEIGHT},
        sparse.csr_matrix(none),
        np.empty(0),
        np.array([5, 0]),
    )
    assert blend.join({"teacher": np.array([[2.0, -1.0]])}).tolist() == [[2, -1]]
    assert f1_thresholds(none, none, np.empty(0)).tolist() == [0.5, 0.5]


def test_thresholds_gain_on_new_rows_and_a_rare_label_shares_one():
    rates = np.array([0.3, 0.1, 0.01, 0.005, 0.002, 1e-5, 1e-6])
    odds, truth = calibrated(3_000, rates)
    thresholds = f1_thresholds(expit(odds), truth, np.ones(len(truth)))
    shared = thresholds[-1]
    assert thresholds[-2] == shared > thresholds[3]

    odds, truth = calibrated(20_000, rates, seed=1)

    def f1(limits, average):
        return f1_score(truth, expit(odds) >= limits, average=average, zero_division=0)

    assert f1(thresholds, "micro") > f1(0.5, "micro") + 0.01
    assert f1(thresholds, "macro") > f1(shared, "macro") + 0.005


def test_the_probe_is_scikit_learns_regression():
    odds, truth = calibrated(300, np.array([0.3, 0.1]))
    features, weights = odds / 5, np.linspace(0.5, 2, 300)
    kernel, bias = solvers.several_label_probe(features, sparse.csr_matrix(truth), weights)
    peer = LogisticRegression(C=20).fit(features, truth[:, 1], weights)
    found = expit(features @ kernel + bias)[:, 1]
    np.testing.assert_allclose(found, peer.predict_proba(features)[:, 1], atol=0.01)


def test_a_label_on_every_row_or_on_none_needs_no_svm():
    features, members = sparse.eye(2, format="csr"), sparse.csr_matrix([[1, 0], [1, 0]])
    kernel, bias = solvers.several_label_svms(features, members, np.ones(2), seed=0)
    assert (features @ kernel + bias).tolist() == [[1, -1], [1, -1]]


def test_taught_rows_join_the_true_ones():
    task, examples = read([["a", "b"], []])
    taught = Rows(["new"], task.pseudo_labels(logit(np.array([[0.3, 0.8]]))))
    targets = examples.concat(taught).targets
    np.testing.assert_allclose(targets.toarray(), [[1, 1], [0, 0], [0.3, 0.8]])
    assert task.labels_of(targets) == [["a", "b"], [], ["b"]]


@pytest.mark.parametrize("limit", [{"MAX_WEIGHTS": 3 * 100}, {"ROWS_AT_ONCE": 200}])
def test_the_linear_part_learns_a_rare_label_with_little_room_or_in_batches(limit, monkeypatch):
    for name, value in limit.items():
        monkeypatch.setattr(ngrams, name, value)
    monkeypatch.setattr(solvers, "LEAST_NEGATIVES", 20)
    rng, fillers = np.random.default_rng(0), ["alpha", "bravo", "charlie", "delta", "echo"]
    cues = ["kiwi"] * 15 + ["mug"] * 135 + [""] * 150
    texts = [" ".join([*rng.choice(fillers, 4), cue]) for cue in cues]
    flags = np.array([[cue == "kiwi", cue == "mug", False] for cue in cues])
    with pytest.warns(DataWarning, match="No row has the label"):
        data = prepared(flags, texts, validation_fraction=0)
    part = ngrams.NgramFitter(tiny.kim(max_ngrams=1_000)).solve(data)
    assert np.prod(part.kernel.shape) <= ngrams.MAX_WEIGHTS
    scores, _ = part.scores(Batch(texts))
    assert scores[:15, 0].min() > scores[15:, 0].max()
    assert np.array_equal(scores[:, 1:] > 0, flags[:, 1:])

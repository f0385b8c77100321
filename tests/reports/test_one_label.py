import json
import pickle
from dataclasses import astuple, replace
from pathlib import Path

import numpy as np
import pytest
from sklearn import metrics

from crepe_kim.errors import DataWarning, InputError
from crepe_kim.reports.evaluation import evaluate_predictions, evaluation_from_dict
from crepe_kim.reports.measures import CalibrationBin, wilson_interval
from crepe_kim.reports.result import Mistake
from crepe_kim.reports.scorers import OneLabelScorer
from crepe_kim.runtime.tasks import OneLabel
from crepe_kim.training.rows.scoring import evaluate

TASK = OneLabel(np.array(["a", "b"]))
SCORES = np.log([[0.91, 0.09], [0.87, 0.13], [0.45, 0.55], [0.28, 0.72]])
LABELS = ["a", "b", "b", "a"]


def scored(model, labels=LABELS):
    return evaluate(model, [(model.texts, labels)])


def test_calibration_and_coverage_worked_by_hand(lookup):
    result = scored(lookup(TASK, SCORES))
    assert result.headline == ("accuracy", 0.5)
    assert result.calibration_error == pytest.approx((2 * 0.39 + 0.45 + 0.72) / 4)
    assert result.calibration_bins[-1] == CalibrationBin(
        13 / 15, 14 / 15, 2, pytest.approx(0.89), 0.5
    )
    coverage = {p["min_confidence"]: (p["answered"], p["accuracy"]) for p in result.coverage}
    expected = {0: (1, 0.5), 0.7: (0.75, 1 / 3), 0.9: (0.25, 1), 0.95: (0, None)}
    assert coverage.items() >= expected.items()


def test_full_confidence_falls_in_the_last_bin_and_has_a_finite_loss(lookup):
    result = scored(lookup(TASK, [[1e4, 0]]), ["b"])
    assert result.calibration_bins == [CalibrationBin(14 / 15, 1, 1, 1, 0)]
    assert 100 < result.loss < np.inf


def test_each_part_is_scored_alone(lookup):
    assert scored(lookup(TASK, SCORES, ngrams=[[1, 0]] + [[0, 1]] * 3)).parts == {
        "cnn": 0.5,
        "ngrams": 0.75,
    }
    assert scored(lookup(TASK, SCORES)).parts == {}


def test_labels_match_by_value_or_spelling_and_unseen_ones_are_errors(lookup):
    result = scored(lookup(OneLabel(np.array([0, 1])), SCORES), [0.0, "0", 7, 1])
    assert (result.accuracy, result.unseen_labels) == (0.75, ["7"])
    assert result.mistakes == [Mistake("text 2", "7", "1", pytest.approx(0.55))]


@pytest.mark.parametrize("chunks", [1, 7, 400])  # with 400, some are empty
def test_chunks_give_the_scores_of_the_whole(lookup, chunks):
    random = np.random.default_rng(0)
    probabilities, labels = random.dirichlet([0.5] * 3, 300), random.integers(3, size=300)
    model = lookup(OneLabel(np.arange(3)), np.log(probabilities))
    texts = np.array(model.texts)
    result = evaluate(model, ((texts[r], labels[r]) for r in np.array_split(range(300), chunks)))

    confidence, right = probabilities.max(axis=1), probabilities.argmax(axis=1) == labels
    gaps, _ = np.histogram(confidence, 15, (0, 1), weights=confidence - right)
    assert result.calibration_error == pytest.approx(np.abs(gaps).sum() / 300)
    assert result.loss == pytest.approx(metrics.log_loss(labels, probabilities))
    assert result.confusion == metrics.confusion_matrix(labels, probabilities.argmax(1)).tolist()
    worst = [texts[row] for row in np.argsort(-confidence) if not right[row]][:20]
    assert [mistake.text for mistake in result.mistakes] == worst


def test_ten_bytes_are_kept_of_a_row_and_no_text_but_the_worst_mistakes(lookup):
    model, scorer = lookup(TASK, np.tile(SCORES, (250, 1))), OneLabelScorer(TASK)
    sizes = {}
    for _ in range(20):
        scorer.add(model.score_texts(model.texts), model.texts, LABELS * 250, np.zeros(1000, bool))
        sizes[scorer.rows] = len(kept := pickle.dumps(scorer))
    assert sizes[1_000] < 40_000  # the curves' counts, whose size is fixed
    assert sizes[20_000] - sizes[1_000] < 10.2 * 19_000
    assert 0 < kept.count(b"text ") <= 20


def test_rows_that_were_trained_on_are_counted_and_the_others_scored(lookup):
    model = lookup(TASK, SCORES, seen=["text 0"])
    with pytest.warns(DataWarning, match=r"1 of the 4 rows .* accuracy is 33\.3% \(95% interval"):
        result = scored(model)
    assert (result.accuracy, result.seen_rows, result.unseen_accuracy) == (0.5, 1, 1 / 3)
    assert result.to_dict()["unseen_accuracy_interval"] == list(wilson_interval(1, 3))
    assert not result.used_for_selection
    predictions, seen = model.score_texts(model.texts), np.arange(4) == 0
    assert evaluate_predictions(predictions, model.texts, LABELS, was_trained_on=seen) == result

    with pytest.warns(DataWarning, match="4 of the 4 rows .* nothing about new texts"):
        result = scored(lookup(TASK, SCORES, seen=model.texts))
    assert result.used_for_selection and result.to_dict()["unseen_accuracy"] is None


def test_a_threshold_withholds_blank_texts_too(lookup):
    result = scored(lookup(TASK.with_min_confidence(0.7), SCORES, texts=["x", " ", "y", "z"]))
    assert (result.accuracy, result.answered, result.answered_accuracy) == (0.25, 0.5, 0.5)
    assert {"min_confidence": 0.7, "answered": 0.5, "accuracy": 0.5} in result.coverage
    silent = scored(lookup(TASK.with_min_confidence(1), SCORES)).to_dict()
    assert (silent["answered"], silent["answered_accuracy"]) == (0, None)


def test_with_a_threshold_every_score_is_that_of_the_real_answers(lookup):
    random = np.random.default_rng(0)
    model = lookup(OneLabel(np.arange(3), 0.6), random.normal(size=(200, 3)))
    labels = random.integers(3, size=200)
    given = [3 if label is None else label for label in model.predict(model.texts)]
    result = scored(model, labels)

    expected = metrics.precision_recall_fscore_support(labels, given, labels=[0, 1, 2])
    np.testing.assert_allclose([*map(astuple, result.per_class.values())], np.transpose(expected))
    assert result.macro_f1 == pytest.approx(expected[2].mean())
    assert result.accuracy == metrics.accuracy_score(labels, given)
    assert result.labels == ["0", "1", "2", "(below threshold)"]
    assert result.confusion == metrics.confusion_matrix(labels, given).tolist()
    assert min(mistake.confidence for mistake in result.mistakes) >= 0.6
    assert evaluation_from_dict(result.to_dict()) == replace(result, mistakes=[])


@pytest.mark.parametrize("curve", [None, (1.5, -1.0)])
def test_out_of_scope_rows_are_no_class(lookup, curve):
    random = np.random.default_rng(0)
    scores, labels = random.normal(size=(200, 3)).round(), random.integers(-1, 3, 200)  # with ties
    task = OneLabel(np.arange(3), 0.6, out_of_scope=-1, score_curve=curve)
    model = lookup(task, scores)
    result = evaluate(model, [(model.texts[:90], labels[:90]), (model.texts[90:], labels[90:])])

    confidence, right, inside = task.confidence(scores), scores.argmax(1) == labels, labels >= 0
    answered = confidence >= 0.6
    assert (list(result.per_class), result.unseen_labels) == (["0", "1", "2"], [])
    assert (result.rows, result.out_of_scope_rows) == (200, (~inside).sum())
    assert result.accuracy_without_threshold == right[inside].mean()
    assert (result.answered, result.answered_accuracy) == (answered.mean(), right[answered].mean())
    assert result.accuracy == result.in_scope_accuracy == (right & answered)[inside].mean()
    assert result.out_of_scope_recall == (~answered)[~inside].mean()
    assert result.auroc == pytest.approx(metrics.roc_auc_score(inside, confidence))


def test_a_file_of_out_of_scope_rows_alone(lookup):
    result = scored(lookup(replace(TASK, min_confidence=0.8, out_of_scope="x"), SCORES), ["x"] * 4)
    assert (result.out_of_scope_recall, result.in_scope_accuracy, result.auroc) == (0.5, None, None)
    assert [mistake.text for mistake in result.mistakes] == ["text 0", "text 1"]


def test_json_keeps_everything_but_the_texts(lookup):
    model = lookup(TASK, SCORES, ngrams=SCORES)
    predictions = model.score_texts(model.texts)
    result = evaluate_predictions(predictions, model.texts, LABELS, used_for_selection=True)
    saved = json.dumps(result.to_dict(), allow_nan=False)
    assert result.used_for_selection and result.mistakes and "text" not in saved
    assert not {"micro_f1", "answered", "auroc", "unseen_accuracy"} & result.to_dict().keys()
    assert evaluation_from_dict(json.loads(saved)) == replace(result, mistakes=[])


def test_the_first_format_opens_with_every_key_and_attribute():
    manifest = Path(__file__).parents[1] / "released/formats/1/kim/classifier.json"
    saved = json.loads(manifest.read_bytes())["validation"]
    result = evaluation_from_dict(saved)
    assert {key: result.to_dict()[key] for key in saved} == saved
    assert result.per_class["colour"].recall == 0.5


@pytest.mark.parametrize(
    ("labels", "cause"), [(["a"], "1 labels for 4"), ([["a", "b"]] * 4, "not a list of labels")]
)
def test_bad_labels_are_refused(lookup, labels, cause):
    with pytest.raises(InputError, match=cause):
        scored(lookup(TASK, SCORES), labels)


def test_no_rows_are_refused(lookup):
    with pytest.raises(InputError, match="no rows"):
        evaluate(lookup(TASK, SCORES), [])

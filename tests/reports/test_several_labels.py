import json
from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit, logit
from sklearn import metrics

from crepe_kim.errors import DataWarning
from crepe_kim.reports.evaluation import evaluation_from_dict
from crepe_kim.reports.result import LabelMistake
from crepe_kim.runtime.tasks import SeveralLabels
from crepe_kim.training.rows.scoring import evaluate

NAMES = np.array(list("abcdef"))


@pytest.mark.parametrize("seed", range(5))
def test_agrees_with_scikit_learn(lookup, seed):
    random = np.random.default_rng(seed)
    truth = random.random((120, 6)) < 0.25  # the model never saw "f"
    scores = random.normal(3 * truth - 2, 1.5)[:, :5]
    thresholds = (0.5, 0.3, 0.7, 0.5, 1.0)  # and never gives "e"
    model = lookup(SeveralLabels(NAMES[:5], thresholds=thresholds), scores, ngrams=-scores)
    labels = [NAMES[row].tolist() for row in truth]
    result = evaluate(model, [(model.texts[:50], labels[:50]), (model.texts[50:], labels[50:])])
    given = np.pad(expit(scores) >= thresholds, [(0, 0), (0, 1)])

    def theirs(average):
        return metrics.precision_recall_fscore_support(
            truth, given, average=average, zero_division=0
        )

    assert result.accuracy == metrics.accuracy_score(truth, given)
    micro = result.micro_precision, result.micro_recall, result.micro_f1
    assert micro == pytest.approx(theirs("micro")[:3])
    assert result.macro_f1 == pytest.approx(theirs("macro")[2])
    assert result.weighted_f1 == pytest.approx(theirs("weighted")[2])
    per_class = [list(vars(own).values()) for own in result.per_class.values()]
    np.testing.assert_allclose(per_class, np.transpose(theirs(None)))
    first, last = (
        metrics.precision_score(truth, np.eye(6)[own.argmax(axis=1)], average="micro")
        for own in (scores, -scores)
    )
    assert (result.precision_at_1, result.parts) == (first, {"cnn": first, "ngrams": last})
    loss = metrics.log_loss(truth[:, :5].ravel(), expit(scores).ravel())
    assert result.loss == pytest.approx(loss)
    assert (result.headline, result.unseen_labels) == (("micro-F1", result.micro_f1), ["f"])


def test_mistakes_and_calibration_worked_by_hand(lookup):
    probabilities = [[0.9, 0.02, 0.7], [0.25, 0.95, 0.01], [0.03, 0.01, 0.01]]
    model = lookup(SeveralLabels(NAMES[:3]), logit(probabilities))
    result = evaluate(model, [(model.texts, [["b", "a", "a"], "a", set()])])
    assert result.misses == [
        LabelMistake("text 0", "b", pytest.approx(0.02), ["a", "b"]),
        LabelMistake("text 1", "a", pytest.approx(0.25), ["a"]),
    ]
    assert [(own.text, own.label) for own in result.false_alarms] == [
        ("text 1", "b"),
        ("text 0", "c"),
    ]
    assert result.accuracy == 1 / 3  # no label, where none is true, is right
    assert result.calibration_error == pytest.approx((0.1 + 0.7 + 0.75 + 0.95 + 0.03) / 5)

    saved = json.dumps(result.to_dict(), allow_nan=False)
    assert "text" not in saved
    assert evaluation_from_dict(json.loads(saved)) == replace(result, misses=[], false_alarms=[])


def test_rows_that_were_trained_on_are_left_out_of_a_second_micro_f1(lookup):
    model = lookup(SeveralLabels(NAMES[:2]), [[1, 1], [1, -1], [1, -1]], seen=["text 0"])
    with pytest.warns(DataWarning, match=r"1 of the 3 rows .* micro-F1 is 40\.0%"):
        result = evaluate(model, [(model.texts, [["a", "b"], ["a", "new"], ["b"]])])
    assert (result.micro_f1, result.unseen_micro_f1, result.unseen_accuracy) == (2 / 3, 0.4, 0)

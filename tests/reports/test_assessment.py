import json
from dataclasses import replace

import numpy as np
import pytest

from crepe_kim.errors import InputError
from crepe_kim.reports.assessment import Assessment, Assessor, CalibrationBin, Mistake
from crepe_kim.runtime.explanation import Explanation, Phrase

TEXTS = ["first secret", "second secret", "third secret", "fourth secret"]
PROBABILITIES = np.array([[0.9, 0.1], [0.88, 0.12], [0.45, 0.55], [0.3, 0.7]])


def assess(labels=("a", "b", "b", "a"), classes=("a", "b"), parts=None):
    assessor = Assessor(classes)
    assessor.update(TEXTS, labels, PROBABILITIES, parts or {})
    return assessor.result()


def test_calibration_worked_by_hand():
    result = assess()
    assert result.calibration_error == pytest.approx((2 * 0.39 + 0.45 + 0.7) / 4)
    assert result.calibration_bins[-1] == CalibrationBin(13 / 15, 14 / 15, 2, 0.89, 0.5)


def test_a_row_at_the_threshold_is_answered():
    coverage = {p["min_confidence"]: (p["answered"], p["accuracy"]) for p in assess().coverage}
    assert coverage[0] == (1, 0.5)
    assert coverage[0.7] == (0.75, 1 / 3)
    assert coverage[0.9] == (0.25, 1)
    assert coverage[0.95] == (0, None)


def test_each_part_is_scored_alone():
    parts = {"cnn": [[1, 0], [-3, -2], [0, 1], [1, 0]], "ngrams": [[0, 1]] + [[1, 0]] * 3}
    assert assess(parts=parts).parts == {"cnn": 1, "ngrams": 0.25}
    assert assess().parts == {}


def test_labels_match_by_value_or_spelling_and_unseen_ones_are_errors():
    result = assess([0.0, "0", 7, 1], np.array([0, 1]), {"cnn": PROBABILITIES})
    assert result.evaluation.accuracy == result.parts["cnn"] == 0.75
    assert result.evaluation.unseen_labels == ["7"]
    assert result.mistakes == [Mistake("third secret", "7", "1", 0.55)]


def test_full_confidence_falls_in_the_last_bin():
    assessor = Assessor("ab")
    assessor.update(["x"], ["a"], [[1.0, 0.0]], {})
    assert assessor.result().calibration_bins == [CalibrationBin(14 / 15, 1, 1, 1, 1)]


@pytest.mark.parametrize("chunks", [1, 7, 400])  # with 400, some are empty
def test_chunks_give_the_scores_of_the_whole(chunks):
    random = np.random.default_rng(0)
    probabilities, labels = random.dirichlet([0.5] * 3, 300), random.integers(3, size=300)
    assessor = Assessor(range(3))
    for rows in np.array_split(np.arange(300), chunks):
        assessor.update(rows.astype(str), labels[rows], probabilities[rows], {})
    result = assessor.result(used_for_selection=True)

    confidence, correct = probabilities.max(axis=1), probabilities.argmax(axis=1) == labels
    gaps, _ = np.histogram(confidence, 15, (0, 1), weights=confidence - correct)
    assert result.calibration_error == pytest.approx(np.abs(gaps).sum() / 300)
    worst = [str(row) for row in np.argsort(-confidence) if not correct[row]][:20]
    assert [mistake.text for mistake in result.mistakes] == worst
    assert result.evaluation.used_for_selection


def test_json_keeps_everything_but_the_texts():
    result = assess(parts={"cnn": PROBABILITIES})
    saved = json.dumps(result.to_dict(), allow_nan=False)
    assert result.mistakes and "secret" not in saved
    assert json.loads(saved)["accuracy"] == 0.5
    assert Assessment.from_dict(json.loads(saved)) == replace(result, mistakes=[])


def test_missing_labels_and_rows_are_refused():
    with pytest.raises(InputError, match="1 labels for 4"):
        assess(["a"])
    with pytest.raises(InputError, match="no rows"):
        Assessor("ab").result()


def test_an_explanation_is_ready_for_json():
    explanation = Explanation(np.int64(3), 0.8, True, 2, 0.5, [Phrase("a", 1.5, "cnn")], [("a", 1)])
    saved = json.loads(json.dumps(explanation.to_dict()))
    assert saved == explanation.to_dict()
    assert saved["label"] == 3
    assert saved["phrases"] == [{"text": "a", "weight": 1.5, "source": "cnn"}]

"""Thresholds as settings of a fit. test_thresholds.py has the statistics."""

from dataclasses import replace

import numpy as np
import pytest
import tiny

from crepe_kim import DataWarning, InputError, runtime
from crepe_kim.runtime.kinds import CNN_WEIGHT
from crepe_kim.training.calibration.held_out import ScoredRows, calibrate

NO_CLASS = [" ".join(words) for words in np.random.default_rng(0).choice(tiny.FILLERS, (24, 3))]


def with_rows_of_no_class(count=96):
    texts, labels = tiny.rows(count)
    return texts + NO_CLASS, labels + ["oos"] * len(NO_CLASS)


def test_rows_of_no_class_choose_a_threshold_that_is_saved(tmp_path):
    classifier = tiny.plain_kim(out_of_scope="oos").fit(*with_rows_of_no_class())
    assert classifier.classes_.tolist() == list(tiny.CUES)
    assert classifier.part_weights_ != {"cnn": 1.0}  # a lone CNN is calibrated
    assert classifier.validation_.out_of_scope_rows == len(NO_CLASS) / 4  # as of the other rows

    asked = ["the old cat", "was here there", ""]
    assert classifier.predict(asked).tolist() == ["animal", None, None]
    classifier.save(tmp_path / "model")
    assert runtime.load(tmp_path / "model").predict(asked).tolist() == ["animal", None, None]
    scores = classifier.evaluate([*asked, "a new fig"], ["animal", "oos", "oos", "fruit"])
    assert (scores.in_scope_accuracy, scores.out_of_scope_recall) == (1, 1)


def test_rows_of_no_class_count_for_their_share_of_the_file():
    """Refusing the 24 rows of no class, which count as 6, would cost 12 right answers."""
    settings = tiny.kim(out_of_scope="oos", group_copies=False)
    data = tiny.prepared(settings, *with_rows_of_no_class())
    assert (data.train.targets >= 0).all() and data.out_of_scope_ratio == 24 / 96
    margins = np.repeat([4.0, 2.0, 3.0], [12, 12, 24])[:, None]
    scores = {"cnn": margins * np.eye(3)[data.held_out.targets]}
    held = ScoredRows(data.held_out, scores, {"cnn": np.ones(48, bool)}, {"cnn": CNN_WEIGHT})
    assert calibrate(settings, data, held).validation.in_scope_accuracy == 1
    as_many = replace(data, out_of_scope_ratio=1)
    assert calibrate(settings, as_many, held).validation.in_scope_accuracy == 0.5


def test_a_label_that_no_row_has_is_pointed_out_before_training():
    with pytest.warns(DataWarning, match="No training or validation row has.*'other'.*oos"):
        tiny.prepared(tiny.kim(out_of_scope="other", target_accuracy=0.8), *with_rows_of_no_class())


def test_a_target_that_few_rows_cannot_promise_says_so():
    with pytest.warns(DataWarning, match="too few to promise 99%"):
        classifier = tiny.plain_kim(target_accuracy=0.99).fit(*tiny.rows())
    assert classifier.trained_.record.threshold["rule"] == "fallback"
    assert classifier.score_texts(["the cat", " "]).answered[1] == np.False_


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"min_confidence": 0.8, "target_accuracy": 0.9}, "keep one"),
        ({"target_accuracy": 95}, "less than 1"),
        ({"target_accuracy": 0}, "greater than 0"),
        ({"target_accuracy": np.nan}, "cannot be nan"),
        ({"target_accuracy": 0.9, "validation_fraction": 0}, "there are none"),
        ({"out_of_scope": "oos", "validation_fraction": 0}, "there are none"),
    ],
)
def test_a_threshold_that_cannot_be_chosen_is_refused_before_training(settings, message):
    with pytest.raises(InputError, match=message):
        tiny.prepared(tiny.kim(**settings), *with_rows_of_no_class())

"""Thresholds as settings of a fit. test_thresholds.py has the statistics."""

import numpy as np
import pytest
import tiny

from crepe_kim import DataWarning, InputError, runtime

NO_CLASS = [" ".join(words) for words in np.random.default_rng(0).choice(tiny.FILLERS, (24, 3))]


def with_rows_of_no_class(count=96):
    texts, labels = tiny.rows(count)
    return texts + NO_CLASS, labels + ["oos"] * len(NO_CLASS)


def test_rows_of_no_class_choose_a_threshold_that_is_saved(tmp_path):
    classifier = tiny.kim(out_of_scope="oos").fit(*with_rows_of_no_class())
    assert classifier.classes_.tolist() == list(tiny.CUES)
    assert classifier.part_weights_ != {"cnn": 1.0}  # a lone CNN is calibrated
    assert classifier.validation_.out_of_scope_rows == len(NO_CLASS) / 4  # as of the other rows

    asked = ["the old cat", "was here there", ""]
    assert None not in classifier.predict(asked)  # scikit-learn's contract
    classifier.save(tmp_path / "model")
    assert runtime.load(tmp_path / "model").predict(asked).tolist() == ["animal", None, None]
    scores = classifier.evaluate([*asked, "a new fig"], ["animal", "oos", "oos", "fruit"])
    assert (scores.in_scope_accuracy, scores.out_of_scope_recall) == (1, 1)


def test_rows_of_no_class_count_for_their_share_of_the_file():
    data = tiny.kim(out_of_scope="oos").prepare(*with_rows_of_no_class())
    held = data.in_proportion(data.held_out)
    assert (data.train.targets >= 0).all()
    assert held.weights[held.targets < 0].sum() / held.weights.sum() == pytest.approx(24 / 120)


def test_a_label_that_no_row_has_is_pointed_out_before_training():
    with pytest.warns(DataWarning, match="No training or validation row has.*'other'.*oos"):
        tiny.kim(out_of_scope="other", target_accuracy=0.8).prepare(*with_rows_of_no_class())


def test_a_small_file_chooses_on_all_rows_and_describes_the_model_itself():
    classifier = tiny.kim(ngrams=True, target_accuracy=0.8, epochs=2).fit(*tiny.rows())
    record = classifier.trained_.record
    assert record.threshold["rows"] == 48
    assert record.threshold["answered"] == classifier.validation_.answered
    assert np.ptp(record.threshold["answered_interval"]) > 0.2  # it rests on 12 rows
    assert "epochs_on_all_rows" not in record.resolved


def test_a_target_that_few_rows_cannot_promise_says_so():
    with pytest.warns(DataWarning, match="too few to promise 99%"):
        classifier = tiny.kim(target_accuracy=0.99).fit(*tiny.rows())
    assert classifier.trained_.record.threshold["rule"] == "fallback"
    assert classifier.score_texts(["the cat", " "]).answered[1] == np.False_


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"min_confidence": 0.8, "target_accuracy": 0.9}, "keep one"),
        ({"target_accuracy": 95}, "less than 1"),
        ({"target_accuracy": 0.9, "validation_fraction": 0}, "there are none"),
        ({"out_of_scope": "oos", "validation_fraction": 0}, "there are none"),
    ],
)
def test_a_threshold_that_cannot_be_chosen_is_refused_before_training(settings, message):
    with pytest.raises(InputError, match=message):
        tiny.kim(**settings).prepare(*with_rows_of_no_class())

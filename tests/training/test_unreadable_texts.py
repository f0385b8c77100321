"""A threshold withholds a text of which no part knows anything, as it does a blank one."""

import pytest
import tiny

from crepe_kim import NgramClassifier
from crepe_kim.training.rows.scoring import evaluate

# The CNN knows no word of the second text, but the n-gram part knows its letters.
TEXTS = ["my cat", "melons", "ПРИВЕТ", " "]
ANSWERED = [True, True, False, False]


def test_the_runtime_the_scores_and_the_saved_model_agree(fitted_default, tmp_path):
    import tensorflow as tf

    model = fitted_default.trained_.with_min_confidence(0.01)
    found = model.score_texts(TEXTS)
    assert found.confidence.min() > 0.01
    assert found.answered.tolist() == ANSWERED
    assert found.known.tolist() == [True, False, False, False]
    assert evaluate(model, [(TEXTS, model.classes_[[0] * 4])]).answered == 0.5
    assert fitted_default.score_texts(TEXTS).answered.all()  # with no threshold

    fitted_default.export(tmp_path / "served", min_confidence=0.01)
    loaded = tf.saved_model.load(tmp_path / "served")
    assert loaded.serve(tf.constant(TEXTS))["answered"].numpy().tolist() == ANSWERED


@pytest.mark.filterwarnings("ignore::crepe_kim.DataWarning")
def test_the_share_that_a_fit_promises_leaves_them_out():
    texts, labels = tiny.rows(30, seed=1)
    texts = [f"{text} was" for text in texts] + [chr(0x4E00 + row) for row in range(10)]
    labels += ["animal"] * 10
    classifier = NgramClassifier(min_confidence=0.01).fit(*tiny.rows(), (texts, labels))
    assert classifier.validation_.answered == 0.75
    assert classifier.trained_.record.threshold["answered"] == 0.75

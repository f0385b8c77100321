from types import SimpleNamespace

import keras
import numpy as np
import pytest
import tensorflow as tf
import tiny
from sklearn.metrics import precision_recall_fscore_support

from crepe_kim.training.cnn.callbacks import History
from crepe_kim.training.cnn.objectives import loss_and_metrics
from crepe_kim.training.settings.identity import identity

NAMES = ["weighted_precision", "weighted_recall", "weighted_f1"]
TEXTS, LABELS = tiny.rows()


def by_scikit_learn(true, given):
    return precision_recall_fscore_support(true, given, average="weighted", zero_division=0)[:3]


@pytest.mark.parametrize("several", [False, True])
def test_batches_add_up_to_scikit_learns_scores(several):
    labels = [[label, "any"] for label in LABELS] if several else LABELS
    task, rng = tiny.prepared(tiny.kim(), TEXTS, labels).task, np.random.default_rng(0)
    probabilities = rng.random((60, len(task.classes))).round(1)  # with ties
    probabilities[:, -1] = 0  # a class that is never given
    if several:
        targets = rng.random(probabilities.shape) * [0.4, 0.7, 1, 2]  # as a teacher's
        expected = by_scikit_learn(targets >= 0.5, probabilities >= 0.5)
    else:
        targets = rng.choice(3, 60, p=[0.6, 0.3, 0.1])
        expected = by_scikit_learn(targets, probabilities.argmax(axis=1))
    found = {}
    for metric in loss_and_metrics(task, tiny.kim(weighted_scores=True))["metrics"][1:]:
        for rows in (slice(7), slice(7, None)):
            metric.update_state(tf.constant(targets[rows]), tf.constant(probabilities[rows]))
        found[metric.name] = float(metric.result())
    assert found == pytest.approx(dict(zip(NAMES, expected, strict=True)))


def test_the_history_holds_them_and_the_weights_do_not_move(fitted_kim):
    classifier = tiny.kim().set_params(**fitted_kim.get_params() | {"weighted_scores": True})
    data = tiny.prepared(classifier, TEXTS, LABELS)
    given = []

    def predict(epoch, logs):
        ids = fitted_kim.encoder_(data.validation.texts)
        given.append(watch.model(ids).numpy().argmax(axis=1))

    watch = keras.callbacks.LambdaCallback(on_epoch_end=predict)
    classifier.fit(TEXTS, LABELS, callbacks=[watch])
    history = classifier.history_
    expected = [by_scikit_learn(data.validation.targets, epoch) for epoch in given]
    assert len(set(expected)) > 1
    np.testing.assert_allclose(np.transpose([history[f"val_{n}"] for n in NAMES]), expected, 1e-5)
    np.testing.assert_allclose(history["weighted_recall"], history["accuracy"], 1e-5)
    assert history.keys() - fitted_kim.history_.keys() == {*NAMES, *(f"val_{n}" for n in NAMES)}
    assert tiny.same_weights(
        classifier.model_.get_weights(), tiny.keras_model(fitted_kim).get_weights()
    )


def test_kept_runs_do_not_depend_on_the_setting():
    assert identity(tiny.kim(weighted_scores=True)) == identity(tiny.kim())


def test_a_score_that_an_epoch_lacks_is_not_kept():
    history = History()
    history.set_model(SimpleNamespace(optimizer=SimpleNamespace(learning_rate=0.5)))
    history.on_epoch_end(0, {"loss": 2, "dropped": 1})
    history.on_epoch_end(1, {"loss": 1, "added": 1})
    assert history.history == {"loss": [2, 1], "learning_rate": [0.5, 0.5]}

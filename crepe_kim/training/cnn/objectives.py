"""What Keras needs of a task: its loss, its metrics, and where the output layer starts."""

from typing import Any

import keras
import tensorflow as tf
from keras import ops
from scipy.special import logit

from crepe_kim.training.rows.table import Targets
from crepe_kim.training.rows.tasks import TrainableTask
from crepe_kim.training.settings import CnnSettings

# A class's score is its right answers over this mix of its true rows and the rows given it.
DIVISORS = {"precision": (0.0, 1.0), "recall": (1.0, 0.0), "f1": (0.5, 0.5)}


def loss_and_metrics(task: TrainableTask, settings: CnnSettings) -> dict[str, Any]:
    """Return these arguments of `compile`, with each metric that the `settings` watch or show."""
    monitors = settings.checkpoint_monitor, settings.stopping_monitor, settings.plateau_monitor
    averages = [name for name in ("macro", "micro") if f"val_{name}_f1" in monitors]
    weighted_scores = []
    if settings.weighted_scores:
        weighted_scores = [WeightedScore(score, task) for score in DIVISORS]
    loss: Any
    if task.is_exclusive:
        loss = "sparse_categorical_crossentropy"
        accuracy = keras.metrics.SparseCategoricalAccuracy(name="accuracy")
        f1s = [ClassF1(average=name, name=f"{name}_f1") for name in averages]
    else:
        loss = summed_crossentropy
        accuracy = keras.metrics.MeanMetricWrapper(jaccard, "accuracy")
        f1s = [keras.metrics.F1Score(name, 0.5, f"{name}_f1") for name in averages]
    return {"loss": loss, "metrics": [accuracy, *f1s, *weighted_scores]}


def start_at_log_odds(output: keras.Layer, task: TrainableTask, targets: Targets) -> None:
    """Start each of several labels at its log odds, lest the first steps only learn its rarity."""
    bias = getattr(output, "bias", None)
    if not task.is_exclusive and bias is not None and tuple(bias.shape) == task.classes.shape:
        shares = (task.counts(targets) + 0.5) / (targets.shape[0] + 1)  # never 0 or 1
        bias.assign(ops.cast(logit(shares), bias.dtype))


def summed_crossentropy(truth: Any, probabilities: Any) -> Any:
    """Sum the labels' losses: Keras's mean would shrink every gradient as labels are added."""
    return ops.sum(ops.binary_crossentropy(truth, probabilities), axis=-1)


def jaccard(truth: Any, probabilities: Any) -> Any:
    """Return the share of a row's true or predicted labels that are both."""
    true = truth >= 0.5  # [rows, labels]
    given = probabilities >= 0.5
    both = ops.sum(ops.cast(true & given, "float32"), axis=-1)
    either = ops.sum(ops.cast(true | given, "float32"), axis=-1)
    return ops.where(either > 0, both / ops.maximum(either, 1), 1.0)


class ClassF1(keras.metrics.F1Score):
    """Keras's F1, for targets that are class numbers."""

    def update_state(self, y_true: Any, y_pred: Any, sample_weight: Any = None) -> None:
        one_hot = keras.ops.one_hot(keras.ops.cast(y_true, "int32"), y_pred.shape[-1])
        super().update_state(one_hot, y_pred, sample_weight)


class WeightedScore(keras.Metric):
    """Precision, recall or F1, as scikit-learn's `average="weighted"` has it."""

    def __init__(self, score: str, task: TrainableTask) -> None:
        super().__init__(name=f"weighted_{score}")
        self.score = score
        self.is_exclusive = task.is_exclusive
        self.counts = self.add_variable((3, len(task.classes)), "zeros", name="counts")

    def update_state(
        self, y_true: tf.Tensor, y_pred: tf.Tensor, sample_weight: tf.Tensor | None = None
    ) -> None:
        if self.is_exclusive:
            y_true = tf.one_hot(tf.reshape(tf.cast(y_true, tf.int32), [-1]), y_pred.shape[1])
            y_pred = tf.one_hot(tf.argmax(y_pred, 1), y_pred.shape[1])
        true = y_true >= 0.5
        given = y_pred >= 0.5
        cells = tf.cast(tf.stack([true & given, true, given]), self.dtype)  # [3, rows, classes]
        self.counts.assign_add(tf.reduce_sum(cells, axis=1))

    def result(self) -> tf.Tensor:
        right, true, given = tf.unstack(self.counts)
        of_true, of_given = DIVISORS[self.score]
        by_class = tf.math.divide_no_nan(right, of_true * true + of_given * given)
        return tf.math.divide_no_nan(tf.reduce_sum(by_class * true), tf.reduce_sum(true))

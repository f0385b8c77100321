"""Learning one label for each text."""

import math
from collections.abc import Iterable
from typing import Any, Self, cast

import keras
import numpy as np
import pandas as pd
import tensorflow as tf
from scipy.optimize import minimize
from scipy.sparse import csr_matrix
from scipy.special import logsumexp
from sklearn.linear_model import LogisticRegression, SGDClassifier
from sklearn.svm import LinearSVC

from crepe_kim.datasets.files import LabelMatcher, is_no_label
from crepe_kim.datasets.files.cells import listing
from crepe_kim.errors import InputError
from crepe_kim.runtime.predictor import Blend, Predictions
from crepe_kim.runtime.tasks import OneLabel
from crepe_kim.training.examples import Examples
from crepe_kim.training.tasks import many_classes
from crepe_kim.training.tasks.base import Labels, Linear, TrainableTask, sorted_classes
from crepe_kim.training.tasks.forms import in_form
from crepe_kim.training.thresholds import choose_threshold

# How far a part's weight is expected to lie from its default, as a share of the default.
PRIOR_SPREAD = 0.4
PROBE_COST = 20.0
DISCOUNT = 1 / 3
SCORES_TO_BLEND = 4_000_000  # rows times classes
MANY_CLASSES = 16  # for fewer, liblinear is about as quick


class OneLabelTask(OneLabel, TrainableTask):
    """A target is a position in the classes, or -1 for a row that is out of scope."""

    loss = "sparse_categorical_crossentropy"

    @classmethod
    def rows_of(cls, labels: Labels) -> tuple[np.ndarray, np.ndarray]:
        is_list = isinstance(labels, list | tuple)
        labels = np.fromiter(labels, object, len(labels)) if is_list else np.asarray(labels).ravel()
        if labels.dtype == object:  # lists that all hold one label
            labels = np.fromiter(map(_only, labels), object, len(labels))
        codes, distinct = pd.factorize(labels)
        return labels, ~np.array([*map(is_no_label, distinct.tolist()), True])[codes]

    @classmethod
    def from_labels(cls, labels: np.ndarray, out_of_scope: Any) -> Self:
        return cls(sorted_classes(labels[~_equal(labels, out_of_scope)]), out_of_scope=out_of_scope)

    def targets_of(self, labels: np.ndarray) -> np.ndarray:
        inside, targets = ~_equal(labels, self.out_of_scope), np.full(len(labels), -1, np.int32)
        targets[inside] = self.positions_of(labels[inside])
        return targets

    def labels_of(self, targets: np.ndarray) -> list[Any]:
        labels = [*self.classes.tolist(), self.out_of_scope]
        return [labels[target] for target in targets]

    def members(self, targets: np.ndarray) -> csr_matrix:
        rows = self.rows_in_scope(targets)
        entries = np.ones(len(rows), np.float32), (rows, targets[rows])
        return csr_matrix(entries, (len(targets), len(self.classes)))

    def rows_in_scope(self, targets: np.ndarray) -> np.ndarray:
        return np.flatnonzero(targets >= 0)

    @property
    def needs_calibration(self) -> bool:
        return bool(self.min_confidence) or self.out_of_scope is not None

    def strata(self, targets: np.ndarray) -> np.ndarray:
        return targets % (len(self.classes) + 1)

    def metrics(self, monitors: Iterable[str | None]) -> list[keras.Metric]:
        wanted = [name for name in ("macro", "micro") if f"val_{name}_f1" in monitors]
        accuracy = keras.metrics.SparseCategoricalAccuracy(name="accuracy")
        return [accuracy, *(ClassF1(average=name, name=f"{name}_f1") for name in wanted)]

    def marks(self, targets: tf.Tensor, probabilities: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        positions = tf.range(len(self.classes))
        true, given = tf.cast(targets, tf.int32), tf.argmax(probabilities, 1, tf.int32)
        return tf.reshape(true, [-1, 1]) == positions, given[:, None] == positions

    def fit_linear(self, features: csr_matrix, examples: Examples, seed: int) -> Linear:
        is_light = examples.weights_or_ones.max() <= many_classes.HEAVIEST_ROW
        if len(self.classes) >= MANY_CLASSES and is_light:
            return many_classes.fit_svms(features, examples, len(self.classes), self._cost, seed)
        svm = LinearSVC(C=self._cost, dual=True, tol=0.05, random_state=seed)
        return _both_sides(svm.fit(features, examples.targets, examples.weights))

    def fit_linear_in_batches(
        self, batches: Iterable[tuple[csr_matrix, Examples]], rows: int, seed: int
    ) -> Linear:
        svm = stochastic_svm(self._cost, rows, seed)
        for features, batch in batches:
            svm.partial_fit(features, batch.targets, np.arange(len(self.classes)), batch.weights)
        return _both_sides(svm)

    @property
    def _cost(self) -> float:
        """Each class stands against the rest, so more classes mean fewer positives to fit."""
        return min(len(self.classes) / 8, 1.0)

    def fit_blend(
        self, parts: dict[str, np.ndarray], examples: Examples, counts: np.ndarray
    ) -> Blend:
        """The likeliest weights, given the rows and a prior around the defaults."""
        # An SVM's margins stay near ±1, so they need more weight to stand out among more classes.
        defaults = {"cnn": 0.4, "ngrams": 0.3 + 0.8 * math.log(len(counts))}
        if len(parts) == 1:
            defaults["cnn"] = 1.0
        if "teacher" in parts:
            defaults = {name: weight / 2 for name, weight in defaults.items()} | {"teacher": 1.0}
        prior = np.array([defaults[name] for name in parts])
        # Every class holds out a row, so all rows' scores would grow as the classes squared.
        sample = np.arange(rows := len(examples.texts))
        if rows > (most := SCORES_TO_BLEND // len(counts)):
            sample = np.random.default_rng(0).choice(rows, most, replace=False)
        stands_for = examples.weights_or_ones[sample] * rows / max(len(sample), 1)
        stacked = np.stack([scores[sample] for scores in parts.values()]).astype(np.float64)
        true = stacked[:, np.arange(len(sample)), examples.targets[sample]]  # [parts, rows]

        def cost(weights: np.ndarray) -> tuple[float, np.ndarray]:
            scores = np.tensordot(weights, stacked, 1)
            totals = logsumexp(scores, axis=1)
            expected = np.einsum("prc,rc->pr", stacked, np.exp(scores - totals[:, None]))
            distance = (weights / prior - 1) / PRIOR_SPREAD
            return (
                distance @ distance / 2 + (totals - weights @ true) @ stands_for,
                distance / prior / PRIOR_SPREAD + (expected - true) @ stands_for,
            )

        best = minimize(cost, prior, jac=True, method="L-BFGS-B", bounds=[(0, None)] * len(prior))
        return Blend(dict(zip(parts, best.x.tolist(), strict=True)))

    def discounted(self, blend: Blend) -> Blend:
        """It learns a few rows by heart, so its scores grow much faster than its accuracy."""
        return Blend(blend.weights | {"cnn": cast(float, blend.weights["cnn"]) * DISCOUNT})

    def fit_probe(self, embeddings: np.ndarray, examples: Examples) -> Linear:
        probe = LogisticRegression(C=PROBE_COST, max_iter=300)
        kernel, bias = _both_sides(probe.fit(embeddings, examples.targets, examples.weights))
        halved = 2 if len(self.classes) == 2 else 1  # the two sides share the log odds
        return kernel / halved, bias / halved

    def taught(self, scores: np.ndarray) -> np.ndarray:
        return scores.argmax(axis=1).astype(np.int32)

    def fit_thresholds(
        self,
        predictions: Predictions,
        examples: Examples,
        target_accuracy: float | None,
        shown: np.ndarray | None = None,
    ) -> tuple[Self, dict[str, Any] | None]:
        if not (self.needs_calibration or target_accuracy):
            return self, None
        return choose_threshold(
            self,
            predictions,
            examples.targets,
            target_accuracy=target_accuracy,
            weights=examples.weights_or_ones,
            groups=examples.groups,
            shown=shown,
        )

    def as_given(self, predictions: Predictions) -> Labels:
        best = self.classes[predictions.scores.argmax(axis=1)]
        if not self.columns:
            return best
        return in_form(best[:, None] == np.array(self.columns), np.array(self.columns), self.form)

    def decision(self, scores: np.ndarray) -> np.ndarray:
        return scores[:, 1] - scores[:, 0] if len(self.classes) == 2 else scores

    def tensors(self, scores: tf.Tensor) -> dict[str, tf.Tensor]:
        probabilities = tf.nn.softmax(scores)
        confidence = tf.reduce_max(probabilities, axis=1)
        if self.score_curve is not None:
            slope, intercept = self.score_curve
            confidence = tf.sigmoid(slope * tf.reduce_max(scores, axis=1) + intercept)
        return {"probabilities": probabilities, "confidence": confidence}

    def serve(self, scores: tf.Tensor, blank: tf.Tensor, names: tf.Tensor) -> dict[str, tf.Tensor]:
        found, answered = self.tensors(scores), tf.ones_like(blank)
        if self.min_confidence:
            answered = (found["confidence"] >= self.min_confidence) & ~blank
        label = tf.where(answered, tf.gather(names, tf.argmax(scores, axis=1)), "")
        return found | {"label": label, "answered": answered}

    def limits_for_clients(self) -> dict[str, Any]:
        return {"min_confidence": self.min_confidence} if self.min_confidence else {}


class ClassF1(keras.metrics.F1Score):
    """For targets that are class numbers."""

    def update_state(self, y_true: Any, y_pred: Any, sample_weight: Any = None) -> None:
        one_hot = keras.ops.one_hot(keras.ops.cast(y_true, "int32"), y_pred.shape[-1])
        super().update_state(one_hot, y_pred, sample_weight)


def stochastic_svm(cost: float, rows: int, seed: int) -> SGDClassifier:
    return SGDClassifier(
        "modified_huber",  # the squared hinge, made safe against outliers
        alpha=1 / (cost * rows),
        learning_rate="constant",
        eta0=0.05,
        average=True,
        random_state=seed,
    )


def _both_sides(svm: LinearSVC | SGDClassifier) -> Linear:
    kernel, bias = svm.coef_.T, svm.intercept_
    if len(bias) == 1:  # of two classes, scikit-learn keeps the second one's side alone
        return np.hstack([-kernel, kernel]), np.hstack([-bias, bias])
    return kernel, bias


def _only(label: Any) -> Any:
    if not pd.api.types.is_list_like(label):
        return label
    if len(label) > 1:
        raise InputError(f"A text has the labels {listing(list(label))}; this model takes one.")
    return next(iter(label), None)


def _equal(labels: np.ndarray, label: Any) -> np.ndarray:
    """By string form, as a label comes from a command line."""
    if label is None:
        return np.zeros(len(labels), bool)
    codes, distinct = pd.factorize(labels)
    return np.array(LabelMatcher([label]).indices(map(str, distinct.tolist())))[codes] == 0

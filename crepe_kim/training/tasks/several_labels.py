"""Learning any number of labels for each text."""

import warnings
from collections.abc import Iterable
from dataclasses import replace
from itertools import pairwise
from typing import Any, Self

import keras
import numpy as np
import pandas as pd
import tensorflow as tf
from keras import ops
from scipy.sparse import csr_matrix
from scipy.special import logit

from crepe_kim.datasets.files.cells import listing
from crepe_kim.errors import DataWarning, InputError
from crepe_kim.runtime.predictor import Blend, Predictions
from crepe_kim.runtime.tasks import SeveralLabels
from crepe_kim.training.examples import Examples
from crepe_kim.training.tasks import one_against_rest
from crepe_kim.training.tasks.base import Labels, Linear, TrainableTask, sorted_classes
from crepe_kim.training.tasks.forms import LabelLists, in_form, label_lists
from crepe_kim.training.tasks.label_blend import calibrated_blend, calibrated_curve
from crepe_kim.training.tasks.label_thresholds import f1_thresholds

LEAST_TAUGHT = 0.01  # a smaller probability is taught as zero, which keeps the targets sparse


def summed_crossentropy(truth: Any, probabilities: Any) -> Any:
    """Keras's mean over the labels would shrink every gradient as labels are added."""
    return ops.sum(ops.binary_crossentropy(truth, probabilities), axis=-1)


def overlap(truth: Any, probabilities: Any) -> Any:
    """The share of a row's true or predicted labels that are both (the Jaccard index)."""
    true, given = truth >= 0.5, probabilities >= 0.5
    both, either = (ops.sum(ops.cast(at, "float32"), -1) for at in (true & given, true | given))
    return ops.where(either > 0, both / ops.maximum(either, 1), 1.0)


class SeveralLabelsTask(SeveralLabels, TrainableTask):
    """The targets are a sparse matrix [rows, classes] of ones, or of a teacher's probabilities."""

    loss = staticmethod(summed_crossentropy)

    @property
    def steps_to_learn(self) -> int:
        """Sigmoids learn more slowly than a softmax, and about as fast however many they are."""
        return 5_000

    @classmethod
    def rows_of(cls, labels: Labels) -> tuple[LabelLists, np.ndarray]:
        lists = labels if isinstance(labels, LabelLists) else label_lists(labels)
        return lists, np.array([row is not None for row in lists], bool)

    @classmethod
    def from_labels(cls, labels: LabelLists, out_of_scope: Any) -> Self:
        if out_of_scope is not None:
            raise InputError(
                "out_of_scope (--out-of-scope) needs one label for each text, and these have "
                "several; give a text that is out of scope an empty list of labels instead."
            )
        used = _flat(labels)
        if labels.columns is None or not len(used):
            return cls(sorted_classes(used), form=labels.form)
        # A matrix keeps its columns, and their order, even those that no row uses.
        classes = labels.columns.astype(sorted_classes(labels.columns).dtype)
        if unused := classes[~pd.Index(classes, dtype=object).isin(used)].tolist():
            message = f"No row has the label {listing(unused)}, so the model cannot learn it."
            warnings.warn(message, DataWarning, stacklevel=2)
        return cls(classes, form=labels.form)

    def targets_of(self, labels: LabelLists) -> csr_matrix:
        used, rows = _flat(labels), np.repeat(np.arange(len(labels)), list(map(len, labels)))
        positions = pd.Index(self.classes, dtype=object).get_indexer(pd.Index(used, dtype=object))
        known = positions >= 0
        if not known.any():
            self.positions_of(used)  # for its message
        if not known.all():  # among many rare labels this is usual, and the row has others
            warnings.warn(
                f"The validation scores leave out the labels that no training row has "
                f"({listing(pd.unique(used[~known]).tolist())}).",
                DataWarning,
                stacklevel=2,
            )
        entries = np.ones(known.sum(), np.float32), (rows[known], positions[known])
        return csr_matrix(entries, (len(labels), len(self.classes)))

    def labels_of(self, targets: csr_matrix) -> list[list[Any]]:
        members = self.members(targets)
        labels, starts = self.classes[members.indices].tolist(), members.indptr
        return [labels[start:end] for start, end in pairwise(starts)]

    def members(self, targets: csr_matrix) -> csr_matrix:
        return csr_matrix(targets >= 0.5, dtype=np.float32)

    def strata(self, targets: csr_matrix) -> np.ndarray:
        """A row stands for its rarest label, and the rows with no label stand together."""
        rarity = self.members(targets).multiply(1 / np.maximum(self.counts(targets), 1)).tocsr()
        rarest = np.asarray(rarity.argmax(axis=1)).ravel()
        return np.where(rarity.getnnz(axis=1), rarest, len(self.classes))

    def metrics(self, monitors: Iterable[str | None]) -> list[keras.Metric]:
        wanted = [name for name in ("macro", "micro") if f"val_{name}_f1" in monitors]
        accuracy = keras.metrics.MeanMetricWrapper(overlap, name="accuracy")
        return [accuracy, *(keras.metrics.F1Score(name, 0.5, f"{name}_f1") for name in wanted)]

    def marks(self, targets: tf.Tensor, probabilities: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        return targets >= 0.5, probabilities >= 0.5

    def majority_share(self, targets: csr_matrix) -> float:
        """The `overlap` of always answering the labels that most rows have."""
        members = self.members(targets)
        usual = self.counts(targets) >= members.shape[0] / 2
        both = members @ usual
        either = members.getnnz(axis=1) + usual.sum() - both
        return float(np.where(either, both / np.maximum(either, 1), 1).mean())

    def start(self, output: keras.Layer, targets: csr_matrix) -> None:
        """At each label's log odds, or else the first steps only learn that labels are rare."""
        bias = getattr(output, "bias", None)
        if bias is not None and tuple(bias.shape) == (len(self.classes),):
            odds = logit((self.counts(targets) + 0.5) / (targets.shape[0] + 1))
            bias.assign(ops.cast(odds, bias.dtype))

    def rank_ngrams(self, features: csr_matrix, targets: csr_matrix) -> np.ndarray:
        """Best first. The commonest n-grams would leave out the words that tell a rare label."""
        together = self.members(targets).T @ features.sign()  # [classes, features], in rows
        # The root keeps a common label's many n-grams from crowding out the rest.
        by_label = together.power(2).multiply(np.maximum(self.counts(targets), 1)[:, None] ** -0.5)
        worth = by_label.max(axis=0).toarray()[0] / (features.getnnz(axis=0) + 1)
        return np.argsort(-worth, kind="stable")

    def fit_linear(self, features: csr_matrix, examples: Examples, seed: int) -> Linear:
        members = self.members(examples.targets)
        return one_against_rest.fit_svms(features, members, examples.weights_or_ones, seed)

    def fit_linear_in_batches(
        self, batches: Iterable[tuple[csr_matrix, Examples]], rows: int, seed: int
    ) -> Linear:
        triples = (
            (features, self.members(batch.targets), batch.weights) for features, batch in batches
        )
        return one_against_rest.fit_svms_in_batches(triples, len(self.classes), rows, seed)

    def fit_probe(self, embeddings: np.ndarray, examples: Examples) -> Linear:
        members = self.members(examples.targets)
        return one_against_rest.fit_logistic(embeddings, members, examples.weights_or_ones)

    def taught(self, scores: np.ndarray) -> csr_matrix:
        probabilities = self.probabilities(scores)
        return csr_matrix(probabilities * (probabilities >= LEAST_TAUGHT), dtype=np.float32)

    def fit_blend(
        self, parts: dict[str, np.ndarray], examples: Examples, counts: np.ndarray
    ) -> Blend:
        truth = self.members(examples.targets).toarray()
        return calibrated_blend(parts, truth, examples.weights_or_ones, counts)

    def check_target_accuracy(self, target_accuracy: float | None) -> None:
        if target_accuracy is not None:
            raise InputError(
                "target_accuracy (--target-accuracy) needs one label for each text, and these "
                "have several; use min_confidence (--min-confidence) for fewer, surer labels."
            )

    def fit_thresholds(
        self,
        predictions: Predictions,
        examples: Examples,
        target_accuracy: float | None,
        shown: np.ndarray | None = None,
    ) -> tuple[Self, dict[str, Any] | None]:
        self.check_target_accuracy(target_accuracy)
        truth = self.members(examples.targets).toarray()
        scores, weights = predictions.scores, examples.weights_or_ones
        task = replace(self, score_curve=calibrated_curve(scores, truth, weights))
        thresholds = f1_thresholds(task.probabilities(scores), truth, weights)
        return replace(task, thresholds=tuple(thresholds.tolist())), None

    def as_given(self, predictions: Predictions) -> Labels:
        chosen = replace(self, min_confidence=None).chosen(predictions.scores)
        return in_form(chosen, self.classes, self.form)

    def tensors(self, scores: tf.Tensor) -> dict[str, tf.Tensor]:
        probabilities = tf.sigmoid(self.log_odds(scores, tf.clip_by_value))
        return {"probabilities": probabilities, "confidence": tf.reduce_max(probabilities, axis=1)}

    def serve(self, scores: tf.Tensor, blank: tf.Tensor, names: tf.Tensor) -> dict[str, tf.Tensor]:
        """Outputs cannot be ragged, so `labels` holds an empty string for each that is absent."""
        chosen = self.log_odds(scores, tf.clip_by_value) >= tf.constant(
            logit(self.limits), tf.float32
        )
        labels, answered = tf.where(chosen, names, ""), tf.ones_like(blank)
        return self.tensors(scores) | {"chosen": chosen, "labels": labels, "answered": answered}

    def limits_for_clients(self) -> dict[str, Any]:
        return {"thresholds": self.limits.tolist()}


def _flat(labels: LabelLists) -> np.ndarray:
    return np.array([label for row in labels for label in row], object)

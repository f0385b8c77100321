"""What a task must say for a model to learn it. The runtime's tasks say how to answer."""

from abc import abstractmethod
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import replace
from typing import Any, ClassVar, Self

import keras
import numpy as np
import pandas as pd
import tensorflow as tf
from scipy.sparse import csr_matrix

from crepe_kim.datasets.files import LabelMatcher
from crepe_kim.datasets.limits import MAX_CLASSES
from crepe_kim.errors import InputError
from crepe_kim.runtime.predictor import Blend, Predictions
from crepe_kim.runtime.tasks import Label, Task
from crepe_kim.training.examples import Examples, Targets
from crepe_kim.training.tasks.weighted_scores import DIVISORS, WeightedScore

# A label for each text, a collection of labels for each, or a 0/1 matrix.
GivenLabels = (
    Iterable[Label | None] | Iterable[Collection[Label] | None] | pd.DataFrame | csr_matrix
)
Labels = Any  # those, or the form that a task has put them in
ClassWeight = str | Mapping[Any, float] | None
Linear = tuple[np.ndarray, np.ndarray]  # a kernel [features, classes] and a bias [classes]


class TrainableTask(Task):
    loss: ClassVar[Any]
    # From features and targets to the n-grams' order of merit, if that is not the commonest first.
    rank_ngrams: ClassVar[Callable[..., np.ndarray] | None] = None

    @classmethod
    @abstractmethod
    def from_labels(cls, labels: Labels, out_of_scope: Any) -> Self:
        """The labels are as `rows_of` gives them."""

    @classmethod
    @abstractmethod
    def rows_of(cls, labels: Labels) -> tuple[Labels, np.ndarray]:
        """The labels in this task's plain form, and which rows they say something of."""

    @abstractmethod
    def targets_of(self, labels: Labels) -> Targets: ...

    @abstractmethod
    def labels_of(self, targets: Targets) -> list[Any]: ...

    @abstractmethod
    def members(self, targets: Targets) -> csr_matrix:
        """[rows, classes], 1 where the row has the label."""

    @abstractmethod
    def strata(self, targets: Targets) -> np.ndarray:
        """[rows], numbers that a split or a balanced draw keeps in proportion."""

    @abstractmethod
    def metrics(self, monitors: Iterable[str | None]) -> list[keras.Metric]:
        """One is named "accuracy"."""

    def weighted_scores(self) -> list[keras.Metric]:
        """Precision, recall and F1, each a mean in which a class counts by its rows."""
        return [WeightedScore(score, len(self.classes), self.marks) for score in DIVISORS]

    @abstractmethod
    def marks(self, targets: tf.Tensor, probabilities: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Whether each row of a batch has, and whether it is given, each label: [rows, classes]."""

    def start(self, output: keras.Layer, targets: Targets) -> None:
        """Sets the output layer's starting weights, where the builder's do not suit the task."""
        return

    @abstractmethod
    def fit_linear(self, features: csr_matrix, examples: Examples, seed: int) -> Linear: ...

    @abstractmethod
    def fit_linear_in_batches(
        self, batches: Iterable[tuple[csr_matrix, Examples]], rows: int, seed: int
    ) -> Linear: ...

    @abstractmethod
    def fit_blend(
        self, parts: dict[str, np.ndarray], examples: Examples, counts: np.ndarray
    ) -> Blend:
        """From each part's scores on rows that it has not seen. There may be no row.

        The parts are some of "cnn", "ngrams" and "teacher". `counts` are the training rows of
        each class.
        """

    @abstractmethod
    def fit_probe(self, embeddings: np.ndarray, examples: Examples) -> Linear:
        """Logistic regression on a teacher's embeddings, which have length 1."""

    @abstractmethod
    def taught(self, scores: np.ndarray) -> Targets:
        """What a model should make of unlabelled texts to which a blend gave these scores."""

    @abstractmethod
    def fit_thresholds(
        self,
        predictions: Predictions,
        examples: Examples,
        target_accuracy: float | None,
        shown: np.ndarray | None = None,
    ) -> tuple[Self, dict[str, Any] | None]:
        """From predictions for held-out rows, of which there may be none.

        Gives the task with its thresholds, and any record of the choice, which has a `summary`.
        That describes the rows that `shown` numbers, or else all of them.
        """

    @abstractmethod
    def as_given(self, predictions: Predictions) -> Labels:
        """An answer for every text, in the form that the training labels had."""

    @abstractmethod
    def serve(self, scores: tf.Tensor, blank: tf.Tensor, names: tf.Tensor) -> dict[str, tf.Tensor]:
        """What `Predictions` says, in TensorFlow ops."""

    @abstractmethod
    def tensors(self, scores: tf.Tensor) -> dict[str, tf.Tensor]:
        """The probabilities and the confidence."""

    @abstractmethod
    def limits_for_clients(self) -> dict[str, Any]:
        """The thresholds that a client must apply to those itself."""

    @property
    def steps_to_learn(self) -> int:
        """Of Kim's network, at its default batch size. More classes need more."""
        return 1500 + 25 * len(self.classes)

    @property
    def needs_calibration(self) -> bool:
        """Whether an answer depends on the size of a probability, even for a lone CNN."""
        return True

    def check_target_accuracy(self, target_accuracy: float | None) -> None:
        """Refuses one that the task cannot choose a threshold for."""
        return

    def discounted(self, blend: Blend) -> Blend:
        """For a CNN with no pretrained knowledge, which has trained on since it was weighed."""
        return blend

    def rows_in_scope(self, targets: Targets) -> np.ndarray:
        return np.arange(targets.shape[0])

    def majority_share(self, targets: Targets) -> float:
        """The accuracy of always giving the commonest label."""
        return float(self.counts(targets).max() / targets.shape[0])

    def decision(self, scores: np.ndarray) -> np.ndarray:
        return scores

    def counts(self, targets: Targets) -> np.ndarray:
        return np.asarray(self.members(targets).sum(axis=0)).ravel()

    def class_weights(self, class_weight: ClassWeight, targets: Targets) -> np.ndarray | None:
        if class_weight is None:
            return None
        if isinstance(class_weight, str):
            return self.counts(targets).mean() / np.maximum(self.counts(targets), 1)
        # Labels are matched by their string form, as they come from JSON or a command line.
        matcher = LabelMatcher(self.classes)
        positions = matcher.indices(map(str, class_weight))
        if matcher.unseen:
            names = [str(label) for label in self.classes[:20]]
            raise InputError(
                f"class_weight names {list(matcher.unseen)}, but the classes are {names}."
            )
        weights = np.ones(len(self.classes))
        weights[positions] = list(class_weight.values())
        return weights

    def weighted(self, examples: Examples, class_weights: np.ndarray | None) -> Examples:
        """A row's own weight is multiplied by the mean weight of its labels."""
        if class_weights is None:
            return examples
        members = self.members(examples.targets)
        labels = members @ np.ones(len(self.classes))
        means = np.where(labels, members @ class_weights / np.maximum(labels, 1e-9), 1.0)
        return replace(examples, weights=examples.weights_or_ones * means)

    def positions_of(self, labels: np.ndarray) -> np.ndarray:
        positions = pd.Index(self.classes, dtype=object).get_indexer(pd.Index(labels, dtype=object))
        if (positions < 0).any():
            raise InputError(
                f"The validation rows have labels that no training row has: "
                f"{pd.unique(labels[positions < 0])[:5].tolist()}; remove those rows."
            )
        return positions.astype(np.int32)


def sorted_classes(labels: np.ndarray) -> np.ndarray:
    """The distinct labels, in their own type."""
    kind = pd.api.types.infer_dtype(labels)
    if kind not in ("string", "integer", "floating", "mixed-integer-float", "boolean", "empty"):
        raise InputError("Give each text its label, and make them all strings or all numbers.")
    classes = pd.factorize(labels, sort=True)[1]
    if classes.dtype == object and kind != "string":
        classes = np.array(classes.tolist())
    # A few fractions, such as half stars, are classes. Many are a quantity.
    is_fractional = classes.dtype.kind == "f" and bool((classes % 1).any())
    if is_fractional and len(classes) > max(min(len(labels) / 2, 20), 2):
        raise InputError("Unknown label type: continuous. A classifier needs classes; bin them.")
    if len(classes) < 2:
        found = (
            f"Every row has the label {classes.tolist()[0]!r}"
            if len(classes)
            else "No row has a label"
        )
        raise InputError(f"{found}; give two classes or more.")
    if len(classes) > MAX_CLASSES:
        raise InputError(f"There are {len(classes):,} classes; the limit is {MAX_CLASSES:,}.")
    return classes

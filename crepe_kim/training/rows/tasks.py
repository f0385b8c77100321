"""How labels become targets, for one label a text and for several."""

import warnings
from abc import abstractmethod
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from itertools import pairwise
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from scipy.sparse import csr_matrix

from crepe_kim.datasets.files import LabelMatcher
from crepe_kim.datasets.files.labels import is_no_label
from crepe_kim.datasets.limits import MAX_CLASSES
from crepe_kim.errors import DataWarning, InputError
from crepe_kim.runtime.predictor import Predictions
from crepe_kim.runtime.tasks import Label, OneLabel, SeveralLabels, Task
from crepe_kim.training.rows.label_forms import LabelLists, in_form, label_lists
from crepe_kim.training.rows.table import Rows, Targets
from crepe_kim.wording import listing

# A label for each text, a collection of labels for each, or a 0/1 matrix.
GivenLabels = (
    Iterable[Label | None] | Iterable[Collection[Label] | None] | pd.DataFrame | csr_matrix
)
Labels = Any  # those, or the form that a task has put them in
ClassWeight = str | Mapping[Any, float] | None
LEAST_TAUGHT = 0.01  # a smaller probability is taught as zero, which keeps the targets sparse


class ClassTarget(NamedTuple):
    """The `share` that the `measure`, "precision" or "recall", must reach for one class."""

    position: int
    measure: str
    share: float


class TrainableTask(Task):
    """A task, with how its labels become targets and which solvers fit it."""

    @classmethod
    @abstractmethod
    def rows_of(cls, labels: Labels) -> tuple[Labels, np.ndarray]:
        """Return the `labels` in this task's plain form, and which rows they say something of."""

    @classmethod
    @abstractmethod
    def from_labels(cls, labels: Labels, out_of_scope: Any) -> Self:
        """Return the task that plain `labels` set. The label `out_of_scope` is no class."""

    @abstractmethod
    def for_labels(self, labels: Labels, out_of_scope: Any) -> Self:
        """Return the task for a part of its rows, which have these plain `labels`."""

    @abstractmethod
    def targets_of(self, labels: Labels) -> Targets:
        """Return what a network should make of rows with these plain `labels`."""

    @abstractmethod
    def labels_of(self, targets: Targets) -> list[Any]:
        """Return the plain labels that `targets_of` took."""

    @abstractmethod
    def members(self, targets: Targets) -> csr_matrix:
        """Return a matrix [rows, classes] that is 1 where a row has a label."""

    @abstractmethod
    def pseudo_labels(self, scores: np.ndarray) -> Targets:
        """Return the targets of unlabelled texts to which a blend gave these `scores`."""

    @abstractmethod
    def as_given(self, predictions: Predictions) -> Labels:
        """Return the answers of the `predictions` in the form that the training labels had."""

    def strata(self, targets: Targets) -> np.ndarray:
        """Return each row's rarest label, or one number more for a row that has none."""
        rarity = 1 / np.maximum(self.counts(targets), 1)  # [classes]
        of_rows = self.members(targets).multiply(rarity).tocsr()  # [rows, classes]
        rarest = np.ravel(of_rows.argmax(axis=1))
        return np.where(of_rows.getnnz(axis=1), rarest, len(self.classes))

    def rows_in_scope(self, targets: Targets) -> np.ndarray:
        """Return the numbers of the rows that are not marked as belonging to no class."""
        if self.is_exclusive:
            return np.flatnonzero(targets >= 0)
        return np.arange(targets.shape[0])

    def majority_share(self, targets: Targets) -> float:
        """Return the accuracy of always giving the commonest label."""
        return float(self.counts(targets).max() / targets.shape[0])

    def counts(self, targets: Targets) -> np.ndarray:
        """Return how many rows have each label."""
        return np.asarray(self.members(targets).sum(axis=0)).ravel()

    def class_weights(self, class_weight: ClassWeight, targets: Targets) -> np.ndarray | None:
        """Return a weight for each class, from the setting `class_weight`."""
        if class_weight is None:
            return None
        if isinstance(class_weight, str):  # "balanced"
            counts = self.counts(targets)
            return counts.mean() / np.maximum(counts, 1)
        weights = np.ones(len(self.classes))
        weights[self.named_by("class_weight", class_weight)] = list(class_weight.values())
        return weights

    def named_by(self, setting: str, labels: Iterable[Any]) -> list[int]:
        """Return the positions of a `setting`'s `labels`, matched by their string form."""
        matcher = LabelMatcher(self.classes)
        positions = matcher.indices(map(str, labels))
        if matcher.unseen:
            names = [str(label) for label in self.classes[:20]]
            raise InputError(
                f"{setting} names {list(matcher.unseen)}, but the classes are {names}."
            )
        return positions

    def weighted(self, rows: Rows, class_weights: np.ndarray | None) -> Rows:
        """Multiply each row's weight by the mean weight of its labels."""
        if class_weights is None:
            return rows
        members = self.members(rows.targets)
        label_counts = members @ np.ones(len(self.classes))  # [rows]
        means = members @ class_weights / np.maximum(label_counts, 1e-9)
        means[label_counts == 0] = 1.0
        return replace(rows, weights=rows.weights_or_ones * means)

    def positions_of(self, labels: np.ndarray) -> np.ndarray:
        """Return the position of each of the `labels` among the classes."""
        positions = _find(labels, among=self.classes)
        if (positions < 0).any():
            raise InputError(
                f"The validation rows have labels that no training row has: "
                f"{pd.unique(labels[positions < 0])[:5].tolist()}; remove those rows."
            )
        return positions.astype(np.int32)


def _find(labels: Iterable[Any], among: Iterable[Any]) -> np.ndarray:
    """Return the position of each of the `labels` `among` some others, or -1 if it is not there."""
    return pd.Index(among, dtype=object).get_indexer(pd.Index(labels, dtype=object))


def sorted_classes(labels: np.ndarray) -> np.ndarray:
    """Return the distinct labels, in their own type."""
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
    if len(classes) == 0:
        raise InputError("No row has a label; give two classes or more.")
    if len(classes) == 1:
        only = classes.tolist()[0]
        raise InputError(f"Every row has the label {only!r}; give two classes or more.")
    if len(classes) > MAX_CLASSES:
        raise InputError(f"There are {len(classes):,} classes; the limit is {MAX_CLASSES:,}.")
    return classes


class OneLabelTask(OneLabel, TrainableTask):
    """A target is a position in the classes, or -1 for a row that is out of scope."""

    @classmethod
    def rows_of(cls, labels: Labels) -> tuple[np.ndarray, np.ndarray]:
        if isinstance(labels, list | tuple):  # NumPy would turn mixed labels into strings
            labels = np.fromiter(labels, object, len(labels))
        else:
            labels = np.asarray(labels).ravel()
        if labels.dtype == object:  # lists that all hold one label
            labels = np.fromiter(map(_only, labels), object, len(labels))
        codes, distinct = pd.factorize(labels)
        is_missing = [is_no_label(label) for label in distinct.tolist()]
        is_missing.append(True)  # for the code -1, which pandas gives to None and NaN
        return labels, ~np.array(is_missing)[codes]

    @classmethod
    def from_labels(cls, labels: np.ndarray, out_of_scope: Any) -> Self:
        return cls(sorted_classes(labels[~_equal(labels, out_of_scope)]), out_of_scope=out_of_scope)

    def for_labels(self, labels: np.ndarray, out_of_scope: Any) -> Self:
        classes = self.from_labels(labels, out_of_scope).classes
        if self.columns:  # the probabilities follow a matrix's columns, less any that no row uses
            classes = classes[_find(classes, among=self.columns).argsort()]
        return replace(self, classes=classes, out_of_scope=out_of_scope)

    def targets_of(self, labels: np.ndarray) -> np.ndarray:
        inside = ~_equal(labels, self.out_of_scope)
        targets = np.full(len(labels), -1, np.int32)
        targets[inside] = self.positions_of(labels[inside])
        return targets

    def labels_of(self, targets: np.ndarray) -> list[Any]:
        labels = [*self.classes.tolist(), self.out_of_scope]  # the last is for the target -1
        return [labels[target] for target in targets]

    def members(self, targets: np.ndarray) -> csr_matrix:
        rows = self.rows_in_scope(targets)
        entries = np.ones(len(rows), np.float32), (rows, targets[rows])
        return csr_matrix(entries, (len(targets), len(self.classes)))

    def pseudo_labels(self, scores: np.ndarray) -> np.ndarray:
        return scores.argmax(axis=1).astype(np.int32)

    def as_given(self, predictions: Predictions) -> Labels:
        if not self.columns:
            return predictions.labels
        columns = np.array(self.columns)
        return in_form(predictions.labels[:, None] == columns, columns, self.form)


def _only(label: Any) -> Any:
    """Return a label as it is, or the one that a list holds, or None for an empty list."""
    if not pd.api.types.is_list_like(label):
        return label
    if len(label) > 1:
        raise InputError(f"A text has the labels {listing(list(label))}; this model takes one.")
    return next(iter(label), None)


def _equal(labels: np.ndarray, label: Any) -> np.ndarray:
    """Compare `labels` with one `label` by their string form, as a command line has it."""
    if label is None:
        return np.zeros(len(labels), bool)
    codes, distinct = pd.factorize(labels)
    matches = LabelMatcher([label]).indices(map(str, distinct.tolist()))
    return np.array(matches)[codes] == 0


class SeveralLabelsTask(SeveralLabels, TrainableTask):
    """The targets are a sparse matrix [rows, classes] of ones, or of a teacher's probabilities."""

    @classmethod
    def rows_of(cls, labels: Labels) -> tuple[LabelLists, np.ndarray]:
        lists = labels if isinstance(labels, LabelLists) else label_lists(labels)
        return lists, np.array([row is not None for row in lists], bool)

    @classmethod
    def from_labels(cls, labels: LabelLists, out_of_scope: Any) -> Self:
        _refuse_out_of_scope(out_of_scope)
        used = _flat(labels)
        if labels.columns is None or not len(used):
            return cls(sorted_classes(used), form=labels.form)
        # A matrix keeps its columns, and their order, even those that no row uses.
        classes = labels.columns.astype(sorted_classes(labels.columns).dtype)
        unused = classes[~pd.Index(classes, dtype=object).isin(used)].tolist()
        if unused:
            message = f"No row has the label {listing(unused)}, so the model cannot learn it."
            warnings.warn(message, DataWarning, stacklevel=2)
        return cls(classes, form=labels.form)

    def for_labels(self, labels: Labels, out_of_scope: Any) -> Self:
        _refuse_out_of_scope(out_of_scope)
        return self  # a label that these rows lack is merely never given

    def targets_of(self, labels: LabelLists | np.ndarray) -> csr_matrix:
        used = _flat(labels)
        rows = np.repeat(np.arange(len(labels)), list(map(len, labels)))  # the row of each use
        positions = _find(used, among=self.classes)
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
        labels = self.classes[members.indices].tolist()
        return [labels[start:end] for start, end in pairwise(members.indptr)]

    def members(self, targets: csr_matrix) -> csr_matrix:
        return csr_matrix(targets >= 0.5, dtype=np.float32)

    def majority_share(self, targets: csr_matrix) -> float:
        """Return the Jaccard index of always answering the labels that most rows have."""
        members = self.members(targets)
        usual = self.counts(targets) >= members.shape[0] / 2
        both = members @ usual
        either = members.getnnz(axis=1) + usual.sum() - both
        return float(np.where(either, both / np.maximum(either, 1), 1).mean())

    def pseudo_labels(self, scores: np.ndarray) -> csr_matrix:
        probabilities = self.probabilities(scores)
        taught = np.where(probabilities >= LEAST_TAUGHT, probabilities, 0)
        return csr_matrix(taught, dtype=np.float32)

    def as_given(self, predictions: Predictions) -> Labels:
        return in_form(self.chosen(predictions.scores), self.classes, self.form)


def _refuse_out_of_scope(label: Any) -> None:
    if label is not None:
        raise InputError(
            "out_of_scope (--out-of-scope) needs one label for each text, and these have "
            "several; give a text that is out of scope an empty list of labels instead."
        )


def _flat(labels: LabelLists | np.ndarray) -> np.ndarray:
    """Return all rows' labels, end to end."""
    return np.array([label for row in labels for label in row], object)


TASKS: dict[str, type[TrainableTask]] = {
    task.name: task for task in (OneLabelTask, SeveralLabelsTask)
}

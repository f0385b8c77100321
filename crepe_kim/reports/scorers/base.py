"""What scoring has in common, whatever the task."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from typing import Any

import numpy as np

from crepe_kim.datasets.files import LabelMatcher
from crepe_kim.errors import InputError
from crepe_kim.reports.measures import Calibration, Interval, design_effect, share, wilson_interval
from crepe_kim.reports.result import Evaluation
from crepe_kim.runtime.predictor import Predictions
from crepe_kim.runtime.tasks import Task
from crepe_kim.runtime.texts import fingerprints

MISTAKES_KEPT = 20


class LabelNames:
    """A label is a class if it equals it (1.0 and 1) or is spelled like it ("1" or "1.0")."""

    def __init__(self, classes: Iterable[Hashable]) -> None:
        self._names = {label: str(label) for label in classes}
        self._matcher = LabelMatcher(self._names.values())

    def __call__(self, labels: Iterable[Hashable]) -> list[str]:
        try:
            return [self._names.get(label) or self._by_spelling(label) for label in labels]
        except TypeError:
            raise InputError(
                "Expected a label, not a list of labels; only a model that was trained on "
                "several labels a text can be scored on them."
            ) from None

    def _by_spelling(self, label: Hashable) -> str:
        [name] = self._matcher.match([str(label)])
        return name


def require_rows(rows: int) -> None:
    if not rows:
        raise InputError("There are no rows to score; give at least one labelled text.")


def require_same_length(labels: int, predictions: int) -> None:
    if labels != predictions:
        raise InputError(
            f"There are {labels:,} labels for {predictions:,} predictions; "
            "give one label for each text."
        )


class Scorer(ABC):
    """Scores a stream of chunks. It keeps counts, and no texts but the worst mistakes."""

    def __init__(self, task: Task) -> None:
        self.task = task
        self.named = LabelNames(task.classes)
        self.classes = self.named(task.classes)
        self.positions = {name: position for position, name in enumerate(self.classes)}
        self.calibration = Calibration()
        self.rows = self.seen_rows = 0
        self._judged: list[tuple[np.ndarray, ...]] = []  # rows' rightness, being seen, and groups
        self._right_by_part: Counter[str] = Counter()
        self._loss = np.zeros(2)  # its sum, and the number of terms

    @abstractmethod
    def count(
        self,
        predictions: Predictions,
        texts: list[str],
        labels: Sequence[Any],
        was_trained_on: np.ndarray,
    ) -> None:
        """Count a chunk, and pass it on to `count_rows`, `count_parts` and `count_losses`."""

    @abstractmethod
    def scores(self) -> dict[str, Any]:
        """The fields of an `Evaluation` that are particular to the task."""

    def add(
        self,
        predictions: Predictions,
        texts: list[str],
        labels: Iterable[Any],
        was_trained_on: np.ndarray,
        groups: np.ndarray | None = None,
    ) -> None:
        """Count a chunk. Rows of one of the `groups`, or else copies, widen the intervals."""
        self._groups = fingerprints(texts) if groups is None else groups
        labels = list(labels)
        require_same_length(len(labels), len(predictions.scores))
        if labels:
            self.rows += len(labels)
            self.seen_rows += int(was_trained_on.sum())
            self.count(predictions, texts, labels, was_trained_on)

    def count_rows(self, right: np.ndarray, was_trained_on: np.ndarray, rows: Any = ...) -> None:
        self._judged.append((right[rows], was_trained_on[rows], self._groups[rows]))

    def count_parts(self, predictions: Predictions, truth: np.ndarray) -> None:
        """`truth` is [texts, classes]."""
        for name, scores in predictions.parts.items():
            self._right_by_part[name] += int(likeliest_is_true(scores, truth).sum())

    def count_losses(self, losses: np.ndarray) -> None:
        self._loss += losses.sum(), losses.size

    def result(self, used_for_selection: bool) -> Evaluation:
        require_rows(self.rows)
        right, is_seen, groups = map(np.concatenate, zip(*self._judged, strict=True))
        rows, unseen = len(right), right[~is_seen]
        has_others = self.seen_rows and len(unseen)
        return Evaluation(
            rows=self.rows,
            accuracy=share(int(right.sum()), rows),
            accuracy_interval=_interval(right, groups),
            used_for_selection=used_for_selection or self.seen_rows > self.rows / 2,
            parts={name: share(found, rows) for name, found in self._right_by_part.items()},
            loss=share(*self._loss) if self._loss[1] else None,
            seen_rows=self.seen_rows,
            unseen_accuracy=float(unseen.mean()) if has_others else None,
            unseen_accuracy_interval=_interval(unseen, groups[~is_seen]) if has_others else None,
            **self.calibration.scores(),
            **self.scores(),
        )


def _interval(right: np.ndarray, groups: np.ndarray) -> Interval:
    rows_worth_one = design_effect(right, groups)
    return wilson_interval(right.sum() / rows_worth_one, len(right) / rows_worth_one)


def likeliest_is_true(scores: np.ndarray, truth: np.ndarray) -> np.ndarray:
    return truth[np.arange(len(truth)), np.argmax(scores, axis=1)]


def highest(values: np.ndarray, among: np.ndarray) -> np.ndarray:
    """The indices [mistakes, dimensions] of the highest values where `among` is true."""
    return np.argwhere(among)[np.argsort(-values[among], kind="stable")[:MISTAKES_KEPT]]

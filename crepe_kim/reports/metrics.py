"""Scores of predicted labels against true ones."""

import math
from collections import Counter
from collections.abc import Hashable, Iterable
from dataclasses import asdict, dataclass
from statistics import NormalDist
from typing import Any, Self

import numpy as np
from sklearn.metrics import precision_recall_fscore_support

from crepe_kim.errors import InputError


@dataclass(frozen=True)
class ClassScores:
    precision: float
    recall: float
    f1: float
    support: int


@dataclass(frozen=True)
class Evaluation:
    """Every score is a fraction. A ratio with nothing to divide by is 0."""

    rows: int
    accuracy: float
    accuracy_interval: tuple[float, float]  # 95%, Wilson's
    macro_f1: float  # over the labels that occur or are predicted, as in scikit-learn
    weighted_precision: float
    weighted_recall: float
    weighted_f1: float
    per_class: dict[str, ClassScores]
    labels: list[str]  # the model's classes, then `unseen_labels`
    confusion: list[list[int]]  # [true, predicted], in the order of `labels`
    majority_label: str
    majority_baseline: float  # the accuracy of always answering these rows' most common label
    unseen_labels: list[str]  # true labels that the model never saw; their rows are errors
    used_for_selection: bool  # these rows were trained on, or chose an epoch, weight or setting

    def to_dict(self) -> dict[str, Any]:
        return asdict(self) | {"accuracy_interval": list(self.accuracy_interval)}

    @classmethod
    def from_dict(cls, saved: dict[str, Any]) -> Self:
        per_class = {label: ClassScores(**scores) for label, scores in saved["per_class"].items()}
        interval = tuple(saved["accuracy_interval"])
        restored: dict[str, Any] = {"per_class": per_class, "accuracy_interval": interval}
        return cls(**saved | restored)


class ScoreAccumulator:
    """Scores a stream of chunks. It keeps one count for each pair of labels, and no rows."""

    def __init__(self, classes: Iterable[Hashable]) -> None:
        self._names = {label: str(label) for label in classes}
        self._pairs: Counter[tuple[str, str]] = Counter()

    def update(self, true_labels: Iterable[Hashable], predicted_labels: Iterable[Hashable]) -> None:
        true, predicted = self.named(true_labels), self.named(predicted_labels)
        if len(true) != len(predicted):
            raise InputError(
                f"There are {len(true):,} labels for {len(predicted):,} predictions; "
                "give one label for each text."
            )
        self._pairs.update(zip(true, predicted, strict=True))

    def result(self, *, used_for_selection: bool = False) -> Evaluation:
        if not self._pairs:
            raise InputError("There are no rows to score; give at least one labelled text.")
        classes = list(dict.fromkeys(self._names.values()))
        others = sorted({label for pair in self._pairs for label in pair}.difference(classes))
        labels = classes + others
        position = {label: index for index, label in enumerate(labels)}
        true, predicted = np.array([[position[label] for label in pair] for pair in self._pairs]).T
        counts = np.array(list(self._pairs.values()))
        confusion = np.zeros((len(labels), len(labels)), np.int64)
        confusion[true, predicted] = counts

        precision, recall, f1, _ = precision_recall_fscore_support(
            true, predicted, labels=range(len(labels)), sample_weight=counts, zero_division=0
        )
        support = confusion.sum(axis=1)
        rows, correct = int(support.sum()), int(confusion.trace())
        return Evaluation(
            rows=rows,
            accuracy=correct / rows,
            accuracy_interval=wilson_interval(correct, rows),
            macro_f1=float(f1[np.union1d(true, predicted)].mean()),
            weighted_precision=float(precision @ support / rows),
            weighted_recall=float(recall @ support / rows),
            weighted_f1=float(f1 @ support / rows),
            per_class={
                label: ClassScores(
                    float(precision[i]), float(recall[i]), float(f1[i]), int(support[i])
                )
                for label, i in position.items()
            },
            labels=labels,
            confusion=confusion.tolist(),
            majority_label=labels[support.argmax()],
            majority_baseline=int(support.max()) / rows,
            unseen_labels=[label for label in others if support[position[label]]],
            used_for_selection=used_for_selection,
        )

    def named(self, labels: Iterable[Hashable]) -> list[str]:
        # A label is a class if it equals it (1.0 and 1) or is spelled like it ("1" from a file).
        return [self._names.get(label) or str(label) for label in labels]


def score(
    true_labels: Iterable[Hashable],
    predicted_labels: Iterable[Hashable],
    classes: Iterable[Hashable],
    *,
    used_for_selection: bool = False,
) -> Evaluation:
    accumulator = ScoreAccumulator(classes)
    accumulator.update(true_labels, predicted_labels)
    return accumulator.result(used_for_selection=used_for_selection)


def wilson_interval(correct: int, rows: int) -> tuple[float, float]:
    """The 95% interval, which stays sensible for few rows and for an accuracy near 0 or 1."""
    z = NormalDist().inv_cdf(0.975)
    centre = (correct + z**2 / 2) / (rows + z**2)
    margin = z * math.sqrt(correct * (rows - correct) / rows + z**2 / 4) / (rows + z**2)
    return (centre - margin if correct else 0.0, centre + margin if correct < rows else 1.0)

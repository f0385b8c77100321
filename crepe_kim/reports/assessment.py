"""Scores, and how far the model's confidence can be trusted."""

import heapq
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields
from typing import Any, Self, TypedDict

import numpy as np
from numpy.typing import ArrayLike

from crepe_kim.reports.metrics import Evaluation, ScoreAccumulator

CALIBRATION_BINS = 15
THRESHOLDS = (0.0, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)
MISTAKES_KEPT = 20


@dataclass(frozen=True)
class CalibrationBin:
    """The rows whose confidence is above `low` and at most `high`."""

    low: float
    high: float
    rows: int
    confidence: float  # their mean
    accuracy: float


class Coverage(TypedDict):
    min_confidence: float
    answered: float  # the share of rows with at least that confidence
    accuracy: float | None  # on those rows; None if there are none


@dataclass(frozen=True)
class Mistake:
    text: str
    label: str
    predicted: str
    confidence: float


@dataclass(frozen=True)
class Assessment:
    evaluation: Evaluation
    parts: dict[str, float]  # the accuracy of each part of the model on its own
    calibration_error: float  # the mean gap between a bin's confidence and its accuracy, by rows
    calibration_bins: list[CalibrationBin]  # those that hold rows
    coverage: list[Coverage]
    mistakes: list[Mistake] = field(default_factory=list)  # the most confident first

    def to_dict(self) -> dict[str, Any]:
        """Without the mistakes: this is saved with the model, and users' texts must not be."""
        return self.evaluation.to_dict() | {
            "parts": dict(self.parts),
            "calibration_error": self.calibration_error,
            "calibration_bins": [asdict(bin_) for bin_ in self.calibration_bins],
            "coverage": [dict(point) for point in self.coverage],
        }

    @classmethod
    def from_dict(cls, saved: dict[str, Any]) -> Self:
        return cls(
            evaluation=Evaluation.from_dict({f.name: saved[f.name] for f in fields(Evaluation)}),
            parts=saved["parts"],
            calibration_error=saved["calibration_error"],
            calibration_bins=[CalibrationBin(**bin_) for bin_ in saved["calibration_bins"]],
            coverage=saved["coverage"],
        )


class Assessor:
    """Assesses a stream of chunks. It keeps counts, and no rows but the worst mistakes."""

    def __init__(self, classes: Iterable[Hashable]) -> None:
        classes = list(classes)
        self._scores = ScoreAccumulator(classes)
        self._names = np.array(self._scores.named(classes), object)
        self._edges = np.arange(CALIBRATION_BINS + 1) / CALIBRATION_BINS
        self._binned = np.zeros((CALIBRATION_BINS, 3))  # rows, summed confidence, correct rows
        self._answered = np.zeros((len(THRESHOLDS), 2), np.int64)  # rows, correct rows
        self._correct_by_part: Counter[str] = Counter()
        self._mistakes: list[Mistake] = []

    def update(
        self,
        texts: Sequence[str] | np.ndarray,
        true_labels: Iterable[Hashable],
        probabilities: ArrayLike,
        parts: Mapping[str, ArrayLike],
    ) -> None:
        """`probabilities` and each part's scores are [texts, classes]."""
        true = np.array(self._scores.named(true_labels), object)
        predicted = self._best(probabilities)
        self._scores.update(true, predicted)
        confidence, correct = np.max(probabilities, axis=1).astype(float), predicted == true

        bins = np.searchsorted(self._edges[1:-1], confidence)
        np.add.at(self._binned, bins, np.column_stack([np.ones(len(bins)), confidence, correct]))
        answered = confidence >= np.array(THRESHOLDS)[:, None]  # [thresholds, texts]
        self._answered += np.column_stack([answered.sum(axis=1), (answered & correct).sum(axis=1)])
        for name, scores in parts.items():
            self._correct_by_part[name] += int((self._best(scores) == true).sum())
        mistakes = [
            Mistake(str(text), label, answer, sureness)
            for text, label, answer, sureness in zip(
                texts, true, predicted, confidence.tolist(), strict=True
            )
            if answer != label
        ]
        self._mistakes = heapq.nlargest(
            MISTAKES_KEPT, self._mistakes + mistakes, key=lambda mistake: mistake.confidence
        )

    def result(self, used_for_selection: bool = False) -> Assessment:
        evaluation = self._scores.result(used_for_selection=used_for_selection)
        total, edges = evaluation.rows, self._edges.tolist()
        bins = [
            CalibrationBin(edges[i], edges[i + 1], int(rows), confidence / rows, correct / rows)
            for i, (rows, confidence, correct) in enumerate(self._binned.tolist())
            if rows
        ]
        return Assessment(
            evaluation=evaluation,
            parts={name: correct / total for name, correct in self._correct_by_part.items()},
            calibration_error=sum(b.rows * abs(b.confidence - b.accuracy) for b in bins) / total,
            calibration_bins=bins,
            coverage=[
                Coverage(
                    min_confidence=threshold,
                    answered=rows / total,
                    accuracy=correct / rows if rows else None,
                )
                for threshold, (rows, correct) in zip(
                    THRESHOLDS, self._answered.tolist(), strict=True
                )
            ],
            mistakes=list(self._mistakes),
        )

    def _best(self, scores: ArrayLike) -> np.ndarray:
        return self._names[np.argmax(scores, axis=1)]

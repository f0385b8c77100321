"""The statistics behind the scores, from counts and in NumPy alone."""

import math
from dataclasses import dataclass
from statistics import NormalDist
from typing import Any

import numpy as np

CALIBRATION_BINS = 15

Interval = tuple[float, float]


@dataclass(frozen=True)
class ClassScores:
    """One label's scores. As in scikit-learn, a share of no rows is 0."""

    precision: float
    recall: float
    f1: float
    support: int  # the rows that have the label


@dataclass(frozen=True)
class CalibrationBin:
    """The answers whose probability is above `low` and at most `high`."""

    low: float
    high: float
    rows: int
    confidence: float  # their mean
    accuracy: float


def share(part: float, whole: float) -> float:
    """Return a ratio, which is 0 where there is nothing to divide by."""
    return float(part / whole) if whole else 0.0


def wilson_interval(correct: float, rows: float) -> Interval:
    """Return the 95% interval, which stays sensible for few rows and near 0 or 1."""
    correct = float(correct)
    rows = float(rows)
    z = NormalDist().inv_cdf(0.975)
    centre = (correct + z**2 / 2) / (rows + z**2)
    margin = z * math.sqrt(share(correct * (rows - correct), rows) + z**2 / 4) / (rows + z**2)
    low = centre - margin if correct else 0.0
    high = centre + margin if correct < rows else 1.0
    return low, high


def design_effect(
    right: np.ndarray, groups: np.ndarray, weights: np.ndarray | None = None
) -> float:
    """Measure how many rows are worth one, because the rows of a group fare alike (Kish 1965).

    Args:
        right: Whether each row counts towards some share, such as the accuracy.
        groups: A number for each row.
        weights: What each row counts for, from 0 to 1.

    Returns:
        The variance of that share over what independent rows would give it, and at least 1.
    """
    weights = np.ones(len(right)) if weights is None else weights
    groups = np.unique(groups, return_inverse=True)[1]
    sizes = np.bincount(groups, weights)
    if sizes.max(initial=0) < 1.001:
        return 1.0
    mean = weights @ right / weights.sum()
    worst = max(sizes @ sizes / sizes.sum(), 1.0)  # if a group's rows all fared the same
    if len(sizes) < 5 or right.all() or not right.any():  # nothing shows how alike they fare
        return float(worst)
    errors = np.bincount(groups, weights * (right - mean))  # [groups]
    few_groups = len(sizes) / (len(sizes) - 3.5)  # about what Student's t adds to the normal
    effect = few_groups * errors @ errors / mean / (1 - mean) / sizes.sum()
    return float(np.clip(effect, 1, worst))


def interval_text(interval: Interval) -> str:
    """Put a 95% interval into words, as percentages."""
    return "95% interval {:.1%} to {:.1%}".format(*interval)


def class_scores(right: int, given: int, true: int) -> ClassScores:
    """Score a label from how often it was rightly given, was given, and was true."""
    return ClassScores(
        precision=share(right, given),
        recall=share(right, true),
        f1=share(2 * right, given + true),
        support=true,
    )


def label_scores(labels: list[str], counts: np.ndarray, rows: int) -> dict[str, Any]:
    """Return the fields of an `Evaluation` that follow from the labels' `counts`.

    They are [3, labels]: how often each was rightly given, was given, and was true.
    """
    each = [class_scores(*column) for column in counts.T.tolist()]
    present = [each[position] for position in np.flatnonzero(counts.any(axis=0))]
    support = counts[2]
    weighted = {}
    for name in "precision", "recall", "f1":
        values = [getattr(scores, name) for scores in each]
        weighted[f"weighted_{name}"] = share(support @ values, support.sum())
    return weighted | {
        "macro_f1": share(sum(scores.f1 for scores in present), len(present)),
        "per_class": dict(zip(labels, each, strict=True)),
        "labels": labels,
        "never_predicted": [labels[position] for position in np.flatnonzero(counts[1] == 0)],
        "majority_label": labels[support.argmax()],
        "majority_baseline": share(support.max(), rows),
    }


def auroc(positive: np.ndarray, negative: np.ndarray) -> float | None:
    """Return the chance that a positive value is above a negative one. A tie counts half."""
    if not len(positive) or not len(negative):
        return None
    ordered = np.sort(negative)
    below = np.searchsorted(ordered, positive, "left") + np.searchsorted(ordered, positive, "right")
    return float(below.mean() / 2 / len(negative))


def precision_recall(counts: np.ndarray) -> list[tuple[float, float]]:
    """Trace (recall, precision) from the `counts` [bins, 2] of rows without a label and with it."""
    from_the_top = counts[counts.any(axis=1)][::-1]
    wrong, right = from_the_top.cumsum(axis=0).T
    recall = right / right[-1]
    precision = right / (right + wrong)
    return list(zip(recall.tolist(), precision.tolist(), strict=True))


class Calibration:
    """Counts how often probabilities come true, in bins of equal width."""

    def __init__(self) -> None:
        self._edges = np.arange(CALIBRATION_BINS + 1) / CALIBRATION_BINS
        self._sums = np.zeros((CALIBRATION_BINS, 3))  # answers, their probability, right answers

    def add(self, probabilities: np.ndarray, right: np.ndarray) -> None:
        """Count some answers, by their `probabilities` and whether each was `right`."""
        bins = np.searchsorted(self._edges[1:-1], probabilities)
        np.add.at(self._sums, bins, np.column_stack([np.ones(len(bins)), probabilities, right]))

    def scores(self) -> dict[str, Any]:
        """Return the `calibration_error` and the `calibration_bins` of an `Evaluation`."""
        edges = self._edges.tolist()
        bins = []
        for position, (rows, confidence, correct) in enumerate(self._sums.tolist()):
            if rows:
                low, high = edges[position : position + 2]
                bins.append(CalibrationBin(low, high, int(rows), confidence / rows, correct / rows))
        answers, expected, right = self._sums.T
        error = share(np.abs(expected - right).sum(), answers.sum()) if bins else None
        return {"calibration_error": error, "calibration_bins": bins}

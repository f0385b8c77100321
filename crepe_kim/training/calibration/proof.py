"""The exact binomial tests behind every promise of accuracy, precision or recall."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import betainc

from crepe_kim.training.calibration.cuts import Cuts

RISK = 0.1  # the chance that a threshold misses the target that is claimed for it
CONFIDENCE_LEVEL = 1 - RISK
STARTS = (1 / 32, 1 / 8, 1 / 4, 1 / 2)  # the shares of rows at which a part of that risk is spent


def p_value(right: np.ndarray, rows: np.ndarray | float, target: float) -> np.ndarray:
    """Return the chance of so many `right` among the `rows` or more, at just the `target`."""
    # The binomial's upper tail, in the form that takes the fractional counts of weighted rows.
    return np.where(right, betainc(right, rows - right + 1, target), 1)


def rows_needed(target: float, risk: float) -> int:
    """Return the fewest answers that can show the target, if all are right."""
    return math.ceil(math.log(risk) / math.log(target))


def proven_accuracy(cuts: Cuts, target: float, rows: float) -> np.ndarray:
    """Return which cuts are shown to give right answers at the `target` rate or more.

    The cuts are tested from the highest one down. A test that passes hands its risk on to the
    next, and one that fails uses it up, so all of them together take no more than `RISK`. Risk is
    added at several starts, so that a few confident mistakes do not end the search. This is known
    as the fallback procedure.

    Args:
        cuts: The cuts.
        target: The share of a cut's answers that must be right.
        rows: About how many could be answered. It places the starts.
    """
    risk_of_start = RISK / len(STARTS)
    # A start among too few answers to pass would waste its risk.
    least_answers = rows_needed(target, risk_of_start)
    answers_at_starts = np.maximum(np.multiply(STARTS, rows), least_answers).clip(max=rows)
    starts = np.searchsorted(cuts.answered[:-1], answers_at_starts)
    added_risk = risk_of_start * np.bincount(starts, minlength=len(cuts))  # [cuts]

    is_proven = np.zeros(len(cuts), bool)
    risk = 0.0
    for cut, chance in enumerate(p_value(cuts.right, cuts.answered, target)):
        risk += added_risk[cut]
        if chance < risk:
            is_proven[cut] = True
        else:
            risk = 0.0
    return is_proven


def proven_recall(cuts: Cuts, target: float, positives: float) -> np.ndarray:
    """Return which cuts are shown to find the `target` share of a class that has `positives`."""
    # Recall only rises as the threshold falls, so all of its tests are really one.
    return p_value(cuts.right, positives, target) < RISK


def cost_of_margin(values: np.ndarray, cut: int, is_reached: np.ndarray) -> float:
    """Return how far the proven `cut`'s value is below the best of any that reached the target."""
    return values[is_reached].max(initial=0) - values[cut]


@dataclass(frozen=True)
class Shortfall:
    """What the rows show of a target that could not be proven.

    Attributes:
        measure: "accuracy", "precision" or "recall".
        target: The share that it was to reach.
        rows_needed: The fewest rows that could prove it.
        best: The best share of any cut that counts so many rows, or None if none does.
    """

    measure: str
    target: float
    rows_needed: int
    best: float | None


def shortfall(
    measure: str, target: float, right: np.ndarray, among: np.ndarray, rows: float
) -> Shortfall:
    """Measure a missed `target`, where each cut has so many `right` `among` some of the `rows`."""
    needed = rows_needed(target, RISK)
    is_enough = among >= needed
    if rows < needed or not is_enough.any():
        return Shortfall(measure, target, needed, best=None)
    return Shortfall(measure, target, needed, best=np.max(right[is_enough] / among[is_enough]))


@dataclass(frozen=True)
class ClassChoice:
    """One class's threshold, and what the rows show of it.

    Attributes:
        threshold: The probability from which the class is given, or None if it gets no threshold.
        aimed: The target's measure there, on the rows.
        traded: The other one of precision and recall.
        shortfall: Why the target is not promised, or None if it is.
        cost: How much of the other measure the proof's margin takes.
    """

    threshold: float | None
    aimed: float = 0.0
    traded: float = 0.0
    shortfall: Shortfall | None = None
    cost: float = 0.0

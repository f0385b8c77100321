"""The threshold below which a model of one label gives no answer, chosen on held-out rows."""

import warnings
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, logit

from crepe_kim.errors import DataWarning
from crepe_kim.reports.measures import auroc, design_effect, share, wilson_interval
from crepe_kim.runtime.predictor import Predictions
from crepe_kim.runtime.tasks import OneLabel
from crepe_kim.training.calibration import proof, sentences
from crepe_kim.training.calibration.cuts import Cuts

Task = TypeVar("Task", bound=OneLabel)

WRONG_CLASS = 0.5  # what a wrong answer costs, where answering a text of no class costs 1


@dataclass(frozen=True)
class _Choice:
    """A threshold, and the rule that gave it.

    Attributes:
        rule: Its name in the model's record.
        threshold: The new `min_confidence`, or None if the task stays as it is.
        shortfall: What the rows show of a target that was not proven.
        cost: The share of rows that go unanswered only because a proof needs a margin.
    """

    rule: str
    threshold: float | None = None
    shortfall: proof.Shortfall | None = None
    cost: float = 0.0


def choose_threshold(
    task: Task,
    predictions: Predictions,
    targets: np.ndarray,
    *,
    target_accuracy: float | None,
    weights: np.ndarray | None = None,
    groups: np.ndarray | None = None,
    shown: np.ndarray | None = None,
) -> tuple[Task, dict[str, Any]]:
    """Decide when a model does not answer. The first of these rules that applies is taken.

    1. "given": a `min_confidence` that the task has already is kept.
    2. "target accuracy": the lowest threshold that reaches the target with 90% confidence.
    3. "fallback": where none can be shown to, a `DataWarning` says why. The threshold is then the
       target itself, which is enough if the model is calibrated.
    4. "validation accuracy": with out-of-scope rows, where an answer gains as much as it risks.
    5. "none": every text is answered, and a `DataWarning` says so.

    Args:
        task: The model's task.
        predictions: Its predictions for rows that it was not fitted on.
        targets: Each row's position among the classes, or -1 if it is out of scope.
        target_accuracy: The share of answers that must be right, if there is one.
        weights: What each row counts for as evidence, from 0 to 1.
        groups: A number for each row. Where a group's rows fare alike, they count for less.
        shown: The rows on which to measure the share answered, where only some of them are a
            fair sample that this very model scored. By default, all.

    Returns:
        The task with its threshold, and a record of the choice with a `summary` sentence.
    """
    targets = np.asarray(targets)
    scores = predictions.scores  # [rows, classes]
    is_outside = targets < 0
    is_right = scores.argmax(axis=1) == targets  # never so for a row that is out of scope
    is_readable = ~predictions.unreadable  # the others are not answered at any threshold
    if weights is None:
        weights = np.ones(len(targets))
    if groups is not None:
        weights = weights / design_effect(is_right, groups, weights)

    task = replace(task, score_curve=None)
    if is_outside.any() and not task.min_confidence:
        task = _with_best_signal(task, scores, is_outside, is_right, weights)
    confidence = task.confidence(scores)
    cuts = Cuts.between(confidence[is_readable], weights[is_readable], is_right[is_readable])

    break_even = None  # the threshold that there would be with no target
    if is_outside.any() and len(cuts) and not task.min_confidence:
        stakes = weights * is_readable * np.where(is_right | is_outside, 1, WRONG_CLASS)
        break_even = _break_even(cuts, confidence, is_right, stakes)

    if task.min_confidence:
        choice = _Choice("given")
    elif target_accuracy:
        choice = _for_target(cuts, target_accuracy, break_even, weights, is_readable)
    elif break_even is not None:
        choice = _Choice("validation accuracy", break_even)
    else:
        choice = _Choice("none")
    if choice.threshold is not None:
        task = task.with_min_confidence(choice.threshold)

    # The threshold is settled. The rest only measures it and tells of it.
    is_answered = task.answered(confidence, predictions.unreadable)
    if shown is None:
        coverage = _coverage(is_answered, is_right, weights)
    else:
        counts = np.ones(len(shown))  # of independent rows, which a row of a group is not quite
        if groups is not None:
            counts /= design_effect(is_answered[shown], groups[shown])
        coverage = _coverage(is_answered[shown], is_right[shown], counts)
    record: dict[str, Any] = {
        "rule": choice.rule,
        "signal": "score" if task.score_curve else "probability",
        "min_confidence": task.min_confidence,
        "target_accuracy": target_accuracy,
        "confidence_level": proof.CONFIDENCE_LEVEL if choice.rule == "target accuracy" else None,
        "rows": len(targets),
        **coverage,
    }
    doubt = sentences.doubt_of_min_confidence(record, choice.shortfall)
    record["summary"] = sentences.of_min_confidence(record, doubt, choice.cost)
    if doubt:
        warnings.warn(record["summary"], DataWarning, stacklevel=2)
    return task, record


def _for_target(
    cuts: Cuts,
    target: float,
    break_even: float | None,
    weights: np.ndarray,
    is_readable: np.ndarray,
) -> _Choice:
    """Choose the lowest threshold that is proven to reach the `target`, or else the fallback."""
    readable_rows = weights[is_readable].sum()
    proven = np.flatnonzero(proof.proven_accuracy(cuts, target, readable_rows))
    if not len(proven):
        shortfall = proof.shortfall("accuracy", target, cuts.right, cuts.answered, readable_rows)
        return _Choice("fallback", _fallback(cuts, target, break_even or 0.0), shortfall)

    lowest = proven[-1]
    coverage = cuts.answered / weights.sum()
    is_reached = cuts.right >= target * cuts.answered  # on these rows, with no margin for chance
    cost = proof.cost_of_margin(coverage, lowest, is_reached)
    return _Choice("target accuracy", cuts.threshold(lowest), cost=cost)


def _fallback(cuts: Cuts, target: float, break_even: float) -> float:
    """Return a threshold for an unproven `target`, which does no harm to the accuracy.

    It is the higher of the `target` and `break_even`. If the rows find that less accurate than
    `break_even`, it is lowered to the first cut that is not.
    """
    wanted = max(target, break_even)
    first = cuts.last_from(wanted)
    last = cuts.last_from(break_even)
    if first < 0:  # no row is so confident, so none speaks against it
        return wanted
    is_harmless = cuts.accuracy[first : last + 1] >= cuts.accuracy[last]
    if is_harmless[0]:
        return wanted
    return cuts.threshold(first + int(is_harmless.argmax()))


def _break_even(
    cuts: Cuts, confidence: np.ndarray, is_right: np.ndarray, stakes: np.ndarray
) -> float:
    """Return the threshold at which an answer gains as much as it risks, given the rows' `stakes`.

    A logistic curve says where that is, because the best cut on the rows rests on a few of them.
    """
    log_odds = logit(confidence.clip(1e-12, 1 - 1e-12))
    slope, intercept = _logistic_curve(log_odds, is_right, stakes)
    even_odds = expit(-intercept / slope)  # the confidence at which the curve is one half
    return cuts.threshold(max(cuts.last_from(even_odds), 0))


def _with_best_signal(
    task: Task,
    scores: np.ndarray,
    is_outside: np.ndarray,
    is_right: np.ndarray,
    weights: np.ndarray,
) -> Task:
    """Take the confidence from the top score, if that tells texts of no class apart better."""
    top = scores.max(axis=1).astype(float)
    signals = {  # of equally good ones, the first is taken
        "probability": task.confidence(scores),
        "top score": top,
        "centred top score": top - scores.mean(axis=1),
    }

    def separation(name: str) -> float:
        signal = signals[name]
        return round(auroc(signal[~is_outside], signal[is_outside]) or 0, 6)

    best = max(signals, key=separation)
    if best == "probability" or not signals[best].std():
        return task
    curve = _logistic_curve(signals[best], is_right, weights)
    return replace(task, score_curve=curve, is_centred=best == "centred top score")


def _logistic_curve(
    signal: np.ndarray, is_right: np.ndarray, weights: np.ndarray
) -> tuple[float, float]:
    """Fit the slope and intercept that take a `signal` to the log odds of a right answer."""
    spread = signal.std() or 1
    standardised = (signal - signal.mean()) / spread

    def cost(curve: np.ndarray) -> float:
        log_odds = curve[0] * standardised + curve[1]
        cross_entropy = weights @ np.logaddexp(0, np.where(is_right, -log_odds, log_odds))
        prior = curve @ curve / 20  # keeps the slope finite, where the rows part cleanly
        return cross_entropy + prior

    rising = [(0.1, None), (None, None)]
    slope, intercept = minimize(cost, [1.0, 0.0], bounds=rising).x
    slope /= spread  # back in the signal's own units
    return float(slope), float(intercept - slope * signal.mean())


def _coverage(is_answered: np.ndarray, is_right: np.ndarray, weights: np.ndarray) -> dict[str, Any]:
    """Return the share of rows that are answered, its interval, and those answers' accuracy."""
    rows = weights.sum()
    answered = weights[is_answered].sum()
    right = weights[is_answered & is_right].sum()
    return {
        "answered": share(answered, rows),
        "answered_interval": list(wilson_interval(round(answered), round(rows))),
        "answered_accuracy": share(right, answered) if answered else None,
    }

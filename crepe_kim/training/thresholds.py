"""The confidence that an answer or a label needs, chosen on held-out rows."""

import math
import warnings
from dataclasses import dataclass, replace
from typing import Any, Self, TypeVar

import numpy as np
from scipy.ndimage import uniform_filter1d
from scipy.optimize import minimize
from scipy.special import betainc

from crepe_kim.errors import DataWarning
from crepe_kim.reports.measures import auroc, design_effect, interval_text, share, wilson_interval
from crepe_kim.runtime.predictor import Predictions
from crepe_kim.runtime.tasks import OneLabel

Task = TypeVar("Task", bound=OneLabel)

RISK = 0.1  # the chance that a threshold misses the accuracy that is claimed for it
STARTS = (1 / 32, 1 / 8, 1 / 4, 1 / 2)  # the shares of rows at which a part of that risk is spent
LEAST_GAP = 1e-5  # closer confidences may change places in float32, so no threshold parts them
CANDIDATES = np.arange(50, 4, -1) / 100  # a calibrated probability never needs more than a half
NEIGHBOURS = 7  # so many candidates' scores are averaged, lest a few rows decide
LEAST_ROWS = 5  # a label on fewer held-out rows keeps the shared threshold
PRIOR_USES = 20  # a label's own F1 is drawn toward micro-F1, as by so many more uses
ROUNDS = 3


@dataclass(frozen=True)
class _Cuts:
    """Each way to answer the most confident rows, from the highest threshold to the lowest."""

    low: np.ndarray  # the highest confidence that is refused
    high: np.ndarray  # the lowest that is answered
    answered: np.ndarray  # this and the rest are sums of the answered rows' weights
    right: np.ndarray
    outside: np.ndarray

    @classmethod
    def between(cls, confidence: np.ndarray, *counts: np.ndarray) -> Self:
        order = np.argsort(-confidence)
        high = confidence[order]
        low = np.append(high[1:], 0.98 * high[-1:])
        is_clear = high - low > LEAST_GAP * high
        return cls(
            low[is_clear], high[is_clear], *(count[order].cumsum()[is_clear] for count in counts)
        )

    def threshold(self, cut: int) -> float:
        """Return the shortest decimal in the middle half of a cut's gap."""
        middle, gap = float(self.low[cut] + self.high[cut]) / 2, self.high[cut] - self.low[cut]
        rounded = (float(f"{middle:.{digits}g}") for digits in range(1, 18))
        return next(value for value in rounded if abs(value - middle) <= gap / 4)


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
    """Decide when a model does not answer.

    A `min_confidence` that the task has already is kept. Otherwise a target gives the lowest
    threshold that reaches it with 90% confidence. Where none can be shown to, a `DataWarning` says
    why, and the threshold is the target itself, which is enough if the model is calibrated. With
    out-of-scope rows and no target, it gets the most rows right, a refusal being right for those.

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
    targets, scores = np.asarray(targets), predictions.scores
    outside, right = targets < 0, scores.argmax(axis=1) == targets
    weights = np.ones(len(targets)) if weights is None else weights
    if groups is not None:
        weights = weights / design_effect(right, groups, weights)

    task = replace(task, score_curve=None)
    if outside.any() and not task.min_confidence:
        task = _with_better_signal(task, scores, outside, right, weights)
    confidence, has_text = task.confidence(scores), ~predictions.blank
    counts = (weights, weights * right, weights * outside)
    cuts = _Cuts.between(confidence[has_text], *(count[has_text] for count in counts))

    doubt = None
    if task.min_confidence:
        rule = "given"
        doubt = target_accuracy and "The target accuracy is unused, since min_confidence is set"
    elif target_accuracy:
        cut = _lowest_that_reaches(cuts, target_accuracy)
        rule = "fallback" if cut is None else "target accuracy"
        task = task.with_min_confidence(target_accuracy if cut is None else cuts.threshold(cut))
        doubt = _why_unreached(cuts, target_accuracy) if cut is None else None
    elif outside.any() and len(cuts.high):
        rule = "validation accuracy"
        task = task.with_min_confidence(cuts.threshold(int(np.argmax(cuts.right - cuts.outside))))
    else:
        rule, doubt = "none", "No validation row is out of scope, so no threshold could be chosen"

    answered = task.answered(confidence, predictions.blank)
    if shown is not None:
        answered, right, weights = answered[shown], right[shown], np.ones(len(shown))
        weights /= 1 if groups is None else design_effect(answered, groups[shown])
    taken, rows = weights[answered].sum(), weights.sum()
    record: dict[str, Any] = {
        "rule": rule,
        "signal": "score" if task.score_curve else "probability",
        "min_confidence": task.min_confidence,
        "target_accuracy": target_accuracy,
        "confidence_level": 1 - RISK if rule == "target accuracy" else None,
        "rows": len(targets),
        "answered": share(taken, rows),
        "answered_interval": list(wilson_interval(round(taken), round(rows))),
        "answered_accuracy": share(weights[answered & right].sum(), taken) if taken else None,
    }
    record["summary"] = _summary(record, doubt or None)
    if doubt:
        warnings.warn(record["summary"], DataWarning, stacklevel=2)
    return task, record


def _with_better_signal(
    task: Task, scores: np.ndarray, outside: np.ndarray, right: np.ndarray, weights: np.ndarray
) -> Task:
    """Take the confidence from the top score, if that tells texts of no class apart better."""
    top, probability = scores.max(axis=1).astype(float), task.confidence(scores)
    by_score, by_probability = (auroc(x[~outside], x[outside]) for x in (top, probability))
    if (by_score or 0) <= (by_probability or 0) or not top.std():
        return task
    standard = (top - top.mean()) / top.std()

    def cost(curve: np.ndarray) -> float:
        """Return the loss of predicting a right answer. The prior keeps the slope finite."""
        odds = curve[0] * standard + curve[1]
        return weights @ np.logaddexp(0, np.where(right, -odds, odds)) + curve @ curve / 20

    slope, intercept = minimize(cost, [1.0, 0.0], bounds=[(0.1, None), (None, None)]).x
    slope /= top.std()
    return replace(task, score_curve=(float(slope), float(intercept - slope * top.mean())))


def _rows_needed(target: float, risk: float) -> int:
    """Return the fewest answers that can show the target, if all are right."""
    return math.ceil(math.log(risk) / math.log(target))


def _lowest_that_reaches(cuts: _Cuts, target: float) -> int | None:
    """Find the lowest cut that passes an exact binomial test, from the highest one down.

    A test that passes hands its risk on to the next, and one that fails uses it up, so all of them
    together take no more than `RISK`. Risk is added at several starts, so that a few confident
    mistakes do not end the search. This is known as the fallback procedure.
    """
    if not len(cuts.answered):
        return None
    rows, part = cuts.answered[-1], RISK / len(STARTS)
    sizes = np.maximum(np.multiply(STARTS, rows), _rows_needed(target, part)).clip(max=rows)
    added = part * np.bincount(np.searchsorted(cuts.answered, sizes), minlength=len(cuts.answered))
    # The chance of this many right answers or more, were the accuracy only just the target.
    chances = np.where(cuts.right, betainc(cuts.right, cuts.answered - cuts.right + 1, target), 1)
    lowest, risk = None, 0.0
    for cut, chance in enumerate(chances):
        risk += added[cut]
        lowest, risk = (cut, risk) if chance < risk else (lowest, 0.0)
    return lowest


def _why_unreached(cuts: _Cuts, target: float) -> str:
    needed, goal = _rows_needed(target, RISK), f"{100 * target:g}% accuracy"
    is_enough = cuts.answered >= needed
    if not is_enough.any():
        return f"The validation rows are too few to promise {goal} (it takes {needed:,} or more)"
    best = np.max(cuts.right[is_enough] / cuts.answered[is_enough])
    if best < target:
        return f"{goal} is out of reach (the best on {needed:,} answers or more was {best:.1%})"
    return f"The validation rows are too few to promise {goal} for this model"


def _summary(record: dict[str, Any], doubt: str | None) -> str:
    if not record["min_confidence"]:
        return f"{doubt}; the model answers every text."
    summary = f"{doubt}; the" if doubt else "The"
    summary += f" model answers from a confidence of {record['min_confidence']:g}"
    if record["rows"]:
        summary += (
            f", which covers about {record['answered']:.1%} of texts like its validation rows "
            f"({interval_text(record['answered_interval'])})"
        )
    if level := record["confidence_level"]:
        promised = f"at least {100 * record['target_accuracy']:g}% of its answers are right"
        return f"{summary}, and it is {level:.0%} certain that {promised}."
    if record["answered_accuracy"] is not None:
        summary += f"; on those rows, {record['answered_accuracy']:.1%} of its answers were right"
    return f"{summary}."


def f1_thresholds(probabilities: np.ndarray, truth: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Choose one threshold for micro-F1, and move it for each label to serve macro-F1 as well.

    A label raises an F1 score if its probability is above half of that score. So, for the sum of
    both scores, a label's threshold follows a mean of micro-F1 and its own F1. Its own counts for
    more the rarer it is. A search for each label's best threshold would fit the rows' noise.
    """
    rows, labels = pairs = np.nonzero(probabilities >= CANDIDATES[-1] / 2)
    likely, weight, has = probabilities[pairs], weights[rows], truth[pairs]
    true = weights @ truth

    def tally(thresholds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the two sides of each label's F1: twice its hits, and its true and given uses."""
        given = weight * (likely >= thresholds[labels])
        hits = np.bincount(labels, given * has, len(true))
        return 2 * hits, np.maximum(true + np.bincount(labels, given, len(true)), 1e-9)

    tallies = (tally(np.full(len(true), candidate)) for candidate in CANDIDATES)
    curve = uniform_filter1d([hits.sum() / uses.sum() for hits, uses in tallies], NEIGHBOURS)
    shared = CANDIDATES[np.argmax(curve.round(9))]
    thresholds = np.full(len(true), shared)
    if curve.max() <= 0:
        return thresholds
    for _ in range(ROUNDS):
        hits, uses = tally(thresholds)
        micro = max(hits.sum() / uses.sum(), 1e-9)
        label_f1 = (hits + PRIOR_USES * micro) / (uses + PRIOR_USES)
        rarity = uses.mean() / uses
        moved = np.clip(
            shared * (1 + rarity * label_f1 / micro) / (1 + rarity), *CANDIDATES[[-1, 0]]
        )
        thresholds = np.where(truth.sum(axis=0) >= LEAST_ROWS, moved, shared)
    return thresholds.round(4)

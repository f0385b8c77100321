"""The confidence that an answer or a label needs, chosen on held-out rows."""

import math
import warnings
from dataclasses import dataclass, replace
from typing import Any, Self, TypeVar

import numpy as np
from scipy.ndimage import uniform_filter1d
from scipy.optimize import minimize
from scipy.special import betainc, expit, logit

from crepe_kim.errors import DataWarning
from crepe_kim.reports.measures import auroc, design_effect, interval_text, share, wilson_interval
from crepe_kim.runtime.predictor import Predictions
from crepe_kim.runtime.tasks import OneLabel
from crepe_kim.training.rows.table import Rows
from crepe_kim.training.rows.tasks import ClassTarget, TrainableTask

Task = TypeVar("Task", bound=OneLabel)

RISK = 0.1  # the chance that a threshold misses the target that is claimed for it
STARTS = (1 / 32, 1 / 8, 1 / 4, 1 / 2)  # the shares of rows at which a part of that risk is spent
COSTLY = 0.05  # a promise whose margin for chance costs a greater share of the rows says so
WRONG_CLASS = 0.5  # what a wrong answer costs, where answering a text of no class costs 1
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
    answered: np.ndarray  # this and the next are sums of the answered rows' weights
    right: np.ndarray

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
    why, and the threshold is the target itself, which is enough if the model is calibrated, unless
    that is less accurate than no target. With out-of-scope rows and no target, it is where an
    answer gains as much as it risks. A logistic curve says where that is, because the best cut on
    the rows themselves rests on a few of them.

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
    confidence, is_read = task.confidence(scores), ~predictions.unreadable
    cuts = _Cuts.between(confidence[is_read], weights[is_read], (weights * right)[is_read])

    usual = None  # the threshold with no target
    if outside.any() and len(cuts.high) and not task.min_confidence:
        stakes = weights * is_read * np.where(right | outside, 1, WRONG_CLASS)
        slope, intercept = _logistic_curve(logit(confidence.clip(1e-12, 1 - 1e-12)), right, stakes)
        is_worth = cuts.high[1:] >= expit(-intercept / slope)
        usual = cuts.threshold(int(is_worth.sum()))

    doubt, cost = None, ""
    if task.min_confidence:
        rule = "given"
        doubt = target_accuracy and "The target accuracy is unused, since min_confidence is set"
    elif target_accuracy:
        rows = weights[is_read].sum()
        if len(proven := np.flatnonzero(_proven(cuts, target_accuracy, rows))):
            rule, least = "target accuracy", cuts.threshold(proven[-1])
            reached = cuts.right >= target_accuracy * cuts.answered
            cost = _cost_of_margin("coverage", cuts.answered / weights.sum(), proven[-1], reached)
        else:
            rule, least = "fallback", _fallback(cuts, target_accuracy, usual or 0.0)
            doubt = _why_unreached(cuts.right, cuts.answered, rows, target_accuracy, "accuracy")
        task = task.with_min_confidence(least)
    elif usual is not None:
        rule = "validation accuracy"
        task = task.with_min_confidence(usual)
    else:
        rule, doubt = "none", "No validation row is out of scope, so no threshold could be chosen"

    answered = task.answered(confidence, predictions.unreadable)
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
    record["summary"] = _summary(record, doubt or None) + cost
    if doubt:
        warnings.warn(record["summary"], DataWarning, stacklevel=2)
    return task, record


def _fallback(cuts: _Cuts, target: float, usual: float) -> float:
    """Return a threshold for an unproven `target` that is as accurate as the `usual` one.

    It is the higher of the two, lowered as far as it takes for that to hold on the rows.
    """
    least = max(target, usual)
    first = int((cuts.high >= least).sum()) - 1
    last = int((cuts.high >= usual).sum()) - 1
    if first < 0:  # no row is so confident, so none speaks against it
        return least
    accuracies = (cuts.right / cuts.answered.clip(1e-9)).round(9)
    is_harmless = accuracies[first : last + 1] >= accuracies[last]
    if is_harmless[0]:
        return least
    return cuts.threshold(first + int(is_harmless.argmax()))


def _with_better_signal(
    task: Task, scores: np.ndarray, outside: np.ndarray, right: np.ndarray, weights: np.ndarray
) -> Task:
    """Take the confidence from the top score, if that tells texts of no class apart better."""
    top = scores.max(axis=1).astype(float)
    signals = [task.confidence(scores), top, top - scores.mean(axis=1)]
    best = int(np.argmax([round(auroc(x[~outside], x[outside]) or 0, 6) for x in signals]))
    if not (best and signals[best].std()):
        return task
    curve = _logistic_curve(signals[best], right, weights)
    return replace(task, score_curve=curve, is_centred=best == 2)


def _logistic_curve(
    signal: np.ndarray, right: np.ndarray, weights: np.ndarray
) -> tuple[float, float]:
    """Fit the slope and intercept that take a `signal` to the log odds of a `right` answer."""
    standard = (signal - signal.mean()) / (spread := signal.std() or 1)

    def cost(curve: np.ndarray) -> float:
        odds = curve[0] * standard + curve[1]  # the prior below keeps the slope finite
        return weights @ np.logaddexp(0, np.where(right, -odds, odds)) + curve @ curve / 20

    slope, intercept = minimize(cost, [1.0, 0.0], bounds=[(0.1, None), (None, None)]).x
    return float(slope / spread), float(intercept - slope / spread * signal.mean())


def _rows_needed(target: float, risk: float) -> int:
    """Return the fewest answers that can show the target, if all are right."""
    return math.ceil(math.log(risk) / math.log(target))


def _chance(right: np.ndarray, rows: np.ndarray, target: float) -> np.ndarray:
    """Return the chance of so many `right` among the `rows` or more, at just the `target`."""
    return np.where(right, betainc(right, rows - right + 1, target), 1)


def _proven(cuts: _Cuts, target: float, rows: float) -> np.ndarray:
    """Test the cuts exactly, from the highest one down, where about `rows` could be answered.

    A test that passes hands its risk on to the next, and one that fails uses it up, so all of them
    together take no more than `RISK`. Risk is added at several starts, so that a few confident
    mistakes do not end the search. This is known as the fallback procedure.
    """
    part, risk, passed = RISK / len(STARTS), 0.0, np.zeros(len(cuts.answered), bool)
    sizes = np.maximum(np.multiply(STARTS, rows), _rows_needed(target, part)).clip(max=rows)
    starts = np.searchsorted(cuts.answered[:-1], sizes)
    added = part * np.bincount(starts, minlength=len(passed))
    for cut, chance in enumerate(_chance(cuts.right, cuts.answered, target)):
        passed[cut] = chance < risk + added[cut]
        risk = risk + added[cut] if passed[cut] else 0.0
    return passed


def _cost_of_margin(name: str, values: np.ndarray, cut: int, reached: np.ndarray) -> str:
    """Say, if it is much, how far a `cut`'s value is below the best that `reached` a target."""
    if (cost := values[reached].max(initial=0) - values[cut]) <= COSTLY:
        return ""
    return (
        f" The margin for chance costs {100 * cost:.0f} points of {name}, which more validation "
        "rows would buy back."
    )


def _why_unreached(
    right: np.ndarray, among: np.ndarray, rows: float, target: float, name: str
) -> str:
    needed, goal = _rows_needed(target, RISK), f"{100 * target:g}% {name}"
    if rows < needed or not (is_enough := among >= needed).any():
        return f"The validation rows are too few to promise {goal} (it takes {needed:,} or more)"
    best = np.max(right[is_enough] / among[is_enough])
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


def meet_targets(
    task: TrainableTask, targets: list[ClassTarget], scores: np.ndarray, rows: Rows
) -> tuple[TrainableTask, dict[str, Any]]:
    """Give each of the `targets`' classes a threshold, from the `scores` of held-out `rows`.

    Of the thresholds that reach a target with 90% confidence, it is the best by the other measure.
    Where there is none, a `DataWarning` says why, and the rows' own precision and recall decide,
    among the thresholds that do better by the target's measure than no target. If none does, the
    class is given as it would be with no target.
    The task is returned with a record of each choice, and a `summary` of them all.
    """
    is_free = np.ones(len(rows), bool)  # the rows that no earlier class has claimed
    records = {}
    sentences = []
    for target in targets:
        position = target.position
        label = str(task.classes[position])
        chances = task.probabilities(scores)[:, position].clip(1e-30)
        has = task.members(rows.targets)[:, position].toarray()[:, 0] > 0
        usual = task.chosen(scores)[:, position]
        least, is_promised, outcome = _meet_target(target, chances, has, usual, is_free, rows)

        records[label] = {"threshold": least, "confidence_level": 1 - RISK if is_promised else None}
        if least is None:
            sentences.append(f"The label {label!r} is given as it would be with no target{outcome}")
            continue
        sentences.append(f"The label {label!r} is given from a probability of {least:g}{outcome}")
        limits = task.limits
        limits[position] = least
        task = replace(task, thresholds=tuple(limits.tolist()), targeted=(*task.targeted, position))
        if task.is_exclusive:
            is_free &= chances < least

    if not all(record["confidence_level"] for record in records.values()):
        warnings.warn(" ".join(sentences), DataWarning, stacklevel=2)
    return task, {"rule": "targets", "targets": records, "summary": " ".join(sentences)}


def _meet_target(
    target: ClassTarget,
    chances: np.ndarray,
    has: np.ndarray,
    usual: np.ndarray,
    is_free: np.ndarray,
    rows: Rows,
) -> tuple[float | None, bool, str]:
    """Return a class's threshold if it needs one, whether it is promised, and a sentence's end.

    `has` marks the rows that have the label, and `usual` those that are given it with no target.
    """
    (_, measure, goal), is_recall = target, target.measure == "recall"
    # How alike a group fares is measured where as many rows are given the label as have it.
    given, other = chances >= np.sort(chances)[-has.sum()], "precision" if is_recall else "recall"
    among, right = (has, given) if is_recall else (given, has)
    weights = rows.copy_weights / design_effect(
        right[among], rows.group_ids[among], rows.copy_weights[among]
    )
    cuts, true = _Cuts.between(chances, weights * is_free, weights * is_free * has), weights @ has
    counts = {"precision": cuts.answered.clip(1e-9), "recall": np.full(len(cuts.right), true)}
    aimed, traded = ((cuts.right / counts[name]).round(9) for name in (measure, other))

    # Recall only rises as the threshold falls, so all of its tests are really one.
    proven = _chance(cuts.right, true, goal) < RISK if is_recall else _proven(cuts, goal, true)
    if proven.any():
        cut = np.lexsort([aimed, traded, proven])[-1]
        outcome = (
            f", at a {other} of about {traded[cut]:.1%}, and it is {1 - RISK:.0%} certain that "
            f"its {measure} reaches {100 * goal:g}%."
        )
        cost = _cost_of_margin(other, traded, cut, aimed >= goal)
        return cuts.threshold(cut), True, outcome + cost

    doubt = _why_unreached(cuts.right, counts[measure], true, goal, measure)
    usually_given = weights @ usual
    usual_value = round(share(weights @ (usual & has), true if is_recall else usually_given), 9)
    helps = aimed > usual_value
    if not is_recall:  # with no proof, precision is never sought by giving the label more often
        helps &= cuts.answered < usually_given
    if usual_value >= goal or not helps.any():
        return None, False, f". {doubt}."

    reached = helps & (aimed >= min(goal, aimed[helps].max()))
    cut = np.lexsort([aimed, traded, reached])[-1]
    outcome = f", at a {other} of about {traded[cut]:.1%} and a {measure} of {aimed[cut]:.1%}"
    return cuts.threshold(cut), False, f"{outcome}. {doubt}."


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

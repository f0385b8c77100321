"""From the parts' scores to each of several labels' log odds: a blend, and then a curve."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from crepe_kim.runtime.predictor import Blend
from crepe_kim.runtime.tasks import BENDS, curve_pieces

# The usual weight and offset of a part that stands alone. An SVM's margins stay near ±1.
USUAL = {"cnn": (1.0, 0.0), "teacher": (1.0, 0.0), "ngrams": (5.0, 0.7)}
# How far a weight's logarithm, and an offset, are expected to lie from those:
SHARED_SPREAD = 0.5, 0.5  # for all labels alike
TREND_SPREAD = 0.1, 0.1  # for each step in the logarithm of a label's rows
OWN_SPREAD = 0.1, 0.3  # for one label
# Of the pairs of a row and a label that is absent and unlikely, a sample stands for all.
UNLIKELY = 0.02
CURVE_SPREAD = 0.2  # of a slope's logarithm, and of the log odds of a score of 0


def calibrated_blend(
    parts: dict[str, np.ndarray], truth: np.ndarray, weights: np.ndarray, counts: np.ndarray
) -> Blend:
    """A logistic regression for each label, drawn toward what labels of its frequency share.

    `truth` is [rows, labels], `weights` are the rows', and `counts` are each label's training rows.
    """
    usual, offsets = (np.array([USUAL[name] for name in parts]) / len(parts)).T
    expected = Blend(dict(zip(parts, usual.tolist(), strict=True)), offsets.sum()).join(parts)
    chance = np.where(truth, 1, np.clip(expit(expected) / UNLIKELY, UNLIKELY, 1))
    rows, labels = pairs = np.nonzero(np.random.default_rng(0).random(truth.shape) < chance)
    inputs = np.column_stack([*(scores[pairs] for scores in parts.values()), np.ones(len(rows))])
    has, stands_for = truth[pairs], weights[rows] / chance[pairs]

    frequency = np.log(counts + 1.0)
    frequency -= np.average(frequency, weights=counts + 1)
    spreads = [SHARED_SPREAD, TREND_SPREAD, *[OWN_SPREAD] * len(counts)]
    spread = np.repeat(spreads, [len(parts), 1], axis=1)  # [2 + labels, parts + 1]

    def coefficients(flat: np.ndarray) -> np.ndarray:
        """[labels, parts + 1]: each label's weights, which stay positive, and its offset."""
        moves = flat.reshape(spread.shape) * spread
        moved = moves[0] + frequency[:, None] * moves[1] + moves[2:]
        return np.column_stack([usual * np.exp(moved[:, :-1]), offsets.sum() + moved[:, -1]])

    def cost(flat: np.ndarray) -> tuple[float, np.ndarray]:
        terms = coefficients(flat)[labels] * inputs
        scores = terms.sum(axis=1)
        terms[:, -1] = 1  # now each term's slope
        errors = stands_for * (expit(scores) - has)
        own = np.column_stack([np.bincount(labels, errors * term, len(counts)) for term in terms.T])
        gradient = np.vstack([own.sum(axis=0), frequency @ own, own]) * spread
        loss = stands_for @ (np.logaddexp(0, scores) - has * scores)
        return loss + flat @ flat / 2, gradient.ravel() + flat

    start, bounds = np.zeros(spread.size), [(-10, 10)] * spread.size
    best = minimize(cost, start, jac=True, method="L-BFGS-B", bounds=bounds)
    *by_part, by_label = coefficients(best.x).T.tolist()
    return Blend(dict(zip(parts, by_part, strict=True)), by_label)


def calibrated_curve(
    scores: np.ndarray, truth: np.ndarray, weights: np.ndarray
) -> tuple[float, ...]:
    """A rising `score_curve`, which no straight line could replace where people forget labels.

    There a label's probability levels off well below 1, however high its score.
    """
    steps = np.rint(np.clip(scores, -30, 30) * 20).astype(int).ravel() + 600
    pairs = np.bincount(steps, np.repeat(weights, truth.shape[1]), 1201)
    true = np.bincount(steps, (weights[:, None] * truth).ravel(), 1201)
    pieces = np.column_stack(list(curve_pieces(np.linspace(-30, 30, 1201))))

    def cost(moves: np.ndarray) -> float:
        odds = moves[0] + pieces @ np.exp(moves[1:])
        return pairs @ np.logaddexp(0, odds) - true @ odds + moves @ moves / CURVE_SPREAD**2 / 2

    best = minimize(cost, np.zeros(len(BENDS)), method="L-BFGS-B", bounds=[(-4, 4)] * len(BENDS)).x
    return float(best[0]), *np.exp(best[1:]).tolist()

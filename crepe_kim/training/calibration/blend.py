"""Weighing the parts on held-out rows, which also calibrates the probabilities."""

import numpy as np
from scipy.optimize import Bounds, minimize
from scipy.sparse import csr_matrix
from scipy.special import expit, logsumexp

from crepe_kim.runtime.kinds import DefaultWeight
from crepe_kim.runtime.predictor import Blend
from crepe_kim.runtime.tasks import KNOTS, curve_pieces

SCORES_TO_BLEND = 4_000_000  # rows times classes
PRIOR_SPREAD = 0.4  # with one label, how far a weight is expected to lie from its default
LOG_CLASS_WEIGHT = 0.3  # how much of it a class's offset is expected to be
# Held-out rows may be few, or unlike the rest, and must not switch the parts off.
LEAST_WEIGHT = 0.15  # as a share of a part's default
LEAST_KEPT = 0.9  # of the training rows' mean recall, once offsets are added
# With several labels, how far a weight's logarithm and an offset may lie from their defaults:
SHARED_SPREAD = 0.5, 0.5  # for all labels alike
TREND_SPREAD = 0.1, 0.1  # for each step in the logarithm of a label's rows
OWN_SPREAD = 0.1, 0.3  # for one label
# Of the pairs of a row and a label that is absent and unlikely, a sample stands for all.
UNLIKELY = 0.02
CURVE_SPREAD = 0.2  # of a slope's logarithm, and of the log odds of a score of 0


def one_label_blend(
    parts: dict[str, np.ndarray],
    defaults: dict[str, DefaultWeight],
    members: csr_matrix,
    weights: np.ndarray,
    class_weights: np.ndarray | None = None,
) -> Blend:
    """Find the likeliest weight for each part, given the rows and a prior around the defaults.

    Args:
        parts: Each part's scores, [rows, classes].
        defaults: Each part's default weight.
        members: The rows' labels, [rows, classes]. There may be no row.
        weights: What each row counts for.
        class_weights: If there are any, each class gets an offset: a multiple of the logarithm of
            its weight. Parts that fit their few rare rows exactly hardly feel a class weight.

    Returns:
        The blend.
    """
    rows, classes = members.shape
    terms = list(parts.values())
    prior = np.array([defaults[x].for_one_label(classes, is_alone=len(parts) == 1) for x in parts])
    spread = PRIOR_SPREAD * prior
    lowest = LEAST_WEIGHT * prior
    if class_weights is not None:  # one more term, which alone may be negative
        log_weights = np.log(class_weights.clip(1e-3))
        terms.append(np.broadcast_to(log_weights, (rows, classes)))
        prior = np.append(prior, LOG_CLASS_WEIGHT)
        spread = np.append(spread, 1.0)
        lowest = np.append(lowest, -np.inf)

    # Every class holds out a row, so all rows' scores would grow as the classes squared.
    sample = np.arange(rows)
    if rows > SCORES_TO_BLEND // classes:
        sample = np.random.default_rng(0).choice(rows, SCORES_TO_BLEND // classes, replace=False)
    stands_for = weights[sample] * rows / max(len(sample), 1)
    stacked = np.stack([term[sample] for term in terms]).astype(float)  # [terms, rows, classes]
    true = stacked[:, np.arange(len(sample)), members.indices[sample]]  # [terms, rows]

    def cost(factors: np.ndarray) -> tuple[float, np.ndarray]:
        """Return the cross-entropy plus the prior's penalty, and its gradient."""
        scores = np.tensordot(factors, stacked, 1)
        totals = logsumexp(scores, axis=1)
        expected = np.einsum("trc,rc->tr", stacked, np.exp(scores - totals[:, None]))
        distance = (factors - prior) / spread
        loss = distance @ distance / 2 + (totals - factors @ true) @ stands_for
        gradient = distance / spread + (expected - true) @ stands_for
        return loss, gradient

    best = minimize(cost, prior, jac=True, method="L-BFGS-B", bounds=Bounds(lowest)).x
    by_part = dict(zip(parts, best.tolist(), strict=False))
    if class_weights is None:
        return Blend(by_part)
    return Blend(by_part, (best[-1] * log_weights).tolist())


def with_safe_offsets(blend: Blend, parts: dict[str, np.ndarray], targets: np.ndarray) -> Blend:
    """Halve the offsets of a `blend` until it still tells its training rows apart.

    Args:
        blend: For one label a text.
        parts: The parts' scores of some training rows, each [rows, classes].
        targets: Those rows' positions among the classes.

    Returns:
        The blend, with the same weights.
    """
    rows_of_class = np.bincount(targets)[targets]

    def mean_recall(offsets: np.ndarray) -> float:
        is_right = Blend(blend.weights, offsets.tolist()).join(parts).argmax(axis=1) == targets
        return float(np.average(is_right, weights=1 / rows_of_class))

    offsets = np.asarray(blend.offsets)
    least = LEAST_KEPT * mean_recall(0 * offsets)
    while mean_recall(offsets) < least:
        offsets = offsets / 2
    return Blend(blend.weights, offsets.tolist())


def several_label_blend(
    parts: dict[str, np.ndarray],
    defaults: dict[str, DefaultWeight],
    members: csr_matrix,
    weights: np.ndarray,
    counts: np.ndarray,
) -> Blend:
    """Fit a logistic regression for each label, drawn toward labels of its frequency."""
    truth = members.toarray()
    usual, offsets = (np.array([defaults[name].several_labels for name in parts]) / len(parts)).T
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
        """Return each label's weights, which stay positive, and its offset."""
        moves = flat.reshape(spread.shape) * spread
        moved = moves[0] + frequency[:, None] * moves[1] + moves[2:]
        return np.column_stack([usual * np.exp(moved[:, :-1]), offsets.sum() + moved[:, -1]])

    def cost(flat: np.ndarray) -> tuple[float, np.ndarray]:
        terms = coefficients(flat)[labels] * inputs
        scores = terms.sum(axis=1)
        terms[:, -1] = 1  # now each term's slope
        errors = stands_for * (expit(scores) - has)
        by_label = np.column_stack(
            [np.bincount(labels, errors * term, len(counts)) for term in terms.T]
        )
        gradient = np.vstack([by_label.sum(axis=0), frequency @ by_label, by_label]) * spread
        loss = stands_for @ (np.logaddexp(0, scores) - has * scores)
        return loss + flat @ flat / 2, gradient.ravel() + flat

    start, bounds = np.zeros(spread.size), [(-10, 10)] * spread.size
    best = minimize(cost, start, jac=True, method="L-BFGS-B", bounds=bounds)
    *by_part, by_label = coefficients(best.x).T.tolist()
    return Blend(dict(zip(parts, by_part, strict=True)), by_label)


def calibrated_curve(
    scores: np.ndarray, truth: np.ndarray, weights: np.ndarray
) -> tuple[float, ...]:
    """Fit a rising curve from a score to its log odds.

    Where people forget labels, a label's probability levels off well below 1.
    """
    steps = np.rint(np.clip(scores, -30, 30) * 20).astype(int).ravel() + 600
    pairs = np.bincount(steps, np.repeat(weights, truth.shape[1]), 1201)
    true = np.bincount(steps, (weights[:, None] * truth).ravel(), 1201)
    pieces = np.column_stack(list(curve_pieces(np.linspace(-30, 30, 1201))))

    def cost(moves: np.ndarray) -> float:
        odds = moves[0] + pieces @ np.exp(moves[1:])
        return pairs @ np.logaddexp(0, odds) - true @ odds + moves @ moves / CURVE_SPREAD**2 / 2

    best = minimize(cost, np.zeros(len(KNOTS)), method="L-BFGS-B", bounds=[(-4, 4)] * len(KNOTS)).x
    return float(best[0]), *np.exp(best[1:]).tolist()

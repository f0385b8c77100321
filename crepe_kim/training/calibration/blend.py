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
LARGEST_SCORE = 30  # the curve is fitted on scores clipped to this, and rounded to steps
STEPS_IN_UNIT = 20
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
    """Fit a logistic regression for each label, drawn toward labels of its frequency.

    Args:
        parts: Each part's scores, [rows, labels].
        defaults: Each part's default weight and offset.
        members: The rows' labels, [rows, labels].
        weights: What each row counts for.
        counts: How many training rows have each label.

    Returns:
        The blend, with weights and an offset for each label.
    """
    truth = members.toarray()
    default_pairs = np.array([defaults[name].several_labels for name in parts]) / len(parts)
    usual_weights = default_pairs[:, 0]
    usual_offset = default_pairs[:, 1].sum()
    usual_blend = Blend(dict(zip(parts, usual_weights.tolist(), strict=True)), usual_offset)

    # Sample the pairs of a row and a label. Each one that is true or likely is taken.
    expected = expit(usual_blend.join(parts))
    chance = np.where(truth, 1, np.clip(expected / UNLIKELY, UNLIKELY, 1))
    rows, labels = np.nonzero(np.random.default_rng(0).random(truth.shape) < chance)
    part_scores = [scores[rows, labels] for scores in parts.values()]
    inputs = np.column_stack([*part_scores, np.ones(len(rows))])  # [pairs, parts + 1]
    has_label = truth[rows, labels]
    stands_for = weights[rows] / chance[rows, labels]

    # The unknowns are moves from the defaults, in units of their spread: one row that all labels
    # share, one that follows a label's frequency, and one for each label.
    frequency = np.log(counts + 1.0)
    frequency -= np.average(frequency, weights=counts + 1)
    spreads = [SHARED_SPREAD, TREND_SPREAD] + [OWN_SPREAD] * len(counts)
    spread = np.repeat(spreads, [len(parts), 1], axis=1)  # [2 + labels, parts + 1]

    def coefficients(flat: np.ndarray) -> np.ndarray:
        """Return each label's weights, which stay positive, and its offset: [labels, parts + 1]."""
        moves = flat.reshape(spread.shape) * spread
        moved = moves[0] + frequency[:, None] * moves[1] + moves[2:]
        label_weights = usual_weights * np.exp(moved[:, :-1])
        return np.column_stack([label_weights, usual_offset + moved[:, -1]])

    def cost(flat: np.ndarray) -> tuple[float, np.ndarray]:
        """Return the cross-entropy plus the prior's penalty, and its gradient."""
        terms = coefficients(flat)[labels] * inputs  # [pairs, parts + 1]
        scores = terms.sum(axis=1)
        terms[:, -1] = 1  # now each is the score's slope by its move, as a weight's is already
        errors = stands_for * (expit(scores) - has_label)
        by_label = np.column_stack(
            [np.bincount(labels, errors * term, len(counts)) for term in terms.T]
        )
        gradient = np.vstack([by_label.sum(axis=0), frequency @ by_label, by_label]) * spread
        loss = stands_for @ (np.logaddexp(0, scores) - has_label * scores)
        return loss + flat @ flat / 2, gradient.ravel() + flat

    start = np.zeros(spread.size)
    best = minimize(cost, start, jac=True, method="L-BFGS-B", bounds=Bounds(-10, 10))
    *by_part, offsets = coefficients(best.x).T.tolist()
    return Blend(dict(zip(parts, by_part, strict=True)), offsets)


def calibrated_curve(
    scores: np.ndarray, truth: np.ndarray, weights: np.ndarray
) -> tuple[float, ...]:
    """Fit a rising curve from a score to its log odds.

    Where people forget labels, a label's probability levels off well below 1.
    """
    # Count the pairs of a row and a label at each step, so that the fit never reads them again.
    grid = np.linspace(-LARGEST_SCORE, LARGEST_SCORE, 2 * LARGEST_SCORE * STEPS_IN_UNIT + 1)
    clipped = np.clip(scores, -LARGEST_SCORE, LARGEST_SCORE)
    steps = np.rint(clipped * STEPS_IN_UNIT).astype(int).ravel() + len(grid) // 2
    pairs = np.bincount(steps, np.repeat(weights, truth.shape[1]), len(grid))
    true = np.bincount(steps, (weights[:, None] * truth).ravel(), len(grid))
    pieces = np.column_stack(list(curve_pieces(grid)))  # [grid, pieces]

    def cost(moves: np.ndarray) -> float:
        """Price the log odds of a score of 0, followed by the logarithm of each piece's slope."""
        log_odds = moves[0] + pieces @ np.exp(moves[1:])
        cross_entropy = pairs @ np.logaddexp(0, log_odds) - true @ log_odds
        return cross_entropy + moves @ moves / CURVE_SPREAD**2 / 2

    best = minimize(cost, np.zeros(len(KNOTS)), method="L-BFGS-B", bounds=[(-4, 4)] * len(KNOTS)).x
    return float(best[0]), *np.exp(best[1:]).tolist()

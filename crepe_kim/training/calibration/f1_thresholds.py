"""With several labels a text, the thresholds that serve F1 on held-out rows. None is a promise."""

import numpy as np
from scipy.ndimage import uniform_filter1d

CANDIDATES = np.arange(50, 4, -1) / 100  # a calibrated probability never needs more than a half
NEIGHBOURS = 7  # so many candidates' scores are averaged, lest a few rows decide
LEAST_ROWS = 5  # a label on fewer held-out rows keeps the shared threshold
PRIOR_USES = 20  # a label's own F1 is drawn toward micro-F1, as by so many more uses
ROUNDS = 3  # the thresholds and the F1 scores depend on each other


def f1_thresholds(probabilities: np.ndarray, truth: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Choose one threshold for micro-F1, and move it for each label to serve macro-F1 as well.

    A label raises an F1 score if its probability is above half of that score. So, for the sum of
    both scores, a label's threshold follows a mean of micro-F1 and its own F1. Its own counts for
    more the rarer it is. A search for each label's best threshold would fit the rows' noise.

    Args:
        probabilities: [rows, labels].
        truth: [rows, labels], which is 1 where a row has a label.
        weights: What each row counts for.

    Returns:
        Each label's threshold.
    """
    highest = CANDIDATES[0]
    lowest = CANDIDATES[-1]
    label_count = truth.shape[1]
    true_uses = weights @ truth  # [labels]

    # Most pairs of a row and a label are below every threshold, and need not be counted again.
    rows, labels = np.nonzero(probabilities >= lowest / 2)
    pair_probabilities = probabilities[rows, labels]
    pair_weights = weights[rows]
    pair_truth = truth[rows, labels]

    def f1_fractions(thresholds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the two sides of each label's F1: twice its hits, and its true and given uses."""
        given = np.where(pair_probabilities >= thresholds[labels], pair_weights, 0)
        hits = np.bincount(labels, given * pair_truth, label_count)
        given_uses = np.bincount(labels, given, label_count)
        return 2 * hits, np.maximum(true_uses + given_uses, 1e-9)

    micro_f1s = []
    for candidate in CANDIDATES:
        twice_hits, uses = f1_fractions(np.full(label_count, candidate))
        micro_f1s.append(twice_hits.sum() / uses.sum())
    smoothed = uniform_filter1d(micro_f1s, NEIGHBOURS)
    shared = CANDIDATES[np.argmax(smoothed.round(9))]  # of equals, the highest
    thresholds = np.full(label_count, shared)
    if smoothed.max() <= 0:
        return thresholds

    has_enough_rows = truth.sum(axis=0) >= LEAST_ROWS
    for _ in range(ROUNDS):
        twice_hits, uses = f1_fractions(thresholds)
        micro_f1 = max(twice_hits.sum() / uses.sum(), 1e-9)
        label_f1 = (twice_hits + PRIOR_USES * micro_f1) / (uses + PRIOR_USES)
        rarity = uses.mean() / uses
        moved = shared * (1 + rarity * label_f1 / micro_f1) / (1 + rarity)
        thresholds = np.where(has_enough_rows, moved.clip(lowest, highest), shared)
    return thresholds.round(4)

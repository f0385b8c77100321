"""The probability that each of several labels needs, chosen on held-out rows."""

import numpy as np
from scipy.ndimage import uniform_filter1d

CANDIDATES = np.arange(50, 4, -1) / 100  # a calibrated probability never needs more than a half
NEIGHBOURS = 7  # so many candidates' scores are averaged, lest a few rows decide
LEAST_ROWS = 5  # a label on fewer held-out rows keeps the shared threshold
PRIOR_USES = 20  # a label's own F1 is drawn toward micro-F1, as by so many more uses
ROUNDS = 3


def f1_thresholds(probabilities: np.ndarray, truth: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """[labels]: a shared threshold for micro-F1, moved for each label to serve macro-F1 as well.

    A label raises an F1 score if its probability is above half of that score. So, for the sum of
    both scores, a label's threshold follows a mean of micro-F1 and its own F1. Its own counts for
    more the rarer it is. A search for each label's best threshold would fit the rows' noise.
    """
    rows, labels = pairs = np.nonzero(probabilities >= CANDIDATES[-1] / 2)
    likely, weight, has = probabilities[pairs], weights[rows], truth[pairs]
    true = weights @ truth

    def tally(thresholds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The two sides of each label's F1: twice its hits, and its true and predicted uses."""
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
        own = (hits + PRIOR_USES * micro) / (uses + PRIOR_USES)
        rarity = uses.mean() / uses
        moved = np.clip(shared * (1 + rarity * own / micro) / (1 + rarity), *CANDIDATES[[-1, 0]])
        thresholds = np.where(truth.sum(axis=0) >= LEAST_ROWS, moved, shared)
    return thresholds.round(4)

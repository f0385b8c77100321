"""Paired tests: could the difference between two models' scores be chance?"""

import math
from typing import NamedTuple

import numpy as np
from scipy import stats

RESAMPLES = 9_999


class Difference(NamedTuple):
    """The second score minus the first, its 95% interval, and the two-sided p-value."""

    value: float
    interval: tuple[float, float]
    p_value: float


def accuracy_difference(fixed: int, broken: int, rows: int) -> Difference:
    """McNemar's exact test, with Bonett and Price's interval.

    Args:
        fixed: How many rows only the second model gets right.
        broken: How many only the first gets right.
        rows: How many both were scored on.

    Returns:
        The difference in accuracy.
    """
    gained, lost = (fixed + 1) / (rows + 2), (broken + 1) / (rows + 2)
    centre = gained - lost
    margin = float(stats.norm.ppf(0.975)) * math.sqrt((gained + lost - centre**2) / (rows + 2))
    p_value = min(2 * float(stats.binom.cdf(min(fixed, broken), fixed + broken, 0.5)), 1.0)
    interval = max(centre - margin, -1.0), min(centre + margin, 1.0)
    return Difference((fixed - broken) / rows, interval, p_value)


def micro_f1(counts: np.ndarray) -> np.ndarray:
    """From counts [..., 2]: the labels rightly given, and the given plus the true ones."""
    return 2 * counts[..., 0] / np.maximum(counts[..., 1], 1)


def micro_f1_difference(first: np.ndarray, second: np.ndarray) -> Difference:
    """A paired bootstrap over the rows, with a fixed seed.

    Args:
        first: One model's counts [rows, 2], as `micro_f1` takes them.
        second: The other model's, on the same rows.

    Returns:
        The difference in micro-F1, with its percentile interval.
    """

    def difference(sums: np.ndarray) -> np.ndarray:
        return micro_f1(sums[..., 2:]) - micro_f1(sums[..., :2])

    # Rows come in few kinds, so a resample need only say how many of each it drew.
    kinds, rows = np.unique(np.hstack([first, second]), axis=0, return_counts=True)
    drawn = np.random.default_rng(0).multinomial(rows.sum(), rows / rows.sum(), RESAMPLES)
    resampled = difference(drawn @ kinds)
    low, high = np.percentile(resampled, [2.5, 97.5]).tolist()
    across_zero = int(min((resampled <= 0).sum(), (resampled >= 0).sum()))
    p_value = min(2 * (across_zero + 1) / (RESAMPLES + 1), 1.0)
    return Difference(float(difference(rows @ kinds)), (low, high), p_value)


def p_value_over_folds(differences: np.ndarray) -> float:
    """Nadeau and Bengio's corrected t-test, which allows for the training rows that folds share.

    Args:
        differences: Between two models' scores, [seeds, folds].

    Returns:
        The two-sided p-value.
    """
    by_fold = differences.mean(axis=0)  # more seeds steady a fold's score, but add no new rows
    folds = len(by_fold)
    variance = by_fold.var(ddof=1) * (1 / folds + 1 / (folds - 1))
    return _t_test(by_fold.mean(), variance, folds - 1)


def p_value_over_rows(differences: np.ndarray) -> float:
    """A t-test on one test set, whose variance adds that between rows to that between seeds.

    Args:
        differences: Between two models' marks of 1 for right and 0 for wrong, [seeds, rows].

    Returns:
        The two-sided p-value, with Welch and Satterthwaite's degrees of freedom.
    """
    sources = [means for axis in (0, 1) if len(means := differences.mean(axis=axis)) > 1]
    variances = np.array([means.var(ddof=1) / len(means) for means in sources])
    spread = (variances**2 / [len(means) - 1 for means in sources]).sum()
    freedom = variances.sum() ** 2 / spread if spread else 1
    return _t_test(differences.mean(), variances.sum(), freedom)


def _t_test(mean: float, variance: float, freedom: float) -> float:
    if variance < 1e-20:  # all differences are equal, and only their sign is evidence
        return 1.0 if abs(mean) < 1e-10 else 0.5**freedom
    return float(2 * stats.t.sf(abs(mean) / math.sqrt(variance), freedom))

"""Two models' answers row by row, and paired tests: could their difference be chance?"""

import base64
import json
import math
import statistics
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import stats
from scipy.special import betainc, betaincinv

from crepe_kim.reports.result import NO_ANSWER
from crepe_kim.runtime.predictor import Predictions
from crepe_kim.runtime.tasks import Label

SCORE_NAMES = {"micro_f1": "micro-F1", "accuracy": "accuracy"}
RESAMPLES = 9_999
SIGNIFICANT = 0.05  # a smaller p-value is taken for a real difference


class Difference(NamedTuple):
    """The second score minus the first, its 95% interval, and the two-sided p-value."""

    value: float
    interval: tuple[float, float]
    p_value: float


def given_labels(predictions: Predictions) -> list[list[Label]]:
    """List each text's labels. A refusal is the out-of-scope label if there is one, else wrong."""
    task = predictions.task
    given = [task.classes[row].tolist() for row in task.chosen(predictions.scores)]
    refusal = getattr(task, "out_of_scope", None)
    for row in np.flatnonzero(~predictions.answered):
        given[row] = [NO_ANSWER if refusal is None else refusal]
    return given


def as_list(labels: Label | Sequence[Label]) -> list[Label]:
    """Return a row's labels as a list, even if it has a single one."""
    if isinstance(labels, Sequence) and not isinstance(labels, str):
        return list(labels)
    return [labels]


@dataclass(frozen=True)
class Answers:
    """For each row, the names of its `true` labels and of those that it was `given`."""

    true: list[list[str]]
    given: list[list[str]]

    @cached_property
    def counts(self) -> np.ndarray:
        """[rows, 2]: the labels rightly given, and the given plus the true ones."""
        pairs = zip(map(set, self.true), map(set, self.given), strict=True)
        return np.array([(len(true & given), len(true) + len(given)) for true, given in pairs])

    @property
    def right(self) -> np.ndarray:
        """Whether each row got exactly its labels."""
        right, both = self.counts.T
        return 2 * right == both

    @property
    def score(self) -> float:
        """Micro-F1, which with one label is the accuracy."""
        return float(micro_f1(self.counts.sum(axis=0)))

    @property
    def marks(self) -> np.ndarray:
        """Each row's share in the score, which is their mean. With one label, 1 if right or 0."""
        right, both = self.counts.T
        score = self.score
        mean_labels = both.mean() if both.any() else 1
        return score + (2 * right - score * both) / mean_labels  # micro-F1, to first order

    def where(self, is_kept: np.ndarray) -> "Answers":
        """Return the answers of the rows that this mask keeps."""
        return Answers(list(compress(self.true, is_kept)), list(compress(self.given, is_kept)))

    def pack(self) -> str:
        """Write the answers as text, in about a byte for each row."""
        plain = json.dumps([self.true, self.given]).encode()
        return base64.b64encode(zlib.compress(plain, 9)).decode()

    @classmethod
    def unpack(cls, packed: str) -> Self:
        """Read the answers that `pack` wrote."""
        plain = zlib.decompress(base64.b64decode(packed))
        return cls(*json.loads(plain))


def paired_difference(first: list[list[Answers]], second: list[list[Answers]]) -> Difference:
    """Test two models' runs [seeds, folds], which were scored on the same rows."""
    differences = []  # [seeds, folds, rows]
    for old_folds, new_folds in zip(first, second, strict=True):
        pairs = zip(old_folds, new_folds, strict=True)
        differences.append([new.marks - old.marks for old, new in pairs])
    if len(differences[0]) == 1:
        return difference_over_rows(np.array(differences)[:, 0])
    by_fold = [list(map(np.mean, folds)) for folds in differences]
    rows = [len(answers.true) for answers in first[0]]
    return difference_over_folds(np.array(by_fold), rows)


def mean_and_std(scores: Sequence[float], rows: Sequence[int]) -> tuple[float, float]:
    """Return the mean and standard deviation of folds' `scores`, each weighted by its `rows`."""
    mean = statistics.fmean(scores, rows)
    variance = statistics.fmean([(score - mean) ** 2 for score in scores], rows)
    correction = len(scores) / max(len(scores) - 1, 1)  # Bessel's
    return mean, math.sqrt(variance * correction)


def overlap_of(folds: Sequence[Sequence[Mapping[str, Any]]]) -> dict[str, Any]:
    """Count the test rows that were trained on, from scores [folds, seeds] as JSON holds them."""
    runs = [run for fold in folds for run in fold]
    if not any(run.get("seen_rows") for run in runs) or not all("rows" in run for run in runs):
        return {}
    overlap = {name: sum(fold[0][name] for fold in folds) for name in ("rows", "seen_rows")}
    for name in SCORE_NAMES:
        scores = []
        weights = []
        for run in runs:
            score = run.get(f"unseen_{name}" if run["seen_rows"] else name)
            if score is not None:
                scores.append(score)
                weights.append(run["rows"] - run["seen_rows"])
        if scores:
            overlap[f"unseen_{name}"] = statistics.fmean(scores, weights)
    return overlap


def overlap_note(overlap: Mapping[str, Any]) -> str | None:
    """Put what `overlap_of` counted into a sentence, unless it is nothing."""
    if not overlap:
        return None
    [note] = overlap_notes({"": overlap})
    return note


def overlap_notes(overlaps: Mapping[str, Mapping[str, Any]]) -> list[str]:
    """Put several models' `overlaps`, by their names, into one sentence for each count."""
    names_by_count: dict[tuple[int, int], list[str]] = {}
    for name, overlap in overlaps.items():
        if overlap:
            names_by_count.setdefault((overlap["seen_rows"], overlap["rows"]), []).append(name)

    notes = []
    for (seen_rows, rows), names in names_by_count.items():
        note = f"{seen_rows:,} of the {rows:,} rows had a relative that was trained on"
        keys = [key for key in SCORE_NAMES if f"unseen_{key}" in overlaps[names[0]]]
        if not keys:
            notes.append(f"{note}, so these scores say nothing about new texts.")
            continue
        scores = []
        for name in names:
            score = f"{overlaps[name][f'unseen_{keys[0]}']:.1%}"
            scores.append(f"{score} ({name})" if len(overlaps) > 1 else score)
        notes.append(f"{note}; on the others, {SCORE_NAMES[keys[0]]} is {', '.join(scores)}.")
    return notes


def paired_design_effect(changes: np.ndarray, copies: np.ndarray, groups: np.ndarray) -> float:
    """Measure how many rows are worth one in a paired test, because related rows change alike.

    The variance comes from each cluster's net change, as in Durkalski's test. Copies may cross
    groups, so both add to it, and what they share is taken off once (two-way clustering).

    Args:
        changes: Each row's mark under the second model, minus that under the first.
        copies: A number for each row, which the copies of a text share.
        groups: A number for each row, which the rows of a group share.

    Returns:
        The variance between equally good models over that of independent rows, and at least 1.
    """
    independent = changes @ changes
    if independent < 1e-12:
        return 1.0

    def variance(*clusters: np.ndarray) -> float:
        _, numbers = np.unique(np.column_stack(clusters), axis=0, return_inverse=True)
        net_changes = np.bincount(numbers.ravel(), changes)
        return float(net_changes @ net_changes)

    by_copies = variance(copies)
    by_groups = variance(groups)
    by_both = by_copies + by_groups - variance(copies, groups)
    return round(float(max(independent, by_copies, by_groups, by_both) / independent), 9)


def accuracy_difference(fixed: float, broken: float, rows: float) -> Difference:
    """Test a difference by McNemar's exact test, with Bonett and Price's interval.

    The interval is widened to the exact test's own, so it holds zero just if that test is in doubt.
    Where rows are related, divide all three counts by their design effect.

    Args:
        fixed: How many rows only the second model gets right.
        broken: How many only the first gets right.
        rows: How many both were scored on.

    Returns:
        The difference in accuracy.
    """
    changed = fixed + broken
    p_value = 1.0
    if changed:
        # The binomial's tail, in the form that takes fractions of a row.
        tail = betainc(max(fixed, broken), min(fixed, broken) + 1, 0.5)
        p_value = min(2 * float(tail), 1.0)

    gained = (fixed + 1) / (rows + 2)
    lost = (broken + 1) / (rows + 2)
    centre = gained - lost
    margin = float(stats.norm.ppf(0.975)) * math.sqrt((gained + lost - centre**2) / (rows + 2))

    # Clopper and Pearson's bounds on the share of the changed rows that were fixed.
    shares = betaincinv([fixed + 1e-9, fixed + 1], [broken + 1, broken + 1e-9], [0.025, 0.975])
    exact_low, exact_high = ((2 * shares - 1) * changed / rows).tolist()
    low = max(min(centre - margin, exact_low), -1.0)
    high = min(max(centre + margin, exact_high), 1.0)
    return Difference((fixed - broken) / rows, (low, high), p_value)


def micro_f1(counts: np.ndarray) -> np.ndarray:
    """Return micro-F1 from `counts` [..., 2] of labels: rightly given, and given plus true."""
    return 2 * counts[..., 0] / np.maximum(counts[..., 1], 1)


def micro_f1_difference(
    first: np.ndarray, second: np.ndarray, design_effect: float = 1.0
) -> Difference:
    """Test a difference by a paired bootstrap over the rows, with a fixed seed.

    Args:
        first: One model's counts [rows, 2], as `micro_f1` takes them.
        second: The other model's, on the same rows.
        design_effect: How many rows are worth one. A resample is so many times smaller.

    Returns:
        The difference in micro-F1, with its percentile interval.
    """

    def difference(sums: np.ndarray) -> np.ndarray:
        return micro_f1(sums[..., 2:]) - micro_f1(sums[..., :2])

    # Rows come in few kinds, so a resample need only say how many of each it drew.
    kinds, rows = np.unique(np.hstack([first, second]), axis=0, return_counts=True)
    size = max(round(len(first) / design_effect), 1)
    drawn = np.random.default_rng(0).multinomial(size, rows / len(first), RESAMPLES)
    resampled = difference(drawn @ kinds)  # [resamples]

    beyond = (RESAMPLES + 1) // 40 - 2  # the most resamples across zero at which p is under 0.05
    low, high = np.sort(resampled)[[beyond, -1 - beyond]].tolist()
    across_zero = int(min((resampled <= 0).sum(), (resampled >= 0).sum()))
    p_value = 2 * (across_zero + 1) / (RESAMPLES + 1)

    # A bootstrap of a few changes is too sure: by chance, all of them go one way this often.
    changed = int((first != second).any(axis=1).sum()) / design_effect
    p_value = min(max(p_value, 2 * 0.5**changed), 1.0)
    if p_value >= SIGNIFICANT:
        low = min(low, 0.0)
        high = max(high, 0.0)
    return Difference(float(difference(rows @ kinds)), (low, high), p_value)


def difference_over_folds(differences: np.ndarray, rows: Sequence[int]) -> Difference:
    """Run Nadeau and Bengio's corrected t-test, which allows for the rows that folds share.

    Args:
        differences: Between two models' scores, [seeds, folds].
        rows: How many each fold was scored on, which is what it counts for.

    Returns:
        The mean difference, with its interval and p-value.
    """
    by_fold = differences.mean(axis=0)  # more seeds steady a fold's score, but add no new rows
    shares = np.divide(rows, sum(rows))
    mean = shares @ by_fold
    # Folds of unequal size are worth fewer equal ones (Kish's effective sample size).
    folds = 1 / (shares @ shares)
    deviations = shares * (by_fold - mean)  # what each fold moves the mean by
    if_independent = deviations @ deviations * folds / (folds - 1)
    test_to_training = 1 / (folds - 1)
    variance = if_independent * (1 + folds * test_to_training)
    return _t_test(mean, variance, folds - 1)


def difference_over_rows(differences: np.ndarray) -> Difference:
    """Run a t-test on one test set, adding the variance between rows to that between seeds.

    Args:
        differences: Between two models' marks of 1 for right and 0 for wrong, [seeds, rows].

    Returns:
        The mean difference, tested with Welch and Satterthwaite's degrees of freedom.
    """
    by_row = differences.mean(axis=0)
    by_seed = differences.mean(axis=1)
    sources = [means for means in (by_row, by_seed) if len(means) > 1]
    variances = np.array([means.var(ddof=1) / len(means) for means in sources])
    spread = (variances**2 / [len(means) - 1 for means in sources]).sum()
    freedom = variances.sum() ** 2 / spread if spread else 1
    return _t_test(differences.mean(), variances.sum(), freedom)


def _t_test(mean: float, variance: float, freedom: float) -> Difference:
    """Test a `mean` that has this `variance`. Its interval holds zero just if p is not small."""
    mean = float(mean)
    if variance < 1e-20:  # all differences are equal, and only their sign is evidence
        p_value = 1.0 if abs(mean) < 1e-10 else float(0.5**freedom)
        if p_value < SIGNIFICANT:
            return Difference(mean, (mean, mean), p_value)
        return Difference(mean, (min(mean, 0.0), max(mean, 0.0)), p_value)
    error = math.sqrt(variance)
    margin = error * float(stats.t.isf(SIGNIFICANT / 2, freedom))
    interval = max(mean - margin, -1.0), min(mean + margin, 1.0)
    return Difference(mean, interval, float(2 * stats.t.sf(abs(mean) / error, freedom)))

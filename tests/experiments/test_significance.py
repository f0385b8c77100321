import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import f1_score

from crepe_kim.experiments.significance import (
    Answers,
    accuracy_difference,
    difference_over_folds,
    difference_over_rows,
    micro_f1_difference,
    paired_design_effect,
    paired_difference,
)

TEN_FOLDS = [20] * 10  # the rows of each


@pytest.mark.parametrize(("fixed", "broken"), [(121, 64), (3, 9), (5, 5), (1, 0), (0, 40)])
def test_mcnemars_test_is_scipys_exact_binomial_test(fixed, broken):
    found = accuracy_difference(fixed, broken, 3_000)
    assert found.p_value == pytest.approx(stats.binomtest(fixed, fixed + broken).pvalue)
    assert found.interval[0] < found.value == (fixed - broken) / 3_000 < found.interval[1]


def test_models_that_never_differ():
    value, (low, high), p_value = accuracy_difference(0, 0, 100)
    assert (value, p_value, low) == (0, 1, -high)
    counts = np.array([[1, 2], [0, 3]])
    assert micro_f1_difference(counts, counts) == (0, (0, 0), 1)
    assert (
        difference_over_folds(np.zeros((2, 5)), [9] * 5).p_value
        == difference_over_rows(np.zeros((2, 5))).p_value
        == 1
    )


@pytest.mark.parametrize("rows", [60, 2_000])
def test_the_interval_covers_the_true_difference_as_often_as_it_claims(rows):
    draws = np.random.default_rng(0).multinomial(rows, [0.08, 0.03, 0.89], 1_000)
    intervals = [accuracy_difference(fixed, broken, rows).interval for fixed, broken, _ in draws]
    assert 0.93 < np.mean([low < 0.05 < high for low, high in intervals]) < 0.98


@pytest.mark.parametrize("count", [3, 8, 40])
def test_groups_that_fare_alike_raise_few_false_alarms(count):
    """Each model suits some groups better, and over all groups they are equally good."""
    rng, alarms = np.random.default_rng(0), []
    for _ in range(200):
        groups = rng.integers(count, size=400)
        old, new = (rng.random(400) < rng.random(count)[groups] for _ in range(2))
        effect = paired_design_effect(1.0 * new - old, np.arange(400), groups)
        counts = np.array([(new & ~old).sum(), (old & ~new).sum(), 400])
        both = (np.column_stack([right, np.full(400, 2)]) for right in (old, new))
        found = [accuracy_difference(*counts / divisor) for divisor in (1, effect)]
        found.append(micro_f1_difference(*both, effect))
        alarms.append([result.p_value < 0.05 for result in found])
    as_if_unrelated, *allowed_for = np.mean(alarms, axis=0)
    assert as_if_unrelated > 0.15
    assert max(allowed_for) < 0.08


def test_the_bootstrap_agrees_with_scipys():
    rng = np.random.default_rng(0)
    truth = rng.random((400, 6)) < 0.3
    given = [truth ^ (rng.random(truth.shape) < errors) for errors in (0.1, 0.09)]
    counts = [np.column_stack([(own & truth).sum(1), own.sum(1) + truth.sum(1)]) for own in given]
    found = micro_f1_difference(*counts)
    old, new = (f1_score(truth, own, average="micro") for own in given)
    assert found.value == pytest.approx(new - old)

    def difference(right_old, all_old, right_new, all_new, axis):
        return 2 * (
            right_new.sum(axis) / all_new.sum(axis) - right_old.sum(axis) / all_old.sum(axis)
        )

    np.random.seed(0)  # noqa: NPY002, since SciPy renamed its own argument
    expected = stats.bootstrap(np.hstack(counts).T, difference, paired=True, method="percentile")
    assert found.interval == pytest.approx(tuple(expected.confidence_interval), abs=0.002)
    drawn = expected.bootstrap_distribution
    assert found.p_value == pytest.approx(2 * min(np.mean(drawn < 0), np.mean(drawn > 0)), abs=0.02)


def test_the_t_tests_are_scipys_with_a_wider_variance():
    differences = np.random.default_rng(0).normal(0.3, size=(1, 10))
    plain = stats.ttest_1samp(differences[0], 0)
    assert difference_over_rows(differences).p_value == pytest.approx(plain.pvalue)
    corrected = plain.statistic / np.sqrt(1 + 10 / 9)
    assert difference_over_folds(differences, TEN_FOLDS).p_value == pytest.approx(
        2 * stats.t.sf(abs(corrected), 9)
    )


def test_overlapping_folds_raise_few_false_alarms():
    """Two nearest-mean learners read different features, which are equally good or not."""
    rng = np.random.default_rng(0)
    signs = np.resize([1, -1], (10, 20))[..., None]  # [folds, rows, 1]

    def scores(signal):
        features = signal * signs + rng.normal(size=(10, 20, 30))
        sums = (signs * features).sum(axis=1)
        directions = sums.sum(axis=0) - sums  # each fold learns from the others
        return ((signs * features * directions[:, None]).sum(axis=2) > 0).mean(axis=1)

    equal = np.array([scores(0.1) - scores(0.1) for _ in range(1_000)])
    assert np.mean(stats.ttest_1samp(equal, 0, axis=1).pvalue < 0.05) > 0.07
    assert (
        np.mean([difference_over_folds(found[None], TEN_FOLDS).p_value < 0.05 for found in equal])
        < 0.05
    )
    better = [
        difference_over_folds((scores(0.25) - scores(0.1))[None], TEN_FOLDS).p_value
        for _ in range(100)
    ]
    assert np.median(better) < 0.05


def test_a_tiny_fold_neither_hides_a_difference_nor_makes_one():
    def folds(*counts):
        """Each fold has so many rows right, and so many wrong."""
        return [[Answers([["a"]] * (n + m), [["a"]] * n + [["b"]] * m) for n, m in counts]]

    old = folds(*[(400, 100)] * 5, (4, 0))
    better = folds(*[(420 + n, 80 - n) for n in range(5)], (0, 4))
    assert paired_difference(old, better).p_value < 0.05

    old = folds((400, 100), (400, 100), *[(0, 2)] * 8)
    no_better = folds((390, 110), (394, 106), *[(2, 0)] * 8)
    assert paired_difference(old, no_better).p_value > 0.9


@pytest.mark.parametrize("rows", [[570, 7, 7], [300, 150, 60, 20, 7]])
def test_unequal_folds_raise_few_false_alarms_if_each_is_one_author(rows):
    """An author suits one model by chance, however many rows they wrote."""
    differences = np.random.default_rng(0).normal(size=(500, 1, len(rows)))
    assert (
        np.mean([difference_over_folds(found, rows).p_value < 0.05 for found in differences]) < 0.05
    )


def test_lucky_seeds_raise_few_false_alarms_on_one_test_set():
    rng = np.random.default_rng(0)

    def marks():
        ease = rng.normal(size=500) + rng.normal(1, 0.15, size=(3, 1))  # of the row, and the seed
        return (ease + rng.normal(size=(3, 500)) > 0).astype(float)

    equal = [marks() - marks() for _ in range(500)]
    assert np.mean([stats.ttest_1samp(found.mean(0), 0).pvalue < 0.05 for found in equal]) > 0.1
    assert np.mean([difference_over_rows(found).p_value < 0.05 for found in equal]) < 0.08


def test_a_t_tests_interval_is_scipys_and_holds_zero_just_if_p_is_not_small():
    rng = np.random.default_rng(0)
    differences = rng.normal(0.02, 0.1, (1, 50))
    plain = stats.ttest_1samp(differences[0], 0).confidence_interval()
    assert difference_over_rows(differences).interval == pytest.approx(tuple(plain))
    cases = [rng.normal(0.02, 0.02, (2, 10)) for _ in range(50)]
    found = [difference_over_folds(case, TEN_FOLDS) for case in cases]
    found += [difference_over_folds(np.full((1, folds), 0.1), [9] * folds) for folds in (2, 10)]
    verdicts = {(p_value < 0.05, low <= 0 <= high) for _, (low, high), p_value in found}
    assert verdicts == {(True, False), (False, True)}

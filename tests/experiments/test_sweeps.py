import json
import statistics

import pytest
import tiny
from mean_network import mean_of_words

from crepe_kim import InputError, NgramClassifier, sweep
from crepe_kim.experiments import fold_runs

ROWS = tiny.rows(90)


def test_values_share_folds_and_a_further_value_costs_only_its_own_fits(tmp_path, monkeypatch):
    fits, run_fold = [], fold_runs.run_fold

    def watched(classifier, fold, *others, **options):
        fits.append((classifier.learning_rate, fold.test.texts))
        return run_fold(classifier, fold, *others, **options)

    monkeypatch.setattr(fold_runs, "run_fold", watched)
    classifier = tiny.plain_kim(validation_fraction=0.0)
    options = {"folds": 2, "seeds": 1, "out": tmp_path}
    before = sweep(classifier, *ROWS, {"learning_rate": [1e-7, 0.05]}, **options)
    found = sweep(classifier, *ROWS, {"learning_rate": [1e-7, 0.05, 1e-8]}, **options)
    rates, folds = zip(*fits, strict=True)
    assert rates == (1e-7, 0.05, 1e-7, 0.05, 1e-8, 1e-8)
    assert folds[0] == folds[1] == folds[4] != folds[2] == folds[3] == folds[5]

    untrained, trained, also_untrained = found.results
    assert before.results == [untrained, trained]
    assert (untrained.p_value, also_untrained.p_value) == (None, 1)
    assert trained.mean > 0.9 > 0.6 > untrained.mean
    assert trained.runs == 2
    assert trained.std == pytest.approx(statistics.stdev(trained.scores), rel=0.05)
    assert trained.overlap_note is None  # some rows are copies, but they share a fold
    assert json.loads((tmp_path / "sweep-learning_rate.json").read_bytes()) == found.to_dict()
    assert (
        f"| 0.05 | {100 * trained.mean:.1f} ± " in (tmp_path / "sweep-learning_rate.md").read_text()
    )
    written = {path.suffix for path in tmp_path.glob("sweep-*")}
    assert written == {".json", ".md", ".tex", ".png"}


def test_the_table_counts_a_fold_by_its_rows():
    texts, labels = tiny.rows(60)
    groups = [max(row, 45) for row in range(60)]  # one author wrote most
    classifier = NgramClassifier(validation_fraction=0, min_confidence=0.4)
    found = sweep(
        classifier, texts, labels, {"min_groups": [1, 2]}, groups=groups, folds=3, seeds=1
    )
    result = found.results[0]
    _, score, alone, *_ = found.table().rows[0]
    assert score == f"{100 * result.mean:.1f} ± {100 * result.std:.1f}"
    assert alone == f"{100 * result.mean_alone:.1f} ± {100 * result.std_alone:.1f}"
    assert abs(result.mean_alone - statistics.fmean(result.scores_alone)) > 0.01


@pytest.mark.filterwarnings("ignore:mean_of_words gives NaN")
def test_networks_are_compared_on_a_test_set():
    networks = {"network": [None, mean_of_words]}
    found = sweep(tiny.plain_kim(epochs=1), *ROWS, networks, seeds=1, test_data=tiny.rows(seed=1))
    stock, own = found.results
    assert [row[0] for row in found.table().rows] == ["none", "mean_of_words"]
    assert (found.test, own.runs, own.std) == ("t-test over rows and seeds", 1, None)
    assert own.mean != stock.mean
    assert 0 < own.p_value < 1
    assert " of the 48 rows had a relative" in found.remarks()[1]


@pytest.mark.parametrize(
    ("vary", "options", "cause"),
    [
        ({"l2": [0, 1], "dropout": [0, 0.1]}, {}, "varies one setting"),
        ({"dropout": [0.1]}, {}, "two or more"),
        ({"dropout": [0.1, 2]}, {}, "dropout cannot be 2"),
        ({"drop_out": [0.1, 0.2]}, {}, "did you mean dropout"),
        ({"verbose": [0, 1]}, {}, "does not change the model"),
        ({"network": [None, "missing.py:build"]}, {}, "names no Python file"),
        ({"l2": [0, 1]}, {"folds": 2, "test_data": ROWS}, "keep one"),
    ],
)
def test_mistakes_are_found_before_the_first_fit(monkeypatch, vary, options, cause):
    monkeypatch.setattr(fold_runs, "run_fold", None)
    with pytest.raises(InputError, match=cause):
        sweep(tiny.plain_kim(), *ROWS, vary, **options)

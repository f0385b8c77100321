import json
import statistics
from dataclasses import replace

import numpy as np
import pytest
import tiny
from mean_network import mean_of_words
from sklearn.dummy import DummyClassifier

from crepe_kim import Benchmark, InputError, NgramClassifier, plot_sweeps, replicate, sweep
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
    assert written == {".json", ".md", ".tex", ".png", ".pdf"}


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
    assert [row[0] for row in found.table().rows] == ["stock", "mean_of_words"]
    assert (found.test, own.runs, own.std) == ("t-test over rows and seeds", 1, None)
    assert own.mean != stock.mean
    assert 0 < own.p_value < 1
    [note] = found.remarks()
    assert " of the 48 rows had a relative" in note and "% (mean_of_words)" in note
    assert "With mean_of_words, the network does not carry out activation," in found.caption
    assert "With one seed, the test ignores" in found.caption


def test_named_values_label_the_table_and_the_figure():
    names = [
        "Words that two groups share, as in $the \\default$",
        "Words that two groups share, or one",
    ]
    models = [NgramClassifier(validation_fraction=0, min_groups=least) for least in (2, 1)]
    found = sweep(
        models[0], *ROWS, {"model": dict(zip(names, models, strict=True))}, folds=2, seeds=1
    )
    assert [row[0] for row in found.table().rows] == names
    figure = plot_sweeps({"one": found, "other": found})
    figure.draw_without_rendering()
    labels = [label.get_text().replace("\n", " ") for label in figure.axes[0].get_yticklabels()]
    assert labels == names


def test_unnamed_models_have_short_rows_and_their_settings_in_the_caption():
    first = NgramClassifier(validation_fraction=0, min_groups=1)
    models = [first, NgramClassifier(validation_fraction=0, min_groups=3, max_ngrams=123_456)]
    found = sweep(first, *ROWS, {"model": [*models, DummyClassifier()]}, folds=2, seeds=1)
    names = [row[0] for row in found.table().rows]
    assert names == ["ngrams, min_groups=1", "ngrams 2", "DummyClassifier()"]
    assert f"ngrams 2: {found.results[1].value}." in found.caption
    assert "max_ngrams=123456" in found.caption


def test_a_learning_curve_trains_on_nested_samples_and_tests_on_the_same_rows(monkeypatch):
    folds = []
    run_fold = fold_runs.run_fold

    def watched(classifier, fold, *others, **options):
        folds.append(fold)
        return run_fold(classifier, fold, *others, **options)

    monkeypatch.setattr(fold_runs, "run_fold", watched)
    classifier = NgramClassifier(validation_fraction=0, min_groups=1)
    test = tiny.rows(60, seed=1)
    found = sweep(classifier, *ROWS, {"rows": [3, 9, 90]}, seeds=5, test_data=test)
    few, more, every, other_few, *_ = (set(fold.train.positions) for fold in folds)
    assert few < more < every and few != other_few
    assert np.bincount(folds[1].train.targets).tolist() == [3, 3, 3]
    assert all(fold.test.texts == test[0] for fold in folds)
    assert folds[0].is_related_test_row.sum() < folds[2].is_related_test_row.sum()

    least, _, most = found.results
    low, high = most.interval
    assert 0 < low < most.difference == pytest.approx(most.mean - least.mean)
    assert found.table().rows[2][-3] == f"{100 * low:+.1f} to {100 * high:+.1f}"
    assert "one seed" not in found.caption
    assert found.remarks() == [f"With 90 rows: {most.overlap_note}"]
    [axes] = found.plot().axes
    assert axes.get_xscale() == "log"
    assert axes.lines[0].get_xydata().tolist() == [[x.value, x.mean] for x in found.results]

    # Over any other number, several data sets show their change from the first value.
    other = replace(found, setting="filters")
    [axes] = plot_sweeps({"one": other, "other": other}).axes
    assert axes.lines[1].get_ydata()[[0, 2]].tolist() == [0, 100 * most.difference]
    assert axes.collections[1].get_paths()[0].vertices[:, 1].max() >= 100 * high


def test_sweep_and_replicate_count_the_same_test_rows_as_trained_on():
    passage = (
        "we wrote to you last week about the parcel that never came to our door in the old town"
    )
    train = [*ROWS[0], f"{passage} cat"], [*ROWS[1], "animal"]
    test = [ROWS[0][0], f"Re: {passage} dog", "a brand new fig"], ["animal", "animal", "fruit"]
    swept = sweep(NgramClassifier(), *train, {"min_groups": [1, 2]}, seeds=1, test_data=test)
    [cell] = replicate("kim", Benchmark.from_rows("mail", train, test), estimator="ngrams")
    assert cell.overlap["seen_rows"] == swept.results[0].overlap["seen_rows"] == 2


@pytest.mark.parametrize(
    ("vary", "options", "cause"),
    [
        ({"l2": [0, 1], "dropout": [0, 0.1]}, {}, "varies one setting"),
        ({"dropout": [0.1]}, {}, "two or more"),
        ({"dropout": [0.1, 2]}, {}, "dropout cannot be 2"),
        ({"drop_out": [0.1, 0.2]}, {}, "did you mean dropout"),
        ({"rows": [10, 90]}, {}, "rows cannot be 90; give a whole number from 3"),
        ({"network__units": [8, 16]}, {}, "name one with --network"),
        ({"verbose": [0, 1]}, {}, "does not change the model"),
        ({"network": [None, "missing.py:build"]}, {}, "names no Python file"),
        ({"l2": [0, 1]}, {"folds": 2, "test_data": ROWS}, "keep one"),
    ],
)
def test_mistakes_are_found_before_the_first_fit(monkeypatch, vary, options, cause):
    monkeypatch.setattr(fold_runs, "run_fold", None)
    with pytest.raises(InputError, match=cause):
        sweep(tiny.plain_kim(), *ROWS, vary, **options)

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
import tiny
from mean_network import mean_of_words

from crepe_kim import InputError, KimClassifier, read_results, replicate, results_table
from crepe_kim.classifiers.loading import CLASSIFIERS
from crepe_kim.classifiers.presets import PRESETS
from crepe_kim.datasets.benchmarks import Benchmark, Split
from crepe_kim.experiments import cells, replication
from crepe_kim.experiments.folds import FoldResult
from crepe_kim.experiments.protocols import cell_settings
from crepe_kim.experiments.results import CellResult
from crepe_kim.experiments.significance import Answers
from crepe_kim.reports.evaluation import evaluate_labels
from crepe_kim.text.thesaurus import Thesaurus

TRAIN = Split(*tiny.rows())
TEST = Split(["Unseen cat", "Unseen red", "Unseen fig"], ["animal", "colour", "fruit"])


@pytest.fixture(autouse=True)
def checksums(monkeypatch):
    """Made-up benchmarks stand in for the real ones."""
    checksums = {"train": "abc"}

    def load_benchmark(name, train_file):
        return Benchmark(name, TRAIN, None, None if name == "mr" else TEST, dict(checksums), None)

    monkeypatch.setattr(replication, "load_benchmark", load_benchmark)
    return checksums


@pytest.fixture
def fits(monkeypatch):
    """Trains no classifier, but notes each. Only an own network knows more than "animal"."""
    fits = []

    def run_fold(classifier, fold, run_dir):
        fits.append(classifier)
        if run_dir is not None:
            run_dir.mkdir()
        labels = fold.test[1]
        given = labels if classifier.network else ["animal"] * len(labels)
        test = evaluate_labels(labels, given, list(tiny.CUES))
        answers = Answers(*([[label] for label in found] for found in (labels, given)))
        return FoldResult(test, 1, {"loss": [1.0]}, 0.0, answers, 0, test.labels)

    monkeypatch.setattr(cells, "run_fold", run_fold)
    return fits


def test_every_fold_starts_untrained_embeddings_included(tmp_path, monkeypatch):
    words = [word for cues in tiny.CUES.values() for word in cues]
    matrix = tiny.write_vectors(tmp_path / "vectors.txt", words)
    states, train = [], KimClassifier.train

    def untouched(classifier):
        table = classifier.model_.get_layer("embedding").get_weights()[0]
        rows = table[classifier.encoder_([" ".join(words)]).numpy()[0]]
        output = classifier.model_.get_layer("logits").get_weights()[0]
        return np.array_equal(rows, matrix), not output.any()

    def watched(classifier, data, **options):
        states.append(untouched(classifier))
        train(classifier, data, **options)
        states.append(untouched(classifier))

    monkeypatch.setattr(KimClassifier, "train", watched)
    settings = {"epochs": 1, "batch_size": 8, "filter_widths": (1,), "max_folds": 2}
    (result,) = replicate("kim", "mr", "non-static", vectors=tmp_path / "vectors.txt", **settings)
    assert states == [(True, True), (False, False)] * 2
    assert (len(result.folds), result.total_folds, result.published) == (2, 10, 81.5)


def test_a_stopped_run_continues_where_it_was(tmp_path, fits):
    (stopped,) = replicate("kim", "mr", "rand", out=tmp_path, max_folds=4)
    assert read_results(tmp_path) == [stopped]
    (whole,) = replicate("kim", "mr", "rand", out=tmp_path, verbose=1, engine="plain")
    assert [fit.random_state for fit in fits] == list(range(10))
    assert whole.folds[:4] == stopped.folds
    assert read_results(tmp_path) == [whole]
    assert whole.accuracy == pytest.approx(100 / 3, abs=1)
    assert whole.conditions["departures"] == {}


def test_other_settings_data_or_vectors_are_never_mixed_in(tmp_path, fits, checksums):
    vectors = tmp_path / "vectors.txt"

    def run(**settings):
        return replicate("kim", "trec", "static", out=tmp_path, vectors=vectors, **settings)[0]

    tiny.write_vectors(vectors, tiny.FILLERS)
    run()
    assert run(stopping_patience=5).conditions["departures"] == {"stopping_patience": 5}
    run(random_state=1)
    checksums["train"] = "def"
    run()
    tiny.write_vectors(vectors, [*tiny.FILLERS, "cat"])
    run()
    run(epochs=25, filter_widths=[3, 4, 5])  # the paper's own values
    assert len(fits) == len(read_results(tmp_path)) == 5


def test_another_network_never_gets_the_stock_ones_record(tmp_path, fits):
    class Subclass(KimClassifier):
        @classmethod
        def build_network(cls, architecture, **start):
            return mean_of_words(
                architecture["num_classes"], np.zeros(architecture["embedding_shape"])
            )

    def run(model="kim", **settings):
        return replicate(model, "mr", "rand", out=tmp_path, **settings)[0]

    stock, own, _ = run(), run(network=mean_of_words), run(Subclass, max_folds=1)
    assert run(network=mean_of_words) == own
    assert (len(fits), len(read_results(tmp_path))) == (21, 3)
    assert (own.accuracy, own.settings["network"]) == (100, "mean_of_words")
    assert stock.p_value(own) < 0.001
    assert stock.p_value(stock) == 1


def test_more_seeds_add_runs_on_the_same_folds(tmp_path, fits):
    replicate("kim", "mr", "rand", out=tmp_path)
    (cell,) = replicate("kim", "mr", "rand", out=tmp_path, seeds=2)
    assert [fit.random_state for fit in fits] == list(range(20))
    first, second = cell.answers()
    assert (cell.seeds, first) == (2, second)
    assert results_table([cell]).rows[0][-2:] == ["10/10", 2]


def test_a_benchmark_of_ones_own_comes_from_files(tmp_path, fits):
    for name, rows in ("trec", TRAIN), ("test", TEST):
        lines = map(",".join, [("text", "label"), *zip(*rows, strict=True)])
        (tmp_path / f"{name}.csv").write_text("\n".join(lines))
    file = tmp_path / "trec.csv"
    benchmarks = [file, Benchmark.from_files(file, tmp_path / "test.csv")]
    folded, split = replicate("kim", benchmarks, "rand", out=tmp_path / "out", max_folds=1)
    assert (folded.total_folds, split.total_folds, split.folds[0]["rows"]) == (10, 1, 3)
    assert (folded.dataset, folded.published) == ("trec.csv", None)
    assert len(read_results(tmp_path / "out")) == 2
    assert Benchmark.from_rows("trec", TRAIN).name == "trec-own"


def test_the_same_command_still_finds_each_recorded_cell(monkeypatch):
    folder = Path(__file__).parents[2] / "data" / "results"
    for cell in read_results(folder):
        known = cell.conditions
        benchmark = Benchmark(cell.dataset, TRAIN, None, TEST, known["data"], cell.substitute)
        given = {"vectors": cell.vectors} if cell.vectors else {}
        settings = cell_settings(
            cell.model, cell.dataset, cell.variant, given | known["departures"]
        )
        classifier = CLASSIFIERS[cell.model].from_preset("paper", **settings)
        sums = classifier.from_preset("paper").checksums() | {"vectors": known["vectors"]}
        monkeypatch.setattr(classifier, "checksums", sums.copy)
        now = cells.Cell(classifier, benchmark, cell.variant, folder)
        assert (folder / f"{now.result.name}.json").exists()
        now._require_same_settings(folder, cell.settings)


def test_a_setting_added_later_at_its_neutral_value_invalidates_nothing(
    tmp_path, fits, monkeypatch
):
    @dataclass(kw_only=True, eq=False, repr=False)
    class Later(KimClassifier):
        novelty: bool = True

    before = replicate("kim", "trec", "rand", out=tmp_path)
    monkeypatch.setitem(CLASSIFIERS, "kim", Later)
    monkeypatch.setitem(PRESETS["kim"]["paper"], "novelty", False)
    assert replicate("kim", "trec", "rand", out=tmp_path) == before
    assert len(fits) == 1
    replicate("kim", "trec", "rand", out=tmp_path, novelty=True)
    assert len(fits) == 2


def test_folds_from_before_a_correction_of_the_preset_are_refused(tmp_path, fits, monkeypatch):
    weights = {"class_weight": {0: 2.0}}  # JSON changes its key, which is no other setting
    before = replicate("kim", "trec", "rand", out=tmp_path, **weights)
    assert replicate("kim", "trec", "rand", out=tmp_path, **weights)[0].folds == before[0].folds
    monkeypatch.setitem(PRESETS["kim"]["paper"], "max_norm", 1.5)
    with pytest.raises(InputError, match=r"ran with max_norm=3\.0, not 1\.5"):
        replicate("kim", "trec", "rand", out=tmp_path, **weights)


def test_folds_that_predate_kims_own_dropout_are_refused(tmp_path, fits):
    (result,) = replicate("kim", "trec", "rand", out=tmp_path)
    del result.settings["inverted_dropout"]
    result.write(tmp_path)
    with pytest.raises(InputError, match="ran with inverted_dropout=True"):
        replicate("kim", "trec", "rand", out=tmp_path)


def test_a_results_name_is_stable():
    conditions = {"seed": 0, "departures": {}}
    assert CellResult("kim", "mr", "rand", 10, conditions, {}).name == "kim-mr-rand-40c09147f8"


def test_kims_protocol_takes_words_from_every_part_and_keeps_case_for_trec(fits):
    replicate("kim", ["trec", "sst2"], "rand")
    assert [(fit.tokenizer, fit.lowercase) for fit in fits] == [("kim", False), ("sst", True)]
    assert "Unseen" in fits[0].vocabulary
    assert "unseen" in fits[1].vocabulary


def test_the_thesaurus_touches_training_rows_only(tmp_path, monkeypatch):
    (tmp_path / "words.dat").write_text("UTF-8\nold|1\n(adj)|aged\n")
    augmented, prepare, splits = set(), CLASSIFIERS["crepe"].prepare, []
    monkeypatch.setattr(Thesaurus, "augment", lambda _, text, rng: augmented.add(text) or text)
    monkeypatch.setattr(
        CLASSIFIERS["crepe"], "prepare", lambda *args: splits.append(prepare(*args)) or splits[0]
    )
    crepe = tiny.crepe(thesaurus=tmp_path / "words.dat", validation_fraction=0.25, engine="plain")
    replicate("crepe", "ag_news", "small-thesaurus", out=tmp_path / "out", **crepe.get_params())
    assert augmented == set(splits[0].train.texts) != set(TRAIN.texts)
    assert [path.suffix for path in (tmp_path / "out").glob("[!.]*")] == [".json"]


@pytest.mark.parametrize(
    ("arguments", "settings", "cause"),
    [
        (("kim", "ag_news"), {}, "dataset cannot be"),
        (("kim", "mr"), {}, "needs pretrained vectors"),
        (("kim", "mr"), {"vectors": "missing.txt"}, "no vector file"),
        (("kim", "mr", "rand"), {"random_state": None}, "repeatable"),
        (("kim", None, "rand"), {"train_file": "mine.txt"}, "one data set"),
        (
            ("crepe", "ag_news", ["small", "small-thesaurus"]),
            {"thesaurus": "missing.dat"},
            "Cannot read the thesaurus",
        ),
    ],
)
def test_every_cell_is_checked_before_the_first_one_trains(fits, arguments, settings, cause):
    with pytest.raises(InputError, match=cause):
        replicate(*arguments, **settings)
    assert fits == []


def test_a_damaged_or_newer_result_is_refused(tmp_path):
    for content, cause in [('{"model": "ki', "not a whole result"), ('{"version": 9}', "newer")]:
        (tmp_path / "kim-mr-rand-0.json").write_text(content)
        with pytest.raises(InputError, match=cause):
            read_results(tmp_path)


def test_a_cells_evaluation_pools_its_folds():
    folds = [{"labels": ["a", "b"], "confusion": c} for c in ([[3, 1], [0, 2]], [[1, 0], [2, 1]])]
    pooled = CellResult("kim", "mr", "rand", 2, {}, {}, folds=folds).evaluation()
    assert (pooled.confusion, pooled.accuracy) == ([[4, 1], [2, 3]], 0.7)

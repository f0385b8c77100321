import os
import pickle
import platform
import shutil
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pytest
import tiny
from mean_network import mean_of_words
from sklearn.model_selection import StratifiedKFold

from crepe_kim import InputError, KimClassifier, __version__, read_results, replicate, results_table
from crepe_kim.classifiers.loading import classifier_class
from crepe_kim.classifiers.presets import PRESETS
from crepe_kim.datasets.benchmarks import Benchmark, Split, load_benchmark
from crepe_kim.experiments import fold_runs, replication
from crepe_kim.experiments.results import CellResult
from crepe_kim.experiments.runner import Runner
from crepe_kim.experiments.significance import Answers
from crepe_kim.reports.evaluation import evaluate_labels
from crepe_kim.text.thesaurus import Thesaurus
from crepe_kim.training.cnn.fitter import CnnFitter
from crepe_kim.training.devices import usable_threads

TRAIN_CNN = CnnFitter.train
RESULTS = Path(__file__).parents[2] / "data" / "results"
TRAIN = Split(*tiny.rows())
TEST = Split(["Unseen cat", "Unseen red", "Unseen fig"], ["animal", "colour", "fruit"])


@pytest.fixture(autouse=True)
def checksums(monkeypatch):
    """Made-up benchmarks stand in for the real ones."""
    checksums = {"train": "abc"}

    def made_up(name, train_file):
        train = TRAIN if checksums["train"] == "abc" else Split(*tiny.rows(seed=1))
        return Benchmark(name, train, None, None if name == "mr" else TEST, dict(checksums), None)

    monkeypatch.setattr(replication, "load_benchmark", made_up)
    return checksums


@pytest.fixture
def fits(monkeypatch):
    """Trains no classifier, but notes each. Only an own network knows more than "animal"."""
    fits = []

    def run_fold(classifier, fold, run_dir, probabilities):
        fits.append(classifier)
        if run_dir is not None:
            run_dir.mkdir(parents=True)
        labels = fold.test.labels.tolist()
        given = labels if classifier.network else ["animal"] * len(labels)
        test = evaluate_labels(labels, given, list(tiny.CUES))
        answers = Answers(*([[label] for label in found] for found in (labels, given)))
        seed = classifier.random_state
        return fold_runs.FoldResult(test, 1, {"loss": [1.0]}, 0.0, answers, seed, test.labels, {})

    monkeypatch.setattr(fold_runs, "run_fold", run_fold)
    return fits


def test_every_fold_starts_untrained_embeddings_included(tmp_path, monkeypatch):
    words = [word for cues in tiny.CUES.values() for word in cues]
    matrix = tiny.write_vectors(tmp_path / "vectors.txt", words)
    states = []

    def untouched(cnn):
        table = cnn.model.get_layer("embedding").get_weights()[0]
        rows = table[cnn.encoder([" ".join(words)]).numpy()[0]]
        output = cnn.model.get_layer("logits").get_weights()[0]
        return np.array_equal(rows, matrix), not output.any()

    def watched(fitter, cnn, *arguments, **options):
        states.append(untouched(cnn))
        states.append(untouched(cnn := TRAIN_CNN(fitter, cnn, *arguments, **options)))
        return cnn

    monkeypatch.setattr(CnnFitter, "train", watched)
    settings = {"epochs": 1, "batch_size": 8, "filter_widths": (1,), "max_folds": 2}
    settings |= {"vectors": tmp_path / "vectors.txt", "scale_vectors": False}
    (result,) = replicate("kim", "mr", "non-static", **settings)
    assert states == [(True, True), (False, False)] * 2
    assert (len(result.folds), result.total_folds, result.published) == (2, 10, 81.5)
    run = result.folds[0]
    assert (run["engine"], run["threads"]) == ("fast", usable_threads())
    assert run["instruction_set"].startswith(platform.machine())
    assert 0 < run["cpu_seconds"] <= run["seconds"] * os.cpu_count() + 1


def test_vectors_that_stand_in_for_word2vec_are_scaled_over_the_benchmarks_words(tmp_path, fits):
    path = tmp_path / "vectors.txt"
    matrix = tiny.write_vectors(path, tiny.FILLERS)
    path.write_text(path.read_text() + "unused" + " 99" * 8 + "\n")
    options = {"vectors": path, "out": tmp_path / "out"}
    rand, scaled = replicate("kim", "trec", ["rand", "static"], **options)
    same_rand, plain = replicate("kim", "trec", ["rand", "static"], scale_vectors=False, **options)
    assert same_rand == rand
    assert scaled.name != plain.name
    assert scaled.conditions == plain.conditions | {"vector_deviation": 0.1443}
    assert "vectors.txt scaled to a deviation" in results_table([scaled]).caption

    in_a_worker = pickle.loads(pickle.dumps(fits[1].vectors))
    expected = matrix / matrix.std() * 0.25 / np.sqrt(3)
    np.testing.assert_allclose(in_a_worker.lookup(tiny.FILLERS)[0], expected, rtol=1e-3)
    assert in_a_worker.checksum == fits[1].vectors.checksum != plain.conditions["vectors"]
    assert fits[2].vectors == path


def test_word2vec_itself_is_not_scaled(tmp_path, fits):
    path = tmp_path / "any-name.txt"
    words = ["</s>", "in", "for", "that", "is", "on", "##", "The", "with", "said", "cat"]
    path.write_text("".join(word + " 0.5 -0.5" * 150 + "\n" for word in words))
    (cell,) = replicate("kim", "trec", "static", vectors=path)
    assert (cell.has_scaled_vectors, fits[0].vectors) == (False, path)


def test_a_record_names_the_version_that_ran_whatever_was_installed(tmp_path, monkeypatch):
    (stale := tmp_path / "crepe_kim-0.0.1.dist-info").mkdir()
    (stale / "METADATA").write_text("Name: crepe_kim\nVersion: 0.0.1\n")
    monkeypatch.syspath_prepend(tmp_path)
    (cell,) = replicate("kim", "trec", estimator="ngrams")
    assert cell.folds[0]["versions"]["crepe_kim"] == __version__


def test_a_stopped_run_continues_where_it_was(tmp_path, fits):
    (stopped,) = replicate("kim", "mr", "rand", out=tmp_path, max_folds=4)
    assert read_results(tmp_path) == [stopped]
    (whole,) = replicate("kim", "mr", "rand", out=tmp_path, verbose=1, engine="plain")
    assert [one.random_state for one in fits] == list(range(10))
    assert whole.folds[:4] == stopped.folds
    assert read_results(tmp_path) == [whole]
    assert whole.accuracy == pytest.approx(100 / 3, abs=1)
    assert whole.conditions["departures"] == {}


def test_each_run_is_kept_as_it_ends_and_only_in_its_cell(tmp_path, fits, monkeypatch):
    run_fold = fold_runs.run_fold

    def killed_in_the_third(*arguments, **options):
        if len(fits) == 2:
            raise KeyboardInterrupt
        return run_fold(*arguments, **options)

    monkeypatch.setattr(fold_runs, "run_fold", killed_in_the_third)
    with pytest.raises(KeyboardInterrupt):
        replicate("kim", "mr", "rand", out=tmp_path)
    [cell] = read_results(tmp_path)
    assert [run["fold"] for run in cell.folds] == [1, 2]
    assert [path.stem for path in tmp_path.rglob("*")] == [cell.name]


def test_the_paper_preset_repeats_the_first_epochs_of_its_record(real):
    real("**/TREC.train")
    cells = read_results(RESULTS)
    [recorded] = [cell for cell in cells if (cell.dataset, cell.variant) == ("trec", "rand")]
    [repeated] = replicate("kim", load_benchmark("trec"), "rand", epochs=2)
    then, now = recorded.folds[0], repeated.folds[0]
    # Another processor rounds differently, and a record's name for one does not tell them apart.
    for name, curve in then["history"].items():
        assert now["history"][name] == pytest.approx(curve[:2], abs=0.005)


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

    unfinished = run(Subclass, max_folds=1)
    table = results_table([own, stock, unfinished], against=stock)
    tested = [row[3:6] for row in table.rows]
    low, high = own.difference(stock).interval
    assert 0 < low < 2 / 3 < high
    assert tested[0] == ["+66.7", f"{100 * low:+.1f} to {100 * high:+.1f}", "<0.001"]
    assert tested[1:] == [["-"] * 3] * 2
    assert "With one seed" in table.caption
    assert results_table([own, stock], against="rand").rows[0][3] == "+66.7"
    namesake = replace(stock, conditions=stock.conditions | {"data": {"another file": "0"}})
    assert results_table([namesake, own, stock], against="rand").rows[1][3] == "+66.7"
    with pytest.raises(InputError, match="several rows of rand"):
        results_table([own, unfinished], against="rand")
    with pytest.raises(InputError, match="names no row"):
        results_table([own, stock], against="static")


def test_a_record_and_its_caption_name_what_a_network_lacks(tmp_path, fits, monkeypatch):
    run_fold = fold_runs.run_fold

    def without_a_cap(*arguments, **options):
        return replace(run_fold(*arguments, **options), lacking=["max_norm"])

    monkeypatch.setattr(fold_runs, "run_fold", without_a_cap)
    replicate("kim", "trec", "rand", out=tmp_path, network=mean_of_words)
    assert "does not carry out max_norm" in results_table(read_results(tmp_path)).caption


def test_more_seeds_add_runs_on_the_same_folds(tmp_path, fits):
    replicate("kim", "mr", "rand", out=tmp_path)
    (cell,) = replicate("kim", "mr", "rand", out=tmp_path, seeds=2)
    assert [one.random_state for one in fits] == list(range(20))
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


def test_every_record_opens_and_the_same_command_still_finds_it(tmp_path, fits, monkeypatch):
    folder = shutil.copytree(RESULTS, tmp_path / "results")
    cells = read_results(folder)
    assert len(cells) == len([*folder.glob("kim-*.json"), *folder.glob("crepe-*.json")]) > 30
    assert len(results_table(cells).rows) == len(cells)
    for cell in cells:
        assert cell.evaluation().rows == sum(np.sum(run["confusion"]) for run in cell.folds)
        for run in cell.folds:
            if "answers" in run:
                assert Answers.unpack(run["answers"]).score == pytest.approx(run["accuracy"])

        known, model = cell.conditions, classifier_class(cell.model)
        test = TEST if cell.total_folds == 1 else None
        benchmark = Benchmark(cell.dataset, TRAIN, None, test, known["data"], cell.substitute)
        given = {"random_state": known["seed"], **known["departures"]}
        given |= {"vectors": cell.vectors} if cell.vectors else {}
        sums = model.from_preset("paper").checksums() | {"vectors": known["vectors"]}
        with monkeypatch.context() as patch:  # the vectors' file is not here
            patch.setattr(model, "checksums", lambda classifier, sums=sums: sums)
            patch.setattr(replication, "has_stand_in", lambda classifier: True)
            patch.setattr(replication, "scaled_vectors", lambda classifier: classifier.vectors)
            options = {"out": folder, "max_folds": cell.finished_folds}
            options |= {"scale_vectors": cell.has_scaled_vectors}
            options |= {"estimator" if cell.variant == "ngrams" else "variants": cell.variant}
            assert replicate(cell.model, benchmark, **options, **given) == [cell]
    assert fits == []


def test_the_papers_folds_are_scikit_learns_and_part_copies(monkeypatch):
    texts, labels = (2 * column for column in TRAIN)
    planned = []
    monkeypatch.setattr(Runner, "run_all", lambda _, runs: planned.extend(x.fit for x in runs))
    for preset in "paper", "default":
        replicate("kim", Benchmark.from_rows("twice", (texts, labels)), "rand", preset=preset)
    expected = StratifiedKFold(10, shuffle=True, random_state=0).split(texts, labels)
    assert [run.fold.test.positions.tolist() for run in planned] == 2 * [
        x.tolist() for _, x in expected
    ]
    assert all(set(run.fold.test.texts) & set(run.fold.train.texts) for run in planned)
    assert not any(run.classifier.group_copies for run in planned)  # nor do the validation rows


@pytest.mark.parametrize(
    ("dataset", "options", "schedule", "departs"),
    [
        ("ag_news", {}, (5_000, 15_000), False),
        ("yahoo_answers", {}, (10_000, 30_000), False),
        ("amazon_review_full", {}, (30_000, 90_000), False),
        ("amazon_review_polarity", {}, (30_000, 90_000), False),
        ("yahoo_answers", {"steps_per_epoch": 5_000}, (5_000, 30_000), True),
        ("yahoo_answers", {"preset": "adam"}, (None, 30_000), True),
    ],
)
def test_crepes_schedule_follows_the_benchmark(fits, dataset, options, schedule, departs):
    (result,) = replicate("crepe", dataset, "small", **options)
    assert (fits[0].steps_per_epoch, fits[0].halving_steps) == schedule
    assert bool(result.conditions["departures"]) == departs


def test_a_setting_added_later_at_its_neutral_value_invalidates_nothing(
    tmp_path, fits, monkeypatch
):
    @dataclass(kw_only=True, eq=False, repr=False)
    class Later(KimClassifier):
        novelty: bool = True

    before = replicate("kim", "trec", "rand", out=tmp_path)
    monkeypatch.setattr("crepe_kim.classifiers.kim.KimClassifier", Later)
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


def test_a_results_name_is_stable():
    conditions = {"seed": 0, "departures": {}}
    assert CellResult("kim", "mr", "rand", 10, conditions, {}).name == "kim-mr-rand-40c09147f8"


def test_kims_protocol_takes_words_from_every_part_and_keeps_case_for_trec(fits):
    replicate("kim", ["trec", "sst2"], "rand")
    assert [(one.tokenizer, one.lowercase) for one in fits] == [("kim", False), ("sst", True)]
    assert "Unseen" in fits[0].vocabulary
    assert "unseen" in fits[1].vocabulary


def test_the_thesaurus_touches_training_rows_only(tmp_path, monkeypatch):
    (tmp_path / "words.dat").write_text("UTF-8\nold|1\n(adj)|aged\n")
    augmented, splits = set(), []
    monkeypatch.setattr(Thesaurus, "augment", lambda _, text, rng: augmented.add(text) or text)
    monkeypatch.setattr(
        CnnFitter,
        "train",
        lambda *args, **options: splits.append(args[2]) or TRAIN_CNN(*args, **options),
    )
    crepe = tiny.crepe(thesaurus=tmp_path / "words.dat", validation_fraction=0.25, engine="plain")
    replicate("crepe", "ag_news", "small-thesaurus", out=tmp_path / "out", **crepe.get_params())
    assert augmented == set(splits[0].train.texts) != set(TRAIN.texts)
    assert not list(tmp_path.glob("out/**/*.npz"))  # the checkpoint has gone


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
    for content, cause in [('{"model": "ki', "is damaged"), ('{"version": 9}', "newer")]:
        (tmp_path / "kim-mr-rand-0.json").write_text(content)
        with pytest.raises(InputError, match=cause):
            read_results(tmp_path)


def test_a_cells_evaluation_pools_its_folds():
    folds = [{"labels": ["a", "b"], "confusion": c} for c in ([[3, 1], [0, 2]], [[1, 0], [2, 1]])]
    pooled = CellResult("kim", "mr", "rand", 2, {}, {}, folds=folds).evaluation()
    assert (pooled.confusion, pooled.accuracy) == ([[4, 1], [2, 3]], 0.7)

"""Cells of the papers' tables, under the papers' protocols."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cache, partial
from numbers import Integral
from typing import Any, NamedTuple, cast

from sklearn.base import BaseEstimator, clone

from crepe_kim.classifiers.base import TextClassifier
from crepe_kim.classifiers.loading import classifier_class
from crepe_kim.datasets.benchmarks import Benchmark, load_benchmark
from crepe_kim.errors import InputError, require_choice
from crepe_kim.experiments.estimators import as_classifier
from crepe_kim.experiments.fold_runs import FoldResult, FoldRun
from crepe_kim.experiments.parallel import Workers
from crepe_kim.experiments.protocols import (
    DATASETS,
    KIM_FOLDS,
    PUBLISHED,
    VARIANTS,
    benchmark_folds,
    cell_settings,
    corpus_vocabulary,
    default_variants,
    is_papers,
    row_name,
)
from crepe_kim.experiments.results import CellResult, run_record
from crepe_kim.experiments.runner import Run, Runner
from crepe_kim.experiments.store import Json, Store
from crepe_kim.experiments.vector_scale import KIM_DEVIATION, has_stand_in, scaled_vectors
from crepe_kim.formats.folders import check_outside_models
from crepe_kim.storage import StrPath
from crepe_kim.training.rows.data import TrainingData
from crepe_kim.training.settings import KimSettings
from crepe_kim.training.settings.identity import differences, shaping_values

Dataset = StrPath | Benchmark


class Entry(NamedTuple):
    """The `classifier` of a cell, and the `usual` one from which its departures are counted."""

    classifier: TextClassifier
    usual: TextClassifier


@dataclass(frozen=True, eq=False)
class CellRun(Run[Json]):
    """A `fit` on the fold with this `number`, whose result is kept in the record of its `cell`."""

    fit: FoldRun
    number: int
    cell: CellResult

    def find(self, store: Store) -> Json | None:
        return self.cell.run_of(self.fit.seed)

    def task(self, store: Store, workers: Workers) -> Callable[[], Json]:
        return partial(_fit_and_record, self.fit.task(store, workers), self.number)

    def keep(self, store: Store, result: Json) -> None:
        self.cell.add(result, store)
        if self.fit.is_long and store.folder is not None:
            store.drop_checkpoint(self.fit.checksum)

    def describe(self, result: Json) -> str:
        score = result.get("micro_f1", result["accuracy"])
        return f"{self.fit.title[0].upper()}{self.fit.title[1:]}: {score:.1%}"


def _fit_and_record(fit: Callable[[], FoldResult], number: int) -> Json:
    return run_record(fit(), number)


def replicate(
    model: str | type[TextClassifier],
    datasets: Dataset | Sequence[Dataset] | None = None,
    variants: Sequence[str] | None = None,
    *,
    estimator: str | BaseEstimator | None = None,
    out: StrPath | None = None,
    preset: str | None = None,
    train_file: StrPath | None = None,
    scale_vectors: bool = True,
    max_folds: int | None = None,
    seeds: int = 1,
    jobs: int = 1,
    scheduler: str | None = None,
    **settings: Any,
) -> list[CellResult]:
    """Run cells of a paper's table. A cell is one variant of the model on one data set.

    Args:
        model: Whose table: "kim" or "crepe", or a subclass of either classifier.
        datasets: The paper's benchmarks by name, labelled files, or `Benchmark`s of your own. By
            default, all of the paper's.
        variants: Rows of the table, such as "static". By default, the paper's main ones.
        estimator: What to run in place of that paper's model: "kim", "crepe", "ngrams", or any
            scikit-learn estimator that takes raw texts.
        out: A folder that gets each run as it ends. A run that is there is never made again.
        preset: The named settings to start from. By default, those of the model's paper.
        train_file: Stands in for the official training file of the one benchmark that is named.
        scale_vectors: Whether Kim's table scales any `vectors` but GoogleNews's word2vec, so that
            those of the benchmark's words have the deviation of his ±0.25.
        max_folds: Run only so many of each cell's folds.
        seeds: How many times to fit each fold, each time with another seed for the weights.
        jobs: How many processes fit at once; -1 for every core.
        scheduler: The address of a Dask cluster to fit on.
        **settings: They override the preset's, and are recorded as departures from the paper.

    Returns:
        A result for each cell, with every run that `out` holds of it.
    """
    check_outside_models(out)
    runner = Runner(Store(out), Workers(jobs, scheduler))
    paper = _paper_of(model)
    _check_count("max_folds", max_folds)
    _check_count("seeds", seeds)
    chosen = _chosen_datasets(paper, datasets, train_file)

    # Every cell is checked before the first one trains.
    entrant = model if estimator is None else estimator
    columns = []
    for dataset in chosen:
        name = dataset if isinstance(dataset, str) else dataset.name
        columns.append(_entries(entrant, paper, name, variants, preset, settings))
    for column in columns:
        for entry in column.values():
            _check_classifier(entry.classifier)

    cells = []
    with ExitStack() as locks:
        # One of the paper's data sets at a time is in memory. Its cells' folds run side by side.
        for dataset, column in zip(chosen, columns, strict=True):
            if isinstance(dataset, str):
                dataset = load_benchmark(dataset, train_file=train_file)
            folds_of = cache(partial(benchmark_folds, dataset))
            runs = []
            for variant, entry in column.items():
                cell = _new_cell(entry, paper, dataset, variant)
                if scale_vectors and paper == "kim" and has_stand_in(entry.classifier):
                    cell.conditions["vector_deviation"] = KIM_DEVIATION
                locks.enter_context(runner.store.lock(cell.name))
                cell = _as_recorded(cell, entry.classifier, runner.store)
                cells.append(cell)
                folds = folds_of(cell.conditions["seed"])
                runs += _runs_of(cell, entry.classifier, dataset, folds, seeds, max_folds)
            runner.run_all(runs)
    return cells


def _paper_of(model: object) -> str:
    """Return the name of the paper that a `model`, which is a name or a class, comes from."""
    if isinstance(model, str):
        paper = model
    elif isinstance(model, type) and issubclass(model, TextClassifier):
        paper = model.kind
    else:
        paper = repr(model)
    require_choice("model", paper, PUBLISHED)
    return paper


def _check_count(name: str, count: int | None) -> None:
    if count is not None and count < 1:
        raise InputError(f"{name} cannot be {count}; use one or more.")


def _check_classifier(classifier: TextClassifier) -> None:
    classifier.check_settings()
    if not isinstance(classifier.random_state, Integral):
        raise InputError("A replication is repeatable; give random_state a number.")
    classifier.checksums()  # finds the vectors, the thesaurus and the network


def _distinct(chosen: Any) -> list[Any]:
    """Return one item, or a sequence of them, as a list without repeats."""
    if isinstance(chosen, str) or not isinstance(chosen, Sequence):
        return [chosen]
    return [item for position, item in enumerate(chosen) if item not in chosen[:position]]


def _chosen_datasets(
    paper: str, datasets: Dataset | Sequence[Dataset] | None, train_file: StrPath | None
) -> list[str | Benchmark]:
    """Read the user's own files now. The paper's benchmarks stay names until their turn."""
    chosen: list[str | Benchmark] = []
    for dataset in _distinct(datasets or DATASETS[paper]):
        if isinstance(dataset, Benchmark):
            chosen.append(dataset)
        elif is_papers(paper, dataset):
            chosen.append(str(dataset))
        else:
            chosen.append(Benchmark.from_files(dataset))
    if train_file is not None and (len(chosen) > 1 or not isinstance(chosen[0], str)):
        raise InputError(
            "A substitute training file fits one data set of the paper; name it with --dataset, "
            "or for a benchmark of your own give --dataset FILE alone."
        )
    return chosen


def _entries(
    model: Any, paper: str, dataset: str, variants: Any, preset: str | None, given: dict[str, Any]
) -> dict[str, Entry]:
    """Return the entries that a `model` gets for one `dataset`, by the name of their table row."""
    if isinstance(model, str):
        model = classifier_class(model)
    if not (isinstance(model, type) and issubclass(model, TextClassifier)):
        if variants or preset:
            raise InputError("An estimator has its own settings; leave out variants and preset.")
        return _estimator_entry(model, given)

    kind = model.kind
    usual_preset = "paper" if kind in PUBLISHED else "default"
    preset = preset or usual_preset
    entries = {}
    for variant in _distinct(variants or default_variants(kind)):
        require_choice("variant", variant, VARIANTS[kind])
        changes = cell_settings(kind, dataset, variant, given, preset)
        classifier = model.from_preset(preset, **changes)
        usual = model.from_preset(usual_preset, **cell_settings(kind, dataset, variant))
        entries[row_name(paper, kind, variant)] = Entry(classifier, usual)
    return entries


def _estimator_entry(estimator: Any, given: dict[str, Any]) -> dict[str, Entry]:
    """Return the single entry of an `estimator` that has its settings already, by its name."""
    classifier = clone(as_classifier(estimator))
    name = classifier.kind if classifier.kind in VARIANTS else classifier.variant_in_use
    as_papers = {"group_copies": False}
    classifier.set_params(**as_papers | given)
    return {name: Entry(classifier, type(classifier)(**as_papers))}


def _new_cell(entry: Entry, paper: str, benchmark: Benchmark, variant: str) -> CellResult:
    """Describe a cell that has no runs yet."""
    classifier = entry.classifier
    values = shaping_values(classifier)
    usual = shaping_values(entry.usual)
    seed = values.pop("random_state")
    conditions = {
        "seed": seed,
        "departures": {name: value for name, value in values.items() if value != usual[name]},
        "data": benchmark.checksums,
        "vectors": None,  # every record has it
        **classifier.checksums(),
    }
    settings = classifier.portable_settings()
    if "network" in conditions and settings["network"] is None:  # a subclass builds it
        settings["network"] = type(classifier).__name__
    return CellResult(
        model=paper,
        dataset=benchmark.name,
        variant=variant,
        total_folds=1 if benchmark.test else KIM_FOLDS,
        conditions=conditions,
        settings=settings,
        vectors=settings.get("vectors"),
        substitute=benchmark.substitute,
    )


def _as_recorded(cell: CellResult, classifier: TextClassifier, store: Store) -> CellResult:
    """Return the `store`'s record of a new `cell`, with its runs, or else the cell itself."""
    recorded = store.read(cell.name, CellResult.from_record)
    if recorded is None:
        return cell
    # A record's name tells departures from the preset apart, but not a corrected preset.
    values = shaping_values(classifier)
    del values["random_state"]
    shared = values.keys() & recorded.settings.keys()
    changed = shared.intersection(differences(recorded.settings, values))
    if changed:
        name = min(changed)
        raise InputError(
            f"{store.path_of(cell.name)} ran with {name}={recorded.settings[name]}, not "
            f"{values[name]}; move it away or choose another folder."
        )
    return recorded


def _runs_of(
    cell: CellResult,
    classifier: TextClassifier,
    benchmark: Benchmark,
    folds: list[TrainingData],
    seeds: int,
    max_folds: int | None,
) -> list[CellRun]:
    """List a `cell`'s runs. Each has its own seed: 0 to 9 for ten folds, then 10 to 19."""
    first_seed = cell.conditions["seed"]
    settings = classifier.get_params(deep=False)
    if "vocabulary" in settings and settings["vocabulary"] is None:
        classifier.set_params(vocabulary=corpus_vocabulary(benchmark, classifier.word_rules))
    if cell.has_scaled_vectors:
        classifier.set_params(vectors=scaled_vectors(cast(KimSettings, classifier)))

    runs = []
    for repeat in range(seeds):
        for position, fold in enumerate(folds[:max_folds]):
            seed = first_seed + repeat * len(folds) + position
            title = f"{cell.dataset} {cell.variant}, fold {position + 1}, seed {seed}"
            fit = FoldRun(title, classifier, fold, seed, is_long=len(folds) == 1)
            runs.append(CellRun(fit, position + 1, cell))
    return runs

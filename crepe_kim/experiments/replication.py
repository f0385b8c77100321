"""Cells of the papers' tables, under the papers' protocols."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from itertools import chain
from numbers import Integral
from operator import itemgetter
from pathlib import Path
from typing import Any, NamedTuple

from sklearn.base import BaseEstimator, clone

from crepe_kim.classifiers.base import TextClassifier
from crepe_kim.classifiers.loading import classifier_class
from crepe_kim.datasets.benchmarks import Benchmark, load_benchmark
from crepe_kim.errors import InputError, require_choice
from crepe_kim.experiments.estimators import as_classifier
from crepe_kim.experiments.parallel import Workers
from crepe_kim.experiments.protocols import (
    DATASETS,
    KIM_FOLDS,
    PUBLISHED,
    VARIANTS,
    benchmark_folds,
    cell_settings,
    corpus_vocabulary,
    is_papers,
)
from crepe_kim.experiments.results import CellResult, read_result
from crepe_kim.experiments.runs import FoldResult, Run, run_all
from crepe_kim.storage import StrPath, locked
from crepe_kim.training.settings.identity import differences, shaping_values

DEFAULT_VARIANTS = {"crepe": ["small", "large"]}  # any other model runs all of its own

Dataset = StrPath | Benchmark


class Entry(NamedTuple):
    """The `classifier` of a cell, and the `usual` one from which its departures are counted."""

    classifier: TextClassifier
    usual: TextClassifier


def replicate(
    model: str | type[TextClassifier],
    datasets: Dataset | Sequence[Dataset] | None = None,
    variants: Sequence[str] | None = None,
    *,
    estimator: str | BaseEstimator | None = None,
    out: StrPath | None = None,
    preset: str | None = None,
    train_file: StrPath | None = None,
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
        max_folds: Run only so many of each cell's folds.
        seeds: How many times to fit each fold, each time with another seed for the weights.
        jobs: How many processes fit at once; -1 for every core.
        scheduler: The address of a Dask cluster to fit on.
        **settings: They override the preset's, and are recorded as departures from the paper.

    Returns:
        A result for each cell, with every run that `out` holds of it.
    """
    workers, paper = Workers(jobs, scheduler), model if isinstance(model, str) else _kind_of(model)
    require_choice("model", paper, PUBLISHED)
    for name, count in {"max_folds": max_folds, "seeds": seeds}.items():
        if count is not None and count < 1:
            raise InputError(f"{name} cannot be {count}; use one or more.")
    chosen = [_resolved(paper, dataset) for dataset in _listed(datasets or DATASETS[paper])]
    if train_file is not None and (len(chosen) > 1 or not isinstance(chosen[0], str)):
        raise InputError(
            "A substitute training file fits one data set of the paper; name it with --dataset, "
            "or for a benchmark of your own give --dataset FILE alone."
        )
    # Every cell is checked before the first one trains.
    entrant = model if estimator is None else estimator
    names = [dataset if isinstance(dataset, str) else dataset.name for dataset in chosen]
    classifiers = [dict(_entries(entrant, paper, x, variants, preset, settings)) for x in names]
    for classifier, _ in chain.from_iterable(row.values() for row in classifiers):
        classifier.check_settings()
        if not isinstance(classifier.random_state, Integral):
            raise InputError("A replication is repeatable; give random_state a number.")
        classifier.checksums()  # finds the vectors, the thesaurus and the network

    folder = None if out is None else Path(out).expanduser()
    results = []
    with ExitStack() as locks:
        # One of the paper's data sets at a time is in memory. Its cells' folds run side by side.
        for dataset, row in zip(chosen, classifiers, strict=True):
            if isinstance(dataset, str):
                dataset = load_benchmark(dataset, train_file=train_file)
            cells: dict[Run, tuple[CellResult, int]] = {}
            for variant, entry in row.items():
                cell = _open_cell(entry, paper, dataset, variant, folder, locks)
                runs = _pending_runs(cell, entry.classifier, dataset, seeds, max_folds)
                cells |= {run: (cell, number) for run, number in runs.items()}
                results.append(cell)
            for run, result in run_all([*cells], workers, folder):
                cell, number = cells[run]
                cell.folds = sorted([*cell.folds, _record(result, number)], key=itemgetter("seed"))
                if folder is not None:
                    cell.write(folder)
    return results


def _kind_of(model: object) -> str:
    """Return the kind of one of our classes, or else what to call the `model` in a refusal."""
    if isinstance(model, type) and issubclass(model, TextClassifier):
        return model.kind
    return repr(model)


def _listed(chosen: Any) -> list[Any]:
    items = [chosen] if isinstance(chosen, str) or not isinstance(chosen, Sequence) else chosen
    return [item for position, item in enumerate(items) if item not in items[:position]]


def _resolved(kind: str, dataset: Dataset) -> str | Benchmark:
    """Keep a name of the paper's as a name, and read a file."""
    if isinstance(dataset, Benchmark):
        return dataset
    return str(dataset) if is_papers(kind, dataset) else Benchmark.from_files(dataset)


def _entries(
    model: Any, paper: str, dataset: str, variants: Any, preset: str | None, given: dict[str, Any]
) -> Iterator[tuple[str, Entry]]:
    """Yield the name and the entry of each row that a `model` gets in the `paper`'s table."""
    model = classifier_class(model) if isinstance(model, str) else model
    if not (isinstance(model, type) and issubclass(model, TextClassifier)):
        if variants or preset:
            raise InputError("An estimator has its own settings; leave out variants and preset.")
        own, usual = clone(as_classifier(model)), {"group_copies": False}
        name = own.kind if own.kind in VARIANTS else own.variant_in_use
        yield name, Entry(own.set_params(**usual | given), type(own)(group_copies=False))
        return
    kind, start = model.kind, "paper" if model.kind in PUBLISHED else "default"
    for variant in _listed(variants or DEFAULT_VARIANTS.get(kind, VARIANTS[kind])):
        require_choice("variant", variant, VARIANTS[kind])
        changed = cell_settings(kind, dataset, variant, given, preset or start)
        papers = model.from_preset(start, **cell_settings(kind, dataset, variant))
        name = variant if kind in (paper, variant) else f"{kind}-{variant}"
        yield name, Entry(model.from_preset(preset or start, **changed), papers)


def _open_cell(
    entry: Entry, paper: str, benchmark: Benchmark, variant: str, out: Path | None, locks: ExitStack
) -> CellResult:
    """Describe a cell, keep other commands out of it, and read the runs that `out` has of it."""
    classifier, papers = entry.classifier, shaping_values(entry.usual)
    settings, values = classifier.portable_settings(), shaping_values(classifier)
    conditions = {
        "seed": values.pop("random_state"),
        "departures": {name: value for name, value in values.items() if value != papers[name]},
        "data": benchmark.checksums,
        "vectors": None,  # every record has it
        **classifier.checksums(),
    }
    if "network" in conditions and settings["network"] is None:
        settings["network"] = type(classifier).__name__
    names = paper, benchmark.name, variant, 1 if benchmark.test else KIM_FOLDS
    cell = CellResult(*names, conditions, settings, settings.get("vectors"), benchmark.substitute)
    if out is not None:
        locks.enter_context(locked(out / cell.name))
        if (path := out / f"{cell.name}.json").exists():
            cell = read_result(path)
            # A file's name tells departures from the preset apart, but not a corrected preset.
            shared = values.keys() & cell.settings.keys()
            for name in sorted(shared.intersection(differences(cell.settings, values))):
                raise InputError(
                    f"{path} ran with {name}={cell.settings[name]}, not {values[name]}; move it "
                    "away or choose another folder."
                )
    return cell


def _pending_runs(
    cell: CellResult, classifier: TextClassifier, benchmark: Benchmark, seeds: int, most: int | None
) -> dict[Run, int]:
    """Give each run its fold's number. Seeds rise through the folds, and through them again."""
    first, done = cell.conditions["seed"], {record["seed"] for record in cell.folds}
    folds, runs = benchmark_folds(benchmark, first), {}
    if vars(classifier).get("vocabulary", ()) is None:
        classifier.set_params(vocabulary=corpus_vocabulary(benchmark, classifier.word_rules))
    for seed, (number, fold) in enumerate([*enumerate(folds, 1)] * seeds, first):
        if seed not in done and number <= (most or number):
            title = f"{cell.dataset} {cell.variant}, fold {number}, seed {seed}"
            runs[Run(title, classifier, fold, seed, is_long=len(folds) == 1)] = number
    return runs


def _record(result: FoldResult, fold: int) -> dict[str, Any]:
    scores, curves, alone = result.test.to_dict(), result.history.items(), result.answers_alone
    kept = "accuracy", "micro_f1", "macro_f1", "labels", "confusion"
    overlap = "rows", "seen_rows", "unseen_accuracy", "unseen_micro_f1"
    return {
        "fold": fold,
        "seed": result.seed,
        **{name: scores[name] for name in kept + overlap if name in scores},
        "best_epoch": result.best_epoch,
        "history": {
            name: [round(x, 4) for x in xs] for name, xs in curves if name != "learning_rate"
        },
        "seconds": round(result.seconds, 1),
        **result.provenance,
        "answers": result.answers.pack(),
        **({"accuracy_alone": alone.right.mean(), "answers_alone": alone.pack()} if alone else {}),
    }

"""Cells of the papers' tables, under the papers' protocols."""

from collections.abc import Sequence
from contextlib import ExitStack
from numbers import Integral
from pathlib import Path
from typing import Any

from crepe_kim.classifiers.base import TextClassifier
from crepe_kim.classifiers.loading import CLASSIFIERS
from crepe_kim.datasets.benchmarks import Benchmark, load_benchmark
from crepe_kim.errors import InputError, require_choice
from crepe_kim.experiments.cells import Cell
from crepe_kim.experiments.parallel import Workers
from crepe_kim.experiments.protocols import cell_settings
from crepe_kim.experiments.published import DATASETS, PUBLISHED, is_papers
from crepe_kim.experiments.results import CellResult
from crepe_kim.storage import StrPath
from crepe_kim.text.thesaurus import Thesaurus

DEFAULT_VARIANTS = {"kim": tuple(PUBLISHED["kim"]), "crepe": ("small", "large")}

Dataset = StrPath | Benchmark


def replicate(
    model: str | type[TextClassifier],
    datasets: Dataset | Sequence[Dataset] | None = None,
    variants: Sequence[str] | None = None,
    *,
    out: StrPath | None = None,
    preset: str = "paper",
    train_file: StrPath | None = None,
    max_folds: int | None = None,
    seeds: int = 1,
    jobs: int = 1,
    scheduler: str | None = None,
    **settings: Any,
) -> list[CellResult]:
    """Run cells of a paper's table. A cell is one variant of the model on one data set.

    Args:
        model: "kim", "crepe", or a subclass of either classifier.
        datasets: The paper's benchmarks by name, labelled files, or `Benchmark`s of your own. By
            default, all of the paper's.
        variants: Rows of the table, such as "static". By default, the paper's main ones.
        out: A folder that gets each run as it ends. A run that is there is never made again.
        preset: The named settings to start from.
        train_file: Stands in for the official training file of the one benchmark that is named.
        max_folds: Run only so many of each cell's folds.
        seeds: How many times to fit each fold, each time with another seed for the weights.
        jobs: How many processes fit at once; -1 for every core.
        scheduler: The address of a Dask cluster to fit on.
        **settings: They override the preset's, and are recorded as departures from the paper.

    Returns:
        A result for each cell, with every run that `out` holds of it.
    """
    if not (isinstance(model, type) and issubclass(model, TextClassifier)):
        require_choice("model", model, CLASSIFIERS)
        model = CLASSIFIERS[model]
    workers, kind = Workers(jobs, scheduler), model.kind
    for name, count in {"max_folds": max_folds, "seeds": seeds}.items():
        if count is not None and count < 1:
            raise InputError(f"{name} cannot be {count}; use one or more.")
    chosen = [_found(kind, dataset) for dataset in _listed(datasets or DATASETS[kind])]
    if train_file is not None and (len(chosen) > 1 or not isinstance(chosen[0], str)):
        raise InputError(
            "A substitute training file fits one data set of the paper; name it with --dataset, "
            "or for a benchmark of your own give --dataset FILE alone."
        )
    variants = _listed(variants or DEFAULT_VARIANTS[kind])
    for variant in variants:
        require_choice("variant", variant, PUBLISHED[kind])
    # Every cell is checked before the first one trains.
    classifiers = [
        {variant: _classifier(model, dataset, variant, preset, settings) for variant in variants}
        for dataset in chosen
    ]

    folder = None if out is None else Path(out).expanduser()
    results = []
    with ExitStack() as locks:
        # One of the paper's data sets at a time is in memory. Its cells' folds run side by side.
        for dataset, row in zip(chosen, classifiers, strict=True):
            if isinstance(dataset, str):
                dataset = load_benchmark(dataset, train_file=train_file)
            cells = [Cell(classifier, dataset, name, folder) for name, classifier in row.items()]
            for cell in cells:
                locks.enter_context(cell.opened())
            pending = [(cell, run) for cell in cells for run in cell.pending(seeds, max_folds)]
            tasks = (cell.task(run, local=scheduler is None) for cell, run in pending)
            for position, record in workers.as_finished(tasks) if pending else ():
                pending[position][0].add(record)
            results += [cell.result for cell in cells]
    return results


def _listed(chosen: Any) -> list[Any]:
    items = [chosen] if isinstance(chosen, str) or not isinstance(chosen, Sequence) else chosen
    return [item for position, item in enumerate(items) if item not in items[:position]]


def _found(kind: str, dataset: Dataset) -> str | Benchmark:
    """A name of the paper's stays a name, and a file is read."""
    if isinstance(dataset, Benchmark):
        return dataset
    return str(dataset) if is_papers(kind, dataset) else Benchmark.from_files(dataset)


def _classifier(
    model: type[TextClassifier],
    dataset: str | Benchmark,
    variant: str,
    preset: str,
    given: dict[str, Any],
) -> TextClassifier:
    name = dataset if isinstance(dataset, str) else dataset.name
    classifier = model.from_preset(preset, **cell_settings(model.kind, name, variant, given))
    classifier.check_settings()
    if not isinstance(classifier.random_state, Integral):
        raise InputError("A replication is repeatable; give random_state a number.")
    if classifier.thesaurus is not None:
        Thesaurus.read(classifier.thesaurus)
    classifier.checksums()  # finds the vectors and the network
    return classifier

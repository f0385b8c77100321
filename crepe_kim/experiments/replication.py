"""Cells of the papers' tables, under the papers' protocols."""

from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from crepe_kim.classifiers.base import TextClassifier
from crepe_kim.classifiers.loading import CLASSIFIERS
from crepe_kim.datasets.benchmarks import load_benchmark
from crepe_kim.datasets.vectors import load_vectors
from crepe_kim.errors import InputError, require_choice
from crepe_kim.experiments.cells import Cell
from crepe_kim.experiments.parallel import as_finished, check_workers
from crepe_kim.experiments.protocols import cell_settings
from crepe_kim.experiments.published import DATASETS, PUBLISHED
from crepe_kim.experiments.results import CellResult
from crepe_kim.storage import StrPath
from crepe_kim.text.thesaurus import Thesaurus

DEFAULT_VARIANTS = {"kim": tuple(PUBLISHED["kim"]), "crepe": ("small", "large")}


def replicate(
    model: str,
    datasets: Sequence[str] | None = None,
    variants: Sequence[str] | None = None,
    *,
    out: StrPath | None = None,
    preset: str = "paper",
    train_file: StrPath | None = None,
    max_folds: int | None = None,
    jobs: int = 1,
    scheduler: str | None = None,
    **settings: Any,
) -> list[CellResult]:
    """Run the chosen cells, or all. Each fold is written to `out` at once, and is never run twice.

    `settings` override the preset's, and are recorded as departures from the paper.
    """
    require_choice("model", model, CLASSIFIERS)
    check_workers(jobs, scheduler)
    datasets = _names("dataset", datasets or DATASETS[model], DATASETS[model])
    variants = _names("variant", variants or DEFAULT_VARIANTS[model], tuple(PUBLISHED[model]))
    if train_file is not None and len(datasets) > 1:
        raise InputError("A substitute training file fits one data set; name it with --dataset.")
    if max_folds is not None and max_folds < 1:
        raise InputError(f"max_folds cannot be {max_folds}; use one or more.")
    # Every cell is checked before the first one trains.
    classifiers = {
        (dataset, variant): _classifier(model, dataset, variant, preset, settings)
        for dataset in datasets
        for variant in variants
    }
    folder = None if out is None else Path(out)
    results = []
    with ExitStack() as locks:
        # One data set at a time is in memory. Its cells' folds run side by side.
        for dataset in datasets:
            benchmark = load_benchmark(dataset, train_file=train_file)
            cells = [Cell(classifiers[dataset, name], benchmark, name, folder) for name in variants]
            for cell in cells:
                locks.enter_context(cell.opened())
            pending = [(cell, number) for cell in cells for number in cell.pending(max_folds)]
            tasks = (cell.task(number, local=scheduler is None) for cell, number in pending)
            for position, record in as_finished(tasks, jobs, scheduler) if pending else ():
                pending[position][0].add(record)
            results += [cell.result for cell in cells]
    return results


def _names(what: str, chosen: Sequence[str], allowed: Sequence[str]) -> list[str]:
    names = [chosen] if isinstance(chosen, str) else list(dict.fromkeys(chosen))
    for name in names:
        require_choice(what, name, allowed)
    return names


def _classifier(
    model: str, dataset: str, variant: str, preset: str, overrides: dict[str, Any]
) -> TextClassifier:
    settings = cell_settings(model, dataset, variant) | overrides
    if variant == "rand":
        settings["vectors"] = None
    if model == "crepe" and "thesaurus" not in variant:
        settings["thesaurus"] = None
    classifier = CLASSIFIERS[model].from_preset(preset, **settings)
    classifier.check_settings()
    if classifier.random_state is None:
        raise InputError("A replication is repeatable; give random_state a number.")
    if (vectors := getattr(classifier, "vectors", None)) is not None:
        load_vectors(vectors)
    if classifier.thesaurus is not None:
        Thesaurus.read(classifier.thesaurus)
    return classifier

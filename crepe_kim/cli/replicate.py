"""crepe-kim replicate"""

import statistics
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

import crepe_kim
from crepe_kim.classifiers.presets import PRESETS
from crepe_kim.cli.options import (
    FileOptions,
    RunFolder,
    Seeds,
    SettingOptions,
    TableOptions,
    WorkerOptions,
)
from crepe_kim.cli.terminal import note, say_json
from crepe_kim.errors import InputError, require_choice

if TYPE_CHECKING:
    from crepe_kim.experiments.results import CellResult


def replicate(
    paper: Annotated[str, Argument(metavar="kim|crepe", help="Whose table.")],
    *,
    model: Annotated[
        str | None, Option(metavar="NAME", help="kim, crepe or ngrams, in place of the paper's.")
    ] = None,
    datasets: Annotated[
        list[str] | None,
        Option("--dataset", metavar="NAME", help="Such as mr, or your own file. Repeatable."),
    ] = None,
    variants: Annotated[
        list[str] | None, Option("--variant", metavar="NAME", help="Such as rand. Repeatable.")
    ] = None,
    out: RunFolder = None,
    train_file: Annotated[
        Path | None, Option("--train", metavar="FILE", help="Instead of the official training set.")
    ] = None,
    test_file: Annotated[
        Path | None, Option("--test", metavar="FILE", help="The test rows for your own file.")
    ] = None,
    unscaled_vectors: Annotated[
        bool, Option("--unscaled-vectors", help="Do not scale --vectors to word2vec's size.")
    ] = False,
    max_folds: Annotated[
        int | None, Option(min=1, metavar="N", help="Run only the first folds of each data set.")
    ] = None,
    seeds: Seeds = 1,
    against: Annotated[
        str | None, Option(metavar="VARIANT", help="Test the other rows against this one.")
    ] = None,
    preset: Annotated[
        str | None, Option(metavar="NAME", help="In place of paper: default or (Crepe) adam.")
    ] = None,
    workers: WorkerOptions,
    setting_options: SettingOptions,
    file_options: FileOptions,
    output: TableOptions,
) -> None:
    """Run a paper's experiments, and show its numbers beside ours."""
    from crepe_kim.experiments.protocols import (
        PUBLISHED,
        VARIANTS,
        default_variants,
        is_papers,
        row_name,
    )
    from crepe_kim.experiments.result_tables import results_table

    require_choice("The model", paper, PUBLISHED)
    model = model or paper
    require_choice("--model", model, PRESETS)
    if preset is None:
        preset = "paper" if model in PUBLISHED else "default"
    require_choice("--preset", preset, PRESETS[model])
    own_files = [dataset for dataset in datasets or [] if not is_papers(paper, dataset)]
    for variant in variants or []:
        require_choice("--variant", variant, VARIANTS[model])
    if against is not None:
        rows = variants or default_variants(model)
        require_choice("--against", against, rows)
        if len(set(rows)) == 1:
            raise InputError(
                "--against tests this command's variants against one of them, and it has no other; "
                "add a --variant, or compare networks with sweep --vary network=FILE.py:FUNCTION."
            )
        against = row_name(paper, model, against)
    if train_file is not None and not train_file.expanduser().exists():
        raise InputError(f"{train_file} does not exist; check the path after --train.")
    if test_file is not None and len(own_files) != 1:
        raise InputError("--test goes with one training file of your own; give --dataset FILE.")
    options = file_options.for_reader()
    by_file = {file: crepe_kim.Benchmark.from_files(file, test_file, options) for file in own_files}
    benchmarks = [by_file.get(dataset, dataset) for dataset in datasets or []]

    settings = {"verbose": workers.verbose} | setting_options.settings(model)
    clash = settings.keys() & {"variant", "size"}
    if clash:
        raise InputError(f"{clash.pop()} names a row of the table; choose it with --variant.")
    note(f"Model {model}, preset {preset}, variant {', '.join(variants or ['as in the paper'])}.")
    with workers.running(out):
        cells = crepe_kim.replicate(
            paper,
            benchmarks,
            variants,
            estimator=model,
            out=out,
            preset=preset,
            train_file=train_file,
            scale_vectors=not unscaled_vectors,
            max_folds=max_folds,
            seeds=seeds,
            **asdict(workers),
            **settings,
        )
    if output.as_json:
        say_json({"cells": [_as_json(cell) for cell in cells]})
    else:
        output.show("Test accuracy in percent:", results_table(cells, against), _all_remarks(cells))


def _all_remarks(cells: list["CellResult"]) -> list[str]:
    """Return each remark once, with the table's rows that it is about."""
    from crepe_kim.experiments.significance import overlap_notes

    overlaps: dict[str, dict[str, Any]] = defaultdict(dict)
    rows_with = defaultdict(list)
    for cell in cells:
        overlaps[cell.dataset][cell.variant] = cell.overlap
        for remark in _remarks(cell):
            rows_with[remark].append(f"{cell.dataset} {cell.variant}")
    sentences = []
    for dataset, by_variant in overlaps.items():
        sentences += [f"{dataset}: {sentence}" for sentence in overlap_notes(by_variant)]
    for remark, names in rows_with.items():
        is_on_all = len(cells) > 1 and len(names) == len(cells)
        where = "every row" if is_on_all else ", ".join(names)
        sentences.append(f"{remark} ({where}).")
    return sentences


def _remarks(cell: "CellResult") -> Iterator[str]:
    scores = [run["micro_f1"] for run in cell.folds if "micro_f1" in run]
    if scores:
        yield f"Accuracy counts the rows exactly right; micro-F1 is {statistics.fmean(scores):.1%}"
    if cell.finished_folds < cell.total_folds:
        yield f"Unfinished: {cell.finished_folds} of {cell.total_folds} folds"


def _as_json(cell: "CellResult") -> dict[str, Any]:
    scores = {"accuracy": cell.accuracy, "spread": cell.spread, "published": cell.published}
    return scores | {"seeds": cell.seeds} | asdict(cell)

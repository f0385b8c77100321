"""crepe-kim replicate"""

import json
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

import crepe_kim
from crepe_kim.classifiers.presets import PRESETS
from crepe_kim.cli.experiments.workers import WorkerOptions
from crepe_kim.cli.options import AsJson, Preset, SettingOptions
from crepe_kim.cli.terminal import note, say, say_json, say_table
from crepe_kim.cli.verbs import on_interrupt
from crepe_kim.errors import InputError, require_choice

if TYPE_CHECKING:
    from crepe_kim.experiments.results import CellResult


def replicate(
    model: Annotated[str, Argument(metavar="kim|crepe", help="Whose table.")],
    *,
    datasets: Annotated[
        list[str] | None, Option("--dataset", metavar="NAME", help="Such as mr. Repeatable.")
    ] = None,
    variants: Annotated[
        list[str] | None, Option("--variant", metavar="NAME", help="Such as rand. Repeatable.")
    ] = None,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="Keep each fold here, and never run it twice.")
    ] = None,
    train_file: Annotated[
        Path | None, Option("--train", metavar="FILE", help="Instead of the official training set.")
    ] = None,
    max_folds: Annotated[
        int | None, Option(min=1, metavar="N", help="Run only each cell's first folds.")
    ] = None,
    preset: Preset = "paper",
    workers: WorkerOptions,
    setting_options: SettingOptions,
    as_json: AsJson = False,
) -> None:
    """Run cells of a paper's table, beside its numbers."""
    from crepe_kim.experiments.published import DATASETS, PUBLISHED

    require_choice("The model", model, PRESETS)
    require_choice("--preset", preset, PRESETS[model])
    for dataset in datasets or []:
        require_choice("--dataset", dataset, DATASETS[model])
    for variant in variants or []:
        require_choice("--variant", variant, PUBLISHED[model])
    if train_file is not None and not train_file.expanduser().exists():
        raise InputError(f"{train_file} does not exist; check the path after --train.")

    settings = {"verbose": workers.verbose} | setting_options.settings(model)
    if clash := settings.keys() & {"variant", "size"}:
        raise InputError(f"{clash.pop()} names a row of the table; choose it with --variant.")
    note(f"Model {model}, preset {preset}, variant {', '.join(variants or ['as in the paper'])}.")
    advice = "Run the same command to go on." if out else "With --out DIR, folds are kept."
    with on_interrupt(advice), workers.quiet():
        cells = crepe_kim.replicate(
            model,
            datasets,
            variants,
            out=out,
            preset=preset,
            train_file=train_file,
            max_folds=max_folds,
            **asdict(workers),
            **settings,
        )
    if as_json:
        say_json({"cells": [_as_json(cell) for cell in cells]})
    else:
        say_cells(cells)


def say_cells(cells: list["CellResult"]) -> None:
    say("Test accuracy in percent, with the standard deviation between folds:")
    say_table(["Data set", "Variant", "Ours", "Paper", "Gap", "Folds"], map(_row, cells), left=2)
    cells_with = defaultdict(list)
    for cell in cells:
        for remark in _remarks(cell):
            cells_with[remark].append(f"{cell.dataset} {cell.variant}")
    if cells_with:
        say()
    for remark, names in cells_with.items():
        say(f"{remark} ({'every cell' if len(names) == len(cells) > 1 else ', '.join(names)}).")


def _row(cell: "CellResult") -> list[str]:
    ours = f"{cell.accuracy:.1f}" + ("" if cell.spread is None else f" ± {cell.spread:.1f}")
    paper = ["-", "-"]
    if cell.published is not None:
        paper = [str(cell.published), f"{cell.accuracy - cell.published:+.1f}"]
    return [cell.dataset, cell.variant, ours, *paper, f"{len(cell.folds)}/{cell.total_folds}"]


def _remarks(cell: "CellResult") -> Iterator[str]:
    if cell.vectors:
        yield f"Vectors: {cell.vectors}"
    if cell.substitute:
        yield f"Trained on {cell.substitute}, not the official training set"
    if departures := cell.conditions["departures"]:
        listed = ", ".join(f"{name}={json.dumps(value):.60}" for name, value in departures.items())
        yield f"Departs from the paper: {listed}"
    if len(cell.folds) < cell.total_folds:
        yield f"Unfinished: {len(cell.folds)} of {cell.total_folds} folds"


def _as_json(cell: "CellResult") -> dict[str, Any]:
    scores = {"accuracy": cell.accuracy, "spread": cell.spread, "published": cell.published}
    return scores | asdict(cell)

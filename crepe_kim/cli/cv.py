"""crepe-kim cv"""

from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

import crepe_kim
from crepe_kim.cli.data import read_training_files, row_arguments
from crepe_kim.cli.options import (
    AsJson,
    FileOptions,
    Group,
    LabelledFiles,
    ModelOptions,
    Overwrite,
    RunFolder,
    Seeds,
    Unlabelled,
    WorkerOptions,
)
from crepe_kim.cli.terminal import note, percent, say, say_json, say_table
from crepe_kim.datasets.files import printable, write_predictions
from crepe_kim.datasets.files.loading import Labelled
from crepe_kim.datasets.files.output import check_output
from crepe_kim.wording import counted

if TYPE_CHECKING:
    from crepe_kim.experiments.cross_validation import CrossValidation, RowPrediction

DOUBTS_SHOWN = 5
ADDED_COLUMNS = ("row", "predicted", "confidence", "label_probability")


def cv(
    files: LabelledFiles,
    *,
    folds: Annotated[int, Option(min=2, metavar="N", help="Stratified parts of the rows.")] = 10,
    group: Group = None,
    seeds: Seeds = 1,
    predictions: Annotated[
        Path | None,
        Option(metavar="FILE", help="Write each row's answer here, the least likely label first."),
    ] = None,
    overwrite: Overwrite = False,
    out: RunFolder = None,
    unlabelled_files: Unlabelled = None,
    workers: WorkerOptions,
    model_options: ModelOptions,
    file_options: FileOptions,
    as_json: AsJson = False,
) -> None:
    """Cross-validate settings on labelled rows, and find wrong labels."""
    if predictions is not None:
        check_output(predictions, overwrite=overwrite)
    options = replace(file_options.for_reader(), group=group)
    data = read_training_files(files, options, model_options, keep_rows=predictions is not None)
    classifier = model_options.classifier(verbose=workers.verbose)
    rows = row_arguments(
        data, unlabelled_files, options, uses_unlabelled=classifier.uses_unlabelled
    )
    with workers.running(out):
        result = crepe_kim.cross_validate(
            classifier,
            **rows,
            folds=folds,
            seeds=seeds,
            predictions=predictions is not None,
            out=out,
            **asdict(workers),
        )
    if as_json:
        say_json(result.to_dict())
    else:
        _say_scores(result, folds, seeds)
    if predictions is not None:
        if not as_json:
            _say_doubts(result, data)
        _write_predictions(result, data, predictions, overwrite)


def _say_scores(result: "CrossValidation", folds: int, seeds: int) -> None:
    from crepe_kim.experiments.cross_validation import SCORES

    summary = result.to_dict()
    titles = {name: title for name, title in SCORES.items() if f"{name}_mean" in summary}
    if "micro_f1" in titles:
        titles["accuracy"] = "Exact match"
    over = f"{folds} folds"
    if seeds > 1:
        over += f" and {seeds} seeds"
    say(f"Mean and standard deviation over {over}:")
    width = max(map(len, titles.values()))
    for name, title in titles.items():
        mean = percent(summary[f"{name}_mean"])
        spread = percent(summary[f"{name}_std"])
        say(f"  {title:<{width}}  {mean} ± {spread}")
    if result.overlap_note:
        say(f"  {result.overlap_note}")

    titles["majority_baseline"] = "Majority baseline"
    rows = []
    for position, fold in enumerate(summary["folds"]):  # seed after seed
        name = str(position % folds + 1)
        if seeds > 1:
            name += f", seed {fold['seed']}"
        scores = [percent(fold.get(score)) for score in titles]
        rows.append([name, f"{fold['rows']:,}", *scores, fold["best_epoch"] or "-"])
    say_table(["Fold", "Rows", *titles.values(), "Epoch"], rows)


def _least_likely(result: "CrossValidation", data: Labelled) -> list["RowPrediction"]:
    """List the doubts about the labelled rows. Those for a teacher come after them in `result`."""
    return [doubt for doubt in result.least_likely() if doubt.row < len(data.texts)]


def _say_doubts(result: "CrossValidation", data: Labelled) -> None:
    def shown(labels: str | list[str]) -> str:
        return printable(labels if isinstance(labels, str) else ", ".join(labels), 40)

    rows = []
    for doubt in _least_likely(result, data)[:DOUBTS_SHOWN]:
        if doubt.predicted is None:
            continue
        text = printable(data.texts[doubt.row], 60)
        label = shown(data.labels[doubt.row])
        probability = percent(doubt.label_probability)
        rows.append([data.row_numbers[doubt.row], text, label, shown(doubt.predicted), probability])
    say()
    say("The least likely labels, which may be wrong:")
    say_table(["Row", "Text", "Label", "Predicted", "The label's probability"], rows, left=4)


def _write_predictions(
    result: "CrossValidation", data: Labelled, path: Path, overwrite: bool
) -> None:
    doubts = _least_likely(result, data)
    with write_predictions(path, data.columns, ADDED_COLUMNS, overwrite=overwrite) as write:
        write(
            [data.rows[doubt.row] for doubt in doubts],
            [(data.row_numbers[row], *answer) for row, *answer in doubts],
        )
    note(f"Wrote {counted(len(doubts), 'row')} to {path}.")

"""crepe-kim compare"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from crepe_kim.cli.models import NetworkFile, open_model
from crepe_kim.cli.options import AsJson, FileOptions, LabelledFile, Overwrite
from crepe_kim.cli.terminal import note, percent, say, say_json, say_table, warn
from crepe_kim.datasets.files import LabelMatcher, printable, read_labelled, write_predictions
from crepe_kim.datasets.files.cells import counted
from crepe_kim.datasets.files.loading import Labelled
from crepe_kim.datasets.files.output import check_output
from crepe_kim.runtime.predictor import Predictor

if TYPE_CHECKING:
    from crepe_kim.experiments.comparison import Comparison

CLASSES_SHOWN = 10
SIGNIFICANT = 0.05


def compare(
    old: Annotated[Path, Argument(metavar="OLD", help="The folder of the model in use.")],
    new: Annotated[Path, Argument(metavar="NEW", help="The folder of the one to replace it.")],
    file: LabelledFile,
    *,
    out: Annotated[
        Path | None, Option(metavar="FILE", help="Write the fixed and the broken rows here.")
    ] = None,
    overwrite: Overwrite = False,
    network: NetworkFile = None,
    file_options: FileOptions,
    as_json: AsJson = False,
) -> None:
    """Test whether a new model beats an old one on a labelled file."""
    from crepe_kim.experiments.comparison import compare_rows  # SciPy is slow to import
    from crepe_kim.experiments.significance import as_list

    if out is not None:
        check_output(out, overwrite=overwrite)
    models = [open_model(folder, network) for folder in (old, new)]
    # A model of several labels, if there is one, knows best how to read the file.
    reader = max(reversed(models), key=lambda model: model.task.answer_key == "labels")
    columns = (reader.record.columns or {}) | {"multi_label": reader.task.answer_key == "labels"}
    options = file_options.for_reader()
    data = read_labelled(file, options, trained_on=columns, keep_rows=out is not None)
    note(data.reading.describe())
    warn(*data.reading.warnings)
    for folder, model in zip((old, new), models, strict=True):
        warn(*(f"{folder}: {doubt}" for doubt in _unknown_labels(model, data)))

    result = compare_rows(models, data.texts, dict(enumerate(map(as_list, data.labels))))
    if as_json:
        say_json(result.to_dict())
    else:
        _say_comparison(result, old, new)
        if result.micro_f1s is None and any(model.task.min_confidence for model in models):
            say("A row with a class that gets no answer counts as wrong.")
    if out is not None:
        _write_changes(result, data, out, overwrite)


def _unknown_labels(model: Predictor, data: Labelled) -> list[str]:
    matcher = LabelMatcher(model.task.known_labels)
    matcher.match(data.labels)
    return matcher.warnings


def _say_comparison(result: "Comparison", old: Path, new: Path) -> None:
    name = "Accuracy" if result.micro_f1s is None else "Micro-F1"
    before, after = map(percent, result.micro_f1s or result.accuracies)
    low, high = (f"{100 * end:+.1f}" for end in result.difference_interval)
    say(f"{name} on {counted(result.rows, 'row')} that neither model was trained on:")
    say(f"  Old         {before}  ({old})")
    say(f"  New         {after}  ({new})")
    say(f"  Difference  {100 * result.difference:+.1f} points  (95% interval {low} to {high})")
    verdict = "The difference could be chance"
    if result.p_value < SIGNIFICANT:
        verdict = f"The new model is {'better' if result.difference > 0 else 'worse'}"
    say(f"{verdict} (p = {result.p_value:.2g}, {result.test}).")
    say(f"The new model fixed {counted(result.fixed, 'row')} and broke {result.broken:,}.")
    if moved := result.classes[:CLASSES_SHOWN]:
        say_table(
            ["Moved most", "Rows", "Old found", "New found", "Fixed", "Broken"],
            [
                (
                    printable(change.label, 40),
                    change.rows,
                    *change.found,
                    change.fixed,
                    change.broken,
                )
                for change in moved
            ],
        )


def _write_changes(result: "Comparison", data: Labelled, out: Path, overwrite: bool) -> None:
    def cell(labels: list[str]) -> str | list[str]:
        return labels[0] if result.micro_f1s is None else labels

    changes = sorted(result.changes, key=lambda row: row.change)  # the broken ones first
    added = ["row", "change", "old", "new"]
    with write_predictions(out, data.columns, added, overwrite=overwrite) as write:
        write(
            [data.rows[row] for row, *_ in changes],
            [(data.row_numbers[row], how, cell(old), cell(new)) for row, how, old, new in changes],
        )
    note(f"Wrote {counted(len(changes), 'row')} to {out}.")

"""crepe-kim compare"""

from dataclasses import replace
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
from crepe_kim.runtime.folder import read_description
from crepe_kim.runtime.predictor import Predictor

if TYPE_CHECKING:
    from crepe_kim.experiments.comparison import Comparison

CLASSES_SHOWN = 10
NOTABLE_DESIGN_EFFECT = 1.05


def compare(
    old: Annotated[Path, Argument(metavar="OLD", help="The folder of the model in use.")],
    new: Annotated[Path, Argument(metavar="NEW", help="The folder of the one to replace it.")],
    file: LabelledFile,
    *,
    out: Annotated[
        Path | None, Option(metavar="FILE", help="Write the fixed and the broken rows here.")
    ] = None,
    group: Annotated[
        str | None,
        Option(metavar="COLUMN", help="Allow for rows with one value here faring alike."),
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
    models = [open_model(read_description(folder), network) for folder in (old, new)]
    # A model of several labels, if there is one, knows best how to read the file.
    reader = max(reversed(models), key=lambda model: not model.task.is_exclusive)
    columns = dict(reader.record.columns or {}, multi_label=not reader.task.is_exclusive)
    options = replace(file_options.for_reader(), group=group)
    data = read_labelled(file, options, trained_on=columns, keep_rows=out is not None)
    note(data.reading.describe())
    warn(*data.reading.warnings)
    for folder, model in zip((old, new), models, strict=True):
        for doubt in _unknown_labels(model, data):
            warn(f"{folder}: {doubt}")

    true = dict(enumerate(map(as_list, data.labels)))
    result = compare_rows(models, data.texts, true, data.groups)
    if as_json:
        say_json(result.to_dict())
    else:
        _say_verdict(result, old, new)
        _say_answers(result)
        _say_classes(result)
    if out is not None:
        _write_changes(result, data, out, overwrite)


def _unknown_labels(model: Predictor, data: Labelled) -> list[str]:
    matcher = LabelMatcher(model.task.known_labels)
    matcher.match(data.labels)
    return matcher.warnings


def _say_verdict(result: "Comparison", old: Path, new: Path) -> None:
    from crepe_kim.experiments.significance import SIGNIFICANT

    name = "Top-1 accuracy" if result.micro_f1s is None else "Micro-F1"
    rows = counted(result.rows, "row")
    if result.out_of_scope_rows:
        rows += " with a class"
    before, after = map(percent, result.micro_f1s or result.accuracies)
    low, high = (f"{100 * end:+.1f}" for end in result.difference_interval)
    say(f"{name} on {rows} that neither model was trained on:")
    say(f"  Old         {before}  ({old})")
    say(f"  New         {after}  ({new})")
    say(f"  Difference  {100 * result.difference:+.1f} points  (95% interval {low} to {high})")

    if result.p_value >= SIGNIFICANT:
        verdict = "The difference could be chance"
    elif result.difference > 0:
        verdict = "The new model is better"
    else:
        verdict = "The new model is worse"
    say(f"{verdict} (p = {result.p_value:.2g}, {result.test}).")
    if result.design_effect >= NOTABLE_DESIGN_EFFECT:
        worth = round(result.rows / result.design_effect)
        say(f"Copies of a text, or rows of a group, fare alike, so the rows count as {worth:,}.")
    say(f"The new model fixed {counted(result.fixed, 'row')} and broke {result.broken:,}.")


def _say_answers(result: "Comparison") -> None:
    """Show what the models answer with their thresholds, unless the verdict has said it all."""
    is_plain = min(result.answered) == 1 and result.answered_accuracies == result.accuracies
    if is_plain and not result.out_of_scope_rows:
        return
    right = "Answers right" if result.micro_f1s is None else "Answers exactly right"
    rows = [
        ("Answered", *map(percent, result.answered)),
        (right, *map(percent, result.answered_accuracies)),
    ]
    if result.out_of_scope_recalls:
        outside = counted(result.out_of_scope_rows, "out-of-scope row")
        rows.append((f"Refused, of {outside}", *map(percent, result.out_of_scope_recalls)))
    say_table(["With their thresholds", "Old", "New"], rows)


def _say_classes(result: "Comparison") -> None:
    rows = [
        (printable(change.label, 40), change.rows, *change.found, change.fixed, change.broken)
        for change in result.classes[:CLASSES_SHOWN]
    ]
    if rows:
        say_table(["Moved most", "Rows", "Old found", "New found", "Fixed", "Broken"], rows)


def _write_changes(result: "Comparison", data: Labelled, out: Path, overwrite: bool) -> None:
    def cell(labels: list[str]) -> str | list[str]:
        return labels[0] if result.micro_f1s is None else labels

    changes = sorted(result.changes, key=lambda row: row.change)  # the broken ones first
    given = [data.rows[change.row] for change in changes]
    added = [(data.row_numbers[row], how, cell(old), cell(new)) for row, how, old, new in changes]
    columns = ["row", "change", "old", "new"]
    with write_predictions(out, data.columns, columns, overwrite=overwrite) as write:
        write(given, added)
    note(f"Wrote {counted(len(changes), 'row')} to {out}.")

"""crepe-kim compare"""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit, Option

from crepe_kim.cli.models import NetworkFile, open_model
from crepe_kim.cli.options import AsJson, FileOptions, Overwrite
from crepe_kim.cli.terminal import note, percent, say, say_json, say_table, warn
from crepe_kim.datasets.files import (
    LabelMatcher,
    ReadOptions,
    open_texts,
    printable,
    read_labelled,
    write_predictions,
)
from crepe_kim.datasets.files.formats import rereadable
from crepe_kim.datasets.files.loading import Labelled
from crepe_kim.datasets.files.output import check_output
from crepe_kim.datasets.files.table import NoLabelsError, UnreadableLabelsError, name_key
from crepe_kim.errors import InputError
from crepe_kim.experiments.comparison.answers import AnswerChanges, compare_answers
from crepe_kim.runtime.folder import read_description
from crepe_kim.runtime.predictor import Predictor
from crepe_kim.storage import StrPath
from crepe_kim.training.rows.scoring import unchecked_note
from crepe_kim.wording import counted, listing

if TYPE_CHECKING:
    from crepe_kim.experiments.comparison.verdict import Comparison

WORSE = 3  # the exit code
LINES_SHOWN = 10
NOTABLE_DESIGN_EFFECT = 1.05
VERDICTS = {
    "better": "The new model is better",
    "worse": "The new model is worse",
    "undecided": "The difference could be chance",
}


def compare(
    old: Annotated[Path, Argument(metavar="OLD", help="The folder of the model in use.")],
    new: Annotated[Path, Argument(metavar="NEW", help="The folder of the one to replace it.")],
    file: Annotated[
        Path, Argument(metavar="FILE", help="Labelled texts; or texts alone, to see what changes.")
    ],
    *,
    out: Annotated[
        Path | None, Option(metavar="FILE", help="Write the fixed, broken or changed rows here.")
    ] = None,
    pairs: Annotated[
        list[str] | None,
        Option("--map", metavar="OLD=NEW", help="A class that was merged or renamed. Repeatable."),
    ] = None,
    fail_if_worse: Annotated[
        bool, Option("--fail-if-worse", help=f"Exit with {WORSE} if the new model is worse.")
    ] = False,
    group: Annotated[
        str | None,
        Option(metavar="COLUMN", help="Allow for rows with one value here faring alike."),
    ] = None,
    overwrite: Overwrite = False,
    network: NetworkFile = None,
    file_options: FileOptions,
    as_json: AsJson = False,
) -> None:
    """Test whether a new model beats an old one on a file."""
    if out is not None:
        check_output(out, overwrite=overwrite)
    models = [open_model(read_description(folder), network) for folder in (old, new)]
    class_map = _class_map(pairs or [], models)
    options = replace(file_options.for_reader(), group=group)
    with rereadable(file) as source:
        data = _read(source, options, models, class_map, keep_rows=out is not None)
    note(data.reading.describe())
    warn(*data.reading.warnings)
    has_lists = not all(model.task.is_exclusive for model in models)

    if not data.labels:
        if fail_if_worse:
            raise InputError(
                f"--fail-if-worse needs labels, and {data.reading.name} has none of these models'; "
                "give a labelled file, or name its column with --label."
            )
        changes = compare_answers(models, data.texts, class_map)
        if as_json:
            say_json(changes.to_dict())
        else:
            _say_changes(changes, data.texts)
        if out is not None:
            _write_rows(changes.changes, ["old", "new"], data, out, has_lists, overwrite)
        return

    from crepe_kim.experiments.comparison.verdict import compare_rows  # SciPy is slow to import
    from crepe_kim.experiments.significance import as_list

    true = dict(enumerate(map(as_list, data.labels)))
    result = compare_rows(models, data.texts, true, data.groups, class_map)
    warn(*_match_labels(data, models, class_map).warnings, *data.reading.score_warnings)
    note(unchecked_note(has_groups=group is not None))
    if as_json:
        say_json(result.to_dict())
    else:
        _say_verdict(result, old, new)
        _say_answers(result)
        _say_classes(result)
    if out is not None:
        broken_first = sorted(result.changes, key=lambda row: row.change)
        _write_rows(broken_first, ["change", "old", "new"], data, out, has_lists, overwrite)
    if fail_if_worse and result.verdict == "worse":
        raise Exit(WORSE)


def _class_map(pairs: list[str], models: list[Predictor]) -> dict[Any, Any]:
    """Read each OLD=NEW. A class may have "=" in its name, as "<=50K" does."""
    known = {str(label) for model in models for label in model.task.known_labels}
    class_map: dict[str, str] = {}
    for pair in pairs:
        cuts = [at for at in range(1, len(pair) - 1) if pair[at] == "="]
        if not cuts:
            raise InputError(f"--map cannot be {listing([pair])}; give OLD=NEW, as in fee=billing.")
        readings = [(pair[:at].strip(), pair[at + 1 :].strip()) for at in cuts]
        source, target = max(readings, key=lambda names: sum(name in known for name in names))
        if class_map.setdefault(source, target) != target:
            raise InputError(
                f"--map gives {listing([source])} two names; if it was split, map each of its "
                "parts back to it."
            )
    return class_map


def _read(
    file: StrPath,
    options: ReadOptions,
    models: list[Predictor],
    class_map: dict[str, str],
    *,
    keep_rows: bool,
) -> Labelled:
    """Read the labelled rows or, if the file has no labels for these models, its texts alone."""
    # A model of several labels, if there is one, knows best how to read the file.
    model = max(reversed(models), key=lambda model: not model.task.is_exclusive)
    recorded = model.record.columns or {}
    trained_on = recorded | {"multi_label": not model.task.is_exclusive}
    label_columns = recorded.get("label_columns") or [recorded.get("label") or "label"]

    def expects_labels(columns: list[str]) -> bool:
        is_there = not set(map(name_key, columns)).isdisjoint(map(name_key, label_columns))
        return is_there or options.label is not None

    try:
        data = read_labelled(file, options, trained_on=trained_on, keep_rows=keep_rows)
    except InputError as refusal:
        if isinstance(refusal, UnreadableLabelsError) or options.label is not None:
            raise
        texts = _read_texts(file, options, trained_on, keep_rows=keep_rows)
        if isinstance(refusal, NoLabelsError) or texts.reading.format == "lines":
            return texts
        if expects_labels(texts.reading.columns):
            raise
        texts.reading.notes.append(f"It was read without labels. With them, it fails: {refusal}")
        return texts

    has_a_class = len(_match_labels(data, models, class_map).unseen) < len(data.classes)
    if has_a_class or expects_labels(data.reading.columns):
        return data
    texts = _read_texts(file, options, trained_on, keep_rows=keep_rows)
    texts.reading.notes.append(
        f"It was read without labels, since neither model has {listing(data.classes, 'or', 3)}."
    )
    return texts


def _read_texts(
    file: StrPath, options: ReadOptions, trained_on: dict[str, Any], *, keep_rows: bool
) -> Labelled:
    """Read every row of a file as `predict` does, with no labels."""
    with open_texts(file, options, trained_on=trained_on) as reader:
        data = Labelled([], [], reader.reading, columns=reader.reading.columns)
        for chunk in reader.chunks():
            data.texts += chunk.texts
            if keep_rows:
                data.rows += chunk.rows
    data.row_numbers = list(range(1, len(data.rows) + 1))
    return data


def _match_labels(
    data: Labelled, models: list[Predictor], class_map: dict[str, str]
) -> LabelMatcher:
    """Return a matcher that has counted the labels which neither model nor the map knows."""
    known = [label for model in models for label in model.task.known_labels]
    matcher = LabelMatcher([*known, *class_map.keys(), *class_map.values()])
    matcher.match(data.labels)
    return matcher


def _say_verdict(result: "Comparison", old: Path, new: Path) -> None:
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

    say(f"{VERDICTS[result.verdict]} (p = {result.p_value:.2g}, {result.test}).")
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
        for change in result.classes[:LINES_SHOWN]
    ]
    if rows:
        say_table(["Moved most", "Rows", "Old found", "New found", "Fixed", "Broken"], rows)


def _say_changes(result: AnswerChanges, texts: list[str]) -> None:
    def answer(labels: list[str]) -> str:
        return printable(", ".join(labels), 40) if labels else "(none)"

    share = percent(result.changed / result.rows)
    say(f"The answer changes on {result.changed:,} of {counted(result.rows, 'text')} ({share}).")
    say("There are no labels, so this does not say which model is better.")
    if min(result.answered) < 1:
        before, after = map(percent, result.answered)
        say(f"The old model answers {before} of the texts, and the new one {after}.")
    if not result.changed:
        return
    moves = [(answer(old), answer(new), f"{n:,}") for old, new, n in result.moves[:LINES_SHOWN]]
    say_table(["Commonest: old", "New", "Texts"], moves, left=2)
    examples = [
        (answer(old), answer(new), printable(texts[row], 70))
        for row, old, new in result.changes[:LINES_SHOWN]
    ]
    say_table(["Old", "New", "Text"], examples, left=3)
    if result.changed > LINES_SHOWN:
        say(f"These are the first {LINES_SHOWN}; --out writes them all.")


def _write_rows(
    changes: Sequence[tuple[Any, ...]],
    columns: list[str],
    data: Labelled,
    out: Path,
    has_lists: bool,
    overwrite: bool,
) -> None:
    """Write the file's rows that have `changes`: a position, and then a value for each column."""

    def cell(value: str | list[str]) -> str | list[str] | None:
        if has_lists or isinstance(value, str):
            return value
        return value[0] if value else None

    given = [data.rows[row] for row, *_ in changes]
    added = [(data.row_numbers[row], *map(cell, values)) for row, *values in changes]
    with write_predictions(out, data.columns, ["row", *columns], overwrite=overwrite) as write:
        write(given, added)
    note(f"Wrote {counted(len(changes), 'row')} to {out}.")

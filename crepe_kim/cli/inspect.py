"""crepe-kim inspect"""

from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from crepe_kim.cli.options import AsJson, FileOptions
from crepe_kim.cli.terminal import percent, say, say_json, say_table, warn
from crepe_kim.datasets.files import ReadOptions, check_data, open_texts, printable, read_labelled
from crepe_kim.datasets.files.check import SMALL_CLASS, DataCheck
from crepe_kim.datasets.files.formats import rereadable
from crepe_kim.datasets.files.reader import Reading
from crepe_kim.datasets.files.table import NoLabelsError, UnreadableLabelsError
from crepe_kim.errors import InputError
from crepe_kim.storage import StrPath
from crepe_kim.wording import counted, listing

MOST_LABELS = 100


def inspect(
    file: Annotated[Path, Argument(metavar="FILE", help="Texts, with or without labels.")],
    *,
    head: Annotated[int, Option(min=0, metavar="N", help="How many rows to show.")] = 5,
    file_options: FileOptions,
    as_json: AsJson = False,
) -> None:
    """Show how a file is read, and check its data."""
    reading, texts, labels = _read(file, file_options.for_reader())
    check = check_data(texts, labels)
    doubts = reading.warnings + check.warnings
    key = "labels" if reading.multi_label else "label"
    first = [{"text": text} for text in texts[:head]]
    if labels is not None:
        first = [row | {key: label} for row, label in zip(first, labels, strict=False)]
    if as_json:
        say_json(asdict(reading) | asdict(check) | {"head": first, "warnings": doubts})
        return

    say(reading.describe())
    say(f"Columns: {listing(reading.columns + reading.nested_columns, most=50)}.")
    if labels is None:
        say(f"{counted(check.rows, 'row')}, with no labels.")
        if first:
            say_table(["Text"], [[printable(row["text"], 100)] for row in first])
    else:
        say(f"{counted(check.rows, 'row')}, {counted(len(check.labels), 'label')}.")
        if first:
            shown = [(_as_cell(row[key]), printable(row["text"], 100)) for row in first]
            say_table([key.capitalize(), "Text"], shown, left=2)
        _say_labels(check)
    if reading.multi_label:
        _say_combinations(check)
    lengths = {"words": check.words, "characters": check.characters}
    say_table(
        ["Length in", "Shortest", "Median", "95%", "Longest"],
        [(unit, *(f"{n:,}" for n in spread.values())) for unit, spread in lengths.items()],
    )
    warn(*doubts)


def _read(file: StrPath, options: ReadOptions) -> tuple[Reading, list[str], list[Any] | None]:
    """Read a file as training does or, if it has no labels, as `predict` does."""
    with rereadable(file) as source:
        try:
            data = read_labelled(source, options)
        except UnreadableLabelsError:
            raise
        except InputError as refusal:
            return _read_without_labels(source, options, refusal)
    return data.reading, data.texts, data.labels


def _read_without_labels(
    file: StrPath, options: ReadOptions, refusal: InputError
) -> tuple[Reading, list[str], None]:
    """Read a table that has no labels, or plain lines. For any other file, raise `refusal`."""
    lacks_labels = isinstance(refusal, NoLabelsError)
    with suppress(InputError), open_texts(file, options) as reader:
        is_plain_lines = reader.reading.format == "lines" and options.label is None
        if lacks_labels or is_plain_lines:
            texts = [example.text for example in reader.examples()]
            if any(map(str.strip, texts)):
                note = f"It was read as texts alone. If it should have labels: {refusal}"
                reader.reading.notes.append(note)
                return reader.reading, texts, None
    raise refusal


def _as_cell(label: str | list[str]) -> str:
    if isinstance(label, str):
        return label
    return ", ".join(label) if label else "(none)"


def _say_labels(check: DataCheck) -> None:
    commonest = list(check.labels.items())[:MOST_LABELS]
    say_table(
        ["Label", "Rows", "Share"],
        [(printable(label, 60), f"{n:,}", percent(n / check.rows)) for label, n in commonest],
    )
    if len(check.labels) > MOST_LABELS:
        say(f"and {len(check.labels) - MOST_LABELS:,} more, which --json lists.")


def _say_combinations(check: DataCheck) -> None:
    if check.rare_labels:
        say(f"Rare, with under {SMALL_CLASS} rows: {counted(len(check.rare_labels), 'label')}.")
    say_table(
        ["Labels on a row", "Rows", "Share"],
        [(size, f"{n:,}", percent(n / check.rows)) for size, n in check.labels_per_row.items()],
    )
    pairs = check.common_pairs
    if pairs:
        say_table(
            ["Common pair", "Rows"],
            [(printable(" + ".join(pair["labels"]), 100), f"{pair['rows']:,}") for pair in pairs],
        )

"""crepe-kim inspect"""

from dataclasses import asdict
from typing import Annotated

from typer import Option

from crepe_kim.cli.options import AsJson, FileOptions, LabelledFile
from crepe_kim.cli.terminal import percent, say, say_json, say_table, warn
from crepe_kim.datasets.files import check_data, printable, read_labelled
from crepe_kim.datasets.files.cells import counted, listing
from crepe_kim.datasets.files.check import SMALL_CLASS, DataCheck

MOST_LABELS = 100


def inspect(
    file: LabelledFile,
    *,
    head: Annotated[int, Option(min=0, metavar="N", help="How many rows to show.")] = 5,
    file_options: FileOptions,
    as_json: AsJson = False,
) -> None:
    """Show how a file is read, and check its data."""
    data = read_labelled(file, file_options.for_reader())
    check = check_data(data.texts, data.labels)
    reading = data.reading
    first = list(zip(data.texts[:head], data.labels[:head], strict=True))
    doubts = reading.warnings + check.warnings
    key = "labels" if reading.multi_label else "label"
    if as_json:
        rows = [{"text": text, key: label} for text, label in first]
        say_json(asdict(reading) | asdict(check) | {"head": rows, "warnings": doubts})
        return

    say(reading.describe())
    say(f"Columns: {listing(reading.columns + reading.nested_columns, most=50)}.")
    say(f"{counted(check.rows, 'row')}, {counted(len(check.labels), 'label')}.")
    if first:
        shown = [(_as_cell(label), printable(text, 100)) for text, label in first]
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

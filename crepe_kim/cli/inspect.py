"""crepe-kim inspect"""

from dataclasses import asdict
from typing import Annotated

from typer import Option

from crepe_kim.cli.file_options import FileOptions
from crepe_kim.cli.options import AsJson, LabelledFile
from crepe_kim.cli.terminal import percent, say, say_json, say_table, warn
from crepe_kim.datasets.files import check_data, inert, read_labelled
from crepe_kim.datasets.files.cells import counted, listing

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
    first = list(zip(data.texts[:head], data.labels[:head], strict=True))
    doubts = data.reading.warnings + check.warnings
    if as_json:
        rows = [{"text": text, "label": label} for text, label in first]
        say_json(asdict(data.reading) | asdict(check) | {"head": rows, "warnings": doubts})
        return

    say(data.reading.describe())
    say(f"Columns: {listing(data.reading.columns, most=50)}.")
    say(f"{counted(check.rows, 'row')}, {counted(len(check.labels), 'label')}.")
    if first:
        say_table(["Label", "Text"], [(label, inert(text, 100)) for text, label in first], left=2)
    commonest = list(check.labels.items())[:MOST_LABELS]
    say_table(
        ["Label", "Rows", "Share"],
        [(inert(label, 60), f"{n:,}", percent(n / check.rows)) for label, n in commonest],
    )
    if len(check.labels) > MOST_LABELS:
        say(f"and {len(check.labels) - MOST_LABELS:,} more, which --json lists.")
    lengths = {"words": check.words, "characters": check.characters}
    say_table(
        ["Length in", "Shortest", "Median", "95%", "Longest"],
        [(unit, *(f"{n:,}" for n in spread.values())) for unit, spread in lengths.items()],
    )
    warn(*doubts)

"""All that is printed: results on standard output, and the rest on standard error."""

import json
import sys
from collections.abc import Iterable, Sequence
from typing import Any

from crepe_kim.datasets.files import printable

PIPE_WIDTH = 1_000  # a file or a pipe has no edge to wrap at


def say(line: str = "") -> None:
    """Print a `line` of the result, with its control characters made harmless."""
    print(printable(line))


def say_json(result: Any) -> None:
    print(json.dumps(result))  # all ASCII, so control characters are escaped


def note(line: str) -> None:
    """Print a `line` that is no part of the result, on standard error."""
    print(printable(line), file=sys.stderr)


def warn(*doubts: str) -> None:
    for doubt in doubts:
        note(f"Warning: {doubt}")


def say_table(headers: Sequence[str], rows: Iterable[Sequence[object]], *, left: int = 1) -> None:
    """Print a table whose first `left` columns hold text, and the others numbers."""
    # Rich is imported where it draws, so that a verb with no table starts sooner.
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for position, header in enumerate(headers):
        is_text = position < left
        table.add_column(
            Text(printable(header)), justify="left" if is_text else "right", overflow="fold"
        )
    for row in rows:
        table.add_row(*(Text(printable(cell)) for cell in row))
    console = Console(width=None if sys.stdout.isatty() else PIPE_WIDTH)
    with console.capture() as drawn:
        console.print(table)
    print("", *(line.rstrip() for line in drawn.get().splitlines()), sep="\n")


def percent(share: float | None) -> str:
    """Return a `share` as a percentage, or a dash if it was not measured."""
    return "-" if share is None else f"{share:.1%}"

"""Define the table that every format is turned into."""

import re
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

from crepe_kim.errors import InputError
from crepe_kim.wording import counted

Row = tuple[int, list[Any]]  # its line or row number, and its cells
Rows = Callable[[], Iterator[Row]]  # every call starts again from the top
Lines = Callable[..., Iterator[str]]  # `read_lines`, bound to a file

SAMPLE_ROWS = 1_000
_REJECTED = frozenset({"reject", "ignore", "cancelled"})

TEXT_NAMES = frozenset(
    {"text", "texts", "sentence", "message", "review", "comment", "content", "body", "tweet"}
    | {"description", "document", "question", "query", "utterance", "title", "headline", "story"}
    | {"abstract", "patterns", "examples", "utterances"}
)
SURE_LABEL_NAMES = frozenset({"label", "labels", "class", "target"})
LABEL_NAMES = SURE_LABEL_NAMES | {"category", "sentiment", "intent", "topic", "tag"}


class NoLabelsError(InputError):
    """Report a file that has texts, but no labels for them."""


class UnreadableLabelsError(InputError):
    """Report a file that may have labels, but in a form that is not read."""


@dataclass(kw_only=True)
class Table:
    """Hold a file's columns, and a way to go through its rows again and again."""

    name: str
    format: str
    columns: list[str]
    rows: Rows  # each as wide as `columns`
    unit: str = "line"  # what a row's number counts
    header: bool | None = None  # None where the format leaves no doubt
    separator: str | None = None
    quote: str | None = None
    encoding: str = "utf-8"
    schema: Any = None  # a Parquet file's column types
    class_names: dict[str, list[str]] = field(default_factory=dict)  # of columns of numbers
    notes: list[str] = field(default_factory=list)
    record_path: str = ""  # such as "export.items.", which may stand before a column's name
    # What is known of an annotation tool's export:
    text_among: Collection[str] = ()
    label_among: Collection[str] | None = None
    has_unread_rows: bool = False  # whether a row that nobody has read gets an empty list
    verdict: int | None = None  # the column that says whether a row was rejected

    def __post_init__(self) -> None:
        self.width = len(self.columns)  # the file's own columns; derived ones follow them

    def derive(self, names: list[str], values: Callable[[list[Any]], list[Any]]) -> None:
        """Add columns that are computed from each row. They can be chosen, but are not output."""
        rows = self.rows
        self.columns = self.columns + names
        self.rows = lambda: ((number, cells + values(cells)) for number, cells in rows())

    def find(self, name: str) -> int | None:
        """Return the index of the column of this name, in any letter case, or None."""
        if name not in self.columns:
            name = name.removeprefix(self.record_path)
        if name in self.columns:
            return self.columns.index(name)
        keys = list(map(name_key, self.columns))
        return keys.index(name_key(name)) if keys.count(name_key(name)) == 1 else None

    def namesakes(self, index: int) -> list[int]:
        """Return a column and the later ones of its name, as Jira writes one for each label."""
        name = self.columns[index]
        return [i for i, other in enumerate(self.columns) if name in (other, without_number(other))]

    def spread(self, index: int) -> None:
        """Make a row of each item in a column's lists, with the rest of its row repeated."""
        rows = self.rows

        def spread_rows() -> Iterator[Row]:
            for number, cells in rows():
                items = cells[index] if isinstance(cells[index], list) else [cells[index]]
                if not items:
                    items = [""]  # so that the row is counted as one with no text
                for item in items:
                    yield number, [*cells[:index], item, *cells[index + 1 :]]

        self.rows = spread_rows

    def sample(self, column: str) -> list[Any]:
        """Return a column's first cells."""
        index = self.columns.index(column)
        return [cells[index] for _, cells in islice(self.rows(), SAMPLE_ROWS)]

    def is_rejected(self, cells: list[Any]) -> bool:
        """Say whether an annotation tool marks the row as rejected, ignored or cancelled."""
        return self.verdict is not None and name_key(str(cells[self.verdict])) in _REJECTED

    def misaligned(self, number: int, fields: int) -> InputError:
        """Return the error for a row that has too many cells, or too few."""
        return InputError(
            f"{self.where(number)} has {counted(fields, 'field')} where the "
            f"{'header' if self.header else 'first row'} has {self.width}; put quotes around cells "
            "that hold the separator or a line break, or check --separator, --quote and --format."
        )

    def where(self, number: int) -> str:
        """Name a row's place for a message, as in "tickets.csv, line 7"."""
        return f"{self.name}, {self.unit} {number}"


def name_key(name: str) -> str:
    """Return the form in which two columns' names are compared."""
    return name.strip().casefold()


def without_number(name: str) -> str:
    """Return a column's name without the number that tells it from an earlier namesake."""
    return re.sub(r" \(\d+\)$", "", name)


def is_positional(name: str) -> bool:
    """Say whether this is the name that a column gets when the file gives it none."""
    return re.fullmatch(r"column \d+", name) is not None


def repeats(distinct: int, filled: int) -> bool:
    """Say whether a column's values come again, as labels do."""
    return 0 < distinct <= 0.7 * filled

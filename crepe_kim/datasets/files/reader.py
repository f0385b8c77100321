"""The one reader: whole files for training, chunks for evaluation and prediction."""

from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from typing import Any

from crepe_kim.datasets import limits
from crepe_kim.datasets.files.cells import cell_text, count_words, inert, listing
from crepe_kim.datasets.files.columns import choose_columns
from crepe_kim.datasets.files.formats import open_table
from crepe_kim.datasets.files.labels import clean_label, joined_labels, plain_form, several_labels
from crepe_kim.datasets.files.options import ReadOptions
from crepe_kim.datasets.files.reading import Reading
from crepe_kim.datasets.files.table import Table, is_positional
from crepe_kim.errors import InputError
from crepe_kim.storage import StrPath

CHUNK_ROWS = 4_096
CHUNK_CHARACTERS = 4_000_000

TrainedOn = Mapping[str, Any] | None  # {"text": [names], "label": name}


@dataclass
class Labelled:
    texts: list[str]
    labels: list[str]
    reading: Reading


@dataclass
class Chunk:
    texts: list[str] = field(default_factory=list)
    labels: list[str] = field(default_factory=list)  # from `open_labelled` only
    rows: list[list[Any]] = field(default_factory=list)  # every input cell; `open_texts` only


class Reader:
    def __init__(
        self, table: Table, options: ReadOptions, trained_on: TrainedOn, labelled: bool
    ) -> None:
        self._table, self._min_words = table, options.min_words
        self._texts, self._label = choose_columns(table, options, trained_on or {}, labelled)
        self._labels: dict[str, str] = {}  # so that all rows of a class share one string
        self._first_rows: dict[str, int] = {}
        self.schema = table.schema
        self.reading = Reading(
            name=table.name,
            format=table.format,
            encoding=options.encoding,
            separator=table.separator,
            quote=table.quote,
            header=table.header,
            columns=table.columns,
            text_columns=[table.columns[index] for index in self._texts],
            label_column=None if self._label is None else table.columns[self._label],
            notes=table.notes,
        )

    def chunks(self, size: int = CHUNK_ROWS) -> Iterator[Chunk]:
        """Go through the file once, `size` rows at a time, or fewer where texts are long."""
        chunk, characters, first_stray = Chunk(), 0, self._first_stray_column()
        for number, cells in self._table.rows():
            text = self._text(number, cells)
            if self._label is None:
                chunk.rows.append(cells)
            else:
                label = self._read_label(number, cells[self._label])
                if reason := self._reason_to_leave_out(text, label):
                    self.reading.left_out[reason] += 1
                    continue
                chunk.labels.append(self._register(number, label))
            chunk.texts.append(text)
            self.reading.rows += 1
            self.reading.rows_with_stray_cells += any(cells[first_stray:])
            characters += len(text)
            if len(chunk.texts) >= size or characters >= CHUNK_CHARACTERS:
                yield chunk
                chunk, characters = Chunk(), 0
        if self._label is not None:
            self._check_labels()
        if chunk.texts:
            yield chunk

    def _where(self, number: int) -> str:
        return f"{self._table.name}, {self._table.unit} {number}"

    def _first_stray_column(self) -> int:
        columns = self._table.columns
        if not self._table.header:
            return len(columns)
        named = [index for index, name in enumerate(columns) if not is_positional(name)]
        return max(*named, *self._texts, self._label or 0) + 1

    def _text(self, number: int, cells: list[Any]) -> str:
        text = " ".join(filter(None, [cell_text(cells[index]) for index in self._texts]))
        if len(text) > limits.MAX_CELL_CHARACTERS:
            raise limits.too_long(self._where(number))
        return text

    def _read_label(self, number: int, cell: Any) -> str:
        if isinstance(cell, list):
            if len(cell) > 1:
                raise several_labels(self._where(number), cell)
            cell = cell[0] if cell else None
        return clean_label(cell)

    def _reason_to_leave_out(self, text: str, label: str) -> str | None:
        if not text or text.isspace():
            return "no_text"
        if not label:
            return "no_label"
        if label == self.reading.label_column and text == " ".join(self.reading.text_columns):
            return "repeated_header"
        if self._min_words > 1 and count_words(text) < self._min_words:
            return "too_short"
        return None

    def _register(self, number: int, label: str) -> str:
        if label not in self._labels:
            if len(self._labels) == limits.MAX_CLASSES:
                raise InputError(
                    f"Column '{inert(self.reading.label_column)}' of {self._table.name} has more "
                    f"than {limits.MAX_CLASSES:,} different values, the limit for classes; "
                    "name the right column with --label."
                )
            self._labels[label], self._first_rows[label] = label, number
        return self._labels[label]

    def _check_labels(self) -> None:
        if not self.reading.rows:
            reasons = " ".join(self.reading.warnings)
            raise InputError(
                f"{self._table.name} has no row with both a text and a label. {reasons}".strip()
            )
        for label, number in self._first_rows.items():
            if parts := joined_labels(label, self._labels):
                raise several_labels(self._where(number), parts)


def read_labelled(
    path: StrPath, options: ReadOptions | None = None, *, trained_on: TrainedOn = None
) -> Labelled:
    with open_labelled(path, options, trained_on=trained_on) as reader:
        data = Labelled([], [], reader.reading)
        for chunk in reader.chunks():
            data.texts += chunk.texts
            data.labels += chunk.labels
    _merge_spellings(data)
    return data


def open_labelled(
    path: StrPath, options: ReadOptions | None = None, *, trained_on: TrainedOn = None
) -> AbstractContextManager[Reader]:
    """Stream texts and labels. Rows that lack either are left out and counted."""
    return _open(path, options or ReadOptions(), trained_on, labelled=True)


def open_texts(
    path: StrPath, options: ReadOptions | None = None, *, trained_on: TrainedOn = None
) -> AbstractContextManager[Reader]:
    """Stream every row, with or without text, with all its cells. "-" is standard input."""
    return _open(path, options or ReadOptions(), trained_on, labelled=False)


@contextmanager
def _open(
    path: StrPath, options: ReadOptions, trained_on: TrainedOn, labelled: bool
) -> Iterator[Reader]:
    trained = trained_on or {}
    asked = [*options.text, options.label, *(trained.get("text") or []), trained.get("label")]
    wanted = [name for name in asked if isinstance(name, str) and not name.isdecimal()]
    with open_table(path, options, wanted, labelled) as table:
        yield Reader(table, options, trained_on, labelled)


def _merge_spellings(data: Labelled) -> None:
    """Where a file has both `1` and `1.0`, they are one class, spelled the shorter way."""
    spellings = sorted(dict.fromkeys(data.labels), key=len)
    first: dict[str, str] = {}
    merged = {label: first.setdefault(plain_form(label), label) for label in spellings}
    if changed := [label for label in spellings if merged[label] != label]:
        data.labels = [merged[label] for label in data.labels]
        kept = [merged[label] for label in changed]
        data.reading.notes.append(f"Read the label {listing(changed)} as {listing(kept)}.")

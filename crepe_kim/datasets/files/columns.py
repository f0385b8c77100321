"""Which columns hold the text and the label: as told, as in training, or the only sensible ones."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

from crepe_kim.datasets.files.cells import cell_text, count_words, inert, listing
from crepe_kim.datasets.files.options import ReadOptions
from crepe_kim.datasets.files.table import (
    LABEL_NAMES,
    SAMPLE_ROWS,
    SURE_LABEL_NAMES,
    TEXT_NAMES,
    Row,
    Table,
    is_positional,
    name_key,
    repeats,
)
from crepe_kim.datasets.limits import MAX_CLASSES
from crepe_kim.errors import InputError

_ID_NAME = re.compile(r"(.*[ _])?id|idx|index|unnamed: 0|__index_level_0__")
_LETTERS = re.compile(r"[^\W\d_]{2}")


@dataclass
class _Column:
    index: int
    name: str
    rows: int = 0
    filled: int = 0
    lettered: int = 0
    words: int = 0
    length: int = 0
    hashes: set[int] = field(default_factory=set)

    def add(self, value: str) -> None:
        self.rows += 1
        if value:
            self.filled += 1
            self.lettered += bool(_LETTERS.search(value))
            self.words += count_words(value[:200])
            self.length += len(value)
            if len(self.hashes) <= MAX_CLASSES:
                self.hashes.add(hash(value))

    @property
    def key(self) -> str:
        return re.sub(r" \(\d+\)$", "", name_key(self.name))  # two columns of one name tie

    @property
    def has_letters(self) -> bool:
        return 2 * self.lettered > self.filled

    @property
    def is_prose(self) -> bool:
        return self.has_letters and self.words >= 1.5 * self.filled

    @property
    def repeats(self) -> bool:
        return len(self.hashes) <= MAX_CLASSES and repeats(len(self.hashes), self.filled)

    @property
    def is_stray(self) -> bool:
        return not self.filled or (is_positional(self.name) and 10 * self.filled < self.rows)


def choose_columns(
    table: Table, options: ReadOptions, trained_on: Mapping[str, Any], labelled: bool
) -> tuple[list[int], int | None]:
    """Return the indices of the text columns and of the label column."""
    texts = [_resolve(table, column, "--text") for column in options.text]
    label = None
    if labelled and options.label is not None:
        label = _resolve(table, options.label, "--label")
    if label in texts:
        raise InputError("--text and --label name the same column; give different ones.")
    columns = _profile(table, islice(table.rows(), SAMPLE_ROWS))
    texts = texts or _trained_texts(table, columns, trained_on.get("text") or [], label)
    trained_label = trained_on.get("label")
    if labelled and label is None and trained_label and (texts or not is_positional(trained_label)):
        label = _find(table, trained_label)
        if label in texts:
            label = None
    texts = texts or [_guess_text(table, [c for c in columns if c.index != label])]
    if labelled and label is None:
        label = _guess_label(table, columns, texts)
    return texts, label


def _find(table: Table, name: str) -> int | None:
    if name in table.columns:
        return table.columns.index(name)
    alike = [i for i, column in enumerate(table.columns) if name_key(column) == name_key(name)]
    return alike[0] if len(alike) == 1 else None


def _resolve(table: Table, column: str | int, flag: str) -> int:
    if isinstance(column, str) and (index := _find(table, column)) is not None:
        return index
    if str(column).isdecimal() and 1 <= int(column) <= len(table.columns):
        return int(column) - 1
    raise InputError(
        f"{table.name} has no column '{inert(column)}'; give {flag} one of "
        f"{listing(table.columns, 'or', 20)}, or a position from 1 to {len(table.columns)}."
    )


def _profile(table: Table, rows: Iterable[Row]) -> list[_Column]:
    columns = [_Column(index, name) for index, name in enumerate(table.columns)]
    for _, cells in rows:
        for column, cell in zip(columns, cells, strict=True):
            column.add(cell_text(cell).strip())
    return columns


def _trained_texts(
    table: Table, columns: list[_Column], names: Sequence[str], label: int | None
) -> list[int]:
    found = {name: index for name in names if (index := _find(table, name)) not in (None, label)}
    chosen = [column for index in found.values() for column in columns if column.index == index]
    if all(map(is_positional, names)):  # a position says little about a file of another layout
        moved = any(c.is_prose for c in columns) and not any(c.is_prose for c in chosen)
        if moved or len(chosen) < len(names):
            return []
    if chosen and (missing := [name for name in names if name not in found]):
        raise InputError(
            f"The model was trained on {listing(names)}, but {table.name} lacks "
            f"{listing(missing)}; name the columns to use with --text."
        )
    return [column.index for column in chosen]


def _guess_text(table: Table, columns: list[_Column]) -> int:
    candidates = [c for c in columns if c.key == "text"]
    if not candidates:
        free = [c for c in columns if c.key not in LABEL_NAMES and not c.is_stray] or columns
        candidates = (
            [c for c in free if c.is_prose or (c.key in TEXT_NAMES and c.has_letters)]
            or [c for c in free if c.has_letters]
            or free
        )
        longest = max(candidates, key=lambda c: c.length, default=None)
        candidates = [c for c in candidates if c is longest or not c.repeats]
        if [c for c in candidates if c.key in TEXT_NAMES] == [longest]:
            candidates = [c for c in candidates if c is longest]
    advice = "--text, which can be repeated"
    if table.header is False and len(table.columns) > 2:
        advice += " (for a benchmark file of Zhang's, pass --format zhang)"
    return _only(table, candidates, "text", advice)


def _guess_label(table: Table, columns: list[_Column], texts: list[int]) -> int:
    def possible(columns: list[_Column]) -> list[_Column]:
        others = [c for c in columns if c.index not in texts and not c.is_stray]
        return [c for c in others if c.repeats or not _ID_NAME.fullmatch(c.key)]

    candidates = [c for c in columns if c.key in SURE_LABEL_NAMES and c.index not in texts]
    if not candidates:
        unsettled = any(len(c.hashes) < 2 and c.index not in texts for c in columns)
        if unsettled and len(columns) > len(texts) + 1 and columns[0].rows == SAMPLE_ROWS:
            columns = _profile(table, table.rows())  # the file may be sorted by its label
        candidates = possible(columns)
        varied = [c for c in candidates if len(c.hashes) > 1 or c.key in LABEL_NAMES]
        likely = [c for c in varied if c.repeats or c.key in LABEL_NAMES]
        candidates = likely or candidates
    return _only(table, candidates, "label", "--label")


def _only(table: Table, candidates: list[_Column], role: str, flag: str) -> int:
    if not candidates:
        raise InputError(
            f"{table.name} has no {role} column among {listing(table.columns)}; "
            f"name it with {flag}, or check --separator and --format."
        )
    if len(candidates) > 1:
        raise InputError(
            f"The {role} in {table.name} could be {listing([c.name for c in candidates], 'or')}; "
            f"choose with {flag}."
        )
    return candidates[0].index

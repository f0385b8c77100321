"""Choose the text and label columns: as told, as in training, or by their names and values."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

from crepe_kim.datasets.files.cells import cell_text, count_words, listing, printable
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
    without_number,
)
from crepe_kim.datasets.limits import MAX_CLASSES
from crepe_kim.errors import InputError

_ID_NAME = re.compile(r"(.*[ _.])?(id|key)|idx|index|unnamed: 0|__index_level_0__")
_SUBJECT = re.compile(r"(.*[ _.])?(subject|summary|title|headline)")
_PREFIXED = re.compile(r"^(.*[ _.]|)(.*)", re.DOTALL)
_LETTERS = re.compile(r"[^\W\d_]{2}")


@dataclass
class Column:
    """Tally what a column's cells look like, to tell texts from labels and ids."""

    index: int
    name: str
    is_nested: bool
    rows: int = 0
    lists: int = 0
    objects: int = 0
    filled: int = 0
    lettered: int = 0
    words: int = 0
    length: int = 0
    hashes: set[int] = field(default_factory=set)

    def add(self, cell: object) -> None:
        value = cell_text(cell).strip()
        self.rows += 1
        self.lists += isinstance(cell, list)
        self.objects += isinstance(cell, dict)
        if value:
            self.filled += 1
            self.lettered += bool(_LETTERS.search(value))
            self.words += count_words(value[:200])
            self.length += len(value)
            if len(self.hashes) <= MAX_CLASSES:
                self.hashes.add(hash(value))

    @property
    def key(self) -> str:
        return name_key(without_number(self.name))  # two columns of one name tie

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
) -> tuple[list[int], list[int], dict[str, int]]:
    """Return the indices of the text columns, the label columns, and any group and time."""
    texts = [_resolve(table, column, "--text") for column in options.text]
    labels = []
    for column in options.label_columns if labelled else ():
        index = _resolve(table, column, "--label")
        labels += [index] if str(column).isdecimal() else _namesakes(table, index)
    splitting = _splitting_columns(table, options, labelled)
    for role, index in [*(("text", index) for index in texts), *splitting.items()]:
        if index in labels:
            raise InputError(f"--{role} and --label name the same column; give different ones.")
    columns = _profile(table, islice(table.rows(), SAMPLE_ROWS))
    texts = texts or _trained_texts(table, columns, trained_on.get("text") or [], labels)
    if labelled and not labels:
        labels = _trained_labels(table, trained_on, texts)
    taken = [*labels, *splitting.values()]
    free = [column for column in columns if column.index not in taken]
    texts = texts or _guess_texts(table, free, labelled, needs_label=labelled and not labels)
    if labelled and not labels:
        labels = _guess_labels(table, columns, [*texts, *taken])
    if labelled and len(texts) == len(labels) == 1 and not columns[labels[0]].repeats:
        _spread_lists(table, columns[texts[0]])
    return texts, list(dict.fromkeys(labels)), splitting


def _splitting_columns(table: Table, options: ReadOptions, labelled: bool) -> dict[str, int]:
    """Return the indices of the columns of groups and of times, where the file has them."""
    indices = {}
    for role, column in {"group": options.group, "time": options.time}.items():
        if column is None:
            continue
        if _find(table, str(column)) is None:
            if not labelled:
                continue  # a position says little about a file that has no column of labels
            if role == "group" and options.group_is_optional and not str(column).isdecimal():
                continue
        indices[role] = _resolve(table, column, f"--{role}")
    return indices


def _spread_lists(table: Table, column: Column) -> None:
    """Make a row of each text in a column of lists. Lists of tokens have labels that repeat."""
    rows, index = table.rows, column.index
    if 2 * column.lists > column.filled:
        table.rows = lambda: (
            (number, [*cells[:index], text, *cells[index + 1 :]])
            for number, cells in rows()
            for text in (cells[index] or [""] if isinstance(cells[index], list) else [cells[index]])
        )
        table.notes = [*table.notes, f"Each text listed under {listing([column.name])} is a row."]


def _namesakes(table: Table, index: int) -> list[int]:
    """Return a column and the later ones of the same name, as Jira writes one for each label."""
    name = table.columns[index]
    return [i for i, other in enumerate(table.columns) if name in (other, without_number(other))]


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
        f"{table.name} has no column '{printable(column)}'; give {flag} one of "
        f"{listing(table.columns, 'or', 20)}, or a position from 1 to {len(table.columns)}."
    )


def _trained_texts(
    table: Table, columns: list[Column], names: Sequence[str], labels: list[int]
) -> list[int]:
    present = {name: at for name in names if (at := _find(table, name)) not in (None, *labels)}
    chosen = [column for index in present.values() for column in columns if column.index == index]
    if all(map(is_positional, names)):  # a position says little about a file of another layout
        moved = any(c.is_prose for c in columns) and not any(c.is_prose for c in chosen)
        if moved or len(chosen) < len(names):
            return []
    if chosen and (missing := [name for name in names if name not in present]):
        raise InputError(
            f"The model was trained on {listing(names)}, but {table.name} lacks "
            f"{listing(missing)}; name the columns to use with --text."
        )
    return [column.index for column in chosen]


def _trained_labels(table: Table, trained_on: Mapping[str, Any], texts: list[int]) -> list[int]:
    names = trained_on.get("label_columns") or list(filter(None, [trained_on.get("label")]))
    if not texts and all(map(is_positional, names)):
        return []
    present = {name: at for name in names if (at := _find(table, name)) is not None}
    if present and (missing := [name for name in names if name not in present]):
        raise InputError(
            f"The model was trained on several columns of labels, but {table.name} lacks "
            f"{listing(missing)}; add what is missing, or name the columns to use with --label."
        )
    return [i for index in present.values() if index not in texts for i in _namesakes(table, index)]


def _profile(table: Table, rows: Iterable[Row]) -> list[Column]:
    columns = [
        Column(index, name, index >= table.width) for index, name in enumerate(table.columns)
    ]
    for _, cells in rows:
        for column, cell in zip(columns, cells, strict=True):
            column.add(cell)
    return columns


def _guess_texts(
    table: Table, columns: list[Column], labelled: bool, needs_label: bool
) -> list[int]:
    """Choose the one column of text, with any subject or summary that stands beside it."""
    columns = [c for c in columns if c.name in table.text_among] or columns
    columns = [c for c in columns if not c.objects]
    subjects = [c for c in columns if _SUBJECT.fullmatch(c.key) and c.has_letters and not c.repeats]
    others = [c for c in columns if c not in subjects]
    bodies = _text_candidates(table, others, labelled)
    if len(bodies) == 1 and (others[1:] or table.label_among or not needs_label):
        prefix, kind = _PREFIXED.split(bodies[0].key)[1:3]  # "ticket " and "description"
        if kind in TEXT_NAMES:
            beside = [c for c in subjects if _PREFIXED.split(c.key)[1] in ("", prefix)]
            if beside:
                return [c.index for c in beside + bodies]
    advice = "--text, which can be repeated"
    if table.header is False and len(table.columns) > 2:
        advice += " (for a benchmark file of Zhang's, pass --format zhang)"
    return [_only(table, _text_candidates(table, columns, labelled), "text", advice)]


def _text_candidates(table: Table, columns: list[Column], labelled: bool) -> list[Column]:
    if named := [c for c in columns if c.key == "text"]:
        return named
    free = [c for c in columns if c.key not in LABEL_NAMES and not c.is_stray] or columns
    if labelled:
        free = [c for c in free if _may_be_text(c, is_alone=table.width == 1)]
    candidates = (
        [c for c in free if c.is_prose or (c.key in TEXT_NAMES and c.has_letters)]
        or [c for c in free if c.has_letters]
        or free
    )
    candidates = [c for c in candidates if not c.lists or c.key in TEXT_NAMES] or candidates
    longest = max(candidates, key=lambda c: c.length, default=None)
    candidates = [c for c in candidates if c is longest or not c.repeats]
    named = [c for c in candidates if c.key in TEXT_NAMES]
    return named if named == [longest] else candidates


def _guess_labels(table: Table, columns: list[Column], taken: list[int]) -> list[int]:
    """Choose the one column of labels, with its namesakes."""
    among = table.columns if table.label_among is None else table.label_among
    free = [c for c in columns if c.name in among and c.index not in taken]
    candidates = [c for c in free if c.key in SURE_LABEL_NAMES]
    if not candidates:
        if free[1:] and any(len(c.hashes) < 2 for c in free) and free[0].rows == SAMPLE_ROWS:
            columns = _profile(table, table.rows())  # the file may be sorted by its label
        parents = {c.name.partition(".")[0] for c in columns if c.is_nested and "." in c.name}
        parents -= set(table.label_among or ())
        usable = [c for c in (columns[c.index] for c in free) if not c.is_stray]
        usable = [c for c in usable if c.name not in parents]
        candidates = [c for c in usable if c.repeats or not _ID_NAME.fullmatch(c.key)]
        varied = [c for c in candidates if len(c.hashes) > 1 or c.key in LABEL_NAMES]
        likely = [c for c in varied if c.repeats or c.key in LABEL_NAMES]
        candidates = [c for c in likely if not c.is_nested] or likely or candidates
    if candidates and {c.index for c in candidates} <= set(_namesakes(table, candidates[0].index)):
        return _namesakes(table, candidates[0].index)
    advice = "--label"
    if sum(c.length <= c.filled for c in candidates) > 1:
        advice += ", or repeat it if each column marks one label with 0 or 1"
    return [_only(table, candidates, "label", advice)]


def _may_be_text(column: Column, is_alone: bool) -> bool:
    """Rule out labels and ids, so that a file of those alone is said to lack the text."""
    if column.key in TEXT_NAMES or not column.filled:
        return column.key not in LABEL_NAMES
    if column.key in LABEL_NAMES or _ID_NAME.fullmatch(column.key):
        return column.is_prose and not column.repeats and column.key not in SURE_LABEL_NAMES
    return not (is_alone and column.repeats)


def _only(table: Table, candidates: list[Column], role: str, flag: str) -> int:
    if not candidates and role == "text" and len(table.columns) == 1:
        raise InputError(
            f"{table.name} has no text column, only {listing(table.columns)}; add the texts. "
            f"If those are the texts, name the column with {flag}."
        )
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

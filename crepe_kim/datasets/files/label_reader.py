"""From a row's cells to its labels."""

import shlex
from itertools import islice
from typing import Any

from crepe_kim.datasets import limits
from crepe_kim.datasets.files.cells import cell_text, listing, printable
from crepe_kim.datasets.files.label_lists import find_joined, listed, unprinted
from crepe_kim.datasets.files.labels import clean_label, name_classes, plain_form
from crepe_kim.datasets.files.options import ReadOptions
from crepe_kim.datasets.files.table import SAMPLE_ROWS, Table
from crepe_kim.errors import InputError

_YES, _NO = {"1", "true", "yes", "y", "x"}, {"0", "false", "no", "n"}
_BITS = {"0", "1", "False", "True"}


class LabelColumn:
    """One column, whose cells hold a label, a list of labels, or labels joined by a separator."""

    def __init__(self, table: Table, index: int, options: ReadOptions) -> None:
        self._table, self._index, self._name = table, index, table.columns[index]
        self._separator, self._skipped = options.label_separator, options.skip_labels
        names = table.class_names.get(self._name)
        self._classes = name_classes(names) if names else {}
        self._known: dict[str, str] = {}  # so that all rows of a class share one string
        self._whole: dict[str, int] = {}  # labels that filled a cell, and the first row of each
        self.has_every_label = False  # whether cells say no as well as yes, as spaCy's `cats` do

    def read(self, number: int, cells: list[Any]) -> list[str] | None:
        """None if the row is not labelled; an empty list if it says that no label applies."""
        cell = cells[self._index]
        if isinstance(cell, str) and cell in self._whole:  # as nearly every row is
            return [self._known[cell]] if self._known[cell] else None
        parts = self._parts(cell)
        if parts is None:
            if self._name == "cats" and isinstance(unprinted(cell), dict):
                raise InputError(
                    f"{self._table.where(number)} has a value in 'cats' that is not a number "
                    "from 0 to 1; write 1 where a label applies and 0 where it does not."
                )
            label = clean_label(cell)
            if label and label not in self._skipped:
                self._whole.setdefault(label, number)
            return [label] if (label := self._register(label)) else None
        if len(parts) > len(set(parts)) and _are_bits(parts):
            raise self._bits_error(number)
        labels = [label for label in map(self._register, dict.fromkeys(parts)) if label]
        return labels if labels or not parts else None

    def refuse_pairs_of_bits(self) -> None:
        """One `[0, 1]` may be two class numbers, but a column of nothing else is not."""
        sample = islice(self._table.rows(), SAMPLE_ROWS)
        lists = {number: self._parts(cells[self._index]) for number, cells in sample}
        pairs = {number: parts for number, parts in lists.items() if parts}
        if pairs and all(len(parts) == 2 and _are_bits(parts) for parts in pairs.values()):
            raise self._bits_error(min(pairs))

    def doubts(self) -> list[str]:
        """Raise if labels are surely joined, and return a warning if they may be."""
        if self._separator is not None:
            return []
        if objects := [label for label in self._whole if label.startswith('{"')]:
            return [
                f"Each whole object, such as {listing(objects[:1])}, was read as a label; "
                f"name one of its keys with --label {printable(self._name)}.KEY."
            ]
        joined = max(find_joined(self._whole), key=lambda found: found.is_sure, default=None)
        if joined is None:
            return []
        where, label = self._table.where(self._whole[joined.label]), listing([joined.label])
        remedy = (
            f"pass --label-separator {shlex.quote(joined.separator)} to split such labels, or "
            "--label-separator none to keep them whole"
        )
        if joined.is_sure:
            raise InputError(f"{where} has several labels joined as {label}; {remedy}.")
        return [f"Read {label} as one label, though it looks like several; {remedy}."]

    def _parts(self, cell: object) -> list[str] | None:
        """None where the cell is not a list of any kind."""
        if self._separator != "none":
            cell = unprinted(cell)
        if (items := listed(cell)) is not None:
            if isinstance(cell, dict) and "choices" not in cell:
                if all(score is None for score in cell.values()):
                    return [""]
                self.has_every_label = True
            return list(map(clean_label, items))
        if self._separator in (None, "none"):
            return None
        return list(map(clean_label, clean_label(cell).split(self._separator)))

    def _register(self, label: str) -> str:
        if label and label not in self._known:
            if len(self._known) == limits.MAX_CLASSES:
                raise InputError(
                    f"Column '{printable(self._name)}' of {self._table.name} has more than "
                    f"{limits.MAX_CLASSES:,} different values, the limit for classes; name the "
                    "right column with --label, or split joined labels with --label-separator."
                )
            self._known[label] = self._classes.get(label, label)
        return self._known.get(label, "")

    def _bits_error(self, number: int) -> InputError:
        return InputError(
            f"{self._table.where(number)} has a list of 0s and 1s, which does not name its labels; "
            "list the names instead, or give each label a column and repeat --label."
        )


class LabelColumns:
    """A column for each label, which holds 1 where the label applies."""

    has_every_label = True

    def __init__(self, table: Table, names: dict[int, str]) -> None:
        self._table = table
        self._labels = {index: clean_label(name) for index, name in names.items()}
        # Where a file spells out its noes, a row of empty cells has not been labelled.
        self._has_noes = any(
            _mark(cells[index]) in _NO
            for _, cells in islice(table.rows(), SAMPLE_ROWS)
            for index in names
        )

    def read(self, number: int, cells: list[Any]) -> list[str] | None:
        marks = {label: _mark(cells[index]) for index, label in self._labels.items()}
        for label, mark in marks.items():
            if mark and mark not in _YES and mark not in _NO:
                raise InputError(
                    f"{self._table.where(number)} has {listing([mark])} under {listing([label])}; "
                    "where --label is repeated, each column is a label and holds 0 or 1."
                )
        has_error = any(cell_text(cells[i]).strip().startswith("#") for i in self._labels)
        if has_error or (self._has_noes and not any(marks.values())):
            return None
        return [label for label, mark in marks.items() if mark in _YES]

    def doubts(self) -> list[str]:
        return []


def _mark(cell: object) -> str:
    return plain_form(clean_label(cell)).lower()


def _are_bits(parts: list[str]) -> bool:
    return all(plain_form(part) in _BITS for part in parts)

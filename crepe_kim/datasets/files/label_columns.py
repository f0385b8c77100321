"""Read each row's labels, from columns that name them or from a column for each label."""

import shlex
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple

from crepe_kim.datasets import limits
from crepe_kim.datasets.files.cells import NUMBER, cell_text
from crepe_kim.datasets.files.labels import (
    FASTTEXT_PREFIX,
    ClassName,
    clean_label,
    label_studio_choices,
    listed,
    parse_cell,
    plain_form,
)
from crepe_kim.datasets.files.table import SAMPLE_ROWS, Table
from crepe_kim.errors import InputError
from crepe_kim.wording import listing, printable

_USUAL_SEPARATORS = ",;|#"
_OTHER_SEPARATORS = "/+ "

_YES = {"1", "true", "yes", "y", "x"}
_NO = {"0", "false", "no", "n"}
_BITS = {"0", "1", "False", "True"}


class _Joined(NamedTuple):
    """Hold a label that looks like several, such as `a|b`."""

    label: str
    separator: str
    is_sure: bool


def _name_classes(names: Sequence[str]) -> dict[str, str]:
    """Map each class number to its name, and -1 to no label."""
    cleaned = tuple(map(clean_label, names))
    classes = {"-1": ""}
    for number, name in enumerate(cleaned):
        label = ClassName(name)
        label.number = number
        label.names = cleaned
        classes[str(number)] = label
    return classes


def _find_joined(labels: Collection[str]) -> Iterator[_Joined]:
    """Yield the labels, such as `a|b`, that look like several.

    That is sure where the parts are labels too. Parts that only recur may be the steps of a path,
    and `1,5` may be one number.
    """
    for separator in _USUAL_SEPARATORS + _OTHER_SEPARATORS:
        split = {}
        uses: Counter[str] = Counter()  # how many labels have each part
        for label in labels:
            split[label] = [part.strip() for part in label.split(separator)]
            uses.update(set(split[label]))
        is_usual = separator in _USUAL_SEPARATORS
        for label, parts in split.items():
            if len(parts) < 2 or not all(parts):
                continue
            if all(part in labels for part in parts):
                yield _Joined(label, separator, is_usual and not NUMBER.fullmatch(label))
            elif is_usual and any(uses[part] > 1 for part in parts):
                yield _Joined(label, separator, False)


class NameColumns:
    """Read columns whose cells hold a label, a list of labels, or labels joined by a separator."""

    def __init__(
        self, table: Table, indices: list[int], separator: str | None, skipped: Collection[str]
    ) -> None:
        self._table = table
        self._indices = indices
        self._name = table.columns[indices[0]]
        self._separator = separator
        self._skipped = skipped
        names = table.class_names.get(self._name)
        self._classes = _name_classes(names) if names else {}
        self._known: dict[str, str] = {}  # so that all rows of a class share one string
        self._whole: dict[str, int] = {}  # labels that filled a cell, and the first row of each
        self.has_every_label = False  # whether cells say no as well as yes, as spaCy's `cats` do

    def read(self, number: int, cells: list[Any]) -> list[str] | None:
        """Return a row's labels, which may be an empty list, or None if it is not labelled."""
        if len(self._indices) == 1:
            return self._read_cell(number, cells[self._indices[0]])
        labels = []
        for index in self._indices:
            in_cell = self._read_cell(number, cells[index])
            if in_cell is not None:
                labels += in_cell
        return list(dict.fromkeys(labels))

    def _read_cell(self, number: int, cell: object) -> list[str] | None:
        if isinstance(cell, str) and cell in self._whole:  # as nearly every row is
            return [self._known[cell]] if self._known[cell] else None
        parts = self._parts(cell)
        if parts is None:
            if self._name == "cats" and isinstance(parse_cell(cell), dict):
                raise InputError(
                    f"{self._table.where(number)} has a value in 'cats' that is not a number "
                    "from 0 to 1; write 1 where a label applies and 0 where it does not."
                )
            label = clean_label(cell)
            if label and label not in self._skipped:
                self._whole.setdefault(label, number)
            label = self._register(label)
            return [label] if label else None
        if len(parts) > len(set(parts)) and _are_bits(parts):
            raise self._bits_error(number)
        labels = [label for label in map(self._register, dict.fromkeys(parts)) if label]
        if parts and not labels:
            return None  # a list of blanks
        return labels

    def refuse_pairs_of_bits(self) -> None:
        """Refuse a column of nothing but pairs such as `[0, 1]`; one may be two class numbers."""
        sample = islice(self._table.rows(), SAMPLE_ROWS)
        lists = {number: self._parts(cells[self._indices[0]]) for number, cells in sample}
        pairs = {number: parts for number, parts in lists.items() if parts}
        if pairs and all(len(parts) == 2 and _are_bits(parts) for parts in pairs.values()):
            raise self._bits_error(min(pairs))

    def doubts(self) -> list[str]:
        """Raise if labels are surely joined, and return a warning if they may be."""
        if self._separator is not None:
            return []
        objects = [label for label in self._known if label.startswith('{"')]
        if objects:
            return [
                f"Each whole object, such as {listing(objects[:1])}, was read as a label; "
                f"name one of its keys with --label {printable(self._name)}.KEY."
            ]
        joined = max(_find_joined(self._whole), key=lambda joined: joined.is_sure, default=None)
        if joined is None:
            return []
        where = self._table.where(self._whole[joined.label])
        label = listing([joined.label])
        remedy = (
            f"pass --label-separator {shlex.quote(joined.separator)} to split such labels, or "
            "--label-separator none to keep them whole"
        )
        if joined.is_sure:
            raise InputError(f"{where} has several labels joined as {label}; {remedy}.")
        return [f"Read {label} as one label, though it looks like several; {remedy}."]

    def _parts(self, cell: object) -> list[str] | None:
        """Return the labels in a cell, or None if it is not a list of any kind."""
        if self._separator != "none":
            cell = parse_cell(cell)
        items = listed(cell)
        if items is not None:
            if isinstance(cell, dict) and label_studio_choices(cell) is None:  # a score for each
                if all(score is None for score in cell.values()):
                    return [""]
                self.has_every_label = True
            labels = list(map(clean_label, items))
            if self._separator == "none":
                return labels
            return [label.removeprefix(FASTTEXT_PREFIX) for label in labels]
        if self._separator in (None, "none"):
            return None
        return list(map(clean_label, clean_label(cell).split(self._separator)))

    def _register(self, label: str) -> str:
        """Return the one string that all rows of a class share, and hold classes to their limit."""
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


class IndicatorColumns:
    """Read a column for each label, which holds 1 where the label applies."""

    has_every_label = True

    def __init__(self, table: Table, names: dict[int, str]) -> None:
        self._table = table
        self._labels = {index: clean_label(name) for index, name in names.items()}
        # Where a file spells out its noes, a row of empty cells has not been labelled.
        self._has_noes = not _NO.isdisjoint(_sample_marks(table, names))

    def read(self, number: int, cells: list[Any]) -> list[str] | None:
        """Return the labels that a row marks, or None if it is not labelled."""
        marks = {label: _mark(cells[index]) for index, label in self._labels.items()}
        for label, mark in marks.items():
            if mark and mark not in _YES and mark not in _NO:
                raise InputError(
                    f"{self._table.where(number)} has {listing([mark])} under {listing([label])}; "
                    "each --label column must hold 0 or 1, or else all must hold names."
                )
        has_error = any(cell_text(cells[i]).strip().startswith("#") for i in self._labels)
        if has_error or (self._has_noes and not any(marks.values())):
            return None
        return [label for label, mark in marks.items() if mark in _YES]

    def doubts(self) -> list[str]:
        """Return no warnings, because a doubtful mark is refused as it is read."""
        return []


def hold_names(table: Table, indices: list[int]) -> bool:
    """Say whether columns mostly hold labels' names, and not numbers or marks for yes and no."""
    marks = _sample_marks(table, indices)
    names = [mark for mark in marks if mark not in _YES | _NO and not NUMBER.fullmatch(mark)]
    return 2 * len(names) > len(marks)


def _sample_marks(table: Table, indices: Collection[int]) -> list[str]:
    """Return the filled cells of some columns, from the first rows."""
    marks = []
    for _, cells in islice(table.rows(), SAMPLE_ROWS):
        marks += [_mark(cells[index]) for index in indices]
    return list(filter(None, marks))


def _mark(cell: object) -> str:
    return plain_form(clean_label(cell)).lower()


def _are_bits(parts: list[str]) -> bool:
    return all(plain_form(part) in _BITS for part in parts)

"""Read the labels in a row's cells, and match them to a model's classes."""

import ast
import json
import re
import shlex
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence, Sized
from contextlib import suppress
from functools import cache
from itertools import chain, islice
from typing import Any, NamedTuple

from crepe_kim.datasets import limits
from crepe_kim.datasets.files.cells import NUMBER, cell_text, counted, listing, printable
from crepe_kim.datasets.files.table import SAMPLE_ROWS, Table
from crepe_kim.errors import InputError
from crepe_kim.runtime.texts import normalize

_WHOLE_NUMBER = re.compile(r"(-?\d+)\.0+")
# A failed formula is spelled the same in a workbook and in the CSV that is saved from it.
_EXCEL_ERRORS = frozenset(
    {"#N/A", "#REF!", "#VALUE!", "#NAME?", "#DIV/0!", "#NUM!", "#NULL!", "#SPILL!", "#CALC!"}
)

_ITEM = re.compile(r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+"|-?\d++(?:\.\d*+)?+|True|False""")
# As Python prints a list, or as NumPy prints an array, with no commas.
_PRINTED_LIST = re.compile(rf"\[\s*+(?:(?:{_ITEM.pattern})(?:[,\s]++|(?=\])))*+\]")
_PRINTED_SET = re.compile(rf"""[({{](?=['"])(?:(?:{_ITEM.pattern})[,\s]*+)++[)}}]""")
_LONGEST_PRINTED = 200_000

_USUAL_SEPARATORS, _OTHER_SEPARATORS = ",;|#", "/+ "

_YES, _NO = {"1", "true", "yes", "y", "x"}, {"0", "false", "no", "n"}
_BITS = {"0", "1", "False", "True"}


class ClassName(str):
    """Carry a class's number with the name that a file gives it. A model may know either."""

    number: int
    names: tuple[str, ...]  # of all the classes


def _name_classes(names: Sequence[str]) -> dict[str, str]:
    """Map each class number to its name, and -1 to no label."""
    cleaned = tuple(map(clean_label, names))
    classes = {"-1": ""}
    for number, name in enumerate(cleaned):
        classes[str(number)] = label = ClassName(name)
        label.number, label.names = number, cleaned
    return classes


def clean_label(cell: object) -> str:
    """Trim a label and compose its accents, so that labels that look the same are the same."""
    label = cell_text(cell).strip()
    if not label.isascii():
        label = normalize(label.strip(_invisible()))
    return "" if label in _EXCEL_ERRORS else label


def is_no_label(value: object) -> bool:
    """Say whether a value stands for a missing label, by the rule for a file's cells.

    Args:
        value: One row's label. An empty list is not missing: it says that no label applies.

    Returns:
        True for None, NaN, pandas' NA, a blank or invisible string, and an error of Excel's.

    >>> [is_no_label(value) for value in (None, " ", "#N/A", "NA", 0)]
    [True, True, True, False, False]
    """
    if value is None or isinstance(value, Sized):
        return not clean_label(value)
    try:
        return bool(value != value)
    except TypeError:  # pandas' NA is neither equal nor unequal to itself
        return True


def plain_form(label: str) -> str:
    """Undo a spreadsheet's respelling of a label: `1.0` is `1`, and `TRUE` is `True`."""
    if label.lower() in ("true", "false"):
        return label.capitalize()
    whole = _WHOLE_NUMBER.fullmatch(label)
    return whole[1] if whole else label


def shortest_spellings(labels: Iterable[str]) -> dict[str, str]:
    """Map each label to the shortest among them that has the same `plain_form`."""
    first: dict[str, str] = {}
    return {label: first.setdefault(plain_form(label), label) for label in sorted(labels, key=len)}


@cache
def _invisible() -> str:
    """List spaces and format characters, but none above U+FFFF, in which some flags end."""
    characters = map(chr, range(0x10000))
    return "".join(c for c in characters if c.isspace() or unicodedata.category(c) == "Cf")


class LabelList(list[str]):
    """Mark labels that had no cell of their own, so that they are written as answers are."""


class _Joined(NamedTuple):
    label: str
    separator: str
    is_sure: bool


def parse_cell(cell: object) -> object:
    """Return the list or object that a string spells out, as in a CSV file; or else the cell."""
    if not isinstance(cell, str):
        return cell
    text = cell.strip()
    if text[:1] not in ("[", "{", "(") or len(text) > _LONGEST_PRINTED:
        return cell
    with suppress(ValueError, RecursionError):
        return json.loads(text)
    with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        if _PRINTED_LIST.fullmatch(text) or _PRINTED_SET.fullmatch(text):
            return [ast.literal_eval(item) for item in _ITEM.findall(text)]
        if text.startswith("{'"):
            return ast.literal_eval(text)
    return cell


def listed(cell: object) -> list[object] | None:
    """Return the labels of a list, of Label Studio's answer or of spaCy's `cats`; or else None."""
    if isinstance(cell, dict):
        if len(cell) == 1 and (choices := label_studio_choices(cell)) is not None:
            return choices
        scores = {label: score for label, score in cell.items() if score is not None}
        if all(isinstance(score, int | float) and 0 <= score <= 1 for score in scores.values()):
            return [label for label, score in scores.items() if score >= 0.5]
    if not isinstance(cell, list):
        return None
    labels: list[object] = []
    for item in cell:
        is_object = isinstance(item, dict)
        labels += (label_studio_choices(item) or [item.get("name", item)]) if is_object else [item]
    return labels


def label_studio_choices(answer: dict[str, Any]) -> list[object] | None:
    """Return an answer's choices, or the paths through its taxonomy as `a > b`; or else None."""
    choices = answer.get("choices", answer.get("taxonomy"))
    if not isinstance(choices, list):
        return None
    return [" > ".join(map(cell_text, c)) if isinstance(c, list) else c for c in choices]


def _find_joined(labels: Collection[str]) -> Iterator[_Joined]:
    """Yield the labels, such as `a|b`, that look like several.

    That is sure where the parts are labels too. Parts that only recur may be the steps of a path,
    and `1,5` may be one number.
    """
    for separator in _USUAL_SEPARATORS + _OTHER_SEPARATORS:
        split = {label: [part.strip() for part in label.split(separator)] for label in labels}
        uses = Counter(part for parts in split.values() for part in set(parts))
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
        self._table, self._indices, self._name = table, indices, table.columns[indices[0]]
        self._separator, self._skipped = separator, skipped
        names = table.class_names.get(self._name)
        self._classes = _name_classes(names) if names else {}
        self._known: dict[str, str] = {}  # so that all rows of a class share one string
        self._whole: dict[str, int] = {}  # labels that filled a cell, and the first row of each
        self.has_every_label = False  # whether cells say no as well as yes, as spaCy's `cats` do

    def read(self, number: int, cells: list[Any]) -> list[str] | None:
        """Return a row's labels, which may be an empty list, or None if it is not labelled."""
        if not self._indices[1:]:
            return self._read_cell(number, cells[self._indices[0]])
        lists = [self._read_cell(number, cells[index]) or [] for index in self._indices]
        return list(dict.fromkeys(chain.from_iterable(lists)))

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
            return [label] if (label := self._register(label)) else None
        if len(parts) > len(set(parts)) and _are_bits(parts):
            raise self._bits_error(number)
        labels = [label for label in map(self._register, dict.fromkeys(parts)) if label]
        return labels if labels or not parts else None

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
        if objects := [label for label in self._known if label.startswith('{"')]:
            return [
                f"Each whole object, such as {listing(objects[:1])}, was read as a label; "
                f"name one of its keys with --label {printable(self._name)}.KEY."
            ]
        joined = max(_find_joined(self._whole), key=lambda joined: joined.is_sure, default=None)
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
        """Return the labels in a cell, or None if it is not a list of any kind."""
        if self._separator != "none":
            cell = parse_cell(cell)
        if (items := listed(cell)) is not None:
            if isinstance(cell, dict) and label_studio_choices(cell) is None:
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


class IndicatorColumns:
    """Read a column for each label, which holds 1 where the label applies."""

    has_every_label = True

    def __init__(self, table: Table, names: dict[int, str]) -> None:
        self._table = table
        self._labels = {index: clean_label(name) for index, name in names.items()}
        # Where a file spells out its noes, a row of empty cells has not been labelled.
        self._has_noes = not _NO.isdisjoint(_sample_marks(table, names))

    def read(self, number: int, cells: list[Any]) -> list[str] | None:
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
        return []


def hold_names(table: Table, indices: list[int]) -> bool:
    """Say whether columns mostly hold labels' names, and not numbers or marks for yes and no."""
    marks = _sample_marks(table, indices)
    names = [mark for mark in marks if mark not in _YES | _NO and not NUMBER.fullmatch(mark)]
    return 2 * len(names) > len(marks)


def _sample_marks(table: Table, indices: Collection[int]) -> list[str]:
    sample = islice(table.rows(), SAMPLE_ROWS)
    return [mark for _, cells in sample for index in indices if (mark := _mark(cells[index]))]


def _mark(cell: object) -> str:
    return plain_form(clean_label(cell)).lower()


def _are_bits(parts: list[str]) -> bool:
    return all(plain_form(part) in _BITS for part in parts)


class LabelMatcher:
    """Turn a file's labels into a model's classes, by their string form.

    Args:
        classes: The model's classes, which may be strings, numbers or booleans.

    Attributes:
        unseen: How often each label that is not among the classes has been met.

    >>> LabelMatcher([1, 2]).match(["2.0", "1", "3"])
    [2, 1, '3']
    """

    def __init__(self, classes: Iterable[Any]) -> None:
        self.classes = list(classes)
        self.unseen: Counter[str] = Counter()
        self._has_met_lists = False
        self._by_number: dict[tuple[str, ...], bool] = {}
        exact = {str(value): index for index, value in enumerate(self.classes)}
        loose = {_loose_form(form): index for form, index in exact.items()}
        self._index = loose | {clean_label(form): index for form, index in exact.items()} | exact

    def indices(self, labels: Iterable[str]) -> list[int]:
        """Find labels among the classes.

        Args:
            labels: Single labels.

        Returns:
            Positions in `classes`. A label that the model never saw gets -1 and is counted.
        """
        indices = []
        for label in labels:
            if isinstance(label, ClassName) and self._knows_numbers(label.names):
                index = self._find(str(label.number))
            else:
                index = self._find(label)
            if index < 0:
                self.unseen[label] += 1
            indices.append(index)
        return indices

    def match(self, labels: Sequence[str | list[str]]) -> list[Any]:
        """Replace labels with the classes themselves.

        Args:
            labels: A label, or a list of labels, for each row.

        Returns:
            The same shape. A label that the model never saw stays as it is, and is counted.
        """
        return [self._match_row(row) for row in labels]

    @property
    def warnings(self) -> list[str]:
        """Name the unseen labels in a sentence, if there were any."""
        if not self.unseen:
            return []
        total = self.unseen.total()
        what = (
            counted(total, "use") + " of"
            if self._has_met_lists
            else counted(total, "row") + " with"
        )
        return [
            f"Counted as errors: {what} a label that the model never saw "
            f"({listing(list(self.unseen))})."
        ]

    def _match_row(self, row: str | list[str]) -> Any:
        if isinstance(row, list):
            self._has_met_lists = True
            return list(dict.fromkeys(self.match(row)))
        [index] = self.indices([row])
        return row if index < 0 else self.classes[index]

    def _find(self, label: str) -> int:
        index = self._index.get(label)
        return self._index.get(plain_form(clean_label(label)), -1) if index is None else index

    def _knows_numbers(self, names: tuple[str, ...]) -> bool:
        """Say whether the model knows the classes by number; the class "1" may be number 0."""
        if names not in self._by_number:
            numbers = sum(self._find(str(number)) >= 0 for number in range(len(names)))
            self._by_number[names] = numbers > sum(self._find(name) >= 0 for name in names)
        return self._by_number[names]


def _loose_form(name: str) -> str:
    """Reduce a class such as `['a']`, which a model learnt whole, to the `a` that is read now."""
    items = listed(parse_cell(name)) or []
    return plain_form(clean_label(items[0] if len(items) == 1 else name))

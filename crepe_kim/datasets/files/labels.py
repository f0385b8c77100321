"""Spell labels in one way, find those that a cell lists, and match them to a model's classes."""

import ast
import json
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Sequence, Sized
from contextlib import suppress
from functools import cache
from typing import Any

from crepe_kim.datasets.files.cells import NUMBER, cell_text
from crepe_kim.runtime.texts import normalize
from crepe_kim.wording import counted, listing

FASTTEXT_PREFIX = "__label__"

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


class ClassName(str):
    """Carry a class's number with the name that a file gives it. A model may know either."""

    number: int
    names: tuple[str, ...]  # of all the classes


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


def is_quantity(classes: Collection[str], rows: int) -> bool:
    """Say whether labels are measured values. A few fractions, such as half stars, are classes."""
    if len(classes) <= max(min(rows / 2, 20), 2):
        return False
    numbers = [label.removesuffix("%").strip() for label in classes]
    if not all(map(NUMBER.fullmatch, numbers)):
        return False
    fractions = [number for number in numbers if not float(number.replace(",", ".")).is_integer()]
    return len(fractions) > 2


def shortest_spellings(labels: Iterable[str]) -> dict[str, str]:
    """Map each label to the shortest among them that has the same `plain_form`."""
    shortest: dict[str, str] = {}  # by plain form
    spellings = {}
    for label in sorted(labels, key=len):
        spellings[label] = shortest.setdefault(plain_form(label), label)
    return spellings


@cache
def _invisible() -> str:
    """List spaces and format characters, but none above U+FFFF, in which some flags end."""
    characters = map(chr, range(0x10000))
    return "".join(c for c in characters if c.isspace() or unicodedata.category(c) == "Cf")


class LabelList(list[str]):
    """Mark labels that had no cell of their own, so that they are written as answers are."""


def parse_cell(cell: object) -> object:
    """Return the list or object that a string spells out, as in a CSV file; or else the cell."""
    if not isinstance(cell, str):
        return cell
    text = cell.strip()
    if text.startswith(FASTTEXT_PREFIX):
        return [label.strip(" \t,") for label in text.split(FASTTEXT_PREFIX)[1:]]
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
        choices = label_studio_choices(cell)
        if len(cell) == 1 and choices is not None:
            return choices
        scores = {label: score for label, score in cell.items() if score is not None}
        if all(isinstance(score, int | float) and 0 <= score <= 1 for score in scores.values()):
            return [label for label, score in scores.items() if score >= 0.5]
    if not isinstance(cell, list):
        return None
    labels: list[object] = []
    for item in cell:
        if not isinstance(item, dict):
            labels.append(item)
            continue
        choices = label_studio_choices(item)
        labels += choices if choices else [item.get("name", item)]
    return labels


def label_studio_choices(answer: dict[str, Any]) -> list[object] | None:
    """Return an answer's choices, or the paths through its taxonomy as `a > b`; or else None."""
    choices = answer.get("choices", answer.get("taxonomy"))
    if not isinstance(choices, list):
        return None
    return [" > ".join(map(cell_text, c)) if isinstance(c, list) else c for c in choices]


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
        cleaned = {clean_label(form): index for form, index in exact.items()}
        self._index = loose | cleaned | exact  # the nearer spelling wins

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
        if self._has_met_lists:
            what = f"{counted(total, 'use')} of"
        else:
            what = f"{counted(total, 'row')} with"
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
        if label in self._index:
            return self._index[label]
        return self._index.get(plain_form(clean_label(label)), -1)

    def _knows_numbers(self, names: tuple[str, ...]) -> bool:
        """Say whether the model knows the classes by number; the class "1" may be number 0."""
        if names not in self._by_number:
            known_numbers = sum(self._find(str(number)) >= 0 for number in range(len(names)))
            known_names = sum(self._find(name) >= 0 for name in names)
            self._by_number[names] = known_numbers > known_names
        return self._by_number[names]


def _loose_form(name: str) -> str:
    """Reduce a class such as `['a']`, which a model learnt whole, to the `a` that is read now."""
    items = listed(parse_cell(name))
    if items is not None and len(items) == 1:
        return plain_form(clean_label(items[0]))
    return plain_form(clean_label(name))

"""A single label: its clean spelling, and what counts as none."""

import re
import unicodedata
from collections.abc import Iterable, Sequence, Sized
from functools import cache

from crepe_kim.datasets.files.cells import cell_text
from crepe_kim.runtime.texts import normalize

_WHOLE_NUMBER = re.compile(r"(-?\d+)\.0+")
# A failed formula is spelled the same in a workbook and in the CSV that is saved from it.
_EXCEL_ERRORS = frozenset(
    {"#N/A", "#REF!", "#VALUE!", "#NAME?", "#DIV/0!", "#NUM!", "#NULL!", "#SPILL!", "#CALC!"}
)


class ClassName(str):
    """The name that a file gives to a class number. A model may know either."""

    number: int
    names: tuple[str, ...]  # of all the classes


def name_classes(names: Sequence[str]) -> dict[str, str]:
    """Each class by its number. The number -1 is no label."""
    cleaned = tuple(map(clean_label, names))
    classes = {"-1": ""}
    for number, name in enumerate(cleaned):
        classes[str(number)] = label = ClassName(name)
        label.number, label.names = number, cleaned
    return classes


def clean_label(cell: object) -> str:
    """Trimmed, with accents composed, so that labels that look the same are the same."""
    label = cell_text(cell).strip()
    if not label.isascii():
        label = normalize(label.strip(_invisible()))
    return "" if label in _EXCEL_ERRORS else label


def is_no_label(value: object) -> bool:
    """Whether a value stands for a missing label, by the rule for a file's cells.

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
    """What is left of a label after a spreadsheet's respelling: `1.0` is `1`, `TRUE` is `True`."""
    if label.lower() in ("true", "false"):
        return label.capitalize()
    whole = _WHOLE_NUMBER.fullmatch(label)
    return whole[1] if whole else label


def shortest_spellings(labels: Iterable[str]) -> dict[str, str]:
    """For each label, the shortest among them that has the same `plain_form`."""
    first: dict[str, str] = {}
    return {label: first.setdefault(plain_form(label), label) for label in sorted(labels, key=len)}


@cache
def _invisible() -> str:
    """Spaces and format characters. Those above U+FFFF are left, since some flags end in them."""
    characters = map(chr, range(0x10000))
    return "".join(c for c in characters if c.isspace() or unicodedata.category(c) == "Cf")

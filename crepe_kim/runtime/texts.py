"""What counts as a list of texts, and when two texts are the same."""

import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import groupby
from typing import Any, Literal

import numpy as np
import regex

from ..errors import InputError

Texts = Iterable[str]  # a list, an array, or any library's column or frame of strings
MISSING = {"None", "nan", "<NA>"}  # how libraries spell a missing cell
MANY_MARKS = regex.compile(r"[\p{M}\uff9e\uff9f]{30,}")  # NFKC turns the last two into marks
REPLY_MARKS = regex.compile(r"^(?:(?:re|fwd?|aw|wg|sv|tr) ?: ?)+")


def as_texts(texts: Texts, trained_on: Sequence[str] = ()) -> list[str]:
    """Check a list, array or column of strings. A frame's columns are joined, as a file's are.

    If a model was `trained_on` some columns, only those of a frame are read, in that order.
    """
    if len(getattr(texts, "shape", ())) == 2:
        texts = _texts_of_table(texts, trained_on)
    elif hasattr(type(texts), "to_pylist"):  # Arrow, whose items are not Python's strings
        texts = texts.to_pylist()  # type: ignore[attr-defined]
    elif hasattr(type(texts), "collect"):
        raise InputError("A lazy frame holds no rows yet; collect it first.")
    if isinstance(texts, str | bytes | Mapping) or not isinstance(texts, Iterable):
        raise InputError(f"Expected a list of texts, not a {type(texts).__name__}; pass [text].")
    checked = texts if isinstance(texts, list) else list(texts)
    for row, text in enumerate(checked):
        if not isinstance(text, str):
            raise InputError(f"Text {row} is {text!r:.40}, not a string; drop or convert it.")
    return checked


def column_names(texts: Any) -> list[str]:
    """Return the names of a frame's columns, and none for anything that is no frame."""
    if len(getattr(texts, "shape", ())) != 2:
        return []
    return [str(name) for name in getattr(texts, "column_names", getattr(texts, "columns", ()))]


def _texts_of_table(table: Any, trained_on: Sequence[str]) -> list[Any]:
    """Return a table's one column, or join a frame's. Any library's gives NumPy its cells."""
    cells = np.asarray(table, object)  # [rows, columns]
    width = table.shape[1]
    names = column_names(table)
    missing = [name for name in trained_on if name not in names]
    is_another_column = width == 1 and len(missing) == len(trained_on)
    if missing and not is_another_column:
        raise InputError(
            f"The model was trained on the columns {list(trained_on)}, and the texts lack "
            f"{missing}; give a frame that has them, or one column of joined texts."
        )
    if trained_on and not missing:
        cells = cells[:, [names.index(name) for name in trained_on]]
        names = list(trained_on)

    if cells.ndim == 2 and cells.shape[1] == 1:
        return cells[:, 0].tolist()
    if not names:
        raise InputError(f"Expected one column of texts, not {width}; join them, or give a frame.")
    for name, column in zip(names, cells.T, strict=True):
        for cell in column:
            if not isinstance(cell, str) and str(cell) not in MISSING:
                raise InputError(
                    f"The texts' column {name!r} holds {cell!s:.40}, not a string; give only the "
                    "columns of text, or convert it."
                )
    return [" ".join(cell for cell in row if isinstance(cell, str) and cell) for row in cells]


def spans(texts: Sequence[str], characters: int, most: int = 0) -> Iterator[tuple[int, int]]:
    """Yield the start and end of runs of about so many `characters`, and at `most` texts."""
    start = 0
    size = 0
    for end, text in enumerate(texts, 1):
        size += len(text) + 1
        if size >= characters or end in (len(texts), start + most):
            yield start, end
            start = end
            size = 0


def normalize(text: str, form: Literal["NFC", "NFD", "NFKC"] = "NFC") -> str:
    """Return what `unicodedata.normalize` does, without its quadratic sort of a run of marks."""

    def sort_marks(run: regex.Match[str]) -> str:
        parts = (unicodedata.normalize("NFKD" if "K" in form else "NFD", mark) for mark in run[0])
        stretches = groupby("".join(parts), lambda mark: unicodedata.combining(mark) > 0)
        return "".join("".join(sorted(marks, key=unicodedata.combining)) for _, marks in stretches)

    return text if text.isascii() else unicodedata.normalize(form, MANY_MARKS.sub(sort_marks, text))


def plain_spelling(text: str) -> str:
    """Return a text without what copies differ in: spacing, case, accents' encoding and "Re:"."""
    return REPLY_MARKS.sub("", composed(text).casefold())


def composed(text: str) -> str:
    """Return a text with single spaces, composed accents and no soft hyphens."""
    return " ".join(normalize(text.replace("\xad", "")).split())

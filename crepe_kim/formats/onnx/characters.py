"""Tables of code points, which are made at export by the libraries that the runtime uses."""

from functools import cache
from typing import NamedTuple

import numpy as np
import regex

from crepe_kim.formats.onnx.graph import Tensor, constant, op

BOUNDARY = 0  # stands before and after each text. A text's own NUL has become U+0001
CODE_POINTS = 0x110000
PAGE = 256  # code points
SMALL_TABLE = 0x2200  # entries, up to which a table is not cut into pages
SPACE = r"[\t-\r\x1c-\x1f\x85\p{Z}]"  # what Python's split and isspace take for one


class Table(NamedTuple):
    """A value for each code point.

    Attributes:
        values: Of a small table, in order, with the last standing for all later code points.
            Of a large one, its distinct pages.
        shifts: For each page of a large table, what takes its code points to their `values`.
    """

    values: np.ndarray
    shifts: np.ndarray | None

    @classmethod
    def of(cls, values: np.ndarray) -> "Table":
        """Return the table of these `values`, one for each code point."""
        last_change = np.flatnonzero(values != values[-1]).max(initial=0)
        if last_change < SMALL_TABLE:
            return cls(values[: last_change + 2].copy(), None)
        pages: dict[bytes, int] = {}
        numbers = [pages.setdefault(x.tobytes(), len(pages)) for x in values.reshape(-1, PAGE)]
        shifts = (np.array(numbers, np.int64) - np.arange(len(numbers))) * PAGE
        return cls(np.frombuffer(b"".join(pages), values.dtype), shifts)

    def at(self, codes: Tensor) -> Tensor:
        """Return the value of each of the `codes`."""
        if self.shifts is None:
            return take(self.values, op.Min(codes, len(self.values) - 1))
        return take(self.values, codes + take(self.shifts, codes // PAGE))


def take(values: np.ndarray, places: Tensor) -> Tensor:
    """Index a vector by a vector, which this operator does sooner than Gather."""
    return op.GatherElements(constant(values), places)


def as_text(codes: np.ndarray) -> str:
    """Return the text that has these `codes`, which may be surrogates."""
    return codes.astype("<u4").tobytes().decode("utf-32-le", "surrogatepass")


def as_codes(text: str) -> np.ndarray:
    """Return the code points of a `text`, which may be surrogates."""
    return np.frombuffer(text.encode("utf-32-le", "surrogatepass"), "<u4").astype(np.int64)


@cache
def every_character() -> str:
    """Return all code points in order."""
    return as_text(np.arange(CODE_POINTS))


@cache
def _class_table(pattern: str) -> Table:
    members = np.zeros(CODE_POINTS, bool)
    for run in regex.finditer(f"(?:{pattern})++", every_character()):
        members[run.start() : run.end()] = True
    members[BOUNDARY] = False
    return Table.of(members)


def is_in(pattern: str, codes: Tensor) -> Tensor:
    """Return which `codes` a `pattern` of one character matches. None matches a boundary."""
    if len(pattern) == 1 and pattern not in ".\0":
        return codes.equals(ord(pattern))
    return _class_table(pattern).at(codes)

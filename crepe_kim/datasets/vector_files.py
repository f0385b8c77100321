"""Word-vector files, parsed a row at a time, so that a table need not fit in memory."""

import codecs
import gzip
import re
import zlib
from collections.abc import Iterable, Iterator
from io import BufferedIOBase
from pathlib import Path
from typing import NamedTuple

import numpy as np

from crepe_kim.errors import InputError

_NUMBER = re.compile(rb"[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|nan|inf)", re.IGNORECASE)
_HEADER = re.compile(rb"\s*(\d+)[ \t]+(\d+)\s*")
_NOT_TEXT = re.compile("[\0-\x08\x0e-\x1f\ufffd]")
_CHUNK = 2**20  # bytes


class _Layout(NamedTuple):
    binary: bool
    rows: int | None  # as the header says; GloVe has none
    dimension: int


class _FormatError(ValueError):
    pass


def read_rows(path: Path) -> Iterator[tuple[str, np.ndarray]]:
    """Yield each word and its float32 vector. Bytes that are not UTF-8 become lone surrogates."""
    try:
        for word, vector in _rows(path):
            if not np.isfinite(vector).all():
                raise _FormatError("it holds values that are NaN or infinite")
            yield word.decode(errors="surrogateescape"), vector
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise InputError(f"{path} is cut short or damaged; download it again.") from error
    except ValueError as error:
        cause = error if isinstance(error, _FormatError) else "a value in it is not a number"
        raise InputError(
            f"{path} is not a word-vector file ({cause}); "
            "give word2vec binary or text, GloVe or .vec, plain or gzipped."
        ) from error


def _rows(path: Path) -> Iterator[tuple[bytes, np.ndarray]]:
    with path.open("rb") as file:
        gzipped = file.read(2) == b"\x1f\x8b"
    with gzip.open(path) if gzipped else path.open("rb") as file:
        start = len(codecs.BOM_UTF8) if file.read(3) == codecs.BOM_UTF8 else 0
        file.seek(start)
        layout = _layout(file.read(_CHUNK))
        file.seek(start)
        yield from _binary_rows(file, layout) if layout.binary else _text_rows(file, layout)


def _layout(sample: bytes) -> _Layout:
    first_line, _, rest = sample.lstrip(b"\r\n").partition(b"\n")
    if header := _HEADER.fullmatch(first_line):
        rows, dimension = int(header[1]), int(header[2])
        if not rows or not dimension:
            raise _FormatError("its header announces no vectors")
        numbers = rest.partition(b"\n")[0].split()[1:]
        is_row = len(numbers) == dimension and all(map(_NUMBER.fullmatch, numbers))
        start = rest[:4096].decode("utf-8", "replace")[:-1]  # the last character may be cut
        return _Layout(not is_row and bool(_NOT_TEXT.search(start)), rows, dimension)
    numbers = first_line.split()[1:]
    if len(numbers) < 2 or not all(map(_NUMBER.fullmatch, numbers)):
        raise _FormatError("it starts with neither a header nor a word and its numbers")
    return _Layout(False, None, len(numbers))


def _binary_rows(file: BufferedIOBase, layout: _Layout) -> Iterator[tuple[bytes, np.ndarray]]:
    """A row is a word, a space and the vector's bytes. Some writers add a newline."""
    next(line for line in file if not line.isspace())  # the header
    size = 4 * layout.dimension
    buffer, start = b"", 0
    for _ in range(layout.rows or 0):
        while (space := buffer.find(b" ", start)) < 0 or len(buffer) <= space + size:
            if not (more := file.read(max(_CHUNK, len(buffer) - start))):
                raise EOFError
            buffer, start = buffer[start:] + more, 0
        word, start = buffer[start:space].lstrip(b"\n"), space + 1 + size
        yield word, np.frombuffer(buffer[space + 1 : start], "<f4")


def _text_rows(file: Iterable[bytes], layout: _Layout) -> Iterator[tuple[bytes, np.ndarray]]:
    lines = ((number, line) for number, line in enumerate(file, 1) if not line.isspace())
    if layout.rows is not None:
        next(lines)
    rows = 0
    for number, line in lines:
        word, *numbers = line.rsplit(None, layout.dimension)
        if len(numbers) == layout.dimension - 1 and line.startswith(b" "):
            word, numbers = b" ", [word, *numbers]
        if len(numbers) != layout.dimension or _ends_in_a_decimal(word):
            raise _FormatError(f"line {number} is not a word and {layout.dimension} numbers")
        yield word, np.array(numbers, "<f4")
        rows += 1
    if layout.rows not in (None, rows):
        raise _FormatError(f"its header announces {layout.rows:,} words, but it has {rows:,}")


def _ends_in_a_decimal(word: bytes) -> bool:
    """Tells a row with a number too many from a word with spaces, such as ". . ." or "Route 66"."""
    parts = word.split()
    return len(parts) > 1 and b"." in parts[-1] and bool(_NUMBER.fullmatch(parts[-1]))

"""Parsing vector files into cached copies, which all processes map into memory and so share.

A copy holds the float32 matrix, the words as JSON, the length of that JSON, and a CRC of all three.
"""

import codecs
import gzip
import json
import logging
import os
import re
import tempfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from io import BufferedIOBase
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np

from crepe_kim.datasets.downloads import cache_folder
from crepe_kim.errors import InputError
from crepe_kim.storage import atomic_file, locked, sha256

_NUMBER = re.compile(rb"[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|nan|inf)", re.IGNORECASE)
_HEADER = re.compile(rb"\s*(\d+)[ \t]+(\d+)\s*")
_NOT_TEXT = re.compile("[\0-\x08\x0e-\x1f\ufffd]")
_CHUNK = 2**20  # bytes
logger = logging.getLogger(__name__)

VERSION = 1  # raise it when the layout or the parsing changes
_FIELD = 8  # bytes, of the length and of the CRC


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
    """Tell from a file's first bytes whether it is binary, and how many vectors of what size."""
    first_line, _, rest = sample.lstrip(b"\r\n").partition(b"\n")
    header = _HEADER.fullmatch(first_line)
    if header:
        rows = int(header[1])
        dimension = int(header[2])
        if not rows or not dimension:
            raise _FormatError("its header announces no vectors")
        numbers = rest.partition(b"\n")[0].split()[1:]
        is_row = len(numbers) == dimension and all(map(_NUMBER.fullmatch, numbers))
        start = rest[:4096].decode("utf-8", "replace")[:-1]  # the last character may be cut
        is_binary = not is_row and _NOT_TEXT.search(start) is not None
        return _Layout(is_binary, rows, dimension)
    numbers = first_line.split()[1:]
    if len(numbers) < 2 or not all(map(_NUMBER.fullmatch, numbers)):
        raise _FormatError("it starts with neither a header nor a word and its numbers")
    return _Layout(False, None, len(numbers))


def _binary_rows(file: BufferedIOBase, layout: _Layout) -> Iterator[tuple[bytes, np.ndarray]]:
    """Read rows of a word, a space and the vector's bytes. Some writers add a newline."""
    next(line for line in file if not line.isspace())  # the header
    size = 4 * layout.dimension
    buffer = b""
    start = 0  # of the next row in the buffer
    for _ in range(layout.rows or 0):
        space = buffer.find(b" ", start)
        while space < 0 or len(buffer) <= space + size:
            more = file.read(max(_CHUNK, len(buffer) - start))  # doubling keeps this linear
            if not more:
                raise EOFError
            buffer = buffer[start:] + more
            start = 0
            space = buffer.find(b" ")
        word = buffer[start:space].lstrip(b"\n")
        start = space + 1 + size
        yield word, np.frombuffer(buffer[space + 1 : start], "<f4")


def _text_rows(file: Iterable[bytes], layout: _Layout) -> Iterator[tuple[bytes, np.ndarray]]:
    lines = ((number, line) for number, line in enumerate(file, 1) if not line.isspace())
    if layout.rows is not None:
        next(lines)
    rows = 0
    for number, line in lines:
        word, *numbers = line.rsplit(None, layout.dimension)
        if len(numbers) == layout.dimension - 1 and line.startswith(b" "):
            numbers = [word, *numbers]  # the word is a space, which the split has lost
            word = b" "
        if len(numbers) != layout.dimension or _ends_in_a_decimal(word):
            raise _FormatError(f"line {number} is not a word and {layout.dimension} numbers")
        yield word, np.array(numbers, "<f4")
        rows += 1
    if layout.rows not in (None, rows):
        raise _FormatError(f"its header announces {layout.rows:,} words, but it has {rows:,}")


def _ends_in_a_decimal(word: bytes) -> bool:
    """Tell a row with a number too many from a word with spaces, such as ". . ." or "Route 66"."""
    parts = word.split()
    return len(parts) > 1 and b"." in parts[-1] and bool(_NUMBER.fullmatch(parts[-1]))


class ParsedVectors(NamedTuple):
    """Hold the words and the vectors of one file."""

    checksum: str  # the sha256 of the user's file
    words: list[str]  # distinct; bytes that are not UTF-8 are lone surrogates
    matrix: np.ndarray  # [words, dimension], read-only
    repeats: int  # rows left out because their word came earlier


def make_private(folder: Path) -> None:
    """Create a cache's `folder`, or close it to other users. Raise `OSError` if that fails."""
    folder.mkdir(0o700, parents=True, exist_ok=True)
    if folder.stat().st_mode & 0o077:
        folder.chmod(0o700)


def cached_table(path: Path) -> ParsedVectors:
    """Map a vector file's cached copy into memory, parsing the file first if it has none."""
    try:
        checksum = sha256(path)
    except OSError as error:
        raise InputError(f"Cannot read {path} ({error.strerror}); check its permissions.") from None
    copy = cache_folder() / "parsed-vectors" / f"{checksum}.{VERSION}"
    with suppress(OSError):
        make_private(copy.parent)
        table = _open(copy, checksum)
        if table is not None:
            return table
        with locked(copy, wait=True):  # of parallel folds, the first one parses
            table = _open(copy, checksum)
            if table is not None:
                return table
            with atomic_file(copy) as draft, draft.open("w+b") as file:
                _write(path, file)
            with copy.open("rb") as file:
                return _map(file, checksum)
    try:  # the cache is read-only, full or another user's
        with tempfile.TemporaryFile(dir=_scratch_folder()) as file:
            _write(path, file)
            return _map(file, checksum)
    except OSError as error:
        raise InputError(
            f"Cannot keep the vectors of {path} in {copy.parent} or in {_scratch_folder()} "
            f"({error.strerror}); free some space, or set CREPE_KIM_CACHE to another folder."
        ) from error


def _open(copy: Path, checksum: str) -> ParsedVectors | None:
    """Map a copy into memory, or return None if it is missing or damaged."""
    with suppress(OSError), copy.open("rb") as file:
        end = file.seek(-2 * _FIELD, os.SEEK_END) + _FIELD
        if _crc(file, end) == int.from_bytes(file.read(_FIELD)):
            return _map(file, checksum)
    return None


def _write(path: Path, file: IO[bytes]) -> None:
    """Parse the vector file at `path`, and write its copy to `file`."""
    logger.info("Reading word vectors from %s", path.name)
    words: dict[str, None] = {}
    repeats = 0
    for word, vector in read_rows(path):
        if word in words:
            repeats += 1
        else:
            words[word] = None
            file.write(vector.tobytes())
    index = json.dumps({"words": list(words), "repeats": repeats}).encode()
    file.write(index + len(index).to_bytes(_FIELD))
    file.write(_crc(file, file.tell()).to_bytes(_FIELD))


def _map(file: IO[bytes], checksum: str) -> ParsedVectors:
    end = file.seek(-2 * _FIELD, os.SEEK_END)
    index_length = int.from_bytes(file.read(_FIELD))
    start = file.seek(end - index_length)  # of the JSON, and so the end of the matrix
    index = json.loads(file.read(end - start))
    values = np.asarray(np.memmap(file, "<f4", "r", shape=(start // 4,)))
    words = index["words"]
    return ParsedVectors(checksum, words, values.reshape(len(words), -1), index["repeats"])


def _crc(file: IO[bytes], end: int) -> int:
    """Return the CRC of the bytes before `end`, and leave the file's position there."""
    file.seek(0)
    crc = 0
    for start in range(0, end, _CHUNK):
        crc = zlib.crc32(file.read(min(_CHUNK, end - start)), crc)
    return crc


def _scratch_folder() -> str:
    # On many Linux systems /tmp is itself held in memory, and /var/tmp is not.
    if "TMPDIR" not in os.environ and os.access("/var/tmp", os.W_OK):
        return "/var/tmp"
    return tempfile.gettempdir()

"""Word-vector files, read by gensim after a check of what it would misread."""

import codecs
import gzip
import os
import re
import shutil
import tempfile
import zlib
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from gensim.models import KeyedVectors

from crepe_kim.errors import InputError

MAX_BYTES_IN_MEMORY = 2**29  # a larger table is mapped from a temporary file

_SPACE = b"\0"  # stands for a space inside a word while gensim reads
_NUMBER = re.compile(rb"[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|nan|inf)", re.IGNORECASE)
_HEADER = re.compile(rb"\s*(\d+)[ \t]+(\d+)\s*")
_NOT_TEXT = re.compile("[\0-\x08\x0e-\x1f\ufffd]")


class Table(NamedTuple):
    words: list[str]  # distinct; bytes that are not UTF-8 are lone surrogates
    matrix: np.ndarray  # [words, dimension]
    repeats: int  # rows left out because their word came earlier


class _Layout(NamedTuple):
    binary: bool
    rows: int | None  # as the header says; GloVe has none
    dimension: int


class _FormatError(ValueError):
    pass


def read_table(path: Path) -> Table:
    try:
        with tempfile.TemporaryDirectory(dir=_scratch_folder()) as scratch:
            readable = _as_word2vec_binary(path, Path(scratch) / "vectors")
            vectors = _MappedVectors.load_word2vec_format(
                str(readable), binary=True, unicode_errors="surrogateescape"
            )
    except InputError:
        raise
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise InputError(f"{path} is cut short or damaged; download it again.") from error
    except OSError as error:
        raise InputError(
            f"Cannot read {path} ({error.strerror}); check its permissions, "
            f"and the free space in {_scratch_folder()} (TMPDIR names another folder)."
        ) from error
    except ValueError as error:
        cause = error if isinstance(error, _FormatError) else "a value in it is not a number"
        raise InputError(
            f"{path} is not a word-vector file ({cause}); "
            "give word2vec binary or text, GloVe or .vec, plain or gzipped."
        ) from error
    # gensim keeps a word's first vector, and leaves a None at the end for each repeat.
    words = [word.replace(_SPACE.decode(), " ") for word in vectors.key_to_index]
    return Table(words, vectors.vectors[: len(words)], len(vectors.index_to_key) - len(words))


class _MappedVectors(KeyedVectors):
    """Keeps a large table on disk, from where the system pages in only the rows in use."""

    def __init__(self, vector_size: int, count: int = 0, **options: Any) -> None:
        size = 4 * count * vector_size
        if size <= MAX_BYTES_IN_MEMORY:
            super().__init__(vector_size, count, **options)
            return
        folder = _scratch_folder()
        if shutil.disk_usage(folder).free < size:  # a mapped write to a full disk kills Python
            raise InputError(
                f"{count:,} vectors of {vector_size} numbers need {size / 1e9:,.1f} GB in "
                f"{folder}; free that much, or set TMPDIR to another folder."
            )
        super().__init__(0, count, **options)
        self.vector_size = vector_size
        with tempfile.TemporaryFile(dir=folder) as file:
            mapped = np.memmap(file, np.float32, "w+", shape=(count, vector_size))
        self.vectors = np.asarray(mapped)


def _scratch_folder() -> str:
    # On many Linux systems /tmp is itself held in memory, and /var/tmp is not.
    if "TMPDIR" not in os.environ and os.access("/var/tmp", os.W_OK):
        return "/var/tmp"
    return tempfile.gettempdir()


def _as_word2vec_binary(path: Path, copy: Path) -> Path:
    """gensim reads text slowly, and fails on a space in a word, so text is rewritten for it."""
    with path.open("rb") as file:
        gzipped = file.read(2) == b"\x1f\x8b"
    with gzip.open(path) if gzipped else path.open("rb") as file:
        start = len(codecs.BOM_UTF8) if file.read(3) == codecs.BOM_UTF8 else 0
        file.seek(start)
        layout = _layout(file.read(2**20))
        file.seek(start)
        if not layout.binary:
            _rewrite_text(file, layout, copy)
        elif path.suffix == (".gz" if gzipped else ".bin"):  # gensim goes by the suffix
            return path
        else:
            with copy.open("wb") as target:
                shutil.copyfileobj(file, target)
    return copy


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


def _rewrite_text(source: Iterable[bytes], layout: _Layout, copy: Path) -> None:
    lines = ((number, line) for number, line in enumerate(source, 1) if not line.isspace())
    if layout.rows is not None:
        next(lines)
    rows = 0
    with copy.open("wb") as target:
        target.write(b" " * 40 + b"\n")  # room for the header
        for number, line in lines:
            word, *numbers = line.rsplit(None, layout.dimension)
            if len(numbers) == layout.dimension - 1 and line.startswith(b" "):
                word, numbers = b" ", [word, *numbers]
            if len(numbers) != layout.dimension or _ends_in_a_decimal(word):
                raise _FormatError(f"line {number} is not a word and {layout.dimension} numbers")
            vector = np.array(numbers, np.float32)
            target.write(word.replace(b" ", _SPACE) + b" " + vector.tobytes())
            rows += 1
        if layout.rows not in (None, rows):
            raise _FormatError(f"its header announces {layout.rows:,} words, but it has {rows:,}")
        target.seek(0)
        target.write(b"%d %d" % (rows, layout.dimension))


def _ends_in_a_decimal(word: bytes) -> bool:
    """Tells a row with a number too many from a word with spaces, such as ". . ." or "Route 66"."""
    parts = word.split()
    return len(parts) > 1 and b"." in parts[-1] and bool(_NUMBER.fullmatch(parts[-1]))

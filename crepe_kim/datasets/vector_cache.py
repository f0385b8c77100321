"""Parsed copies of vector files, which all processes map into memory and so share.

A copy holds the float32 matrix, the words as JSON, the length of that JSON, and a CRC of all three.
"""

import json
import logging
import os
import tempfile
import zlib
from contextlib import suppress
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np

from crepe_kim.datasets.downloads import cache_folder
from crepe_kim.datasets.vector_files import read_rows
from crepe_kim.errors import InputError
from crepe_kim.storage import atomic_file, locked, sha256

logger = logging.getLogger(__name__)

VERSION = 1  # raise it when the layout or the parsing changes
_FIELD = 8  # bytes, of the length and of the CRC
_CHUNK = 2**20


class Table(NamedTuple):
    checksum: str  # the sha256 of the user's file
    words: list[str]  # distinct; bytes that are not UTF-8 are lone surrogates
    matrix: np.ndarray  # [words, dimension], read-only
    repeats: int  # rows left out because their word came earlier


def make_private(folder: Path) -> None:
    """Create a cache's `folder`, or close it to other users. Raise `OSError` if that fails."""
    folder.mkdir(0o700, parents=True, exist_ok=True)
    if folder.stat().st_mode & 0o077:
        folder.chmod(0o700)


def cached_table(path: Path) -> Table:
    try:
        checksum = sha256(path)
    except OSError as error:
        raise InputError(f"Cannot read {path} ({error.strerror}); check its permissions.") from None
    copy = cache_folder() / "parsed-vectors" / f"{checksum}.{VERSION}"
    with suppress(OSError):
        make_private(copy.parent)
        if table := _open(copy, checksum):
            return table
        with locked(copy, wait=True):  # of parallel folds, the first one parses
            if table := _open(copy, checksum):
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


def _open(copy: Path, checksum: str) -> Table | None:
    """None if the copy is missing or damaged."""
    with suppress(OSError), copy.open("rb") as file:
        end = file.seek(-2 * _FIELD, os.SEEK_END) + _FIELD
        if _crc(file, end) == int.from_bytes(file.read(_FIELD)):
            return _map(file, checksum)
    return None


def _write(path: Path, file: IO[bytes]) -> None:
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


def _map(file: IO[bytes], checksum: str) -> Table:
    end = file.seek(-2 * _FIELD, os.SEEK_END)
    start = file.seek(end - int.from_bytes(file.read(_FIELD)))
    index = json.loads(file.read(end - start))
    values = np.asarray(np.memmap(file, "<f4", "r", shape=(start // 4,)))
    words = index["words"]
    return Table(checksum, words, values.reshape(len(words), -1), index["repeats"])


def _crc(file: IO[bytes], end: int) -> int:
    """Of the bytes before `end`, where it leaves the file's position."""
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

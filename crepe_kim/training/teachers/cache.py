"""Embeddings on disk, by a hash of their text, in a SQLite file that processes can share."""

import shutil
import sqlite3
import tempfile
import weakref
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from hashlib import blake2b
from os import getpid
from pathlib import Path

import numpy as np

_SECONDS_TO_WAIT = 60  # for another process's write


class EmbeddingCache:
    """What cannot be written to `path` goes to a temporary file, as does all without a `path`.

    A connection lasts for one call, so the cache may be pickled, forked and used from threads.
    """

    def __init__(self, path: Path | None = None) -> None:
        self._paths = [path or self._temporary()]  # all are read; the last is written

    def read(self, texts: list[str]) -> dict[str, np.ndarray]:
        """The embeddings of those of a few hundred texts that have one."""
        by_key = {_key(text): text for text in texts}
        query = f"SELECT key, vector FROM embeddings WHERE key IN ({','.join('?' * len(by_key))})"
        found = {}
        for path in self._paths:
            with suppress(sqlite3.Error), _connected(path) as database:
                for key, vector in database.execute(query, list(by_key)):
                    found[by_key[key]] = np.frombuffer(vector, "<f4")
        return found

    def write(self, embeddings: Mapping[str, np.ndarray]) -> None:
        rows = [(_key(text), vector.astype("<f4").tobytes()) for text, vector in embeddings.items()]
        try:
            _insert(self._paths[-1], rows)
        except sqlite3.Error:
            if len(self._paths) == 1:  # if this one fails too, texts are only embedded again
                with suppress(OSError, sqlite3.Error):
                    self._paths.append(self._temporary())
                    _insert(self._paths[-1], rows)

    def _temporary(self) -> Path:
        folder = tempfile.mkdtemp(prefix="crepe-kim-teacher-")
        weakref.finalize(self, _remove, folder, getpid())
        return Path(folder) / "embeddings.sqlite"


def _remove(folder: str, owner: int) -> None:
    if getpid() == owner:  # not at the end of a forked child
        shutil.rmtree(folder, ignore_errors=True)


def _key(text: str) -> bytes:
    return blake2b(text.encode(errors="surrogatepass"), digest_size=16).digest()


def _insert(path: Path, rows: list[tuple[bytes, bytes]]) -> None:
    with _connected(path) as database:
        database.execute("PRAGMA page_size = 16384")  # the default wastes a quarter of the file
        database.execute(
            "CREATE TABLE IF NOT EXISTS embeddings (key BLOB PRIMARY KEY, vector BLOB)"
        )
        database.executemany("INSERT OR IGNORE INTO embeddings VALUES (?, ?)", rows)


@contextmanager
def _connected(path: Path) -> Iterator[sqlite3.Connection]:
    """One transaction. A damaged file is removed, so that the next write starts a new one."""
    try:
        with closing(sqlite3.connect(path, _SECONDS_TO_WAIT)) as database, database:
            yield database
    except sqlite3.DatabaseError as error:
        if error.sqlite_errorcode in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
            with suppress(OSError):
                path.unlink()
        raise

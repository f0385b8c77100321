"""Embeddings on disk, by a hash of their text, in a SQLite file that processes can share."""

import shutil
import sqlite3
import tempfile
import weakref
import zlib
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from hashlib import blake2b
from os import getpid
from pathlib import Path

import numpy as np

from crepe_kim.datasets.vector_files import make_private

_SECONDS_TO_WAIT = 60  # for another process's write


class EmbeddingCache:
    """Keeps embeddings at `path` or, where that is not private and writable, in a temporary file.

    A connection lasts for one call, so the cache may be pickled, forked and used from threads.
    """

    def __init__(self, path: Path | None = None) -> None:
        try:
            if path:
                make_private(path.parent)
        except OSError:
            path = None
        self._paths = [path or self._temporary()]  # all are read; the last is written

    def read(self, texts: list[str]) -> dict[str, np.ndarray]:
        """Return the embeddings of those of a few hundred `texts` that have an undamaged one."""
        by_key = {_key(text): text for text in texts}
        query = f"SELECT * FROM embeddings WHERE key IN ({','.join('?' * len(by_key))})"
        embeddings = {}
        for path in self._paths:
            with suppress(sqlite3.Error), _connected(path) as database:
                for key, vector, crc in database.execute(query, list(by_key)):
                    if key in by_key and type(vector) is bytes and zlib.crc32(key + vector) == crc:
                        embeddings[by_key[key]] = np.frombuffer(vector, "<f4")
        return embeddings

    def write(self, embeddings: Mapping[str, np.ndarray]) -> None:
        """Keep each text's embedding. If the file takes none, a temporary one is used."""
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
            "CREATE TABLE IF NOT EXISTS embeddings (key BLOB PRIMARY KEY, vector BLOB, crc INTEGER)"
        )
        checked = [(key, vector, zlib.crc32(key + vector)) for key, vector in rows]
        database.executemany("INSERT OR REPLACE INTO embeddings VALUES (?, ?, ?)", checked)


@contextmanager
def _connected(path: Path) -> Iterator[sqlite3.Connection]:
    """Yield a connection for one transaction. A damaged file is removed, to be started anew."""
    try:
        with closing(sqlite3.connect(path, _SECONDS_TO_WAIT)) as database, database:
            yield database
    except sqlite3.DatabaseError as error:
        if error.sqlite_errorcode in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
            with suppress(OSError):
                path.unlink()
        raise

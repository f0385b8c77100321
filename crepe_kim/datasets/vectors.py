"""Pretrained word vectors, from a file, a gensim `KeyedVectors` or a gensim-data name."""

import functools
import hashlib
import json
import os
import sys
import unicodedata
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from crepe_kim.datasets import catalogue, downloads
from crepe_kim.datasets.vector_files import cached_table
from crepe_kim.errors import DataWarning, InputError
from crepe_kim.storage import StrPath
from crepe_kim.wording import LONE_SURROGATE

if TYPE_CHECKING:
    from gensim.models import KeyedVectors

LEAST_COVERED = 0.1  # of the running words


@dataclass(frozen=True, eq=False)
class WordVectors:
    """A read-only table, shared by all copies of an estimator. `load_vectors` makes one.

    Attributes:
        name: The name of the file or of the teacher.
        checksum: A sha256 that differs wherever the vectors do.
        words: The words, in the order of the source, which is usually the commonest first.
    """

    name: str
    checksum: str
    words: Sequence[str] = field(repr=False)
    _rows: dict[str, int] = field(repr=False)
    _matrix: np.ndarray = field(repr=False)
    _path: Path | None = field(default=None, repr=False)
    _factor: float = field(default=1.0, repr=False)

    @property
    def dimension(self) -> int:
        """The number of values in a vector."""
        return self._matrix.shape[1]

    def lookup(self, words: Iterable[str]) -> tuple[np.ndarray, np.ndarray]:
        """Copy some words' vectors out of the table.

        Args:
            words: Spelled exactly as in the table, capitals included.

        Returns:
            A float32 matrix [words, dimension], zero where a word is missing, and a mask of the
            words that were found.
        """
        rows = np.array([self._rows.get(word, -1) for word in words], dtype=np.int64)
        is_known = rows >= 0
        matrix = np.zeros((len(rows), self.dimension), np.float32)
        matrix[is_known] = self._matrix[rows[is_known]]
        matrix *= np.float32(self._factor)
        return matrix, is_known

    def scaled(self, factor: float) -> Self:
        """Return the table with every value multiplied by a `factor`. Nothing is copied."""
        checksum = hashlib.sha256(f"{self.checksum} {factor}".encode()).hexdigest()
        return replace(self, checksum=checksum, _factor=self._factor * factor)

    def check_coverage(self, counts: Mapping[str, int]) -> None:
        """Raise an `InputError` if the table lacks nearly all of some texts.

        Args:
            counts: How often each token occurs in them. Those without letters are ignored.
        """
        words = [word for word in counts if any(map(str.isalpha, word))]
        known = [w for w in words if w in self or unicodedata.normalize("NFD", w) in self]
        covered = sum(counts[word] for word in known)
        total = sum(counts[word] for word in words)
        if covered < LEAST_COVERED * total:
            raise InputError(
                f"{self.name} has vectors for only {covered:,} of the texts' {total:,} words; "
                "use vectors that were made for their language, or none."
            )

    def __contains__(self, word: object) -> bool:
        return word in self._rows

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        if self._path:  # a worker process maps the cached copy instead of receiving gigabytes
            if self._factor == 1:
                return load_vectors, (self._path,)
            return WordVectors.scaled, (load_vectors(self._path), self._factor)
        table = self.words, self._rows, self._matrix
        return WordVectors, (self.name, self.checksum, *table, None, self._factor)


def load_vectors(source: "StrPath | KeyedVectors | WordVectors") -> WordVectors:
    """Open pretrained word vectors. A file is parsed once, and then mapped from the cache.

    Args:
        source: The path of a file (word2vec binary or text, GloVe or `.vec`, plain or gzipped),
            a gensim-data name such as "glove-wiki-gigaword-300", or a gensim `KeyedVectors`.

    Returns:
        The table.

    >>> _ = Path("tiny.txt").write_text("good 0.5 1.0\\nbad -0.5 1.0\\n")
    >>> matrix, found = load_vectors("tiny.txt").lookup(["bad", "ugly"])
    >>> matrix.tolist(), found.tolist()
    ([[-0.5, 1.0], [0.0, 0.0]], [True, False])
    """
    if isinstance(source, WordVectors):
        return source
    if not isinstance(source, str | os.PathLike):
        return _from_keyed_vectors(source)
    path = Path(source).expanduser()
    if not os.path.isfile(path):  # noqa: PTH113 (Path.is_file raises on an impossible name)
        if source in catalogue.GENSIM_DATA_WITHOUT_WORDS:
            keys, other = catalogue.GENSIM_DATA_WITHOUT_WORDS[str(source)]
            raise InputError(
                f"The keys of {source} are {keys}, which match no word of a text; "
                f"download {other}, and give its path."
            )
        if source not in catalogue.GENSIM_DATA:
            raise InputError(
                f"There is no vector file {os.fspath(source)!r}; give the path of one, "
                f"or a gensim-data name: {', '.join(catalogue.GENSIM_DATA)}."
            )
        path = _gensim_data_file(str(source))
    path = path.parent.resolve() / path.name  # a link keeps the name that the user knows
    status = path.stat()
    return _from_file(path, status.st_size, status.st_mtime_ns)


@functools.cache
def _gensim_data_file(name: str) -> Path:
    """Return gensim's own copy of a named table, or else the one in the data folder."""
    download = catalogue.GENSIM_DATA[name]
    gensim_folder = Path(os.environ.get("GENSIM_DATA_DIR", "~/gensim-data")).expanduser()
    path = gensim_folder / name / download.name
    if path.is_file():
        downloads.verify(path, download.checksum)
        return path
    return downloads.fetch("vectors", download.name, download)


@functools.cache
def _from_file(path: Path, size: int, modified: int) -> WordVectors:
    """Open a vector file. `size` and `modified` are here so that a changed file is read again."""
    checksum, words, matrix, repeats = cached_table(path)
    rows = {word: row for row, word in enumerate(words) if not LONE_SURROGATE.search(word)}
    _require_words(path.name, rows)
    broken = len(words) - len(rows)
    if broken:
        _warn(f"{path.name}: skipped {broken:,} of {len(words):,} words that are not valid UTF-8.")
    if repeats:
        _warn(f"{path.name}: skipped {repeats:,} repeats of a word, and kept its first vector.")
    return WordVectors(path.name, checksum, tuple(rows), rows, matrix, path)


def _from_keyed_vectors(source: "KeyedVectors") -> WordVectors:
    gensim = sys.modules.get("gensim")  # whoever has a KeyedVectors has imported it
    if gensim is None or not isinstance(source, gensim.models.KeyedVectors):
        raise InputError(
            f"vectors cannot be a {type(source).__name__}; give a path, a gensim-data name "
            "or a gensim KeyedVectors (a trained model's is its .wv)."
        )
    keys = source.index_to_key
    rows = {
        str(key): row
        for row, key in enumerate(keys)
        if isinstance(key, str) and not LONE_SURROGATE.search(key)
    }
    _require_words("The KeyedVectors", rows)
    if not all(np.isfinite(block).all() for block in _blocks(source.vectors)):
        raise InputError("The KeyedVectors holds NaN or infinite values; give other vectors.")
    skipped = len(source.key_to_index) - len(rows)
    if skipped:
        _warn(f"Skipped {skipped:,} keys of the KeyedVectors that are not valid text.")
    digest = hashlib.sha256(json.dumps(rows).encode())
    for block in _blocks(source.vectors):
        digest.update(np.ascontiguousarray(block, "<f4").data)
    return WordVectors("KeyedVectors", digest.hexdigest(), tuple(rows), rows, source.vectors)


def _require_words(name: str, rows: dict[str, int]) -> None:
    if not rows:
        raise InputError(f"{name} holds no word that is valid text; give other vectors.")


def _blocks(matrix: np.ndarray, rows: int = 2**15) -> Iterator[np.ndarray]:
    return (matrix[start : start + rows] for start in range(0, len(matrix), rows))


def _warn(message: str) -> None:
    warnings.warn(message, DataWarning, stacklevel=4)

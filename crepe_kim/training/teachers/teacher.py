"""Embeddings of texts and of words, each computed once."""

import hashlib
import json
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import numpy as np

from crepe_kim.datasets.vectors import WordVectors
from crepe_kim.errors import InputError
from crepe_kim.runtime.texts import Texts, as_texts
from crepe_kim.training.teachers.cache import EmbeddingCache
from crepe_kim.training.teachers.encoders import ObjectEncoder, OnnxEncoder
from crepe_kim.training.teachers.vocabulary import (
    in_scripts_of,
    known_pairs,
    letter_pairs,
    whole_words,
)

Advance = Callable[[int], object]

TEXTS_AT_ONCE = 256  # between two writes to the cache, and two steps of a progress bar
WORD_VECTOR_LENGTH = 6.0  # about that of GloVe's vectors, for which the defaults were chosen
WORDS_FOR_CENTRE = 1_000
COMMON_WORDS = 30_000  # from which those are drawn
LEAST_COVERED = 0.5  # of the texts' letter pairs
SAMPLE = 1_000  # texts, and characters of each, on which that is measured


@dataclass(frozen=True, eq=False)
class Teacher:
    """A frozen sentence encoder with a cache on disk. `open_teacher` makes one.

    Attributes:
        name: The Hugging Face name, the folder's name, or the object's class.
        revision: The commit, or a sha256 for a folder. None for an object.
        identity: JSON that differs wherever two teachers embed differently.
    """

    name: str
    revision: str | None
    identity: dict[str, str] = field(repr=False)
    _encoder: ObjectEncoder | OnnxEncoder = field(repr=False)
    _cache: EmbeddingCache = field(repr=False)

    @property
    def dimension(self) -> int:
        """The number of values in an embedding."""
        return self._encoder.dimension

    @cached_property
    def whole_words(self) -> tuple[str, ...]:
        """The words in the teacher's vocabulary, the commonest first as far as its order tells."""
        return tuple(whole_words(self._encoder.vocabulary()))

    def check_coverage(self, texts: Sequence[str]) -> None:
        """Raise an `InputError` if the teacher's vocabulary was not made for the `texts`' script.

        A teacher with no vocabulary passes.
        """
        stride = len(texts) // SAMPLE + 1
        pairs = letter_pairs(text[:SAMPLE] for text in texts[::stride])
        covered = sum(pair in self._known_pairs for pair in pairs)
        if self._known_pairs and covered < LEAST_COVERED * len(pairs):
            raise InputError(
                f"The vocabulary of the teacher {self.name} covers only "
                f"{covered / len(pairs):.0%} of the texts; use a teacher that was made for "
                "their language, a multilingual one, or none."
            )

    def embed(self, texts: Texts, advance: Advance | None = None) -> np.ndarray:
        """Embed texts, or take their embeddings from the cache.

        Args:
            texts: Strings. Memory follows their number, so ask for very many in chunks.
            advance: Called with each number of texts done; the numbers add up to all of them.

        Returns:
            float32 [texts, dimension]. A row has length 1, or is zero if the teacher gave that.
        """
        texts = as_texts(texts)
        embeddings = np.empty((len(texts), self.dimension), np.float32)
        by_length = sorted(range(len(texts)), key=lambda row: len(texts[row]))
        for start in range(0, len(texts), TEXTS_AT_ONCE):
            rows = by_length[start : start + TEXTS_AT_ONCE]
            embeddings[rows] = self._embed_chunk([texts[row] for row in rows])
            if advance:
                advance(len(rows))
        return embeddings

    def word_vectors(
        self, words: Iterable[str], extra_words: int, advance: Advance | None = None
    ) -> WordVectors:
        """Make word vectors: the embedding of each word alone, centred and scaled to length 6.

        The centre is that of a fixed sample of `whole_words`, so a word's vector does not depend
        on the other words. A teacher with no vocabulary uses the centre of `words`.

        Args:
            words: Any words. Those that the teacher reads as its unknown token are left out,
                since they would all get the same vector.
            extra_words: How many of `whole_words` may follow, beside those among `words`.
                They keep to the scripts of `words`.
            advance: Called with each number of words done.

        Returns:
            The table, with `words` first.
        """
        kept = self.table_words(words, extra_words)
        vectors = self.embed(kept, advance)
        common = self.whole_words[:COMMON_WORDS]
        stride = max(len(common) // WORDS_FOR_CENTRE, 1)
        sample = self.embed(common[::stride]) if common else vectors
        if len(sample) > 1:
            vectors -= sample.mean(axis=0)
        checksum = hashlib.sha256(json.dumps([self.identity, kept]).encode()).hexdigest()
        rows = {word: row for row, word in enumerate(kept)}
        return WordVectors(self.name, checksum, kept, rows, WORD_VECTOR_LENGTH * _unit(vectors))

    def table_words(self, words: Iterable[str], extra_words: int) -> tuple[str, ...]:
        """List the words of the table that `word_vectors` makes from the same arguments."""
        asked = dict.fromkeys(words)
        extra = [word for word in in_scripts_of(asked, self.whole_words) if word not in asked]
        return (*filter(self._encoder.reads, asked), *extra[:extra_words])

    def __deepcopy__(self, memo: object) -> Self:
        return self

    @cached_property
    def _known_pairs(self) -> set[str]:
        return known_pairs(self._encoder.vocabulary())

    def _embed_chunk(self, texts: list[str]) -> list[np.ndarray]:
        known = self._cache.read(texts)
        new = [text for text in dict.fromkeys(texts) if text not in known]
        if new:
            # JSON can carry a lone surrogate, which no tokeniser takes.
            found = self._encoder.encode([text.encode(errors="replace").decode() for text in new])
            if not np.isfinite(found).all():
                raise InputError(f"The teacher {self.name} gave NaN or infinity; use another.")
            fresh = dict(zip(new, _unit(found), strict=True))
            self._cache.write(fresh)
            known |= fresh
        return [known[text] for text in texts]


def _unit(rows: np.ndarray) -> np.ndarray:
    """Scale each of the `rows` to length 1, unless it is zero."""
    lengths = np.linalg.norm(rows, axis=1, keepdims=True)
    return (rows / np.where(lengths > 0, lengths, 1)).astype(np.float32, copy=False)

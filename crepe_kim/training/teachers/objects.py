"""A teacher that is a Python object, such as a `SentenceTransformer`."""

import hashlib
from collections.abc import Mapping
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike

from crepe_kim.errors import InputError

_PROBES = ["The quick brown fox is good.", "Why was I charged 2 times for a bad order?"]


class Encodes(Protocol):
    def encode(self, texts: list[str], /) -> ArrayLike: ...


class ObjectEncoder:
    def __init__(self, source: Encodes) -> None:
        self.source = source
        self.name = type(source).__name__
        probes = self.encode(_PROBES)
        self.dimension = probes.shape[1]
        # An object has no revision, but further training shows in what it answers.
        self.fingerprint = hashlib.sha256((probes.round(2) + 0.0).tobytes()).hexdigest()

    def encode(self, texts: list[str]) -> np.ndarray:
        answer = self.source.encode(list(texts))
        try:
            embeddings = np.asarray(answer, np.float32)
        except (TypeError, ValueError):
            embeddings = np.empty(0, np.float32)
        if embeddings.ndim != 2 or len(embeddings) != len(texts) or not embeddings.size:
            raise InputError(
                f"{self.name}.encode gave {answer!r:.60} for {len(texts)} texts; "
                "make it return an array with a row of numbers for each text."
            )
        return embeddings

    def vocabulary(self) -> Mapping[str, int]:
        return getattr(getattr(self.source, "tokenizer", None), "get_vocab", dict)()

    def reads(self, word: str) -> bool:
        return True

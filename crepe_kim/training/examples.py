"""Texts with what a model should make of them."""

import hashlib
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

Targets = Any  # [rows] positions in the classes, or a sparse [rows, classes] matrix of shares


@dataclass(frozen=True, eq=False)
class Examples:
    texts: list[str]
    targets: Targets
    weights: np.ndarray | None = None  # [rows]

    def take(self, rows: np.ndarray) -> "Examples":
        weights = None if self.weights is None else self.weights[rows]
        return Examples([self.texts[row] for row in rows], self.targets[rows], weights)

    def followed_by(self, other: "Examples") -> "Examples":
        pair = self.targets, other.targets
        targets = sparse.vstack(pair, "csr") if sparse.issparse(pair[0]) else np.concatenate(pair)
        weights = None
        if self.weights is not None or other.weights is not None:
            weights = np.concatenate([self.weights_or_ones, other.weights_or_ones])
        return Examples(self.texts + other.texts, targets, weights)

    @property
    def weights_or_ones(self) -> np.ndarray:
        return np.ones(len(self.texts)) if self.weights is None else self.weights

    def checksum(self) -> str:
        targets = np.stack(self.targets.nonzero()) if self.targets.ndim == 2 else self.targets
        weights = b"" if self.weights is None else self.weights.astype("<f8").tobytes()
        return checksum_of(self.texts, targets.astype("<i4").tobytes(), weights)


def checksum_of(texts: list[str], before: bytes = b"", after: bytes = b"") -> str:
    digest = hashlib.sha256(before)
    for text in texts:
        digest.update(text.encode(errors="surrogatepass") + b"\xff")
    digest.update(after)
    return digest.hexdigest()

"""Texts with what a model should make of them."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

Targets = Any  # [rows] positions in the classes, or a sparse [rows, classes] matrix of shares


@dataclass(frozen=True, eq=False)
class Examples:
    """Some rows. Two sets can be joined if one call numbered the copies and groups of both."""

    texts: list[str]
    targets: Targets
    weights: np.ndarray | None = None  # [rows]
    # [rows, 2]: a number that a text's copies share, and one that their whole group shares.
    kinship: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.texts)

    def take(self, rows: Sequence[int] | np.ndarray) -> "Examples":
        rows = np.asarray(rows, np.intp)
        weights, kinship = (None if a is None else a[rows] for a in (self.weights, self.kinship))
        return Examples([self.texts[row] for row in rows], self.targets[rows], weights, kinship)

    def followed_by(self, other: "Examples") -> "Examples":
        pair = self.targets, other.targets
        targets = sparse.vstack(pair, "csr") if sparse.issparse(pair[0]) else np.concatenate(pair)
        weights = kinship = None
        if self.weights is not None or other.weights is not None:
            weights = np.concatenate([self.weights_or_ones, other.weights_or_ones])
        if self.kinship is not None and other.kinship is not None:
            kinship = np.vstack([self.kinship, other.kinship])
        return Examples(self.texts + other.texts, targets, weights, kinship)

    @property
    def copies(self) -> np.ndarray:
        return np.arange(len(self)) if self.kinship is None else self.kinship[:, 0]

    @property
    def groups(self) -> np.ndarray:
        return np.arange(len(self)) if self.kinship is None else self.kinship[:, 1]

    @property
    def shares(self) -> np.ndarray:
        """What each row counts for as evidence, where a text's copies count once between them."""
        return 1 / np.bincount(self.copies)[self.copies]

    @property
    def weights_or_ones(self) -> np.ndarray:
        return np.ones(len(self)) if self.weights is None else self.weights

    def checksum(self) -> str:
        targets = np.stack(self.targets.nonzero()) if self.targets.ndim == 2 else self.targets
        digest = hashlib.sha256(targets.astype("<i4").tobytes())
        for text in self.texts:
            digest.update(text.encode(errors="surrogatepass") + b"\xff")
        for numbers in self.weights, None if self.kinship is None else self.groups:
            digest.update(b"" if numbers is None else numbers.astype("<f8").tobytes())
        return digest.hexdigest()

"""The one table of rows. Every split, fold and score takes a selection of it."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from crepe_kim.training.rows.relations import Relations

Targets = Any  # [rows] positions in the classes, or a sparse [rows, classes] matrix of shares


@dataclass(frozen=True, eq=False)
class Rows:
    """Texts, with what is known of each. A column that nothing is known of is None.

    Attributes:
        texts: The texts.
        targets: What a model should make of them. Test rows have only `labels`.
        weights: What each row counts for in a fit.
        labels: A label, or a list of them, in the type that the user gave.
        groups: The names that the user gave to keep rows together.
        times: A number that is larger for a later row.
        positions: Where the rows stood in the user's input.
        relations: Which rows are copies, and which must stay on one side of a split.
    """

    texts: list[str]
    targets: Targets = None
    weights: np.ndarray | None = None
    labels: np.ndarray | None = None
    groups: np.ndarray | None = None
    times: np.ndarray | None = None
    positions: np.ndarray | None = None
    relations: Relations | None = None

    def __len__(self) -> int:
        return len(self.texts)

    def take(self, rows: Sequence[int] | np.ndarray) -> "Rows":
        """Return the `rows` of these numbers, in that order."""
        rows = np.asarray(rows, np.intp)
        columns = {entry.name: _take(getattr(self, entry.name), rows) for entry in fields(self)}
        return Rows(**columns)

    def where(self, mask: np.ndarray) -> "Rows":
        """Return the rows for which the `mask` is true."""
        return self.take(np.flatnonzero(mask))

    def concat(self, other: "Rows") -> "Rows":
        """Return these rows and then `other` ones of the same table, in their shared columns."""
        if not other:
            return self
        if not self:
            return other
        columns = {
            entry.name: _concat(getattr(self, entry.name), getattr(other, entry.name))
            for entry in fields(self)
        }
        if self.weights is not None or other.weights is not None:
            columns["weights"] = np.concatenate([self.weights_or_ones, other.weights_or_ones])
        return Rows(**columns)

    @property
    def copy_ids(self) -> np.ndarray:
        """A number that the copies of a text share."""
        return np.arange(len(self)) if self.relations is None else self.relations.copy_ids

    @property
    def group_ids(self) -> np.ndarray:
        """A number that the rows of a group share."""
        return np.arange(len(self)) if self.relations is None else self.relations.group_ids

    @property
    def copy_weights(self) -> np.ndarray:
        """What each row counts for as evidence, where a text's copies count once between them."""
        return 1 / np.bincount(self.copy_ids)[self.copy_ids]

    @property
    def weights_or_ones(self) -> np.ndarray:
        """The weights, or 1 for each row if there are none."""
        return np.ones(len(self)) if self.weights is None else self.weights

    @property
    def fingerprinted_texts(self) -> list[str]:
        """The texts that a saved model is to know again, which a standing message is not."""
        return (self.where(self.relations.has_fingerprint) if self.relations else self).texts

    def have_relatives_in(self, other: "Rows") -> np.ndarray:
        """Return whether each row shares a text, a passage or a group with one of the `other`."""
        if self.relations is None or other.relations is None:
            return np.zeros(len(self), bool)
        in_family = np.isin(self.relations.family_ids, other.relations.family_ids)
        return in_family | np.isin(self.group_ids, other.group_ids)

    def first_copies(self) -> np.ndarray:
        """Return, for each row, the first row with the same text and the same labels."""
        labels = [None] * len(self) if self.labels is None else self.labels.tolist()
        answers = (frozenset(label) if isinstance(label, list) else label for label in labels)
        first: dict[tuple[int, Any], int] = {}
        keys = zip(self.copy_ids.tolist(), answers, strict=True)
        return np.array([first.setdefault(key, row) for row, key in enumerate(keys)], int)

    def merge_copies(self) -> "Rows":
        """Return one row for each text and label. The rows of a text weigh one row between them."""
        if len(np.unique(self.copy_ids)) == len(self):
            return self
        first = self.first_copies()
        kept = np.unique(first)
        merged = self.take(kept)
        if self.weights is None and len(np.unique(merged.copy_ids)) == len(merged):
            return merged
        weights = np.bincount(first, self.weights_or_ones * self.copy_weights)
        return replace(merged, weights=weights[kept])

    def checksum(self) -> str:
        """Return what tells these rows from others, as far as a fit or a score can."""
        digest = hashlib.sha256()
        for text in self.texts:
            digest.update(text.encode(errors="surrogatepass") + b"\xff")
        if self.labels is not None:
            digest.update(ascii(self.labels.tolist()).encode())
        groups = pd.factorize(self.group_ids)[0]
        for numbers in self.weights_or_ones, groups, self.times:
            if numbers is not None:
                digest.update(numbers.astype("<f8").tobytes())
        return digest.hexdigest()


def _take(column: Any, rows: np.ndarray) -> Any:
    if column is None:
        return None
    if isinstance(column, list):
        return [column[row] for row in rows]
    if isinstance(column, Relations):
        return Relations(*(ids[rows] for ids in column))
    return column[rows]


def _concat(first: Any, second: Any) -> Any:
    if first is None or second is None:
        return None
    if isinstance(first, list):
        return first + second
    if isinstance(first, Relations):
        return Relations(*map(np.concatenate, zip(first, second, strict=True)))
    if sparse.issparse(first):
        return sparse.vstack([first, second], "csr")
    return np.concatenate([first, second])

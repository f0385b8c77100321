"""How often each n-gram occurs in each text, found once for all the fits that read the text."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.sparse import csc_matrix, csr_matrix, vstack

from crepe_kim.errors import InputError
from crepe_kim.runtime.ngrams import ngram_keys
from crepe_kim.runtime.tokens import Batch
from crepe_kim.text.strings import in_chunks
from crepe_kim.text.tokenizers import Tokenizer

CHARACTERS_AT_ONCE = 200_000


class Counts(NamedTuple):
    """The n-grams of some texts. There may be keys that none of them has."""

    keys: np.ndarray  # sorted
    occurrences: csr_matrix  # [texts, keys]

    def shared(self, groups: np.ndarray, least: int) -> "Counts":
        """Keep the n-grams that the texts of at `least` so many of their `groups` have."""
        rows = np.arange(len(groups))
        members = csr_matrix((np.ones(len(rows), bool), (groups, rows)))
        is_kept = (members @ self.occurrences.astype(bool)).getnnz(axis=0) >= least
        if not is_kept.any():
            raise InputError("No two unlike texts share an n-gram; add rows, or set min_groups=1.")
        return Counts(self.keys[is_kept], self.occurrences[:, is_kept])


class NgramCounter:
    """Counts the n-grams of the words that `tokenizer` finds, and remembers each text's."""

    def __init__(self, tokenizer: Tokenizer) -> None:
        self.tokenizer = tokenizer
        self._row_of: dict[str, int] = {}
        self._all = Counts(np.zeros(0, np.int64), csr_matrix((0, 0), dtype=np.uint8))

    def count(self, texts: Sequence[str]) -> Counts:
        """Return the n-grams of the `texts`, a row for each."""
        if new := [text for text in dict.fromkeys(texts) if text not in self._row_of]:
            chunks = (_count(chunk, self.tokenizer) for chunk in in_chunks(new, CHARACTERS_AT_ONCE))
            self._all = _stacked([self._all, *chunks])
            self._row_of |= {text: row for row, text in enumerate(new, len(self._row_of))}
        return Counts(self._all.keys, self._all.occurrences[[self._row_of[text] for text in texts]])


def _count(texts: Sequence[str], tokenizer: Tokenizer) -> Counts:
    """In NumPy, whose sort takes a fraction of the memory of TensorFlow's hash tables."""
    tallies = [
        np.unique((keys * len(texts) + rows)[keys >= 0], return_counts=True)
        for keys, rows in ngram_keys(Batch(list(texts)).spaced(tokenizer))
    ]
    cells, counts = (np.concatenate(field) for field in zip(*tallies, strict=True))
    order = cells.argsort(kind="stable")  # which only has to merge the sorted tallies
    keys, rows = np.divmod(cells[order], len(texts))
    starts = np.flatnonzero(np.diff(keys, prepend=-1))
    by_key = csc_matrix(
        (counts[order], rows, np.append(starts, len(keys))), (len(texts), len(starts))
    )
    by_key.sum_duplicates()  # of n-grams of two lengths that share a key
    return Counts(
        keys[starts], by_key.astype(np.min_scalar_type(by_key.data.max(initial=1))).tocsr()
    )


def _stacked(chunks: list[Counts]) -> Counts:
    keys = np.sort(np.concatenate([chunk.keys for chunk in chunks]))
    keys = keys[np.diff(keys, prepend=-1) > 0]
    blocks = []
    for own_keys, own in chunks:
        columns = keys.searchsorted(own_keys).astype(np.int32)[own.indices]
        blocks.append(csr_matrix((own.data, columns, own.indptr), (own.shape[0], len(keys))))
    return Counts(keys, vstack(blocks, "csr"))

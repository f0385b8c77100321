"""Recognising the texts that a classifier was fitted on, so that no score calls them new."""

from collections.abc import Iterable
from hashlib import blake2b

import numpy as np


def fingerprints(texts: Iterable[str]) -> np.ndarray:
    digests = (
        blake2b(text.encode(errors="surrogatepass"), digest_size=8).digest() for text in texts
    )
    return np.fromiter((int.from_bytes(digest) for digest in digests), np.uint64)


def count_seen(texts: Iterable[str], seen: np.ndarray) -> int:
    """`seen` holds sorted fingerprints."""
    asked = fingerprints(texts)
    return int((seen[np.minimum(np.searchsorted(seen, asked), len(seen) - 1)] == asked).sum())


def mostly_seen(seen: int, rows: int) -> bool:
    """Then a score says nothing of new texts."""
    return seen > rows / 2

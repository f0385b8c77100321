"""Every use of chance has its own stream, so that nothing is seeded globally."""

from collections.abc import Iterator
from enum import IntEnum

import numpy as np


class Stream(IntEnum):
    """Recorded results rest on these numbers."""

    BATCHES = 0
    SYNONYMS = 1
    DROPOUT = 2
    WORD_VECTORS = 3
    NGRAMS = 4
    UNKNOWN_WORDS = 5
    TEACHER = 6
    TEST_ROWS = 7
    VALIDATION_ROWS = 8
    FOLDS = 9


def generator(seed: int, stream: Stream, epoch: int = 0, *step: int) -> np.random.Generator:
    """Return the random numbers that `seed` gives one `stream` in an `epoch` and `step`."""
    return np.random.default_rng([seed, epoch, stream, *step])


def layer_seeds(source: int | np.random.Generator | None) -> Iterator[int]:
    """Yield endless independent seeds, which `source` fixes unless it is None."""
    rng = np.random.default_rng(source)
    while True:
        yield int(rng.integers(1, 2**31 - 1))

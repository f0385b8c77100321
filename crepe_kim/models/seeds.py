"""Every use of chance has its own stream, so that nothing is seeded globally."""

import random
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from enum import IntEnum
from typing import Any

import numpy as np

# The functions of `random` that use the process's generator.
RANDOM_FUNCTIONS = [name for name in random.__all__ if hasattr(random.Random, name)]
_DIVERTING = threading.RLock()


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
    WORD2VEC = 10
    SAMPLE = 11


def generator(seed: int, stream: Stream, epoch: int = 0, *step: int) -> np.random.Generator:
    """Return the random numbers that `seed` gives one `stream` in an `epoch` and `step`."""
    return np.random.default_rng([seed, epoch, stream, *step])


def layer_seeds(source: int | np.random.Generator | None) -> Iterator[int]:
    """Yield endless independent seeds, which `source` fixes unless it is None."""
    rng = np.random.default_rng(source)
    while True:
        yield int(rng.integers(1, 2**31 - 1))


@contextmanager
def default_seeds(seed: int | None) -> Iterator[None]:
    """Make `seed` fix the layers that this thread builds with no seed of their own.

    Keras draws such a layer's seed from the module `random`, and takes no other source. So, within
    the block, this thread's calls to that module go to a private generator. The process's own is
    neither seeded nor advanced, and other threads go on drawing from it.
    """
    private = random.Random(seed)
    builder_thread = threading.get_ident()

    def diverted(name: str, usual: Callable[..., Any]) -> Callable[..., Any]:
        def call(*arguments: Any, **options: Any) -> Any:
            if threading.get_ident() == builder_thread:
                return getattr(private, name)(*arguments, **options)
            return usual(*arguments, **options)

        return call

    with _DIVERTING:  # two threads at once could put back each other's functions
        originals = {name: getattr(random, name) for name in RANDOM_FUNCTIONS}
        try:
            for name, usual in originals.items():
                setattr(random, name, diverted(name, usual))
            yield
        finally:
            for name, usual in originals.items():
                setattr(random, name, usual)
            builder_thread = 0  # a module that was imported meanwhile may have kept a function

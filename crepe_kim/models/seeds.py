"""Layers get their seeds as arguments, so that nothing is seeded globally."""

from collections.abc import Iterator

import numpy as np


def seed_stream(*entropy: int | None) -> Iterator[int]:
    """Endless independent seeds, fixed by the arguments unless one is None."""
    numbers = [number for number in entropy if number is not None]
    rng = np.random.default_rng(numbers if len(numbers) == len(entropy) else None)
    while True:
        yield int(rng.integers(1, 2**31 - 1))

"""Which rows make up each batch."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from crepe_kim.models.seeds import Stream, generator

BATCHES_SORTED_TOGETHER = 8


@dataclass
class Sampler:
    """The batches of an epoch, which depend on the seed and the epoch's number alone.

    Args:
        targets: Each row's class number.
        batch_size: Rows in a batch.
        seed: Of the rows' order.
        steps_per_epoch: Batches in an epoch, in place of one pass.
        balanced: Whether to draw a class and then a row of it, both uniformly.
        lengths: If given, rows of similar length for their class share a batch.
        fill_last_batch: Whether repeated rows fill the last batch.
    """

    targets: np.ndarray
    batch_size: int
    seed: int = 0
    steps_per_epoch: int | None = None
    balanced: bool = False
    lengths: np.ndarray | None = None
    fill_last_batch: bool = False

    def __post_init__(self) -> None:
        # Rows are taken by position, where a Series would go by its index.
        self.targets = np.asarray(self.targets)
        self.lengths = None if self.lengths is None else np.asarray(self.lengths)

    @property
    def steps(self) -> int:
        """Batches in an epoch."""
        return self.steps_per_epoch or -(-len(self.targets) // self.batch_size)

    def batches(self, epoch: int) -> list[np.ndarray]:
        """Return the row numbers of each batch of the `epoch`, which counts from 0."""
        rng = generator(self.seed, Stream.BATCHES, epoch)
        rows = self._draw(rng)
        if self.lengths is not None:
            # By rank within the class, or else batches would hold one class where length tells it.
            ranks = pd.Series(self.lengths).groupby(self.targets).rank(pct=True).to_numpy()
            for pool in _split(rows, self.batch_size * BATCHES_SORTED_TOGETHER):
                pool[:] = pool[np.argsort(ranks[pool], kind="stable")]
        batches = _split(rows, self.batch_size)
        if self.lengths is not None:
            batches = [batches[position] for position in rng.permutation(len(batches))]
        return batches

    def _draw(self, rng: np.random.Generator) -> np.ndarray:
        available = len(self.targets)
        whole_batches = self.steps_per_epoch or self.fill_last_batch
        wanted = self.steps * self.batch_size if whole_batches else available
        if self.balanced:
            chances = 1 / np.bincount(self.targets)[self.targets]
            return rng.choice(available, wanted, p=chances / chances.sum())
        passes = [rng.permutation(available) for _ in range(-(-wanted // available))]
        return np.concatenate(passes)[:wanted]


def batches_by_length(texts: Sequence[str], rows: int, characters: int) -> list[np.ndarray]:
    """Group texts for scoring, where order is free. A very long one gets a batch of its own.

    Args:
        texts: The texts.
        rows: The most texts in a batch.
        characters: The most characters in a batch, were its texts as long as its longest.

    Returns:
        The row numbers of each batch.
    """
    lengths = np.fromiter(map(len, texts), np.int64, len(texts))
    order = np.argsort(-lengths, kind="stable")
    batches, start = [], 0
    while start < len(order):
        size = int(np.clip(characters // max(lengths[order[start]], 1), 1, rows))
        batches.append(order[start : start + size])
        start += size
    return batches


def _split(rows: np.ndarray, size: int) -> list[np.ndarray]:
    return [rows[start : start + size] for start in range(0, len(rows), size)]

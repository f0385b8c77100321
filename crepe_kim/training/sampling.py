"""Which rows make up each batch, and which are held out."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from crepe_kim.errors import InputError

BATCHES_SORTED_TOGETHER = 8


@dataclass
class Sampler:
    """The batches of an epoch, which depend on the seed and the epoch's number alone.

    `balanced` draws a class and then a row of it, both uniformly. Given `lengths`, rows of
    similar length for their class share a batch.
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
        return self.steps_per_epoch or -(-len(self.targets) // self.batch_size)

    def batches(self, epoch: int) -> list[np.ndarray]:
        rng = np.random.default_rng([self.seed, epoch])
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


def hold_out(
    targets: np.ndarray, classes: Sequence[object], fraction: float, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """Row numbers (kept, held out), stratified, with every class on both sides."""
    counts = np.bincount(targets, minlength=len(classes))
    if alone := [str(label) for label, count in zip(classes, counts, strict=True) if count == 1]:
        raise InputError(
            f"{len(alone)} class(es) have a single row, too few to split: {alone[:5]}; "
            "add rows, merge or remove them, or hold nothing out (validation_fraction=0)."
        )
    rng = np.random.default_rng(seed)
    is_held = np.zeros(len(targets), bool)
    for rows in np.split(np.argsort(targets, kind="stable"), np.cumsum(counts)[:-1]):
        size = min(max(round(fraction * len(rows)), 1), len(rows) - 1)
        is_held[rng.permutation(rows)[:size]] = True
    return np.flatnonzero(~is_held), np.flatnonzero(is_held)


def batches_by_length(texts: Sequence[str], *, rows: int, characters: int) -> list[np.ndarray]:
    """For scoring, where order is free: a very long text gets a small batch of its own."""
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

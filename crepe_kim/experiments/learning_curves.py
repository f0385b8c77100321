"""Samples of a fold's training rows, for a sweep of `rows`."""

from collections.abc import Sequence
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np

from crepe_kim.errors import InputError
from crepe_kim.models.seeds import Stream, generator
from crepe_kim.training.rows.data import TrainingData
from crepe_kim.training.rows.reading import with_test_set

ROWS = "rows"  # what a sweep varies for a learning curve


def check_sizes(sizes: Sequence[Any], folds: Sequence[TrainingData]) -> None:
    """Refuse a number of rows that cannot hold each class, or that one of the `folds` lacks."""
    least = len(folds[0].task.classes)
    most = min(len(fold.train) for fold in folds)
    for size in sizes:
        if not isinstance(size, Integral) or not least <= int(size) <= most:
            raise InputError(
                f"rows cannot be {size!r:.60}; give a whole number from {least:,}, one for each "
                f"class, to {most:,}, which every fit has to train on."
            )


def with_sample(fold: TrainingData, seed: int, size: int) -> TrainingData:
    """Return the `fold` with `size` training rows, among which the classes keep their shares.

    For one `seed`, a larger sample holds every smaller one, so that two sizes make a pair.
    """
    rows = fold.train
    strata = fold.task.strata(rows.targets)
    rng = generator(seed, Stream.SAMPLE)
    turns = np.empty(len(rows))  # each class's rows are spread evenly from 0 to 1
    for stratum in np.unique(strata):
        members = rng.permutation(np.flatnonzero(strata == stratum))
        turns[members] = np.arange(len(members)) / len(members)
    chosen = np.sort(np.argsort(turns, kind="stable")[:size])
    sample = replace(fold, train=rows.take(chosen))
    if fold.is_related_test_row.any():  # some of the relatives have gone
        return with_test_set(sample, fold.test)
    return sample

"""One fit and its score: the unit of cross-validation and of replication."""

import gc
import time
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from sklearn.base import clone
from sklearn.model_selection import StratifiedKFold

from crepe_kim.classifiers.base import TextClassifier
from crepe_kim.datasets.files import count_overlap
from crepe_kim.errors import DataWarning, InputError
from crepe_kim.quiet import RETRACING, not_logging
from crepe_kim.reports.metrics import Evaluation
from crepe_kim.training.data import number_classes

Labelled = tuple[Sequence[str], Sequence[Any]]


@dataclass(frozen=True)
class Fold:
    train: Labelled
    test: Labelled
    validation: Labelled | None = None


@dataclass(frozen=True)
class FoldResult:
    test: Evaluation
    best_epoch: int
    history: dict[str, list[float]]
    seconds: float


def stratified_folds(texts: Any, labels: Any, folds: int, seed: int | None) -> list[Fold]:
    rows, classes = number_classes(texts, labels)
    counts = np.bincount(rows.targets)
    if folds < 2:
        raise InputError(f"folds cannot be {folds}; use two or more.")
    if counts.min() < folds:
        raise InputError(
            f"The class {str(classes[counts.argmin()])!r} has {counts.min()} row(s), too few to "
            f"split into {folds} folds; use fewer folds, or add, merge or remove its rows."
        )

    def labelled(chosen: np.ndarray) -> Labelled:
        part = rows.take(chosen)
        return part.texts, classes[part.targets].tolist()

    splitter = StratifiedKFold(folds, shuffle=True, random_state=seed)
    splits = splitter.split(rows.targets, rows.targets)
    return [Fold(labelled(train), labelled(test)) for train, test in splits]


def warn_of_crossing_copies(folds: list[Fold]) -> None:
    if repeated := sum(count_overlap(fold.train[0], fold.test[0]) for fold in folds):
        warnings.warn(
            f"{repeated:,} rows have a copy in their fold's training part, which flatters the "
            "scores; remove duplicates, unless new texts will repeat old ones as often.",
            DataWarning,
            stacklevel=3,
        )


def run_fold(classifier: TextClassifier, fold: Fold, run_dir: Path | None = None) -> FoldResult:
    """Fits a clone, so nothing learned elsewhere can reach it. A `run_dir` is resumed."""
    start = time.perf_counter()
    with not_logging(tf.get_logger(), RETRACING):
        fitted = clone(classifier).fit(
            *fold.train, fold.validation, run_dir=run_dir, resume=run_dir is not None
        )
        test = fitted.evaluate(*fold.test)
    result = FoldResult(test, fitted.best_epoch_, fitted.history_, time.perf_counter() - start)
    del fitted
    free_memory()
    return result


def free_memory() -> None:
    keras.backend.clear_session(free_memory=False)
    gc.collect()

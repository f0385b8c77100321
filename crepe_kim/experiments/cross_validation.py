"""Stratified k-fold scores for a user's own rows."""

import logging
import statistics
from dataclasses import dataclass
from functools import partial
from typing import Any

from crepe_kim.classifiers.base import TextClassifier
from crepe_kim.experiments.folds import (
    FoldResult,
    run_fold,
    stratified_folds,
    warn_of_crossing_copies,
)
from crepe_kim.experiments.parallel import as_finished, check_workers, for_workers

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class CrossValidation:
    folds: list[FoldResult]

    @property
    def accuracy_mean(self) -> float:
        return self._summary("accuracy")["accuracy_mean"]

    @property
    def accuracy_std(self) -> float:
        return self._summary("accuracy")["accuracy_std"]

    def to_dict(self) -> dict[str, Any]:
        folds = [{**fold.test.to_dict(), "best_epoch": fold.best_epoch} for fold in self.folds]
        return {**self._summary("accuracy"), **self._summary("macro_f1"), "folds": folds}

    def _summary(self, name: str) -> dict[str, float]:
        scores = [getattr(fold.test, name) for fold in self.folds]
        return {f"{name}_mean": statistics.fmean(scores), f"{name}_std": statistics.stdev(scores)}


def cross_validate(
    classifier: TextClassifier,
    texts: Any,
    labels: Any,
    folds: int = 10,
    *,
    jobs: int = 1,
    scheduler: str | None = None,
) -> CrossValidation:
    """Each fold's vocabulary, validation rows and weights come from its training part alone."""
    classifier.check_settings()
    check_workers(jobs, scheduler)
    splits = stratified_folds(texts, labels, folds, classifier.random_state)
    warn_of_crossing_copies(splits)
    tasks = (partial(run_fold, for_workers(classifier), fold) for fold in splits)
    results = {}
    for position, result in as_finished(tasks, jobs, scheduler):
        log.info(f"Fold {position + 1}/{folds}: {result.test.accuracy:.1%}")
        results[position] = result
    return CrossValidation([results[position] for position in range(folds)])

"""Stratified k-fold scores for a user's own rows."""

import logging
import statistics
import warnings
from dataclasses import dataclass
from typing import Any

from joblib import Parallel, delayed

from crepe_kim.classifiers.base import TextClassifier
from crepe_kim.datasets.files import count_overlap
from crepe_kim.errors import DataWarning, InputError
from crepe_kim.experiments.folds import FoldResult, run_fold, stratified_folds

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
    classifier: TextClassifier, texts: Any, labels: Any, folds: int = 10, *, jobs: int = 1
) -> CrossValidation:
    """Each fold's vocabulary, validation rows and weights come from its training part alone."""
    classifier.check_settings()
    if jobs == 0:
        raise InputError("jobs cannot be 0; use 1 or more, or -1 for every core.")
    splits = stratified_folds(texts, labels, folds, classifier.random_state)
    if repeated := sum(count_overlap(fold.train[0], fold.test[0]) for fold in splits):
        warnings.warn(
            f"{repeated:,} rows have a copy in their fold's training part, which flatters the "
            "scores; remove duplicates, unless new texts will repeat old ones as often.",
            DataWarning,
            stacklevel=2,
        )
    run = Parallel(jobs, return_as="generator")
    results = []
    for number, result in enumerate(run(delayed(run_fold)(classifier, fold) for fold in splits), 1):
        log.info(f"Fold {number}/{folds}: {result.test.accuracy:.1%}")
        results.append(result)
    return CrossValidation(results)

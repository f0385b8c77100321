"""Stratified k-fold scores for a user's own rows, and each row's out-of-fold prediction."""

import warnings
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import BaseEstimator

from crepe_kim.errors import DataWarning, InputError
from crepe_kim.experiments.estimators import as_classifier
from crepe_kim.experiments.fold_runs import FoldResult, Grid, run_grid, seed_range
from crepe_kim.experiments.parallel import Workers
from crepe_kim.experiments.runner import Runner
from crepe_kim.experiments.significance import mean_and_std, overlap_note, overlap_of
from crepe_kim.experiments.store import Store
from crepe_kim.formats.folders import check_outside_models
from crepe_kim.reports.evaluation import Labels
from crepe_kim.runtime.texts import Texts, as_texts
from crepe_kim.storage import StrPath
from crepe_kim.training.rows.data import TrainingData
from crepe_kim.training.rows.frames import refuse_labels_among_texts
from crepe_kim.training.rows.reading import Column, read_rows
from crepe_kim.training.rows.splitting import NEVER_HELD
from crepe_kim.wording import counted

SCORES = {
    "micro_f1": "Micro-F1",
    "accuracy": "Accuracy",
    "macro_f1": "Macro-F1",
    "precision_at_1": "Precision at 1",
    "answered": "Answered",
    "answered_accuracy": "Answers right",
    "in_scope_accuracy": "In-scope accuracy",
    "out_of_scope_recall": "Out of scope refused",
}


class RowPrediction(NamedTuple):
    """A row's position from 0, and the answer of a model that was not trained on it."""

    row: int
    predicted: Any
    confidence: float | None
    label_probability: float | None


@dataclass(frozen=True)
class CrossValidation:
    """The scores of a cross-validation, and with `predictions=True` the last four attributes.

    A row's prediction comes from a model of the first seed that was not trained on it. A row
    that has no label gets None and NaN.

    Attributes:
        folds: Each fold's result, seed after seed.
        classes: The labels, in the order of the probabilities.
        probabilities: An array [rows, classes], which is cleanlab's `pred_probs`.
        predicted: Each row's likeliest label, or its list of labels.
        label_probabilities: How likely each row's own label is. With several labels, it is the
            probability of the least likely of the row's labels and omissions.
    """

    folds: list[FoldResult]
    classes: np.ndarray | None = field(default=None, repr=False, compare=False)
    probabilities: np.ndarray | None = field(default=None, repr=False, compare=False)
    predicted: list[Any] | None = field(default=None, repr=False)
    label_probabilities: np.ndarray | None = field(default=None, repr=False, compare=False)

    @property
    def accuracy_mean(self) -> float:
        """The mean of the folds' accuracies, in which each fold counts by its rows."""
        return self._summary()["accuracy_mean"]

    @property
    def accuracy_std(self) -> float:
        """The standard deviation of the folds' accuracies, weighted in the same way."""
        return self._summary()["accuracy_std"]

    @property
    def overlap_note(self) -> str | None:
        """A sentence on the rows that were trained on and the score without them, if any were."""
        return overlap_note(self._overlap())

    def least_likely(self) -> list[RowPrediction]:
        """List the rows whose labels are most in doubt first. It needs `predictions=True`.

        Returns:
            Each row's `row`, `predicted`, `confidence` and `label_probability`.
        """
        if self.probabilities is None or self.label_probabilities is None or not self.predicted:
            raise InputError("The rows' answers were not kept; pass predictions=True.")
        confidences = self.probabilities.max(axis=1)
        doubts = []
        for row in np.argsort(self.label_probabilities, kind="stable").tolist():
            confidence = _rounded(confidences[row])
            of_label = _rounded(self.label_probabilities[row])
            doubts.append(RowPrediction(row, self.predicted[row], confidence, of_label))
        return doubts

    def to_dict(self) -> dict[str, Any]:
        """Give the scores as JSON holds them.

        Returns:
            `NAME_mean` and `NAME_std` for each score that applies, and `folds`.
        """
        folds = [
            fold.test.to_dict() | {"best_epoch": fold.best_epoch, "seed": fold.seed}
            for fold in self.folds
        ]
        return self._summary() | self._overlap() | {"folds": folds}

    def _summary(self) -> dict[str, float]:
        summary: dict[str, float] = {}
        for name in SCORES:
            tests = [fold.test for fold in self.folds if getattr(fold.test, name) is not None]
            if len(tests) > 1:
                scores = [getattr(test, name) for test in tests]
                mean, std = mean_and_std(scores, [test.rows for test in tests])
                summary[f"{name}_mean"] = mean
                summary[f"{name}_std"] = std
        return summary

    def _overlap(self) -> dict[str, Any]:
        tests = [fold.test.to_dict(compact=True) for fold in self.folds]
        seeds = {fold.seed for fold in self.folds}
        folds = len(tests) // len(seeds)
        by_fold = [tests[number::folds] for number in range(folds)]  # [folds, seeds]
        return overlap_of(by_fold)


def _rounded(probability: np.floating) -> float | None:
    return None if np.isnan(probability) else float(probability.round(6))


def cross_validate(
    classifier: BaseEstimator,
    texts: Texts,
    labels: Labels,
    folds: int = 10,
    *,
    groups: Column | None = None,
    seeds: int = 1,
    predictions: bool = False,
    unlabelled: Texts | None = None,
    out: StrPath | None = None,
    jobs: int = 1,
    scheduler: str | None = None,
) -> CrossValidation:
    """Score a classifier's settings on each part of the rows, after training on the other parts.

    A fold's vocabulary, validation rows and weights come from its training rows alone. A label's
    only row stays in every fold's training rows, with a warning.

    Args:
        classifier: One of ours, whose `random_state` also draws the folds, or any scikit-learn
            estimator that takes raw texts. It is cloned for each fit.
        texts: A list, array or Series of strings.
        labels: Their labels, in any form that `fit` takes.
        folds: How many parts to make.
        groups: A value for each row, such as its author. Rows of one value share a fold, as the
            copies of a text always do.
        seeds: How many times to fit each fold, each time with the next seed for the weights.
        predictions: Whether to keep each row's probabilities.
        unlabelled: More texts, as for `fit`. A fold's test texts are removed.
        out: A folder that keeps each finished fit, so that the same call goes on from there.
        jobs: How many processes fit at once; -1 for every core.
        scheduler: The address of a Dask cluster to fit on.

    Returns:
        The scores of each fold, their means, and any predictions.

    >>> from crepe_kim import KimClassifier, read_labelled
    >>> data = read_labelled("data/example.csv")
    >>> quick = KimClassifier(epochs=2, ngrams=False)
    >>> cross_validate(quick, data.texts, data.labels, 2, predictions=True).probabilities.shape
    (600, 5)
    """
    if predictions and not hasattr(classifier, "predict_proba"):
        raise InputError("predictions=True needs predict_proba; try CalibratedClassifierCV.")
    classifier = as_classifier(classifier)
    classifier.check_settings()
    check_outside_models(out)
    runner = Runner(Store(out), Workers(jobs, scheduler))
    refuse_labels_among_texts(texts, labels)
    texts = as_texts(texts)
    seed_list = seed_range(classifier, seeds, must_repeat=out is not None)
    data = read_rows(classifier, texts, labels, unlabelled=unlabelled, groups=groups)
    parts = data.k_folds(folds, seed_list[0])

    def run(parts: list[TrainingData], seeds: range) -> Grid:
        return run_grid(runner, {"": classifier}, parts, seeds, probabilities=predictions)[""]

    by_seed = run(parts, seed_list)
    scores = [replace(result, probabilities=None) for result in chain(*by_seed)]
    if not predictions:
        return CrossValidation(scores)

    tested = list(zip(parts, by_seed[0], strict=True))
    is_untested = data.fold_numbers(folds, seed_list[0]) == NEVER_HELD
    if is_untested.any():  # one more fit, without them, predicts those rows
        rest = data.with_test_rows(is_untested)
        try:
            [[result]] = run([rest], seed_list[:1])
            tested.append((rest, result))
        except InputError as error:
            left = counted(len(rest.test), "row")
            message = f"There is no prediction for {left}, without which a fit fails: {error}"
            warnings.warn(message, DataWarning, stacklevel=2)
    return CrossValidation(scores, *_out_of_fold(data, tested, len(texts)))


def _out_of_fold(
    data: TrainingData, results: list[tuple[TrainingData, FoldResult]], count: int
) -> tuple[np.ndarray, np.ndarray, list[Any], np.ndarray]:
    """Put the folds' `results` in the order of the `count` rows that the user gave."""
    classes = data.task.classes
    named = dict(zip(map(str, classes), classes.tolist(), strict=True))
    column = {name: position for position, name in enumerate(named)}

    probabilities = np.full((count, len(classes)), np.nan)
    of_label = np.full(count, np.nan)
    predicted: list[Any] = [None] * count
    for fold, result in results:
        assert fold.test.positions is not None
        chances = np.zeros((len(fold.test), len(classes)))
        columns = [column[name] for name in result.classes]  # a fold's model may lack a class
        chances[:, columns] = result.probabilities
        probabilities[fold.test.positions] = chances
        # With one label, the least of these is the probability of that label.
        truth = data.task.members(fold.test.targets).toarray()
        of_label[fold.test.positions] = np.where(truth, chances, 1 - chances).min(axis=1)
        for row, names in zip(fold.test.positions, result.answers.given, strict=True):
            given = [named.get(name, name) for name in names]
            predicted[row] = given[0] if data.task.is_exclusive else given

    # Of a text's copies in a fold, one was tested, and it answers for the others.
    copy_of = np.arange(count)
    rows = data.train
    assert rows.positions is not None
    tested_copy = rows.positions[rows.first_copies()]
    is_untested = np.isnan(of_label[rows.positions])
    copy_of[rows.positions] = np.where(is_untested, tested_copy, rows.positions)
    predicted = [predicted[row] for row in copy_of]
    return classes, probabilities[copy_of], predicted, of_label[copy_of]

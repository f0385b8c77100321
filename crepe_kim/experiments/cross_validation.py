"""Stratified k-fold scores for a user's own rows, and each row's out-of-fold prediction."""

import statistics
import warnings
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import BaseEstimator

from crepe_kim.datasets.files.cells import counted
from crepe_kim.errors import DataWarning, InputError
from crepe_kim.experiments.estimators import as_classifier
from crepe_kim.experiments.folds import Fold, Rows, with_unlabelled
from crepe_kim.experiments.parallel import Workers
from crepe_kim.experiments.runs import FoldResult, run_grid, seed_range
from crepe_kim.experiments.significance import overlap_note, overlap_of
from crepe_kim.reports.evaluation import Labels
from crepe_kim.runtime.texts import Texts, as_texts
from crepe_kim.storage import StrPath
from crepe_kim.training.splitting import NEVER_HELD, Column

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
        """The mean of the folds' accuracies."""
        return self._summary()["accuracy_mean"]

    @property
    def accuracy_std(self) -> float:
        """Their standard deviation."""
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
        numbers = np.column_stack([self.probabilities.max(axis=1), self.label_probabilities])
        shown = np.where(np.isnan(numbers), None, numbers.round(6)).tolist()  # type: ignore[call-overload]
        order = np.argsort(self.label_probabilities, kind="stable").tolist()
        return [RowPrediction(row, self.predicted[row], *shown[row]) for row in order]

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
        summary = {}
        for name in SCORES:
            scores = [getattr(fold.test, name) for fold in self.folds]
            if len(scores := [score for score in scores if score is not None]) > 1:
                summary[f"{name}_mean"] = statistics.fmean(scores)
                summary[f"{name}_std"] = statistics.stdev(scores)
        return summary

    def _overlap(self) -> dict[str, Any]:
        tests = [fold.test.to_dict(compact=True) for fold in self.folds]
        folds = len(tests) // len({fold.seed for fold in self.folds})
        return overlap_of([tests[number::folds] for number in range(folds)])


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
        classifier: One of ours, whose `random_state` also deals the folds, or any scikit-learn
            estimator that takes raw texts. It is cloned for each fit.
        texts: A list, array or Series of strings.
        labels: Their labels, in any form that `fit` takes.
        folds: How many parts to make.
        groups: A value for each row, such as its author. Rows of one value share a fold, as the
            copies of a text always do.
        seeds: How many times to fit each fold, each time with the next seed for the weights.
        predictions: Whether to keep each row's probabilities.
        unlabelled: More texts for the classifier's teacher. A fold's test texts are removed.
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
    workers, texts = Workers(jobs, scheduler), as_texts(texts)
    unlabelled = None if unlabelled is None else as_texts(unlabelled)
    seed_list = seed_range(classifier, seeds, must_repeat=out is not None)
    rows = Rows.read(texts, labels, classifier, groups=groups)
    dealt = rows.deal(folds, seed_list[0], group_copies=classifier.group_copies)

    def run(parts: list[Fold], seeds: range) -> list[list[FoldResult]]:
        parts = with_unlabelled(parts, rows.without_label, unlabelled)
        return run_grid({"": classifier}, parts, seeds, workers, out, probabilities=predictions)[""]

    by_seed = run([dealt[number] for number in range(folds)], seed_list)
    scores = [replace(fold, probabilities=None) for results in by_seed for fold in results]
    if not predictions:
        return CrossValidation(scores)
    tested = [(dealt[number], result) for number, result in enumerate(by_seed[0])]
    if rest := dealt.get(NEVER_HELD):  # one more fit, without them, predicts those rows
        try:
            tested.append((rest, run([rest], seed_list[:1])[0][0]))
        except InputError as error:
            left = counted(len(rest.test[0]), "row")
            message = f"There is no prediction for {left}, without which a fit fails: {error}"
            warnings.warn(message, DataWarning, stacklevel=2)
    return CrossValidation(scores, *_out_of_fold(rows, tested, len(texts)))


def _out_of_fold(
    rows: Rows, results: list[tuple[Fold, FoldResult]], count: int
) -> tuple[np.ndarray, np.ndarray, list[Any], np.ndarray]:
    classes, truth = rows.task.classes, rows.truth
    named = dict(zip(map(str, classes), classes.tolist(), strict=True))
    column = {name: position for position, name in enumerate(named)}
    has_lists = isinstance(rows.labels[0], list)

    probabilities, of_label = np.full((count, len(classes)), np.nan), np.full(count, np.nan)
    predicted: list[Any] = [None] * count
    for fold, result in results:
        at, chances = rows.positions[fold.test_rows], np.zeros((len(fold.test[0]), len(classes)))
        chances[:, [column[name] for name in result.classes]] = result.probabilities
        probabilities[at] = chances
        # With one label, the least of these is the probability of that label.
        of_label[at] = np.where(truth[fold.test_rows].toarray(), chances, 1 - chances).min(axis=1)
        for row, names in zip(at, result.answers.given, strict=True):
            given = [named.get(name, name) for name in names]
            predicted[row] = given if has_lists else given[0]
    return classes, probabilities, predicted, of_label

"""A fold is some rows to train on and others to test on. One fit on it gives a `FoldResult`."""

import gc
import time
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import compress
from pathlib import Path
from typing import Any, Self

import keras
import numpy as np
import tensorflow as tf
from scipy import sparse
from sklearn.base import clone

from crepe_kim.classifiers.base import TextClassifier
from crepe_kim.datasets.files import count_overlap
from crepe_kim.datasets.files.cells import counted
from crepe_kim.errors import DataWarning
from crepe_kim.experiments.answers import Answers, as_list, given_labels
from crepe_kim.quiet import RETRACING, not_logging
from crepe_kim.reports.evaluation import SCORERS, Evaluation, Labels
from crepe_kim.runtime.texts import Texts, are_among, as_texts, fingerprints
from crepe_kim.training.splitting import NEVER_TESTED, assign_folds
from crepe_kim.training.tasks import TrainableTask, labelled_rows, read_labels

Labelled = tuple[Sequence[str], Sequence[Any]]  # texts, and a label or a list of them for each


@dataclass(frozen=True)
class Fold:
    train: Labelled
    test: Labelled
    validation: Labelled | None = None
    unlabelled: Sequence[str] | None = None

    @property
    def extras(self) -> dict[str, Any]:
        """Arguments of `fit` and `prepare` that a subclass need not know unless they are used."""
        return {"unlabelled": self.unlabelled} if self.unlabelled else {}


@dataclass(frozen=True)
class FoldResult:
    """One fit on one fold.

    Attributes:
        test: Its scores on the fold's test rows.
        best_epoch: The epoch that was kept.
        history: The loss and the scores after each epoch.
        seconds: How long fitting and scoring took.
        answers: Each test row's true labels, and those that it was given.
        seed: Of the weights.
        classes: The names of the model's classes.
        probabilities: If they were asked for, an array [test rows, classes].
    """

    test: Evaluation
    best_epoch: int
    history: dict[str, list[float]] = field(repr=False)
    seconds: float
    answers: Answers = field(repr=False)
    seed: int
    classes: list[str] = field(repr=False)
    probabilities: np.ndarray | None = field(default=None, repr=False, compare=False)


@dataclass(frozen=True, eq=False)
class Rows:
    """A user's rows that have a label, with the labels in a form that any subset of them keeps."""

    task: TrainableTask
    texts: list[str]
    labels: list[Any]
    truth: sparse.csr_array  # [rows, classes]; a row that is out of scope has no class
    positions: np.ndarray  # among the rows that were given
    without_label: list[str]  # the texts of the others, if a teacher is to label them

    @classmethod
    def read(cls, texts: Texts, labels: Labels, *classifiers: TextClassifier) -> Self:
        """As the `classifiers` would read them."""
        given, out_of_scope = as_texts(texts), classifiers[0].out_of_scope if classifiers else None
        has_teacher = any(classifier.teacher is not None for classifier in classifiers)
        task, examples, positions = read_labels(
            given, labels, out_of_scope, keeps_unlabelled=has_teacher
        )
        truth = sparse.csr_array(task.members(examples.targets))
        others = [
            given[row] for row in np.setdiff1d(np.arange(len(given) * has_teacher), positions)
        ]
        plain = list(task.labels_of(examples.targets))
        return cls(task, examples.texts, plain, truth, positions, others)

    def against(self, test: tuple[Texts, Labels], validation: tuple[Texts, Labels] | None) -> Fold:
        """The one fold of rows that come with their own test rows."""

        def plain(pair: tuple[Texts, Labels]) -> Labelled:
            texts, labels = labelled_rows(self.task, *pair)
            return texts, list(labels)

        return Fold((self.texts, self.labels), plain(test), validation and plain(validation))

    def deal(self, folds: int, seed: int, *, copies_together: bool = False) -> "Partition":
        groups = fingerprints(self.texts) if copies_together else None
        assigned = assign_folds(self.truth, folds, seed, groups)
        if untested := int((assigned == NEVER_TESTED).sum()):
            warnings.warn(
                f"Every fold trains on {counted(untested, 'row')} of the rarest labels, which no "
                "fold can then score; add more rows of those labels.",
                DataWarning,
                stacklevel=3,
            )
        return Partition(self, assigned)


@dataclass(frozen=True, eq=False)
class Partition:
    rows: Rows
    assigned: np.ndarray  # the fold that tests each row

    def fold(self, number: int) -> Fold:
        def labelled(chosen: np.ndarray) -> Labelled:
            return list(compress(self.rows.texts, chosen)), list(compress(self.rows.labels, chosen))

        return Fold(labelled(self.assigned != number), labelled(self.assigned == number))

    def folds(self) -> list[Fold]:
        return [self.fold(number) for number in range(self.assigned.max() + 1)]


def stratified_folds(texts: Texts, labels: Labels, folds: int, seed: int) -> list[Fold]:
    return Rows.read(texts, labels).deal(folds, seed).folds()


def warn_of_crossing_copies(folds: list[Fold]) -> None:
    if repeated := sum(count_overlap(fold.train[0], fold.test[0]) for fold in folds):
        warnings.warn(
            f"{repeated:,} of the {sum(len(fold.test[0]) for fold in folds):,} rows have a copy "
            "among their fold's training rows, which flatters the scores; remove duplicates, "
            "unless new texts will repeat old ones as often.",
            DataWarning,
            stacklevel=3,
        )


def logging_apart(classifier: TextClassifier, name: str) -> TextClassifier:
    """A clone for any process to fit, with a TensorBoard folder of its own."""
    folder = classifier.tensorboard_dir and Path(classifier.tensorboard_dir).expanduser().absolute()
    return classifier.with_absolute_paths().set_params(tensorboard_dir=folder and folder / name)


def run_fold(
    classifier: TextClassifier,
    fold: Fold,
    run_dir: Path | None = None,
    *,
    probabilities: bool = False,
) -> FoldResult:
    """Fits a clone, so nothing learned elsewhere can reach it. A `run_dir` is resumed."""
    start, (texts, labels) = time.perf_counter(), fold.test
    with not_logging(tf.get_logger(), RETRACING):
        fitted = clone(classifier).fit(
            *fold.train, fold.validation, run_dir=run_dir, resume=bool(run_dir), **fold.extras
        )
        predictions, known = fitted.score_texts(texts), fitted.trained_.fingerprints
    scorer = SCORERS[predictions.task.name](predictions.task)
    scorer.add(predictions, list(texts), labels, are_among(list(texts), known))
    true = [scorer.named(as_list(row)) for row in labels]
    result = FoldResult(
        test=scorer.result(used_for_selection=False),
        best_epoch=fitted.best_epoch_,
        history=fitted.history_,
        seconds=time.perf_counter() - start,
        answers=Answers(true, list(map(scorer.named, given_labels(predictions)))),
        seed=fitted.seed_,
        classes=scorer.classes,
        probabilities=predictions.probabilities if probabilities else None,
    )
    del fitted
    free_memory()
    return result


def free_memory() -> None:
    keras.backend.clear_session(free_memory=False)
    gc.collect()

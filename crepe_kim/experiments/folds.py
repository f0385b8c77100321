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
from crepe_kim.datasets.copies import find_copies, have_copies, join_groups
from crepe_kim.datasets.files.cells import counted
from crepe_kim.errors import DataWarning, InputError
from crepe_kim.experiments.answers import Answers, as_list, given_labels
from crepe_kim.quiet import RETRACING, not_logging
from crepe_kim.reports.evaluation import SCORERS, Evaluation, Labels
from crepe_kim.runtime.texts import Texts, are_among, as_texts
from crepe_kim.training.splitting import NEVER_HELD, Column, one_for_each, split_rows
from crepe_kim.training.tasks import TrainableTask, labelled_rows, read_labels

Labelled = tuple[Sequence[str], Sequence[Any]]  # texts, and a label or a list of them for each


@dataclass(frozen=True)
class Fold:
    train: Labelled
    test: Labelled
    validation: Labelled | None = None
    unlabelled: Sequence[str] | None = None
    groups: Sequence[Any] | None = None  # of the training rows
    test_groups: np.ndarray | None = None

    @property
    def extras(self) -> dict[str, Any]:
        """Arguments of `fit` and `prepare` that a subclass need not know unless they are used."""
        extras = {"unlabelled": self.unlabelled, "groups": self.groups}
        return {name: value for name, value in extras.items() if value}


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
    groups: np.ndarray | None = None  # as they were given

    @classmethod
    def read(
        cls,
        texts: Texts,
        labels: Labels,
        *classifiers: TextClassifier,
        groups: Column | None = None,
    ) -> Self:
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
        groups = one_for_each("groups", groups, len(given))
        groups = None if groups is None else groups[positions]
        return cls(task, examples.texts, plain, truth, positions, others, groups)

    def against(self, test: tuple[Texts, Labels], validation: tuple[Texts, Labels] | None) -> Fold:
        """The one fold of rows that come with their own test rows."""

        def plain(pair: tuple[Texts, Labels]) -> Labelled:
            texts, labels = labelled_rows(self.task, *pair)
            return texts, list(labels)

        train, groups = (self.texts, self.labels), None if self.groups is None else [*self.groups]
        return Fold(train, plain(test), validation and plain(validation), groups=groups)

    def deal(self, folds: int, seed: int, *, group_copies: bool) -> "Partition":
        if folds < 2:
            raise InputError(f"folds cannot be {folds}; use two or more.")
        copies = find_copies(self.texts) if group_copies else np.arange(len(self.texts))
        groups = join_groups(copies, self.groups)
        assigned = split_rows(self.truth, groups, folds, seed)
        if untested := int((assigned == NEVER_HELD).sum()):
            warnings.warn(
                f"Every fold trains on {counted(untested, 'row')} of the rarest labels, which no "
                "fold can then score; add more rows of those labels.",
                DataWarning,
                stacklevel=3,
            )
        return Partition(self, assigned, groups)


@dataclass(frozen=True, eq=False)
class Partition:
    rows: Rows
    assigned: np.ndarray  # the fold that tests each row
    groups: np.ndarray

    def fold(self, number: int) -> Fold:
        def labelled(chosen: np.ndarray) -> Labelled:
            return list(compress(self.rows.texts, chosen)), list(compress(self.rows.labels, chosen))

        is_held, given = self.assigned == number, self.rows.groups
        groups = None if given is None else [*given[~is_held]]
        return Fold(labelled(~is_held), labelled(is_held), None, None, groups, self.groups[is_held])

    def folds(self) -> list[Fold]:
        return [self.fold(number) for number in range(self.assigned.max() + 1)]


def stratified_folds(texts: Texts, labels: Labels, folds: int, seed: int) -> list[Fold]:
    return Rows.read(texts, labels).deal(folds, seed, group_copies=False).folds()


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
    is_seen = are_among(list(texts), known)
    if classifier.group_copies:
        is_seen |= have_copies(texts, fold.train[0])
    scorer.add(predictions, list(texts), labels, is_seen, fold.test_groups)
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

"""A fold is some rows to train on and others to test on. One fit on it gives a `FoldResult`."""

import gc
import logging
import time
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import keras
import numpy as np
import tensorflow as tf
from scipy import sparse
from sklearn.base import clone

from crepe_kim.classifiers.base import TextClassifier
from crepe_kim.datasets.files import count_overlap
from crepe_kim.errors import DataWarning
from crepe_kim.experiments.answers import Answers, as_list, given_labels
from crepe_kim.quiet import RETRACING, not_logging
from crepe_kim.reports.evaluation import SCORERS, Evaluation, Labels
from crepe_kim.runtime.texts import Texts, are_among, as_texts, fingerprints
from crepe_kim.training.splitting import NEVER_TESTED, assign_folds
from crepe_kim.training.tasks import read_labels

log = logging.getLogger(__name__)

Labelled = tuple[Sequence[str], Sequence[Any]]  # texts, and a label or a list of them for each


@dataclass(frozen=True)
class Fold:
    train: Labelled
    test: Labelled
    validation: Labelled | None = None
    unlabelled: Sequence[str] | None = None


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
class Partition:
    """A user's rows, each with the fold that tests it."""

    texts: list[str]
    labels: list[Any]
    classes: np.ndarray
    truth: sparse.csr_array  # [rows, classes]
    positions: np.ndarray  # among the rows that were given, of which some may have had no label
    assigned: np.ndarray
    without_label: list[str]

    @classmethod
    def deal(
        cls, texts: Texts, labels: Labels, folds: int, seed: int, *, copies_together: bool = False
    ) -> Self:
        given = as_texts(texts)
        task, examples, positions = read_labels(given, labels)
        texts, targets = examples.texts, examples.targets
        if sparse.issparse(targets):
            truth = sparse.csr_array(targets)
        else:
            truth = sparse.csr_array((np.ones(len(texts)), (np.arange(len(texts)), targets)))
        assigned = assign_folds(
            truth, folds, seed, fingerprints(texts) if copies_together else None
        )
        if untested := int((assigned == NEVER_TESTED).sum()):
            warnings.warn(
                f"{untested:,} row(s) stay in every fold's training rows and are not scored, "
                "because no other fold has their label; add rows of the rarest labels.",
                DataWarning,
                stacklevel=3,
            )
        labels = list(task.labels_of(targets))
        others = [given[row] for row in np.setdiff1d(np.arange(len(given)), positions)]
        return cls(texts, labels, task.classes, truth, positions, assigned, others)

    def texts_to_teach(
        self, classifier: TextClassifier, unlabelled: Texts | None
    ) -> list[str] | None:
        """As in `fit`, a teacher also labels the rows that have no label."""
        own = [] if classifier.teacher is None else self.without_label
        return own + ([] if unlabelled is None else as_texts(unlabelled)) or None

    def fold(self, number: int) -> Fold:
        def labelled(chosen: np.ndarray) -> Labelled:
            rows = np.flatnonzero(chosen)
            return [self.texts[row] for row in rows], [self.labels[row] for row in rows]

        return Fold(labelled(self.assigned != number), labelled(self.assigned == number))

    def folds(self) -> list[Fold]:
        return [self.fold(number) for number in range(self.assigned.max() + 1)]


def stratified_folds(texts: Texts, labels: Labels, folds: int, seed: int) -> list[Fold]:
    return Partition.deal(texts, labels, folds, seed).folds()


def warn_of_crossing_copies(folds: list[Fold]) -> None:
    if repeated := sum(count_overlap(fold.train[0], fold.test[0]) for fold in folds):
        warnings.warn(
            f"{repeated:,} of the {sum(len(fold.test[0]) for fold in folds):,} rows have a copy "
            "among their fold's training rows, which flatters the scores; remove duplicates, "
            "unless new texts will repeat old ones as often.",
            DataWarning,
            stacklevel=3,
        )


def with_unlabelled(folds: list[Fold], unlabelled: Texts | None) -> list[Fold]:
    """Each fold gets the unlabelled texts that are not among its test texts."""
    if unlabelled is None:
        return folds
    texts, given = as_texts(unlabelled), []
    prints = fingerprints(texts)
    for fold in folds:
        others = np.flatnonzero(~np.isin(prints, fingerprints(fold.test[0])))
        given.append(replace(fold, unlabelled=[texts[row] for row in others]))
    if any(removed := [len(texts) - len(fold.unlabelled or ()) for fold in given]):
        each = f", fold by fold: {', '.join(map(str, removed))}" if len(folds) > 1 else ""
        log.info(f"Removed {sum(removed):,} test text(s) from the unlabelled ones{each}.")
    return given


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
            *fold.train,
            fold.validation,
            run_dir=run_dir,
            resume=run_dir is not None,
            unlabelled=fold.unlabelled,
        )
        predictions, seen = fitted.score_texts(texts), fitted.trained_.seen
    scorer = SCORERS[predictions.task.name](predictions.task)
    scorer.add(predictions, list(texts), labels, are_among(list(texts), seen))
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

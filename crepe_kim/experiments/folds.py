"""Folds of a user's rows. A fold is some rows to train on, and others to test on."""

import hashlib
import logging
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any, Self

import numpy as np
from scipy import sparse

from crepe_kim.classifiers.base import TextClassifier
from crepe_kim.datasets.benchmarks import Split
from crepe_kim.datasets.copies import find_copies, have_copies, join_groups
from crepe_kim.datasets.files.cells import counted
from crepe_kim.errors import DataWarning, InputError
from crepe_kim.reports.evaluation import Labels
from crepe_kim.runtime.texts import Texts, as_texts, fingerprints
from crepe_kim.training.labels import labelled_rows, read_labels
from crepe_kim.training.splitting import NEVER_HELD, Column, one_for_each, split_rows
from crepe_kim.training.tasks import TrainableTask

log = logging.getLogger(__name__)

Pair = tuple[Sequence[str], Sequence[Any]]  # texts, and a label or a list of them for each


@dataclass(frozen=True)
class Fold:
    """The arguments of one fit, and the rows that test it."""

    train: Pair
    test: Pair
    validation: Pair | None = None
    unlabelled: Sequence[str] | None = None
    groups: Sequence[Any] | None = None  # of the training rows
    test_groups: np.ndarray | None = None
    test_rows: np.ndarray | None = None  # their numbers among the labelled rows

    def checksums(self) -> list[Any]:
        """Return what tells this fold from others."""
        pairs = self.train, self.test, self.validation
        unlabelled = hashlib.sha256(fingerprints(self.unlabelled or ()).tobytes()).hexdigest()
        return [
            *(pair and Split(*map(list, pair)).checksum() for pair in pairs),
            unlabelled,
            self.groups,
        ]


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
        """Read the rows as the `classifiers` would."""
        given, out_of_scope = as_texts(texts), classifiers[0].out_of_scope if classifiers else None
        has_teacher = any(classifier.teacher is not None for classifier in classifiers)
        task, examples, positions = read_labels(given, labels, out_of_scope, warn=not has_teacher)
        truth = sparse.csr_array(task.members(examples.targets))
        others = [
            given[row] for row in np.setdiff1d(np.arange(len(given) * has_teacher), positions)
        ]
        plain = list(task.labels_of(examples.targets))
        groups = one_for_each("groups", groups, len(given))
        groups = None if groups is None else groups[positions]
        return cls(task, examples.texts, plain, truth, positions, others, groups)

    def against(self, test: tuple[Texts, Labels], validation: tuple[Texts, Labels] | None) -> Fold:
        """Return the one fold of rows that come with their own `test` and `validation` rows."""

        def plain(pair: tuple[Texts, Labels]) -> Pair:
            texts, labels = labelled_rows(self.task, *pair)
            return texts, list(labels)

        train, groups = (self.texts, self.labels), None if self.groups is None else [*self.groups]
        return Fold(train, plain(test), validation and plain(validation), groups=groups)

    def deal(self, folds: int, seed: int, *, group_copies: bool) -> dict[int, Fold]:
        """Return so many `folds` by number, and under `NEVER_HELD` one for the rows they leave."""
        if folds < 2:
            raise InputError(f"folds cannot be {folds}; use two or more.")
        copies = find_copies(self.texts) if group_copies else np.arange(len(self.texts))
        joined = join_groups(copies, self.groups)
        fold_of = split_rows(self.truth, joined, folds, seed)
        if untested := int((fold_of == NEVER_HELD).sum()):
            warnings.warn(
                f"Every fold trains on {counted(untested, 'row')} of the rarest labels, which no "
                "fold can then score; add more rows of those labels.",
                DataWarning,
                stacklevel=3,
            )

        def fold(is_held: np.ndarray) -> Fold:
            train, test = (
                ([*compress(self.texts, side)], [*compress(self.labels, side)])
                for side in (~is_held, is_held)
            )
            groups = None if self.groups is None else [*self.groups[~is_held]]
            return Fold(train, test, None, None, groups, joined[is_held], np.flatnonzero(is_held))

        return {int(number): fold(fold_of == number) for number in np.unique(fold_of)}

    def folds(self, folds: int, seed: int, *, group_copies: bool) -> list[Fold]:
        """Return the folds of `deal`, which test all rows but those of the rarest labels."""
        dealt = self.deal(folds, seed, group_copies=group_copies)
        return [dealt[number] for number in range(folds)]


def with_unlabelled(folds: list[Fold], *sources: Texts | None) -> list[Fold]:
    """Give each fold the unlabelled texts of the `sources` that are not among its test texts."""
    texts = [text for source in sources if source is not None for text in as_texts(source)]
    if not texts:
        return folds
    given = []
    for fold in folds:
        others = np.flatnonzero(~have_copies(texts, fold.test[0]))
        given.append(replace(fold, unlabelled=[texts[row] for row in others]))
    if any(removed := [len(texts) - len(fold.unlabelled or ()) for fold in given]):
        each = f", fold by fold: {', '.join(map(str, removed))}" if len(folds) > 1 else ""
        log.info(f"Removed {counted(sum(removed), 'test text')} from the unlabelled ones{each}.")
    return given

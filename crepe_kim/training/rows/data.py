"""The rows of a fit by their use, and the ways to hold some of them out."""

import logging
import warnings
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from crepe_kim.errors import DataWarning, InputError
from crepe_kim.models.seeds import Stream
from crepe_kim.runtime.texts import plain_spelling
from crepe_kim.training.rows import splitting
from crepe_kim.training.rows.table import Rows
from crepe_kim.training.rows.tasks import ClassTarget, ClassWeight, TrainableTask
from crepe_kim.training.settings import Settings
from crepe_kim.training.settings.cnn import Workload
from crepe_kim.wording import counted, listing

log = logging.getLogger(__name__)

INNER_FOLDS = 3
LEAST_PILE = 1_000  # unlabelled texts for word2vec, which must also outnumber the training rows
SMALL_FILE = 2_000  # rows to learn from, under which folds take the place of one holdout


@dataclass(frozen=True, eq=False, kw_only=True)
class TrainingData:
    """Selections of one table of rows. `read_rows` makes it, and `prepare_fit` readies it to fit.

    Attributes:
        task: What the labels ask of a model.
        train: The rows to learn from.
        validation: The rows that choose the epoch, the blend and the thresholds. There may be none.
        unlabelled: The texts that a teacher is to label, or word2vec to read.
        test: The rows that score the finished model. A fit never reads them.
        is_related_test_row: For each of those, whether a fit reads a relative of it.
        out_of_scope: The rows of no class, all of which help to choose the threshold.
        out_of_scope_ratio: How many of those to expect for each row that has a class.
        seed: Of the validation rows, and of all that is trained.
        validation_was_drawn: Whether the validation rows were drawn, not given apart.
        is_related_by_text: Whether copies and shared passages were looked for.
        suggested: Which of "validation" and "test" hold rows that `suggest` chose.
        text_columns: The columns that were joined, if the texts came as a frame.
    """

    task: TrainableTask
    train: Rows
    validation: Rows
    unlabelled: Rows
    test: Rows
    is_related_test_row: np.ndarray = field(default_factory=lambda: np.zeros(0, bool))
    out_of_scope: Rows
    out_of_scope_ratio: float = 0.0
    seed: int = 0
    validation_was_drawn: bool = False
    is_related_by_text: bool
    suggested: frozenset[str] = frozenset()
    text_columns: tuple[str, ...] = ()

    @property
    def texts_to_learn(self) -> list[str]:
        """The training texts, and then the unlabelled ones."""
        return self.train.texts + self.unlabelled.texts

    @property
    def held_out(self) -> Rows:
        """The validation rows, and then those out of scope."""
        return self.validation.concat(self.out_of_scope)

    @property
    def seen(self) -> Rows:
        """All rows that a fit reads."""
        return self.train.concat(self.held_out).concat(self.unlabelled)

    @property
    def is_ordered(self) -> bool:
        """Whether the rows have times, so that the latest are held out."""
        return self.train.times is not None

    def workload(self, settings: Settings) -> Workload:
        """Say what the parts learn from under the `settings`, whose teacher may label more rows."""
        rows = len(self.train)
        if settings.teacher is not None:
            rows += len(self.unlabelled)
        return Workload(rows, several_labels=not self.task.is_exclusive)

    def weighted(self, rows: Rows, class_weight: ClassWeight) -> Rows:
        """Return the `rows`, weighted by their classes as the training rows are."""
        return self.task.weighted(rows, self.task.class_weights(class_weight, self.train.targets))

    def class_targets(self, settings: Settings) -> list[ClassTarget]:
        """List the `settings`' targets. Recalls come first, and so have first claim on a text."""
        targets = []
        for measure in "recall", "precision":
            name = f"target_{measure}"
            shares = getattr(settings, name) or {}
            positions = self.task.named_by(name, shares)
            for position, share in zip(positions, shares.values(), strict=True):
                targets.append(ClassTarget(position, measure, share))
        return targets

    def held_rows_of(self, target: ClassTarget) -> float:
        """Count the validation rows of a `target`'s class, a text's copies as one."""
        rows = self.validation
        return float((rows.copy_weights @ self.task.members(rows.targets))[target.position])

    def with_test_share(self, share: float, seed: int) -> Self:
        """Move a `share` of the training rows to the test: the latest, or else whole groups."""
        if self.train.times is None:
            is_test = self._holdout(share, seed, Stream.TEST_ROWS)
        else:
            is_test = splitting.latest(self.train.times, share)
        if not is_test.any():
            raise InputError(
                "No class has a second row or group to hold out for the test; add rows."
            )
        data = self.with_test_rows(is_test)
        copies = is_test.sum() - len(data.test)
        beside = f", beside {copies:,} more that repeat them and are not scored" if copies else ""
        log.info(f"Held out {counted(len(data.test), 'row')} for the test{beside}.")
        return data

    def with_test_rows(self, is_test: np.ndarray) -> Self:
        """Move the training rows that the mask `is_test` selects to the test."""
        test = self.train.where(is_test)
        # The latest rows stand for the traffic as it comes. Others stand for new texts, and a
        # stock phrase is one new text, however often the file has it.
        if not self.is_ordered:
            test = test.take(np.unique(test.first_copies()))
        train = self.train.where(~is_test)
        is_related = test.have_relatives_in(train.concat(self.validation))
        data = replace(self, train=train, test=test, is_related_test_row=is_related)
        return data.drop_unlabelled_relatives(test, "test")

    def with_validation_share(self, share: float) -> Self:
        """Move a `share` of the training rows to validation: the latest, or else whole groups."""
        rows = self.train
        if rows.times is None:
            is_held = self._holdout(share, self.seed, Stream.VALIDATION_ROWS)
        else:  # a class that has just been added keeps rows to learn from
            is_eligible = splitting.later_halves(rows.times, self.task.strata(rows.targets))
            is_held = splitting.latest(rows.times, share, is_eligible)
        return replace(
            self._with_validation_rows(is_held), validation_was_drawn=bool(is_held.any())
        )

    def on_all_rows(self) -> Self:
        """Return the data with any validation rows that were drawn back among the training rows."""
        if not self.validation_was_drawn:
            return self
        train = self.train.concat(self.validation)
        return replace(self, train=train, validation=train.take([]), validation_was_drawn=False)

    def fold_numbers(self, folds: int, seed: int) -> np.ndarray:
        """Return the fold of each training row, or `NEVER_HELD` for one that no fold can spare."""
        if folds < 2:
            raise InputError(f"folds cannot be {folds}; use two or more.")
        targets = self.train.targets
        if self._splits_as_papers and self.task.counts(targets).min() >= folds:
            return splitting.shuffled_k_fold(targets, folds, seed)
        return splitting.k_fold(self.train, self.task.members(targets), folds, seed)

    def k_folds(self, folds: int, seed: int) -> list[Self]:
        """Return the data of so many `folds`, each of which tests on a part of the rows."""
        fold_of = self.fold_numbers(folds, seed)
        untested = int((fold_of == splitting.NEVER_HELD).sum())
        if untested:
            warnings.warn(
                f"Every fold trains on {counted(untested, 'row')} of the rarest labels, which no "
                "fold can then score; add more rows of those labels.",
                DataWarning,
                stacklevel=3,
            )
        return [self.with_test_rows(fold_of == fold) for fold in range(folds)]

    def inner_folds(self) -> list[Self]:
        """Return folds that each validate on a third of the training rows, or none if too few."""
        try:
            fold_of = self.fold_numbers(INNER_FOLDS, self.seed)
        except InputError:
            return []
        folds = []
        for fold in range(INNER_FOLDS):
            outside = self.out_of_scope.take(range(fold, len(self.out_of_scope), INNER_FOLDS))
            data = self._with_validation_rows(fold_of == fold)
            unlabelled = data.unlabelled.where(~data.unlabelled.have_relatives_in(data.validation))
            folds.append(replace(data, unlabelled=unlabelled, out_of_scope=outside))
        return folds

    def drop_unlabelled_relatives(self, rows: Rows, use: str) -> Self:
        """Drop the unlabelled texts that would leak held-out `rows`, whose `use` the log names."""
        is_related = self.unlabelled.have_relatives_in(rows)
        if self.unlabelled and not self.is_related_by_text:
            spellings = set(map(plain_spelling, rows.texts))
            is_related |= [plain_spelling(text) in spellings for text in self.unlabelled.texts]
        return self.drop_unlabelled(is_related, f"related to the {use} rows")

    def drop_unlabelled(self, is_dropped: np.ndarray, reason: str) -> Self:
        """Drop the unlabelled texts that the mask `is_dropped` selects, and log the `reason`."""
        if not is_dropped.any():
            return self
        log.info(f"Removed {counted(int(is_dropped.sum()), 'unlabelled text')} {reason}.")
        return replace(self, unlabelled=self.unlabelled.where(~is_dropped))

    def without_small_pile(self, settings: Settings) -> Self:
        """Leave the unlabelled texts out, with a warning, if they are too few for word2vec."""
        least = max(LEAST_PILE, len(self.train))
        if settings.teacher is not None or not 0 < len(self.unlabelled) < least:
            return self
        warnings.warn(
            f"Left out {counted(len(self.unlabelled), 'row')} with no label. Without a teacher, "
            f"unlabelled texts are used only if there are {least:,} or more.",
            DataWarning,
            stacklevel=2,
        )
        return replace(self, unlabelled=self.unlabelled.take([]))

    def identity(self) -> dict[str, Any]:
        """Return what tells the rows of this fit from others, for the identity of a run."""
        return {
            "random_state": self.seed,
            "labels": self.task.classes.tolist(),
            "training rows": self.train.checksum(),
            "validation rows": self.held_out.checksum(),
            "unlabelled texts": self.unlabelled.checksum(),
        }

    @property
    def _splits_as_papers(self) -> bool:
        """Whether each row has one class, and no row is related to another."""
        if self.is_related_by_text or self.train.groups is not None:
            return False
        return self.task.is_exclusive and bool((self.train.targets >= 0).all())

    def _with_validation_rows(self, is_held: np.ndarray) -> Self:
        return replace(self, train=self.train.where(~is_held), validation=self.train.where(is_held))

    def _holdout(self, share: float, seed: int, stream: Stream) -> np.ndarray:
        """Return whether each training row is held out, and warn of a class that cannot be."""
        labels = self.task.members(self.train.targets)
        if self._splits_as_papers:
            is_held = splitting.shuffled_holdout(self.train.targets, share, seed)
        else:
            is_held = splitting.holdout(self.train, labels, share, seed, stream)
        is_unscored = (labels[is_held].getnnz(axis=0) == 0) & (labels.getnnz(axis=0) > 0)
        if is_unscored.any() and self.task.is_exclusive:
            warnings.warn(
                "A class with a single row, or too few groups, is trained on, but not scored: "
                f"{listing(self.task.classes[is_unscored].tolist())}.",
                DataWarning,
                stacklevel=2,
            )
        return is_held

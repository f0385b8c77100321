"""A user's rows, split for training."""

import logging
import warnings
from dataclasses import dataclass, field, replace
from itertools import compress
from typing import Any, Self

import numpy as np

from crepe_kim.datasets.copies import find_copies, have_copies, join_groups
from crepe_kim.datasets.files.cells import counted, listing
from crepe_kim.errors import DataWarning, InputError
from crepe_kim.runtime.texts import Texts, are_among, as_texts, fingerprints
from crepe_kim.training.examples import Examples, checksum_of
from crepe_kim.training.splitting import Column, one_for_each, split_rows, time_order
from crepe_kim.training.tasks import Labels, TrainableTask, labelled_rows, read_labels
from crepe_kim.training.tasks.base import ClassWeight

log = logging.getLogger(__name__)

SMALL_FILE = 2_000  # training rows


@dataclass(frozen=True)
class TrainingData:
    """The rows of a fit, by their use. A classifier's `prepare` makes it.

    Attributes:
        task: What the labels ask of a model.
        train: The rows to learn from.
        validation: The rows that choose the epoch, the parts' weights and the thresholds.
        held_out_of_training: Whether those were drawn from the training rows, or given apart.
        seed: Of the split, and of all that is trained on it.
        out_of_scope: The rows of no class, all of which help to choose the threshold.
        out_of_scope_ratio: How many of those to expect for each row that has a class.
        unlabelled: The texts that a teacher is to label.
        unlabelled_kinship: Their copies and groups, numbered along with the other rows'.
        is_ordered: Whether the validation rows are the latest, so that folds would mislead.
    """

    task: TrainableTask
    train: Examples
    validation: Examples | None
    held_out_of_training: bool = False
    seed: int = 0
    out_of_scope: Examples | None = None
    out_of_scope_ratio: float = 0.0
    unlabelled: list[str] = field(default_factory=list)
    unlabelled_kinship: np.ndarray | None = None
    is_ordered: bool = False

    @classmethod
    def split(
        cls,
        texts: Texts,
        labels: Labels,
        *,
        validation_data: tuple[Texts, Labels] | None,
        validation_fraction: float,
        seed: int,
        weights: Any = None,
        out_of_scope: Any = None,
        unlabelled: Texts | None = None,
        groups: Column | None = None,
        times: Column | None = None,
        group_copies: bool = True,
    ) -> Self:
        """Where `unlabelled` is given, even if empty, the rows that have no label join it."""
        if not (texts := as_texts(texts)):
            raise InputError("There are no rows; give some texts and their labels.")
        groups = one_for_each("groups", groups, len(texts))
        order = time_order(one_for_each("times", times, len(texts)))
        task, examples, used = read_labels(
            texts, labels, out_of_scope, weights, keeps_unlabelled=unlabelled is not None
        )
        given = examples.take(used[:0])
        if validation_data is not None:
            given = _given_validation(task, validation_data)
        spare, extra = used[:0], []
        if unlabelled is not None:
            is_wanted = np.ones(len(texts), bool) if weights is None else np.asarray(weights) > 0
            spare = np.setdiff1d(np.flatnonzero(np.broadcast_to(is_wanted, len(texts))), used)
            extra = [texts[row] for row in spare] + as_texts(unlabelled)

        everything = examples.texts + extra + given.texts
        copies = find_copies(everything) if group_copies else np.arange(len(everything))
        ends = np.cumsum([len(used), len(extra)])
        if groups is not None:
            groups = [*groups[used], *groups[spare], *[None] * (ends[1] - len(used) - len(spare))]
        joined = join_groups(copies[: ends[1]], groups)
        joined = np.append(joined, joined.max() + 1 + copies[ends[1] :])
        kinship = np.split(np.column_stack([copies, joined]), ends)
        examples, given = replace(examples, kinship=kinship[0]), replace(given, kinship=kinship[2])

        train, outside = _by_scope(task, examples)
        ratio, validation, is_drawn = len(outside.texts) / len(train.texts), None, False
        if validation_data is not None:
            validation, more = _by_scope(task, _without_copies(given, examples))
            if not validation.texts:
                raise InputError(
                    "There are no rows in validation_data that the training rows lack; give "
                    "some, or None."
                )
            if more.texts:
                ratio, outside = len(more.texts) / len(validation.texts), outside.followed_by(more)
        elif validation_fraction:
            order = None if order is None else order[used][task.rows_in_scope(examples.targets)]
            is_held = hold_out(task, train, validation_fraction, seed, order)
            if is_drawn := bool(is_held.any()):
                validation = train.take(np.flatnonzero(is_held))
                train = train.take(np.flatnonzero(~is_held))
        if out_of_scope is not None and not outside.texts:
            message = (
                f"No training or validation row has the out-of-scope label {out_of_scope!r}; "
                f"the classes are {listing(task.classes.tolist())}."
            )
            warnings.warn(message, DataWarning, stacklevel=2)
        if outside.texts and validation is None:
            raise InputError(
                "Out-of-scope rows choose a threshold beside validation rows, and there are none; "
                "set validation_fraction, or give validation rows."
            )
        data = cls(
            task, train, validation, is_drawn, seed, outside if outside.texts else None, ratio
        )
        if len(spare):
            log.info(f"The teacher will label {counted(len(spare), 'row')} with no label.")
        return replace(data, is_ordered=order is not None)._with_unlabelled(extra, kinship[1])

    @property
    def classes(self) -> np.ndarray:
        return self.task.classes

    @property
    def is_small(self) -> bool:
        return len(self.train.texts) < SMALL_FILE

    @property
    def texts_to_learn(self) -> list[str]:
        return self.train.texts + self.unlabelled

    @property
    def groups_to_learn(self) -> np.ndarray:
        if not self.unlabelled or self.unlabelled_kinship is None:
            return self.train.groups
        return np.append(self.train.groups, self.unlabelled_kinship[:, 1])

    @property
    def held_out(self) -> Examples:
        """The validation rows, then those out of scope. There may be none."""
        held = self.validation or self.train.take(np.arange(0))
        return held.followed_by(self.out_of_scope) if self.out_of_scope else held

    @property
    def majority_share(self) -> float:
        """Of the rows on which epochs are judged."""
        return self.task.majority_share((self.validation or self.train).targets)

    def texts_by_use(self) -> dict[str, list[str]]:
        uses = {"validation": self.held_out.texts, "unlabelled": self.unlabelled}
        return {"training": self.train.texts} | {use: own for use, own in uses.items() if own}

    def class_weights(self, class_weight: ClassWeight) -> np.ndarray | None:
        return self.task.class_weights(class_weight, self.train.targets)

    def weighted(self, examples: Examples, class_weight: ClassWeight) -> Examples:
        return self.task.weighted(examples, self.class_weights(class_weight))

    def in_proportion(self, examples: Examples) -> Examples:
        """Weigh rows so that copies count once, and those out of scope for at most their share."""
        inside, weights = self.task.rows_in_scope(examples.targets), np.ones(len(examples.texts))
        if outside := len(weights) - len(inside):
            weights *= min(self.out_of_scope_ratio * len(inside) / outside, 1)
            weights[inside] = 1
        return replace(examples, weights=weights * examples.shares)

    def rows_to_score(self) -> np.ndarray:
        """Positions in `held_out`, with no more rows out of scope than their share."""
        inside, outside = (
            len(own.texts) if own else 0 for own in (self.validation, self.out_of_scope)
        )
        share = min(max(round(self.out_of_scope_ratio * inside), 1), outside)
        # Those that came with the validation rows stand last.
        drawn = (
            np.linspace(0, outside - 1, share, dtype=int)
            if self.held_out_of_training
            else np.arange(outside - share, outside)
        )
        return np.concatenate([np.arange(inside), inside + drawn])

    def on_all_rows(self) -> Self:
        """With the validation rows among the training rows."""
        train = self.train.followed_by(self.validation) if self.validation else self.train
        return replace(self, train=train, validation=None, held_out_of_training=False)

    def with_taught(self, taught: Examples) -> Self:
        taught = replace(taught, kinship=self.unlabelled_kinship)
        if (
            self.train.weights is not None
        ):  # or else their scale would decide what true rows count for
            taught = replace(taught, weights=np.full(len(taught.texts), self.train.weights.mean()))
        return replace(self, train=self.train.followed_by(taught), unlabelled=[])

    def identity(self) -> dict[str, Any]:
        return {
            "random_state": self.seed,
            "labels": self.classes.tolist(),
            "training rows": self.train.checksum(),
            "groups": checksum_of([], self.groups_to_learn.astype("<i8").tobytes()),
            "validation rows": self.validation and self.held_out.checksum(),
            "unlabelled texts": checksum_of(self.unlabelled) if self.unlabelled else None,
        }

    def _with_unlabelled(self, texts: list[str], kinship: np.ndarray) -> Self:
        """A text with a true label gets no second one, and a held-out text is never learned."""
        if not texts:
            return self
        reasons = {
            "with no word": np.array([not text.strip() for text in texts]),
            "that the validation rows hold too": np.isin(kinship[:, 1], self.held_out.groups)
            | np.isin(kinship[:, 0], self.held_out.copies),
            "that the training rows hold too": are_among(
                texts, np.sort(fingerprints(self.train.texts))
            ),
        }
        kept = np.ones(len(texts), bool)
        for reason, applies in reasons.items():
            if removed := int((kept & applies).sum()):
                log.info(f"Removed {counted(removed, 'unlabelled text')} {reason}.")
            kept &= ~applies
        return replace(self, unlabelled=[*compress(texts, kept)], unlabelled_kinship=kinship[kept])


def without(unlabelled: list[str], texts: list[str], use: str) -> list[str]:
    """The unlabelled texts that have no copy among `texts`. Says how many have."""
    is_shared = have_copies(unlabelled, texts)
    if shared := int(is_shared.sum()):
        log.info(f"Removed {counted(shared, 'unlabelled text')} that the {use} rows hold too.")
    return [*compress(unlabelled, ~is_shared)]


def draw_test_rows(
    texts: list[str],
    labels: Labels,
    share: float,
    seed: int,
    groups: Column | None,
    times: Column | None,
) -> np.ndarray:
    """Return whether each of the labelled rows is among the `share` that is to test a model."""
    task, rows, positions = read_labels(texts, labels)
    copies, is_test = find_copies(texts), np.zeros(len(texts), bool)
    kinship = np.column_stack([copies, join_groups(copies, groups)])[positions]
    order = None if times is None else np.asarray(times)[positions]
    is_test[positions] = hold_out(task, replace(rows, kinship=kinship), share, seed, order)
    return is_test


def hold_out(
    task: TrainableTask, rows: Examples, share: float, seed: int, order: np.ndarray | None = None
) -> np.ndarray:
    """Return whether each of the `rows` is held out, and warn of a class that cannot be."""
    labels = task.members(rows.targets)
    is_held = split_rows(labels, rows.groups, share, seed, order) == 0
    is_unscored = labels[is_held].getnnz(axis=0) < (labels.getnnz(axis=0) > 0)
    if is_unscored.any() and task.answer_key == "label":
        message = (
            "A class with a single row or group, or none among the latest, is trained on, but "
            f"not scored: {listing(task.classes[is_unscored].tolist())}."
        )
        warnings.warn(message, DataWarning, stacklevel=2)
    return is_held


def _without_copies(validation: Examples, train: Examples) -> Examples:
    has_copy = np.isin(validation.copies, train.copies)
    if has_copy.any():
        warnings.warn(
            f"{has_copy.sum():,} of the {len(has_copy):,} validation rows have a copy or a "
            "near-copy among the training rows; only the others choose anything or are scored.",
            DataWarning,
            stacklevel=2,
        )
    return validation.take(np.flatnonzero(~has_copy))


def _given_validation(task: TrainableTask, validation_data: Any) -> Examples:
    if not isinstance(validation_data, tuple | list) or len(validation_data) != 2:
        raise InputError("validation_data must be a pair; pass (texts, labels).")
    texts, labels = labelled_rows(task, *validation_data)
    return Examples(texts, task.targets_of(labels))


def _by_scope(task: TrainableTask, examples: Examples) -> tuple[Examples, Examples]:
    inside = task.rows_in_scope(examples.targets)
    outside = np.setdiff1d(np.arange(len(examples.texts)), inside)
    return examples.take(inside) if len(outside) else examples, examples.take(outside)

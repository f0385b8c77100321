"""A user's rows, split for training."""

import logging
import warnings
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from crepe_kim.datasets.files.cells import counted, listing
from crepe_kim.errors import DataWarning, InputError
from crepe_kim.runtime.texts import Texts, are_among, as_texts, fingerprints
from crepe_kim.training.examples import Examples, checksum_of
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
    """

    task: TrainableTask
    train: Examples
    validation: Examples | None
    held_out_of_training: bool = False
    seed: int = 0
    out_of_scope: Examples | None = None
    out_of_scope_ratio: float = 0.0
    unlabelled: list[str] = field(default_factory=list)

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
    ) -> Self:
        """Where `unlabelled` is given, even if empty, the rows that have no label join it."""
        if not (texts := as_texts(texts)):
            raise InputError("There are no rows; give some texts and their labels.")
        task, examples, used = read_labels(
            texts, labels, out_of_scope, weights, keeps_unlabelled=unlabelled is not None
        )
        train, outside = _by_scope(task, examples)
        ratio, validation, is_drawn = len(outside.texts) / len(train.texts), None, False
        if validation_data is not None:
            validation, more = _by_scope(task, _given_validation(task, validation_data))
            if not validation.texts:
                raise InputError("There are no rows in validation_data; give some, or None.")
            if more.texts:
                ratio, outside = len(more.texts) / len(validation.texts), outside.followed_by(more)
        elif validation_fraction:
            kept, held = task.hold_out(train.targets, validation_fraction, seed)
            if is_drawn := len(held) > 0:
                train, validation = train.take(kept), train.take(held)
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
        if unlabelled is None:
            return data
        is_wanted = np.ones(len(texts), bool) if weights is None else np.asarray(weights) > 0
        spare = np.setdiff1d(np.flatnonzero(np.broadcast_to(is_wanted, len(texts))), used)
        return data._with_unlabelled([texts[row] for row in spare], as_texts(unlabelled))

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
        """Weighted so that the rows out of scope count for no more than their share."""
        inside, weights = self.task.rows_in_scope(examples.targets), np.ones(len(examples.texts))
        if outside := len(weights) - len(inside):
            weights *= min(self.out_of_scope_ratio * len(inside) / outside, 1)
            weights[inside] = 1
            return replace(examples, weights=weights)
        return examples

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
            "validation rows": self.validation and self.held_out.checksum(),
            "unlabelled texts": checksum_of(self.unlabelled) if self.unlabelled else None,
        }

    def _with_unlabelled(self, own: list[str], given: list[str]) -> Self:
        """A text with a true label gets no second one, and a held-out text is never learned."""
        texts = [text for text in own + given if text.strip()]
        if own:
            log.info(f"The teacher will label {counted(len(own), 'row')} with no label.")
        if blank := len(own + given) - len(texts):
            log.info(f"Left out {counted(blank, 'blank unlabelled text')}.")
        for use, rows in {"validation": self.held_out, "training": self.train}.items():
            texts = without(texts, rows.texts, use)
        return replace(self, unlabelled=texts)


def without(unlabelled: list[str], texts: list[str], use: str) -> list[str]:
    """The unlabelled texts that are not among `texts`. Says how many are."""
    is_shared = are_among(unlabelled, np.sort(fingerprints(texts)))
    if shared := int(is_shared.sum()):
        log.info(f"Removed {counted(shared, 'unlabelled text')} that the {use} rows hold too.")
    return [text for text, drop in zip(unlabelled, is_shared, strict=True) if not drop]


def _given_validation(task: TrainableTask, validation_data: Any) -> Examples:
    if not isinstance(validation_data, tuple | list) or len(validation_data) != 2:
        raise InputError("validation_data must be a pair; pass (texts, labels).")
    texts, labels = labelled_rows(task, *validation_data)
    return Examples(texts, task.targets_of(labels))


def _by_scope(task: TrainableTask, examples: Examples) -> tuple[Examples, Examples]:
    inside = task.rows_in_scope(examples.targets)
    outside = np.setdiff1d(np.arange(len(examples.texts)), inside)
    return examples.take(inside) if len(outside) else examples, examples.take(outside)

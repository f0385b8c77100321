"""A user's rows, split for training."""

import logging
import secrets
import warnings
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any, Self

import numpy as np

from crepe_kim.datasets.copies import find_copies, have_copies, join_groups
from crepe_kim.datasets.files.cells import counted, listing
from crepe_kim.errors import DataWarning, InputError
from crepe_kim.quiet import silenced
from crepe_kim.runtime.rules import MASKS
from crepe_kim.runtime.texts import Texts, are_among, as_texts, fingerprints
from crepe_kim.runtime.tokens import compile_steps
from crepe_kim.training.declaration import builtin
from crepe_kim.training.examples import Examples
from crepe_kim.training.labels import labelled_rows, read_labels
from crepe_kim.training.settings import Settings
from crepe_kim.training.splitting import Column, one_for_each, split_rows, time_order
from crepe_kim.training.tasks import ClassWeight, Labels, TrainableTask
from crepe_kim.training.teachers.model_files import NEEDS_TEACHER
from crepe_kim.training.thresholds import ClassTarget

log = logging.getLogger(__name__)

FOLDS = 3
SMALL_FILE = 2_000  # rows to learn from
FEW_MISTAKES = 10  # where a target allows a holdout fewer, its promise needs too wide a margin


@dataclass(frozen=True, eq=False)
class TrainingData:
    """The rows of a fit, by their use.

    Attributes:
        task: What the labels ask of a model.
        seed: Of the split, and of all that is trained on it.
        train: The rows to learn from.
        validation: The rows that choose the epoch, the blend and the thresholds. There may be none.
        out_of_scope: The rows of no class, all of which help to choose the threshold.
        out_of_scope_ratio: How many of those to expect for each row that has a class.
        unlabelled: The texts that a teacher is to label. Their targets mean nothing.
        is_drawn: Whether the validation rows were drawn from the training rows, not given apart.
        is_ordered: Whether they are the latest rows, so that folds would mislead.
    """

    task: TrainableTask
    seed: int
    train: Examples
    validation: Examples
    out_of_scope: Examples
    out_of_scope_ratio: float
    unlabelled: Examples
    is_drawn: bool
    is_ordered: bool

    @property
    def texts_to_learn(self) -> list[str]:
        """The training texts, and then the unlabelled ones."""
        return self.train.texts + self.unlabelled.texts

    @property
    def held_out(self) -> Examples:
        """The validation rows, and then those out of scope."""
        return self.validation.followed_by(self.out_of_scope)

    def weighted(self, rows: Examples, class_weight: ClassWeight) -> Examples:
        """Return the `rows`, weighted by their classes as the training rows are."""
        return self.task.weighted(rows, self.task.class_weights(class_weight, self.train.targets))

    def class_targets(self, settings: Settings) -> list[ClassTarget]:
        """List the `settings`' targets. Recalls come first, and so have first claim on a text."""
        targets: list[ClassTarget] = []
        for measure in "recall", "precision":
            shares = getattr(settings, name := f"target_{measure}") or {}
            pairs = zip(self.task.named_by(name, shares), shares.values(), strict=True)
            targets += (ClassTarget(position, measure, share) for position, share in pairs)
        return targets

    def held_rows_of(self, target: ClassTarget) -> float:
        """Count the validation rows of a `target`'s class, a text's copies as one."""
        rows = self.validation
        return float((rows.shares @ self.task.members(rows.targets))[target.position])

    def on_all_rows(self) -> Self:
        """Return the data with any validation rows that were drawn back among the training rows."""
        if not self.is_drawn:
            return self
        train, none = self.train.followed_by(self.validation), self.validation.take([])
        return replace(self, train=train, validation=none, is_drawn=False)

    def folds(self) -> list[Self]:
        """Deal the training rows into three folds, or return none if they are too few."""
        rows, outside = self.train, np.arange(len(self.out_of_scope))
        try:
            fold_of = split_rows(self.task.members(rows.targets), rows.groups, FOLDS, self.seed)
        except InputError:
            return []
        return [
            replace(
                self,
                train=rows.take(np.flatnonzero(fold_of != fold)),
                validation=rows.take(np.flatnonzero(fold_of == fold)),
                out_of_scope=self.out_of_scope.take(outside[fold::FOLDS]),
            )
            for fold in range(FOLDS)
        ]

    def identity(self) -> dict[str, Any]:
        """Return what tells these rows from others, for the identity of a run."""
        return {
            "random_state": self.seed,
            "labels": self.task.classes.tolist(),
            "training rows": self.train.checksum(),
            "validation rows": self.held_out.checksum(),
            "unlabelled texts": self.unlabelled.checksum(),
        }


def prepare_data(
    settings: Settings,
    texts: Texts,
    labels: Labels,
    validation_data: tuple[Texts, Labels] | None = None,
    *,
    unlabelled: Texts | None = None,
    sample_weight: Any = None,
    groups: Column | None = None,
    times: Column | None = None,
) -> TrainingData:
    """Check, number and split the rows that a classifier's `fit` takes, under its `settings`."""
    settings.check_settings()
    seed = secrets.randbits(31) if settings.random_state is None else settings.random_state
    seed = int(seed.randint(2**31 - 1) if isinstance(seed, np.random.RandomState) else seed)
    texts, extra = as_texts(texts), [] if unlabelled is None else as_texts(unlabelled)
    has_teacher, no_class = settings.teacher is not None, builtin(settings.out_of_scope)
    if not texts:
        raise InputError("There are no rows; give some texts and their labels.")
    if extra and not has_teacher:
        raise InputError(NEEDS_TEACHER)
    if vars(settings).get("tokenizer") == "masked":
        _check_masking(texts)
    groups = one_for_each("groups", groups, len(texts))
    order = time_order(one_for_each("times", times, len(texts)))
    task, rows, used = read_labels(texts, labels, no_class, sample_weight, warn=not has_teacher)
    given = rows.take([]) if validation_data is None else _given_rows(task, validation_data)

    weights = np.broadcast_to(1 if sample_weight is None else sample_weight, len(texts))
    if len(spare := np.setdiff1d(np.flatnonzero(weights * has_teacher), used)):
        log.info(f"The teacher will label {counted(len(spare), 'row')} with no label.")
    if groups is not None:
        groups = [*groups[used], *groups[spare], *[None] * len(extra)]
    extra = [texts[row] for row in spare] + extra
    others = Examples(extra, np.zeros(len(extra), np.int32))
    rows, others, given = _with_kinship(rows, others, given, groups, settings.group_copies)

    train, outside = _by_scope(task, rows)
    validation, more_outside = _by_scope(task, _without_copies(given, rows))
    ratio = len(more_outside) / len(validation or train) or len(outside) / len(train)
    outside = outside.take(np.random.default_rng(seed).permutation(len(outside)))
    if validation_data is None and settings.validation_fraction:
        order = None if order is None else order[used][task.rows_in_scope(rows.targets)]
        is_held = _hold_out(task, train, settings.validation_fraction, seed, order)
        train, validation = (train.take(np.flatnonzero(side)) for side in (~is_held, is_held))
    elif validation_data is not None and not validation:
        raise InputError("validation_data has no rows that training lacks; give some, or None.")
    data = TrainingData(
        task.with_min_confidence(settings.min_confidence or 0),
        seed,
        train,
        validation,
        outside.followed_by(more_outside),
        ratio,
        others,
        is_drawn=validation_data is None and bool(validation),
        is_ordered=order is not None,
    )
    _check_thresholds(settings, data)
    if teacher := settings.open_teacher():
        teacher.check_coverage(data.texts_to_learn)
    return _without_known_texts(data)


def even_sample(texts: list[str]) -> list[str]:
    """Return under a thousand of the `texts`, evenly spaced, for a quick check."""
    return texts[:: len(texts) // 999 + 1]


def _check_masking(texts: list[str]) -> None:
    """Refuse `texts` that are mostly addresses and long numbers, which would all be read alike."""
    sample = [text[:1_000] for text in even_sample(texts)]
    hide = compile_steps([step | {"with": ""} for step in MASKS])
    if sum(2 * len(hide(text)) < len(text) for text in sample) > len(sample) / 2:
        raise InputError(
            "Most texts are mainly e-mail addresses or long numbers, which are hidden by default; "
            "set tokenizer=normalized to learn from them. The model may then reveal them."
        )


def without(unlabelled: list[str], texts: list[str], use: str) -> list[str]:
    """Return the `unlabelled` texts with no copy among the `texts`, whose `use` the log names."""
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
    with silenced():  # the fit says the same of its own rows
        copies, is_test = find_copies(texts), np.zeros(len(texts), bool)
        kinship = np.column_stack([copies, join_groups(copies, groups)])[positions]
    order = None if times is None else np.asarray(times)[positions]
    is_test[positions] = _hold_out(task, replace(rows, kinship=kinship), share, seed, order)
    return is_test


def _hold_out(
    task: TrainableTask, rows: Examples, share: float, seed: int, order: np.ndarray | None = None
) -> np.ndarray:
    """Return whether each of the `rows` is held out, and warn of a class that cannot be."""
    labels = task.members(rows.targets)
    is_held = split_rows(labels, rows.groups, share, seed, order) == 0
    is_unscored = labels[is_held].getnnz(axis=0) < (labels.getnnz(axis=0) > 0)
    if is_unscored.any() and task.is_exclusive:
        message = (
            "A class with a single row or group, or none among the latest, is trained on, but "
            f"not scored: {listing(task.classes[is_unscored].tolist())}."
        )
        warnings.warn(message, DataWarning, stacklevel=2)
    return is_held


def _with_kinship(
    rows: Examples, unlabelled: Examples, given: Examples, groups: Column | None, find: bool
) -> list[Examples]:
    """Number the copies and groups of all three together. The `given` rows join no group."""
    texts = rows.texts + unlabelled.texts + given.texts
    copies, learned = find_copies(texts) if find else np.arange(len(texts)), len(texts) - len(given)
    joined = join_groups(copies[:learned], groups)
    joined = np.append(joined, joined.max() + 1 + copies[learned:])
    kinships = np.split(np.column_stack([copies, joined]), [len(rows), learned])
    pairs = zip((rows, unlabelled, given), kinships, strict=True)
    return [replace(examples, kinship=kinship) for examples, kinship in pairs]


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


def _without_known_texts(data: TrainingData) -> TrainingData:
    """Drop unlabelled texts that have a true label already, or that would leak a held-out row."""
    rows, held = data.unlabelled, data.held_out
    if not rows:
        return data
    is_held = np.isin(rows.groups, held.groups) | np.isin(rows.copies, held.copies)
    is_labelled = are_among(rows.texts, np.sort(fingerprints(data.train.texts)))
    reasons = {
        "with no word": np.array([not text.strip() for text in rows.texts]),
        "that the validation rows hold too": is_held,
        "that the training rows hold too": is_labelled,
    }
    kept = np.ones(len(rows), bool)
    for reason, applies in reasons.items():
        if removed := int((kept & applies).sum()):
            log.info(f"Removed {counted(removed, 'unlabelled text')} {reason}.")
        kept &= ~applies
    return replace(data, unlabelled=rows.take(np.flatnonzero(kept)))


def _check_thresholds(settings: Settings, data: TrainingData) -> None:
    if settings.out_of_scope is not None and not data.out_of_scope:
        message = (
            f"No training or validation row has the out-of-scope label {settings.out_of_scope!r}; "
            f"the classes are {listing(data.task.classes.tolist())}."
        )
        warnings.warn(message, DataWarning, stacklevel=2)
    if settings.target_accuracy and not data.task.is_exclusive:
        raise InputError(
            "target_accuracy (--target-accuracy) needs one label for each text, and these "
            "have several; use min_confidence (--min-confidence) for fewer, surer labels."
        )
    targets = data.class_targets(settings)
    most = len(data.task.classes) - data.task.is_exclusive
    if not len(targets) == len({target.position for target in targets}) <= most:
        raise InputError(
            "A class has one threshold, and some class must take the texts that reach none; give "
            "a class a target precision or a target recall, not both, and leave one class without."
        )
    if (settings.target_accuracy or targets or data.out_of_scope) and not data.validation:
        raise InputError(
            "A threshold for a target or for out_of_scope is chosen on validation rows, and "
            "there are none; set validation_fraction, or give validation rows."
        )
    if absent := [target.position for target in targets if not data.held_rows_of(target)]:
        raise InputError(
            f"No validation row has the label {listing(data.task.classes[absent].tolist())}, so "
            "no threshold can be chosen for its target; add rows that have it."
        )


def _given_rows(task: TrainableTask, validation_data: Any) -> Examples:
    if not isinstance(validation_data, tuple | list) or len(validation_data) != 2:
        raise InputError("validation_data must be a pair; pass (texts, labels).")
    texts, labels = labelled_rows(task, *validation_data)
    return Examples(texts, task.targets_of(labels))


def _by_scope(task: TrainableTask, examples: Examples) -> tuple[Examples, Examples]:
    inside = task.rows_in_scope(examples.targets)
    outside = np.setdiff1d(np.arange(len(examples)), inside)
    return examples.take(inside) if len(outside) else examples, examples.take(outside)

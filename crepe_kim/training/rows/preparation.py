"""Readying rows for one fit: its classes, its copies, its validation rows and their checks."""

import logging
import secrets
import warnings
from dataclasses import replace

import numpy as np

from crepe_kim.errors import DataWarning, InputError
from crepe_kim.runtime.masks import MASKS
from crepe_kim.runtime.texts import plain_spelling
from crepe_kim.runtime.tokens import compile_steps
from crepe_kim.training.rows.data import TrainingData
from crepe_kim.training.rows.reading import with_relations
from crepe_kim.training.rows.table import Rows
from crepe_kim.training.rows.tasks import TrainableTask
from crepe_kim.training.settings import Settings
from crepe_kim.training.settings.declaration import builtin
from crepe_kim.wording import listing

log = logging.getLogger(__name__)

COMMON_CLASS = 0.05  # as a share of the training rows


def prepare_fit(settings: Settings, data: TrainingData) -> TrainingData:
    """Return the `data` as a fit under these `settings` uses it, or raise if it cannot."""
    settings.check_settings()
    if vars(settings).get("tokenizer") == "masked":
        _check_masking(data.train.texts)
    # The rows may have been read for several classifiers, whose settings differ.
    if not settings.uses_unlabelled:
        data = replace(data, unlabelled=data.unlabelled.take([]))
    if settings.group_copies != data.is_related_by_text:
        data = with_relations(data, by_text=bool(settings.group_copies))

    is_given = bool(data.validation)
    data = replace(data, seed=_seed(settings))
    if settings.merge_copies:
        data = _merge_copies(data)
    data = _drop_related_validation_rows(data)
    data = _number_labels(settings, data)
    if is_given and not data.validation:
        raise InputError("validation_data has no rows that training lacks; give some, or None.")
    if not is_given and settings.validation_fraction:
        data = data.with_validation_share(settings.validation_fraction)

    _check_thresholds(settings, data)
    teacher = settings.open_teacher()
    if teacher:
        teacher.check_coverage(data.texts_to_learn)
    return _drop_needless_unlabelled(data).without_small_pile(settings)


def even_sample(texts: list[str]) -> list[str]:
    """Return under a thousand of the `texts`, evenly spaced, for a quick check."""
    return texts[:: len(texts) // 999 + 1]


def _seed(settings: Settings) -> int:
    if settings.random_state is None:
        return secrets.randbits(31)
    if isinstance(settings.random_state, np.random.RandomState):
        return int(settings.random_state.randint(2**31 - 1))
    return int(settings.random_state)


def _merge_copies(data: TrainingData) -> TrainingData:
    """Count a text once, lest thousands of one stock phrase crowd out its class's other texts."""
    train = data.train
    if train.times is not None:  # a text is as old as its first copy
        train = train.take(np.argsort(train.times, kind="stable"))
    merged = train.merge_copies()
    if len(merged) < len(train):
        log.info(f"The copies of a text count once, which leaves {len(merged):,} rows to fit.")
    return replace(data, train=merged, unlabelled=data.unlabelled.merge_copies())


def _drop_related_validation_rows(data: TrainingData) -> TrainingData:
    has_relative = data.validation.have_relatives_in(data.train)
    if has_relative.any():
        warnings.warn(
            f"{has_relative.sum():,} of the {len(has_relative):,} validation rows have a copy, a "
            "passage or a group in common with the training rows; only the others choose "
            "anything or are scored.",
            DataWarning,
            stacklevel=2,
        )
    return replace(data, validation=data.validation.where(~has_relative))


def _number_labels(settings: Settings, data: TrainingData) -> TrainingData:
    """Take the classes from the training rows alone, and set the rows of no class apart."""
    task = data.task.for_labels(data.train.labels, builtin(settings.out_of_scope))
    train, outside = _by_scope(task, data.train)
    validation = given_outside = train.take([])
    if data.validation:
        validation, given_outside = _by_scope(task, data.validation)

    # Validation rows that are given show best how many texts of no class to expect.
    if given_outside:
        ratio = len(given_outside) / len(validation or train)
    else:
        ratio = len(outside) / len(train)
    outside = outside.take(np.random.default_rng(data.seed).permutation(len(outside)))
    return replace(
        data,
        task=task.with_min_confidence(settings.min_confidence or 0),
        train=train,
        validation=validation,
        out_of_scope=outside.concat(given_outside),
        out_of_scope_ratio=ratio,
    )


def _by_scope(task: TrainableTask, rows: Rows) -> tuple[Rows, Rows]:
    """Give the `rows` their targets, and return those that have a class and those that do not."""
    rows = replace(rows, targets=task.targets_of(rows.labels))
    inside = task.rows_in_scope(rows.targets)
    outside = np.setdiff1d(np.arange(len(rows)), inside)
    return rows.take(inside), rows.take(outside)


def _drop_needless_unlabelled(data: TrainingData) -> TrainingData:
    """Drop unlabelled texts that are blank, would leak a held-out row, or have a true label."""
    if not data.unlabelled:
        return data
    is_blank = np.array([not text.strip() for text in data.unlabelled.texts])
    data = data.drop_unlabelled(is_blank, "with no word")
    data = data.drop_unlabelled_relatives(data.held_out, "validation")
    labelled = set(map(plain_spelling, data.train.texts))
    is_labelled = np.array([plain_spelling(text) in labelled for text in data.unlabelled.texts])
    return data.drop_unlabelled(is_labelled, "that the training rows hold too")


def _check_masking(texts: list[str]) -> None:
    """Refuse `texts` that are mostly addresses and long numbers, which would all be read alike."""
    sample = [text[:1_000] for text in even_sample(texts)]
    hide = compile_steps([step | {"with": ""} for step in MASKS])
    if sum(2 * len(hide(text)) < len(text) for text in sample) > len(sample) / 2:
        raise InputError(
            "Most texts are mainly e-mail addresses or long numbers, which are hidden by default; "
            "set tokenizer=normalized to learn from them. The model may then reveal them."
        )


def _check_thresholds(settings: Settings, data: TrainingData) -> None:
    """Refuse a threshold that these rows cannot choose, before any long work."""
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
    targeted = {target.position for target in targets}
    is_every_class = data.task.is_exclusive and len(targeted) == len(data.task.classes)
    if len(targeted) < len(targets) or is_every_class:
        raise InputError(
            "A class has one threshold, and some class must take the texts that reach none; give "
            "a class a target precision or a target recall, not both, and leave one class without."
        )
    if (settings.target_accuracy or targets or data.out_of_scope) and not data.validation:
        raise InputError(
            "A threshold for a target or for out_of_scope is chosen on validation rows, and "
            "there are none; set validation_fraction, or give validation rows."
        )
    if settings.target_accuracy and not data.validation_was_drawn:
        _warn_of_absent_classes(data)
    absent = [target.position for target in targets if not data.held_rows_of(target)]
    if absent:
        raise InputError(
            f"No validation row has the label {listing(data.task.classes[absent].tolist())}, so "
            "no threshold can be chosen for its target; add rows that have it."
        )


def _warn_of_absent_classes(data: TrainingData) -> None:
    """Say that a promise leaves out common classes, such as new ones, that validation rows lack."""
    shares = np.bincount(data.train.targets) / len(data.train)
    is_held = np.isin(np.arange(len(shares)), data.validation.targets)
    absent = data.task.classes[~is_held & (shares >= COMMON_CLASS)].tolist()
    if absent:
        message = (
            f"No validation row has the label {listing(absent)}, so the target accuracy is not "
            "promised for such texts; add some to the validation rows."
        )
        warnings.warn(message, DataWarning, stacklevel=2)

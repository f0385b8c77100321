"""From a user's lists to the table of rows. This is where their relations are worked out."""

import logging
from collections.abc import Iterable
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from crepe_kim.errors import InputError
from crepe_kim.runtime.texts import Texts, as_texts, column_names
from crepe_kim.training.rows.data import TrainingData
from crepe_kim.training.rows.frames import plain_values, refuse_labels_among_texts, texts_to_score
from crepe_kim.training.rows.labels import plain_labels, read_labels
from crepe_kim.training.rows.relations import Relations, relate
from crepe_kim.training.rows.table import Rows
from crepe_kim.training.rows.tasks import Labels, TrainableTask
from crepe_kim.training.settings import Settings
from crepe_kim.training.settings.declaration import builtin
from crepe_kim.training.teachers.model_files import EXAMPLE
from crepe_kim.wording import counted

log = logging.getLogger(__name__)

CANNOT_USE_PILE = (
    f"With these settings, unlabelled texts need a teacher to label them; add --teacher {EXAMPLE} "
    "(teacher= in Python), or leave them out. Without one, only --model kim learns from them, by "
    "word2vec, and only if it has no vectors, variant or paper preset."
)

# A value for each row, in a list, an array or any library's column.
Column: TypeAlias = Iterable[Any]
HeldOutData: TypeAlias = tuple[Texts, Labels] | tuple[Texts, Labels, Column | None]  # and groups


def read_rows(
    settings: Settings,
    texts: Texts,
    labels: Labels,
    validation_data: HeldOutData | None = None,
    *,
    test_data: HeldOutData | None = None,
    unlabelled: Texts | None = None,
    sample_weight: Any = None,
    groups: Column | None = None,
    times: Column | None = None,
) -> TrainingData:
    """Check the rows that a classifier's `fit` takes, and find how they are related.

    Args:
        settings: They say whether to look for copies, and whether unlabelled texts are of use.
        texts: The texts. This and the other arguments are those of `fit`.
        labels: Their labels. A row with none is an unlabelled text, or else is left out.
        validation_data: Texts, labels and perhaps groups, which choose the epoch and the blend.
        test_data: The same, to score the finished model on.
        unlabelled: More texts, for a teacher to label or word2vec to read.
        sample_weight: What each row counts for.
        groups: A name for each row. The rows of one name stay on one side of every split.
        times: A number or date for each row that has a label.

    Returns:
        The rows by their use. None has been drawn for validation or a test yet.
    """
    refuse_labels_among_texts(texts, labels)
    columns = column_names(texts)
    texts = as_texts(texts)
    sample_weight = plain_values(sample_weight)
    extra = [] if unlabelled is None else as_texts(unlabelled, columns)
    if not texts:
        raise InputError("There are no rows; give some texts and their labels.")
    if extra and not settings.uses_unlabelled:
        raise InputError(CANNOT_USE_PILE)
    names = one_for_each("groups", groups, len(texts))
    moments = one_for_each("times", times, len(texts))

    no_class = builtin(settings.out_of_scope)
    task, train = read_labels(
        texts, labels, no_class, sample_weight, warn=not settings.uses_unlabelled
    )
    train = replace(
        train,
        groups=None if names is None else names[train.positions],
        times=None if moments is None else _time_order(moments[train.positions]),
    )
    no_rows = train.take([])
    pile = no_rows
    if settings.uses_unlabelled:
        pile = _unlabelled_rows(Rows(texts, groups=names), train, sample_weight, extra)

    data = TrainingData(
        task=task,
        train=train,
        validation=_given_rows("validation_data", validation_data, task, train, columns),
        unlabelled=pile,
        test=no_rows,
        out_of_scope=no_rows,
        is_related_by_text=False,
        text_columns=tuple(columns),
    )
    data = data.without_small_pile(settings)
    if data.unlabelled:
        _log_use(settings, data.unlabelled)
    data = with_relations(data, by_text=bool(settings.group_copies))
    _log_relations(data.train)
    return with_test_set(data, _given_rows("test_data", test_data, task, train, columns))


def with_relations(data: TrainingData, *, by_text: bool) -> TrainingData:
    """Relate the rows that a fit reads by their groups, and perhaps also `by_text`."""
    parts = [data.train, data.unlabelled, data.validation]
    train, unlabelled, validation = _related_together(parts, by_text=by_text)
    return replace(
        data, train=train, unlabelled=unlabelled, validation=validation, is_related_by_text=by_text
    )


def _related_together(parts: list[Rows], *, by_text: bool) -> list[Rows]:
    """Return the `parts` with relations that can be compared among all of them."""
    texts = [text for rows in parts for text in rows.texts]
    groups = None
    if any(rows.groups is not None for rows in parts):
        columns = [[None] * len(rows) if rows.groups is None else rows.groups for rows in parts]
        groups = np.fromiter((name for column in columns for name in column), object, len(texts))
    relations = relate(texts, groups, by_text=by_text)

    related = []
    start = 0
    for rows in parts:
        own = Relations(*(column[start : start + len(rows)] for column in relations))
        related.append(replace(rows, relations=own))
        start += len(rows)
    return related


def with_test_set(data: TrainingData, test: Rows) -> TrainingData:
    """Add `test` rows that were given apart, without letting them change the others' relations."""
    if not test:
        return data
    parts = [test, data.train.concat(data.validation), data.unlabelled]
    test, labelled, unlabelled = _related_together(parts, by_text=data.is_related_by_text)
    # That search numbered the groups afresh, so the rows of the fit take none of its numbers.
    kept = replace(data, unlabelled=unlabelled).drop_unlabelled_relatives(test, "test").unlabelled
    if len(kept) < len(unlabelled):
        data = with_relations(replace(data, unlabelled=kept), by_text=data.is_related_by_text)
    return replace(data, test=test, is_related_test_row=test.have_relatives_in(labelled))


def _unlabelled_rows(given: Rows, labelled: Rows, weights: Any, extra: list[str]) -> Rows:
    """Return those of the `given` rows that have no label but some weight, and `extra` texts."""
    is_spare = np.broadcast_to(1 if weights is None else weights, len(given)) > 0
    is_spare[labelled.positions] = False
    spare = given.where(is_spare)
    no_groups = None if spare.groups is None else np.full(len(extra), None)
    return spare.concat(Rows(extra, groups=no_groups))


def _given_rows(
    name: str, given: Any, task: TrainableTask, train: Rows, columns: list[str]
) -> Rows:
    """Read the argument `name`: texts, labels and perhaps groups, to stand beside `train`."""
    if given is None:
        return train.take([])
    if not isinstance(given, tuple | list) or len(given) not in (2, 3) or isinstance(given[0], str):
        raise InputError(f"{name} must be (texts, labels), or (texts, labels, groups).")
    texts = texts_to_score(given[0], given[1], columns)
    labels, positions = plain_labels(task, given[1], len(texts))
    if not len(positions):
        raise InputError(f"{name} has no labelled rows; give some, or None.")
    groups = one_for_each("groups", given[2] if len(given) == 3 else None, len(texts))
    if groups is not None and train.groups is None:
        raise InputError(f"{name} has groups, and the training rows none; give groups= too.")
    rows = Rows(texts, groups=groups).take(positions)
    return replace(rows, labels=labels, positions=positions)


def _log_use(settings: Settings, unlabelled: Rows) -> None:
    texts = counted(len(unlabelled), "text")
    if settings.teacher is None:
        log.info(f"word2vec will learn from {texts} with no label, so the variant will be static.")
    else:
        log.info(f"The teacher will label {texts}.")


def _log_relations(rows: Rows) -> None:
    distinct = len(np.unique(rows.copy_ids))
    groups = len(np.unique(rows.group_ids))
    if distinct < len(rows):
        log.info(f"{len(rows) - distinct:,} of the {len(rows):,} rows repeat another's text.")
    if groups < distinct or rows.groups is not None:
        log.info(
            f"The {len(rows):,} rows are in {counted(groups, 'group')}, each of which stays on "
            "one side of a random split."
        )


def one_for_each(name: str, values: Column | None, rows: int) -> np.ndarray | None:
    """Return the `values` of the argument `name` as an array, if there is one for each row."""
    if values is None:
        return None
    values = plain_values(values)
    if isinstance(values, str) or np.shape(values) != (rows,):
        raise InputError(f"There are {rows:,} texts; give {name} as a list with a value for each.")
    return pd.Series(values, dtype=object).to_numpy(object, na_value=None)


def _time_order(times: np.ndarray) -> np.ndarray:
    """Return the rank of each of the `times`, which are numbers or dates."""
    if pd.isna(times).any() or any(isinstance(time, str) for time in times):
        raise InputError("times must be numbers or dates, with none missing; convert them first.")
    distinct, ranks = np.unique(times, return_inverse=True)
    if len(distinct) == 1:
        raise InputError(
            "All times are equal, so no rows are the latest; give finer ones, or none."
        )
    return ranks

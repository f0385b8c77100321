"""From a user's labels to a task, and to the rows that teach it."""

import warnings
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from crepe_kim.errors import DataWarning, InputError
from crepe_kim.runtime.texts import Texts, as_texts
from crepe_kim.training.rows.frames import plain_values
from crepe_kim.training.rows.label_forms import LabelLists, holds_lists, label_lists
from crepe_kim.training.rows.table import Rows
from crepe_kim.training.rows.tasks import Labels, OneLabelTask, SeveralLabelsTask, TrainableTask
from crepe_kim.wording import counted


def read_labels(
    texts: Texts,
    labels: Labels,
    out_of_scope: Any = None,
    weights: Any = None,
    *,
    warn: bool = True,
) -> tuple[TrainableTask, Rows]:
    """Return the task that the `labels` set, and the rows that have a label and some weight."""
    texts = as_texts(texts)
    labels = _one_for_each(labels, len(texts))
    lists = label_lists(labels) if holds_lists(labels) else None
    has_several = lists is not None and not lists.has_one_each
    kind: type[TrainableTask] = SeveralLabelsTask if has_several else OneLabelTask
    if lists is not None:  # lists that all hold one label are read as plain labels
        labels = lists if has_several else lists.rows
    plain, kept = _usable(kind, labels, warn)
    if weights is not None:
        weights = checked_weights(weights, len(texts))
        kept = kept[weights[kept] > 0]
    task = kind.from_labels(plain[kept], out_of_scope)
    if isinstance(task, OneLabelTask) and lists is not None:
        task = _as_one_hot(task, lists)
    rows = Rows(texts, weights=weights, positions=np.arange(len(texts))).take(kept)
    return task, replace(rows, labels=_as_array(plain[kept]), targets=task.targets_of(plain[kept]))


def plain_labels(task: TrainableTask, labels: Labels, rows: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the `labels` of so many `rows` in the `task`'s plain form, and which rows have any."""
    labels = _one_for_each(labels, rows)
    if holds_lists(labels):
        columns = np.array(getattr(task, "columns", ()) or task.classes, object)
        lists = label_lists(labels, columns, task.form)
        labels = lists if isinstance(task, SeveralLabelsTask) else lists.rows
    plain, kept = _usable(type(task), labels)
    return _as_array(plain[kept]), kept


def labelled_rows(task: TrainableTask, texts: Texts, labels: Labels) -> tuple[list[str], Labels]:
    """Return the `texts` that have a label, and their `labels` in the `task`'s plain form."""
    texts = as_texts(texts)
    plain, kept = plain_labels(task, labels, len(texts))
    return [texts[row] for row in kept], plain


def _as_array(plain: np.ndarray | LabelLists) -> np.ndarray:
    return plain if isinstance(plain, np.ndarray) else np.fromiter(plain, object, len(plain))


def _one_for_each(labels: Labels, texts: int) -> Labels:
    """Return the `labels`, once it is sure that they are a sequence as long as the `texts`."""
    if labels is None:
        raise InputError("A classifier requires y to be passed, but the target y is None.")
    labels = plain_values(labels)
    if isinstance(labels, Iterator):
        labels = list(labels)
    rows = None
    if getattr(labels, "shape", None):
        rows = labels.shape[0]
    elif pd.api.types.is_list_like(labels):
        rows = len(labels)
    if rows != texts or isinstance(labels, set | dict):
        raise InputError(f"There are {texts:,} texts; give a list with one label for each.")
    return labels


def _usable(kind: type[TrainableTask], labels: Labels, warn: bool = True) -> tuple[Any, np.ndarray]:
    """Return the `labels` in a task's plain form, and the numbers of the rows that have any."""
    plain, has_label = kind.rows_of(labels)
    missing = int((~has_label).sum())
    if warn and missing:
        warnings.warn(
            f"Left out {counted(missing, 'row')} with no label.", DataWarning, stacklevel=2
        )
    return plain, np.flatnonzero(has_label)


def _as_one_hot(task: OneLabelTask, given: LabelLists) -> OneLabelTask:
    """Make the `task` answer with a matrix, if its labels were `given` as one."""
    if given.columns is None:
        return task
    warnings.warn(
        "Every row of the labels' matrix holds exactly one 1, so it is read as one-hot: "
        "each text has one label, and its probabilities add up to 1.",
        DataWarning,
        stacklevel=2,
    )
    one_hot = replace(task, form=given.form, columns=tuple(given.columns.tolist()))
    return one_hot.for_labels(task.classes, task.out_of_scope)


def checked_weights(weights: Any, rows: int) -> np.ndarray:
    """Return one weight for each of the `rows`, or refuse weights that cannot be used."""
    try:
        checked = np.broadcast_to(np.asarray(weights, np.float64), rows)
    except ValueError:
        raise InputError(f"There are {rows:,} texts; give one sample_weight for each.") from None
    if not (np.isfinite(checked) & (checked >= 0)).all() or not checked.any():
        raise InputError("sample_weight must be finite and not negative, and not all zero.")
    return checked

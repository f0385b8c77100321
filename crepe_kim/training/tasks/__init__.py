"""From a user's labels to a task, and to the examples that teach it."""

import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from crepe_kim.datasets.files.cells import counted
from crepe_kim.errors import DataWarning, InputError
from crepe_kim.runtime.texts import Texts, as_texts
from crepe_kim.training.examples import Examples
from crepe_kim.training.tasks.base import Labels, TrainableTask
from crepe_kim.training.tasks.one_label import OneLabelTask

TASKS: dict[str, type[TrainableTask]] = {task.name: task for task in (OneLabelTask,)}

__all__ = ["TASKS", "Labels", "TrainableTask", "labelled_rows", "read_labels"]


def read_labels(
    texts: Texts, labels: Labels, out_of_scope: Any = None, weights: Any = None
) -> tuple[TrainableTask, Examples, np.ndarray]:
    """The task that the labels set, its examples, and their positions among the texts."""
    texts = as_texts(texts)
    kind = OneLabelTask
    plain, kept = _usable(kind, texts, labels)
    if weights is not None:
        weights = _checked_weights(weights, len(texts))
        kept = kept[weights[kept] > 0]
    task = kind.from_labels(plain[kept], out_of_scope)
    examples = Examples([texts[row] for row in kept], task.targets_of(plain[kept]))
    if weights is not None:
        examples = Examples(examples.texts, examples.targets, weights[kept])
    return task, examples, kept


def labelled_rows(task: TrainableTask, texts: Texts, labels: Labels) -> tuple[list[str], Labels]:
    """The texts that have a label, and their labels in the task's plain form."""
    texts = as_texts(texts)
    plain, kept = _usable(type(task), texts, labels)
    return [texts[row] for row in kept], plain[kept]


def _usable(kind: type[TrainableTask], texts: list[str], labels: Labels) -> tuple[Any, np.ndarray]:
    if labels is None:
        raise InputError("A classifier requires y to be passed, but the target y is None.")
    labels = list(labels) if isinstance(labels, Iterator) else labels
    shape = getattr(labels, "shape", None)
    rows = shape[0] if shape else len(labels) if pd.api.types.is_list_like(labels) else None
    if rows != len(texts) or isinstance(labels, set | dict):
        raise InputError(f"There are {len(texts):,} texts; give a list with one label for each.")
    plain, has_label = kind.rows_of(labels)
    if missing := int((~has_label).sum()):
        warnings.warn(
            f"Left out {counted(missing, 'row')} with no label.", DataWarning, stacklevel=2
        )
    return plain, np.flatnonzero(has_label)


def _checked_weights(weights: Any, rows: int) -> np.ndarray:
    try:
        checked = np.broadcast_to(np.asarray(weights, np.float64), rows)
    except ValueError:
        raise InputError(f"There are {rows:,} texts; give one sample_weight for each.") from None
    if not (np.isfinite(checked) & (checked >= 0)).all() or not checked.any():
        raise InputError("sample_weight must be finite and not negative, and not all zero.")
    return checked

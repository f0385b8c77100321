"""`compare` in Python: from any two models and a user's columns to their comparison."""

import os
import warnings
from dataclasses import fields
from itertools import chain
from pathlib import Path
from typing import TypeAlias, overload

import numpy as np
from sklearn.base import BaseEstimator

from crepe_kim.datasets.files.labels import shortest_spellings
from crepe_kim.errors import DataWarning, InputError
from crepe_kim.experiments.comparison.answers import AnswerChanges, compare_answers
from crepe_kim.experiments.comparison.classes import ClassMap
from crepe_kim.experiments.comparison.verdict import Comparison, compare_rows
from crepe_kim.experiments.estimators import EstimatorPart
from crepe_kim.experiments.significance import as_list
from crepe_kim.formats.saving import read_model
from crepe_kim.reports.evaluation import Labels
from crepe_kim.runtime.predictor import Predictor
from crepe_kim.runtime.tasks import Label
from crepe_kim.runtime.texts import Texts, as_texts, column_names
from crepe_kim.storage import StrPath
from crepe_kim.training.rows.frames import refuse_labels_among_texts
from crepe_kim.training.rows.labels import labelled_rows
from crepe_kim.training.rows.reading import Column, one_for_each
from crepe_kim.training.rows.scoring import unchecked_note
from crepe_kim.training.rows.tasks import TASKS, OneLabelTask, SeveralLabelsTask

Model: TypeAlias = BaseEstimator | Predictor | StrPath


@overload
def compare(
    old: Model, new: Model, texts: Texts, *, class_map: ClassMap | None = None
) -> AnswerChanges: ...


@overload
def compare(
    old: Model,
    new: Model,
    texts: Texts,
    labels: Labels,
    *,
    groups: Column | None = None,
    class_map: ClassMap | None = None,
) -> Comparison: ...


def compare(
    old: Model,
    new: Model,
    texts: Texts,
    labels: Labels | None = None,
    *,
    groups: Column | None = None,
    class_map: ClassMap | None = None,
) -> Comparison | AnswerChanges:
    """Score two models on the same rows, and test the difference row by row.

    With one label, the score is top-1 accuracy, so no threshold decides the verdict.
    Rows that either model was trained or validated on are left out, with a warning.

    Args:
        old: A fitted classifier, a loaded model, or the folder of a saved one. It may be any
            scikit-learn estimator, whose training rows you must then leave out yourself.
        new: Another, which may be of another kind.
        texts: A list, array or Series of strings.
        labels: The true label, or list of labels, of each text.
        groups: A value for each text, such as its author. Rows of one group, like copies of one
            text, count for less where they fare alike. A missing or empty value is no group.
        class_map: What to read a class as, in both models and in the labels. A verdict needs it
            for each class that only one model has. Map an added or dropped class to itself, and
            the model that lacks it gets its rows wrong.

    Returns:
        The verdict, both scores, their difference with its interval and p-value, and what
        changed. Without labels, only the answers that change.

    >>> from crepe_kim import NgramClassifier, read_labelled
    >>> data = read_labelled("data/example.csv")
    >>> old = NgramClassifier().fit(data.texts[:40], data.labels[:40])
    >>> new = NgramClassifier().fit(data.texts[:400], data.labels[:400])
    >>> compare(old, new, data.texts[400:], data.labels[400:]).verdict
    'better'
    """
    refuse_labels_among_texts(texts, labels)
    columns = column_names(texts)
    texts = as_texts(texts)
    models = [_as_predictor(model, texts) for model in (old, new)]
    for model in models:
        trained_on = model.record.text_columns
        if len(columns) > 1 and trained_on and trained_on != columns:
            raise InputError(
                f"A model was trained on the columns {trained_on}; give a frame of just those, "
                "or one column of joined texts."
            )
    is_numbered = {x.classes_.dtype.kind in "iu" for x in models if not x.task.is_exclusive}
    if len(is_numbered) > 1:
        raise InputError("One model names its labels, and one numbers them; fit both to a matrix.")
    if labels is None:
        return compare_answers(models, texts, class_map)
    true = _labelled(models, len(texts), labels)
    names = one_for_each("groups", groups, len(texts))
    if names is not None:
        warnings.warn(unchecked_note(has_groups=True), DataWarning, stacklevel=2)
    return compare_rows(models, texts, true, names, class_map)


def _as_predictor(model: Model, texts: list[str]) -> Predictor:
    """Open a folder, or unwrap a classifier, or wrap any other estimator."""
    if isinstance(model, str | os.PathLike):
        return read_model(Path(model).expanduser())
    trained = getattr(model, "trained_", model)
    if isinstance(trained, Predictor):
        return trained
    if not hasattr(model, "classes_"):
        raise InputError(f"This {type(model).__name__} is not trained; fit it, or give a folder.")
    columns = np.shape(model.predict(texts[:1]))[1:]
    if columns:  # it was fitted to a 0/1 matrix
        return EstimatorPart(model, SeveralLabelsTask(np.arange(*columns), form="array")).model()
    return EstimatorPart(model, OneLabelTask(np.asarray(model.classes_))).model()


def _labelled(models: list[Predictor], rows: int, labels: Labels) -> dict[int, list[Label]]:
    """Read the `labels` as `fit` does, and return those of each row that has any, by position."""
    # A task of several labels, if there is one, can read the labels of either kind.
    task = max((model.task for model in models), key=lambda task: not task.is_exclusive)
    values = {entry.name: getattr(task, entry.name) for entry in fields(task)}
    trainable = TASKS[task.name](**values)
    # Each row's position stands in for its text, to show which rows have a label.
    positions, plain = labelled_rows(trainable, list(map(str, range(rows))), labels)
    lists = _in_one_spelling(models, [as_list(row) for row in plain])
    return dict(zip(map(int, positions), lists, strict=True))


def _in_one_spelling(models: list[Predictor], rows: list[list[Label]]) -> list[list[Label]]:
    """Read "2.0" beside "2" as that label, as in a file, unless a model has a class for each."""
    known = [set(map(str, model.task.known_labels)) for model in models]
    spellings = dict.fromkeys(map(str, chain(*rows)))
    respelled = {}
    for label, short in shortest_spellings(spellings).items():
        are_two_classes = any({label, short} <= classes for classes in known)
        if label != short and not are_two_classes:
            respelled[label] = short

    def respell(row: list[Label]) -> list[Label]:
        return list(dict.fromkeys(respelled.get(str(label), label) for label in row))

    return list(map(respell, rows))

"""Two trained models on the same rows: is the new one better, and where?"""

import os
import warnings
from collections import Counter
from dataclasses import asdict, dataclass, field, fields
from itertools import chain, compress, product
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from crepe_kim.datasets.files import LabelMatcher
from crepe_kim.datasets.files.labels import shortest_spellings
from crepe_kim.errors import DataWarning, InputError
from crepe_kim.experiments import significance
from crepe_kim.experiments.significance import Answers, as_list, given_labels
from crepe_kim.reports.evaluation import Labels
from crepe_kim.runtime.predictor import Predictor
from crepe_kim.runtime.tasks import Label
from crepe_kim.runtime.texts import Texts, are_among, as_texts
from crepe_kim.storage import StrPath

if TYPE_CHECKING:
    from sklearn.base import BaseEstimator

ROWS_AT_A_TIME = 4_096


@dataclass(frozen=True)
class ClassChange:
    """Of the `rows` that have a label, how many each model `found`, and how many only one did."""

    label: str
    rows: int
    found: tuple[int, int]
    fixed: int
    broken: int


class RowChange(NamedTuple):
    """A row that only one model gets right: its position from 0, and both models' labels."""

    row: int
    change: str  # "fixed" or "broken"
    old: list[str]
    new: list[str]


@dataclass(frozen=True, kw_only=True)
class Comparison:
    """How a new model differs from an old one. Each pair holds the old model's value first.

    Attributes:
        rows: How many rows were compared.
        seen_rows: How many more were left out, because either model was trained on them.
        accuracies: The shares of rows that are exactly right.
        micro_f1s: With several labels, the micro-F1 scores; otherwise None.
        difference: The new model's accuracy minus the old one's, or its micro-F1 with several
            labels.
        difference_interval: Its 95% interval.
        p_value: The chance of so large a difference between equally good models.
        test: The name of the test that gave it.
        fixed: How many rows only the new model gets right.
        broken: How many only the old one gets right.
        classes: The labels with a fixed or broken row, those that moved most first.
        changes: The fixed and the broken rows.
    """

    rows: int
    seen_rows: int
    accuracies: tuple[float, ...]
    micro_f1s: tuple[float, ...] | None
    difference: float
    difference_interval: tuple[float, float]
    p_value: float
    test: str
    fixed: int
    broken: int
    classes: list[ClassChange] = field(repr=False)
    changes: list[RowChange] = field(repr=False)

    def to_dict(self) -> dict[str, Any]:
        """Give the comparison as JSON holds it.

        Returns:
            The attributes that apply, except `changes`.
        """
        pairs = asdict(self).items()
        return {name: value for name, value in pairs if value is not None and name != "changes"}


def compare(
    old: "BaseEstimator | Predictor | StrPath",
    new: "BaseEstimator | Predictor | StrPath",
    texts: Texts,
    labels: Labels,
) -> Comparison:
    """Score two models on the same rows, and test the difference row by row.

    Rows that either model was trained or validated on are left out, with a warning. The models'
    classes may differ: a row whose label a model lacks is one that it gets wrong.

    Args:
        old: A fitted classifier, a loaded model, or the folder of a saved one. It may be any
            scikit-learn estimator, whose training rows you must then leave out yourself.
        new: Another, which may be of another kind.
        texts: A list, array or Series of strings.
        labels: The true label, or list of labels, of each text.

    Returns:
        Both scores, their difference with its interval and p-value, and what changed.

    >>> from crepe_kim import KimClassifier, read_labelled
    >>> data = read_labelled("data/example.csv")
    >>> old, new = (KimClassifier(epochs=1, validation_fraction=0.0) for _ in range(2))
    >>> old = old.fit(data.texts[:40], data.labels[:40])
    >>> new = new.fit(data.texts[:400], data.labels[:400])
    >>> found = compare(old, new, data.texts[400:], data.labels[400:])
    >>> found.fixed > found.broken, found.p_value < 0.05
    (True, True)
    """
    texts = as_texts(texts)
    models = [_as_predictor(model, texts) for model in (old, new)]
    if len({x.classes_.dtype.kind in "iu" for x in models if not x.task.is_exclusive}) > 1:
        raise InputError("One model names its labels, and one numbers them; fit both to a matrix.")
    return compare_rows(models, texts, _labelled(models, len(texts), labels))


def compare_rows(
    models: list[Predictor], texts: list[str], true: dict[int, list[Label]]
) -> Comparison:
    """Compare two `models` on the `texts`, whose `true` labels are given by position."""
    kept = list(compress(true, _are_unseen(models, [texts[row] for row in true])))
    unseen = [texts[row] for row in kept], [true[row] for row in kept]
    before, after = (_answers(model, *unseen) for model in models)

    was_right, is_right = before.right, after.right
    fixed, broken = int((is_right & ~was_right).sum()), int((was_right & ~is_right).sum())
    if any(model.task.answer_key == "labels" for model in models):
        test, micro_f1s = "paired bootstrap", (before.score, after.score)
        difference = significance.micro_f1_difference(before.counts, after.counts)
    else:
        test, micro_f1s = "McNemar's exact test", None
        difference = significance.accuracy_difference(fixed, broken, len(kept))
    return Comparison(
        rows=len(kept),
        seen_rows=len(true) - len(kept),
        accuracies=(float(was_right.mean()), float(is_right.mean())),
        micro_f1s=micro_f1s,
        difference=difference.value,
        difference_interval=difference.interval,
        p_value=difference.p_value,
        test=test,
        fixed=fixed,
        broken=broken,
        classes=_class_changes(before, after),
        changes=[
            RowChange(
                kept[n], "fixed" if is_right[n] else "broken", before.given[n], after.given[n]
            )
            for n in np.flatnonzero(was_right != is_right)
        ],
    )


def _as_predictor(model: "BaseEstimator | Predictor | StrPath", texts: list[str]) -> Predictor:
    from crepe_kim.experiments.estimators import EstimatorPart
    from crepe_kim.formats.saving import read_model
    from crepe_kim.training.tasks import OneLabelTask, SeveralLabelsTask

    if isinstance(model, str | os.PathLike):
        return read_model(Path(model).expanduser())
    if isinstance(trained := getattr(model, "trained_", model), Predictor):
        return trained
    if not hasattr(model, "classes_"):
        raise InputError(f"This {type(model).__name__} is not trained; fit it, or give a folder.")
    if columns := np.shape(model.predict(texts[:1]))[1:]:  # it was fitted to a 0/1 matrix
        return EstimatorPart(model, SeveralLabelsTask(np.arange(*columns), form="array")).model()
    return EstimatorPart(model, OneLabelTask(np.asarray(model.classes_))).model()


def _labelled(models: list[Predictor], rows: int, labels: Labels) -> dict[int, list[Label]]:
    """Read the `labels` as `fit` does, and return those of each row that has any, by position."""
    from crepe_kim.training.labels import labelled_rows
    from crepe_kim.training.tasks import TASKS

    task = max((model.task for model in models), key=lambda task: task.answer_key == "labels")
    trainable = TASKS[task.name](
        **{entry.name: getattr(task, entry.name) for entry in fields(task)}
    )
    positions, plain = labelled_rows(trainable, list(map(str, range(rows))), labels)
    lists = _in_one_spelling(models, [as_list(row) for row in plain])
    return dict(zip(map(int, positions), lists, strict=True))


def _in_one_spelling(models: list[Predictor], rows: list[list[Label]]) -> list[list[Label]]:
    """Read "2.0" beside "2" as that label, as in a file, unless a model has a class for each."""
    known = [set(map(str, model.task.known_labels)) for model in models]
    respelled = {
        label: short
        for label, short in shortest_spellings(dict.fromkeys(map(str, chain(*rows)))).items()
        if label != short and not any({label, short} <= classes for classes in known)
    }
    return [[*dict.fromkeys(respelled.get(str(label), label) for label in row)] for row in rows]


def _are_unseen(models: list[Predictor], texts: list[str]) -> np.ndarray:
    was_trained_on = np.any([are_among(texts, model.fingerprints) for model in models], axis=0)
    if was_trained_on.all():
        raise InputError("No row is new to both models; give rows that neither was trained on.")
    if was_trained_on.any():
        warnings.warn(
            f"{was_trained_on.sum():,} of the {len(texts):,} rows were used to train or "
            "validate one of the models, and are left out.",
            DataWarning,
            stacklevel=4,
        )
    return ~was_trained_on


def _answers(model: Predictor, texts: list[str], true: list[list[Label]]) -> Answers:
    """Name the model's labels as the rows name them, so that two models' can be compared."""
    starts = range(0, len(texts), ROWS_AT_A_TIME)
    chunks = (model.score_texts(texts[start : start + ROWS_AT_A_TIME]) for start in starts)
    given = [row for predictions in chunks for row in given_labels(predictions)]
    names = [[label if isinstance(label, str) else str(label) for label in row] for row in true]
    distinct = list(dict.fromkeys(chain(*names)))
    matcher = LabelMatcher(dict.fromkeys(chain(model.classes_.tolist(), *given)))
    name_of = dict(zip(matcher.match(distinct), distinct, strict=True))
    return Answers(names, [[name_of.get(label, str(label)) for label in row] for row in given])


def _class_changes(before: Answers, after: Answers) -> list[ClassChange]:
    cases = Counter(
        (label, label in old, label in new)
        for true, old, new in zip(before.true, before.given, after.given, strict=True)
        for label in true
    )
    changes = []
    for label in sorted({label for label, old, new in cases if old != new}):
        neither, fixed, broken, both = (
            cases[label, old, new] for old, new in product([False, True], repeat=2)
        )
        rows, found = neither + fixed + broken + both, (both + broken, both + fixed)
        changes.append(ClassChange(str(label), rows, found, fixed, broken))
    return sorted(changes, key=lambda change: -abs(change.fixed - change.broken))

"""Two trained models on the same rows: is the new one better, and where?"""

import os
import warnings
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field, fields, replace
from itertools import chain, compress
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from crepe_kim.datasets.files import LabelMatcher
from crepe_kim.datasets.files.labels import shortest_spellings
from crepe_kim.errors import DataWarning, InputError
from crepe_kim.experiments import significance
from crepe_kim.experiments.significance import Answers, as_list
from crepe_kim.reports.evaluation import Labels
from crepe_kim.runtime.predictor import Predictions, Predictor
from crepe_kim.runtime.tasks import Label
from crepe_kim.runtime.texts import Texts, as_texts, plain_spelling
from crepe_kim.storage import StrPath
from crepe_kim.training.rows import scoring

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


class _Outcome(NamedTuple):
    """What one model makes of the rows."""

    judged: Answers  # without the thresholds that were asked for
    answered: np.ndarray  # [rows], with them
    right: np.ndarray  # [rows], whether the answer that it gives is right


@dataclass(frozen=True, kw_only=True)
class Comparison:
    """How a new model differs from an old one. Each pair holds the old model's value first.

    The verdict sets aside the thresholds that were asked for, which trade one kind of mistake for
    another. `answered`, `answered_accuracies` and `out_of_scope_recalls` show what they do.

    Attributes:
        rows: How many rows were compared.
        seen_rows: How many more were left out, because either model was trained on them.
        out_of_scope_rows: How many more have either model's out-of-scope label.
        accuracies: The top-1 accuracies or, with several labels, the shares of rows exactly right.
        micro_f1s: With several labels, the micro-F1 scores; otherwise None.
        difference: The new model's accuracy minus the old one's, or its micro-F1 with several
            labels.
        difference_interval: Its 95% interval.
        p_value: The chance of so large a difference between equally good models.
        test: The name of the test that gave it.
        design_effect: How many rows count as one in the test and the interval, because the rows
            of a group, or the copies of a text, changed alike.
        answered: The shares of rows, out-of-scope ones included, that each model answers.
        answered_accuracies: The shares of those answers that are right; None with no answers.
        out_of_scope_recalls: The shares of the out-of-scope rows that are refused, if any.
        fixed: How many rows only the new model gets right.
        broken: How many only the old one gets right.
        classes: The labels with a fixed or broken row, those that moved most first.
        changes: The fixed and the broken rows.
    """

    rows: int
    seen_rows: int
    out_of_scope_rows: int
    accuracies: tuple[float, ...]
    micro_f1s: tuple[float, ...] | None
    difference: float
    difference_interval: tuple[float, float]
    p_value: float
    test: str
    design_effect: float
    answered: tuple[float, ...]
    answered_accuracies: tuple[float | None, ...]
    out_of_scope_recalls: tuple[float, ...] | None
    fixed: int
    broken: int
    classes: list[ClassChange] = field(repr=False)
    changes: list[RowChange] = field(repr=False)

    def to_dict(self) -> dict[str, Any]:
        """Give the comparison as JSON holds it.

        Returns:
            The attributes that apply, except `changes`.
        """
        values = asdict(self)
        del values["changes"]
        return {name: value for name, value in values.items() if value is not None}


def compare(
    old: "BaseEstimator | Predictor | StrPath",
    new: "BaseEstimator | Predictor | StrPath",
    texts: Texts,
    labels: Labels,
    *,
    groups: Iterable[Any] | None = None,
) -> Comparison:
    """Score two models on the same rows, and test the difference row by row.

    With one label, the score is top-1 accuracy, so no threshold decides the verdict.
    Rows that either model was trained or validated on are left out, with a warning. The models'
    classes may differ: a row whose label a model lacks is one that it gets wrong.

    Args:
        old: A fitted classifier, a loaded model, or the folder of a saved one. It may be any
            scikit-learn estimator, whose training rows you must then leave out yourself.
        new: Another, which may be of another kind.
        texts: A list, array or Series of strings.
        labels: The true label, or list of labels, of each text.
        groups: A value for each text, such as its author. Rows of one group, like copies of one
            text, count for less where they fare alike. A missing or empty value is no group.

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
    is_numbered = {x.classes_.dtype.kind in "iu" for x in models if not x.task.is_exclusive}
    if len(is_numbered) > 1:
        raise InputError("One model names its labels, and one numbers them; fit both to a matrix.")
    true = _labelled(models, len(texts), labels)
    return compare_rows(models, texts, true, _as_groups(groups, len(texts)))


def compare_rows(
    models: list[Predictor],
    texts: list[str],
    true: dict[int, list[Label]],
    groups: Sequence[Any] | None = None,
) -> Comparison:
    """Compare two `models` on the `texts`, whose `true` labels are given by position."""
    kept = list(compress(true, _are_unseen(models, [texts[row] for row in true])))
    if groups is not None:
        warnings.warn(
            "A model does not keep its groups, so whether these groups were in training could not "
            "be checked; if they were, both scores may be too high for new groups.",
            DataWarning,
            stacklevel=3,
        )
    names = [list(map(_name, true[row])) for row in kept]
    is_outside = _are_out_of_scope(models, [row[0] if len(row) == 1 else "" for row in names])
    if is_outside.all():
        raise InputError("Every row is out of scope; give rows that have a class as well.")
    outcomes = [_outcome(model, models, [texts[row] for row in kept], names) for model in models]

    # The verdict rests on the rows that have a class.
    rows = list(compress(kept, ~is_outside))
    before, after = (outcome.judged.where(~is_outside) for outcome in outcomes)
    was_right = before.right
    is_right = after.right
    fixed = int((is_right & ~was_right).sum())
    broken = int((was_right & ~is_right).sum())
    design_effect = significance.paired_design_effect(
        after.marks - before.marks,
        copies=_numbered([plain_spelling(texts[row]) for row in rows]),
        groups=_numbered([None if groups is None else groups[row] for row in rows]),
    )
    if all(model.task.is_exclusive for model in models):
        test = "McNemar's exact test"
        micro_f1s = None
        counts = np.array([fixed, broken, len(rows)]) / design_effect
        difference = significance.accuracy_difference(*counts.tolist())
    else:
        test = "paired bootstrap"
        micro_f1s = before.score, after.score
        difference = significance.micro_f1_difference(before.counts, after.counts, design_effect)

    refused = None
    if is_outside.any():
        refused = tuple(float(np.mean(~outcome.answered[is_outside])) for outcome in outcomes)
    changes = [
        RowChange(rows[n], "fixed" if is_right[n] else "broken", before.given[n], after.given[n])
        for n in np.flatnonzero(was_right != is_right)
    ]
    return Comparison(
        rows=len(rows),
        seen_rows=len(true) - len(kept),
        out_of_scope_rows=int(is_outside.sum()),
        accuracies=(float(was_right.mean()), float(is_right.mean())),
        micro_f1s=micro_f1s,
        difference=difference.value,
        difference_interval=difference.interval,
        p_value=difference.p_value,
        test=test,
        design_effect=design_effect,
        answered=tuple(float(outcome.answered.mean()) for outcome in outcomes),
        answered_accuracies=tuple(map(_answered_accuracy, outcomes)),
        out_of_scope_recalls=refused,
        fixed=fixed,
        broken=broken,
        classes=_class_changes(before, after),
        changes=changes,
    )


def _as_groups(groups: Iterable[Any] | None, rows: int) -> list[Any] | None:
    """Check that there is a value for each of the `rows`, and make the missing ones None."""
    if groups is None:
        return None
    import pandas as pd  # slow to import, and a file's groups need no check

    values = [groups] if isinstance(groups, str) else list(groups)
    if len(values) != rows or not all(map(pd.api.types.is_hashable, values)):
        raise InputError(f"groups must hold one value for each of the {rows:,} texts.")
    return [None if pd.isna(value) else value for value in values]


def _numbered(values: list[Any]) -> np.ndarray:
    """Number equal values alike. Each that is None or empty gets a number of its own."""
    first_row: dict[Any, int] = {}
    numbers = np.arange(len(values))
    for row, value in enumerate(values):
        if value is not None and value != "":
            numbers[row] = first_row.setdefault(value, row)
    return numbers


def _as_predictor(model: "BaseEstimator | Predictor | StrPath", texts: list[str]) -> Predictor:
    """Open a folder, or unwrap a classifier, or wrap any other estimator."""
    from crepe_kim.experiments.estimators import EstimatorPart
    from crepe_kim.formats.saving import read_model
    from crepe_kim.training.rows.tasks import OneLabelTask, SeveralLabelsTask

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
    from crepe_kim.training.rows.labels import labelled_rows
    from crepe_kim.training.rows.tasks import TASKS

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


def _are_unseen(models: list[Predictor], texts: list[str]) -> np.ndarray:
    was_trained_on = np.any([scoring.was_trained_on(model, texts) for model in models], axis=0)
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


def _name(label: Label) -> str:
    """Spell a label. A string is kept as it is, since a file's may carry its class's number."""
    return label if isinstance(label, str) else str(label)


def _are_out_of_scope(models: list[Predictor], labels: Sequence[Label]) -> np.ndarray:
    """Tell which of the `labels` either model has for texts of no class."""
    own = (getattr(model.task, "out_of_scope", None) for model in models)
    matcher = LabelMatcher(dict.fromkeys(str(label) for label in own if label is not None))
    return np.array(matcher.indices(map(_name, labels))) >= 0


def _outcome(
    model: Predictor, models: list[Predictor], texts: list[str], true: list[list[str]]
) -> _Outcome:
    """Run one of the `models` on the `texts`, with its thresholds and without them."""
    task = model.task
    classes = task.classes.tolist()
    # Labels are named as the rows name them, so that two models' can be compared.
    distinct = list(dict.fromkeys(chain(*true)))
    name_of = dict(zip(LabelMatcher(classes).match(distinct), distinct, strict=True))
    names = np.array([name_of.get(label, str(label)) for label in classes], object)
    # Where the other model's out-of-scope label is a class, giving it is a refusal.
    is_refusal = _are_out_of_scope(models, classes)
    is_targeted = _are_targeted(models, classes)

    judged = []
    given = []
    answered = []
    for start in range(0, len(texts), ROWS_AT_A_TIME):
        predictions = model.score_texts(texts[start : start + ROWS_AT_A_TIME])
        chosen = task.chosen(predictions.scores)  # [texts, classes]
        plain = _chosen_without_thresholds(predictions, is_refusal, is_targeted)
        judged += [names[row].tolist() for row in plain]
        given += [names[row].tolist() for row in chosen]
        answered.append(predictions.answered & ~chosen[:, is_refusal].any(axis=1))
    return _Outcome(Answers(true, judged), np.concatenate(answered), Answers(true, given).right)


def _are_targeted(models: list[Predictor], labels: Sequence[Label]) -> np.ndarray:
    """Tell which of the `labels` has a target precision or recall in either model."""
    targeted = [str(model.classes_[n]) for model in models for n in model.task.targeted]
    return np.isin(list(map(str, labels)), targeted)


def _chosen_without_thresholds(
    predictions: Predictions, is_refusal: np.ndarray, is_targeted: np.ndarray
) -> np.ndarray:
    """Return the labels that are judged, as a mask [texts, classes]."""
    task = predictions.task
    if task.is_exclusive:
        best = np.where(is_refusal, -np.inf, predictions.scores).argmax(axis=1)
        return best[:, None] == np.arange(len(task.classes))
    # A target replaced its label's threshold for F1, so both models get the same plain one.
    limits = np.where(is_targeted, 0.5, replace(task, min_confidence=None).limits)
    return predictions.probabilities >= limits


def _answered_accuracy(outcome: _Outcome) -> float | None:
    if not outcome.answered.any():
        return None
    return float(outcome.right[outcome.answered].mean())


def _class_changes(before: Answers, after: Answers) -> list[ClassChange]:
    """List the labels with a fixed or a broken row, those that moved most first."""
    cases: Counter[tuple[str, bool, bool]] = Counter()  # a label, and which model found it
    for true, old, new in zip(before.true, before.given, after.given, strict=True):
        cases.update((label, label in old, label in new) for label in true)

    changes = []
    for label in sorted({label for label, old, new in cases if old != new}):
        fixed = cases[label, False, True]
        broken = cases[label, True, False]
        both = cases[label, True, True]
        rows = fixed + broken + both + cases[label, False, False]
        changes.append(ClassChange(label, rows, (both + broken, both + fixed), fixed, broken))
    return sorted(changes, key=lambda change: -abs(change.fixed - change.broken))

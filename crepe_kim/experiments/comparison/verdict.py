"""Two trained models on the same labelled rows: is the new one better, and where?"""

import warnings
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from itertools import chain, compress
from typing import Any, Literal, NamedTuple

import numpy as np

from crepe_kim.errors import DataWarning, InputError
from crepe_kim.experiments import significance
from crepe_kim.experiments.comparison.answers import Outcome, outcomes
from crepe_kim.experiments.comparison.classes import ClassMap, SharedClasses
from crepe_kim.experiments.significance import Answers
from crepe_kim.runtime.predictor import Predictor
from crepe_kim.runtime.tasks import Label
from crepe_kim.runtime.texts import plain_spelling
from crepe_kim.training.rows import scoring

Verdict = Literal["better", "worse", "undecided"]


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

    The verdict sets aside the thresholds that were asked for, which trade one kind of mistake for
    another. `answered`, `answered_accuracies` and `out_of_scope_recalls` show what they do.

    Attributes:
        verdict: "better" or "worse" if the p-value is under 0.05, and otherwise "undecided".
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

    verdict: Verdict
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


def compare_rows(
    models: list[Predictor],
    texts: list[str],
    true: dict[int, list[Label]],
    groups: Sequence[Any] | np.ndarray | None = None,
    class_map: ClassMap | None = None,
) -> Comparison:
    """Compare two `models` on the `texts`, whose `true` labels are given by position."""
    classes = SharedClasses(models, chain.from_iterable(true.values()), class_map)
    if classes.difference:
        raise InputError(
            f"{classes.difference} A verdict would measure that, and not the models. Give --map "
            "OLD=NEW (in Python, class_map) for each class that was merged or renamed, and --map "
            "NAME=NAME for one that was added or dropped."
        )
    kept = list(compress(true, _are_unseen(models, [texts[row] for row in true])))
    names = [classes.of_row(true[row]) for row in kept]
    is_outside = classes.are_out_of_scope(row[0] if len(row) == 1 else "" for row in names)
    if is_outside.all():
        raise InputError("Every row is out of scope; give rows that have a class as well.")
    both = outcomes(models, classes, [texts[row] for row in kept])

    # The verdict rests on the rows that have a class.
    rows = list(compress(kept, ~is_outside))
    before, after = (Answers(names, outcome.judged).where(~is_outside) for outcome in both)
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
        refused = tuple(float(np.mean(~outcome.answered[is_outside])) for outcome in both)
    changes = [
        RowChange(rows[n], "fixed" if is_right[n] else "broken", before.given[n], after.given[n])
        for n in np.flatnonzero(was_right != is_right)
    ]
    return Comparison(
        verdict=_verdict(difference),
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
        answered=tuple(float(outcome.answered.mean()) for outcome in both),
        answered_accuracies=tuple(_answered_accuracy(outcome, names) for outcome in both),
        out_of_scope_recalls=refused,
        fixed=fixed,
        broken=broken,
        classes=_class_changes(before, after),
        changes=changes,
    )


def _numbered(values: list[Any]) -> np.ndarray:
    """Number equal values alike. Each that is None or empty gets a number of its own."""
    first_row: dict[Any, int] = {}
    numbers = np.arange(len(values))
    for row, value in enumerate(values):
        if value is not None and value != "":
            numbers[row] = first_row.setdefault(value, row)
    return numbers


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


def _verdict(difference: significance.Difference) -> Verdict:
    if difference.p_value >= significance.SIGNIFICANT:
        return "undecided"
    return "better" if difference.value > 0 else "worse"


def _answered_accuracy(outcome: Outcome, true: list[list[str]]) -> float | None:
    if not outcome.answered.any():
        return None
    is_right = Answers(true, outcome.given).right
    return float(is_right[outcome.answered].mean())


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

"""What each of two models answers, and where those answers differ. It needs no labels."""

import warnings
from collections import Counter
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from crepe_kim.errors import DataWarning, InputError
from crepe_kim.experiments.comparison.classes import ClassMap, SharedClasses
from crepe_kim.runtime.predictor import Predictions, Predictor

ROWS_AT_A_TIME = 4_096


class Outcome(NamedTuple):
    """What one model makes of some texts, under the classes' shared names."""

    given: list[list[str]]  # with its thresholds; a refusal has no label
    answered: np.ndarray  # [texts], with them too
    judged: list[list[str]]  # without the thresholds that were asked for


class ChangedAnswer(NamedTuple):
    """A text that two models answer differently: its position from 0, and both models' labels."""

    row: int
    old: list[str]
    new: list[str]


class Move(NamedTuple):
    """How many `rows` got the `old` labels from one model, and the `new` ones from the other."""

    old: list[str]
    new: list[str]
    rows: int


@dataclass(frozen=True, kw_only=True)
class AnswerChanges:
    """Where a new model answers otherwise than an old one. Nothing here says which is right.

    The models answer with their thresholds, and a refusal is an empty list of labels.

    Attributes:
        rows: How many texts were compared.
        changed: How many of them get another answer.
        answered: The shares of the texts that the old and the new model answer.
        moves: Each pair of an old and a new answer that differ, the commonest first.
        changes: The texts that get another answer.
    """

    rows: int
    changed: int
    answered: tuple[float, ...]
    moves: list[Move] = field(repr=False)
    changes: list[ChangedAnswer] = field(repr=False)

    def to_dict(self) -> dict[str, Any]:
        """Give the changes as JSON holds them.

        Returns:
            The attributes, except `changes`.
        """
        return {
            "rows": self.rows,
            "changed": self.changed,
            "answered": self.answered,
            "moves": [move._asdict() for move in self.moves],
        }


def compare_answers(
    models: list[Predictor], texts: list[str], class_map: ClassMap | None = None
) -> AnswerChanges:
    """List the `texts` that the new one of two `models` answers otherwise than the old one."""
    if not texts:
        raise InputError("There are no texts to compare the models on; give at least one.")
    classes = SharedClasses(models, [], class_map)
    if classes.difference:
        remedy = "If one was merged or renamed, --map OLD=NEW keeps that from counting as a change."
        warnings.warn(f"{classes.difference} {remedy}", DataWarning, stacklevel=3)
    before, after = outcomes(models, classes, texts)
    changes = []
    for row, (old, new) in enumerate(zip(before.given, after.given, strict=True)):
        if old != new:
            changes.append(ChangedAnswer(row, old, new))
    pairs = Counter((tuple(change.old), tuple(change.new)) for change in changes)
    return AnswerChanges(
        rows=len(texts),
        changed=len(changes),
        answered=(float(before.answered.mean()), float(after.answered.mean())),
        moves=[Move(list(old), list(new), rows) for (old, new), rows in pairs.most_common()],
        changes=changes,
    )


def outcomes(models: list[Predictor], classes: SharedClasses, texts: list[str]) -> list[Outcome]:
    """Run each of the `models` on the `texts`, with its thresholds and without them."""
    named = zip(models, classes.names, strict=True)
    return [_outcome(model, names, classes, texts) for model, names in named]


def _outcome(
    model: Predictor, names: np.ndarray, classes: SharedClasses, texts: list[str]
) -> Outcome:
    # Where the other model's out-of-scope label is a class, giving it is a refusal.
    is_refusal = classes.are_out_of_scope(names)
    is_targeted = classes.are_targeted(names)

    given = []
    answered = []
    judged = []
    for start in range(0, len(texts), ROWS_AT_A_TIME):
        predictions = model.score_texts(texts[start : start + ROWS_AT_A_TIME])
        chosen = model.task.chosen(predictions.scores)  # [texts, classes]
        is_answered = predictions.answered & ~chosen[:, is_refusal].any(axis=1)
        plain = _chosen_without_thresholds(predictions, is_refusal, is_targeted)
        given += [sorted(set(names[row])) for row in chosen & is_answered[:, None]]
        answered.append(is_answered)
        judged += [sorted(set(names[row])) for row in plain]
    return Outcome(given, np.concatenate(answered), judged)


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

"""From scores to answers, for one label a text and for several."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, fields, replace
from itertools import pairwise
from typing import Any, ClassVar, Self

import numpy as np

from ..errors import InputError

Label = str | int | float | bool

# The scores at which the calibration curve of several labels bends. Saved models rest on these.
KNOTS = -1e6, -5.0, -3.0, -1.0, 1.0, 1e6


def sigmoid(scores: np.ndarray) -> np.ndarray:
    """Turn log odds into probabilities, in float64 and without overflow."""
    return np.exp(-np.logaddexp(0, -np.asarray(scores, np.float64)))


def curve_pieces(scores: Any, clip: Callable[..., Any] = np.clip) -> Iterator[Any]:
    """Yield how much of the way from 0 to each score lies between each two `KNOTS`."""
    for low, high in pairwise(KNOTS):
        nearest_zero = min(max(0, low), high)
        yield clip(scores, low, high) - nearest_zero


@dataclass(frozen=True, eq=False)
class Task(ABC):
    """What a model is asked. Scores and probabilities are [texts, classes]."""

    classes: np.ndarray
    min_confidence: float | None = None
    # How the labels were given: or as "sets", or a 0/1 "array", "sparse" matrix or "frame".
    form: str = field(default="lists", kw_only=True)
    thresholds: tuple[float, ...] | float = field(default=0.5, kw_only=True)  # of probability
    # The positions of the classes whose thresholds were chosen for a precision or a recall.
    targeted: tuple[int, ...] = field(default=(), kw_only=True)

    name: ClassVar[str]
    activation: ClassVar[str]  # Keras's name for `probabilities`
    is_exclusive: ClassVar[bool]  # whether a text has exactly one label
    answer_key: ClassVar[str]  # what JSON calls an answer

    @abstractmethod
    def probabilities(self, scores: np.ndarray) -> np.ndarray:
        """Return the probability of each class for each text."""

    @abstractmethod
    def chosen(self, scores: np.ndarray) -> np.ndarray:
        """Return the labels that the scores speak for, as a mask [texts, classes]."""

    @abstractmethod
    def answered(self, confidence: np.ndarray, unreadable: np.ndarray) -> np.ndarray:
        """Return whether each text gets an answer, [texts]."""

    @abstractmethod
    def labels(self, scores: np.ndarray, answered: np.ndarray) -> Any:
        """Return an answer for each text."""

    @abstractmethod
    def contrast(self, position: int) -> np.ndarray:
        """Return the classes' weights in the one number that an explanation divides."""

    @property
    def known_labels(self) -> list[Label]:
        """The labels that a scored row may have without counting as never seen."""
        return self.classes.tolist()

    @property
    def has_thresholds(self) -> bool:
        """Whether anything but the highest score decides an answer."""
        return bool(self.min_confidence or self.targeted) or not self.is_exclusive

    @property
    def limits(self) -> np.ndarray:
        """[classes], the probability that each label needs."""
        return np.full(len(self.classes), self.thresholds)

    def best(self, scores: np.ndarray) -> np.ndarray:
        """Return the position of each text's first answer."""
        return scores.argmax(axis=1)

    def confidence(self, scores: np.ndarray) -> np.ndarray:
        """Return the number, from 0 to 1, that `min_confidence` is compared with, [texts]."""
        return self.probabilities(scores)[np.arange(len(scores)), self.best(scores)]

    def with_min_confidence(self, least: float) -> Self:
        """Return the task with this threshold, or with none if it is 0."""
        if not 0 <= least <= 1:
            raise InputError(f"--min-confidence cannot be {least}; give 0 to 1, such as 0.8.")
        return replace(self, min_confidence=float(least) if least else None)

    def to_dict(self) -> dict[str, Any]:
        """Return the task's name and every field but the classes, which are saved apart."""
        names = [entry.name for entry in fields(self) if entry.name != "classes"]
        saved = {name: getattr(self, name) for name in names}
        return {"name": self.name, **saved}


@dataclass(frozen=True, eq=False)
class OneLabel(Task):
    """Each text has one class. With `min_confidence`, a doubtful or unreadable one gets none.

    The answer is the first `targeted` class that reaches its threshold, or else the likeliest
    other one.
    """

    out_of_scope: Label | None = None  # the label of texts that belong to no class
    # A slope and an intercept that turn the top score into the confidence, where that tells
    # texts of no class apart better than the top probability does.
    score_curve: tuple[float, float] | None = None
    is_centred: bool = False  # whether that top score is taken less the mean of all scores
    columns: tuple[Label, ...] = ()  # of a one-hot matrix, if the labels were given as one

    name = "one label"
    activation = "softmax"
    is_exclusive = True
    answer_key = "label"

    @property
    def known_labels(self) -> list[Label]:
        if self.out_of_scope is None:
            return self.classes.tolist()
        return [*self.classes.tolist(), self.out_of_scope]

    def probabilities(self, scores: np.ndarray) -> np.ndarray:
        odds = np.exp(scores - scores.max(axis=1, keepdims=True), dtype=np.float64)
        return odds / odds.sum(axis=1, keepdims=True)

    def best(self, scores: np.ndarray) -> np.ndarray:
        if not self.targeted:
            return super().best(scores)
        others = np.delete(np.arange(len(self.classes)), self.targeted)
        reached = (self.probabilities(scores) >= self.limits).T  # [classes, texts]
        likeliest = others[scores[:, others].argmax(axis=1)]  # [texts]
        return np.select([reached[n] for n in self.targeted], self.targeted, likeliest)

    def chosen(self, scores: np.ndarray) -> np.ndarray:
        return self.best(scores)[:, None] == np.arange(len(self.classes))

    def confidence(self, scores: np.ndarray) -> np.ndarray:
        if self.score_curve is None:
            return super().confidence(scores)
        slope, intercept = self.score_curve
        top = scores.max(axis=1)
        if self.is_centred:
            top = top - scores.mean(axis=1)
        return sigmoid(slope * top + intercept)

    def with_min_confidence(self, least: float) -> Self:
        if least and self.targeted:  # a targeted class answers at a low confidence, by design
            raise InputError(
                "This model has a target precision or recall, which holds only if every text is "
                "answered; leave out --min-confidence."
            )
        return super().with_min_confidence(least)

    def answered(self, confidence: np.ndarray, unreadable: np.ndarray) -> np.ndarray:
        if not self.min_confidence:
            return np.ones(len(confidence), bool)
        return (confidence >= self.min_confidence) & ~unreadable

    def labels(self, scores: np.ndarray, answered: np.ndarray) -> np.ndarray:
        best = self.classes[self.best(scores)]
        if not self.min_confidence:
            return best
        return np.where(answered, best.astype(object), np.array(None))

    def contrast(self, position: int) -> np.ndarray:
        # Taking away the mean leaves the probabilities alone, and gives "against" its meaning.
        return np.eye(1, len(self.classes), position)[0] - 1 / len(self.classes)


@dataclass(frozen=True, eq=False)
class SeveralLabels(Task):
    """A text has each label whose probability reaches its threshold, and `min_confidence`."""

    # From a score to its log odds: those of a score of 0, then the slope between each two KNOTS.
    score_curve: tuple[float, ...] | None = None

    name = "several labels"
    activation = "sigmoid"
    is_exclusive = False
    answer_key = "labels"

    @property
    def limits(self) -> np.ndarray:
        return np.maximum(super().limits, self.min_confidence or 0)

    def log_odds(self, scores: Any, clip: Callable[..., Any] = np.clip) -> Any:
        """Return the log odds of `scores`, which are arrays, or tensors with their own `clip`."""
        if self.score_curve is None:
            return scores
        at_zero, *slopes = self.score_curve
        pieces = curve_pieces(scores, clip)
        return at_zero + sum(slope * piece for slope, piece in zip(slopes, pieces, strict=True))

    def probabilities(self, scores: np.ndarray) -> np.ndarray:
        return sigmoid(self.log_odds(scores))

    def chosen(self, scores: np.ndarray) -> np.ndarray:
        return self.probabilities(scores) >= self.limits

    def answered(self, confidence: np.ndarray, unreadable: np.ndarray) -> np.ndarray:
        return np.ones(len(confidence), bool)  # no label is an answer too

    def labels(self, scores: np.ndarray, answered: np.ndarray) -> list[list[Label]]:
        return [self.classes[row].tolist() for row in self.chosen(scores)]

    def contrast(self, position: int) -> np.ndarray:
        return np.eye(1, len(self.classes), position)[0]


TASKS: dict[str, type[Task]] = {task.name: task for task in (OneLabel, SeveralLabels)}

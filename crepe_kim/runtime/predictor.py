"""The one predictor: it tokenises, scores each part, blends, decides and explains."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from ..errors import require_choice
from .explanation import Explanation, Term, Terms, gather_terms, occlusion_terms
from .fingerprints import Fingerprints
from .parts import Part
from .tasks import Label, Task
from .texts import Texts, as_texts, spans
from .tokens import Batch

# So large, because each distinct word of a batch is split and multiplied only once.
CHARACTERS_AT_ONCE = 2_000_000
TEXTS_AT_ONCE = 20_000
PerClass = float | list[float]  # one number for all classes, or one for each


@dataclass(frozen=True)
class Blend:
    """A model's scores are the weighted sum of its parts' scores, plus offsets."""

    weights: dict[str, PerClass]
    offsets: PerClass = 0.0

    def join(self, parts: Mapping[str, Any]) -> Any:
        """Return the blended scores of the `parts`, which are arrays or tensors."""
        total = 0
        for name, weight in self.weights.items():
            total = total + parts[name] * np.asarray(weight, np.float32)
        return total + np.asarray(self.offsets, np.float32)


@dataclass(frozen=True, kw_only=True)
class Record:
    """Where a model came from, as JSON holds it. Nothing here changes an answer."""

    model: str  # "kim", "crepe" or "ngrams"
    settings: dict[str, Any]  # as they were given
    seed: int
    architecture: dict[str, Any] = field(default_factory=dict)  # the builder's arguments
    network: str | None = None  # the name of a user's own builder
    lacking: list[str] = field(default_factory=list)  # settings that it does not carry out
    resolved: dict[str, Any] = field(default_factory=dict)  # settings that were left to a rule
    history: dict[str, list[float]] = field(default_factory=dict)
    best_epoch: int | None = None
    rows: dict[str, int] = field(default_factory=dict)  # "training", "validation", "unlabelled"
    finished: str | None = None  # an ISO date and time
    source: str | None = None  # the training files' names
    columns: dict[str, Any] | None = None  # their text and label columns
    vectors: dict[str, Any] | None = None  # name, checksum, covered, words
    teacher: dict[str, Any] | None = None  # name, revision, and its validation score
    threshold: dict[str, Any] | None = None  # how the task's thresholds were chosen
    certainty: dict[str, Any] | None = None  # the validation rows' confidence, and share answered
    validated_on_suggested: bool = False  # whether some of those were rows that `suggest` chose
    run: dict[str, Any] | None = None  # what a resumed run must repeat

    @property
    def text_columns(self) -> list[str]:
        """The columns of a file or frame that were joined into the training texts, if any."""
        return list((self.columns or {}).get("text", []))


@dataclass(frozen=True, eq=False)
class Predictions:
    """What a model makes of some texts. Every array has a row for each text.

    Iterating gives a dict for each text, so `pandas.DataFrame(predictions)` is a table of them.
    """

    task: Task
    scores: np.ndarray  # [texts, classes]
    unweighted: dict[str, np.ndarray]  # each part's scores, by its name
    known: np.ndarray  # whether the CNN, or else the n-gram part, knows any of the text
    unreadable: np.ndarray  # whether the text is blank, or no part knows any of it

    @classmethod
    def of(
        cls,
        task: Task,
        blend: Blend,
        texts: list[str],
        parts: dict[str, Any],
        known: dict[str, np.ndarray],
    ) -> Self:
        """Return the predictions for the `texts`, given what `score_parts` made of them."""
        blank = np.fromiter((not text or text.isspace() for text in texts), bool, len(texts))
        by_part = list(known.values())
        unreadable = blank | ~np.any(by_part, axis=0)
        return cls(task, blend.join(parts), parts, by_part[0], unreadable)

    @property
    def parts(self) -> dict[str, np.ndarray]:
        """Each part's scores before weighting, or nothing for a lone part."""
        return self.unweighted if len(self.unweighted) > 1 else {}

    @cached_property
    def probabilities(self) -> np.ndarray:
        """[texts, classes], in the order of the model's classes."""
        return self.task.probabilities(self.scores)

    @cached_property
    def confidence(self) -> np.ndarray:
        """From 0 to 1: what a threshold is compared with."""
        return self.task.confidence(self.scores)

    @cached_property
    def answered(self) -> np.ndarray:
        """False where the model's threshold withholds the answer."""
        return self.task.answered(self.confidence, self.unreadable)

    @property
    def labels(self) -> Any:
        """An array of labels, with None for no answer; with several labels, a list of lists."""
        return self.task.labels(self.scores, self.answered)

    def __iter__(self) -> Iterator[dict[str, Any]]:
        labels = self.labels
        columns = {
            self.task.answer_key: labels if isinstance(labels, list) else labels.tolist(),
            "confidence": self.confidence.tolist(),
            "answered": self.answered.tolist(),
            "known": self.known.tolist(),
        }
        for label, chances in zip(self.task.classes, self.probabilities.T, strict=True):
            columns[f"probability_{label}"] = chances.tolist()
        for row in zip(*columns.values(), strict=True):
            yield dict(zip(columns, row, strict=True))


def score_parts(
    parts: Mapping[str, Part], texts: list[str], classes: int
) -> tuple[dict[str, np.ndarray], dict[str, np.ndarray]]:
    """Return each part's scores of the `texts`, and whether it knows a token of each."""
    scores = {name: np.empty((len(texts), classes), np.float32) for name in parts}
    known = {name: np.empty(len(texts), bool) for name in parts}
    for start, end in spans(texts, CHARACTERS_AT_ONCE, TEXTS_AT_ONCE):
        batch = Batch(texts[start:end])
        for name in reversed([*parts]):
            scores[name][start:end], known[name][start:end] = parts[name].scores(batch)
    return scores, known


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class Predictor:
    """A trained model. It never changes, so threads and forked processes can share it."""

    task: Task
    parts: Mapping[str, Part]  # by name, such as "cnn" and "ngrams"
    blend: Blend
    record: Record
    fingerprints: Fingerprints  # of the texts that it was fitted or validated on

    @property
    def classes_(self) -> np.ndarray:
        """The labels, in the order of the probabilities."""
        return self.task.classes

    def with_min_confidence(self, least: float | None) -> Self:
        """Replace the threshold below which the model gives no answer.

        Args:
            least: From 0, which answers every text, to 1. None keeps the model's own.

        Returns:
            A model with that threshold, and no record of what its earlier one promised.
        """
        if least is None:
            return self
        task = self.task.with_min_confidence(least)
        record = replace(self.record, threshold=None)
        return replace(self, task=task, record=record)

    def with_record(self, **changes: Any) -> Self:
        """Return the model with these `changes` to the fields of its record."""
        return replace(self, record=replace(self.record, **changes))

    def score_texts(self, texts: Texts) -> Predictions:
        """Say everything that the model makes of each text.

        Args:
            texts: A list, array or Series of strings.

        Returns:
            The `labels`, `probabilities`, `confidence`, `answered` and each of the `parts`' scores.
        """
        texts = as_texts(texts, self.record.text_columns)
        parts, known = score_parts(self.parts, texts, len(self.classes_))
        return Predictions.of(self.task, self.blend, texts, parts, known)

    def predict(self, texts: Texts) -> Any:
        """Label some texts.

        Args:
            texts: A list, array or Series of strings.

        Returns:
            An array with a label for each text, or None where the model's threshold withholds it.
            A model of several labels gives a list of labels for each text.
        """
        return self.score_texts(texts).labels

    def predict_proba(self, texts: Texts) -> np.ndarray:
        """Give each class's probability.

        Args:
            texts: A list, array or Series of strings.

        Returns:
            An array [texts, classes], in the order of `classes_`.
        """
        return self.score_texts(texts).probabilities

    def explain(self, text: str, label: Label | None = None) -> Explanation:
        """Find the phrases that speak for and against a label.

        Args:
            text: One string.
            label: One of the classes. By default, the model's answer.

        Returns:
            The phrases with their weights, and whether those are exact or an estimate.
        """
        predicted = self.score_texts([text])
        if label is None:
            position = int(self.task.best(predicted.scores)[0])
        else:
            names = [str(name) for name in self.classes_]
            require_choice("label", str(label), names)
            position = names.index(str(label))
        contrast = self.task.contrast(position)  # [classes]
        score = float(predicted.scores[0] @ contrast)

        exact_terms = self._exact_terms(text, contrast)
        if exact_terms is None:  # each word is blanked in turn
            words, terms = occlusion_terms(
                text, lambda texts: self.score_texts(texts).scores @ contrast, score
            )
        else:
            words, terms = exact_terms
        bias, phrases, shares = gather_terms(words, terms)
        return Explanation(
            label=self.classes_.tolist()[position],
            confidence=float(predicted.probabilities[0, position]),
            exact=exact_terms is not None,
            score=score,
            bias=bias,
            phrases=phrases,
            words=shares,
            known=bool(predicted.known[0]),
            answered=bool(predicted.answered[0]),
        )

    def _exact_terms(self, text: str, contrast: np.ndarray) -> Terms | None:
        """Divide a text's scores times `contrast` among its words, if every part can."""
        batch = Batch([text])
        words: list[str] = []
        terms = [Term((), float(np.sum(contrast * self.blend.offsets)), "offsets")]
        for name, part in self.parts.items():
            divided = part.terms(batch, contrast * self.blend.weights[name])
            if divided is None:
                return None
            words, own_terms = divided  # all parts find the same words
            terms += own_terms
        return words, terms

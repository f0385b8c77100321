"""Whether a model is less sure of new texts than it was of its validation rows."""

from dataclasses import dataclass
from math import sqrt
from typing import Self

import numpy as np

from crepe_kim.runtime.predictor import Predictor
from crepe_kim.wording import counted

STANDARD_ERRORS = 2.58  # by chance, one of two figures falls so far once in a hundred checks
LEAST_TEXTS = 20


@dataclass(frozen=True)
class Certainty:
    """How sure a model is of some texts. A spread is a standard deviation between texts."""

    texts: int  # related ones count as one
    min_confidence: float | None  # the threshold that decided what was answered
    answered: float
    answered_spread: float
    confidence: float
    confidence_spread: float

    @classmethod
    def of(
        cls,
        confidence: np.ndarray,
        answered: np.ndarray,
        group_ids: np.ndarray,
        min_confidence: float | None,
    ) -> Self:
        """Sum up the `confidence` in each of some distinct texts, and whether it was `answered`."""
        return cls(
            texts=len(np.unique(group_ids)),
            min_confidence=min_confidence,
            answered=float(answered.mean()),
            answered_spread=float(answered.std()),
            confidence=float(confidence.mean()),
            confidence_spread=float(confidence.std()),
        )


@dataclass(frozen=True)
class Drift:
    """A model's certainty on new texts, beside that on its validation rows.

    Attributes:
        pile: On the new texts, or None if the model was trained on nearly all of them.
        validation: On the validation rows, or None if the model has no record of them.
        has_fallen: Whether the share answered or the mean confidence has fallen by more than
            chance. It is None if that cannot be told.
        summary: The verdict in a sentence, or the reason that there is none.
    """

    pile: Certainty | None
    validation: Certainty | None
    has_fallen: bool | None
    summary: str


def check_drift(model: Predictor, pile: Certainty | None) -> Drift:
    """Compare a `model`'s certainty on a `pile` of new texts with what its record holds."""
    recorded = model.record.certainty
    if recorded is None:
        reason = (
            "This model has no record of its confidence on validation rows, so a fall cannot be "
            "checked; train it again with this version, and with validation rows."
        )
        return Drift(pile, None, None, reason)
    validation = Certainty(**recorded)
    if pile is None or pile.texts < LEAST_TEXTS:
        new = counted(0 if pile is None else pile.texts, "text")
        reason = f"The pile has {new} that the model was not trained on: too few to show a fall."
        return Drift(None, validation, None, reason)
    if model.record.validated_on_suggested:
        reason = (
            "The validation rows were suggested ones, which are unlike other texts, so a fall "
            "cannot be checked; train with --validation on rows from suggest --random."
        )
        return Drift(pile, validation, None, reason)

    figures = {"confidence": "the mean confidence"}
    if pile.min_confidence == validation.min_confidence:
        figures = {"answered": "the share answered"} | figures
    fallen = [name for figure, name in figures.items() if _has_fallen(figure, validation, pile)]
    if not fallen:
        verdict = "Nothing has fallen by more than chance. A new topic may still show as a cluster."
        return Drift(pile, validation, False, verdict)
    subject = " and ".join(fallen).capitalize()
    verdict = (
        f"{subject} {'has' if len(fallen) == 1 else 'have'} fallen by more than chance: these "
        "texts are unlike the validation rows. Label the suggested rows, and train again."
    )
    return Drift(pile, validation, True, verdict)


def _has_fallen(figure: str, before: Certainty, after: Certainty) -> bool:
    """Test a fall in "answered" or "confidence", one-sided and with the two spreads pooled."""
    squares = sum(own.texts * getattr(own, f"{figure}_spread") ** 2 for own in (before, after))
    error = sqrt(squares / (before.texts * after.texts))
    return getattr(before, figure) - getattr(after, figure) > STANDARD_ERRORS * error

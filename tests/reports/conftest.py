from dataclasses import dataclass

import numpy as np
import pytest

from crepe_kim.runtime.explanation import Term
from crepe_kim.runtime.predictor import Blend, Predictor, Record
from crepe_kim.runtime.texts import fingerprints


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class LookupModel(Predictor):
    """Gives each of its texts the scores that a test chose, and any other text zeros."""

    texts: list[str]
    scores: dict[str, np.ndarray]
    is_exact: bool

    def score_parts(self, texts):
        position = {text: row for row, text in enumerate(self.texts)}
        rows = [position.get(text, -1) for text in texts]
        parts = {name: np.pad(own, [(0, 1), (0, 0)])[rows] for name, own in self.scores.items()}
        return parts, np.ones(len(texts), bool)

    def exact_terms(self, text, contrasts):
        """The first word decides."""
        return (text.split(), [Term((0,), 1.5, "ngrams")]) if self.is_exact else None


@pytest.fixture(scope="session")
def lookup():
    def build(task, scores, *, texts=None, seen=(), ngrams=None, is_exact=False, **record):
        """`ngrams` are the scores of a second part, which has no weight."""
        parts = {"cnn": scores} | ({} if ngrams is None else {"ngrams": ngrams})
        return LookupModel(
            task=task,
            is_exact=is_exact,
            blend=Blend({name: float(name == "cnn") for name in parts}),
            record=Record(
                **{"model": "kim", "settings": {}, "architecture": {}, "seed": 0} | record
            ),
            fingerprints=np.sort(fingerprints(seen)),
            texts=texts or [f"text {row}" for row in range(len(scores))],
            scores={name: np.array(own, float) for name, own in parts.items()},
        )

    return build

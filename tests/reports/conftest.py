from dataclasses import dataclass

import numpy as np
import pytest

from crepe_kim.runtime.explanation import Term
from crepe_kim.runtime.fingerprints import Fingerprints, digests
from crepe_kim.runtime.parts import Part
from crepe_kim.runtime.predictor import Blend, Predictor, Record


@dataclass(frozen=True)
class LookupPart(Part):
    """Gives each of its texts the scores that a test chose, and any other text zeros."""

    texts: list[str]
    table: np.ndarray
    share: float | None  # of the score that a text's first word gets, if it explains exactly

    def describe(self):
        raise NotImplementedError

    def scores(self, batch):
        position = {text: row for row, text in enumerate(self.texts)}
        rows = [position.get(text, -1) for text in batch.texts]
        return np.pad(self.table, [(0, 1), (0, 0)])[rows], np.ones(len(rows), bool)

    def terms(self, batch, contrast):
        words = batch.texts[0].split()
        return None if self.share is None else (words, [Term((0,), self.share, "ngrams")])


class LookupModel(Predictor):
    @property
    def texts(self):
        return self.parts["cnn"].texts


@pytest.fixture(scope="session")
def lookup():
    def build(task, scores, *, texts=None, seen=(), ngrams=None, is_exact=False, **record):
        """`ngrams` are the scores of a second part, which has no weight."""
        parts = {"cnn": scores} | ({} if ngrams is None else {"ngrams": ngrams})
        texts = texts or [f"text {row}" for row in range(len(scores))]
        return LookupModel(
            task=task,
            parts={
                name: LookupPart(
                    texts, np.array(table), 1.5 * (name == "cnn") if is_exact else None
                )
                for name, table in parts.items()
            },
            blend=Blend({name: float(name == "cnn") for name in parts}),
            record=Record(
                **{"model": "kim", "settings": {}, "architecture": {}, "seed": 0} | record
            ),
            fingerprints=Fingerprints(np.sort(digests(seen)), "exact"),
        )

    return build

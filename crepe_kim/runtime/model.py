"""A trained model whose parts NumPy computes."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from .arrays import Arrays
from .crepe import CrepeNetwork
from .explanation import Term
from .kim import KimNetwork
from .ngrams import NgramPart
from .predictor import Predictor
from .texts import spans
from .tokens import Batch

NETWORKS = {"kim": KimNetwork, "crepe": CrepeNetwork}
CHARACTERS_AT_ONCE = 200_000
TEXTS_AT_ONCE = 1_000


class Contents(NamedTuple):
    """A model as plain data: what a saved folder and a wheel each hold in their own way."""

    fields: dict[str, Any]  # those of every `Predictor`
    description: dict[str, Any]  # of the network, apart from its arrays
    encoder: dict[str, Any]
    network: Arrays
    ngrams: Arrays | None


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class NumpyModel(Predictor):
    """Nothing in it changes after loading, so threads and forked processes can share it."""

    network: KimNetwork | CrepeNetwork
    ngrams: NgramPart | None

    @classmethod
    def of(cls, contents: Contents) -> Self:
        """Return the model that the `contents` describe."""
        fields, description, encoder, arrays, ngrams = contents
        classes = len(fields["task"].classes)
        return cls(
            **fields,
            network=NETWORKS[description["network"]](description, encoder, arrays, classes),  # type: ignore[arg-type]
            ngrams=None if ngrams is None else NgramPart(ngrams, classes),
        )

    def score_parts(self, texts: list[str]) -> tuple[dict[str, np.ndarray], np.ndarray]:
        names = ["cnn"] if self.ngrams is None else ["cnn", "ngrams"]
        parts = {name: np.empty((len(texts), len(self.classes_)), np.float32) for name in names}
        known = np.empty(len(texts), bool)
        for first, last in spans(texts, CHARACTERS_AT_ONCE):
            for start in range(first, last, TEXTS_AT_ONCE):
                rows = slice(start, min(start + TEXTS_AT_ONCE, last))
                batch = Batch(texts[rows])
                parts["cnn"][rows], known[rows] = self.network.scores(batch)
                if self.ngrams is not None:
                    parts["ngrams"][rows] = self.ngrams.scores(batch)
        return parts, known

    def exact_terms(
        self, text: str, contrasts: dict[str, np.ndarray]
    ) -> tuple[list[str], list[Term]] | None:
        if not isinstance(self.network, KimNetwork):
            return None
        batch = Batch([text])
        terms = list(self.network.terms(batch, contrasts["cnn"]))
        if self.ngrams is not None:
            terms += self.ngrams.terms(batch, contrasts["ngrams"])
        return batch.spaced(self.network.rules)[0].split(), terms

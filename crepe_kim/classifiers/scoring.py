"""The one function from raw strings to class scores, for prediction and for export."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import tensorflow as tf
from scipy.special import softmax

from crepe_kim.text.strings import to_utf8, trace
from crepe_kim.training.blending import join
from crepe_kim.training.engines import Engine
from crepe_kim.training.ngram_part import LinearPart


@dataclass(frozen=True)
class Scores:
    scores: np.ndarray  # [texts, classes]
    parts: dict[str, np.ndarray]  # "cnn" and "ngrams", before weighting; empty for a lone CNN
    known: np.ndarray  # [texts], whether the CNN knows any of the text's tokens

    @property
    def probabilities(self) -> np.ndarray:
        return softmax(self.scores.astype(np.float64), axis=1)


class Scorer:
    def __init__(
        self, engine: Engine, linear: LinearPart | None, weights: dict[str, float]
    ) -> None:
        self.engine = engine
        self.linear = linear
        self.weights = weights

    def __call__(self, texts: tf.Tensor) -> dict[str, tf.Tensor]:
        """[batch] strings -> the fields of `Scores`, with the parts beside the others."""
        ids = self.engine.encoder.ids(texts)
        known = tf.reduce_any(ids >= self.engine.encoder.first_known_id, axis=1)
        if self.linear is None:
            return {"scores": self.engine.logits(ids), "known": known}
        parts = {"cnn": self.engine.logits(ids), "ngrams": self.linear(texts)}
        return {"scores": join(parts, self.weights), "known": known, **parts}

    @cached_property
    def _traced(self) -> Callable[[tf.Tensor], dict[str, tf.Tensor]]:
        return trace(self.__call__)

    def score(self, texts: list[str]) -> Scores:
        shape = len(texts), self.engine.model.output_shape[1]
        parts = {
            name: np.empty(shape, np.float32) for name in (self.weights if self.linear else ())
        }
        result = Scores(np.empty(shape, np.float32), parts, np.empty(len(texts), bool))
        fields = {"scores": result.scores, "known": result.known, **parts}
        traced = self._traced

        def fill(rows: np.ndarray) -> None:
            for name, values in traced(
                tf.constant(to_utf8(texts[row] for row in rows.tolist()))
            ).items():
                fields[name][rows] = values

        # String ops use one core, so a second batch runs beside the first.
        pool = ThreadPoolExecutor(2)
        try:
            list(pool.map(fill, self.engine.prediction_batches(texts)))
        finally:
            pool.shutdown(cancel_futures=True)
        return result

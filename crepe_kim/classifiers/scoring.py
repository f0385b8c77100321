"""The one function from raw strings to class scores, for prediction and for export."""

import numpy as np
import tensorflow as tf

from crepe_kim.text.strings import to_utf8
from crepe_kim.training.engines import Engine

STRINGS = tf.TensorSpec([None], tf.string, name="text")


class Scorer:
    def __init__(self, engine: Engine) -> None:
        self.engine = engine
        self._traced = tf.function(self.__call__, input_signature=[STRINGS], autograph=False)

    def __call__(self, texts: tf.Tensor) -> tf.Tensor:
        """[batch] strings -> [batch, classes]; their softmax is the probabilities."""
        return self.engine.logits(self.engine.encode(texts))

    def scores(self, texts: list[str]) -> np.ndarray:
        scores = np.empty((len(texts), self.engine.model.output_shape[1]), np.float32)
        for rows in self.engine.scoring_batches(texts):
            scores[rows] = self._traced(tf.constant(to_utf8(texts[row] for row in rows)))
        return scores

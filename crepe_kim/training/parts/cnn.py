"""The CNN: a plain Keras model, and what turns texts into its input."""

import json
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import keras
import numpy as np
import tensorflow as tf

from crepe_kim.models.heads import features_of
from crepe_kim.runtime.explanation import Term
from crepe_kim.runtime.manifest import ENCODER, MODEL
from crepe_kim.text.strings import to_utf8, trace
from crepe_kim.training.architectures import Architecture
from crepe_kim.training.devices import refuse_forked_child
from crepe_kim.training.engines import Encoder, Engine


@dataclass(frozen=True, eq=False)
class CnnPart:
    """A `Part` that also says, under "known", whether it knows any token of each text."""

    architecture: Architecture
    model: keras.Model
    encoder: Encoder
    engine_setting: str = "auto"

    @cached_property
    def engine(self) -> Engine:
        """What runs the model."""
        return self.architecture.engine(self.engine_setting, self.model, self.encoder)

    def __call__(self, texts: tf.Tensor) -> dict[str, tf.Tensor]:
        scores, ids = self.engine.score(texts)
        return {"cnn": scores, "known": tf.reduce_max(ids, axis=1) >= self.encoder.first_known_id}

    def embed(self, texts: list[str]) -> np.ndarray:
        """Return what the output layer reads of each of the `texts`, [texts, features]."""
        refuse_forked_child()
        engine, features_for, size = self._embedding
        features = np.empty((len(texts), size), np.float32)
        for rows in engine.prediction_batches(texts):
            features[rows] = features_for(tf.constant(to_utf8(texts[row] for row in rows)))
        return features

    @cached_property
    def _embedding(self) -> tuple[Engine, Callable[[tf.Tensor], tf.Tensor], int]:
        engine = self.architecture.plain_engine(self.model, self.encoder)
        network = features_of(self.model)
        return engine, trace(lambda texts: engine.run(network, texts)[0]), network.output_shape[1]

    def exact_terms(self, text: str, contrast: np.ndarray) -> tuple[list[str], list[Term]] | None:
        return self.architecture.exact_terms(self.model, self.encoder, text, contrast)

    def write(self, folder: Path) -> None:
        self.model.save(folder / MODEL)
        (folder / ENCODER).write_bytes(json.dumps(self.encoder.get_config(), indent=1).encode())

    def for_export(self) -> tuple[Self, list[Any]]:
        encoder = self.encoder.for_export()
        return replace(self, encoder=encoder, engine_setting="plain"), [self.model, *encoder.tables]

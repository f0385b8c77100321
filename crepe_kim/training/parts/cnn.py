"""The CNN: a plain Keras model, and what turns texts into its input."""

import json
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import keras
import numpy as np
import tensorflow as tf

from crepe_kim.runtime.explanation import Term
from crepe_kim.runtime.manifest import ENCODER, MODEL
from crepe_kim.training.architectures import Architecture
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

    def exact_terms(self, text: str, contrast: np.ndarray) -> tuple[list[str], list[Term]] | None:
        return self.architecture.exact_terms(self.model, self.encoder, text, contrast)

    def write(self, folder: Path) -> None:
        self.model.save(folder / MODEL)
        (folder / ENCODER).write_bytes(json.dumps(self.encoder.get_config(), indent=1).encode())

    def for_export(self) -> tuple[Self, list[Any]]:
        encoder = self.encoder.for_export()
        return replace(self, encoder=encoder, engine_setting="plain"), [self.model, *encoder.tables]

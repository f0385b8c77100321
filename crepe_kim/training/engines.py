"""The two ways to run a model on text: through its own layers, or through its CPU twin."""

from collections.abc import Sequence
from functools import cached_property

import keras
import numpy as np
import tensorflow as tf

from crepe_kim.errors import InputError
from crepe_kim.models.fast.crepe import FastCrepe
from crepe_kim.models.fast.kim import MONOTONE_ACTIVATIONS, FastKim
from crepe_kim.models.stand_in import StandIn
from crepe_kim.text.characters import CharacterEncoder
from crepe_kim.text.words import WordEncoder
from crepe_kim.training.sampling import batches_by_length

Encoder = WordEncoder | CharacterEncoder


class Engine:
    """The plain engine."""

    name = "plain"
    steps_at_once = 1

    def __init__(self, model: keras.Model, encoder: Encoder) -> None:
        self.model = model
        self.encoder = encoder

    def encode(self, texts: tf.Tensor) -> tf.Tensor:
        return self.encoder(texts)

    def network_to_train(self) -> keras.Model:
        with self.model.distribute_strategy.scope():
            return StandIn(self.model)

    def logits(self, ids: tf.Tensor) -> tf.Tensor:
        inputs = self.encoder.frames(ids) if isinstance(self.encoder, CharacterEncoder) else ids
        return tf.cast(self._to_logits(inputs, training=False), tf.float32)

    def scoring_batches(self, texts: Sequence[str]) -> list[np.ndarray]:
        return batches_by_length(texts, rows=128, characters=100_000)

    def prediction_batches(self, texts: Sequence[str]) -> list[np.ndarray]:
        return self.scoring_batches(texts)

    @cached_property
    def _to_logits(self) -> keras.Model:
        return keras.Model(self.model.input, self.model.get_layer("logits").output)


class FastEngine(Engine):
    name = "fast"

    def __init__(self, model: keras.Model, encoder: Encoder) -> None:
        super().__init__(model, encoder)
        self.twin_class = FastKim if isinstance(encoder, WordEncoder) else FastCrepe
        if self.twin_class is FastKim:  # its step is so short that returning to Python shows
            self.steps_at_once = 16

    def encode(self, texts: tf.Tensor) -> tf.Tensor:
        return self.encoder.ids(texts)

    def network_to_train(self) -> keras.Model:
        return self.twin_class(self.model)

    def logits(self, ids: tf.Tensor) -> tf.Tensor:
        return self.twin_class(self.model).prediction_logits(ids)

    def scoring_batches(self, texts: Sequence[str]) -> list[np.ndarray]:
        if self.twin_class is FastKim:
            return batches_by_length(texts, rows=512, characters=100_000)
        return batches_by_length(texts, rows=128, characters=40_000)

    def prediction_batches(self, texts: Sequence[str]) -> list[np.ndarray]:
        if self.twin_class is FastKim:  # the more texts, the more often a word's product is reused
            return batches_by_length(texts, rows=6_000, characters=2_000_000)
        return self.scoring_batches(texts)


def choose_engine(name: str, model: keras.Model, encoder: Encoder) -> Engine:
    obstacle = _why_not_fast(model)
    if name == "fast" and obstacle:
        raise InputError(f"engine='fast' cannot serve {obstacle} exactly; use 'auto' or 'plain'.")
    on_cpu = not tf.config.get_visible_devices("GPU")
    fast = name == "fast" or (name == "auto" and on_cpu and not obstacle)
    return (FastEngine if fast else Engine)(model, encoder)


def _why_not_fast(model: keras.Model) -> str | None:
    if model.distribute_strategy.num_replicas_in_sync > 1:
        return "several devices"
    for layer in model.layers:
        if layer.compute_dtype != layer.variable_dtype:
            return "mixed precision"
        if isinstance(layer, keras.layers.Conv2D):
            activation = keras.activations.serialize(layer.activation)
            if activation not in MONOTONE_ACTIVATIONS:
                return f"the activation {activation}"
    return None

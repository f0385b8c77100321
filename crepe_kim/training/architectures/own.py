"""A user's network. It reads what Kim's or Crepe reads, and nothing else is assumed of it."""

import logging
import warnings
from contextlib import suppress
from typing import Any, Self

import keras
import numpy as np
import tensorflow as tf

from crepe_kim.errors import DataWarning, InputError
from crepe_kim.models.heads import scores_of
from crepe_kim.models.keras_file import why_not_loadable
from crepe_kim.models.own import Builder, call_builder, default_seeds, fingerprint, import_network
from crepe_kim.training.architectures.base import (
    Architecture,
    Arguments,
    Client,
    Design,
    Perturbation,
)
from crepe_kim.training.data import TrainingData
from crepe_kim.training.engines import Encoder
from crepe_kim.training.settings import Settings

log = logging.getLogger(__name__)


class OwnNetwork(Architecture[Settings, Encoder]):
    """A network that only runs through its own Keras layers.

    Args:
        base: The architecture whose input and settings it takes.
        name: What messages and the saved record call it.
        make: Called like `Architecture.build`. A loaded network has none, and needs none.
        source: The user's function, if `make` only wraps it. Its code is part of the checksum.
    """

    def __init__(
        self,
        base: Architecture,
        name: str,
        make: Builder | None = None,
        source: Builder | None = None,
    ) -> None:
        self.base, self.own_name, self.make = base, name, make
        self.source = source or make
        self.kind, self.plain_engine = base.kind, base.own_engine

    @classmethod
    def from_builder(cls, base: Architecture, name: str, network: str | Builder) -> Self:
        """Return `network`, a builder or FILE.py:FUNCTION, under `name`, with `base`'s input."""
        if isinstance(network, str) and network.startswith("<"):
            raise InputError(
                "A saved model does not hold its builder; set network to the function "
                f"{network[1:-1]}, or fit a new classifier of the subclass that has it."
            )
        builder = import_network(network) if isinstance(network, str) else network
        if builder is None:
            raise InputError(f"The network {network!r} names no function; write FILE.py:FUNCTION.")

        def make(arguments: Arguments, **start: Any) -> keras.Model:
            given = base.builder_arguments(arguments | start)
            return call_builder(builder, base.leading_arguments, given)

        return cls(base, name, make, builder)

    def build(self, arguments: Arguments, **start: Any) -> keras.Model:
        if self.make is None:
            raise InputError(f"Building {self.own_name} again needs its builder; set network.")
        with default_seeds(start.get("seed")):
            model = self.make(arguments, **start)
        if not isinstance(model, keras.Model) or not getattr(model, "inputs", None):
            raise InputError(
                f"{self.own_name} gave a {type(model).__name__} with no keras.Input; return "
                "keras.Model(inputs, outputs), or a Sequential that starts with keras.Input."
            )
        if len(model.inputs) > 1 or model.output_shape != (None, arguments["num_classes"]):
            raise InputError(
                f"{self.own_name} must have one input, and one output of shape "
                f"(None, {arguments['num_classes']}), not {model.output_shape}."
            )
        return model

    def fit_encoder(self, encoder: Encoder, model: keras.Model, texts: list[str]) -> Encoder:
        log.info(f"The fast engine does not know {self.own_name}, so its Keras layers run.")
        if obstacle := why_not_loadable(model):
            message = f"This network will train, but cannot be saved. {obstacle}"
            warnings.warn(message, DataWarning, stacklevel=2)
        return self.base.encoder_for_own(encoder, model, texts)

    def review(self, model: keras.Model, encoder: Encoder, texts: list[str]) -> None:
        to_scores = scores_of(model)
        if not np.isfinite(np.asarray(to_scores(encoder([""])), np.float32)).all():
            message = (
                f"{self.own_name} gives NaN for a text with no known word; mind its divisions."
            )
            warnings.warn(message, DataWarning, stacklevel=2)
        if model.input_shape[1] is not None:
            return
        if any(_padding_matters(to_scores, encoder([text]).numpy()) for text in texts[:4]):
            message = (
                f"The answers of {self.own_name} depend on how far a text is padded. Prediction "
                "always pads a text alike, but training pads to a batch's longest; mask id 0."
            )
            warnings.warn(message, DataWarning, stacklevel=2)

    def checksums(self, settings: Settings) -> dict[str, str | None]:
        sample = self.build(self.arguments(settings, num_classes=3), seed=0)
        return self.base.checksums(settings) | {"network": fingerprint(sample, self.source)}

    def why_not_fast(self, model: keras.Model) -> str:
        return "a network of your own"

    def for_onnx(self, model: keras.Model, arguments: Arguments) -> keras.Model:
        return model

    def least_weights(self, arguments: Arguments) -> int:
        return 0  # its saved layers are checked instead

    def design(self, settings: Settings, data: TrainingData) -> Design:
        return self.base.design(settings, data)

    def arguments(self, settings: Settings, num_classes: int) -> Arguments:
        return self.base.arguments(settings, num_classes)

    def encoder_from(self, config: dict[str, Any]) -> Encoder:
        return self.base.encoder_from(config)

    def suits(self, encoder: Encoder, arguments: Arguments) -> bool:
        return self.base.suits(encoder, arguments)

    def client(self, encoder: Encoder) -> Client:
        return self.base.client(encoder)

    def perturbation(self, encoder: Encoder, data: TrainingData) -> Perturbation | None:
        return self.base.perturbation(encoder, data)


def _padding_matters(to_scores: keras.Model, padded: np.ndarray) -> bool:
    """Compares a text's ids with as few pads as the network takes, and with many."""
    words = max(int(np.count_nonzero(padded)), 1)
    many = np.asarray(to_scores(np.pad(padded, [(0, 0), (0, padded.shape[1])])), np.float32)
    for length in range(words, padded.shape[1] + 1):
        with suppress(ValueError, tf.errors.OpError):  # shorter than one of its windows
            few = np.asarray(to_scores(padded[:, :length]), np.float32)
            if np.isfinite(few).all():
                return not np.allclose(few, many, atol=1e-4, rtol=1e-3)
    return False

"""What an architecture must say."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

import keras
import numpy as np
import tensorflow as tf

from crepe_kim.errors import InputError
from crepe_kim.runtime.explanation import Term
from crepe_kim.training.data import TrainingData
from crepe_kim.training.engines import Encoder, EncoderT, Engine, PlainEngine
from crepe_kim.training.settings import Role, Settings, builtin, declared

SettingsT = TypeVar("SettingsT", bound=Settings)
Arguments = dict[str, Any]
Perturbation = Callable[[tf.Tensor, tf.Tensor], tf.Tensor]  # a batch's inputs, and the step


@dataclass(frozen=True)
class Design:
    """An encoder, and the arguments with which to build its network."""

    encoder: Encoder
    arguments: Arguments  # the builder's, as JSON holds them
    start: Arguments  # and those that only say how the weights start
    vectors: dict[str, Any] | None = None  # what is recorded of them
    resolved: Arguments = field(default_factory=dict)  # settings that were left to a rule


@dataclass(frozen=True)
class Client:
    """How a program in another language makes the network's ids."""

    tokens: list[str]  # in the order of their ids
    rules: dict[str, Any]
    to_input: Callable[[tf.Tensor], tf.Tensor] = tf.identity


class Architecture(ABC, Generic[SettingsT, EncoderT]):
    """A kind of network: its encoder, its builder, its engines and its explanation."""

    kind: str
    builder: Callable[..., keras.Model]
    leading_arguments: tuple[str, ...]  # the builder's that have no default
    plain_engine: type[PlainEngine]
    own_engine: type[PlainEngine]  # for a user's network with the same input
    fast_engine: type[Engine]
    own_name: str | None = None

    @abstractmethod
    def design(self, settings: SettingsT, data: TrainingData) -> Design:
        """Return the encoder and the builder's arguments for these `settings` and `data`."""

    @abstractmethod
    def arguments(self, settings: SettingsT, num_classes: int) -> Arguments:
        """Return the builder's arguments, as far as `settings` and `num_classes` tell them."""

    @abstractmethod
    def encoder_from(self, config: dict[str, Any]) -> Encoder:
        """Return the encoder whose `get_config` gave `config`."""

    @abstractmethod
    def least_weights(self, arguments: Arguments) -> int:
        """Return a lower bound on the numbers in a network of these `arguments`, unbuilt."""

    @abstractmethod
    def suits(self, encoder: EncoderT, arguments: Arguments) -> bool:
        """Return whether a network with these `arguments` can read the ids of `encoder`."""

    @abstractmethod
    def client(self, encoder: EncoderT) -> Client:
        """Return what a program in another language needs to do the work of `encoder`."""

    def builder_arguments(self, arguments: Arguments) -> Arguments:
        """Return `arguments`, which are as JSON holds them, in the form that the builder takes."""
        return arguments

    def build(self, arguments: Arguments, **start: Any) -> keras.Model:
        """Return an uncompiled network of these `arguments`, with the first weights of `start`."""
        return self.builder(**self.builder_arguments(arguments | start))

    def encoder_for_own(self, encoder: EncoderT, model: keras.Model, texts: list[str]) -> Encoder:
        """Return `encoder`, adapted to feed the training `texts` to a user's own `model`."""
        return encoder

    def fit_encoder(self, encoder: Encoder, model: keras.Model, texts: list[str]) -> Encoder:
        """Return the `encoder` to use, now that `model` is built for the training `texts`."""
        return encoder

    def checksums(self, settings: SettingsT) -> dict[str, str | None]:
        """Return, by setting, a checksum of what the `settings` name outside themselves."""
        return {}

    def perturbation(self, encoder: EncoderT, data: TrainingData) -> Perturbation | None:
        """Return what changes the batches that `encoder` makes of `data` in training, or None."""
        return None

    def review(self, model: keras.Model, encoder: EncoderT, texts: list[str]) -> None:
        """Warn of anything doubtful in how the trained `model` and `encoder` treat `texts`."""
        return

    def exact_terms(
        self, model: keras.Model, encoder: EncoderT, text: str, contrast: np.ndarray
    ) -> tuple[list[str], list[Term]] | None:
        """Divide a text's score among its words.

        Args:
            model: The trained network.
            encoder: Its encoder.
            text: One string.
            contrast: [classes], the weights with which the scores make one number.

        Returns:
            The words and the terms that add up to that number, or None if there are none such.
        """
        return None

    def for_onnx(self, model: keras.Model, arguments: Arguments) -> keras.Model:
        """Return `model`, which was built from `arguments`, in operations that ONNX has."""
        portable = self.build(arguments | {"dtype": "float32"})
        portable.set_weights(model.get_weights())
        return portable

    def engine(self, name: str, model: keras.Model, encoder: Encoder) -> Engine:
        """Choose how a network is run.

        Args:
            name: "auto", "fast" or "plain".
            model: The plain Keras model.
            encoder: What makes its input.

        Returns:
            The engine. "auto" gives the fast one on a CPU, if it can serve the model exactly.
        """
        obstacle = self.why_not_fast(model)
        if name == "fast" and obstacle:
            raise InputError(
                f"engine='fast' cannot serve {obstacle} exactly; use 'auto' or 'plain'."
            )
        on_cpu = not tf.config.get_visible_devices("GPU")
        is_fast = name == "fast" or (name == "auto" and on_cpu and not obstacle)
        return self.fast_engine(model, encoder) if is_fast else self.plain_engine(model, encoder)

    def why_not_fast(self, model: keras.Model) -> str | None:
        """Return what keeps the fast engine from serving `model`, or None."""
        if model.distribute_strategy.num_replicas_in_sync > 1:
            return "several devices"
        output = model.get_layer("logits")
        return "mixed precision" if output.compute_dtype != output.variable_dtype else None


def network_settings(settings: Settings, num_classes: int) -> Arguments:
    """Return those of the `settings` that a builder takes, with `num_classes` and the dtype."""
    names = [name for name, found in declared(settings).items() if found.role is Role.NETWORK]
    shared = {"num_classes": num_classes, "dtype": settings.precision}
    return {name: builtin(getattr(settings, name)) for name in names} | shared

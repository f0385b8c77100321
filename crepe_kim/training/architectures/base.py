"""What an architecture must say."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from crepe_kim.errors import InputError
from crepe_kim.runtime.explanation import Term
from crepe_kim.text.tokenizers import Tokenizer
from crepe_kim.training.data import TrainingData
from crepe_kim.training.engines import Encoder, Engine
from crepe_kim.training.settings import Role, Settings, builtin, declared

Arguments = dict[str, Any]
Perturbation = Callable[[tf.Tensor, tf.Tensor], tf.Tensor]  # a batch's inputs, and the step


@dataclass(frozen=True)
class Design:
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


class Architecture(ABC):
    kind: str
    builder: Callable[..., keras.Model]
    leading_arguments: tuple[str, ...]  # the builder's that have no default
    plain_engine: type[Engine]
    own_engine: type[Engine]  # for a user's network with the same input
    fast_engine: type[Engine]
    own_name: str | None = None

    @abstractmethod
    def design(self, settings: Any, data: TrainingData) -> Design: ...

    @abstractmethod
    def arguments(self, settings: Any, num_classes: int) -> Arguments:
        """The builder's, as far as the settings tell them before any text is read."""

    @abstractmethod
    def tokenizer(self, settings: Any) -> Tokenizer: ...

    @abstractmethod
    def default_epochs(self, settings: Any, data: TrainingData) -> int: ...

    @abstractmethod
    def encoder_from(self, config: dict[str, Any]) -> Encoder: ...

    @abstractmethod
    def least_weights(self, arguments: Arguments) -> int:
        """Roughly how many numbers the network holds, and never more, without building it."""

    @abstractmethod
    def suits(self, encoder: Any, arguments: Arguments) -> bool:
        """Whether a network with these arguments can read the encoder's ids."""

    @abstractmethod
    def client(self, encoder: Any) -> Client: ...

    def builder_arguments(self, arguments: Arguments) -> Arguments:
        return arguments

    def build(self, arguments: Arguments, **start: Any) -> keras.Model:
        return self.builder(**self.builder_arguments(arguments | start))

    def encoder_for_own(self, encoder: Any, model: keras.Model, texts: list[str]) -> Encoder:
        return encoder

    def fit_encoder(self, encoder: Encoder, model: keras.Model, texts: list[str]) -> Encoder:
        return encoder

    def checksums(self, settings: Any) -> dict[str, str | None]:
        return {}

    def perturbation(self, encoder: Any, data: TrainingData) -> Perturbation | None:
        return None

    def review(self, model: keras.Model, encoder: Any, texts: list[str]) -> None:
        """Warns of anything doubtful in a trained network."""
        return

    def exact_terms(
        self, model: keras.Model, encoder: Any, text: str, contrast: np.ndarray
    ) -> tuple[list[str], list[Term]] | None:
        return None

    def for_onnx(self, model: keras.Model, arguments: Arguments) -> keras.Model:
        """The same network in what ONNX Runtime has."""
        portable = self.build(arguments | {"dtype": "float32"})
        portable.set_weights(model.get_weights())
        return portable

    def engine(self, name: str, model: keras.Model, encoder: Encoder) -> Engine:
        obstacle = self.why_not_fast(model)
        if name == "fast" and obstacle:
            raise InputError(
                f"engine='fast' cannot serve {obstacle} exactly; use 'auto' or 'plain'."
            )
        on_cpu = not tf.config.get_visible_devices("GPU")
        is_fast = name == "fast" or (name == "auto" and on_cpu and not obstacle)
        return (self.fast_engine if is_fast else self.plain_engine)(model, encoder)

    def why_not_fast(self, model: keras.Model) -> str | None:
        if model.distribute_strategy.num_replicas_in_sync > 1:
            return "several devices"
        output = model.get_layer("logits")
        return "mixed precision" if output.compute_dtype != output.variable_dtype else None


def network_settings(settings: Settings, num_classes: int) -> Arguments:
    names = [name for name, found in declared(settings).items() if found.role is Role.NETWORK]
    shared = {"num_classes": num_classes, "dtype": settings.precision}
    return {name: builtin(getattr(settings, name)) for name in names} | shared

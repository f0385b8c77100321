"""A user's network. It reads what a stock one reads, and nothing else is assumed of it."""

import inspect
import logging
import math
import warnings
from contextlib import suppress
from dataclasses import replace
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from crepe_kim.errors import DataWarning, InputError
from crepe_kim.models.custom import Builder, call_builder, import_network
from crepe_kim.models.heads import scores_of
from crepe_kim.models.keras_file import why_not_loadable
from crepe_kim.models.lacking import lacking_settings
from crepe_kim.models.seeds import default_seeds
from crepe_kim.text.vocabulary import count_words
from crepe_kim.text.words import WordEncoder
from crepe_kim.training.cnn.networks import Arguments, Encoder, NetworkSpec

log = logging.getLogger(__name__)

LEAST_PADDED_LENGTH = 16


def custom_network(
    stock: NetworkSpec, name: str, builder: Builder | None = None, own: Arguments | None = None
) -> NetworkSpec:
    """Describe a user's network.

    Args:
        stock: The network whose place it takes.
        name: What it is called.
        builder: Its builder, unless it was loaded.
        own: Values for the arguments that the builder has beyond the stock one's.

    Returns:
        The description.
    """
    signature = inspect.signature(stock.builder).parameters.values()
    leading = tuple(entry.name for entry in signature if entry.default is entry.empty)
    own = own or {}
    if builder is not None:
        _check_own_arguments(stock, name, builder, own)

    def build(**arguments: Any) -> keras.Model:
        if builder is None:  # it was loaded
            raise InputError(f"Building {name} again needs its builder; set network.")
        with default_seeds(arguments.get("seed")):
            model = call_builder(builder, leading, arguments | own)
        if not isinstance(model, keras.Model) or not getattr(model, "inputs", None):
            raise InputError(
                f"{name} gave a {type(model).__name__} with no keras.Input; return "
                "keras.Model(inputs, outputs), or a Sequential that starts with keras.Input."
            )
        if len(model.inputs) > 1 or model.output_shape != (None, arguments["num_classes"]):
            raise InputError(
                f"{name} must have one input, and one output of shape "
                f"(None, {arguments['num_classes']}), not {model.output_shape}."
            )
        return model

    return replace(stock, builder=build, fast_form=None, describe=None, custom=name)


def _check_own_arguments(stock: NetworkSpec, name: str, builder: Builder, own: Arguments) -> None:
    """Refuse an argument that the `builder` does not name, or that a setting gives it."""
    stock_arguments = inspect.signature(stock.builder).parameters
    choices = []
    for entry in inspect.signature(builder).parameters.values():
        is_named = entry.kind in (entry.POSITIONAL_OR_KEYWORD, entry.KEYWORD_ONLY)
        if is_named and entry.name not in stock_arguments:
            choices.append(entry.name)
    for argument in own:
        if argument in stock_arguments:
            raise InputError(f"The classifier gives every builder {argument}; drop network__.")
        if argument not in choices:
            remedy = f"choose from {', '.join(choices)}" if choices else "add it to the function"
            raise InputError(f"{name} has no argument {argument!r} of its own; {remedy}.")


def note_lacking_settings(spec: NetworkSpec, model: keras.Model, arguments: Arguments) -> list[str]:
    """Return the settings that a user's untrained `model` does not carry out, and warn."""
    lacking = lacking_settings(model, spec.name, arguments)
    if lacking:
        message = f"{spec.custom} does not carry out these settings: {', '.join(lacking)}."
        warnings.warn(message, DataWarning, stacklevel=2)
    return lacking


def find_builder(network: str | Builder) -> Builder:
    """Return the function that the setting `network` is, or names as FILE.py:FUNCTION."""
    if isinstance(network, str) and network.startswith("<"):
        raise InputError(
            "A saved model does not hold its builder; set network to the function "
            f"{network[1:-1]}, or fit a new classifier of the subclass that has it."
        )
    builder = import_network(network) if isinstance(network, str) else network
    if builder is None:
        raise InputError(f"The network {network!r} names no function; write FILE.py:FUNCTION.")
    return builder


def adapt_encoder(name: str, model: keras.Model, encoder: Encoder, texts: list[str]) -> Encoder:
    """Give nearly all `texts` one length, so that training and prediction pad them alike."""
    log.info(f"The fast engine does not know {name}, so its Keras layers run.")
    obstacle = why_not_loadable(model)
    if obstacle:
        message = f"This network will train, but cannot be saved. {obstacle}"
        warnings.warn(message, DataWarning, stacklevel=2)
    if not isinstance(encoder, WordEncoder):
        return encoder
    fixed = model.input_shape[1]
    if fixed:
        limits = {"min_length": fixed, "max_length": fixed}
    else:
        _, lengths = count_words(texts, encoder.tokenizer)
        usual = math.ceil(np.percentile(lengths, 98))
        if encoder.max_length:
            usual = min(usual, encoder.max_length)
        limits = {"min_length": max(usual, LEAST_PADDED_LENGTH)}
    return WordEncoder.from_config(encoder.get_config() | limits)


def warn_of_nan_or_padding(
    name: str, model: keras.Model, encoder: Encoder, texts: list[str]
) -> None:
    """Warn if the trained `model` gives NaN for an empty text, or its padding changes answers."""
    to_scores = scores_of(model)
    if not np.isfinite(np.asarray(to_scores(encoder([""])), np.float32)).all():
        message = f"{name} gives NaN for a text with no known word; mind its divisions."
        warnings.warn(message, DataWarning, stacklevel=2)
    if model.input_shape[1] is not None:
        return
    if any(_padding_matters(to_scores, encoder([text]).numpy()) for text in texts[:4]):
        message = (
            f"The answers of {name} depend on how far a text is padded. Prediction "
            "always pads a text alike, but training pads to a batch's longest; mask id 0."
        )
        warnings.warn(message, DataWarning, stacklevel=2)


def _padding_matters(to_scores: keras.Model, padded: np.ndarray) -> bool:
    """Compare a text's ids with as few pads as the network takes, and with many."""
    words = max(int(np.count_nonzero(padded)), 1)
    twice_as_long = np.pad(padded, [(0, 0), (0, padded.shape[1])])
    many = np.asarray(to_scores(twice_as_long), np.float32)
    for length in range(words, padded.shape[1] + 1):
        with suppress(ValueError, tf.errors.OpError):  # shorter than one of its windows
            few = np.asarray(to_scores(padded[:, :length]), np.float32)
            if np.isfinite(few).all():
                return not np.allclose(few, many, atol=1e-4, rtol=1e-3)
    return False

"""Kim (2014), "Convolutional Neural Networks for Sentence Classification"."""

import math
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice
from typing import Any, Literal

import keras
import numpy as np
from keras import initializers, layers, ops

from crepe_kim.errors import InputError, require_choice
from crepe_kim.models.custom import with_defaults
from crepe_kim.models.heads import softmax_head
from crepe_kim.models.names import name_after, reserve_names
from crepe_kim.models.seeds import layer_seeds

Variant = Literal["rand", "static", "non-static", "multichannel"]

# Each variant's input channels: the layer's name, and whether it trains.
CHANNELS = {
    "rand": {"embedding": True},
    "static": {"embedding": False},
    "non-static": {"embedding": True},
    "multichannel": {"embedding": True, "frozen_embedding": False},
}
DROPOUT_MASKS = 32
INITIALIZERS = "paper", "glorot"
PAPER_FILTER_START = 0.01  # the filters start within so much of zero


def build_kim_cnn(
    num_classes: int,
    embedding_matrix: np.ndarray,
    variant: Variant = "non-static",
    *,
    filter_widths: Sequence[int] = (3, 4, 5),
    filters: int = 100,
    activation: str = "relu",
    dropout: float = 0.5,
    inverted_dropout: bool = False,
    embedding_dropout: float = 0.0,
    max_norm: float | None = 3.0,
    l2: float = 0.0,
    mark_padding: bool = False,
    initializer: Literal["paper", "glorot"] = "paper",
    dtype: str = "float32",
    seed: int | None = None,
) -> keras.Model:
    """Build Kim's network. The defaults are the paper's.

    Args:
        num_classes: How many probabilities it gives.
        embedding_matrix: [ids, dimension]. Row `i` starts id `i` in every variant; 0 is the pad.
        dtype: A Keras dtype policy.
        seed: Fixes the starting weights and the dropout masks.
        The others: As the settings of `KimClassifier` with the same names.

    Returns:
        An uncompiled model from word ids [batch, any length] to probabilities [batch, classes].

    >>> build_kim_cnn(2, np.zeros((1000, 300)), "static").count_params()
    660902
    """
    require_choice("variant", variant, CHANNELS)
    require_choice("initializer", initializer, INITIALIZERS)
    widths = [int(width) for width in filter_widths]
    if not widths or min(widths) < 1 or len(set(widths)) < len(widths):
        raise InputError(f"filter_widths cannot be {widths}; give distinct widths from 1.")
    seeds = layer_seeds(seed)
    paper = initializer == "paper"
    channels = len(CHANNELS[variant])
    depth = np.shape(embedding_matrix)[1]
    if mark_padding:
        depth += 1

    def filter_start(width: int) -> keras.Initializer:
        glorot = math.sqrt(6 / (width * depth * (channels + filters)))
        limit = PAPER_FILTER_START if paper else glorot
        return initializers.RandomUniform(-limit, limit, next(seeds))

    convolution = partial(layers.Conv2D, filters, activation=activation, dtype=dtype)

    # A sentence is its words' vectors, padded so that further padding changes nothing (eq. 1).
    ids = keras.Input((None,), dtype="int32", name="ids")
    padded = ops.pad(ids, [[0, 0], [max(widths) - 1, max(widths)]])
    words = _embed(padded, embedding_matrix, variant, embedding_dropout, mark_padding, dtype, seeds)

    # A filter makes a feature of every window of words (eq. 2, 3); the largest is kept.
    features = []
    for width in widths:
        name = f"convolution_{width}"
        start = filter_start(width)
        maps = convolution((width, 1), kernel_initializer=start, name=name)(words)
        features.append(layers.GlobalMaxPooling2D(dtype=dtype, name=f"max_over_time_{width}")(maps))
    x = layers.Concatenate(dtype=dtype, name="features")(features)  # [batch, widths * filters]

    probabilities = kim_output(
        x,
        num_classes,
        dropout=dropout,
        inverted_dropout=inverted_dropout,
        max_norm=max_norm,
        l2=l2,
        initializer=initializer,
        dtype=dtype,
        seed=seed,
        filter_widths=widths,
        embedding_dropout=embedding_dropout,
    )
    return keras.Model(ids, probabilities, name="kim_cnn")


def kim_output(features: keras.KerasTensor, num_classes: int, **settings: Any) -> keras.KerasTensor:
    """End a network as Kim does: dropout, and a softmax layer with capped weights (section 2.1).

    Args:
        features: [batch, features].
        num_classes: How many probabilities it gives.
        **settings: Any of `build_kim_cnn`'s, with the same defaults. The end is shaped by
            `dropout`, `inverted_dropout`, `max_norm`, `l2`, `initializer`, `dtype` and `seed`.

    Returns:
        The probabilities, [batch, classes]. On the stock network's `features`, and with its
        settings, they come from the stock network's own starting weights.

    >>> features = keras.Input((300,))
    >>> keras.Model(features, kim_output(features, 2)).get_layer("logits").kernel.shape.as_list()
    [300, 2]
    """
    settings = with_defaults(build_kim_cnn, settings)
    dropout = settings["dropout"]
    max_norm = settings["max_norm"]
    l2 = settings["l2"]
    dtype = settings["dtype"]
    require_choice("initializer", settings["initializer"], INITIALIZERS)

    # The stock network's earlier layers have the first seeds.
    earlier = len(settings["filter_widths"])
    if settings["embedding_dropout"]:
        earlier += 1
    dropout_seed, output_seed = islice(layer_seeds(settings["seed"]), earlier, earlier + 2)
    paper = settings["initializer"] == "paper"

    reserve_names(layers.Dropout, 0)
    name = name_after(features, "dropout")
    x = layers.Dropout(dropout, seed=dropout_seed, dtype=dtype, name=name)(features)
    if not settings["inverted_dropout"]:  # Kim scales down to predict; Keras scales up to train
        x = layers.Rescaling(1 - dropout, dtype=dtype, name="keep_rate")(x)
    logits = layers.Dense(
        num_classes,
        kernel_initializer="zeros" if paper else initializers.GlorotUniform(output_seed),
        kernel_constraint=keras.constraints.MaxNorm(max_norm, axis=0) if max_norm else None,
        kernel_regularizer=keras.regularizers.L2(l2) if l2 else None,
        dtype=dtype,
        name="logits",
    )(x)
    return softmax_head(logits, dtype)


def _embed(
    ids: keras.KerasTensor,
    matrix: np.ndarray,
    variant: Variant,
    dropout: float,
    mark_padding: bool,
    dtype: str,
    seeds: Iterator[int],
) -> keras.KerasTensor:
    """Turn [batch, length] ids into vectors, [batch, length, 1, dimension * channels]."""
    matrix = np.array(matrix)
    matrix[0] = 0
    embedding = partial(layers.Embedding, *matrix.shape, "zeros", weights=[matrix], dtype=dtype)
    channels = [
        embedding(trainable=trains, name=name)(ids) for name, trains in CHANNELS[variant].items()
    ]
    x = ops.stack(channels, axis=-1)  # [batch, length, dimension, channels]
    is_word = ops.cast(ops.not_equal(ids, 0), x.dtype)[:, :, None, None]
    x = x * is_word  # no gradient reaches the pad's vector
    if dropout:
        drop = layers.Dropout(dropout, seed=next(seeds), dtype=dtype, name="embedding_dropout")
        x = x * word_dropout_masks(drop, ids, matrix.shape[1], x.dtype)[:, :, :, None]
    if mark_padding:
        x = ops.concatenate([x, ops.repeat(1 - is_word, len(channels), axis=-1)], axis=2)
    # A word is one deep pixel: oneDNN trains a kernel as wide as the vectors far more slowly.
    return layers.Reshape((-1, 1, x.shape[2] * len(channels)), dtype=dtype, name="words")(x)


def word_dropout_masks(
    drop: layers.Dropout, ids: keras.KerasTensor, dimension: int, dtype: str, **call: bool
) -> keras.KerasTensor:
    """Draw dropout masks that are equal wherever a word recurs in the batch.

    Words share a fixed number of masks, by id, so the cost does not grow with the vocabulary.

    Args:
        drop: The layer that draws them.
        ids: [batch, length].
        dimension: The length of a word's vector.
        dtype: The masks' type.
        **call: Passed to the layer, such as `training`.

    Returns:
        The masks, [batch, length, dimension].
    """
    one = ops.ones_like(ops.sum(ids), dtype=dtype)  # a layer's input must derive from the model's
    masks = drop(ops.broadcast_to(one, (DROPOUT_MASKS, dimension)), **call)
    return ops.take(masks, ops.mod(ids, DROPOUT_MASKS), axis=0)

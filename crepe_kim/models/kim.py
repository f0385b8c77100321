"""Kim (2014), "Convolutional Neural Networks for Sentence Classification"."""

import math
from collections.abc import Sequence
from typing import Literal

import keras
import numpy as np
from keras import initializers, layers, ops

from crepe_kim.errors import InputError, require_choice
from crepe_kim.models.seeds import seed_stream

Variant = Literal["rand", "static", "non-static", "multichannel"]

# Each variant's input channels: the layer's name, and whether it trains.
CHANNELS = {
    "rand": {"embedding": True},
    "static": {"embedding": False},
    "non-static": {"embedding": True},
    "multichannel": {"embedding": True, "frozen_embedding": False},
}
DROPOUT_MASKS = 256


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
    """Word ids [batch, any length] -> class probabilities. The defaults are the paper's.

    Row `i` of `embedding_matrix` starts id `i` in every variant. Id 0 is the pad.
    """
    require_choice("variant", variant, CHANNELS)
    require_choice("initializer", initializer, ("paper", "glorot"))
    filter_widths = [int(width) for width in filter_widths]
    if not filter_widths or min(filter_widths) < 1 or len(set(filter_widths)) < len(filter_widths):
        raise InputError(f"filter_widths cannot be {filter_widths}; give distinct widths from 1.")
    seeds = seed_stream(seed)
    paper = initializer == "paper"
    matrix = np.array(embedding_matrix)
    matrix[0] = 0

    ids = keras.Input((None,), dtype="int32", name="ids")
    # Every filter now sees a window of pads alone, so further padding changes nothing.
    widest = max(filter_widths)
    padded = ops.pad(ids, [[0, 0], [widest - 1, widest]])

    channels = []
    for name, trainable in CHANNELS[variant].items():
        embedding = layers.Embedding(
            *matrix.shape, "zeros", weights=[matrix], trainable=trainable, dtype=dtype, name=name
        )
        channels.append(embedding(padded))
    x = ops.stack(channels, axis=-1)  # [batch, length, dimension, channels]
    is_word = ops.cast(ops.not_equal(padded, 0), x.dtype)[:, :, None, None]
    x = x * is_word  # no gradient reaches the pad's vector
    if embedding_dropout:
        drop = layers.Dropout(
            embedding_dropout, seed=next(seeds), dtype=dtype, name="embedding_dropout"
        )
        x = x * word_dropout_masks(drop, padded, matrix.shape[1], x.dtype)[:, :, :, None]
    if mark_padding:
        x = ops.concatenate([x, ops.repeat(1 - is_word, len(channels), axis=-1)], axis=2)

    # A word is one deep pixel: oneDNN trains a kernel as wide as the vectors far more slowly.
    depth = x.shape[2]
    x = layers.Reshape((-1, 1, depth * len(channels)), dtype=dtype, name="words")(x)

    features = []
    for width in filter_widths:
        # Glorot's range for a window of width by depth.
        glorot_limit = math.sqrt(6 / (width * depth * (len(channels) + filters)))
        limit = 0.01 if paper else glorot_limit
        maps = layers.Conv2D(
            filters,
            (width, 1),
            activation=activation,
            kernel_initializer=initializers.RandomUniform(-limit, limit, next(seeds)),
            dtype=dtype,
            name=f"convolution_{width}",
        )(x)  # [batch, windows, 1, filters]
        features.append(layers.GlobalMaxPooling2D(dtype=dtype, name=f"max_over_time_{width}")(maps))

    x = layers.Concatenate(dtype=dtype, name="features")(features)  # [batch, widths * filters]
    x = layers.Dropout(dropout, seed=next(seeds), dtype=dtype, name="dropout")(x)
    if not inverted_dropout:  # Kim scales down to predict, where Keras scales up to train
        x = layers.Rescaling(1 - dropout, dtype=dtype, name="keep_rate")(x)
    logits = layers.Dense(
        num_classes,
        kernel_initializer="zeros" if paper else initializers.GlorotUniform(next(seeds)),
        kernel_constraint=keras.constraints.MaxNorm(max_norm, axis=0) if max_norm else None,
        kernel_regularizer=keras.regularizers.L2(l2) if l2 else None,
        dtype=dtype,
        name="logits",
    )(x)
    full_precision = keras.DTypePolicy(dtype).variable_dtype
    probabilities = layers.Activation("softmax", dtype=full_precision, name="probabilities")(logits)
    return keras.Model(ids, probabilities, name="kim_cnn")


def word_dropout_masks(
    drop: layers.Dropout, ids: keras.KerasTensor, dimension: int, dtype: str, **call: bool
) -> keras.KerasTensor:
    """[batch, length] ids -> [batch, length, dimension], equal wherever a word recurs in the batch.

    Words share a fixed number of masks, by id, so the cost does not grow with the vocabulary.
    """
    one = ops.ones_like(ops.sum(ids), dtype=dtype)  # a layer's input must derive from the model's
    masks = drop(ops.broadcast_to(one, (DROPOUT_MASKS, dimension)), **call)
    return ops.take(masks, ops.mod(ids, DROPOUT_MASKS), axis=0)

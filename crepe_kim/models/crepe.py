"""Zhang et al. (2015), "Character-level Convolutional Networks for Text Classification"."""

from collections.abc import Iterator
from functools import partial
from itertools import islice
from typing import Any, Literal, NamedTuple

import keras
from keras import initializers, layers, ops

from crepe_kim.errors import InputError, require_choice
from crepe_kim.models.custom import with_defaults
from crepe_kim.models.heads import softmax_head
from crepe_kim.models.names import name_after, reserve_names
from crepe_kim.models.seeds import layer_seeds


class Size(NamedTuple):
    """What differs between the paper's small and large networks."""

    filters: int
    dense_units: int
    initial_std: float


SIZES = {"small": Size(256, 1024, 0.05), "large": Size(1024, 2048, 0.02)}
# The paper's Table 1: each convolution's width, and whether pooling follows.
CONVOLUTIONS = ((7, True), (7, True), (3, False), (3, False), (3, False), (3, True))
SEEDS_BEFORE_OUTPUT = 17  # two for each of eight layers' weights, and one for a dropout


def build_crepe(
    num_classes: int,
    size: Literal["small", "large"] = "small",
    *,
    alphabet_size: int = 68,
    frame_length: int = 1014,
    filters: int | None = None,
    dense_units: int | None = None,
    pool_size: int = 3,
    dropout: float = 0.5,
    dtype: str = "float32",
    seed: int | None = None,
) -> keras.Model:
    """Build Crepe. The defaults are the paper's.

    Args:
        num_classes: How many probabilities it gives.
        alphabet_size: The height of a one-hot column.
        dtype: A Keras dtype policy.
        seed: Fixes the starting weights and the dropout masks.
        The others: As the settings of `CrepeClassifier` with the same names.

    Returns:
        An uncompiled model from frames [batch, frame_length, alphabet_size] to probabilities.
    """
    require_choice("size", size, SIZES)
    if frame_length < shortest_frame(pool_size):
        raise InputError(
            f"frame_length cannot be {frame_length}; with pool_size {pool_size} "
            f"the network needs at least {shortest_frame(pool_size)}."
        )
    filters = filters or SIZES[size].filters
    dense_units = dense_units or SIZES[size].dense_units
    seeds = layer_seeds(seed)
    gaussian_start = partial(_gaussian_start, size, seeds)

    frames = keras.Input((frame_length, alphabet_size), name="frames")
    x = frames
    for number, (width, pooled) in enumerate(CONVOLUTIONS, 1):  # 336, 110, 108, 106, 104, 34 long
        x = layers.Conv1D(
            filters,
            width,
            activation="relu",
            dtype=dtype,
            name=f"convolution_{number}",
            **gaussian_start(),
        )(x)
        if pooled:
            x = layers.MaxPooling1D(pool_size, dtype=dtype, name=f"pool_{number}")(x)

    reserve_names(layers.Flatten, 0)
    reserve_names(layers.Dense, 8)
    x = layers.Flatten(dtype=dtype, name="flatten")(x)  # [batch, 34 * filters]
    dense = partial(layers.Dense, dense_units, activation="relu", dtype=dtype)
    x = dense(name="dense_7", **gaussian_start())(x)
    x = layers.Dropout(dropout, seed=next(seeds), dtype=dtype, name="dropout_7")(x)
    x = dense(name="dense_8", **gaussian_start())(x)
    probabilities = crepe_output(x, num_classes, size=size, dropout=dropout, dtype=dtype, seed=seed)
    return keras.Model(frames, probabilities, name="crepe")


def crepe_output(
    features: keras.KerasTensor, num_classes: int, **settings: Any
) -> keras.KerasTensor:
    """End a network as Crepe does: dropout, and a softmax layer that starts Gaussian (section 2.3).

    Args:
        features: [batch, features].
        num_classes: How many probabilities it gives.
        **settings: Any of `build_crepe`'s, with the same defaults. The end is shaped by `size`,
            which sets the deviation of its starting weights, `dropout`, `dtype` and `seed`.

    Returns:
        The probabilities, [batch, classes]. On the stock network's `dense_8`, and with its
        settings, they come from the stock network's own starting weights.
    """
    settings = with_defaults(build_crepe, settings)
    size = settings["size"]
    dtype = settings["dtype"]
    require_choice("size", size, SIZES)
    seeds = islice(layer_seeds(settings["seed"]), SEEDS_BEFORE_OUTPUT, None)

    reserve_names(layers.Dropout, 8)
    name = name_after(features, "dropout_8")
    x = layers.Dropout(settings["dropout"], seed=next(seeds), dtype=dtype, name=name)(features)
    start = _gaussian_start(size, seeds)
    logits = layers.Dense(num_classes, dtype=dtype, name="logits", **start)(x)
    return softmax_head(logits, dtype)


def _gaussian_start(size: str, seeds: Iterator[int]) -> dict[str, Any]:
    """Return a layer's initializers for the network of this `size`, with the next two `seeds`."""
    return {
        name: initializers.RandomNormal(0.0, SIZES[size].initial_std, next(seeds))
        for name in ("kernel_initializer", "bias_initializer")
    }


def shortest_frame(pool_size: int) -> int:
    """Return the frame length that leaves one column after the poolings of `pool_size`."""
    length = 1
    for width, pooled in reversed(CONVOLUTIONS):
        length = length * (pool_size if pooled else 1) + width - 1
    return length


def build_residual_crepe(
    num_classes: int,
    *,
    embedding_dim: int = 16,
    filters: int = 128,
    dense_units: int | None = None,
    pool_size: int = 3,
    dropout: float = 0.2,
    byte_dropout: float = 0.05,
    dtype: str = "float32",
    seed: int | None = None,
) -> keras.Model:
    """Build Crepe's six convolutions on bytes, with residual sums and maxima over time.

    Args:
        num_classes: How many probabilities it gives.
        embedding_dim: The length of a byte's vector.
        filters: Filters in each convolution.
        dense_units: Units in each of two hidden dense layers. `None` leaves those out.
        pool_size: Columns that are merged after each of the first two convolutions.
        dropout: The share of the maxima, and of the hidden units, that training drops.
        byte_dropout: The share of a text's bytes that training blanks.
        dtype: A Keras dtype policy.
        seed: Fixes the starting weights and the dropout masks.

    Returns:
        An uncompiled model from ids [batch, any length] to probabilities. An id is a UTF-8 byte
        plus one. Zeros pad a text at its end, and their number does not change its result.
    """
    seeds = layer_seeds(seed)

    def convolve(x: keras.KerasTensor, number: int, width: int, scale: float) -> keras.KerasTensor:
        start = initializers.VarianceScaling(scale, distribution="uniform", seed=next(seeds))
        options = {"kernel_initializer": start, "dtype": dtype, "name": f"convolution_{number}"}
        return layers.Conv1D(filters, width, padding="same", activation="relu", **options)(x)

    def dense(x: keras.KerasTensor, units: int, **options: Any) -> keras.KerasTensor:
        x = layers.Dropout(dropout, seed=next(seeds), dtype=dtype)(x)
        start = initializers.GlorotUniform(next(seeds))
        return layers.Dense(units, kernel_initializer=start, dtype=dtype, **options)(x)

    ids = keras.Input((None,), dtype="int32", name="ids")
    padded = ops.pad(ids, [[0, 0], [0, pool_size**2 - 1]])  # so that pooling loses no last byte
    in_text = ops.cast(ops.expand_dims(ops.not_equal(padded, 0), -1), "float32")

    start = initializers.RandomNormal(0.0, 1.0, next(seeds))
    x = layers.Embedding(256, embedding_dim, start, dtype=dtype, name="embedding")(padded)
    x = layers.Dropout(byte_dropout, (None, None, 1), next(seeds), dtype=dtype)(x)
    x = layers.Multiply(dtype=dtype)([x, in_text])  # [batch, length, embedding_dim]

    maxima = []
    for number, (width, _) in enumerate(CONVOLUTIONS, 1):
        if number == 1:
            x = convolve(x, number, width, scale=0.07)
        else:  # a small start leaves the sum close to its input
            x = layers.Add(dtype=dtype)([x, convolve(x, number, width, scale=0.09)])
        if number <= 2:
            pool = layers.MaxPooling1D(pool_size, dtype=dtype, name=f"pool_{number}")
            x = pool(x)
            in_text = pool(in_text)
        x = layers.Multiply(dtype=dtype)([x, in_text])  # zero past the text's end
        if number in (1, 2, 6):
            maxima.append(layers.GlobalMaxPooling1D(dtype=dtype)(x))

    x = layers.Concatenate(dtype=dtype, name="maxima")(maxima)  # [batch, 3 * filters]
    if dense_units:
        reserve_names(layers.Dense, 8)
        x = dense(x, dense_units, activation="relu", name="dense_7")
        x = dense(x, dense_units, activation="relu", name="dense_8")
    logits = dense(x, num_classes, name="logits")
    probabilities = softmax_head(logits, dtype)
    return keras.Model(ids, probabilities, name="residual_crepe")

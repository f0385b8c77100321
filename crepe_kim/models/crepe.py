"""Zhang et al. (2015), "Character-level Convolutional Networks for Text Classification"."""

from typing import Any, Literal, NamedTuple

import keras
from keras import layers

from crepe_kim.errors import InputError, require_choice
from crepe_kim.models.seeds import layer_seeds


class Size(NamedTuple):
    """What differs between the paper's small and large networks."""

    filters: int
    dense_units: int
    initial_std: float


SIZES = {"small": Size(256, 1024, 0.05), "large": Size(1024, 2048, 0.02)}
# The paper's Table 1: each convolution's width, and whether pooling follows.
CONVOLUTIONS = ((7, True), (7, True), (3, False), (3, False), (3, False), (3, True))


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

    def gaussian_start() -> dict[str, Any]:
        return {
            name: keras.initializers.RandomNormal(0.0, SIZES[size].initial_std, next(seeds))
            for name in ("kernel_initializer", "bias_initializer")
        }

    x = frames = keras.Input((frame_length, alphabet_size), name="frames")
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

    x = layers.Flatten(dtype=dtype, name="flatten")(x)  # [batch, 34 * filters]
    for number in (7, 8):
        x = layers.Dense(
            dense_units, activation="relu", dtype=dtype, name=f"dense_{number}", **gaussian_start()
        )(x)
        x = layers.Dropout(dropout, seed=next(seeds), dtype=dtype, name=f"dropout_{number}")(x)
    logits = layers.Dense(num_classes, dtype=dtype, name="logits", **gaussian_start())(x)
    full_precision = keras.DTypePolicy(dtype).variable_dtype
    probabilities = layers.Activation("softmax", dtype=full_precision, name="probabilities")(logits)
    return keras.Model(frames, probabilities, name="crepe")


def shortest_frame(pool_size: int) -> int:
    """Return the frame length that leaves one column after the poolings of `pool_size`."""
    length = 1
    for width, pooled in reversed(CONVOLUTIONS):
        length = length * (pool_size if pooled else 1) + width - 1
    return length

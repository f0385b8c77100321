"""`tf.data` pipelines. Texts stay strings until their batch is due."""

from collections.abc import Callable, Sequence
from functools import lru_cache

import numpy as np
import tensorflow as tf

from crepe_kim.errors import InputError
from crepe_kim.text.strings import as_texts, to_utf8
from crepe_kim.training.sampling import Sampler

Encode = Callable[[tf.Tensor], tf.Tensor]
Augment = Callable[[str, np.random.Generator], str]
Batch = tuple[np.ndarray, np.ndarray]


def training_dataset(
    encode: Encode,
    texts: Sequence[str],
    sampler: Sampler,
    *,
    first_epoch: int | tf.Variable = 0,
    class_weights: np.ndarray | None = None,
    augment: Augment | None = None,
) -> tf.data.Dataset:
    """Endless (inputs, targets) batches; pass `steps_per_epoch=sampler.steps` to `fit`.

    A variable as `first_epoch` is read whenever a pass over the dataset begins.
    """
    texts, targets = _paired(texts, sampler.targets)
    batches_of = lru_cache(1)(sampler.batches)

    def fetch(step: int) -> Batch:
        epoch, position = divmod(int(step), sampler.steps)
        rows = batches_of(epoch)[position]
        batch = [texts[row] for row in rows]
        if augment is not None:
            rng = np.random.default_rng([sampler.seed, epoch, 1, position])
            batch = [augment(text, rng) for text in batch]
        return to_utf8(batch), targets[rows]

    steps = tf.data.Dataset.range(1).flat_map(
        lambda _: tf.data.Dataset.range(tf.cast(first_epoch, tf.int64) * sampler.steps, 2**62)
    )
    dataset = _encoded(steps, fetch, encode)
    if class_weights is not None:
        weights = tf.constant(class_weights, tf.float32)
        dataset = dataset.map(lambda x, targets: (x, targets, tf.gather(weights, targets)))
    return dataset.prefetch(2)


def evaluation_dataset(
    encode: Encode,
    texts: Sequence[str],
    targets: np.ndarray,
    batches: int | Sequence[np.ndarray] = 128,
) -> tf.data.Dataset:
    """One pass: in order for a batch size, or else over the given batches of row numbers."""
    texts, targets = _paired(texts, targets)
    if isinstance(batches, int | np.integer):
        batches = np.split(np.arange(len(texts)), np.arange(batches, len(texts), batches))

    def fetch(step: int) -> Batch:
        rows = batches[int(step)]
        return to_utf8(texts[row] for row in rows), targets[rows]

    return _encoded(tf.data.Dataset.range(len(batches)), fetch, encode).prefetch(2)


def _paired(texts: Sequence[str], targets: np.ndarray) -> tuple[list[str], np.ndarray]:
    texts = as_texts(texts)
    if len(texts) != len(targets):
        raise InputError(
            f"There are {len(texts):,} texts and {len(targets):,} targets; give one for each."
        )
    return texts, np.asarray(targets, np.int32)


def _encoded(
    steps: tf.data.Dataset, fetch: Callable[[int], Batch], encode: Encode
) -> tf.data.Dataset:
    # Not from_generator: it makes malloc unmap every large buffer, which doubles a step's time.
    def load(step: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        texts, targets = tf.numpy_function(fetch, [step], [tf.string, tf.int32])
        return encode(tf.ensure_shape(texts, [None])), tf.ensure_shape(targets, [None])

    return steps.map(load)

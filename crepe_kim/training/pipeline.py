"""`tf.data` pipelines. Texts stay strings until their batch is due."""

from collections.abc import Callable, Sequence
from functools import lru_cache

import numpy as np
import tensorflow as tf
from scipy.sparse import issparse

from crepe_kim.errors import InputError
from crepe_kim.models.seeds import Stream, generator
from crepe_kim.runtime.texts import Texts, as_texts
from crepe_kim.text.strings import to_utf8
from crepe_kim.training.examples import Examples, Targets
from crepe_kim.training.sampling import Sampler

Encode = Callable[[tf.Tensor], tf.Tensor]
Augment = Callable[[str, np.random.Generator], str]


def training_dataset(
    encode: Encode,
    texts: Texts,
    sampler: Sampler,
    *,
    first_epoch: int | tf.Variable = 0,
    class_weights: np.ndarray | None = None,
    augment: Augment | None = None,
    targets: Targets = None,
    row_weights: np.ndarray | None = None,
    perturb: Callable[[tf.Tensor, tf.Tensor], tf.Tensor] | None = None,
) -> tf.data.Dataset:
    """Make endless batches for `model.fit`; pass it `steps_per_epoch=sampler.steps` too.

    Args:
        encode: An encoder, or any function from strings to the model's input.
        texts: The training texts.
        sampler: Says which rows make up each batch.
        first_epoch: Where to start. A variable is read whenever a pass over the dataset begins.
        class_weights: A weight for each class.
        augment: Rewrites a text whenever it is drawn.
        targets: What the model should give, if not the sampler's class numbers.
        row_weights: A weight for each row.
        perturb: Changes a batch's input, given the step's number.

    Returns:
        A dataset of (inputs, targets), and of weights if there are any.
    """
    if class_weights is not None:
        by_row = np.asarray(class_weights)[sampler.targets]
        row_weights = by_row if row_weights is None else by_row * row_weights
    examples = _paired(texts, sampler.targets if targets is None else targets, row_weights)
    batches_of = lru_cache(1)(sampler.batches)

    def fetch(step: int) -> Examples:
        epoch, position = divmod(step, sampler.steps)
        batch = examples.take(batches_of(epoch)[position])
        if augment is not None:
            rng = generator(sampler.seed, Stream.SYNONYMS, epoch, position)
            batch.texts[:] = [augment(text, rng) for text in batch.texts]
        return batch

    steps = tf.data.Dataset.range(1).flat_map(
        lambda _: tf.data.Dataset.range(tf.cast(first_epoch, tf.int64) * sampler.steps, 2**62)
    )
    return _encoded(steps, fetch, examples, encode, perturb)


def evaluation_dataset(
    encode: Encode, texts: Texts, targets: Targets, batches: int | Sequence[np.ndarray] = 128
) -> tf.data.Dataset:
    """Make one pass over some rows, for `validation_data` or `model.evaluate`.

    Args:
        encode: An encoder, or any function from strings to the model's input.
        texts: The texts.
        targets: Their class numbers.
        batches: A batch size, or the row numbers of each batch.

    Returns:
        A dataset of (inputs, targets).
    """
    examples = _paired(texts, targets)
    if isinstance(batches, int | np.integer):
        rows = len(examples.texts)
        batches = np.split(np.arange(rows), np.arange(batches, rows, batches))
    steps = tf.data.Dataset.range(len(batches))
    return _encoded(steps, lambda step: examples.take(batches[step]), examples, encode)


def _paired(texts: Texts, targets: Targets, weights: np.ndarray | None = None) -> Examples:
    texts = as_texts(texts)
    targets = targets.astype(np.float32) if issparse(targets) else np.asarray(targets, np.int32)
    if len(texts) != targets.shape[0]:
        raise InputError(
            f"There are {len(texts):,} texts and {targets.shape[0]:,} targets; give one for each."
        )
    return Examples(texts, targets, None if weights is None else np.asarray(weights, np.float32))


def _encoded(
    steps: tf.data.Dataset,
    fetch: Callable[[int], Examples],
    like: Examples,
    encode: Encode,
    perturb: Callable[[tf.Tensor, tf.Tensor], tf.Tensor] | None = None,
) -> tf.data.Dataset:
    def arrays(step: np.ndarray) -> list[np.ndarray]:
        batch = fetch(int(step))
        targets = batch.targets.toarray() if issparse(batch.targets) else batch.targets
        return [to_utf8(batch.texts), targets, *([] if batch.weights is None else [batch.weights])]

    # Not from_generator: it makes malloc unmap every large buffer, which doubles a step's time.
    def load(step: tf.Tensor) -> tuple[tf.Tensor, ...]:
        types = [tf.string, like.targets.dtype, *([] if like.weights is None else [tf.float32])]
        texts, targets, *weights = tf.numpy_function(arrays, [step], types)
        inputs = encode(tf.ensure_shape(texts, [None]))
        return (
            perturb(inputs, step) if perturb else inputs,
            tf.ensure_shape(targets, [None, *like.targets.shape[1:]]),
            *(tf.ensure_shape(found, [None]) for found in weights),
        )

    return steps.map(load).prefetch(2)

"""`tf.data` pipelines. Texts stay strings until their batch is due."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np
import tensorflow as tf

from crepe_kim.text.strings import to_utf8
from crepe_kim.training.sampling import Sampler

Encode = Callable[[tf.Tensor], tf.Tensor]
Augment = Callable[[str, np.random.Generator], str]
Batch = tuple[np.ndarray, np.ndarray]


def training_dataset(
    encode: Encode,
    texts: Sequence[str],
    sampler: Sampler,
    *,
    first_epoch: int = 0,
    class_weights: np.ndarray | None = None,
    augment: Augment | None = None,
) -> tf.data.Dataset:
    """Endless (inputs, targets) batches; pass `steps_per_epoch=sampler.steps` to `fit`."""

    def generate() -> Iterator[Batch]:
        for epoch in itertools.count(first_epoch):
            rng = np.random.default_rng([sampler.seed, epoch, 1])
            for rows in sampler.batches(epoch):
                batch = [augment(texts[row], rng) if augment else texts[row] for row in rows]
                yield to_utf8(batch), sampler.targets[rows]

    dataset = _encoded(generate, encode)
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
    targets = np.asarray(targets)
    if isinstance(batches, int):
        batches = np.split(np.arange(len(texts)), np.arange(batches, len(texts), batches))

    def generate() -> Iterator[Batch]:
        for rows in batches:
            yield to_utf8(texts[row] for row in rows), targets[rows]

    known_length = tf.data.experimental.assert_cardinality(len(batches))
    return _encoded(generate, encode).apply(known_length).prefetch(2)


def _encoded(generate: Callable[[], Iterable[Batch]], encode: Encode) -> tf.data.Dataset:
    signature = tf.TensorSpec([None], tf.string), tf.TensorSpec([None], tf.int32)
    dataset = tf.data.Dataset.from_generator(generate, output_signature=signature)
    return dataset.map(lambda texts, targets: (encode(texts), targets))

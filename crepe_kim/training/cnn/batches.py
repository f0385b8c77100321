"""Which rows make up each batch, and the `tf.data` pipelines that pad a batch when it is due."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import pandas as pd
import tensorflow as tf
from scipy.sparse import issparse

from crepe_kim.errors import InputError
from crepe_kim.models.seeds import Stream, generator
from crepe_kim.runtime.texts import Texts, as_texts
from crepe_kim.text.strings import STRINGS, to_utf8
from crepe_kim.text.words import WordEncoder
from crepe_kim.training.rows.table import Rows, Targets

BATCHES_SORTED_TOGETHER = 8
Encode = Callable[[tf.Tensor], tf.Tensor]
Augment = Callable[[str, np.random.Generator], str]
Load = Callable[[int], list[np.ndarray]]  # from a step to its inputs, targets and any weights
STEPS_IN_BLOCK = 16  # batches that one call to Python loads
ROWS_AT_ONCE = 10_000  # this and the next bound the memory of finding all texts' ids
CHARACTERS_AT_ONCE = 500_000


@dataclass
class Sampler:
    """The batches of an epoch, which depend on the seed and the epoch's number alone.

    Args:
        targets: Each row's class number.
        batch_size: Rows in a batch.
        seed: Of the rows' order.
        steps_per_epoch: Batches in an epoch, in place of one pass.
        balanced: Whether to draw a class and then a row of it, both uniformly.
        lengths: If given, rows of similar length for their class share a batch.
        fill_last_batch: Whether repeated rows fill the last batch.
    """

    targets: np.ndarray
    batch_size: int
    seed: int = 0
    steps_per_epoch: int | None = None
    balanced: bool = False
    lengths: np.ndarray | None = None
    fill_last_batch: bool = False

    def __post_init__(self) -> None:
        # Rows are taken by position, where a Series would go by its index.
        self.targets = np.asarray(self.targets)
        if self.lengths is not None:
            self.lengths = np.asarray(self.lengths)

    @property
    def steps(self) -> int:
        """Batches in an epoch."""
        return self.steps_per_epoch or math.ceil(len(self.targets) / self.batch_size)

    def batches(self, epoch: int) -> list[np.ndarray]:
        """Return the row numbers of each batch of the `epoch`, which counts from 0."""
        rng = generator(self.seed, Stream.BATCHES, epoch)
        rows = self._draw(rng)
        if self.lengths is None:
            return _split(rows, self.batch_size)

        # By rank within the class, or else batches would hold one class where length tells it.
        ranks = pd.Series(self.lengths).groupby(self.targets).rank(pct=True).to_numpy()
        for pool in _split(rows, self.batch_size * BATCHES_SORTED_TOGETHER):
            pool[:] = pool[np.argsort(ranks[pool], kind="stable")]  # a view, so this sorts `rows`
        batches = _split(rows, self.batch_size)
        return [batches[position] for position in rng.permutation(len(batches))]

    def _draw(self, rng: np.random.Generator) -> np.ndarray:
        """Return the row numbers of one epoch, in a random order."""
        available = len(self.targets)
        whole_batches = self.steps_per_epoch or self.fill_last_batch
        wanted = self.steps * self.batch_size if whole_batches else available
        if self.balanced:
            chances = 1 / np.bincount(self.targets)[self.targets]
            return rng.choice(available, wanted, p=chances / chances.sum())
        passes = [rng.permutation(available) for _ in range(math.ceil(wanted / available))]
        return np.concatenate(passes)[:wanted]


def batches_by_length(texts: Sequence[str], rows: int, characters: int) -> list[np.ndarray]:
    """Group texts for scoring, where order is free. A very long one gets a batch of its own.

    Args:
        texts: The texts.
        rows: The most texts in a batch.
        characters: The most characters in a batch, were its texts as long as its longest.

    Returns:
        The row numbers of each batch.
    """
    lengths = np.fromiter(map(len, texts), np.int64, len(texts))
    order = np.argsort(-lengths, kind="stable")
    batches = []
    start = 0
    while start < len(order):
        longest = max(lengths[order[start]], 1)
        size = int(np.clip(characters // longest, 1, rows))
        batches.append(order[start : start + size])
        start += size
    return batches


def _split(rows: np.ndarray, size: int) -> list[np.ndarray]:
    return [rows[start : start + size] for start in range(0, len(rows), size)]


def training_dataset(
    encode: Encode,
    texts: Texts,
    sampler: Sampler,
    *,
    first_epoch: int | tf.Variable = 0,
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
        augment: Rewrites a text whenever it is drawn.
        targets: What the model should give, if not the sampler's class numbers.
        row_weights: A weight for each row.
        perturb: Changes a batch's input, given the step's number.

    Returns:
        A dataset of (inputs, targets), and of weights if there are any.
    """
    table = _paired(texts, sampler.targets if targets is None else targets, row_weights)
    batches_of = lru_cache(1)(sampler.batches)

    def rows_of(step: int) -> np.ndarray:
        epoch, position = divmod(step, sampler.steps)
        return batches_of(epoch)[position]

    def rewrite(texts: list[str], step: int) -> list[str]:
        epoch, position = divmod(step, sampler.steps)
        rng = generator(sampler.seed, Stream.SYNONYMS, epoch, position)
        return [augment(text, rng) for text in texts] if augment else texts

    def steps_from_first_epoch(_: tf.Tensor) -> tf.data.Dataset:
        first_step = tf.cast(first_epoch, tf.int64) * sampler.steps
        return tf.data.Dataset.range(first_step, 2**62)

    # Inside flat_map, a variable is read when a pass begins, and not now.
    steps = tf.data.Dataset.range(1).flat_map(steps_from_first_epoch)
    return _encoded(steps, rows_of, table, encode, rewrite if augment else None, perturb)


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
    table = _paired(texts, targets)
    if isinstance(batches, int | np.integer):
        rows = len(table.texts)
        batches = np.split(np.arange(rows), np.arange(batches, rows, batches))
    steps = tf.data.Dataset.range(len(batches))
    return _encoded(steps, batches.__getitem__, table, encode)


def _paired(texts: Texts, targets: Targets, weights: np.ndarray | None = None) -> Rows:
    """Return the rows in the types that TensorFlow is given."""
    texts = as_texts(texts)
    targets = targets.astype(np.float32) if issparse(targets) else np.asarray(targets, np.int32)
    if len(texts) != targets.shape[0]:
        raise InputError(
            f"There are {len(texts):,} texts and {targets.shape[0]:,} targets; give one for each."
        )
    return Rows(texts, targets, None if weights is None else np.asarray(weights, np.float32))


def _encoded(
    steps: tf.data.Dataset,
    rows_of: Callable[[int], np.ndarray],
    table: Rows,
    encode: Encode,
    rewrite: Callable[[list[str], int], list[str]] | None = None,
    perturb: Callable[[tf.Tensor, tf.Tensor], tf.Tensor] | None = None,
) -> tf.data.Dataset:
    """Turn a dataset of `steps` into one of their batches, as the model reads them."""
    # Each pass would compile a tokeniser's patterns again, which outlasts a small file's epoch.
    # So texts that never change are turned into ids once.
    encoder = getattr(encode, "__self__", encode)  # `encode` may be an encoder's method
    word_ids = None
    if isinstance(encoder, WordEncoder) and rewrite is None:
        word_ids = WordIds(encoder, table.texts)

    def arrays(step: int) -> list[np.ndarray]:
        rows = rows_of(int(step))
        batch = table.take(rows)
        if word_ids:
            inputs = word_ids.padded(rows)
        elif rewrite:
            inputs = to_utf8(rewrite(batch.texts, int(step)))
        else:
            inputs = to_utf8(batch.texts)
        targets = batch.targets.toarray() if issparse(batch.targets) else batch.targets
        if batch.weights is None:
            return [inputs, targets]
        return [inputs, targets, batch.weights]

    specs = [
        tf.TensorSpec([None, None], tf.int32) if word_ids else STRINGS,
        tf.TensorSpec([None, *table.targets.shape[1:]], table.targets.dtype),
    ]
    if table.weights is not None:
        specs.append(tf.TensorSpec([None], tf.float32))

    def finish(step: tf.Tensor, inputs: tf.Tensor, *others: tf.Tensor) -> tuple[tf.Tensor, ...]:
        if not word_ids:
            inputs = encode(inputs)
        if perturb:
            inputs = perturb(inputs, step)
        return inputs, *others

    loader = _in_blocks if word_ids else _one_by_one
    batches = loader(steps, arrays, specs, finish)
    options = tf.data.Options()  # each epoch would optimise the pipeline again, for no gain
    options.experimental_optimization.apply_default_optimizations = False
    options.autotune.enabled = False
    return batches.with_options(options)


def _one_by_one(
    steps: tf.data.Dataset, arrays: Load, specs: list[tf.TensorSpec], finish: Callable
) -> tf.data.Dataset:
    """Load each batch by its own call to Python."""

    # Not from_generator: it makes malloc unmap every large buffer, which doubles a step's time.
    def load(step: tf.Tensor) -> tuple[tf.Tensor, ...]:
        loaded = tf.numpy_function(arrays, [step], [spec.dtype for spec in specs])
        return finish(step, *_with_shapes(loaded, specs))

    return steps.map(load).prefetch(2)


def _in_blocks(
    steps: tf.data.Dataset, arrays: Load, specs: list[tf.TensorSpec], finish: Callable
) -> tf.data.Dataset:
    """Load several batches at once, as bytes: a call to Python takes a tenth of a short step."""

    def block(steps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        batches = [arrays(step) for step in steps]
        contents = [[array.tobytes() for array in batch] for batch in batches]
        sizes = [len(batch[0]) for batch in batches]
        return np.array(contents, object), np.array(sizes, np.int32)  # [steps, specs] and [steps]

    def load(steps: tf.Tensor) -> tuple[tf.Tensor, ...]:
        contents, sizes = tf.numpy_function(block, [steps], [tf.string, tf.int32])
        return steps, tf.ensure_shape(contents, [None, len(specs)]), tf.ensure_shape(sizes, [None])

    def decode(step: tf.Tensor, contents: tf.Tensor, size: tf.Tensor) -> tuple[tf.Tensor, ...]:
        loaded = []
        for content, spec in zip(tf.unstack(contents), specs, strict=True):
            shape = [size] if spec.shape.rank == 1 else [size, -1]
            loaded.append(tf.reshape(tf.io.decode_raw(content, spec.dtype), shape))
        return finish(step, *_with_shapes(loaded, specs))

    return steps.batch(STEPS_IN_BLOCK).map(load).prefetch(1).unbatch().map(decode)


def _with_shapes(tensors: list[tf.Tensor], specs: list[tf.TensorSpec]) -> list[tf.Tensor]:
    """Tell TensorFlow the shapes of the `tensors`, which a call to Python has hidden."""
    return [tf.ensure_shape(x, spec.shape) for x, spec in zip(tensors, specs, strict=True)]


class WordIds:
    """Many texts' ids, found once for all epochs, and kept end to end to spare memory."""

    def __init__(self, encoder: WordEncoder, texts: list[str]) -> None:
        self.least_width = encoder([""]).shape[1]
        self.starts = np.zeros(len(texts), np.int64)
        self.lengths = np.zeros(len(texts), np.int64)
        pieces = []
        end = 0
        for rows in batches_by_length(texts, ROWS_AT_ONCE, CHARACTERS_AT_ONCE):
            ids = encoder([texts[row] for row in rows]).numpy()
            lengths = np.count_nonzero(ids, axis=1)
            self.lengths[rows] = lengths
            self.starts[rows] = end + lengths.cumsum() - lengths
            pieces.append(ids[ids > 0])
            end += len(pieces[-1])
        self.ids = np.concatenate([*pieces, np.zeros(1, np.int32)])  # the last is the pad

    def padded(self, rows: np.ndarray) -> np.ndarray:
        """Return what the encoder gives for these `rows`, [rows, longest]."""
        starts = self.starts[rows, None]
        lengths = self.lengths[rows, None]
        places = np.arange(lengths.max(initial=self.least_width))
        return self.ids[np.where(places < lengths, starts + places, -1)]

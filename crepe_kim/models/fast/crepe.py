"""Crepe over packed texts: the columns beyond a text's end are all equal, so one is computed."""

from collections.abc import Callable
from functools import reduce
from typing import NamedTuple

import keras
import tensorflow as tf

from crepe_kim.models.crepe import CONVOLUTIONS
from crepe_kim.models.fast.common import (
    FastForm,
    in_own_graph,
    sparse_matrix,
    sparse_product,
    used_lengths,
)

Gradients = tuple[tf.Tensor, tf.Tensor]  # of the columns and of the kernel
SPARSE_BELOW = 0.1  # the share of non-zero entries at which the two routes take equally long


class Packed(NamedTuple):
    """One layer's columns. The last text is an empty one: its first column is the blank column."""

    columns: tf.Tensor  # [total, filters]; ids [total] before the first layer
    starts: tf.Tensor  # [batch + 1]
    live: tf.Tensor  # [batch + 1], how many columns can differ from the blank one

    def take(self, texts: tf.Tensor, positions: tf.Tensor) -> tf.Tensor:
        """Return the columns at these `positions` of these `texts`; past an end, the blank one."""
        is_live = positions < tf.gather(self.live, texts)
        rows = tf.where(is_live, tf.gather(self.starts, texts) + positions, self.starts[-1])
        return tf.gather(self.columns, rows)

    def leading(self, length: tf.Tensor | int) -> tf.Tensor:
        """Return each text's first `length` columns, flattened: [batch, length * filters]."""
        batch = tf.size(self.live) - 1
        columns = self.take(tf.range(batch)[:, None], tf.range(length))
        return tf.reshape(columns, [batch, length * self.columns.shape[1]])


class FastCrepe(FastForm):
    """The fast form of a `plain` model from `build_crepe`."""

    validation_batch = 128, 40_000

    def logits(self, ids: tf.Tensor, training: bool = False) -> tf.Tensor:
        columns = self._convolve(ids).leading(self.plain.get_layer("flatten").input.shape[1])
        return self._classify(self.plain.get_layer("dense_7")(columns), training)

    def prediction_logits(self, ids: tf.Tensor) -> tf.Tensor:
        """Score `ids` with no gradient, multiplying the blank columns past all texts only once."""
        packed = self._convolve(ids)
        dense = self.plain.get_layer("dense_7")
        columns = packed.leading(tf.reduce_max(packed.live))  # [batch, used]
        blank = packed.columns[packed.starts[-1]]  # [filters]
        kernel = tf.convert_to_tensor(dense.kernel)
        used = tf.shape(columns)[1]
        blanks = tf.tile(blank, [kernel.shape[0] // blank.shape[0]])[None]
        # Not blanks @ kernel[used:]: that can be empty, on which oneDNN ends the process.
        x = (columns - blanks[:, :used]) @ kernel[:used] + blanks @ kernel
        return self._classify(dense.activation(x + dense.bias), training=False)

    def _convolve(self, ids: tf.Tensor) -> Packed:
        layer = self.plain.get_layer
        ids = tf.pad(ids, [[0, 1], [0, 0]])  # the empty text, which gives the blank column
        starts = tf.range(tf.shape(ids)[0]) * tf.shape(ids)[1]
        packed = Packed(tf.reshape(ids, [-1]), starts, tf.maximum(used_lengths(ids), 1))
        for number, (_, pooled) in enumerate(CONVOLUTIONS, 1):
            pool_size = layer(f"pool_{number}").pool_size[0] if pooled else 1
            packed = convolve_and_pool(packed, layer(f"convolution_{number}"), pool_size)
        return packed

    def _classify(self, x: tf.Tensor, training: bool) -> tf.Tensor:
        layer = self.plain.get_layer
        x = layer("dropout_7")(x, training=training)
        x = layer("dense_8")(x)
        x = layer("dropout_8")(x, training=training)
        return layer("logits")(x)


def convolve_and_pool(packed: Packed, layer: keras.layers.Conv1D, pool_size: int) -> Packed:
    """Return the `packed` columns after the convolution `layer` and a pooling of `pool_size`."""
    width, _, filters = layer.kernel.shape
    live = tf.minimum(_divided_up(packed.live, pool_size), layer.output.shape[1] // pool_size)
    # Each text is followed by the blanks that its last window needs, rounded up to whole pools.
    pools = live + _divided_up(width - 1, pool_size)
    positions = tf.ragged.range(pools * pool_size, row_splits_dtype=tf.int32)
    inputs = packed.take(positions.value_rowids(), positions.values)

    convolve = convolve_ids if inputs.dtype.is_integer else convolve_columns
    scores = convolve(inputs, tf.convert_to_tensor(layer.kernel))  # [total, filters]
    # Pooling before the bias and ReLU gives the same, from fewer columns. As in
    # MaxPooling1D, the first of equal columns gets the gradient.
    phases = tf.split(tf.reshape(scores, [-1, pool_size * filters]), pool_size, axis=1)
    columns = tf.nn.relu(tf.nn.bias_add(reduce(tf.maximum, phases), layer.bias))
    return Packed(columns, tf.cumsum(pools, exclusive=True), live)


def _divided_up(number: tf.Tensor | int, divisor: int) -> tf.Tensor | int:
    return (number + divisor - 1) // divisor


@in_own_graph
def convolve_ids(ids: tf.Tensor, kernel: tf.Tensor) -> tf.Tensor:
    """Return the first layer's scores: each of the `ids` only selects a row of the `kernel`."""
    width, letters, filters = kernel.shape
    total = tf.size(ids)
    padded = tf.pad(ids, [[0, width - 1]])
    windows = tf.stack([padded[k : k + total] for k in range(width)], axis=1)  # [total, width]
    entries = tf.where(windows > 0)
    position, offset = tf.unstack(tf.cast(entries, tf.int32), 2, axis=1)
    selection = sparse_matrix(
        rows=position,
        columns=offset * letters + tf.gather_nd(windows, entries) - 1,
        values=tf.ones_like(position, kernel.dtype),
        shape=[total, width * letters],
    )

    @tf.custom_gradient
    def select(rows: tf.Tensor) -> tuple[tf.Tensor, Callable]:
        def backward(upstream: tf.Tensor) -> tf.Tensor:
            return sparse_product(selection, upstream, transpose=True)

        return sparse_product(selection, rows), backward

    return select(tf.reshape(kernel, [width * letters, filters]))


@in_own_graph
@tf.custom_gradient
def convolve_columns(columns: tf.Tensor, kernel: tf.Tensor) -> tuple[tf.Tensor, Callable]:
    """Return `columns` convolved with `kernel` to the same length, with quicker gradients."""
    padded = tf.pad(columns, [[0, kernel.shape[0] - 1], [0, 0]])

    def backward(upstream: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        is_reached = tf.not_equal(upstream, 0)
        return tf.cond(
            tf.reduce_mean(tf.cast(is_reached[::17], tf.float32)) < SPARSE_BELOW,  # on a sample
            lambda: sparse_gradients(padded, kernel, upstream, is_reached),
            lambda: dense_gradients(padded, kernel, upstream),
        )

    return tf.nn.conv1d(padded[None], kernel, 1, "VALID")[0], backward


def dense_gradients(padded: tf.Tensor, kernel: tf.Tensor, upstream: tf.Tensor) -> Gradients:
    """Return the gradients of the `padded` columns and the `kernel`, given the `upstream` one."""
    width = kernel.shape[0]
    total = tf.shape(upstream)[0]
    mirrored = tf.transpose(kernel[::-1], [0, 2, 1])
    shifted = [padded[k : k + total] for k in range(width)]
    padded_upstream = tf.pad(upstream, [[width - 1, 0], [0, 0]])
    of_columns = tf.nn.conv1d(padded_upstream[None], mirrored, 1, "VALID")[0]
    of_kernel = tf.stack([tf.matmul(rows, upstream, transpose_a=True) for rows in shifted])
    return of_columns, of_kernel


def sparse_gradients(
    padded: tf.Tensor, kernel: tf.Tensor, upstream: tf.Tensor, is_reached: tf.Tensor
) -> Gradients:
    """Return what `dense_gradients` does, from the few scores where `is_reached` holds."""
    width, depth, filters = kernel.shape
    entries = tf.cast(tf.where(tf.transpose(is_reached)), tf.int32)
    filter_of, position_of = tf.unstack(entries, 2, axis=1)
    offsets = tf.range(width)[:, None]
    routes = sparse_matrix(
        rows=tf.reshape(offsets * filters + filter_of, [-1]),
        columns=tf.reshape(position_of + offsets, [-1]),
        values=tf.tile(tf.gather_nd(upstream, entries[:, ::-1]), [width]),
        shape=[width * filters, tf.shape(padded)[0]],
    )
    rows = tf.reshape(tf.transpose(kernel, [0, 2, 1]), [width * filters, depth])
    row_gradients = tf.reshape(sparse_product(routes, padded), [width, filters, depth])
    of_columns = sparse_product(routes, rows, transpose=True)[: tf.shape(upstream)[0]]
    of_kernel = tf.transpose(row_gradients, [0, 2, 1])
    return of_columns, of_kernel

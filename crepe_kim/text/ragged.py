"""Ragged tensors, in memory that is linear in the number of their values."""

import tensorflow as tf


def row_ids(ragged: tf.RaggedTensor) -> tf.Tensor:
    """Return the row of each of a `ragged` tensor's values.

    TensorFlow's own `value_rowids` first pads every row to the length of the longest.
    """
    positions = tf.range(ragged.row_splits[-1])
    return tf.searchsorted(ragged.row_limits(), positions, side="right", out_type=tf.int64)

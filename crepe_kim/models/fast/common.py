"""The models that train in place of a plain one, and what the two fast forms share."""

from collections.abc import Callable, Sequence
from functools import wraps
from typing import Any

import keras
import tensorflow as tf
from keras import ops

from crepe_kim.models.heads import output_layer

Shape = Sequence[tf.Tensor | int]


class SharedWeights(keras.Model):
    """Shares the variables of `plain`, which stays uncompiled. What a callback saves is `plain`."""

    steps_at_once = 1
    validation_batch = 128, 100_000  # the most rows and characters

    def __init__(self, plain: keras.Model) -> None:
        super().__init__(dtype=output_layer(plain).dtype_policy, autocast=False)
        self.plain = plain
        self.built = True

    def call(self, inputs: tf.Tensor, training: bool = False) -> tf.Tensor:
        if self.distribute_strategy.num_replicas_in_sync == 1:
            return self.plain(inputs, training=training)
        # A device's share of a short batch can be empty, which pooling gets wrong.
        spare_row = [[0, 1]] + [[0, 0]] * (len(inputs.shape) - 1)
        return self.plain(ops.pad(inputs, spare_row), training=training)[:-1]

    def compute_loss(
        self, x: Any, y: Any, y_pred: tf.Tensor, sample_weight: Any = None, training: bool = True
    ) -> tf.Tensor:
        loss = super().compute_loss(x, y, y_pred, sample_weight, training)
        devices = self.distribute_strategy.num_replicas_in_sync
        if not training or devices == 1:
            return loss
        # Keras gives each device's gradient one weight, though their shares of a batch may differ.
        rows = tf.cast(tf.shape(y_pred)[0], loss.dtype)
        weight = devices * rows / tf.distribute.get_replica_context().all_reduce("SUM", rows)
        shown = tf.stop_gradient(loss)  # the log weighs it by the rows already
        return shown + weight * (loss - shown)

    def make_train_function(self, force: bool = False) -> None:
        super().make_train_function(force)
        if self.steps_per_execution == 1 and not tf.distribute.has_strategy():
            # Keras would trace the step again for a batch of another shape.
            step = self.train_step
            self.train_function = tf.function(lambda rows: step(next(rows)), autograph=False)

    def get_layer(self, *args: Any, **kwargs: Any) -> keras.Layer:
        return self.plain.get_layer(*args, **kwargs)

    def save(self, *args: Any, **kwargs: Any) -> Any:
        return self.plain.save(*args, **kwargs)

    def save_weights(self, *args: Any, **kwargs: Any) -> Any:
        return self.plain.save_weights(*args, **kwargs)

    def load_weights(self, *args: Any, **kwargs: Any) -> Any:
        return self.plain.load_weights(*args, **kwargs)

    def to_json(self, **kwargs: Any) -> str:
        return self.plain.to_json(**kwargs)


class FastForm(SharedWeights):
    """Computes the plain model from ids, on its variables."""

    def logits(self, ids: tf.Tensor, training: bool = False) -> tf.Tensor:
        """Return the scores of the `ids`, [batch, classes], with dropout if `training`."""
        raise NotImplementedError

    def prediction_logits(self, ids: tf.Tensor) -> tf.Tensor:
        """Return the `logits` of `ids` where no gradient is needed."""
        return self.logits(ids)

    @classmethod
    def obstacle(cls, plain: keras.Model) -> str | None:
        """Return what keeps this form from computing the `plain` model exactly, or None."""
        if plain.distribute_strategy.num_replicas_in_sync > 1:
            return "several devices"
        output = plain.get_layer("logits")
        return "mixed precision" if output.compute_dtype != output.variable_dtype else None

    def call(self, inputs: tf.Tensor, training: bool = False) -> tf.Tensor:
        logits = self.logits(tf.cast(inputs, tf.int32), training)
        return self.get_layer("probabilities")(logits)


def in_own_graph(function: Callable[..., tf.Tensor]) -> Callable[..., tf.Tensor]:
    """Return `function`, which uses `tf.custom_gradient` and takes no variable, traced apart.

    TensorFlow keeps the graph around a custom gradient for ever. Were that a model's training
    step, no fold or trial would give its weights' memory back.
    """
    traced = tf.function(function, autograph=False)

    @wraps(function)
    def call(*arguments: Any) -> tf.Tensor:
        if tf.executing_eagerly():
            return function(*arguments)
        # Calling `traced` itself would warn of retracing, though each shape is traced once.
        return traced.get_concrete_function(*arguments)(*arguments)

    return call


def used_lengths(ids: tf.Tensor) -> tf.Tensor:
    """Return how far each row of `ids` goes before only zeros are left."""
    positions = tf.range(1, tf.shape(ids)[1] + 1)
    return tf.maximum(tf.reduce_max(tf.sign(ids) * positions, axis=1), 0)


def sparse_matrix(
    rows: tf.Tensor, columns: tf.Tensor, values: tf.Tensor, shape: Shape
) -> tf.Tensor:
    """Return a CSR matrix of that `shape`, with `values` at `rows`, which rise, and `columns`.

    Repeated entries add up. Its product is about nine times as quick as a `tf.SparseTensor`'s.
    """
    # A complex number is a pair in memory. `tf.stack` would copy one number at a time.
    pairs = tf.complex(tf.cast(rows, tf.float64), tf.cast(columns, tf.float64))
    return tf.raw_ops.SparseTensorToCSRSparseMatrix(
        indices=tf.cast(tf.bitcast(pairs, tf.float64), tf.int64),
        values=values,
        dense_shape=tf.cast(tf.stack(shape), tf.int64),
    )


def sparse_transpose(matrix: tf.Tensor, dtype: tf.DType) -> tf.Tensor:
    """Return the transpose of a CSR `matrix` whose values have that `dtype`."""
    return tf.raw_ops.SparseMatrixTranspose(input=matrix, type=dtype)


def sparse_product(matrix: tf.Tensor, dense: tf.Tensor, *, transpose: bool = False) -> tf.Tensor:
    """Return the CSR `matrix`, or with `transpose` its transpose, times `dense`."""
    product = tf.raw_ops.SparseMatrixMatMul(a=matrix, b=dense, transpose_a=transpose)
    return tf.ensure_shape(product, [None, dense.shape[1]])

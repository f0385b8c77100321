"""Kim's CNN over packed texts: one product for each distinct word, gradients for winners only."""

from collections.abc import Callable
from typing import NamedTuple

import keras
import tensorflow as tf

from crepe_kim.models.fast.common import (
    FastForm,
    in_own_graph,
    sparse_matrix,
    sparse_product,
    used_lengths,
)
from crepe_kim.models.kim import word_dropout_masks

# The maximum may be taken before these, because they never decrease.
MONOTONE_ACTIVATIONS = (
    *("relu", "linear", "tanh", "sigmoid", "softplus", "softsign"),
    *("elu", "selu", "leaky_relu"),
)
WINDOWS_IN_BLOCK = 2048


class Packed(NamedTuple):
    """A batch's texts end to end, with just enough pads between them."""

    distinct_ids: tf.Tensor  # [distinct]
    words: tf.Tensor  # [windows + widest - 1], positions in distinct_ids
    texts: tf.Tensor  # [windows], the text that each window belongs to


class FastKim(FastForm):
    """The fast form of a `plain` model from `build_kim_cnn`."""

    def logits(self, ids: tf.Tensor, training: bool = False) -> tf.Tensor:
        convolutions = self._layers_of(keras.layers.Conv2D)
        packed = pack(ids, widest=max(layer.kernel_size[0] for layer in convolutions))
        kernels = [self._kernel_by_channel(layer) for layer in convolutions]
        channels = self._embed(packed.distinct_ids, kernels[0].shape[1], training)
        features = [
            layer.activation(max_over_time(channels, kernel, packed) + layer.bias)
            for layer, kernel in zip(convolutions, kernels, strict=True)
        ]
        dropped = self.plain.get_layer("dropout")(tf.concat(features, 1), training=training)
        return self._classify(dropped)

    def prediction_logits(self, ids: tf.Tensor) -> tf.Tensor:
        convolutions = self._layers_of(keras.layers.Conv2D)
        widest = max(layer.kernel_size[0] for layer in convolutions)
        padded = tf.pad(ids, [[0, 0], [widest - 1, widest]])
        distinct_ids, words = tf.unique(tf.reshape(padded, [-1]))
        words, windows = tf.reshape(words, tf.shape(padded)), used_lengths(ids) + widest
        kernels = [self._kernel_by_channel(layer) for layer in convolutions]
        channels = self._embed(distinct_ids, kernels[0].shape[1], training=False)
        projections = [project(channels, tf.unstack(kernel, axis=2)) for kernel in kernels]

        # Blocks of texts whose scores fit in the processor's cache.
        rows = tf.maximum(WINDOWS_IN_BLOCK // tf.shape(padded)[1], 1)
        blocks = tf.maximum(-(-tf.shape(ids)[0] // rows), 1)

        def pool_block(
            block: tf.Tensor, features: tf.TensorArray
        ) -> tuple[tf.Tensor, tf.TensorArray]:
            texts = slice(block * rows, (block + 1) * rows)
            by_position = tf.transpose(words[texts])
            count = tf.maximum(tf.reduce_max(windows[texts]), 1)
            best = [
                tf.reduce_max(window_scores(projected, by_position, count, layer.kernel_size[0]), 0)
                for projected, layer in zip(projections, convolutions, strict=True)
            ]
            return block + 1, features.write(block, tf.concat(best, axis=1))

        shape = [None, sum(layer.filters for layer in convolutions)]
        empty = tf.TensorArray(self.compute_dtype, blocks, element_shape=shape, infer_shape=False)
        _, best = tf.while_loop(
            lambda block, _: block < blocks, pool_block, (tf.constant(0), empty)
        )
        bias = tf.concat([layer.bias for layer in convolutions], axis=0)
        return self._classify(convolutions[0].activation(best.concat() + bias))

    def _classify(self, features: tf.Tensor) -> tf.Tensor:
        for keep_rate in self._layers_of(keras.layers.Rescaling):
            features = keep_rate(features)
        return self.plain.get_layer("logits")(features)

    def _kernel_by_channel(self, layer: keras.layers.Conv2D) -> tf.Tensor:
        """[width, depth, channels, filters]"""
        channels = len(self._layers_of(keras.layers.Embedding))
        return tf.reshape(layer.kernel, [layer.kernel_size[0], -1, channels, layer.filters])

    def _embed(self, ids: tf.Tensor, kernel_depth: int, training: bool) -> list[tf.Tensor]:
        """[distinct] ids -> one [distinct, kernel_depth] for each channel."""
        embeddings = sorted(self._layers_of(keras.layers.Embedding), key=lambda layer: layer.name)
        dimension = embeddings[0].output_dim
        scale = is_word = tf.cast(ids > 0, self.compute_dtype)[:, None]
        for layer in self._layers_of(keras.layers.Dropout):
            if training and layer.name == "embedding_dropout":
                scale *= word_dropout_masks(
                    layer, ids[None], dimension, scale.dtype, training=True
                )[0]
        channels = [tf.gather(layer.embeddings.value, ids) * scale for layer in embeddings]
        if kernel_depth > dimension:  # mark_padding
            channels = [tf.concat([vectors, 1 - is_word], axis=1) for vectors in channels]
        return channels

    def _layers_of(self, kind: type) -> list[keras.Layer]:
        return [layer for layer in self.plain.layers if isinstance(layer, kind)]


def pack(ids: tf.Tensor, widest: int) -> Packed:
    """Return `ids` [batch, length] end to end, with the pads that the `widest` filter needs."""
    # A text's last window starts at its one right pad and runs into the next text's left pads.
    padded = tf.pad(ids, [[0, 0], [widest - 1, 1]])
    starts = tf.where(tf.sequence_mask(used_lengths(ids) + widest, tf.shape(padded)[1]))
    distinct_ids, words = tf.unique(tf.pad(tf.gather_nd(padded, starts), [[0, widest - 1]]))
    return Packed(distinct_ids, words, tf.cast(starts[:, 0], tf.int32))


@in_own_graph
def max_over_time(channels: list[tf.Tensor], kernel: tf.Tensor, packed: Packed) -> tf.Tensor:
    """Convolve and pool, before the bias and the activation.

    Args:
        channels: The distinct words' vectors, [distinct, depth], in each channel.
        kernel: [width, depth, channels, filters].
        packed: The batch.

    Returns:
        Each filter's best score in each text, [batch, filters].
    """
    width, depth, _, filters = kernel.shape

    @tf.custom_gradient
    def pool(channels: list[tf.Tensor], kernels: list[tf.Tensor]) -> tuple[tf.Tensor, Callable]:
        scores = window_scores(
            project(channels, kernels), packed.words, tf.size(packed.texts), width
        )
        best = tf.math.segment_max(scores, packed.texts)

        def backward(upstream: tf.Tensor) -> tuple[list[tf.Tensor], list[tf.Tensor]]:
            routes = winning_routes(scores, best, upstream, packed, width)
            by_word = tf.raw_ops.SparseMatrixTranspose(input=routes, type=best.dtype)
            rows = [tf.reshape(tf.linalg.matrix_transpose(k), [-1, depth]) for k in kernels]
            sums = [
                tf.reshape(sparse_product(routes, x), [width, filters, depth]) for x in channels
            ]
            return (
                [sparse_product(by_word, filter_rows) for filter_rows in rows],
                [tf.linalg.matrix_transpose(summed) for summed in sums],
            )

        return best, backward

    return pool(channels, tf.unstack(kernel, axis=2))


def project(channels: list[tf.Tensor], kernels: list[tf.Tensor]) -> tf.Tensor:
    """Return what each word adds to a filter at each place: [distinct * width, filters].

    Each of the `channels` is [distinct, depth], and each of the `kernels` [width, depth, filters].
    """
    products = [
        x @ tf.concat(tf.unstack(k), axis=1) for x, k in zip(channels, kernels, strict=True)
    ]
    return tf.reshape(tf.add_n(products), [-1, kernels[0].shape[2]])


def window_scores(
    projected: tf.Tensor, words: tf.Tensor, windows: tf.Tensor, width: int
) -> tf.Tensor:
    """Return the scores of so many `windows` of `width` `words`, by adding `projected` rows."""
    first_rows = words * width
    rows = tf.stack([first_rows[k : k + windows] + k for k in range(width)], axis=-1)
    count = tf.size(rows) // width
    selection = sparse_matrix(
        rows=tf.range(count * width) // width,
        columns=tf.reshape(rows, [-1]),
        values=tf.ones([count * width], projected.dtype),
        shape=[count, tf.shape(projected)[0]],
    )
    shape = [*tf.unstack(tf.shape(rows))[:-1], projected.shape[1]]
    return tf.reshape(sparse_product(selection, projected), shape)


def winning_routes(
    scores: tf.Tensor, best: tf.Tensor, upstream: tf.Tensor, packed: Packed, width: int
) -> tf.Tensor:
    """Send each filter's gradient to the words of its best window.

    Args:
        scores: [windows, filters].
        best: Their maxima, [batch, filters].
        upstream: The gradient of `best`.
        packed: The batch.
        width: Words in a window.

    Returns:
        The gradient of the projections, as a sparse [width * filters, distinct] matrix.
    """
    filters = scores.shape[1]
    # Dropout and ReLU leave most filters with no gradient; those get no winner.
    to_reach = tf.where(tf.equal(upstream, 0), tf.constant(float("inf"), best.dtype), best)
    won = tf.transpose(tf.equal(scores, tf.gather(to_reach, packed.texts)))  # [filters, windows]
    filter_of, window_of = tf.unstack(tf.cast(tf.where(won), tf.int32), 2, axis=1)

    # Tied windows share equally, as in the gradient of reduce_max.
    feature = tf.gather(packed.texts, window_of) * filters + filter_of
    ties = tf.math.unsorted_segment_sum(tf.ones_like(feature, best.dtype), feature, tf.size(best))
    shares = tf.gather(tf.reshape(upstream, [-1]) / tf.maximum(ties, 1), feature)

    offsets = tf.range(width)[:, None]
    return sparse_matrix(
        rows=tf.reshape(offsets * filters + filter_of, [-1]),
        columns=tf.gather(packed.words, tf.reshape(window_of + offsets, [-1])),
        values=tf.tile(shares, [width]),
        shape=[width * filters, tf.size(packed.distinct_ids)],
    )

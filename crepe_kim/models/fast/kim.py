"""Kim's CNN over packed texts: one product for each distinct word, gradients for winners only.

A *place* is one position in the filters of one width: widths 3, 4 and 5 have twelve. All widths
are computed together, because a step's time goes to the number of ops as much as to their size.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import keras
import tensorflow as tf

from crepe_kim.models.fast.common import (
    FastForm,
    in_own_graph,
    sparse_matrix,
    sparse_product,
    sparse_transpose,
    used_lengths,
)
from crepe_kim.models.kim import word_dropout_masks

# The maximum may be taken before these, because they never decrease.
MONOTONE_ACTIVATIONS = (
    *("relu", "linear", "tanh", "sigmoid", "softplus", "softsign"),
    *("elu", "selu", "leaky_relu"),
)

Channels = list[tf.Tensor]  # one for each input channel
Kernels = list[tf.Tensor]  # [width, depth, channels * filters], one for each width


class Packed(NamedTuple):
    """A batch's texts end to end, with just enough pads between them."""

    distinct_ids: tf.Tensor  # [distinct]
    words: tf.Tensor  # [windows + widest - 1], positions in distinct_ids
    texts: tf.Tensor  # [windows], the text that each window belongs to


class Winners(NamedTuple):
    """The windows that get a gradient, in the order of their filters."""

    filters: tf.Tensor  # counted through all widths
    windows: tf.Tensor
    gradients: tf.Tensor


class FastKim(FastForm):
    """The fast form of a `plain` model from `build_kim_cnn`."""

    steps_at_once = 16  # a step is so short that returning to Python shows
    validation_batch = 512, 100_000

    @classmethod
    def obstacle(cls, plain: keras.Model) -> str | None:
        convolution = next(x for x in plain.layers if isinstance(x, keras.layers.Conv2D))
        activation = keras.activations.serialize(convolution.activation)
        if activation not in MONOTONE_ACTIVATIONS:
            return f"the activation {activation}"
        return super().obstacle(plain)

    def logits(self, ids: tf.Tensor, training: bool = False) -> tf.Tensor:
        kernels = self._kernels()
        packed = pack(ids, widest=max(widths_of(kernels)))
        channels = self._embed(packed.distinct_ids, kernels[0].shape[1], training)
        return self._classify(max_over_time(channels, kernels, packed), training)

    def _classify(self, best: tf.Tensor, training: bool) -> tf.Tensor:
        """Turn the filters' `best` scores, [batch, widths * filters], into the logits."""
        convolutions = self._layers_of(keras.layers.Conv2D)
        bias = tf.concat([layer.bias for layer in convolutions], axis=0)
        features = convolutions[0].activation(tf.nn.bias_add(best, bias))
        features = self.plain.get_layer("dropout")(features, training=training)
        for keep_rate in self._layers_of(keras.layers.Rescaling):
            features = keep_rate(features)
        return self.plain.get_layer("logits")(features)

    def _kernels(self) -> Kernels:
        channels = len(self._layers_of(keras.layers.Embedding))
        return [
            tf.reshape(layer.kernel, [layer.kernel_size[0], -1, channels * layer.filters])
            for layer in self._layers_of(keras.layers.Conv2D)
        ]

    def _embed(self, ids: tf.Tensor, kernel_depth: int, training: bool) -> Channels:
        """Turn [distinct] ids into each channel's vectors, [distinct, kernel_depth]."""
        embeddings = sorted(self._layers_of(keras.layers.Embedding), key=lambda layer: layer.name)
        dimension = embeddings[0].output_dim
        is_word = tf.cast(ids > 0, self.compute_dtype)[:, None]  # [distinct, 1]
        scale = is_word
        for layer in self._layers_of(keras.layers.Dropout):
            if training and layer.name == "embedding_dropout":
                scale *= word_dropout_masks(layer, ids, dimension, scale.dtype, training=True)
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
    is_start = tf.sequence_mask(used_lengths(ids) + widest, tf.shape(padded)[1])
    starts = tf.where(is_start)  # [windows, 2]: a text, and a position in it
    end_to_end = tf.pad(tf.gather_nd(padded, starts), [[0, widest - 1]])
    distinct_ids, words = tf.unique(end_to_end)
    return Packed(distinct_ids, words, tf.cast(starts[:, 0], tf.int32))


@in_own_graph
def max_over_time(channels: Channels, kernels: Kernels, packed: Packed) -> tf.Tensor:
    """Convolve and pool, before the bias and the activation.

    Args:
        channels: The distinct words' vectors, [distinct, depth].
        kernels: The filters.
        packed: The batch.

    Returns:
        Each filter's best score in each text, [batch, widths * filters].
    """
    widths = widths_of(kernels)
    depth = kernels[0].shape[1]
    filters = kernels[0].shape[2] // len(channels)

    @tf.custom_gradient
    def pool(channels: Channels, kernels: Kernels) -> tuple[tf.Tensor, Callable]:
        matrices = side_by_side(kernels, len(channels))
        projected = project(channels, matrices, widths)
        by_width = window_scores(projected, packed.words, tf.size(packed.texts), widths)
        scores = tf.concat(by_width, axis=1)  # [windows, widths * filters]
        best = tf.math.segment_max(scores, packed.texts)

        def backward(upstream: tf.Tensor) -> tuple[Channels, Kernels]:
            winners = find_winners(scores, best, upstream, packed.texts)
            routes = routes_to_words(winners, packed, widths, filters)
            by_word = sparse_transpose(routes, best.dtype)
            sums = [
                tf.reshape(sparse_product(routes, x), [sum(widths), filters, depth])
                for x in channels
            ]
            of_channels = [sparse_product(by_word, tf.transpose(matrix)) for matrix in matrices]
            of_places = tf.linalg.matrix_transpose(tf.concat(sums, axis=1))
            return of_channels, tf.split(of_places, widths)

        return best, backward

    return pool(channels, kernels)


def widths_of(kernels: Kernels) -> list[int]:
    """Return how many words each of the `kernels` spans."""
    return [kernel.shape[0] for kernel in kernels]


def side_by_side(kernels: Kernels, channels: int) -> Channels:
    """Return the `kernels` as a matrix [depth, places * filters] for each of the `channels`."""
    places = [tf.split(place, channels, 1) for kernel in kernels for place in tf.unstack(kernel)]
    return [tf.concat(of_channel, axis=1) for of_channel in zip(*places, strict=True)]


def project(channels: Channels, matrices: Channels, widths: Sequence[int]) -> tf.Tensor:
    """Return what each word adds to a filter at each place: [distinct * places, filters]."""
    products = [x @ matrix for x, matrix in zip(channels, matrices, strict=True)]
    return tf.reshape(tf.add_n(products), [-1, matrices[0].shape[1] // sum(widths)])


def window_scores(
    projected: tf.Tensor, words: tf.Tensor, windows: tf.Tensor, widths: Sequence[int]
) -> list[tf.Tensor]:
    """Return each width's scores for so many `windows` of `words`, by adding `projected` rows."""
    first_rows = words * sum(widths)
    shifted = [first_rows[k : k + windows] for k in range(max(widths))]
    scores = []
    first_place = 0
    for width in widths:
        terms = [tf.gather(projected, shifted[k] + (first_place + k)) for k in range(width)]
        scores.append(tf.add_n(terms))  # [windows, filters]
        first_place += width
    return scores


def find_winners(
    scores: tf.Tensor, best: tf.Tensor, upstream: tf.Tensor, texts: tf.Tensor
) -> Winners:
    """Send each filter's gradient to its best window in each text.

    Args:
        scores: [windows, widths * filters].
        best: Their maxima, [batch, widths * filters].
        upstream: The gradient of `best`.
        texts: The text of each window.

    Returns:
        The entries of the scores' gradient that are not zero.
    """
    features = scores.shape[1]
    # Dropout and ReLU leave most filters with no gradient; those get no winner.
    to_reach = tf.where(tf.equal(upstream, 0), tf.constant(float("inf"), best.dtype), best)
    won = tf.reshape(tf.equal(scores, tf.gather(to_reach, texts)), [-1])
    entries = tf.cast(tf.reshape(tf.where(won), [-1]), tf.int32)
    window_of = tf.truncatediv(entries, features)
    filter_of = entries - window_of * features

    # Tied windows share equally, as in the gradient of reduce_max.
    maximum = tf.gather(texts, window_of) * features + filter_of
    ties = tf.math.unsorted_segment_sum(tf.ones_like(maximum, best.dtype), maximum, tf.size(best))
    shares = tf.gather(tf.reshape(upstream, [-1]) / tf.maximum(ties, 1), maximum)

    # Transposing the few winners is quicker than transposing all scores.
    by_window = sparse_matrix(window_of, filter_of, shares, [tf.size(texts), features])
    by_filter = tf.raw_ops.CSRSparseMatrixToSparseTensor(
        sparse_matrix=sparse_transpose(by_window, best.dtype), type=best.dtype
    )
    filter_of, window_of = tf.unstack(tf.cast(by_filter.indices, tf.int32), 2, axis=1)
    return Winners(filter_of, window_of, by_filter.values)


def routes_to_words(
    winners: Winners, packed: Packed, widths: Sequence[int], filters: int
) -> tf.Tensor:
    """Return the gradient of the projections, as a sparse [places * filters, distinct] matrix."""
    bounds = tf.searchsorted(winners.filters, tf.range(len(widths) + 1) * filters)
    by_width = (tf.split(entries, bounds[1:] - bounds[:-1], num=len(widths)) for entries in winners)
    rows = []
    positions = []
    values = []
    for group, (filter_of, window_of, gradients) in enumerate(zip(*by_width, strict=True)):
        for k in range(widths[group]):
            place = sum(widths[:group]) + k
            rows.append(filter_of + (place - group) * filters)  # `filter_of` counts earlier widths
            positions.append(window_of + k)
            values.append(gradients)
    return sparse_matrix(
        rows=tf.concat(rows, 0),
        columns=tf.gather(packed.words, tf.concat(positions, 0)),
        values=tf.concat(values, 0),
        shape=[sum(widths) * filters, tf.size(packed.distinct_ids)],
    )

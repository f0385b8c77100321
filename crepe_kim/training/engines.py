"""The ways to run a network on texts: through its own layers, or through its fast form."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import ClassVar, Generic, TypeVar

import keras
import numpy as np
import tensorflow as tf

from crepe_kim.models.fast.common import FastForm
from crepe_kim.models.fast.crepe import FastCrepe
from crepe_kim.models.fast.kim import FastKim
from crepe_kim.models.heads import scores_of
from crepe_kim.models.shared_weights import SharedWeights
from crepe_kim.text.characters import CharacterEncoder
from crepe_kim.text.words import WordEncoder
from crepe_kim.training.sampling import batches_by_length

Encoder = WordEncoder | CharacterEncoder
EncoderT = TypeVar("EncoderT", bound=Encoder)
POSITIONS_IN_GROUP = 16_384  # rows times their padded length, which bounds the plain layers' memory


class Engine(ABC, Generic[EncoderT]):
    """Runs the Keras `model` on the texts that `encoder` encodes."""

    name: ClassVar[str] = "plain"
    steps_at_once: ClassVar[int] = 1
    # The most rows and characters in a batch.
    validation_batch: ClassVar[tuple[int, int]] = 128, 100_000
    prediction_batch: ClassVar[tuple[int, int]] = 128, 100_000

    def __init__(self, model: keras.Model, encoder: EncoderT) -> None:
        self.model = model
        self.encoder = encoder

    @property
    def encode(self) -> Callable[[tf.Tensor], tf.Tensor]:
        """From strings to the input of `network_to_train`."""
        return self.encoder

    def network_to_train(self) -> keras.Model:
        """Return a model to compile and fit, which shares the plain one's variables."""
        with self.model.distribute_strategy.scope():
            return SharedWeights(self.model)

    @abstractmethod
    def score(self, texts: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor | tf.RaggedTensor]:
        """Return the scores of the `texts`, [batch, classes], and the ids that they came from."""

    def validation_batches(self, texts: Sequence[str]) -> list[np.ndarray]:
        """Return the row numbers of each batch in which `fit` scores the `texts`."""
        return batches_by_length(texts, *self.validation_batch)

    def prediction_batches(self, texts: Sequence[str]) -> list[np.ndarray]:
        """Return the row numbers of each batch in which `score` should get the `texts`."""
        return batches_by_length(texts, *self.prediction_batch)


class PlainEngine(Engine[EncoderT]):
    """Runs a network through its Keras layers."""

    @abstractmethod
    def run(
        self, network: keras.Model, texts: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor | tf.RaggedTensor]:
        """Return what `network`, which has the model's input, makes of `texts`, and their ids."""

    def score(self, texts: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor | tf.RaggedTensor]:
        return self.run(self.to_scores, texts)

    @cached_property
    def to_scores(self) -> keras.Model:
        """The model without its last activation."""
        return scores_of(self.model)


class WordEngine(PlainEngine[WordEncoder]):
    """The plain engine for a network of words that padding does not affect."""

    @property
    def min_length(self) -> int:
        """The fewest ids that the network is given."""
        return getattr(self.encoder, "min_length", 1)

    def run(self, network: keras.Model, texts: tf.Tensor) -> tuple[tf.Tensor, tf.RaggedTensor]:
        ids = self.encoder.ragged_ids(texts)
        lengths = tf.maximum(tf.cast(ids.row_lengths(), tf.int32), self.min_length)

        def padded(rows: tf.Tensor) -> tf.Tensor:
            shape = [tf.size(rows), tf.reduce_max(tf.gather(lengths, rows))]
            return tf.ensure_shape(
                tf.gather(ids, rows).to_tensor(shape=tf.stack(shape)), [None, None]
            )

        return in_groups(network, padded, self.group_widths(lengths)), ids

    def group_widths(self, lengths: tf.Tensor) -> tf.Tensor:
        """Return the next power of two for each of the `lengths`: equal ones are run together."""
        powers = tf.math.ceil(tf.math.log(tf.cast(tf.maximum(lengths, 32), tf.float32)) / np.log(2))
        return tf.cast(2**powers, tf.int32)


class OwnWordEngine(WordEngine):
    """The plain engine for a network of words that padding may affect."""

    def group_widths(self, lengths: tf.Tensor) -> tf.Tensor:
        """Return the `lengths` themselves, so that a text's padding is the same in any batch."""
        return lengths


class CharacterEngine(PlainEngine[CharacterEncoder]):
    """The plain engine for a network of character frames."""

    def run(self, network: keras.Model, texts: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        ids = self.encoder.ids(texts)
        widths = tf.fill(tf.shape(ids)[:1], self.encoder.frame_length)
        scores = in_groups(network, lambda rows: self.encoder.frames(tf.gather(ids, rows)), widths)
        return scores, ids


class FastEngine(Engine[Encoder]):
    """Runs a stock network through its fast form."""

    name = "fast"
    form: ClassVar[type[FastForm]]

    def network_to_train(self) -> keras.Model:
        return self.form(self.model)

    def score(self, texts: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        ids = self.encoder.ids(texts)
        return self.form(self.model).prediction_logits(ids), ids


class FastKimEngine(FastEngine):
    """The fast engine for `build_kim_cnn`'s network."""

    form = FastKim
    steps_at_once = 16  # a step is so short that returning to Python shows
    validation_batch = 512, 100_000
    prediction_batch = 6_000, 2_000_000  # the more texts, the more often a product is reused


class FastCrepeEngine(FastEngine):
    """The fast engine for `build_crepe`'s network."""

    form = FastCrepe
    validation_batch = prediction_batch = 128, 40_000

    @property
    def encode(self) -> Callable[[tf.Tensor], tf.Tensor]:
        return self.encoder.ids


def in_groups(
    network: keras.Model, inputs_of: Callable[[tf.Tensor], tf.Tensor], widths: tf.Tensor
) -> tf.Tensor:
    """Run a network on a few rows of one width at a time.

    Args:
        network: From inputs to scores.
        inputs_of: Gives the input for some row numbers.
        widths: [rows]. There must be a row.

    Returns:
        The scores, [rows, classes], in the rows' order.
    """
    order = tf.argsort(widths, stable=True)
    widths = tf.gather(widths, order)

    def run_group(start: tf.Tensor, scores: tf.TensorArray) -> tuple[tf.Tensor, tf.TensorArray]:
        equal = tf.reduce_sum(tf.cast(widths[start:] == widths[start], tf.int32))
        end = start + tf.clip_by_value(POSITIONS_IN_GROUP // widths[start], 1, equal)
        found = tf.cast(network(inputs_of(order[start:end]), training=False), tf.float32)
        return end, scores.write(scores.size(), found)

    shape = [None, network.output_shape[1]]
    empty = tf.TensorArray(tf.float32, 0, True, element_shape=shape, infer_shape=False)
    _, scores = tf.while_loop(
        lambda start, _: start < tf.size(order),
        run_group,
        (tf.constant(0), empty),
        parallel_iterations=1,
    )
    return tf.gather(scores.concat(), tf.math.invert_permutation(order))

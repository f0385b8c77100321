"""The CNN as a part of a model: building it, and scoring texts with it."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from crepe_kim.errors import InputError
from crepe_kim.models.fast.common import FastForm
from crepe_kim.models.heads import features_of, output_layer, scores_of, with_head
from crepe_kim.runtime.explanation import Terms
from crepe_kim.runtime.loading import NETWORKS
from crepe_kim.runtime.predictor import Part
from crepe_kim.runtime.tokens import Batch
from crepe_kim.text.strings import to_utf8, trace
from crepe_kim.training.cnn.batches import batches_by_length
from crepe_kim.training.cnn.custom_network import adapt_encoder
from crepe_kim.training.cnn.networks import Encoder, NetworkSpec
from crepe_kim.training.cnn.objectives import start_at_log_odds
from crepe_kim.training.cnn.word_vectors import Perturbation
from crepe_kim.training.devices import placement, refuse_forked_child
from crepe_kim.training.rows.data import TrainingData
from crepe_kim.training.settings import CnnSettings

POSITIONS_IN_GROUP = 16_384  # rows times their padded length, which bounds the layers' memory

Graph = Callable[[tf.Tensor], tuple[tf.Tensor, tf.Tensor]]  # from strings to outputs and "known"


@dataclass(frozen=True, eq=False)
class Cnn:
    """A plain Keras model with its encoder. It predicts in NumPy, where that can equal Keras."""

    spec: NetworkSpec
    model: keras.Model
    encoder: Encoder
    engine: str = "auto"
    record: dict[str, Any] = field(default_factory=dict)  # its share of the `Record`'s fields
    perturb: Perturbation | None = None
    weights_exposed: bool = False  # a user may change its weights, so no copy of them can be kept

    kind = "cnn"

    @cached_property
    def fast_form(self) -> type[FastForm] | None:
        """What serves in the layers' place. "auto" takes it on a CPU, if it is exact."""
        form = self.spec.fast_form
        obstacle = form.obstacle(self.model) if form else "this network"
        if self.engine == "fast" and obstacle:
            raise InputError(
                f"engine='fast' cannot serve {obstacle} exactly; use 'auto' or 'plain'."
            )
        return None if obstacle or self._needs_layers else form

    @property
    def arrays(self) -> dict[str, np.ndarray]:
        """A copy of the weights, by their layers' and their own names."""
        refuse_forked_child()
        return {f"{x.name}/{w.name}": w.numpy() for x in self.model.layers for w in x.weights}

    def scores(self, batch: Batch) -> tuple[np.ndarray, np.ndarray]:
        """Return the scores, [texts, classes], and whether each text has a known token."""
        is_large = sum(map(len, batch.texts)) >= self.spec.large_batch
        if self._needs_layers or is_large or self.weights_exposed or self._numpy_form is None:
            return _run(self._scores_graph, batch.texts)
        return self._numpy_form.scores(batch)

    def terms(self, batch: Batch, contrast: np.ndarray) -> Terms | None:
        """Divide one text's scores times `contrast` among its words, or return None."""
        form = (replace(self) if self.weights_exposed else self)._numpy_form
        return form.terms(batch, contrast) if form else None

    def embed(self, texts: list[str]) -> np.ndarray:
        """Return what the output layer reads of each of the `texts`, [texts, features]."""
        return _run(self._features_graph, texts or [""])[0][: len(texts)]

    def through(self, network: keras.Model, texts: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Return what a `network` on these layers makes of `texts`, and which are known."""
        ids = self.encoder.ragged_ids(texts)
        widths = lengths = tf.maximum(tf.cast(ids.row_lengths(), tf.int32), self.encoder.min_length)
        if not self.spec.custom:  # padding changes nothing, so near lengths are run together
            powers = tf.math.ceil(
                tf.math.log(tf.cast(tf.maximum(lengths, 32), "float32")) / np.log(2)
            )
            widths = tf.cast(2**powers, tf.int32)

        def padded(rows: tf.Tensor) -> tf.Tensor:
            shape = tf.stack([tf.size(rows), tf.reduce_max(tf.gather(lengths, rows))])
            dense = tf.gather(ids, rows).to_tensor(shape=shape)
            return self.encoder.frames(tf.ensure_shape(dense, [None, network.input_shape[1]]))

        return in_groups(network, padded, widths), self._are_known(ids)

    @cached_property
    def _needs_layers(self) -> bool:
        on_gpu = self.engine == "auto" and bool(tf.config.get_visible_devices("GPU"))
        output = output_layer(self.model)
        return self.engine == "plain" or on_gpu or output.compute_dtype != output.variable_dtype

    @cached_property
    def _numpy_form(self) -> Part | None:
        if self.spec.describe is None:
            return None
        description, classes = self.spec.describe(self.model), self.model.output_shape[1]
        form = NETWORKS[description["network"]]
        return form(description, self.encoder.get_config(), self.arrays, classes)

    @cached_property
    def _scores_graph(self) -> Graph:
        def fast(texts: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            return form.prediction_logits(ids := self.encoder.ids(texts)), self._are_known(ids)

        if self.fast_form:
            form = self.fast_form(self.model)
            return trace(fast)
        return trace(partial(self.through, scores_of(self.model)))

    @cached_property
    def _features_graph(self) -> Graph:
        return trace(partial(self.through, features_of(self.model)))

    def _are_known(self, ids: tf.Tensor | tf.RaggedTensor) -> tf.Tensor:
        return tf.reduce_max(ids, axis=1) >= self.encoder.first_known_id


def build_cnn(spec: NetworkSpec, settings: CnnSettings, data: TrainingData) -> Cnn:
    """Make the encoder for the `data`, and the network of this `spec` with fresh weights."""
    refuse_forked_child()
    inputs, task = spec.inputs(settings, data), data.task
    arguments = spec.arguments(settings) | inputs.arguments | {"num_classes": len(task.classes)}
    with placement(mirrored=bool(settings.mirrored)):
        model = with_head(spec.build(arguments, **inputs.start, seed=data.seed), task.activation)
        start_at_log_odds(output_layer(model), task, data.train.targets)
    encoder = inputs.encoder
    if spec.custom:
        encoder = adapt_encoder(spec.custom, model, encoder, data.texts_to_learn)
    usual = asdict(settings.rate_recipe()) | {"batch_size": settings.batch_size_in_use}
    record = {
        "network": spec.custom,
        "architecture": arguments,
        "vectors": inputs.vectors,
        "resolved": inputs.resolved | usual | {"random_state": data.seed},
    }
    return Cnn(spec, model, encoder, settings.engine, record, inputs.perturb)


def _run(graph: Graph, texts: list[str]) -> tuple[np.ndarray, np.ndarray]:
    refuse_forked_child()
    batches = batches_by_length(texts, 128, 40_000)
    outputs = [graph(tf.constant(to_utf8(texts[row] for row in rows))) for rows in batches]
    order = np.concatenate(batches).argsort()
    values, known = (np.concatenate(columns)[order] for columns in zip(*outputs, strict=True))
    return values, known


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
        outputs = tf.cast(network(inputs_of(order[start:end]), training=False), tf.float32)
        return end, scores.write(scores.size(), outputs)

    shape = [None, network.output_shape[1]]
    empty = tf.TensorArray(tf.float32, 0, True, element_shape=shape, infer_shape=False)
    _, scores = tf.while_loop(
        lambda start, _: start < tf.size(order),
        run_group,
        (tf.constant(0), empty),
        parallel_iterations=1,
    )
    return tf.gather(scores.concat(), tf.math.invert_permutation(order))

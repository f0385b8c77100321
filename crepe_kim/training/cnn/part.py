"""The CNN as a part of a model: building it, and scoring texts with it."""

import tempfile
from collections.abc import Callable
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from crepe_kim.errors import InputError
from crepe_kim.models.fast.common import FastForm
from crepe_kim.models.heads import features_of, output_layer, scores_of, with_head
from crepe_kim.models.keras_file import why_not_loadable
from crepe_kim.runtime.explanation import Terms
from crepe_kim.runtime.kinds import KERAS_FILE, KINDS
from crepe_kim.runtime.parts import Part, PartDescription
from crepe_kim.runtime.steps import Step
from crepe_kim.runtime.tokens import Batch
from crepe_kim.text.strings import to_utf8, trace
from crepe_kim.training.cnn.batches import batches_by_length
from crepe_kim.training.cnn.custom_network import adapt_encoder, note_lacking_settings
from crepe_kim.training.cnn.networks import Encoder, NetworkSpec
from crepe_kim.training.cnn.objectives import start_at_log_odds
from crepe_kim.training.cnn.word_vectors import Perturbation
from crepe_kim.training.devices import placement, refuse_forked_child
from crepe_kim.training.rows.data import TrainingData
from crepe_kim.training.settings import CnnSettings

POSITIONS_IN_GROUP = 16_384  # rows times their padded length, which bounds the layers' memory

Graph = Callable[[tf.Tensor], tuple[tf.Tensor, tf.Tensor]]  # from strings to outputs and "known"


@dataclass(frozen=True, eq=False)
class Cnn(Part):
    """A plain Keras model with its encoder. It predicts in NumPy, where that can equal Keras."""

    spec: NetworkSpec
    model: keras.Model
    encoder: Encoder
    engine: str = "auto"
    record: dict[str, Any] = field(default_factory=dict)  # its share of the `Record`'s fields
    perturb: Perturbation | None = None
    weights_exposed: bool = False  # a user may change its weights, so no copy of them can be kept

    @property
    def kind(self) -> str:
        return "keras" if self.spec.custom else self.spec.name

    @property
    def builder(self) -> str | None:
        return self.spec.custom

    def describe(self) -> PartDescription:
        refuse_forked_child()
        encoder, steps = without_steps(self.encoder.get_config())
        config = {"architecture": self.record["architecture"], "encoder": encoder}
        if self.spec.describe is None:
            with tempfile.TemporaryDirectory() as folder:  # Keras writes only to paths
                self.model.save(Path(folder, KERAS_FILE))
                files = {KERAS_FILE: Path(folder, KERAS_FILE).read_bytes()}
            config |= {"stock": self.spec.name, "builder": self.spec.custom}
            return PartDescription(self.kind, steps, config, {}, files)

        arrays: dict[str, np.ndarray] = {}
        for layer in self.model.layers:
            arrays |= {f"{layer.name}/{weight.name}": weight.numpy() for weight in layer.weights}
        layers = self.spec.describe(self.model)
        layers["precision"] = output_layer(self.model).dtype_policy.name
        return PartDescription(self.kind, steps, layers | config, arrays)

    def check_loadable(self) -> None:
        obstacle = why_not_loadable(self.model) if self.spec.custom else None
        if obstacle:
            raise InputError(f"This network cannot be saved. {obstacle}")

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

    def scores(self, batch: Batch) -> tuple[np.ndarray, np.ndarray]:
        form = None if self._needs_layers or self.weights_exposed else self._numpy_form
        characters = sum(map(len, batch.texts))
        if form is None or form.is_quicker_in_tensorflow(characters, has_started=True):
            return _run(self._scores_graph, batch.texts)
        return form.scores(batch)

    def terms(self, batch: Batch, contrast: np.ndarray) -> Terms | None:
        cnn = replace(self) if self.weights_exposed else self  # a fresh one has no stale copy
        return cnn._numpy_form.terms(batch, contrast) if cnn._numpy_form else None

    def embed(self, texts: list[str]) -> np.ndarray:
        """Return what the output layer reads of each of the `texts`, [texts, features]."""
        features, _ = _run(self._features_graph, texts or [""])  # a graph needs a row
        return features[: len(texts)]

    def through(self, network: keras.Model, texts: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Return what a `network` on these layers makes of `texts`, and which are known."""
        ids = self.encoder.ragged_ids(texts)
        lengths = tf.maximum(tf.cast(ids.row_lengths(), tf.int32), self.encoder.min_length)
        widths = lengths  # [texts]: those of one width are padded to their longest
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
        make = KINDS[self.kind].numpy_form
        if make is None:
            return None
        return make(self.describe(), self.model.output_shape[1])

    @cached_property
    def _scores_graph(self) -> Graph:
        if self.fast_form is None:
            return trace(partial(self.through, scores_of(self.model)))
        form = self.fast_form(self.model)

        def fast(texts: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            ids = self.encoder.ids(texts)
            return form.prediction_logits(ids), self._are_known(ids)

        return trace(fast)

    @cached_property
    def _features_graph(self) -> Graph:
        return trace(partial(self.through, features_of(self.model)))

    def _are_known(self, ids: tf.Tensor | tf.RaggedTensor) -> tf.Tensor:
        return tf.reduce_max(ids, axis=1) >= self.encoder.first_known_id


def build_cnn(spec: NetworkSpec, settings: CnnSettings, data: TrainingData) -> Cnn:
    """Make the encoder for the `data`, and the network of this `spec` with fresh weights."""
    refuse_forked_child()
    inputs = spec.inputs(settings, data)
    task = data.task
    arguments = spec.arguments(settings) | inputs.arguments | {"num_classes": len(task.classes)}
    with placement(mirrored=bool(settings.mirrored)):
        model = with_head(spec.build(arguments, **inputs.start, seed=data.seed), task.activation)
        start_at_log_odds(output_layer(model), task, data.train.targets)
    encoder = inputs.encoder
    lacking = []
    if spec.custom:
        lacking = note_lacking_settings(spec, model, vars(settings) | arguments)
        encoder = adapt_encoder(spec.custom, model, encoder, data.texts_to_learn)
    workload = data.workload(settings)
    usual = asdict(settings.rate_recipe(workload))
    usual["batch_size"] = settings.batch_size_in_use(workload)
    record = {
        "network": spec.custom,
        "lacking": lacking,
        "architecture": arguments,
        "vectors": inputs.vectors,
        "resolved": inputs.resolved | usual | {"random_state": data.seed},
    }
    return Cnn(spec, model, encoder, settings.engine, record, inputs.perturb)


def without_steps(encoder: dict[str, Any]) -> tuple[dict[str, Any], list[Step]]:
    """Take an `encoder`'s config apart from its text steps, which a model keeps for all parts."""
    if "tokenizer" not in encoder:
        config = dict(encoder)
        return config, config.pop("steps")
    tokenizer, steps = without_steps(encoder["tokenizer"])
    return encoder | {"tokenizer": tokenizer}, steps


def with_steps(encoder: dict[str, Any], steps: list[Step]) -> dict[str, Any]:
    """Put the `steps` back into an `encoder`'s config."""
    if "tokenizer" not in encoder:
        return encoder | {"steps": steps}
    return encoder | {"tokenizer": with_steps(encoder["tokenizer"], steps)}


def _run(graph: Graph, texts: list[str]) -> tuple[np.ndarray, np.ndarray]:
    """Run a `graph` on `texts` of like length at a time, and return its outputs in their order."""
    refuse_forked_child()
    batches = batches_by_length(texts, 128, 40_000)
    outputs = [graph(tf.constant(to_utf8(texts[row] for row in rows))) for rows in batches]
    order = np.concatenate(batches).argsort()
    values, known = zip(*outputs, strict=True)
    return np.concatenate(values)[order], np.concatenate(known)[order]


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

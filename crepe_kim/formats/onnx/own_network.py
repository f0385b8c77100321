"""A user's own network in ONNX, by way of tf2onnx."""

from collections.abc import Callable
from typing import Any

import numpy as np
import onnx
import tensorflow as tf

from crepe_kim.errors import InputError, require_extra
from crepe_kim.formats.onnx.crepe import character_ids, frame_of
from crepe_kim.formats.onnx.graph import OPSETS, Tensor, inline, op
from crepe_kim.formats.onnx.texts import Batch, Scores
from crepe_kim.formats.onnx.vectors import pad_to
from crepe_kim.formats.onnx.vocabulary import word_ids
from crepe_kim.models.heads import scores_of
from crepe_kim.runtime.rules import alphabet_ids
from crepe_kim.text.words import WordEncoder
from crepe_kim.training.cnn.part import Cnn, without_steps


def convert(
    function: Callable[[tf.Tensor], Any], length: int | None, opset: int
) -> onnx.ModelProto:
    """Return a TensorFlow `function` of `ids` [texts, `length`] in ONNX, or raise an error."""
    require_extra("onnx", "An ONNX export", "tf2onnx")
    import tf2onnx

    signature = [tf.TensorSpec([None, length], tf.int32, "ids")]
    traced = tf.function(function, input_signature=signature)
    model, _ = tf2onnx.convert.from_function(traced, signature, opset=opset)
    try:
        onnx.checker.check_model(model)  # tf2onnx only logs an op that it cannot convert
    except onnx.checker.ValidationError as error:
        cause = str(error).splitlines()[0]
        raise InputError(f"ONNX cannot hold this network ({cause}); export a SavedModel.") from None
    return model


def score_own_network(cnn: Cnn, batch: Batch) -> Scores:
    """Add a `cnn` to the graph, and return what it makes of a `batch`.

    It reads one text at a time, since its answer may depend on how far a text is padded.
    """
    config, steps = without_steps(cnn.encoder.get_config())
    texts = batch.after(steps)
    encoder = cnn.encoder
    to_scores = scores_of(cnn.model)

    def scores(ids: tf.Tensor) -> tf.Tensor:
        return tf.cast(to_scores(encoder.frames(ids), training=False), tf.float32)

    network = convert(scores, cnn.model.input_shape[1], OPSETS[""]).graph

    def score(ids: Tensor) -> Tensor:
        padded = pad_to(ids, encoder.min_length).astype(np.int32)
        return op.Reshape(inline(network, op.Unsqueeze(padded, [0])), [-1])

    if isinstance(encoder, WordEncoder):
        ids, known = word_ids(config, texts)
        return ids.map_rows(score), known
    table = alphabet_ids(config["alphabet"], steps)
    ids, known = character_ids(table, encoder.frame_length, texts)
    return ids.map_rows(lambda row: score(frame_of(row, encoder.frame_length))), known

"""A SavedModel from raw strings to labels."""

import copy
import errno
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import keras
import tensorflow as tf

from crepe_kim.formats.folders import is_our_saved_model, mark_saved_model
from crepe_kim.formats.graphs import NgramGraph, answers_of
from crepe_kim.models.heads import scores_of
from crepe_kim.quiet import ASSETS_WRITTEN, not_logging
from crepe_kim.runtime.ngrams import NgramPart
from crepe_kim.storage import atomic_folder
from crepe_kim.text.strings import STRINGS, lookup_table, to_utf8
from crepe_kim.text.words import WordEncoder
from crepe_kim.training.cnn import Cnn
from crepe_kim.training.fit import TrainedModel

BLANK = r"[\t-\r\x1c-\x1f\x85\pZ]*"  # what Python's isspace takes for spaces


def export_saved_model(model: TrainedModel, folder: Path, *, overwrite: bool) -> None:
    """Write `model` to `folder`, whole or not at all. Only `overwrite` replaces an export."""
    archive = keras.export.ExportArchive()
    parts = {"cnn": _tracked_cnn(model.cnn, archive)} if "cnn" in model.parts else {}
    if isinstance(ngrams := model.parts.get("ngrams"), NgramPart):
        parts["ngrams"] = graph = NgramGraph(ngrams)
        archive.track(graph.kernel)
        archive.track(graph.table)
    labels = to_utf8(str(label) for label in model.classes_)

    def serve(text: tf.Tensor) -> dict[str, tf.Tensor]:
        valid = tf.strings.unicode_transcode(text, "UTF-8", "UTF-8")  # a client may send any bytes
        # oneDNN's kernels mistake the shape of an empty batch, so it is scored as one empty text.
        rows, names = tf.size(text), tf.constant(labels)
        at_least_one = tf.pad(valid, [[0, tf.maximum(1 - rows, 0)]], constant_values="")
        blank = tf.strings.regex_full_match(at_least_one, BLANK)
        scores = model.blend.join({name: part(at_least_one) for name, part in parts.items()})
        answers = answers_of(model.task, scores, blank, names)
        # The classes stand once for each row, because TensorFlow Serving splits outputs by row.
        classes = tf.tile(names[None], [rows, 1])
        return {name: values[:rows] for name, values in answers.items()} | {"classes": classes}

    archive.add_endpoint("serve", serve, input_signature=[STRINGS])
    with atomic_folder(folder, overwrite=overwrite, is_ours=is_our_saved_model) as draft:
        try:
            with not_logging(tf.get_logger(), ASSETS_WRITTEN):
                archive.write_out(str(draft), verbose=False)
        except tf.errors.OpError as error:  # TensorFlow's word for a full disk, among others
            raise OSError(errno.EIO, "TensorFlow could not write it") from error
        mark_saved_model(draft)


def _tracked_cnn(cnn: Cnn, archive: keras.export.ExportArchive) -> Callable[[tf.Tensor], tf.Tensor]:
    """Add the `cnn`'s weights and words to the `archive`, and return what scores texts."""
    archive.track(cnn.model)
    if isinstance(encoder := copy.copy(cnn.encoder), WordEncoder):
        words = tf.constant(encoder.vocabulary)
        encoder.table = lookup_table(words, encoder.first_known_id, tf.int32, named=True)
        archive.track(encoder.table)
    cnn, to_scores = replace(cnn, encoder=encoder), scores_of(cnn.model)
    return lambda texts: cnn.through(to_scores, texts)[0]

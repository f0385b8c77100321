"""A SavedModel from raw strings to labels."""

import copy
import errno
from dataclasses import replace
from functools import partial
from pathlib import Path

import keras
import tensorflow as tf

from crepe_kim.errors import InputError
from crepe_kim.formats.folders import is_our_saved_model, mark_saved_model
from crepe_kim.formats.graphs import NgramGraph, answers_of
from crepe_kim.models.heads import scores_of
from crepe_kim.quiet import ASSETS_WRITTEN, not_logging
from crepe_kim.runtime.kinds import KINDS
from crepe_kim.runtime.ngrams import NgramPart
from crepe_kim.storage import atomic_folder
from crepe_kim.text.strings import STRINGS, lookup_table, to_utf8
from crepe_kim.text.words import WordEncoder
from crepe_kim.training.cnn.part import Cnn, Graph
from crepe_kim.training.fit import TrainedModel

BLANK = r"[\t-\r\x1c-\x1f\x85\pZ]*"  # what Python's isspace takes for spaces


def export_saved_model(model: TrainedModel, folder: Path, *, overwrite: bool) -> None:
    """Write `model` to `folder`, whole or not at all. Only `overwrite` replaces an export."""
    archive = keras.export.ExportArchive()
    parts: dict[str, Graph] = {}
    for name, part in model.parts.items():
        kind = KINDS[part.kind]
        track = kind.exporter("savedmodel")
        if track is None:
            raise InputError(f"This model has {kind.title}, which a SavedModel cannot hold.")
        parts[name] = track(part, archive)
    labels = to_utf8(str(label) for label in model.classes_)

    def serve(text: tf.Tensor) -> dict[str, tf.Tensor]:
        rows = tf.size(text)
        names = tf.constant(labels)
        valid = tf.strings.unicode_transcode(text, "UTF-8", "UTF-8")  # a client may send any bytes
        # oneDNN's kernels mistake the shape of an empty batch, so it is scored as one empty text.
        at_least_one = tf.pad(valid, [[0, tf.maximum(1 - rows, 0)]], constant_values="")

        scores = {}
        known = {}
        for name, part in parts.items():
            scores[name], known[name] = part(at_least_one)
        blank = tf.strings.regex_full_match(at_least_one, BLANK)
        unreadable = blank | ~tf.reduce_any(list(known.values()), axis=0)
        answers = answers_of(model.task, model.blend.join(scores), unreadable, names)

        outputs = {name: values[:rows] for name, values in answers.items()}
        # The classes stand once for each row, because TensorFlow Serving splits outputs by row.
        outputs["classes"] = tf.tile(names[None], [rows, 1])
        return outputs

    archive.add_endpoint("serve", serve, input_signature=[STRINGS])
    with atomic_folder(folder, overwrite=overwrite, is_ours=is_our_saved_model) as draft:
        try:
            with not_logging(tf.get_logger(), ASSETS_WRITTEN):
                archive.write_out(str(draft), verbose=False)
        except tf.errors.OpError as error:  # TensorFlow's word for a full disk, among others
            raise OSError(errno.EIO, "TensorFlow could not write it") from error
        mark_saved_model(draft)


def track_ngrams(ngrams: NgramPart, archive: keras.export.ExportArchive) -> Graph:
    """Add the weights and keys of the `ngrams` to the `archive`, and return what scores texts."""
    graph = NgramGraph(ngrams)
    archive.track(graph.kernel)
    archive.track(graph.table)
    return graph


def track_cnn(cnn: Cnn, archive: keras.export.ExportArchive) -> Graph:
    """Add the `cnn`'s weights and words to the `archive`, and return what scores texts."""
    archive.track(cnn.model)
    encoder = copy.copy(cnn.encoder)
    if isinstance(encoder, WordEncoder):
        # TensorFlow Serving initialises only a table that has a name.
        words = tf.constant(encoder.vocabulary)
        encoder.table = lookup_table(words, encoder.first_known_id, tf.int32, named=True)
        archive.track(encoder.table)
    return partial(replace(cnn, encoder=encoder).through, scores_of(cnn.model))

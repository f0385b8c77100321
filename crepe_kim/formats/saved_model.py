"""A SavedModel from raw strings to labels."""

import errno
from pathlib import Path

import keras
import tensorflow as tf

from crepe_kim.formats.folders import is_our_saved_model, mark_saved_model
from crepe_kim.quiet import ASSETS_WRITTEN, not_logging
from crepe_kim.storage import atomic_folder
from crepe_kim.text.strings import STRINGS, to_utf8
from crepe_kim.training.trained import Parts, TrainedModel

BLANK = r"[\t-\r\x1c-\x1f\x85\pZ]*"  # what Python's isspace takes for spaces


def export_saved_model(model: TrainedModel, folder: Path, *, overwrite: bool) -> None:
    """Write `model` to `folder`, whole or not at all. Only `overwrite` replaces an export."""
    archive, exported = keras.export.ExportArchive(), {}
    for name, part in model.parts.by_name.items():
        exported[name], resources = part.for_export()
        for resource in resources:
            archive.track(resource)
    parts, labels = Parts(exported), to_utf8(str(label) for label in model.classes_)

    def serve(text: tf.Tensor) -> dict[str, tf.Tensor]:
        valid = tf.strings.unicode_transcode(text, "UTF-8", "UTF-8")  # a client may send any bytes
        # oneDNN's kernels mistake the shape of an empty batch, so it is scored as one empty text.
        rows, names = tf.size(text), tf.constant(labels)
        at_least_one = tf.pad(valid, [[0, tf.maximum(1 - rows, 0)]], constant_values="")
        blank = tf.strings.regex_full_match(at_least_one, BLANK)
        answers = model.task.serve(model.blend.join(parts(at_least_one)), blank, names)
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

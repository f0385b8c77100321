"""A SavedModel from raw strings to labels."""

import errno
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf

from crepe_kim.classifiers.scoring import Scorer
from crepe_kim.quiet import ASSETS_WRITTEN, not_logging
from crepe_kim.storage import atomic_folder
from crepe_kim.text.strings import STRINGS, to_utf8
from crepe_kim.text.words import WordEncoder

SAVED_MODEL_ENTRIES = {"saved_model.pb", "fingerprint.pb", "variables", "assets"}


def export_saved_model(
    scorer: Scorer, classes: np.ndarray, folder: Path, *, overwrite: bool
) -> None:
    names = to_utf8(str(label) for label in classes)

    def serve(text: tf.Tensor) -> dict[str, tf.Tensor]:
        valid = tf.strings.unicode_transcode(text, "UTF-8", "UTF-8")  # a client may send any bytes
        # oneDNN's kernels mistake the shape of an empty batch, so it is scored as one empty text.
        rows = tf.size(text)
        at_least_one = tf.pad(valid, [[0, tf.maximum(1 - rows, 0)]], constant_values="")
        probabilities = tf.nn.softmax(scorer(at_least_one)["scores"])[:rows]
        return {
            "label": tf.gather(names, tf.argmax(probabilities, axis=1)),
            "probabilities": probabilities,
            # Once for each row, because TensorFlow Serving splits every output by row.
            "classes": tf.tile(tf.constant(names)[None], [rows, 1]),
        }

    archive = keras.export.ExportArchive()
    archive.track(scorer.engine.model)
    if isinstance(scorer.engine.encoder, WordEncoder):
        archive.track(scorer.engine.encoder.table)
    if scorer.linear is not None:
        archive.track(scorer.linear.encoder.table)
        archive.track(scorer.linear.kernel)
    archive.add_endpoint("serve", serve, input_signature=[STRINGS])
    with atomic_folder(folder, overwrite=overwrite, is_ours=is_saved_model) as draft:
        try:
            with not_logging(tf.get_logger(), ASSETS_WRITTEN):
                archive.write_out(str(draft), verbose=False)
        except tf.errors.OpError as error:  # TensorFlow's word for a full disk, among others
            raise OSError(errno.EIO, "TensorFlow could not write it") from error


def is_saved_model(folder: Path) -> bool:
    entries = {entry.name for entry in folder.iterdir()}
    return "saved_model.pb" in entries and entries <= SAVED_MODEL_ENTRIES

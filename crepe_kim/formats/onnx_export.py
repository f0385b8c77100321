"""The CNN in ONNX, from ids, with what a client needs to make the ids and read the answer."""

import json
from pathlib import Path

import tensorflow as tf

from crepe_kim.errors import InputError, require_extra
from crepe_kim.models.heads import scores_of
from crepe_kim.storage import atomic_folder
from crepe_kim.training.trained import TrainedModel

ONNX_ENTRIES = {"model.onnx", "vocabulary.json", "labels.json", "tokenizer.json"}
THRESHOLDS = "thresholds.json"
OPSET = 17


def export_onnx(model: TrainedModel, folder: Path, *, overwrite: bool) -> None:
    """Write the CNN of `model` to `folder`, whole or not at all. Only `overwrite` replaces one."""
    require_extra("onnx", "An ONNX export", "tf2onnx")
    import onnx
    import tf2onnx

    cnn, task = model.parts.cnn, model.task
    to_scores = scores_of(cnn.architecture.for_onnx(cnn.model, model.record.architecture))
    client = cnn.architecture.client(cnn.encoder)

    @tf.function
    def answer(ids: tf.Tensor) -> dict[str, tf.Tensor]:
        scores = tf.cast(to_scores(client.to_input(ids), training=False), tf.float32)
        return task.tensors(model.blend.join({"cnn": scores}))

    descriptions = {
        "vocabulary.json": {
            token: n for n, token in enumerate(client.tokens, cnn.encoder.first_known_id)
        },
        "labels.json": task.classes.tolist(),
        "tokenizer.json": {"steps": cnn.encoder.steps(), **client.rules},
    }
    if limits := task.limits_for_clients():
        descriptions[THRESHOLDS] = limits
    signature = [tf.TensorSpec([None, to_scores.input_shape[1]], tf.int32, name="ids")]
    wanted = ["probabilities", *["confidence"] * ("min_confidence" in limits)]
    chosen = tf.function(lambda ids: {name: answer(ids)[name] for name in wanted})
    with atomic_folder(folder, overwrite=overwrite, is_ours=is_onnx_export) as draft:
        graph, _ = tf2onnx.convert.from_function(chosen, signature, opset=OPSET)
        try:
            onnx.checker.check_model(graph)  # tf2onnx only logs an op that it cannot convert
        except onnx.checker.ValidationError as error:
            cause = str(error).splitlines()[0]
            raise InputError(
                f"ONNX cannot hold this network ({cause}); export a SavedModel."
            ) from None
        (draft / "model.onnx").write_bytes(graph.SerializeToString())
        for name, contents in descriptions.items():
            (draft / name).write_text(json.dumps(contents, indent=1) + "\n", encoding="utf-8")


def is_onnx_export(folder: Path) -> bool:
    """Return whether `folder` holds an ONNX export and nothing else."""
    return {entry.name for entry in folder.iterdir()} - {THRESHOLDS} == ONNX_ENTRIES

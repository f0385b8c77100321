"""The CNN alone, from ids, with what a client needs to make the ids and read the answer."""

import json
from pathlib import Path

import tensorflow as tf

from crepe_kim.errors import require_extra
from crepe_kim.formats.folders import ONNX_GRAPH, ONNX_LABELS, THRESHOLDS, is_onnx_export
from crepe_kim.formats.graphs import probabilities_of
from crepe_kim.models.heads import scores_of
from crepe_kim.runtime.tasks import SeveralLabels
from crepe_kim.storage import atomic_folder
from crepe_kim.training.fit import TrainedModel

OPSET = 17


def export_cnn(model: TrainedModel, folder: Path, *, overwrite: bool) -> None:
    """Write the CNN of `model` to `folder`, whole or not at all. Only `overwrite` replaces one."""
    require_extra("onnx", "An ONNX export", "onnx")
    from crepe_kim.formats.onnx.own_network import convert

    cnn = model.cnn
    task = model.task
    network = cnn.model
    ids_by_token, rules = cnn.encoder.for_clients()
    if not cnn.spec.custom:  # it is built again, in operations that ONNX has
        arguments = model.record.architecture | {"dtype": "float32"}
        if arguments.get("activation") == "gelu":  # Keras's uses erfc
            arguments["activation"] = lambda x: x * (1 + tf.math.erf(x / 2**0.5)) / 2
        network = cnn.spec.build(arguments)
        network.set_weights(cnn.model.get_weights())
    to_scores = scores_of(network)

    descriptions = {
        "vocabulary.json": ids_by_token,
        ONNX_LABELS: task.classes.tolist(),
        "tokenizer.json": rules,
    }
    wanted = ["probabilities"]
    if isinstance(task, SeveralLabels):
        descriptions[THRESHOLDS] = {"thresholds": task.limits.tolist()}
    elif task.min_confidence:
        descriptions[THRESHOLDS] = {"min_confidence": task.min_confidence}
        wanted.append("confidence")
    if task.targeted and task.is_exclusive:  # the graph applies these thresholds itself
        wanted.append("position")

    def answer(ids: tf.Tensor) -> dict[str, tf.Tensor]:
        scores = tf.cast(to_scores(cnn.encoder.frames(ids), training=False), tf.float32)
        outputs = probabilities_of(task, model.blend.join({"cnn": scores}))
        return {name: outputs[name] for name in wanted}

    with atomic_folder(folder, overwrite=overwrite, is_ours=is_onnx_export) as draft:
        graph = convert(answer, network.input_shape[1], OPSET)
        (draft / ONNX_GRAPH).write_bytes(graph.SerializeToString())
        for name, contents in descriptions.items():
            (draft / name).write_text(json.dumps(contents, indent=1) + "\n", encoding="utf-8")

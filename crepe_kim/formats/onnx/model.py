"""The outline of the graph: decode, do the text steps, score each part, blend and decide."""

import json
from functools import reduce

import numpy as np
import onnx
from onnx import TensorProto, helper

from crepe_kim import __version__
from crepe_kim.errors import InputError
from crepe_kim.formats.onnx import utf8
from crepe_kim.formats.onnx.decision import decide
from crepe_kim.formats.onnx.graph import (
    OPSETS,
    Scope,
    Tensor,
    building,
    finished,
    named,
    op,
    vector,
)
from crepe_kim.formats.onnx.steps import REMEDY
from crepe_kim.formats.onnx.texts import Batch, is_letter
from crepe_kim.runtime.kinds import KINDS
from crepe_kim.runtime.predictor import Predictor

MOST_WEIGHTS = 1_900_000_000  # bytes. One ONNX file holds less than 2 GB
IR_VERSION = 8  # the oldest that has these operator sets, so that older runtimes open the file
# Each value's type and shape.
INPUTS = {"bytes": (TensorProto.UINT8, ["bytes"]), "lengths": (TensorProto.INT64, ["texts"])}
OUTPUTS = {
    "label": (TensorProto.STRING, ["texts"]),
    "labels": (TensorProto.STRING, ["texts", "classes"]),
    "chosen": (TensorProto.BOOL, ["texts", "classes"]),
    "probabilities": (TensorProto.FLOAT, ["texts", "classes"]),
    "confidence": (TensorProto.FLOAT, ["texts"]),
    "answered": (TensorProto.BOOL, ["texts"]),
}


def build_model(model: Predictor) -> onnx.ModelProto:
    """Return the ONNX form of a `model`, or raise an `InputError` that names what has none."""
    with building(Scope()) as scope:
        outputs = _answers(model, Tensor("bytes"), Tensor("lengths"))
    if sum(len(tensor.raw_data) for tensor in scope.constants.values()) > MOST_WEIGHTS:
        raise InputError("This model is too large for one ONNX file of 2 GB; export a wheel.")
    for name, tensor in outputs.items():
        scope.nodes.append(helper.make_node("Identity", [tensor.name], [name]))

    graph = finished(
        scope,
        [helper.make_tensor_value_info(name, *form) for name, form in INPUTS.items()],
        [helper.make_tensor_value_info(name, *OUTPUTS[name]) for name in outputs],
    )
    proto = helper.make_model(
        graph,
        ir_version=IR_VERSION,
        opset_imports=[helper.make_opsetid(*opset) for opset in OPSETS.items()],
        producer_name="crepe_kim",
        producer_version=__version__,
        doc_string="bytes holds the texts' UTF-8 end to end, and lengths their sizes in bytes.",
    )
    helper.set_model_props(proto, {"classes": json.dumps(model.classes_.tolist())})
    return proto


def _answers(model: Predictor, data: Tensor, lengths: Tensor) -> dict[str, Tensor]:
    with named("decode"):
        count = op.Size(lengths)
        # Loops need a round to know their shapes, so an empty batch is run as one empty text.
        at_least_one = op.Pad(lengths, vector(0, count.equals(0).astype(np.int64)))
        codes = utf8.decode(data, at_least_one)

    batch = Batch(codes)
    scores = {}
    known = []
    for name, part in model.parts.items():
        kind = KINDS[part.kind]
        score = kind.exporter("onnx")
        if score is None:
            raise InputError(f"This model has {kind.title}, which ONNX cannot hold; {REMEDY}.")
        with named(name):
            scores[name], knows = score(part, batch)
        known.append(knows)

    with named("blend"):
        weights = model.blend.weights
        weighted = [scores[name] * np.array(weights[name], np.float32) for name in weights]
        blended = reduce(op.Add, weighted) + np.array(model.blend.offsets, np.float32)
    with named("decide"):
        is_readable = batch.after([]).has_any(is_letter(codes)) & reduce(op.Or, known)
        outputs = decide(model.task, blended, ~is_readable)
        return {name: values[:count] for name, values in outputs.items()}

"""The folder of an ONNX export. Only a user's own network needs TensorFlow for it."""

import json
from dataclasses import replace
from pathlib import Path

from crepe_kim.errors import require_extra
from crepe_kim.formats.folders import ONNX_GRAPH, ONNX_SELF_CHECK, is_onnx_export
from crepe_kim.formats.self_check import expected_outputs
from crepe_kim.runtime.kinds import KINDS
from crepe_kim.runtime.parts import Part
from crepe_kim.runtime.predictor import Predictor
from crepe_kim.storage import atomic_folder


def export_onnx(model: Predictor, folder: Path, *, overwrite: bool) -> None:
    """Write `model` to `folder`, whole or not at all. Only `overwrite` replaces an export.

    Nothing of the model's record or fingerprints is written.
    """
    require_extra("onnx", "An ONNX export", "onnx")
    from crepe_kim.formats.onnx.model import build_model

    classes = len(model.classes_)
    parts = {name: _in_numpy(part, classes) for name, part in model.parts.items()}
    model = replace(model, parts=parts)

    with atomic_folder(folder, overwrite=overwrite, is_ours=is_onnx_export) as draft:
        (draft / ONNX_GRAPH).write_bytes(build_model(model).SerializeToString())
        self_check = json.dumps(expected_outputs(model), indent=1)
        (draft / ONNX_SELF_CHECK).write_text(f"{self_check}\n", encoding="utf-8")


def _in_numpy(part: Part, classes: int) -> Part:
    """Return any NumPy form of a `part`. It is in float32, as the graph is."""
    numpy_form = KINDS[part.kind].numpy_form
    return numpy_form(part.describe(), classes) if numpy_form else part

"""The folder of an ONNX export. Only a user's own network needs TensorFlow for it."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Any

from crepe_kim.errors import require_extra
from crepe_kim.formats.folders import ONNX_GRAPH, ONNX_LABELS, ONNX_SELF_CHECK, is_onnx_export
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
        classes_in_order = model.classes_.tolist()
        cases = [_as_the_graph_gives(case, classes_in_order) for case in expected_outputs(model)]
        for name, content in {ONNX_LABELS: classes_in_order, ONNX_SELF_CHECK: cases}.items():
            (draft / name).write_text(f"{json.dumps(content, indent=1)}\n", encoding="utf-8")


def _as_the_graph_gives(case: dict[str, Any], classes: list[Any]) -> dict[str, Any]:
    """Spell a `case`'s answer in strings, of which an empty one is no label."""
    if "label" in case:
        return case | {"label": "" if case["label"] is None else str(case["label"])}
    chosen = [label in case["labels"] for label in classes]
    labels = [str(label) if label in case["labels"] else "" for label in classes]
    return case | {"labels": labels, "chosen": chosen}


def _in_numpy(part: Part, classes: int) -> Part:
    """Return any NumPy form of a `part`. It is in float32, as the graph is."""
    numpy_form = KINDS[part.kind].numpy_form
    return numpy_form(part.describe(), classes) if numpy_form else part

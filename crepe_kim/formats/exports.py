"""What is exported, in which format. Less than the whole model is never written unasked."""

import tempfile
from dataclasses import replace
from pathlib import Path

from crepe_kim.formats.folders import check_export
from crepe_kim.formats.onnx_export import export_onnx
from crepe_kim.formats.saved_model import export_saved_model
from crepe_kim.formats.saving import write_model
from crepe_kim.training.devices import refuse_forked_child
from crepe_kim.training.trained import TrainedModel


def export_model(
    model: TrainedModel,
    folder: Path,
    format: str,
    *,
    cnn_only: bool,
    overwrite: bool,
    min_confidence: float | None = None,
    name: str | None = None,
    max_size: float | None = None,
) -> None:
    check_export(format, has_ngrams=len(model.parts.by_name) > 1, cnn_only=cnn_only)
    refuse_forked_child()
    if cnn_only:
        model = model.cnn_alone()
    if min_confidence is not None:
        model = replace(model, task=model.task.with_min_confidence(min_confidence))
    if format != "wheel":
        (export_onnx if format == "onnx" else export_saved_model)(
            model, folder, overwrite=overwrite
        )
        return
    from crepe_kim.formats.wheel import export_wheel

    with tempfile.TemporaryDirectory() as saved:
        write_model(model, Path(saved))
        export_wheel(Path(saved), folder, name=name, max_size=max_size, overwrite=overwrite)

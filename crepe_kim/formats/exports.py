"""What is exported, in which format. Less than the whole model is never written unasked."""

import warnings
from dataclasses import replace
from pathlib import Path

from crepe_kim.errors import DataWarning, InputError
from crepe_kim.formats.folders import check_export, task_for_cnn
from crepe_kim.formats.saving import describe
from crepe_kim.formats.wheel import export_wheel
from crepe_kim.runtime.predictor import Blend
from crepe_kim.training.devices import refuse_forked_child
from crepe_kim.training.fit import TrainedModel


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
    """Write `model` to `folder`, with the arguments of a classifier's `export`."""
    check_export(format, model.parts, cnn_only=cnn_only)
    if cnn_only and len(model.parts) > 1:
        model = _cnn_alone(model, min_confidence)
    model = model.with_min_confidence(min_confidence)

    if format == "wheel":
        wheel = export_wheel(
            describe(model), folder, name=name, max_size=max_size, overwrite=overwrite
        )
        if wheel.model.is_shrunk:
            notes = [wheel.model.changes, wheel.model.agreement_note, wheel.model.threshold_note]
            warnings.warn(" ".join(filter(None, notes)), DataWarning, stacklevel=3)
        return
    if name is not None or max_size is not None:
        raise InputError('name and max_size are for a wheel; add format="wheel", or omit them.')

    refuse_forked_child()
    if format == "onnx":
        from crepe_kim.formats.onnx_export import export_onnx

        export_onnx(model, folder, overwrite=overwrite)
    else:
        from crepe_kim.formats.saved_model import export_saved_model

        export_saved_model(model, folder, overwrite=overwrite)


def _cnn_alone(model: TrainedModel, min_confidence: float | None) -> TrainedModel:
    task = task_for_cnn(model.task, min_confidence)
    blend = Blend({"cnn": 1.0})
    return replace(model, parts={"cnn": model.cnn}, blend=blend, task=task, validation=None)

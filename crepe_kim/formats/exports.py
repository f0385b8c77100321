"""What is exported, in which format. Less than the whole model is never written unasked."""

import tempfile
import warnings
from dataclasses import replace
from pathlib import Path

from crepe_kim.errors import DataWarning, InputError
from crepe_kim.formats.folders import check_export, task_for_cnn
from crepe_kim.formats.saving import write_model
from crepe_kim.formats.wheel import export_wheel
from crepe_kim.runtime import NeedsTensorFlow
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
    if cnn_only and "ngrams" in model.parts:
        task = task_for_cnn(model.task, min_confidence)
        model = replace(
            model, parts={"cnn": model.cnn}, blend=Blend({"cnn": 1.0}), validation=None, task=task
        )
    model = model.with_min_confidence(min_confidence)
    if format == "wheel":
        _export_wheel(model, folder, name, max_size, overwrite=overwrite)
    elif name is not None or max_size is not None:
        raise InputError('name and max_size are for a wheel; add format="wheel", or omit them.')
    elif format == "onnx":
        from crepe_kim.formats.onnx_export import export_onnx

        refuse_forked_child()
        export_onnx(model, folder, overwrite=overwrite)
    else:
        from crepe_kim.formats.saved_model import export_saved_model

        refuse_forked_child()
        export_saved_model(model, folder, overwrite=overwrite)


def _export_wheel(
    model: TrainedModel, folder: Path, name: str | None, max_size: float | None, *, overwrite: bool
) -> None:
    with tempfile.TemporaryDirectory() as saved:
        write_model(model, Path(saved))
        try:
            wheel = export_wheel(saved, folder, name=name, max_size=max_size, overwrite=overwrite)
        except NeedsTensorFlow as error:
            raise NeedsTensorFlow(str(error).replace(saved, "This model")) from None
    if wheel.shipped is not wheel.whole:
        notes = filter(None, [wheel.changes, wheel.agreement_note, wheel.threshold_note])
        warnings.warn(" ".join(notes), DataWarning, stacklevel=4)

"""What is exported, in which format. Less than the whole model is never written unasked."""

import warnings
from collections.abc import Callable, Collection
from dataclasses import replace
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, NamedTuple, TypeVar

from crepe_kim.errors import DataWarning, InputError, require_choice
from crepe_kim.formats import folders
from crepe_kim.formats.folders import check_outside_models
from crepe_kim.formats.npm import export_npm
from crepe_kim.formats.shipping import Package
from crepe_kim.formats.wheel import export_wheel
from crepe_kim.runtime.description import Description
from crepe_kim.runtime.predictor import Blend, Predictor
from crepe_kim.runtime.tasks import SeveralLabels, Task
from crepe_kim.training.devices import refuse_forked_child

AnyTask = TypeVar("AnyTask", bound=Task)


class FolderFormat(NamedTuple):
    """A format that fills a folder with a graph of the model.

    Attributes:
        writer: As "module:function", which is imported when it is used, since it needs much.
        is_ours: Says whether a folder holds such an export and nothing else.
        summary: What the command says that it wrote to `{out}`. `{answer}` is an output's name.
        applies_threshold: Whether the graph itself withholds an answer.
        needs_keras: Whether the writer needs even a stock network in Keras.
    """

    writer: str
    is_ours: Callable[[Path], bool]
    summary: str
    applies_threshold: bool = True
    needs_keras: bool = True


class PackageFormat(NamedTuple):
    """A format that is one archive, with the model's two files and the code that runs them.

    Attributes:
        write: Takes the model, a folder, and the `name`, `max_size` and `overwrite`.
        noun: What a message calls the archive, and the key of its path in JSON.
        usage: How to start with a package of this `{name}`.
    """

    write: Callable[..., Package]
    noun: str
    usage: str


FORMATS: dict[str, FolderFormat | PackageFormat] = {
    "savedmodel": FolderFormat(
        writer="crepe_kim.formats.saved_model:export_saved_model",
        is_ours=folders.is_our_saved_model,
        summary="a SavedModel to {out}: text in; {answer}, probabilities and confidence out",
    ),
    "onnx": FolderFormat(
        writer="crepe_kim.formats.onnx.export:export_onnx",
        is_ours=folders.is_onnx_export,
        summary="ONNX to {out}: UTF-8 in; {answer}, probabilities and confidence out",
        needs_keras=False,
    ),
    "wheel": PackageFormat(
        write=export_wheel,
        noun="wheel",
        usage="After pip install: import {name}; {name}.load().predict([text]).",
    ),
    "npm": PackageFormat(
        write=export_npm,
        noun="package",
        usage='After npm install: import {{ load }} from "{name}"; (await load()).predict([text]).',
    ),
}
# What --cnn-only writes, for a format in which that is not the same graph with fewer parts.
CNN_ONLY_FORMATS = {
    "onnx": FolderFormat(
        writer="crepe_kim.formats.onnx.cnn_only:export_cnn",
        is_ours=folders.is_onnx_export,
        summary="ONNX to {out}: ids in, probabilities out; tokenizer.json explains the ids",
        applies_threshold=False,
    ),
}
PACKAGES = [name for name, format in FORMATS.items() if isinstance(format, PackageFormat)]


def export_model(
    model: Predictor,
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
    chosen = choose_format(format, model.parts, cnn_only=cnn_only)
    check_outside_models(folder)
    if cnn_only and len(model.parts) > 1:
        model = _cnn_alone(model, min_confidence)
    model = model.with_min_confidence(min_confidence)

    if isinstance(chosen, PackageFormat):
        description = Description.of(model)
        package = chosen.write(
            description, folder, name=name, max_size=max_size, overwrite=overwrite
        )
        shipment = package.model
        if shipment.is_shrunk:
            notes = [shipment.changes, shipment.agreement_note, shipment.threshold_note]
            warnings.warn(" ".join(filter(None, notes)), DataWarning, stacklevel=3)
        return

    if name is not None or max_size is not None:
        choices = " or ".join(f'"{package}"' for package in PACKAGES)
        raise InputError(
            f"name and max_size are for a package; add format={choices}, or omit them."
        )
    if chosen.needs_keras:
        refuse_forked_child()
    write = resolve_name(chosen.writer)
    write(model, folder, overwrite=overwrite)


def choose_format(
    format: str, parts: Collection[str], *, cnn_only: bool
) -> FolderFormat | PackageFormat:
    """Return the `format` of this name for a model of these `parts`, or raise an `InputError`."""
    require_choice("format", format, FORMATS)
    if not cnn_only:
        return FORMATS[format]
    if "cnn" not in parts:
        raise InputError(
            "--cnn-only (cnn_only= in Python) exports a CNN, and this model is n-grams alone; "
            "leave it out."
        )
    return CNN_ONLY_FORMATS.get(format, FORMATS[format])


def _cnn_alone(model: Predictor, min_confidence: float | None) -> Predictor:
    task = task_for_cnn(model.task, min_confidence)
    return replace(model, parts={"cnn": model.parts["cnn"]}, blend=Blend({"cnn": 1.0}), task=task)


def task_for_cnn(task: AnyTask, min_confidence: float | None) -> AnyTask:
    """Strip a task of the thresholds and the curve that were fitted to the blend.

    Args:
        task: That of a model whose n-gram part is to be left out.
        min_confidence: The threshold that the user gives the CNN. It is needed if there was one.

    Returns:
        The task for the CNN alone.
    """
    changes: dict[str, Any] = {"score_curve": None, "thresholds": 0.5, "targeted": ()}
    if isinstance(task, SeveralLabels):
        has_limits = task.score_curve is not None or (task.limits != 0.5).any()
        is_refused = has_limits and not min_confidence
        way_out = "with one threshold for all labels"
        changes["thresholds"] = min_confidence or 0.5
    else:
        is_refused = task.has_thresholds and min_confidence is None
        way_out = "with your own, or with 0 to answer every text with its likeliest class"
    if is_refused:
        raise InputError(
            "This model's threshold was set for the CNN and the n-grams together, and does not "
            f"hold for the CNN alone; give --min-confidence (min_confidence= in Python) {way_out}, "
            "or train with --set ngrams=false to have the CNN's own chosen."
        )
    return replace(task, **changes).with_min_confidence(min_confidence or 0)

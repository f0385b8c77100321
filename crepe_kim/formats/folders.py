"""When a folder may be written to, and what may be exported. TensorFlow is not needed."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

from crepe_kim.errors import InputError, require_choice
from crepe_kim.runtime.folder import CHECKPOINT, OUR_FILES, entries, holds_model
from crepe_kim.runtime.tasks import SeveralLabels, Task
from crepe_kim.storage import check_target, sha256

ONNX_ENTRIES = {"model.onnx", "vocabulary.json", "labels.json", "tokenizer.json"}
THRESHOLDS = "thresholds.json"
EXPORT_FORMATS = ("savedmodel", "onnx", "wheel")
GRAPH = "saved_model.pb"
MARK = "assets.extra/crepe_kim.sha256"  # of the graph, in the folder that TensorFlow leaves to us
SAVED_MODEL_ENTRIES = {GRAPH, "fingerprint.pb", "variables", "assets", "assets.extra"}

AnyTask = TypeVar("AnyTask", bound=Task)


def is_ours(folder: Path) -> bool:
    """Return whether `folder` holds a model or an unfinished run, and nothing else."""
    names = entries(folder)
    return names <= OUR_FILES and (not names or CHECKPOINT in names or holds_model(folder))


def mark_saved_model(folder: Path) -> None:
    """Leave in a new SavedModel what `is_our_saved_model` knows it by."""
    (folder / MARK).parent.mkdir(exist_ok=True)
    (folder / MARK).write_bytes(sha256(folder / GRAPH).encode())


def is_our_saved_model(folder: Path) -> bool:
    """Return whether `folder` holds a SavedModel that we exported, and nothing else."""
    graph = folder / GRAPH
    mark = folder / MARK
    if not (graph.is_file() and entries(mark.parent) == {mark.name}):
        return False
    return entries(folder) <= SAVED_MODEL_ENTRIES and mark.read_bytes() == sha256(graph).encode()


def is_onnx_export(folder: Path) -> bool:
    """Return whether `folder` holds an ONNX export and nothing else."""
    return {entry.name for entry in folder.iterdir()} - {THRESHOLDS} == ONNX_ENTRIES


def check_run_folder(folder: Path, *, resume: bool, overwrite: bool) -> None:
    """Refuse to train into a folder where something would be lost."""
    check_target(folder, overwrite=True, is_ours=is_ours)
    names = entries(folder)
    if overwrite or not names or (resume and CHECKPOINT in names):
        return
    if CHECKPOINT in names:
        raise InputError(
            f"{folder} holds an unfinished run; go on with --resume, or start again with "
            "--overwrite (resume=True or overwrite=True in Python)."
        )
    raise InputError(
        f"{folder} holds a finished model; choose another folder, or pass --overwrite "
        "(overwrite=True in Python) to replace it."
    )


def check_export(format: str, parts: Collection[str], *, cnn_only: bool) -> None:
    """Refuse an unknown `format`, and one that would drop one of the model's `parts` unasked."""
    require_choice("format", format, EXPORT_FORMATS)
    if "cnn" not in parts and (cnn_only or format == "onnx"):
        raise InputError(
            "ONNX and --cnn-only (cnn_only= in Python) export a CNN, and this model is n-grams "
            "alone; export all of it as a wheel or a SavedModel."
        )
    if format == "onnx" and len(parts) > 1 and not cnn_only:
        raise InputError(
            "ONNX cannot hold this model's n-gram part; export a SavedModel, or pass --cnn-only "
            "(cnn_only=True in Python) to export the CNN alone."
        )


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
    return replace(task.with_min_confidence(min_confidence or 0), **changes)

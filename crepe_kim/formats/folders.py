"""When a folder may be written to. TensorFlow is not needed."""

from pathlib import Path

from crepe_kim.errors import InputError
from crepe_kim.runtime.folder import CHECKPOINT, OUR_FILES, entries, holds_model
from crepe_kim.storage import check_target, sha256

ONNX_GRAPH = "model.onnx"
ONNX_SELF_CHECK = "self-check.json"
ONNX_ENTRIES = {ONNX_GRAPH, ONNX_SELF_CHECK}
CNN_ONLY_ENTRIES = {ONNX_GRAPH, "vocabulary.json", "labels.json", "tokenizer.json"}
THRESHOLDS = "thresholds.json"
GRAPH = "saved_model.pb"
MARK = "assets.extra/crepe_kim.sha256"  # of the graph, in the folder that TensorFlow leaves to us
SAVED_MODEL_ENTRIES = {GRAPH, "fingerprint.pb", "variables", "assets", "assets.extra"}


def is_ours(folder: Path) -> bool:
    """Return whether `folder` holds a model or an unfinished run, and nothing else."""
    names = entries(folder)
    if not names <= OUR_FILES:
        return False
    return not names or CHECKPOINT in names or holds_model(folder)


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
    is_marked = mark.read_bytes() == sha256(graph).encode()
    return is_marked and entries(folder) <= SAVED_MODEL_ENTRIES


def is_onnx_export(folder: Path) -> bool:
    """Return whether `folder` holds an ONNX export and nothing else."""
    names = {entry.name for entry in folder.iterdir()}
    return names == ONNX_ENTRIES or names - {THRESHOLDS} == CNN_ONLY_ENTRIES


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

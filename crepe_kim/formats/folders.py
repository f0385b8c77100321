"""When a folder may be written to. TensorFlow is not needed."""

import os
from contextlib import suppress
from pathlib import Path

from crepe_kim.errors import InputError
from crepe_kim.runtime.folder import CHECKPOINT, OUR_FILES, entries, holds_model
from crepe_kim.storage import StrPath, check_target, is_locked, sha256

ONNX_GRAPH = "model.onnx"
ONNX_SELF_CHECK = "self-check.json"
ONNX_LABELS = "labels.json"
ONNX_ENTRIES = {ONNX_GRAPH, ONNX_LABELS, ONNX_SELF_CHECK}
CNN_ONLY_ENTRIES = {ONNX_GRAPH, ONNX_LABELS, "vocabulary.json", "tokenizer.json"}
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


def check_outside_models(output: StrPath | None, *, is_own_folder: bool = False) -> None:
    """Refuse an `output` in the folder of a model or a fit, whose next save it would block.

    Args:
        output: A file or folder that is to be written, if any.
        is_own_folder: Whether a model is to be saved as the `output`, which may then hold one.
    """
    if output is None:
        return
    path = Path(os.path.realpath(os.path.expanduser(output)))  # noqa: PTH111 (pathlib may raise)
    for folder in path.parents if is_own_folder else (path, *path.parents):
        with suppress(PermissionError):  # a folder that cannot be listed is not one that we wrote
            # A fit's folder stays empty until its first epoch ends.
            if is_ours(folder) and (entries(folder) or is_locked(folder)):
                raise InputError(
                    f"{folder} is the folder of a model or of a run under way, and holds nothing "
                    f"else; write {output} somewhere else."
                )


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

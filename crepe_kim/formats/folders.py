"""When a model's folder may be written to. TensorFlow is not needed."""

import json
from pathlib import Path
from typing import Any

from crepe_kim.errors import InputError, require_choice
from crepe_kim.runtime.manifest import CHECKPOINT, MANIFEST, OUR_FILES, entries, read_manifest
from crepe_kim.storage import check_target

EXPORT_FORMATS = ("savedmodel", "onnx", "wheel")


def is_ours(folder: Path) -> bool:
    names = entries(folder)
    return names <= OUR_FILES and (not names or bool(names & {MANIFEST, CHECKPOINT}))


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


def check_export(format: str, *, has_ngrams: bool, cnn_only: bool) -> None:
    require_choice("format", format, EXPORT_FORMATS)
    if format == "onnx" and has_ngrams and not cnn_only:
        raise InputError(
            "ONNX cannot hold this model's n-gram part; export a SavedModel, or pass --cnn-only "
            "(cnn_only=True in Python) to export the CNN alone."
        )


def holds_run(folder: Path, identity: dict[str, Any]) -> bool:
    """Whether the folder's model is the finished run of these data and settings."""
    recorded = read_manifest(folder)["run"] if MANIFEST in entries(folder) else {}
    asked = json.loads(json.dumps(identity))
    # A setting that the saved run does not know was added since, and changes nothing.
    return bool(recorded) and all(asked.get(name) == was for name, was in recorded.items())

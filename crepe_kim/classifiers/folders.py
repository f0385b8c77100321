"""What a classifier's folder holds, and when it may be written to. TensorFlow is not needed."""

import hashlib
import json
from pathlib import Path
from typing import Any

from crepe_kim.errors import InputError, require_choice
from crepe_kim.storage import check_target, recover, sha256
from crepe_kim.training import CHECKPOINT_FILE

FORMAT_VERSION = 1
MANIFEST = "classifier.json"
MODEL = "model.keras"
ENCODER = "encoder.json"
NGRAMS = "ngrams.npz"
SEEN = "seen.npz"
REPORT = "report.html"
OUR_FILES = {MANIFEST, MODEL, ENCODER, NGRAMS, SEEN, REPORT, CHECKPOINT_FILE}
SEARCH = "search.json"
BEST = "best"
EXPORT_FORMATS = ("savedmodel", "onnx")


def model_folder(folder: Path) -> Path:
    """A search's folder stands for its best model."""
    if not (folder / SEARCH).is_file():
        return folder
    recover(folder / BEST)
    if not (folder / BEST).exists():
        raise InputError(f"{folder} holds an unfinished search; run the same tune command again.")
    return folder / BEST


def entries(folder: Path) -> set[str]:
    """Leaves out the drafts of a killed run, and what file managers drop into folders."""
    names = {entry.name for entry in folder.iterdir()} if folder.is_dir() else set()
    return {name for name in names if not name.startswith(".partial-")} - {".DS_Store", "Thumbs.db"}


def is_ours(folder: Path) -> bool:
    names = entries(folder)
    return names <= OUR_FILES and (not names or bool(names & {MANIFEST, CHECKPOINT_FILE}))


def check_run_folder(folder: Path, *, resume: bool, overwrite: bool) -> None:
    """Refuse to train into a folder where something would be lost."""
    check_target(folder, overwrite=True, is_ours=is_ours)
    names = entries(folder)
    if overwrite or not names or (resume and CHECKPOINT_FILE in names):
        return
    if CHECKPOINT_FILE in names:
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


def write_manifest(folder: Path, contents: dict[str, Any]) -> None:
    """Call it last: it records the checksums of the model's other files."""
    files = {name: sha256(folder / name) for name in sorted(entries(folder) - {REPORT})}
    manifest = json.loads(
        json.dumps({"format_version": FORMAT_VERSION, **contents, "files": files})
    )
    manifest["checksum"] = _checksum(manifest)
    (folder / MANIFEST).write_text(json.dumps(manifest, indent=1) + "\n", encoding="utf-8")


def read_manifest(folder: Path) -> dict[str, Any]:
    """Raises unless the folder is a whole, unedited classifier in a format that we know."""
    recover(folder)
    folder = model_folder(folder)
    if not (folder / MANIFEST).is_file():
        if CHECKPOINT_FILE in entries(folder):
            raise InputError(f"{folder} holds an unfinished run; finish it with train --resume.")
        problem = f"has no {MANIFEST}" if folder.exists() else "does not exist"
        raise InputError(f"{folder} {problem}; name a folder that train or save wrote.")
    try:
        manifest = json.loads((folder / MANIFEST).read_bytes())
        is_newer = manifest["format_version"] > FORMAT_VERSION
    except (ValueError, KeyError, TypeError):
        raise _damaged(folder / MANIFEST) from None
    if is_newer:
        raise InputError(
            f"{folder} has format version {manifest['format_version']}, and this crepe_kim reads "
            f"up to {FORMAT_VERSION}; upgrade crepe_kim."
        )
    if manifest.pop("checksum", None) != _checksum(manifest):
        raise _damaged(folder / MANIFEST)
    for name, checksum in manifest["files"].items():
        path = folder / name
        if name not in OUR_FILES or not path.is_file() or sha256(path) != checksum:
            raise _damaged(path)
    return manifest


def holds_run(folder: Path, identity: dict[str, Any]) -> bool:
    """Whether the folder's model is the finished run of these data and settings."""
    is_saved = MANIFEST in entries(folder)
    return is_saved and read_manifest(folder)["run"] == json.loads(json.dumps(identity))


def _checksum(manifest: dict[str, Any]) -> str:
    return hashlib.sha256(json.dumps(manifest, sort_keys=True).encode()).hexdigest()


def _damaged(path: Path) -> InputError:
    return InputError(f"{path} is missing, cut short or edited; restore it, or train again.")

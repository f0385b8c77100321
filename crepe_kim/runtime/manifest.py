"""What a saved folder holds, and the check that it is whole."""

import hashlib
import json
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import InputError
from ..storage import recover, sha256
from .arrays import read_npz
from .fingerprints import Fingerprints
from .predictor import Blend, Record
from .tasks import TASKS, OneLabel, Task

FORMAT_VERSION = 3
MANIFEST = "classifier.json"
MODEL = "model.keras"
ENCODER = "encoder.json"
NGRAMS = "ngrams.npz"
SEEN = "seen.npz"
REPORT = "report.html"
CHECKPOINT = "checkpoint.npz"
OUR_FILES = {MANIFEST, MODEL, ENCODER, NGRAMS, SEEN, REPORT, CHECKPOINT}
SEARCH = "search.json"
BEST = "best"


def model_folder(folder: Path) -> Path:
    """Return the `folder` itself or, if it holds a search, that of its best model."""
    if not (folder / SEARCH).is_file():
        return folder
    recover(folder / BEST)
    if not (folder / BEST).exists():
        raise InputError(f"{folder} holds an unfinished search; run the same tune command again.")
    return folder / BEST


def entries(folder: Path) -> set[str]:
    """List a folder, without the drafts of a killed run and what file managers drop there."""
    names = {entry.name for entry in folder.iterdir()} if folder.is_dir() else set()
    return {name for name in names if not name.startswith(".partial-")} - {".DS_Store", "Thumbs.db"}


def write_manifest(folder: Path, contents: dict[str, Any]) -> None:
    """Write the manifest, last of all, since it records the other files' checksums."""
    files = {name: sha256(folder / name) for name in sorted(entries(folder) - {REPORT})}
    manifest = json.loads(
        json.dumps({"format_version": FORMAT_VERSION, **contents, "files": files})
    )
    manifest["checksum"] = _checksum(manifest)
    (folder / MANIFEST).write_text(json.dumps(manifest, indent=1) + "\n", encoding="utf-8")


def read_manifest(folder: Path) -> dict[str, Any]:
    """Read the manifest of a whole, unedited model in a format that we know, or raise."""
    recover(folder)
    folder = model_folder(folder)
    if not (folder / MANIFEST).is_file():
        if CHECKPOINT in entries(folder):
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
    if not isinstance(manifest.get("files"), dict):
        raise _damaged(folder / MANIFEST)
    for name, checksum in manifest["files"].items():
        path = folder / name
        if name not in OUR_FILES or not path.is_file() or not _is_unchanged(path, checksum):
            raise _damaged(path)
    return manifest


def _is_unchanged(path: Path, checksum: str) -> bool:
    """Compare a file with its checksum. Git and Windows may change the line ends of JSON."""
    if path.suffix != ".json":
        return sha256(path) == checksum
    lines = path.read_bytes().replace(b"\r\n", b"\n").split(b"\n")
    return any(hashlib.sha256(end.join(lines)).hexdigest() == checksum for end in (b"\n", b"\r\n"))


def _checksum(manifest: dict[str, Any]) -> str:
    return hashlib.sha256(json.dumps(manifest, sort_keys=True).encode()).hexdigest()


def _damaged(path: Path) -> InputError:
    return InputError(f"{path} is missing, cut short or edited; restore it, or train again.")


def too_new(folder: Path) -> InputError:
    return InputError(
        f"{folder} has a model or settings that this version lacks; upgrade crepe_kim."
    )


@contextmanager
def refusing_nonsense(folder: Path) -> Iterator[None]:
    """Turn the errors of reading a whole but senseless `folder` into an `InputError`."""
    try:
        yield
    except InputError:
        raise
    except (
        ValueError,
        TypeError,
        LookupError,
        AttributeError,
        ArithmeticError,
        OSError,
        MemoryError,
        EOFError,
        zipfile.BadZipFile,
    ) as error:
        if isinstance(error, OSError) and error.filename:
            raise
        cause = str(error).partition("\n")[0][:200].rstrip(".")
        raise InputError(
            f"{folder} does not hold a model that makes sense ({cause}); "
            "restore it, or train again."
        ) from error


def require_stored(path: Path) -> None:
    """Refuse an archive that expands, since we compress nothing."""
    with zipfile.ZipFile(path) as archive:
        if sum(entry.file_size for entry in archive.infolist()) > path.stat().st_size:
            raise ValueError(f"{path.name} expands beyond its own size")


def predictor_fields(
    folder: Path, manifest: dict[str, Any], tasks: Mapping[str, type[Task]] = TASKS
) -> dict[str, Any]:
    """Read a `Predictor`'s fields, except its parts. What format 1 lacks keeps its default."""
    task = dict(manifest.get("task", {"name": OneLabel.name}))
    if task["name"] not in tasks:
        raise too_new(folder)
    labels, dtype = manifest["labels"], np.dtype(manifest["label_dtype"])
    if dtype.kind not in "biufUO" or dtype.itemsize * len(labels) > 2**28 or np.ndim(labels) != 1:
        raise ValueError("its labels have an impossible type")
    former = {1: "exact", 2: "composed"}.get(manifest.get("format_version", 0), "plain")
    spelling = manifest.get("fingerprints", former)
    fingerprints = Fingerprints(read_npz(folder / SEEN)["fingerprints"], spelling)
    blend = Blend(manifest["part_weights"], manifest.get("offsets", 0.0))
    for numbers in (*blend.weights.values(), blend.offsets, task.get("thresholds", 0.0)):
        if not np.isfinite(np.broadcast_to(numbers, len(labels))).all():
            raise ValueError("a weight is not a number")
    if not set(task.get("targeted", ())) <= set(range(len(labels))):
        raise ValueError("a threshold is for no class")
    recorded = {entry.name for entry in fields(Record)} & manifest.keys()
    return {
        "task": tasks[task.pop("name")](np.array(labels, dtype), **task),
        "blend": blend,
        "record": Record(**{name: manifest[name] for name in recorded}),
        "fingerprints": fingerprints,
    }

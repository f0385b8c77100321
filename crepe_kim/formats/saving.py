"""A trained model to a folder, and back. TensorFlow is imported only for a CNN."""

import tempfile
from collections.abc import Mapping
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np

from crepe_kim import __version__
from crepe_kim.formats.folders import is_ours
from crepe_kim.reports.evaluation import evaluation_from_dict
from crepe_kim.runtime import manifest as manifests
from crepe_kim.runtime.arrays import read_npz
from crepe_kim.runtime.manifest import NGRAMS, SEEN
from crepe_kim.runtime.ngrams import NgramPart
from crepe_kim.runtime.predictor import Part
from crepe_kim.storage import atomic_folder, locked
from crepe_kim.training.fit import TrainedModel
from crepe_kim.training.rows.tasks import TASKS


def save_model(model: TrainedModel, folder: Path, *, overwrite: bool) -> None:
    """Write `model` to `folder`, whole or not at all. Only `overwrite` replaces another."""
    if model.record.network:
        from crepe_kim.formats.cnn_files import require_loadable

        require_loadable(model.cnn)
    with locked(folder), atomic_folder(folder, overwrite=overwrite, is_ours=is_ours) as draft:
        write_model(model, draft)


def write_model(model: TrainedModel, folder: Path) -> None:
    """Write the files of `model` into the empty `folder`."""
    runtime: dict[str, Any] | None = {}
    if "cnn" in model.parts:
        from crepe_kim.formats.cnn_files import write_cnn

        runtime = write_cnn(model.cnn, folder)
    if isinstance(ngrams := model.parts.get("ngrams"), NgramPart):
        np.savez(folder / NGRAMS, **ngrams.arrays)  # type: ignore[arg-type]
    np.savez(folder / SEEN, fingerprints=model.fingerprints.hashes)
    contents = {
        "crepe_kim": __version__,
        "labels": model.classes_.tolist(),
        "label_dtype": model.classes_.dtype.str,
        "task": model.task.to_dict(),
        "part_weights": model.blend.weights,
        "offsets": model.blend.offsets,
        **asdict(model.record),
        "validation": model.validation and model.validation.to_dict(compact=True),
        "fingerprints": model.fingerprints.spelling,
        "runtime": runtime,
    }
    manifests.write_manifest(folder, contents)


def read_model(folder: Path, custom_layers: Mapping[str, type] | None = None) -> TrainedModel:
    """Read a saved model. Nothing that the folder names is imported or run.

    Args:
        folder: What `save_model` wrote, in any release.
        custom_layers: A user's layer classes by name, beside those that Keras has registered.

    Returns:
        The model.
    """
    manifest = manifests.read_manifest(folder)
    folder = manifests.model_folder(folder)
    if manifest.get("model") not in ("kim", "crepe", "ngrams"):
        raise manifests.too_new(folder)
    with manifests.refusing_nonsense(folder):
        shared = manifests.predictor_fields(folder, manifest, TASKS)
        parts: dict[str, Part] = {}
        if manifest["model"] != "ngrams":
            from crepe_kim.formats.cnn_files import read_cnn

            parts["cnn"] = cnn = read_cnn(folder, manifest, shared["task"], custom_layers or {})
            shared["record"] = replace(shared["record"], network=cnn.spec.custom)
        if NGRAMS in manifest["files"]:
            parts["ngrams"] = _read_ngrams(folder, len(manifest["labels"]))
        if not parts or parts.keys() != shared["blend"].weights.keys():
            raise ValueError("its parts are not those that it weighs")
        validation = manifest["validation"] and evaluation_from_dict(manifest["validation"])
    return TrainedModel(**shared, parts=parts, validation=validation)


def to_bytes(model: TrainedModel) -> dict[str, bytes]:
    """Return the contents of the saved files of `model`, by name."""
    with tempfile.TemporaryDirectory() as folder:
        write_model(model, Path(folder))
        return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


def from_bytes(files: dict[str, bytes], custom_layers: Mapping[str, type]) -> TrainedModel:
    """Return the model whose `files` came from `to_bytes`; `custom_layers` is `read_model`'s."""
    with tempfile.TemporaryDirectory() as folder:
        for name, contents in files.items():
            Path(folder, name).write_bytes(contents)
        return read_model(Path(folder), custom_layers)


def _read_ngrams(folder: Path, classes: int) -> NgramPart:
    saved = read_npz(folder / NGRAMS)
    if str(saved.get("word_hash")) == "letters":
        return NgramPart(saved, classes)
    from crepe_kim.formats.graphs import farmhash

    return NgramPart(saved, classes, lambda words: farmhash(words).numpy())  # format 1

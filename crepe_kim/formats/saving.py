"""A trained model to a folder, and back."""

import json
import struct
import tempfile
import zipfile
from collections.abc import Mapping
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import h5py
import keras
import numpy as np

from crepe_kim import __version__
from crepe_kim.datasets.limits import MAX_CELL_CHARACTERS
from crepe_kim.errors import InputError
from crepe_kim.formats.folders import is_ours
from crepe_kim.formats.graphs import farmhash
from crepe_kim.models.heads import with_head
from crepe_kim.models.keras_file import has_layers_of, open_network, why_not_loadable
from crepe_kim.reports.evaluation import evaluation_from_dict
from crepe_kim.runtime import manifest as manifests
from crepe_kim.runtime.arrays import read_npz
from crepe_kim.runtime.manifest import ENCODER, MODEL, NGRAMS, SEEN
from crepe_kim.runtime.ngrams import NgramPart
from crepe_kim.runtime.predictor import Part
from crepe_kim.runtime.tasks import Task
from crepe_kim.storage import atomic_folder, locked
from crepe_kim.training.cnn import Cnn
from crepe_kim.training.custom_network import custom_network
from crepe_kim.training.devices import refuse_forked_child
from crepe_kim.training.fit import TrainedModel
from crepe_kim.training.networks import NETWORKS, NetworkSpec
from crepe_kim.training.tasks import TASKS

WEIGHTS = "model.weights.h5"  # inside a .keras file


def save_model(model: TrainedModel, folder: Path, *, overwrite: bool) -> None:
    """Write `model` to `folder`, whole or not at all. Only `overwrite` replaces another."""
    if model.record.network and (obstacle := why_not_loadable(model.cnn.model)):
        raise InputError(f"This network cannot be saved. {obstacle}")
    with locked(folder), atomic_folder(folder, overwrite=overwrite, is_ours=is_ours) as draft:
        write_model(model, draft)


def write_model(model: TrainedModel, folder: Path) -> None:
    """Write the files of `model` into the empty `folder`."""
    refuse_forked_child()
    cnn = model.cnn
    cnn.model.save(folder / MODEL)
    (folder / ENCODER).write_bytes(json.dumps(cnn.encoder.get_config(), indent=1).encode())
    if isinstance(ngrams := model.parts.get("ngrams"), NgramPart):
        np.savez(folder / NGRAMS, **ngrams.arrays)  # type: ignore[arg-type]
    np.savez(folder / SEEN, fingerprints=model.fingerprints)
    contents = {
        "crepe_kim": __version__,
        "labels": model.classes_.tolist(),
        "label_dtype": model.classes_.dtype.str,
        "task": model.task.to_dict(),
        "part_weights": model.blend.weights,
        "offsets": model.blend.offsets,
        **asdict(model.record),
        "validation": model.validation and model.validation.to_dict(compact=True),
        "runtime": _for_runtime(cnn, folder / MODEL),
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
    if manifest.get("model") not in NETWORKS:
        raise manifests.too_new(folder)
    refuse_forked_child()
    with manifests.refusing_nonsense(folder):
        shared = manifests.predictor_fields(folder, manifest, TASKS)
        cnn = _read_cnn(folder, manifest, shared["task"], custom_layers or {})
        parts: dict[str, Part] = {"cnn": cnn}
        if NGRAMS in manifest["files"]:
            parts["ngrams"] = _read_ngrams(folder, len(manifest["labels"]))
        if parts.keys() != shared["blend"].weights.keys():
            raise ValueError("its parts are not those that it weighs")
        validation = manifest["validation"] and evaluation_from_dict(manifest["validation"])
    model = TrainedModel(**shared, parts=parts, validation=validation)
    return model.with_record(network=cnn.spec.custom)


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


def _read_cnn(
    folder: Path, manifest: dict[str, Any], task: Task, custom_layers: Mapping[str, type]
) -> Cnn:
    spec = NETWORKS[manifest["model"]]
    path, custom = folder / MODEL, manifest.get("network")
    network = None if custom else _read_stock(spec, path, manifest, task)
    if network is None:
        spec = custom_network(spec, custom or "a subclass's network")
        network = with_head(open_network(path, custom_layers), task.activation)

    config = json.loads((folder / ENCODER).read_bytes())
    lengths = [config.get(name) or 1 for name in ("frame_length", "min_length", "max_length")]
    if min(lengths) < 1 or max(lengths[:2]) > MAX_CELL_CHARACTERS:
        raise ValueError("its texts have an impossible length")
    encoder = spec.encoder.from_config(config)
    if network.output_shape != (None, len(task.classes)):
        raise ValueError("its network does not fit its labels")
    if not spec.suits(encoder, manifest["architecture"]):
        raise ValueError("its network does not fit its encoder")
    return Cnn(spec, network, encoder, manifest["settings"].get("engine", "auto"))


def _read_stock(
    spec: NetworkSpec, path: Path, manifest: dict[str, Any], task: Task
) -> keras.Model | None:
    """Return the network, or None if a subclass saved it in format 1, which does not say so."""
    is_format_1 = manifest["format_version"] == 1
    arguments = manifest["architecture"]
    if 2 * spec.least_weights(arguments) > max(path.stat().st_size, is_format_1 * 2**27):
        raise ValueError("its network is larger than its file")
    network = with_head(spec.build(arguments), task.activation)
    if is_format_1 and not has_layers_of(path, network):
        return None
    manifests.require_stored(path)
    network.load_weights(path)
    return network


def _read_ngrams(folder: Path, classes: int) -> NgramPart:
    saved = read_npz(folder / NGRAMS)
    is_format_1 = str(saved.get("word_hash")) != "letters"
    return NgramPart(
        saved, classes, (lambda words: farmhash(words).numpy()) if is_format_1 else None
    )


def _for_runtime(cnn: Cnn, keras_file: Path) -> dict[str, Any] | None:
    """Tell the runtime how to read the network from its file, if NumPy can run it exactly."""
    is_mixed = any(layer.compute_dtype != "float32" for layer in cnn.model.layers if layer.weights)
    if cnn.spec.describe is None or is_mixed:
        return None
    # Each weight is found by its values, so nothing depends on how Keras names what it stores.
    stored, places = _stored_arrays(keras_file), {}
    for name, values in replace(cnn).arrays.items():
        for offset in stored.get(values.shape, []):
            if np.array_equal(
                np.fromfile(keras_file, "<f4", values.size, offset=offset), values.ravel()
            ):
                places[name] = {"offset": offset, "shape": list(values.shape)}
                break
        else:
            return None
    return cnn.spec.describe(cnn.model) | {"arrays": places}


def _stored_arrays(keras_file: Path) -> dict[tuple[int, ...], list[int]]:
    """Find where in the file the arrays of each shape begin. Keras compresses nothing."""
    offsets: dict[tuple[int, ...], list[int]] = {}
    with zipfile.ZipFile(keras_file) as archive, keras_file.open("rb") as file:
        # A zip entry's header ends with the lengths of the two fields that precede its data.
        file.seek(archive.getinfo(WEIGHTS).header_offset + 26)
        start = sum(struct.unpack("<HH", file.read(4))) + file.tell()

        def note(_: str, entry: h5py.HLObject) -> None:
            if isinstance(entry, h5py.Dataset) and (offset := entry.id.get_offset()) is not None:
                offsets.setdefault(entry.shape, []).append(start + offset)

        with archive.open(WEIGHTS) as member, h5py.File(member) as weights:
            weights.visititems(note)
    return offsets

"""The CNN's files in a saved folder: the Keras model and its encoder."""

import json
import struct
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import h5py
import keras
import numpy as np

from crepe_kim.datasets.limits import MAX_CELL_CHARACTERS
from crepe_kim.errors import InputError
from crepe_kim.models.heads import with_head
from crepe_kim.models.keras_file import has_layers_of, open_network, why_not_loadable
from crepe_kim.runtime import manifest as manifests
from crepe_kim.runtime.manifest import ENCODER, MODEL
from crepe_kim.runtime.tasks import Task
from crepe_kim.training.cnn.custom_network import custom_network
from crepe_kim.training.cnn.networks import NetworkSpec, stock_spec
from crepe_kim.training.cnn.part import Cnn
from crepe_kim.training.devices import refuse_forked_child

WEIGHTS = "model.weights.h5"  # inside a .keras file


def require_loadable(cnn: Cnn) -> None:
    """Refuse a user's network that another process could not open."""
    if obstacle := why_not_loadable(cnn.model):
        raise InputError(f"This network cannot be saved. {obstacle}")


def write_cnn(cnn: Cnn, folder: Path) -> dict[str, Any] | None:
    """Write the `cnn` into `folder`, and return what the runtime needs to read it, if it can."""
    refuse_forked_child()
    cnn.model.save(folder / MODEL)
    (folder / ENCODER).write_bytes(json.dumps(cnn.encoder.get_config(), indent=1).encode())
    return _for_runtime(cnn, folder / MODEL)


def read_cnn(
    folder: Path, manifest: dict[str, Any], task: Task, custom_layers: Mapping[str, type]
) -> Cnn:
    """Read the CNN that the `manifest` describes, with a user's `custom_layers` by name."""
    refuse_forked_child()
    spec = stock_spec(manifest["model"], manifest["architecture"])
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


def _for_runtime(cnn: Cnn, keras_file: Path) -> dict[str, Any] | None:
    """Tell the runtime how to read the network from its file, if NumPy can run it exactly."""
    is_mixed = any(layer.compute_dtype != "float32" for layer in cnn.model.layers if layer.weights)
    if cnn.spec.describe is None or is_mixed:
        return None
    # Each weight is found by its values, so nothing depends on how Keras names what it stores.
    stored, places = _stored_arrays(keras_file), {}
    for name, values in cnn.arrays.items():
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

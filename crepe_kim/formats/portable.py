"""What the runtime needs to know of a stock network, so that it can read `model.keras` itself."""

import struct
import zipfile
from pathlib import Path
from typing import Any

import h5py
import keras
import numpy as np

from crepe_kim.runtime.kim import ACTIVATIONS

WEIGHTS = "model.weights.h5"


def describe_network(kind: str, model: keras.Model, keras_file: Path) -> dict[str, Any] | None:
    """The manifest's `runtime` entry, or None if the runtime cannot run this network exactly.

    Args:
        kind: "kim" or "crepe".
        model: What that kind's stock builder made.
        keras_file: Where the model was just saved.
    """
    if any(layer.compute_dtype != "float32" for layer in model.layers if layer.weights):
        return None
    description = {"kim": _describe_kim, "crepe": _describe_crepe}[kind](model)
    places = _find_arrays(model, Path(keras_file))
    if description.get("activation", "relu") not in ACTIVATIONS or places is None:
        return None
    return {"network": kind, **description, "arrays": places}


def _describe_kim(model: keras.Model) -> dict[str, Any]:
    layers = {layer.name: layer for layer in model.layers}
    convolutions = [layer for layer in model.layers if isinstance(layer, keras.layers.Conv2D)]
    return {
        "channels": [name for name in ("embedding", "frozen_embedding") if name in layers],
        "widths": [layer.kernel_size[0] for layer in convolutions],
        "activation": convolutions[0].activation.__name__,
        "keep_rate": float(layers["keep_rate"].scale) if "keep_rate" in layers else 1.0,
    }


def _describe_crepe(model: keras.Model) -> dict[str, Any]:
    layers = {layer.name: layer for layer in model.layers}
    count = sum(isinstance(layer, keras.layers.Conv1D) for layer in model.layers)
    pools = (layers.get(f"pool_{number}") for number in range(1, count + 1))
    return {"pool_sizes": [1 if pool is None else pool.pool_size[0] for pool in pools]}


def _find_arrays(model: keras.Model, keras_file: Path) -> dict[str, Any] | None:
    """Each weight is found by its values, so nothing depends on how Keras names what it stores."""
    stored, places = _stored_arrays(keras_file), {}
    for layer in model.layers:
        for weight in layer.weights:
            values = weight.numpy()
            for offset in stored.get(values.shape, []):
                found = np.fromfile(keras_file, "<f4", values.size, offset=offset)
                if np.array_equal(found, values.ravel()):
                    place = {"offset": offset, "shape": list(values.shape)}
                    places[f"{layer.name}/{weight.name}"] = place
                    break
            else:
                return None
    return places


def _stored_arrays(keras_file: Path) -> dict[tuple[int, ...], list[int]]:
    """For each shape, where in the file such arrays begin. Keras compresses nothing."""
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

"""Opening a saved network without running code that the file names."""

import json
import math
import zipfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import keras

from crepe_kim.errors import InputError

REGISTER = "@keras.saving.register_keras_serializable()"
# Keras's modules whose objects only compute. Its others can read files or fetch addresses.
COMPUTING = (
    *("keras.layers", "keras.initializers", "keras.regularizers", "keras.constraints"),
    *("keras.activations", "keras.ops", "keras.src.ops."),
)
PLAIN_DATA = (
    "__keras_tensor__",
    "__tuple__",
    "__slice__",
    "__ellipsis__",
    "__numpy__",
    "__tensor__",
)
CONTAINERS = ("Functional", "Sequential", "DTypePolicy")
REACHING_OUT = (
    "Lambda",
    "TFSMLayer",
    "TorchModuleWrapper",
    "JaxLayer",
    "FlaxLayer",
    "Lookup",
    "TextVec",
)
SIZES = ("units", "filters", "input_dim", "output_dim")


def _read_config(path: Path) -> dict[str, Any]:
    if not zipfile.is_zipfile(path):
        raise ValueError(f"{path.name} is no archive")
    with zipfile.ZipFile(path) as archive:
        if sum(entry.file_size for entry in archive.infolist()) > path.stat().st_size:
            raise ValueError(f"{path.name} expands beyond its own size")  # Keras compresses nothing
        return json.loads(archive.read("config.json"))


def why_not_loadable(model: keras.Model) -> str | None:
    """Return a sentence on why `open_network` would refuse `model` once saved, or None."""
    try:
        return next(_obstacles(keras.saving.serialize_keras_object(model), None), None)
    except NotImplementedError:
        return "One of its layers lacks get_config; write that method."


def open_network(path: Path, custom_layers: Mapping[str, type], origin: str) -> keras.Model:
    """Open a saved network, unless a layer could run code or is larger than the file.

    Args:
        path: A `.keras` file.
        custom_layers: A user's classes by name, beside those that Keras has registered.
        origin: What to call the model in a message.

    Returns:
        The uncompiled model.
    """
    config = _read_config(path)
    obstacle = next(_obstacles(config, custom_layers), None)
    if obstacle:
        raise InputError(f"{origin} cannot be opened. {obstacle}")
    if any(_least_weights(entry) > path.stat().st_size for entry in _objects(config)):
        raise ValueError("a layer is larger than the file")
    return keras.saving.load_model(path, dict(custom_layers), compile=False, safe_mode=True)


def has_layers_of(path: Path, model: keras.Model) -> bool:
    """Return whether the file at `path` has layers of the same kinds and sizes as `model`."""

    def outline(config: dict[str, Any]) -> list[Any]:
        traits = ("activation", "padding", "strides", "dilation_rate", "use_bias", *SIZES)
        return [
            [layer["class_name"], *(layer["config"].get(trait) for trait in traits)]
            for layer in config["config"]["layers"]
            if layer["module"] == "keras.layers" or layer["module"].partition(".")[0] != "keras"
        ]

    return outline(_read_config(path)) == outline(json.loads(model.to_json()))


def _objects(config: Any) -> Iterator[dict[str, Any]]:
    if isinstance(config, dict) and "class_name" in config:
        yield config
    if isinstance(config, dict | list | tuple):
        for value in config.values() if isinstance(config, dict) else config:
            yield from _objects(value)


def _obstacles(config: dict[str, Any], custom_layers: Mapping[str, type] | None) -> Iterator[str]:
    """Yield why a saved network cannot open. With no `custom_layers`, any class will do."""
    for entry in _objects(config):
        kind = entry["class_name"]
        module = entry.get("module") or ""
        name = entry["config"] if kind == "function" else entry.get("registered_name") or kind
        is_keras = module.partition(".")[0] == "keras"
        if kind in PLAIN_DATA or (is_keras and kind in CONTAINERS):
            continue
        if kind == "__lambda__" or is_keras:
            if not module.startswith(COMPUTING) or any(part in kind for part in REACHING_OUT):
                yield (
                    f"It holds a {kind}, which could run any code; use keras.ops on the tensors "
                    f"themselves, or a layer class under {REGISTER}."
                )
        elif custom_layers is not None and not keras.saving.get_registered_object(
            name, custom_layers
        ):
            where = (
                "the file"
                if module.startswith(("crepe_kim_", "__main__")) or not module
                else module
            )
            yield (
                f"It needs {name.rpartition('>')[2]}; first import {where}, which must define "
                f"that under {REGISTER}. On the command line, add --network FILE.py."
            )


def _least_weights(layer: dict[str, Any]) -> int:
    config = layer.get("config")
    if not isinstance(config, dict):
        return 0
    sizes = [config[name] for name in SIZES if config.get(name)]
    shape = (layer.get("build_config") or {}).get("input_shape") or [1]
    if {"units", "filters"} & config.keys() and isinstance(shape[-1], int):
        sizes += [shape[-1] // config.get("groups", 1), *config.get("kernel_size", [])]
    return math.prod(sizes) if layer.get("module") == "keras.layers" else 0

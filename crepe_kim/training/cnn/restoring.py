"""A CNN in Keras again, from its description."""

import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import keras

from crepe_kim.datasets.limits import MAX_CELL_CHARACTERS
from crepe_kim.models.heads import with_head
from crepe_kim.models.keras_file import has_layers_of, open_network
from crepe_kim.runtime.description import Description
from crepe_kim.runtime.kinds import KERAS_FILE
from crepe_kim.runtime.parts import PartDescription
from crepe_kim.training.cnn.custom_network import custom_network
from crepe_kim.training.cnn.networks import SPECS, NetworkSpec
from crepe_kim.training.cnn.part import Cnn, with_steps
from crepe_kim.training.devices import refuse_forked_child

SMALL_NETWORK = 2**26  # weights. One as small may be built to see whether a file holds it


def restore_stock(part: PartDescription, model: Description, _: Mapping[str, type]) -> Cnn:
    """Build the stock network that is a `part` of the `model`, and give it its weights."""
    refuse_forked_child()
    spec = SPECS[part.kind]
    architecture = part.config["architecture"]
    if spec.least_weights(architecture) > 2 * sum(array.size for array in part.arrays.values()):
        raise ValueError("its network is larger than its file")
    network = with_head(spec.build(architecture), model.task.activation)
    for layer in network.layers:
        for weight in layer.weights:
            weight.assign(part.arrays[f"{layer.name}/{weight.name}"])
    return _checked(spec, network, part, model)


def restore_keras(
    part: PartDescription, model: Description, custom_layers: Mapping[str, type]
) -> Cnn:
    """Open the Keras file of a `part` of the `model`, with a user's `custom_layers` by name."""
    refuse_forked_child()
    stock = SPECS[part.config["stock"]]
    builder = part.config["builder"]
    with tempfile.TemporaryDirectory() as folder:  # Keras opens only paths
        path = Path(folder, KERAS_FILE)
        path.write_bytes(part.files[KERAS_FILE])
        network = None
        if builder is None:
            network = _as_stock(stock, path, part.config["architecture"], model.task.activation)
        if network is not None:
            return _checked(stock, network, part, model)
        network = with_head(open_network(path, custom_layers, model.origin), model.task.activation)
    return _checked(custom_network(stock, builder or "a subclass's network"), network, part, model)


def _as_stock(
    spec: NetworkSpec, path: Path, architecture: dict[str, Any], activation: str
) -> keras.Model | None:
    """Return the network of a file that names no builder, if its layers are the stock ones."""
    if spec.least_weights(architecture) > max(path.stat().st_size // 2, SMALL_NETWORK):
        raise ValueError("its network is larger than its file")
    network = with_head(spec.build(architecture), activation)
    if not has_layers_of(path, network):
        return None
    network.load_weights(path)
    return network


def _checked(
    spec: NetworkSpec, network: keras.Model, part: PartDescription, model: Description
) -> Cnn:
    """Return the CNN with its encoder, if the pieces fit one another."""
    config = part.config["encoder"]
    frame, least, most = (config.get(x) or 1 for x in ("frame_length", "min_length", "max_length"))
    if min(frame, least, most) < 1 or max(frame, least) > MAX_CELL_CHARACTERS:
        raise ValueError("its texts have an impossible length")
    encoder = spec.encoder.from_config(with_steps(config, part.steps))
    architecture = part.config["architecture"]
    if network.output_shape != (None, len(model.task.classes)):
        raise ValueError("its network does not fit its labels")
    if not spec.suits(encoder, architecture):
        raise ValueError("its network does not fit its encoder")
    engine = model.record.settings.get("engine", "auto")
    return Cnn(spec, network, encoder, engine, {"architecture": architecture})

"""Which of its settings a user's network does not carry out, so that no result claims them."""

from collections.abc import Iterator
from typing import Any

import keras
import numpy as np
from keras import layers

from crepe_kim.models.crepe import SIZES
from crepe_kim.models.heads import output_layer
from crepe_kim.models.kim import CHANNELS, PAPER_FILTER_START

Arguments = dict[str, Any]


def lacking_settings(model: keras.Model, stock: str, arguments: Arguments) -> list[str]:
    """Look in an untrained network for what each setting puts into the stock one.

    Args:
        model: What a user's builder returned.
        stock: The network that it stands in for, "kim" or "crepe".
        arguments: The stock builder's, and Crepe's `layout`.

    Returns:
        The names of the settings that ask for something of which the network shows no sign.
    """
    is_present = {"kim": _signs_of_kim, "crepe": _signs_of_crepe}[stock](model, arguments)
    policies = {layer.dtype_policy.name for layer in _layers_in(model)}
    is_present["precision"] = arguments["dtype"] in policies
    return sorted(name for name in is_present if not is_present[name])


def _signs_of_kim(model: keras.Model, arguments: Arguments) -> dict[str, bool]:
    output = output_layer(model).weights
    kernels = _convolution_kernels(model)
    table_shape = tuple(arguments["embedding_shape"])
    tables = [weight for weight in model.weights if tuple(weight.shape) == table_shape]
    channels = CHANNELS[arguments["variant"]]
    signs = {
        "variant": sorted(table.trainable for table in tables) == sorted(channels.values()),
        "filter_widths": set(arguments["filter_widths"]) <= {x.shape[0] for x in kernels},
        "filters": arguments["filters"] in {kernel.shape[-1] for kernel in kernels},
        "activation": arguments["activation"].replace("_", "") in _activations(model),
    }
    signs |= _signs_of_dropout(model, arguments)
    if arguments["dropout"] and not arguments["inverted_dropout"]:
        keep_rate = 1 - arguments["dropout"]
        signs["inverted_dropout"] = keep_rate in _values(model, layers.Rescaling, "scale")
    if arguments["mark_padding"]:
        depth = (table_shape[1] + 1) * len(channels)
        signs["mark_padding"] = depth in {kernel.shape[-2] for kernel in kernels}
    if arguments["max_norm"]:
        caps = [getattr(weight.constraint, "max_value", None) for weight in output]
        signs["max_norm"] = arguments["max_norm"] in caps
    if arguments["l2"]:
        penalties = [getattr(weight.regularizer, "l2", None) for weight in output]
        signs["l2"] = arguments["l2"] in penalties
    if arguments["initializer"] == "paper":
        starts_at_zero = not any(weight.numpy().any() for weight in output if weight.ndim > 1)
        is_small = [np.abs(kernel.numpy()).max() <= PAPER_FILTER_START for kernel in kernels]
        signs["initializer"] = starts_at_zero and any(is_small)
    return signs


def _signs_of_crepe(model: keras.Model, arguments: Arguments) -> dict[str, bool]:
    widths = {
        "filters": [kernel.shape[-1] for kernel in _convolution_kernels(model)],
        "dense_units": _values(model, layers.Dense, "units"),
    }
    pool_sizes = _values(model, layers.MaxPooling1D | layers.AveragePooling1D, "pool_size")
    starts = _values(model, layers.Dense, "kernel_initializer")
    deviations = [getattr(start, "stddev", None) for start in starts]
    signs = {
        "layout": arguments["layout"] == "paper",  # a builder reads the paper's frames
        "pool_size": (arguments["pool_size"],) in pool_sizes,
        "size": deviations[-1:] == [SIZES[arguments["size"]].initial_std],  # the output's start
    }
    for name, found in widths.items():
        if arguments[name]:
            signs[name] = arguments[name] in found
        elif getattr(SIZES[arguments["size"]], name) not in found:
            signs["size"] = False
    if arguments["dropout"]:
        signs["dropout"] = arguments["dropout"] in _values(model, layers.Dropout, "rate")
    return signs


def _signs_of_dropout(model: keras.Model, arguments: Arguments) -> dict[str, bool]:
    """Tell Kim's two dropouts by their rates, and where those are equal, by what they drop."""
    rates = {name: arguments[name] for name in ("dropout", "embedding_dropout") if arguments[name]}
    are_equal = arguments["dropout"] == arguments["embedding_dropout"]
    signs = dict.fromkeys(rates, False)
    for layer in _layers_in(model):
        if not isinstance(layer, layers.Dropout):
            continue
        names = [name for name, rate in rates.items() if rate == layer.rate]
        if names and are_equal and layer in model.layers:  # a user's layer hides what it drops
            names = ["embedding_dropout" if _drops_words(layer) else "dropout"]
        signs |= dict.fromkeys(names, True)
    return signs


def _drops_words(layer: layers.Dropout) -> bool:
    _, *positions, _ = layer.input.shape
    return layer.name == "embedding_dropout" or any(size != 1 for size in positions)


def _convolution_kernels(model: keras.Model) -> list[keras.Variable]:
    """Return the weights of the shape [width, ..., depth, filters], whichever layer has them."""
    return [weight for weight in model.weights if weight.ndim > 2]


def _values(model: keras.Model, kind: Any, attribute: str) -> list[Any]:
    """Return an `attribute` of each of the `model`'s layers of one `kind`."""
    return [getattr(layer, attribute) for layer in _layers_in(model) if isinstance(layer, kind)]


def _activations(model: keras.Model) -> set[str]:
    """Name the layers, their activations and the ops, in lower case and without underscores."""
    names = []
    for step in [*_layers_in(model), *getattr(model, "operations", [])]:
        activation = getattr(step, "activation", None)
        names += [type(step).__name__, getattr(activation, "__name__", "")]
    return {name.lower().replace("_", "") for name in names}


def _layers_in(outer: keras.Layer) -> Iterator[keras.Layer]:
    """Yield the layers of a model, and those that a nested model or a user's layer holds."""
    held = list(outer.layers if isinstance(outer, keras.Model) else vars(outer).values())
    for item in held:  # it grows as it is read
        if isinstance(item, list | tuple):
            held += item
        elif isinstance(item, keras.Layer):
            yield item
            yield from _layers_in(item)

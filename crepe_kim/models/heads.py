"""A network's end: its scores, then one activation that makes them probabilities."""

import keras
import numpy as np
from keras import layers, ops

from crepe_kim.errors import InputError

_HEADS = ("softmax", "sigmoid")


def softmax_head(logits: keras.KerasTensor, dtype: str) -> keras.KerasTensor:
    """Return the probabilities of some `logits`, in full precision under any `dtype` policy."""
    full_precision = keras.DTypePolicy(dtype).variable_dtype
    return layers.Activation("softmax", dtype=full_precision, name="probabilities")(logits)


def with_head(model: keras.Model, activation: str) -> keras.Model:
    """Return `model`, on the same layers, ending in one that only applies `activation`."""
    last = model.layers[-1]
    has_head = _is_bare(last) and last.output is model.outputs[0]
    is_full_precision = last.compute_dtype == last.variable_dtype
    if has_head and _activation_of(last) == activation and is_full_precision:
        return model
    scores = _scores(model)
    kept_layers = model.layers[:-1] if has_head else model.layers
    taken = {layer.name for layer in kept_layers}
    name = "head" if "probabilities" in taken else "probabilities"
    head = layers.Activation(activation, dtype=last.variable_dtype, name=name)
    return keras.Model(model.inputs[0], head(scores), name=model.name)


def scores_of(model: keras.Model) -> keras.Model:
    """Return `model`, on the same layers, without its last activation."""
    return keras.Model(model.inputs[0], _scores(model))


def features_of(model: keras.Model) -> keras.Model:
    """Return `model`, on the same layers, up to what its output layer reads."""
    output = output_layer(model)
    if not isinstance(output, layers.Dense) or len(output.input.shape) != 2:
        raise InputError("Only a network that ends in a Dense layer on one vector can embed texts.")
    return keras.Model(model.inputs[0], output.input)


def output_layer(model: keras.Model) -> keras.Layer:
    """Return the last layer of `model` that has weights."""
    return next(layer for layer in reversed(model.layers) if layer.weights)


def _scores(model: keras.Model) -> keras.KerasTensor:
    """Return the tensor before the last softmax or sigmoid, which a dense layer gives up."""
    last = model.layers[-1]
    output = model.outputs[0]
    activation = _activation_of(last)
    if last.output is output and activation in _HEADS:
        if _is_bare(last):
            return last.input
        last.activation = keras.activations.linear
        return output
    if last.output is output and isinstance(last, layers.Dense):
        return output
    # The end is hidden in a nested model or an op, so the answers show what it is.
    shape = [2, *(size or 32 for size in model.inputs[0].shape[1:])]
    sample = np.asarray(model(np.ones(shape, model.inputs[0].dtype)), np.float64)
    if sample.min() < 0 or not np.allclose(sample.sum(axis=1), 1, atol=0.02):
        raise InputError("The network must end in a Dense layer or a softmax; add one.")
    return ops.log(ops.maximum(output, 1e-30))


def _is_bare(layer: keras.Layer) -> bool:
    """Return whether the `layer` only applies an activation."""
    return isinstance(layer, layers.Activation | layers.Softmax)


def _activation_of(layer: keras.Layer) -> str | None:
    if isinstance(layer, layers.Softmax):
        return "softmax"
    return getattr(getattr(layer, "activation", None), "__name__", None)

"""Keeping the stock layers' names from those that Keras gives to unnamed layers."""

import keras


def reserve_names(kind: type[keras.Layer], last: int) -> None:
    """Use up Keras's names for a `kind` of layer, such as "dropout" to "dropout_8" for `last=8`.

    A user can then add an unnamed layer. Ours cannot be renamed, since programs find them by name.
    """
    stand_in = type(kind.__name__, (keras.Operation,), {})  # a layer would draw a random seed
    while int(stand_in().name.partition("_")[2] or 0) < last:
        pass


def name_after(tensor: keras.KerasTensor, name: str) -> str | None:
    """Return a layer's `name`, or None if one of the layers that lead to a `tensor` has it."""
    so_far = keras.Model(keras.utils.get_source_inputs(tensor), tensor)
    return None if name in [layer.name for layer in so_far.layers] else name

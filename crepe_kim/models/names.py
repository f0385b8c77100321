"""Keeping the stock layers' names from those that Keras gives to unnamed layers."""

import keras


def reserve_names(kind: type[keras.Layer], last: int) -> None:
    """Use up Keras's names for a `kind` of layer, such as "dropout" to "dropout_8" for `last=8`.

    A user can then add an unnamed layer. Ours cannot be renamed, since programs find them by name.
    """
    stand_in = type(kind.__name__, (keras.Operation,), {})  # a layer would draw a random seed
    while int(stand_in().name.partition("_")[2] or 0) < last:
        pass

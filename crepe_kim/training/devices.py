"""Where a network's variables live."""

from contextlib import AbstractContextManager, nullcontext
from functools import cache
from typing import Any

import tensorflow as tf


def placement(*, mirrored: bool) -> AbstractContextManager[Any]:
    """A model that is built inside it trains on every GPU, each taking a share of the batch."""
    return _mirrored_strategy().scope() if mirrored else nullcontext()


@cache
def _mirrored_strategy() -> tf.distribute.MirroredStrategy:
    devices = tf.config.list_logical_devices("GPU") or tf.config.list_logical_devices("CPU")
    return tf.distribute.MirroredStrategy(devices)

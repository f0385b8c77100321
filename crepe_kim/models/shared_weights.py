"""The model that is compiled and trained in place of the plain one."""

from typing import Any

import keras
import tensorflow as tf
from keras import ops

from crepe_kim.models.heads import output_layer


class SharedWeights(keras.Model):
    """Shares the variables of `plain`, which stays uncompiled. What a callback saves is `plain`."""

    def __init__(self, plain: keras.Model) -> None:
        super().__init__(dtype=output_layer(plain).dtype_policy, autocast=False)
        self.plain = plain
        self.built = True

    def call(self, inputs: tf.Tensor, training: bool = False) -> tf.Tensor:
        if self.distribute_strategy.num_replicas_in_sync == 1:
            return self.plain(inputs, training=training)
        # A device's share of a short batch can be empty, which pooling gets wrong.
        spare_row = [[0, 1]] + [[0, 0]] * (len(inputs.shape) - 1)
        return self.plain(ops.pad(inputs, spare_row), training=training)[:-1]

    def get_layer(self, *args: Any, **kwargs: Any) -> keras.Layer:
        return self.plain.get_layer(*args, **kwargs)

    def save(self, *args: Any, **kwargs: Any) -> Any:
        return self.plain.save(*args, **kwargs)

    def save_weights(self, *args: Any, **kwargs: Any) -> Any:
        return self.plain.save_weights(*args, **kwargs)

    def load_weights(self, *args: Any, **kwargs: Any) -> Any:
        return self.plain.load_weights(*args, **kwargs)

    def to_json(self, **kwargs: Any) -> str:
        return self.plain.to_json(**kwargs)

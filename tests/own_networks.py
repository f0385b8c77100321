"""Builders such as a researcher would write. The tests also name this file as FILE.py:FUNCTION."""

import keras
from keras import layers, ops

from crepe_kim import KimClassifier, build_crepe, build_kim_cnn


@keras.saving.register_keras_serializable("tests")
class KMaxPooling(layers.Layer):
    def __init__(self, k, **kwargs):
        super().__init__(**kwargs)
        self.k = k

    def call(self, maps):  # [batch, windows, filters] -> [batch, filters, k]
        return ops.top_k(ops.transpose(maps, (0, 2, 1)), self.k)[0]

    def get_config(self):
        return super().get_config() | {"k": self.k}


def pooled_by(pool, num_classes, embedding_matrix, filters):
    ids = keras.Input((None,), dtype="int32")
    words = layers.Embedding(*embedding_matrix.shape, weights=[embedding_matrix])(ids)
    maps = layers.Conv1D(filters, 2, activation="relu")(words)
    return keras.Model(ids, layers.Dense(num_classes, "softmax")(layers.Flatten()(pool(maps))))


def average(num_classes, embedding_matrix, filters):
    return pooled_by(layers.GlobalAveragePooling1D(), num_classes, embedding_matrix, filters)


def k_max(num_classes, embedding_matrix, filters):
    return pooled_by(KMaxPooling(2), num_classes, embedding_matrix, filters)


def with_hidden_layer(stock, after):
    """It keeps the stock layers' names, which must not make it pass for the stock network."""
    hidden = layers.Dense(16, "tanh", name="hidden")(stock.get_layer(after).output)
    logits = layers.Dense(stock.output_shape[1], name="logits")(hidden)
    return keras.Model(stock.input, layers.Softmax(name="probabilities")(logits), name=stock.name)


def deeper(*arguments, **settings):
    return with_hidden_layer(build_kim_cnn(*arguments, **settings), "dropout")


def deeper_crepe(*arguments, **settings):
    return with_hidden_layer(build_crepe(*arguments, **settings), "dropout_8")


def shallow_crepe(num_classes, frame_length, alphabet_size):
    frames = keras.Input((frame_length, alphabet_size))
    maxima = layers.GlobalMaxPooling1D()(layers.Conv1D(4, 3)(frames))
    return keras.Model(frames, layers.Dense(num_classes)(maxima))


class DeeperKim(KimClassifier):
    @staticmethod
    def build_network(architecture, **start):
        return with_hidden_layer(KimClassifier.build_network(architecture, **start), "dropout")

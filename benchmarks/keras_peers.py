"""The two models in stock Keras, with its own layers and optimisers, for speed.py."""

import keras
import numpy as np
import tensorflow as tf
from keras import layers

WIDTHS = (3, 4, 5)
ROWS_TO_PREDICT = 128


def kim(ids, static):
    """Build Kim's network from `Conv1D`, the quickest stock layer that computes it."""
    inputs = keras.Input((None,), dtype="int32")
    words = layers.Embedding(ids, 300, trainable=not static)(inputs)
    maps = [layers.Conv1D(100, width, activation="relu")(words) for width in WIDTHS]
    features = layers.Concatenate()([layers.GlobalMaxPooling1D()(x) for x in maps])
    output = layers.Dense(2, "softmax", kernel_constraint=keras.constraints.MaxNorm(3))
    network = keras.Model(inputs, output(layers.Dropout(0.5)(features)))
    return compiled(network, keras.optimizers.Adadelta(1.0, 0.95, 1e-6))


def compiled(network, optimizer):
    loss = "sparse_categorical_crossentropy"
    network.compile(optimizer, loss, metrics=["accuracy"], steps_per_execution=16)
    return network


def padded(encoder, length):
    """Encode to `length` words or, if that is None, to the batch's longest text and Kim's pads."""
    edge = max(WIDTHS) - 1

    def encode(texts):
        ids = tf.pad(encoder(texts), [[0, 0], [edge, length or edge]])
        return ids[:, :length]

    return encode


def fit(network, encode, texts, targets, batch_size, epochs, callbacks):
    """Train on batches that are encoded once, in the first epoch."""
    rows = tf.data.Dataset.from_tensor_slices((texts, targets)).batch(batch_size)
    batches = rows.map(lambda texts, targets: (encode(texts), targets)).cache()
    network.fit(batches, epochs=epochs, callbacks=callbacks, shuffle=False, verbose=0)


def predict(network, encode, texts):
    """Predict in batches of texts of like length, which spares the most padding."""
    order = np.argsort(list(map(len, texts)))
    batches = tf.data.Dataset.from_tensor_slices([texts[row] for row in order])
    scores = network.predict(batches.batch(ROWS_TO_PREDICT).map(encode).prefetch(2), verbose=0)
    return scores[np.argsort(order)].argmax(axis=1)

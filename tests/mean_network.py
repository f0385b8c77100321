"""A user's network for the experiments' tests, which also name this file on the command line."""

import keras


def mean_of_words(vocabulary_size, num_classes, **settings):
    ids = keras.Input((None,), dtype="int32")
    vectors = keras.layers.Embedding(vocabulary_size, 8, mask_zero=True)(ids)
    mean = keras.layers.GlobalAveragePooling1D()(vectors)
    return keras.Model(ids, keras.layers.Dense(num_classes, "softmax")(mean))

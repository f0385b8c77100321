"""A user's network for the experiments' tests, which also name this file on the command line."""

import keras


def mean_of_words(num_classes, embedding_matrix, **settings):
    ids = keras.Input((None,), dtype="int32")
    vectors = keras.layers.Embedding(*embedding_matrix.shape, mask_zero=True)(ids)
    mean = keras.layers.GlobalAveragePooling1D()(vectors)
    return keras.Model(ids, keras.layers.Dense(num_classes, "softmax")(mean))

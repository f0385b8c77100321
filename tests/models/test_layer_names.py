from functools import partial

import keras
import numpy as np
import pytest
from keras import layers

from crepe_kim import build_crepe, build_kim_cnn
from crepe_kim.models.crepe import build_residual_crepe

SMALL = {"filters": 2, "dense_units": 2}
BUILDERS = {
    "kim": partial(build_kim_cnn, embedding_matrix=np.ones((5, 2), "f"), filters=2),
    "crepe": partial(build_crepe, frame_length=30, pool_size=1, **SMALL),
    "residual": partial(build_residual_crepe, **SMALL),
}


@pytest.mark.parametrize("name", BUILDERS)
def test_unnamed_layers_can_be_added_to_a_stock_network_in_a_fresh_session(name):
    keras.backend.clear_session(free_memory=False)
    stock = BUILDERS[name](num_classes=3)
    x = stock.get_layer("logits").input
    for _ in range(9):  # as far as Keras's own dropout_8 and dense_8
        x = layers.Dense(2)(layers.Dropout(0.2)(layers.Flatten()(x)))
    assert keras.Model(stock.input, x).output_shape == (None, 2)

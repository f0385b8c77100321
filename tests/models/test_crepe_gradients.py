import numpy as np
import pytest
import tensorflow as tf

from crepe_kim.models.fast.crepe import convolve_columns


@pytest.mark.parametrize("width", [3, 7])
@pytest.mark.parametrize("density", [0.0, 0.03, 0.5])  # the sparse route twice, then the dense
def test_both_routes_give_the_stock_gradients(width, density):
    rng = np.random.default_rng(0)
    columns, kernel = (tf.constant(rng.normal(size=size)) for size in [(90, 5), (width, 5, 32)])
    upstream = tf.constant(rng.normal(size=(90, 32)) * (rng.random((90, 32)) < density))

    def stock(columns, kernel):
        return tf.nn.conv1d(tf.pad(columns, [[0, width - 1], [0, 0]])[None], kernel, 1, "VALID")[0]

    def gradients(convolve):
        with tf.GradientTape() as tape:
            tape.watch([columns, kernel])
            scores = convolve(columns, kernel)
        return tape.gradient(scores, [columns, kernel], upstream)

    for ours, expected in zip(gradients(convolve_columns), gradients(stock), strict=True):
        np.testing.assert_allclose(ours, expected, atol=1e-12)

import keras
import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose

from crepe_kim import SGD, Adadelta, Adam, WarmupLinearDecay, halving
from crepe_kim.training.cnn.compiling import make_optimizer
from crepe_kim.training.settings import KimSettings

stock = keras.optimizers
PAIRS = {
    "adadelta": lambda: (Adadelta(), stock.Adadelta(1.0, rho=0.95, epsilon=1e-6)),
    "sgd": lambda: (
        SGD(halving(0.01, 5), weight_decay=0.1),
        stock.SGD(halving(0.01, 5), momentum=0.9, weight_decay=0.1),
    ),
    "adam": lambda: (Adam(0.01), stock.Adam(0.01)),
    "adamw": lambda: (Adam(0.01, weight_decay=0.1), stock.AdamW(0.01, weight_decay=0.1)),
}


@pytest.mark.parametrize("sparse", [False, True])
@pytest.mark.parametrize("name", PAIRS)
def test_updates_equal_keras_dense_update_also_with_repeated_ids(name, sparse):
    rng = np.random.default_rng(0)
    start = rng.normal(size=(12, 3)).astype(np.float32)
    ours, reference = PAIRS[name]()
    table, expected = keras.Variable(start), keras.Variable(start)
    for _ in range(20):
        ids = rng.integers(0, 12, 3)[[0, 0, 1, 2, 0]]  # most rows sit out most steps
        values = tf.constant(rng.normal(size=(5, 3)), tf.float32)
        slices = tf.IndexedSlices(values, tf.constant(ids), tf.constant([12, 3]))
        ours.apply([slices if sparse else tf.convert_to_tensor(slices)], [table])
        reference.apply([tf.convert_to_tensor(slices)], [expected])
    assert np.abs(expected.numpy() - start).max() > 0.01
    assert_allclose(table.numpy(), expected.numpy(), atol=3e-6)


def test_optimizers_come_back_from_their_configs():
    for optimizer in (Adadelta(0.5, rho=0.8), SGD(momentum=0.3), Adam(beta_2=0.5, weight_decay=1)):
        config = optimizer.get_config()
        assert type(optimizer).from_config(config).get_config() == config


def rates(schedule, steps):
    return [float(schedule(step)) for step in steps]


def test_halving():
    found = rates(halving(0.01), [0, 14_999, 15_000, 49_999])
    assert found == pytest.approx([0.01, 0.01, 0.005, 0.00125])


def test_warm_up_and_linear_decay():
    schedule = WarmupLinearDecay.from_config(WarmupLinearDecay(4.0, 6, 2).get_config())
    assert rates(schedule, range(8)) == [2, 4, 4, 3, 2, 1, 0, 0]
    assert rates(WarmupLinearDecay(4.0, 4), range(4)) == [4, 3, 2, 1]


@pytest.mark.parametrize(
    ("name", "kind", "first", "later", "decay"),
    [
        ("adadelta", Adadelta, 1.0, 1.0, None),
        ("sgd", SGD, 0.01, 0.005, None),
        ("adam", Adam, 0.004, 0.004 * 0.45, None),
        ("adamw", Adam, 0.001 / 4_000, 0.0005, 0.01),
    ],
)
def test_each_optimizers_usual_recipe(name, kind, first, later, decay):
    optimizer = make_optimizer(KimSettings(optimizer=name), total_steps=40_000)
    assert (type(optimizer), optimizer.weight_decay) == (kind, decay)
    assert float(optimizer.learning_rate) == pytest.approx(first)
    optimizer.iterations.assign(22_000)
    assert float(optimizer.learning_rate) == pytest.approx(later)


@pytest.mark.parametrize(
    "make", [Adadelta, lambda: SGD(halving(0.1, 2)), lambda: Adam(WarmupLinearDecay(0.1, 9, 2))]
)
def test_training_goes_on_from_a_keras_checkpoint_as_if_unbroken(make, tmp_path):
    layers = keras.layers.Embedding(5, 2), keras.layers.Flatten(), keras.layers.Dense(1)
    model = keras.Sequential([keras.Input((2,), dtype="int32"), *layers])
    model.compile(make(), "mse")
    rows, options = (np.array([[0, 1], [1, 4]]), np.array([1.0, -1.0])), {"epochs": 2, "verbose": 0}
    model.fit(*rows, callbacks=[keras.callbacks.ModelCheckpoint(tmp_path / "at.keras")], **options)
    loaded = keras.models.load_model(tmp_path / "at.keras")
    for either in model, loaded:
        either.fit(*rows, **options)
    assert (type(loaded.optimizer), int(loaded.optimizer.iterations)) == (type(model.optimizer), 4)
    for found, expected in zip(loaded.get_weights(), model.get_weights(), strict=True):
        assert_allclose(found, expected, atol=1e-6)

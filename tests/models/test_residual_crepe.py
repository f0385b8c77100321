import keras
import numpy as np
import onnxruntime
import pytest
import tensorflow as tf
import tf2onnx
from numpy.testing import assert_allclose, assert_array_equal

from crepe_kim.models.crepe import build_residual_crepe
from crepe_kim.models.heads import scores_of
from crepe_kim.runtime.parts import PartDescription
from crepe_kim.runtime.residual import ResidualNetwork
from crepe_kim.runtime.tokens import Batch
from crepe_kim.text.characters import ByteEncoder

TEXTS = ["", " ", "房间很大", "привет 🙂", *("the quick brown fox"[:n] for n in range(1, 20))]


def ids_of(texts):
    rows = [[byte + 1 for byte in text.encode()] or [0] for text in texts]
    return keras.utils.pad_sequences(rows, padding="post")


@pytest.fixture(scope="module", params=[{}, {"pool_size": 2, "dense_units": 12}], ids=str)
def model(request):
    """Gives scores. Its biases are not zero, or padding would stay zero without any mask."""
    model = scores_of(build_residual_crepe(3, filters=8, **request.param))
    rng = np.random.default_rng(0)
    model.set_weights([rng.normal(0, 0.2, weight.shape) for weight in model.weights])
    return model


def test_a_text_scores_the_same_alone_and_padded_in_a_batch(model):
    score = tf.function(model, input_signature=[tf.TensorSpec([None, None], tf.int32)])
    alone = np.concatenate([score(ids_of([text])) for text in TEXTS])
    assert len(np.unique(alone, axis=0)) == len(TEXTS)
    assert_allclose(score(np.pad(ids_of(TEXTS), [(0, 0), (0, 31)])), alone, atol=1e-5)


def test_numpy_gives_the_scores_of_keras(model):
    arrays = {weight.path: weight.numpy() for weight in model.weights}
    encoder = ByteEncoder(frame_length=1_000, normalized=True).get_config()
    config = {"pool_sizes": model.get_layer("pool_1").pool_size * 2 + (1,) * 4, "encoder": encoder}
    long = "0123456" * 200
    network = ResidualNetwork(PartDescription("residual", encoder["steps"], config, arrays), 3)
    scores, is_known = network.scores(Batch([*TEXTS, "CAT", long]))
    assert_allclose(scores, model(ids_of([*TEXTS, "cat", long[-1_000:]])), atol=1e-4)
    assert np.flatnonzero(~is_known).tolist() == [0, 1]


def test_it_loads_without_custom_objects_and_converts_to_onnx(model, tmp_path):
    model.save(tmp_path / "model.keras")
    loaded = keras.saving.load_model(tmp_path / "model.keras")
    assert all(type(step).__module__.startswith("keras.") for step in loaded.operations)
    signature = [tf.TensorSpec([None, None], tf.int32, name="ids")]
    graph, _ = tf2onnx.convert.from_function(tf.function(loaded), signature, opset=17)
    session = onnxruntime.InferenceSession(graph.SerializeToString())
    for ids in (ids_of(TEXTS), ids_of(["a"])):
        assert_allclose(session.run(None, {"ids": ids})[0], model(ids), atol=1e-5)


@pytest.mark.parametrize("dtype", ["float32", "mixed_bfloat16"])
def test_a_seed_fixes_the_weights_and_the_dropout(dtype):
    models = (build_residual_crepe(3, filters=8, dtype=dtype, seed=seed) for seed in (0, 0, 1))
    first, again, other = (model(ids_of(TEXTS), training=True).numpy() for model in models)
    assert first.dtype == np.float32
    assert_array_equal(first, again)
    assert not np.allclose(first, other)

import keras
import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose, assert_array_equal
from tiny import same_weights

from crepe_kim import Adadelta, InputError, build_crepe, build_kim_cnn

MATRIX = np.random.default_rng(0).normal(size=(10, 4)).astype(np.float32)


def small_kim(variant="non-static", **options):
    options = {"filters": 3, "initializer": "glorot", "seed": 0} | options
    return build_kim_cnn(2, MATRIX, variant, **options)


def small_crepe(**options):
    return build_crepe(2, frame_length=123, filters=2, dense_units=2, **options)


def step(model, optimizer):
    with tf.GradientTape() as tape:
        output = model(np.array([[1, 2, 2, 0], [3, 0, 0, 0]]))
        loss = keras.losses.sparse_categorical_crossentropy(np.array([0, 1]), output)
    optimizer.apply(tape.gradient(loss, model.trainable_weights), model.trainable_weights)


@pytest.mark.parametrize(
    ("variant", "channels", "trained", "frozen"),
    [
        ("rand", 1, 390_902, 0),
        ("static", 1, 360_902, 30_000),
        ("non-static", 1, 390_902, 0),
        ("multichannel", 2, 750_902, 30_000),
    ],
)
def test_kims_shapes_and_parameter_counts(variant, channels, trained, frozen):
    model = build_kim_cnn(2, np.ones((100, 300)), variant)
    for width in (3, 4, 5):
        kernel = model.get_layer(f"convolution_{width}").kernel
        assert kernel.shape == (width, 1, 300 * channels, 100)
    assert model.get_layer("features").output.shape == (None, 300)
    assert model.get_layer("dropout").rate == 0.5
    assert sum(np.prod(weight.shape) for weight in model.trainable_weights) == trained
    assert model.count_params() == trained + frozen


@pytest.mark.parametrize(("variant", "channels"), [("rand", 1), ("multichannel", 2)])
def test_kims_glorot_start_is_that_of_a_window_as_wide_as_the_vectors(variant, channels):
    model = build_kim_cnn(2, np.ones((9, 50)), variant, initializer="glorot", seed=0)
    expected = keras.initializers.GlorotUniform(0)((3, 50, channels, 100))
    kernel, _ = model.get_layer("convolution_3").get_weights()
    assert kernel.max() == pytest.approx(np.max(expected), rel=0.01)


def test_kims_start_is_the_papers():
    model = build_kim_cnn(2, MATRIX, seed=0)
    kernel, bias = model.get_layer("convolution_3").get_weights()
    assert (kernel.min(), kernel.max()) == pytest.approx((-0.01, 0.01), abs=2e-4)
    assert not any(map(np.any, [bias, *model.get_layer("logits").get_weights()]))
    assert_array_equal(model.get_layer("embedding").get_weights()[0], [np.zeros(4), *MATRIX[1:]])
    assert MATRIX[0].all()  # the caller's matrix is left alone


@pytest.mark.parametrize(
    ("options", "in_training", "in_prediction"),
    [({}, 1, 0.75), ({"inverted_dropout": True}, 4 / 3, 1)],
)
def test_kims_dropout_scales_at_prediction_and_keras_in_training(
    options, in_training, in_prediction
):
    model = small_kim(dropout=0.25, activation="sigmoid", filters=20, **options)
    ends = keras.Model(
        model.input, [model.get_layer("features").output, model.get_layer("logits").input]
    )

    def factors(training):
        before, after = ends(np.array([[1, 2]]), training=training)
        return np.unique((after / before).numpy().round(4))

    assert_allclose(factors(training=True), [0, in_training], atol=1e-4)
    assert_allclose(factors(training=False), [in_prediction], atol=1e-4)


@pytest.mark.parametrize(("mark_padding", "expected"), [(False, [21, 0]), (True, [21, 200])])
def test_kims_features_by_hand(mark_padding, expected):
    model = build_kim_cnn(
        2, np.array([[9.0], [1], [2]]), filter_widths=[2], filters=2, mark_padding=mark_padding
    )
    kernel = np.array([[[1, -1], [0, 100]], [[10, -1], [0, 100]]])  # [width, value or mark, filter]
    model.get_layer("convolution_2").kernel.assign(kernel[:, None, : 1 + mark_padding])
    features = keras.Model(model.input, model.get_layer("features").output)
    assert features(np.array([[1, 2]])).numpy().tolist() == [expected]


@pytest.mark.parametrize("mark_padding", [False, True])
def test_texts_shorter_than_the_widest_filter_get_an_answer_that_padding_leaves_alone(mark_padding):
    model = small_kim(mark_padding=mark_padding, activation="tanh")
    for ids in ([], [4], [1, 2, 3, 4, 5, 6]):
        alone = model(np.array([ids], np.int32))
        assert np.sum(alone) == pytest.approx(1)
        assert_allclose(model(np.array([ids + [0] * 9])), alone, atol=1e-6)


def test_the_pad_row_and_the_frozen_channel_never_train():
    model = small_kim("multichannel", activation="tanh")
    step(model, Adadelta())
    tuned, frozen = (
        model.get_layer(name).get_weights()[0] for name in ("embedding", "frozen_embedding")
    )
    assert not tuned[0].any()
    assert np.flatnonzero((tuned != frozen).any(axis=1)).tolist() == [1, 2, 3]
    assert_array_equal(frozen[1:], MATRIX[1:])


def test_the_norm_cap_is_three_for_each_class_and_binds_no_other_layer():
    model = small_kim(l2=0.5)
    kernel = model.get_layer("logits").kernel
    kernel.assign(np.tile([2.0, 0.5], (9, 1)))  # norms 6 and 1.5
    assert float(sum(model.losses)) == pytest.approx(0.5 * (36 + 2.25))
    step(model, Adadelta(0.0))
    assert_allclose(np.linalg.norm(kernel.numpy(), axis=0), [3, 1.5], rtol=1e-5)
    assert [weight.path for weight in model.weights if weight.constraint] == [kernel.path]


def test_crepe_small_is_the_papers():
    model = build_crepe(4, seed=0)
    names = ["pool_1", "pool_2", "convolution_3", "convolution_4", "convolution_5", "pool_6"]
    assert [model.get_layer(name).output.shape[1:] for name in names] == [
        (length, 256) for length in (336, 110, 108, 106, 104, 34)
    ]
    assert model.input_shape == (None, 1014, 68)
    assert [model.get_layer(f"dropout_{number}").rate for number in (7, 8)] == [0.5, 0.5]
    assert model.count_params() == 122_112 + 459_008 + 4 * 196_864 + 8_913_920 + 1_049_600 + 4_100
    for weight in model.get_weights()[:-1]:  # the biases too
        assert weight.std() == pytest.approx(0.05, rel=0.15)


def test_crepe_large_on_the_shortest_frame():
    model = build_crepe(4, "large", frame_length=123, seed=0)
    assert model.get_layer("pool_6").output.shape == (None, 1, 1024)
    assert model.count_params() == (
        488_448 + 7_341_056 + 4 * 3_146_752 + 2_099_200 + 4_196_352 + 8_196
    )
    assert model.get_layer("convolution_1").kernel.numpy().std() == pytest.approx(0.02, rel=0.01)


@pytest.mark.parametrize("build", [small_kim, small_crepe])
def test_a_seed_fixes_the_start(build):
    first, again, other, free, free_again = (
        build(seed=seed).get_weights() for seed in (0, 0, 1, None, None)
    )
    assert same_weights(first, again)
    assert not same_weights(first, other)
    assert not same_weights(free, free_again)


@pytest.mark.parametrize("dtype", ["mixed_float16", "mixed_bfloat16"])
def test_mixed_precision_keeps_weights_and_probabilities_in_float32(dtype):
    frames = np.eye(68, dtype=np.float32)[None, np.arange(123) % 68]
    kim_options = {"embedding_dropout": 0.2, "mark_padding": True}
    for build, options, x in [
        (small_kim, kim_options, np.array([[1, 2]])),
        (small_crepe, {}, frames),
    ]:
        mixed, full = (build(dtype=name, **options | {"seed": 0}) for name in (dtype, "float32"))
        assert mixed.get_layer("logits").output.dtype == dtype.removeprefix("mixed_")
        assert same_weights(mixed.get_weights(), full.get_weights())
        assert mixed(x).dtype == tf.float32
        assert_allclose(mixed(x), full(x), atol=0.02)


@pytest.mark.parametrize(
    ("build", "cause"),
    [
        (lambda: small_kim("dynamic"), "choose from"),
        (lambda: small_kim(filter_widths=[3, 3]), "distinct widths"),
        (lambda: small_kim(filter_widths=[]), "distinct widths"),
        (lambda: build_crepe(2, "huge"), "choose from"),
        (lambda: build_crepe(2, frame_length=122), "at least 123"),
    ],
)
def test_mistakes(build, cause):
    with pytest.raises(InputError, match=cause):
        build()


def test_one_filter_width_and_widths_in_an_array():
    assert small_kim(filter_widths=[2])(np.array([[1]])).shape == (1, 2)
    assert small_kim(filter_widths=np.array([1, 2]))(np.array([[1]])).shape == (1, 2)

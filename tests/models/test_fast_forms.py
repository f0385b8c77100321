"""The fast forms compute what the plain models do."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from crepe_kim import SGD, Adadelta, Adam, build_crepe, build_kim_cnn
from crepe_kim.models.crepe import shortest_frame
from crepe_kim.models.fast.crepe import FastCrepe
from crepe_kim.models.fast.kim import MONOTONE_ACTIVATIONS, FastKim

CLASSES, WORDS, LETTERS = 3, 6, 4  # so few that words repeat and windows tie
UNSHRUNK = settings(phases=[Phase.generate])  # shrinking would build models for minutes
SEEDS = st.integers(0, 2**16)


def random_ids(rng, lengths, symbols, width, lowest=1):
    ids = rng.integers(lowest, symbols + 1, (len(lengths), width), dtype=np.int32)
    return ids * (np.arange(width) < np.array(lengths)[:, None])


def train(network, batches, optimizer):
    """Each step's probabilities and gradients, then the final weights. The start is put back."""
    start = [variable.numpy() for variable in network.variables]  # with dropout's seeds
    weights, record = network.trainable_weights, []
    for inputs in batches:
        with tf.GradientTape() as tape:
            probabilities = network(inputs, training=True)
            wanted = np.eye(CLASSES)[np.arange(len(inputs)) % CLASSES]
            loss = -tf.reduce_mean(tf.math.log(probabilities + 1e-3) * wanted) + sum(network.losses)
        gradients = tape.gradient(loss, weights)
        optimizer.apply(gradients, weights)
        record += [probabilities, *map(tf.convert_to_tensor, gradients)]
    record += [*weights, network(batches[0], training=False)]
    record = [tensor.numpy() for tensor in record]
    for variable, value in zip(network.variables, start, strict=True):
        variable.assign(value)
    return record


def assert_forms_agree(plain, batches, make_optimizer, tolerance):
    is_kim = plain.name == "kim_cnn"
    fast = (FastKim if is_kim else FastCrepe)(plain)
    inputs = batches if is_kim else [np.eye(LETTERS + 1)[ids][..., 1:] for ids in batches]
    logits = keras.Model(plain.input, plain.get_layer("logits").output)
    expected = [*train(plain, inputs, make_optimizer()), logits(inputs[0]).numpy()]
    record = [*train(fast, batches, make_optimizer()), fast.prediction_logits(batches[0]).numpy()]
    for found, wanted in zip(record, expected, strict=True):
        assert np.isfinite(wanted).all()
        assert np.abs(found - wanted).max() <= tolerance * max(np.abs(wanted).max(), 0.02)
    return expected


def random_kim(rng, *, tied=False, **options):
    plain = build_kim_cnn(CLASSES, np.ones((WORDS + 1, 3)), filters=4, seed=1, **options)
    for weight in plain.weights:  # the pad's row too, which must not matter
        values = rng.normal(0, 0.5, weight.shape)
        if tied and "logits" not in weight.path:
            # Quarters add up exactly, so different windows tie. Words always beat pads: in a tie
            # with pads alone, even the plain model's shares depend on the batch's padding.
            values = rng.integers(1, 3, weight.shape) / 4
            if values.ndim == 4:
                values[:, 3:] *= -1  # the pad's marker
        weight.assign(values)
    return plain


def random_crepe(rng, **options):
    plain = build_crepe(CLASSES, alphabet_size=LETTERS, filters=6, dense_units=16, **options)
    for weight in plain.weights:  # large enough for the text to reach the output
        weight.assign(rng.normal(0.02, 0.25, weight.shape))
    return plain


@settings(UNSHRUNK, max_examples=25)
@given(
    seed=SEEDS,
    lengths=st.lists(st.sampled_from([0, 1, 2, 5, 12]), min_size=1, max_size=5),
    options=st.fixed_dictionaries(
        {
            "variant": st.sampled_from(["rand", "static", "non-static", "multichannel"]),
            "filter_widths": st.lists(st.integers(1, 7), min_size=1, max_size=3, unique=True),
            "activation": st.sampled_from(MONOTONE_ACTIVATIONS),
            "embedding_dropout": st.sampled_from([0.0, 0.5]),
            "inverted_dropout": st.booleans(),
            "mark_padding": st.booleans(),
            "l2": st.sampled_from([0.0, 0.1]),
            "tied": st.booleans(),
        }
    ),
)
def test_kim_one_step_in_float32(seed, lengths, options):
    rng = np.random.default_rng(seed)
    ids = random_ids(rng, lengths, WORDS, max(*lengths, 1))
    assert_forms_agree(random_kim(rng, **options), [ids], Adadelta, 2e-5)


def test_kim_shares_a_gradient_between_different_words_that_tie():
    plain = build_kim_cnn(
        CLASSES, np.eye(4), filter_widths=[1], filters=1, dropout=0, initializer="glorot", seed=0
    )
    plain.get_layer("convolution_1").kernel.assign(np.ones((1, 1, 4, 1)))
    _, embedding, *_ = assert_forms_agree(plain, [np.array([[1, 2, 2]], np.int32)], Adadelta, 1e-6)
    assert embedding[1].all()
    assert_allclose(embedding[2], 2 * embedding[1])


@pytest.mark.parametrize(
    ("variant", "optimizer"), [("non-static", Adadelta), ("multichannel", Adam), ("static", SGD)]
)
def test_kim_many_steps_in_float64(variant, optimizer):
    rng = np.random.default_rng(0)
    plain = random_kim(
        rng, variant=variant, filter_widths=(1, 3), embedding_dropout=0.3, l2=0.01, dtype="float64"
    )
    batches = [random_ids(rng, rng.integers(0, 4, 3), WORDS, 4) for _ in range(15)]
    assert_forms_agree(plain, batches, optimizer, 1e-10)


@settings(UNSHRUNK, max_examples=10)
@given(
    seed=SEEDS,
    pool_size=st.integers(1, 4),
    spare=st.integers(0, 70),
    lengths=st.lists(st.sampled_from([0, 1, 7, 20, -1, -2, 999]), min_size=1, max_size=4),
    letters=st.sampled_from([1, LETTERS]),  # a run of one letter ties in every pool
    spaces=st.booleans(),
)
def test_crepe_one_step_in_float32(seed, pool_size, spare, lengths, letters, spaces):
    rng = np.random.default_rng(seed)
    limit = shortest_frame(pool_size) + spare
    plain = random_crepe(rng, frame_length=limit, pool_size=pool_size, seed=seed)
    lengths = [limit + 1 + length if length < 0 else length for length in lengths]
    ids = random_ids(rng, lengths, letters, limit, lowest=0 if spaces else 1)
    assert_forms_agree(plain, [ids], SGD, 2e-5)


@pytest.mark.parametrize(("size", "limit"), [("small", 1014), ("large", 123)])
def test_crepe_at_the_papers_sizes(size, limit):
    plain = build_crepe(CLASSES, size, alphabet_size=LETTERS, frame_length=limit, seed=0)
    ids = random_ids(np.random.default_rng(0), [0, 40, limit], LETTERS, limit, lowest=0)
    assert_forms_agree(plain, [ids], SGD, 2e-4)


def test_crepe_many_steps_in_float64():
    rng = np.random.default_rng(0)
    plain = random_crepe(rng, frame_length=160, dtype="float64", seed=0)
    batches = [random_ids(rng, rng.integers(0, 200, 3), LETTERS, 160, lowest=0) for _ in range(10)]
    _, first_kernel, *_ = assert_forms_agree(plain, batches, Adam, 1e-9)
    assert np.abs(first_kernel).max() > 1e-4


def test_both_engines_give_the_embedding_a_sparse_gradient():
    """Adadelta's bookkeeping relies on it when a run resumes under the other engine."""
    plain = random_kim(np.random.default_rng(0))
    for network in (plain, FastKim(plain)):
        with tf.GradientTape() as tape:
            first = keras.ops.sum(network(np.array([[1, 2]]))[:, 0])
        gradient = tape.gradient(first, plain.get_layer("embedding").trainable_weights)[0]
        assert isinstance(gradient, tf.IndexedSlices)


def test_crepe_predicts_texts_that_fill_the_frame():
    plain = random_crepe(np.random.default_rng(0), frame_length=30, pool_size=1)
    ids = random_ids(np.random.default_rng(0), [30], LETTERS, 30)
    logits = tf.function(FastCrepe(plain).prediction_logits, [tf.TensorSpec([None, 30], tf.int32)])
    expected = plain(np.eye(LETTERS + 1)[ids][..., 1:])
    assert_allclose(tf.nn.softmax(logits(ids)), expected, atol=1e-5)

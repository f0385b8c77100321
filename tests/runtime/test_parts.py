"""Each part, with random weights, beside the Keras model or the TensorFlow ops."""

import keras
import numpy as np
import pytest
import tensorflow as tf
import tiny

from crepe_kim import CharacterEncoder, Tokenizer, WordEncoder, build_crepe, build_kim_cnn
from crepe_kim.formats.graphs import NgramGraph
from crepe_kim.runtime import NeedsTensorFlow, crepe, kim, load, ngrams
from crepe_kim.runtime.kinds import KINDS
from crepe_kim.runtime.parts import PartDescription
from crepe_kim.runtime.tokens import Batch
from crepe_kim.text.strings import to_utf8
from crepe_kim.training.cnn import networks
from crepe_kim.training.cnn.part import Cnn
from crepe_kim.training.linear.ngrams import count_ngrams

TEXTS = [*tiny.rows(12)[0], *tiny.AWKWARD_TEXTS, "cafe\u0301 ca\xadt", "ab" * 70 + " x"]
CONTRAST = np.array([1.0, -0.25, -0.5])


@pytest.fixture
def check():
    def check(kind, model, encoder):
        rng = np.random.default_rng(0)
        model.set_weights([rng.normal(0, 0.4, weight.shape) for weight in model.weights])
        cnn = Cnn(networks.SPECS[kind], model, encoder, record={"architecture": {}})
        network = KINDS[kind].numpy_form(cnn.describe(), 3)

        expected = keras.Model(model.input, model.get_layer("logits").output)(encoder(TEXTS))
        scores, known = network.scores(Batch(TEXTS))
        alone = np.concatenate([network.scores(Batch([text]))[0] for text in TEXTS])
        for found in (scores, alone):
            np.testing.assert_allclose(found, expected, atol=1e-5 * np.abs(expected).max())
        assert (known == (encoder.ids(TEXTS).numpy() >= encoder.first_known_id).any(axis=1)).all()
        return network, scores

    return check


@pytest.mark.parametrize(
    ("network", "words"),
    [
        ({"variant": "multichannel", "mark_padding": True, "filter_widths": (3, 1, 4)}, {}),
        ({"inverted_dropout": True}, {"unknown_words": "vector", "max_length": 3}),
        ({"activation": "gelu", "filter_widths": (2,)}, {"max_length": 600}),
    ],
)
def test_kims_network(check, network, words, monkeypatch):
    monkeypatch.setattr(kim, "WINDOWS_AT_ONCE", 40)
    monkeypatch.setattr(kim, "WORDS_AT_ONCE", 3)
    monkeypatch.setattr(kim, "SUMS_FOR_THREADS", 1_000)
    monkeypatch.setattr(kim, "PRODUCTS_KEPT", 60)  # some words are common, and some rare
    encoder = WordEncoder([*tiny.FILLERS, "cat", "café"], Tokenizer("normalized"), **words)
    model = build_kim_cnn(3, np.zeros((encoder.num_ids, 5)), filters=4, **network)
    network, scores = check("kim", model, encoder)
    for text, row in zip(TEXTS, scores, strict=True):
        total = sum(term.weight for term in network.terms(Batch([text]), CONTRAST)[1])
        assert total == pytest.approx(row @ CONTRAST, abs=1e-4)


@pytest.mark.parametrize("name", kim.ACTIVATIONS)
def test_an_activations_maximum_is_at_an_end(name):
    x = np.linspace(-6, 6, 121, dtype=np.float32)
    expected = np.asarray(keras.activations.get(name)(x))
    np.testing.assert_allclose(kim.ACTIVATIONS[name](x), expected, atol=2e-6)
    assert (np.diff(expected).min() < -1e-4) == (name in kim.DIPPING)


@pytest.mark.parametrize(("frame_length", "pool_size"), [(30, 1), (200, 3)])
def test_crepe(check, frame_length, pool_size, monkeypatch):
    monkeypatch.setattr(crepe, "COLUMNS_AT_ONCE", 300)
    monkeypatch.setattr(crepe, "TEXTS_AT_ONCE", 15)
    encoder = CharacterEncoder("acdefghéп", frame_length=frame_length, normalized=pool_size > 1)
    sizes = {"frame_length": frame_length, "pool_size": pool_size, "filters": 6, "dense_units": 9}
    check("crepe", build_crepe(3, alphabet_size=9, **sizes), encoder)


def test_mixed_precision_is_left_to_tensorflow(tmp_path):
    tiny.untrained(tiny.kim(precision="mixed_bfloat16")).save(tmp_path)
    with pytest.raises(NeedsTensorFlow, match="mixed precision"):
        load(tmp_path)


def test_the_ngrams_score_as_in_training_and_in_the_saved_model(monkeypatch):
    monkeypatch.setattr(ngrams, "CHARACTERS_AT_ONCE", 100)
    monkeypatch.setattr(ngrams, "SLOTS_PER_KEY", 1)
    monkeypatch.setattr(ngrams, "MANY_KEYS", 100)  # some batches have many, and some few
    rules, rng = Tokenizer("normalized"), np.random.default_rng(0)
    keys = count_ngrams(TEXTS[3:], rules).keys
    kernel, idf = rng.normal(size=(len(keys), 3)).astype("f"), rng.random(len(keys), "f") + 1
    arrays = {"keys": keys, "idf": idf, "kernel": kernel, "bias": kernel[0]}
    part = ngrams.NgramPart(PartDescription("ngrams", rules.steps, {}, arrays), 3)
    expected = NgramGraph(part)(tf.constant(to_utf8(TEXTS)))[0].numpy()
    np.testing.assert_allclose(part.scores(Batch(TEXTS))[0], expected, atol=1e-5)
    features = count_ngrams(TEXTS, rules).features(keys, idf)
    np.testing.assert_allclose(features @ kernel + kernel[0], expected, atol=1e-5)

    for text, row in zip(TEXTS, expected, strict=True):
        _, terms = part.terms(Batch([text]), CONTRAST)
        assert sum(term.weight for term in terms) == pytest.approx(row @ CONTRAST, abs=1e-4)
    words, terms = part.terms(Batch(["zzzzz old horse"]), CONTRAST)
    assert words == ["zzzzz", "old", "horse"]
    assert {term.words for term in terms} >= {(), (1,), (2,), (1, 2)}
    _, terms = part.terms(Batch(["jjjjj horse"]), CONTRAST)
    assert {term.words for term in terms} == {(), (1,)}

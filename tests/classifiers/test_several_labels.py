"""A classifier of several labels, from its fit to every way of running it."""

import json
from dataclasses import replace
from functools import partial

import keras
import numpy as np
import onnxruntime
import pandas as pd
import pytest
import tensorflow as tf
import tiny
from scipy.special import expit

from crepe_kim import InputError, load, runtime

NAMES = ["fruit", "animal", "colour"]
NEW = ["my red cat", "the very old", "a fig", "one dog was blue melon", ""]
EXPECTED = [[0, 1, 1], [0, 0, 0], [1, 0, 0], [1, 1, 1], [0, 0, 0]]


def rows(count=160):
    rng = np.random.default_rng(0)
    flags = rng.random((count, 3)) < [0.5, 0.35, 0.2]
    cues = ([rng.choice(tiny.CUES[name]) for name in np.compress(row, NAMES)] for row in flags)
    texts = [" ".join([*rng.choice(tiny.FILLERS, rng.integers(1, 4)), *own]) for own in cues]
    return texts, pd.DataFrame(flags, columns=NAMES).astype(int)


TEXTS, FLAGS = rows()
TRAIN, HELD = (TEXTS[:120], FLAGS[:120]), (TEXTS[120:], FLAGS[120:])
make = partial(tiny.kim, ngrams=True, group_copies=False)  # the held-out rows have copies


@pytest.fixture(scope="module")
def tagger():
    return make().fit(*TRAIN, HELD)


@pytest.fixture(scope="module")
def uneven(tagger):
    """With thresholds that a half would not give, whatever the fit chose."""
    copy = type(tagger)()
    copy._hold(
        replace(
            tagger.trained_,
            task=replace(
                tagger.trained_.task,
                thresholds=(0, 1, 0.3),
                score_curve=(-0.5, 1, 2, 1.5, 0.8, 0.5),
            ),
        )
    )
    assert copy.predict(NEW).to_numpy().T.tolist() == [[1] * 5, [0] * 5, [1, 0, 0, 1, 0]]
    return copy


def test_it_learns_independent_labels(tagger):
    assert tagger.trained_.cnn.fast_form
    assert tagger.predict(NEW).to_dict("list") == pd.DataFrame(EXPECTED, columns=NAMES).to_dict(
        "list"
    )
    assert tagger.predict_proba(NEW).sum(axis=1).round().tolist() == [2, 0, 1, 3, 0]
    assert tagger.score(*HELD) == tagger.validation_.accuracy == 1


def test_score_reads_any_form_of_labels_as_evaluate_does(tagger):
    flags = pd.DataFrame(EXPECTED, columns=NAMES)
    assert tagger.score(NEW, flags[NAMES[::-1]]) == tagger.score(NEW, np.array(EXPECTED)) == 1
    lists = [{"animal", "colour"}, None, ["colour"], NAMES, []]  # the third is wrong
    with pytest.warns(UserWarning, match="Left out 1 row"):
        assert tagger.score(NEW, lists, sample_weight=[1, 9, 5, 1, 1]) == 3 / 8
    assert tagger.score(["a fig", "a cat"], ["fruit", "fruit"]) == 0.5


def test_an_explanation_adds_up_to_the_labels_score(tagger):
    found = tagger.explain("my red cat", "colour")
    assert max(found.words, key=lambda pair: pair[1])[0] == "red"
    assert found.bias + sum(weight for _, weight in found.words) == pytest.approx(found.score, 1e-4)
    assert found.score == pytest.approx(tagger.decision_function(["my red cat"])[0, 2])


def test_a_folder_keeps_the_thresholds_and_the_form(uneven, tmp_path):
    uneven.save(tmp_path / "model")
    pd.testing.assert_frame_equal(load(tmp_path / "model").predict(NEW), uneven.predict(NEW))
    light = runtime.load(tmp_path / "model")
    assert light.predict(NEW[:2]) == [["fruit", "colour"], ["fruit"]]
    np.testing.assert_allclose(light.predict_proba(NEW), uneven.predict_proba(NEW), atol=1e-5)


def test_a_saved_model_applies_the_thresholds(uneven, tmp_path):
    uneven.export(tmp_path)
    loaded = tf.saved_model.load(tmp_path)
    found = loaded.serve(tf.constant(NEW))
    np.testing.assert_allclose(found["probabilities"], uneven.predict_proba(NEW), atol=1e-5)
    assert np.array_equal(found["chosen"], uneven.predict(NEW))
    assert found["labels"][0].numpy().tolist() == [b"fruit", b"", b"colour"]


def test_the_cnn_alone_gets_the_threshold_given_and_nothing_of_the_blends(uneven, tmp_path):
    for none in None, 0:
        with pytest.raises(InputError, match=r"does not hold for the CNN alone.*--min-confidence"):
            uneven.export(tmp_path, format="onnx", cnn_only=True, min_confidence=none)
    uneven.export(tmp_path, format="onnx", cnn_only=True, min_confidence=0.2)
    assert json.loads((tmp_path / "thresholds.json").read_bytes()) == {"thresholds": [0.2] * 3}
    ids = uneven.encoder_(NEW).numpy()
    [found] = onnxruntime.InferenceSession(tmp_path / "model.onnx").run(None, {"ids": ids})
    expected = 1 / (1 + np.exp(-uneven.score_texts(NEW).parts["cnn"]))
    np.testing.assert_allclose(found, expected, atol=1e-5)


def test_a_run_is_not_resumed_with_other_labels(tmp_path):
    with pytest.raises(KeyboardInterrupt):
        make().fit(*TRAIN, HELD, [tiny.interrupt_in(2)], tmp_path)
    with pytest.raises(InputError, match="training rows"):
        make().fit(TRAIN[0], 1 - TRAIN[1], HELD, run_dir=tmp_path, resume=True)


@pytest.mark.parametrize("make", [tiny.kim, tiny.crepe])
def test_the_fast_engine_trains_as_the_plain_one_from_the_log_odds(make):
    classifier = make(
        epochs=1, dropout=0.0, optimizer="sgd", learning_rate=0.01, validation_fraction=0
    )
    bias = tiny.untrained(classifier, *HELD).model_.get_layer("logits").bias.numpy()
    np.testing.assert_allclose(expit(bias), HELD[1].mean(), atol=0.02)
    results = []
    for engine in "fast", "plain":
        classifier.set_params(engine=engine).fit(*HELD)
        results.append([classifier.history_["loss"], classifier.predict_proba(NEW)])
    for fast, plain in zip(*results, strict=True):
        np.testing.assert_allclose(fast, plain, atol=1e-4)


@pytest.mark.filterwarnings("ignore:The answers of")
def test_a_network_that_ends_in_a_softmax_gives_it_up():
    def bag(num_classes, embedding_matrix):
        layers = keras.layers
        words = layers.Embedding(*embedding_matrix.shape)
        end = layers.Dense(num_classes, activation="softmax")
        ids = keras.Input((None,), dtype="int32")
        return keras.Model(ids, end(layers.GlobalMaxPooling1D()(words(ids))))

    labels = [set(np.compress(row, NAMES).tolist()) for row in FLAGS.to_numpy()]
    classifier = tiny.kim(network=bag, checkpoint_monitor="val_macro_f1").fit(TEXTS, labels)
    assert classifier.predict(["red cat fig", "the old"]) == [set(NAMES), set()]

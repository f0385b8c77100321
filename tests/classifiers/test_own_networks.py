"""A researcher's own network. test_saved_model.py and test_onnx.py hold its exports' tests."""

import json
import logging
import pickle
import re
import runpy
import shutil
import warnings
import zipfile
from pathlib import Path

import keras
import numpy as np
import own_networks
import pytest
import tiny
from keras import layers
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

from crepe_kim import (
    DataWarning,
    InputError,
    build_crepe,
    build_kim_cnn,
    crepe_output,
    kim_output,
    load,
)

ROOT = Path(__file__).parents[2]
ROWS = TEXTS, LABELS = tiny.rows()
EQUAL_DROPOUTS = {"dropout": 0.3, "embedding_dropout": 0.3, "inverted_dropout": True}
each_network = pytest.mark.parametrize("name", tiny.OWN_NETWORKS)


def cnn_scores(classifier, texts):
    found = classifier.score_texts(texts)
    return found.parts.get("cnn", found.scores)


def ending_in(*last_layers):
    def build(num_classes, embedding_matrix):
        start = [keras.Input((None,), dtype="int32"), layers.Embedding(*embedding_matrix.shape)]
        return keras.Sequential([*start, layers.GlobalMaxPooling1D(), *last_layers])

    return build


@each_network
def test_it_learns_and_python_answers_with_its_own_layers(fitted_own, name):
    classifier = fitted_own(name)
    scores = cnn_scores(classifier, TEXTS)
    assert np.mean(classifier.classes_[scores.argmax(axis=1)] == LABELS) > 0.8

    texts = tiny.AWKWARD_TEXTS + TEXTS[:3]
    one_by_one = [classifier.model_(classifier.encoder_([text]))[0] for text in texts]
    assert_allclose(keras.ops.softmax(cnn_scores(classifier, texts)), one_by_one, atol=1e-5)


@pytest.mark.parametrize("name", ["average", "k_max"])
def test_its_pooling_is_not_the_stock_maximum(fitted_own, name):
    """A maximum is blind to a phrase that is repeated once more."""
    once = "my old cat " * 6 + "my old fig my old cat "
    texts = [once, once + "my old fig my old cat"]
    assert_allclose(*cnn_scores(fitted_own("deeper"), texts), atol=1e-6)
    assert np.ptp(cnn_scores(fitted_own(name), texts), axis=0).max() > 0.01


@pytest.mark.parametrize("name", ["deeper", "deeper_crepe", "DeeperKim"])
def test_an_added_layer_trains(fitted_own, name):
    trained = fitted_own(name)
    start = tiny.untrained(clone(trained)).model_.get_layer("hidden").kernel
    assert_array_equal(start, tiny.untrained(clone(trained)).model_.get_layer("hidden").kernel)
    assert np.abs(trained.model_.get_layer("hidden").kernel - start).max() > 0.02


@each_network
def test_the_loaded_model_agrees_and_needs_no_builder(fitted_own, name, tmp_path):
    classifier, texts = fitted_own(name), tiny.AWKWARD_TEXTS + TEXTS[:3]
    classifier.save(tmp_path / "model")
    loaded = load(tmp_path / "model")
    assert_array_equal(loaded.predict_proba(texts), classifier.predict_proba(texts))
    with pytest.raises(InputError, match=f"does not hold its builder.*{name}"):
        loaded.fit(*ROWS)
    loaded.save(tmp_path / "again")
    assert tiny.same_weights(
        load(tmp_path / "again").model_.get_weights(), classifier.model_.get_weights()
    )


def test_a_folder_that_a_subclass_saved_with_the_first_release_opens_whole(fitted_own, tmp_path):
    """Its manifest does not say that the network is not the stock one."""
    own = fitted_own("deeper")
    folder = shutil.copytree(ROOT / "tests/released/formats/1/kim-cnn", tmp_path / "model")
    with tiny.edited(folder, "classifier.json") as manifest:
        manifest["architecture"] = own.architecture_
        tiny.keras_model(own).save(folder / "model.keras")
        (folder / "encoder.json").write_text(json.dumps(own.encoder_.get_config()))
    expected = fitted_own("deeper").predict_proba(TEXTS)
    assert_array_equal(load(tmp_path / "model").predict_proba(TEXTS), expected)


def test_a_subclass_survives_pickling(fitted_own):
    again = pickle.loads(pickle.dumps(fitted_own("DeeperKim")))
    assert type(again) is own_networks.DeeperKim
    assert_array_equal(again.predict_proba(TEXTS), fitted_own("DeeperKim").predict_proba(TEXTS))


def readded(num_classes, embedding_matrix, after="features", **settings):
    stock = build_kim_cnn(num_classes, embedding_matrix, **settings)
    features = stock.get_layer(after).output
    return keras.Model(stock.input, kim_output(features, num_classes, **settings))


@pytest.mark.parametrize(
    "settings",
    [
        {"initializer": "paper", "l2": 0.1, "embedding_dropout": 0.0, "mark_padding": True},
        {"initializer": "glorot", "inverted_dropout": True, "activation": "leaky_relu"},
    ],
)
def test_a_builder_that_only_adds_kims_output_again_is_the_stock_network(settings):
    stock = tiny.untrained(tiny.kim(**settings))
    own = tiny.untrained(tiny.kim(network=readded, **settings))
    assert own.trained_.record.lacking == []
    assert tiny.same_weights(own.model_.get_weights(), stock.model_.get_weights())
    for name in "dropout", "logits":
        assert own.model_.get_layer(name).get_config() == stock.model_.get_layer(name).get_config()
    assert list(map(type, own.model_.layers)) == list(map(type, stock.model_.layers))


def test_a_builder_that_only_adds_crepes_output_again_is_the_stock_network():
    def readded_crepe(num_classes, **settings):
        stock = build_crepe(num_classes, **settings)
        features = stock.get_layer("dense_8").output
        return keras.Model(stock.input, crepe_output(features, num_classes, **settings))

    stock = tiny.untrained(tiny.crepe(size="large"))
    own = tiny.untrained(tiny.crepe(size="large", network=readded_crepe))
    assert own.trained_.record.lacking == []
    assert tiny.same_weights(own.model_.get_weights(), stock.model_.get_weights())
    seeds = [fitted.model_.get_layer("dropout_8").seed for fitted in (own, stock)]
    assert seeds[0] == seeds[1] != stock.model_.get_layer("dropout_7").seed


def without_dropout(num_classes, embedding_matrix, dropped, **settings):
    return build_kim_cnn(num_classes, embedding_matrix, **settings | {dropped: 0.0})


def test_kims_output_refuses_a_misspelled_setting():
    with pytest.raises(InputError, match="maxnorm"):
        kim_output(keras.Input((4,)), 2, maxnorm=1)


@pytest.mark.parametrize(
    ("classifier", "lacking"),
    [
        (
            tiny.kim(network=own_networks.deeper, initializer="paper", l2=0.1),
            "initializer, inverted_dropout, l2, max_norm",
        ),
        (
            tiny.kim(network=own_networks.average, activation="elu", max_norm=None),
            "activation, dropout, embedding_dropout, filter_widths, inverted_dropout",
        ),
        *(
            (tiny.kim(network=without_dropout, network__dropped=name, **EQUAL_DROPOUTS), name)
            for name in ("dropout", "embedding_dropout")
        ),
        (tiny.crepe(network=own_networks.deeper_crepe), "size"),  # its last layer's start
        (tiny.crepe(network=build_crepe, layout="residual"), "layout"),
        (
            tiny.crepe(network=own_networks.shallow_crepe, filters=None),
            "dense_units, dropout, pool_size, size",
        ),
    ],
)
def test_the_settings_that_a_network_does_not_carry_out_are_recorded(classifier, lacking):
    with pytest.warns(DataWarning, match=f"does not carry out these settings: {lacking}"):
        record = tiny.untrained(clone(classifier)).trained_.record
    assert ", ".join(record.lacking) == lacking


def nested_crepe(num_classes, **settings):
    stock = build_crepe(num_classes, **settings)
    frames = keras.Input(stock.input_shape[1:])
    return keras.Model(frames, stock(frames))


def dropped_before_flattening(num_classes, embedding_matrix, **settings):
    stock = build_kim_cnn(num_classes, embedding_matrix, **settings)
    features = layers.Reshape((1, -1))(stock.get_layer("features").output)
    kept = layers.Flatten()(layers.Dropout(settings["dropout"])(features))
    return keras.Model(stock.input, kim_output(kept, num_classes, **settings | {"dropout": 0.0}))


def test_a_setting_that_is_carried_out_in_another_form_is_not_reported():
    kim = tiny.kim(network=dropped_before_flattening, **EQUAL_DROPOUTS)
    for classifier in kim, tiny.crepe(network=nested_crepe):
        assert tiny.untrained(classifier).trained_.record.lacking == []


def test_a_builders_own_argument_is_a_setting():
    classifier = clone(tiny.kim(network=readded, network__after="dropout"))
    layer_types = [type(layer) for layer in tiny.untrained(classifier).model_.layers]
    assert layer_types.count(layers.Dropout) == 3  # on the vectors, and twice at the end
    for settings, cause in [
        ({"network__aftr": 1}, "no argument 'aftr' of its own; choose from after"),
        ({"network__filters": 1}, "drop network__"),
        ({"network": None}, "name one with --network"),
    ]:
        with pytest.raises(InputError, match=cause):
            clone(classifier).set_params(**settings).check_settings()


def test_the_fast_engine_is_declined_with_a_note(caplog):
    with caplog.at_level(logging.INFO, "crepe_kim"):
        classifier = tiny.untrained(tiny.kim(network=own_networks.deeper))
    assert "The fast engine does not know deeper" in caplog.text
    with pytest.raises(InputError, match="cannot serve this network"):
        classifier.set_params(engine="fast").fit(*ROWS)


def test_an_embedding_is_what_its_own_output_layer_reads(fitted_own):
    assert fitted_own("deeper").embed(TEXTS).shape == (len(TEXTS), 16)


def test_explain_gives_the_estimate(fitted_own):
    classifier = fitted_own("DeeperKim")
    explanation = classifier.explain("old horse", "animal")
    logs = np.log(classifier.predict_proba(["old horse", "old"]))
    score, without = logs[:, 0] - logs.mean(axis=1)
    assert not explanation.exact
    assert dict(explanation.words)["horse"] == pytest.approx(score - without, abs=1e-3)


def test_only_a_network_that_depends_on_padding_draws_a_warning():
    with pytest.warns(DataWarning, match="k_max depend on how far a text is padded"):
        tiny.kim(network=own_networks.k_max, epochs=1, validation_fraction=0).fit(*ROWS)
    with warnings.catch_warnings():
        warnings.filterwarnings("error", ".*padded")
        tiny.kim(network=own_networks.deeper, epochs=1, validation_fraction=0).fit(*ROWS)


EDITABLE = """
import keras
WIDTH = 1
def pool(maps):
    return keras.ops.max(maps, 1) * WIDTH
class Pool(keras.layers.Layer):
    def call(self, maps):
        return pool(maps)
def unrelated():
    return "first"
def build(num_classes, embedding_matrix):
    ids = keras.Input((None,), dtype="int32")
    words = keras.layers.Embedding(*embedding_matrix.shape)(ids)
    return keras.Model(ids, keras.layers.Dense(num_classes)(Pool()(words)))
"""


def test_an_edit_to_anything_that_the_network_uses_changes_its_checksum(tmp_path):
    def checksum(old, new):
        path = tmp_path / f"{new}.py"
        path.write_text(EDITABLE.replace(old, new))
        return tiny.kim(network=f"{path}:build").checksums()["network"]

    same, *edited = (
        checksum(*edit) for edit in [("first", "other"), ("max", "mean"), ("= 1", "= 2")]
    )
    assert checksum("first", "first") == same
    assert len({same, *edited}) == 3
    with pytest.raises(InputError, match="line 3: NameError"):
        checksum("= 1", "= absent")


def test_a_mean_over_no_words_draws_a_warning():
    def masked_mean(num_classes, embedding_matrix):
        words = layers.Embedding(*embedding_matrix.shape, mask_zero=True)
        mean, output = layers.GlobalAveragePooling1D(), layers.Dense(num_classes)
        return keras.Sequential([keras.Input((None,), dtype="int32"), words, mean, output])

    with pytest.warns(DataWarning, match="NaN for a text with no known word"):
        tiny.kim(network=masked_mean, epochs=1, validation_fraction=0).fit(*ROWS)


def test_a_run_resumes_exactly_and_only_with_the_same_network(tmp_path):
    source = "\n".join(
        [
            "import keras, crepe_kim",
            "def build(*arguments, **settings):",
            "    stock = crepe_kim.build_kim_cnn(*arguments, **settings)",
            "    x = keras.layers.BatchNormalization()(stock.get_layer('features').output)",
            "    x = keras.layers.Dropout(0.25)(x)",
            "    return keras.Model(stock.input, keras.layers.Dense(arguments[0])(x))",
        ]
    )
    (tmp_path / "mine.py").write_text(source)
    classifier = tiny.kim(network=f"{tmp_path / 'mine.py'}:build", epochs=3, validation_fraction=0)
    with pytest.raises(KeyboardInterrupt):
        classifier.fit(*ROWS, callbacks=[tiny.interrupt_in(3)], run_dir=tmp_path / "run")
    resumed = clone(classifier).fit(*ROWS, run_dir=tmp_path / "run", resume=True)
    assert tiny.same_weights(
        resumed.model_.get_weights(), classifier.fit(*ROWS).model_.get_weights()
    )

    (tmp_path / "mine.py").write_text(source.replace("0.25", "0.5"))
    with pytest.raises(InputError, match="other network;"):
        classifier.fit(*ROWS, run_dir=tmp_path / "run", resume=True)


@pytest.mark.parametrize(
    "end",
    [
        lambda: [layers.Dense(3)],
        lambda: [layers.Dense(3, "softmax", name="probabilities")],
        lambda: [layers.Dense(3), layers.Activation("softmax")],
        lambda: [keras.Sequential([layers.Dense(3), layers.Softmax()])],
    ],
    ids=["scores", "dense softmax", "activation", "nested"],
)
def test_the_softmax_is_applied_once_however_the_network_ends(end, tmp_path):
    classifier = tiny.untrained(tiny.kim(network=ending_in(*end())))
    table, kernel, bias = classifier.model_.get_weights()
    classifier.model_.set_weights([20 * table, kernel, bias])
    expected = keras.ops.softmax(20 * table[classifier.encoder_(TEXTS)].max(axis=1) @ kernel + bias)
    classifier.save(tmp_path / "model")
    assert_allclose(load(tmp_path / "model").predict_proba(TEXTS), expected, atol=1e-5)


@pytest.mark.parametrize(
    ("network", "cause"),
    [
        ("absent.py:build", "names no Python file"),
        (own_networks.__file__, "names no function"),
        (f"{own_networks.__file__}:absent", "has no function 'absent'"),
        (lambda num_classes: None, r"must take \(num_classes, embedding_matrix"),
        (lambda *_, **__: None, "gave a NoneType"),
        (lambda *given: ending_in(layers.Dense(7))(*given), r"shape \(None, 3\), not \(None, 7\)"),
        (lambda *given: ending_in(layers.Dense(3), layers.ReLU())(*given), "must end in a Dense"),
    ],
)
def test_a_wrong_builder_gets_one_line(network, cause):
    with pytest.raises(InputError, match=cause):
        tiny.kim(network=network).fit(*ROWS)


def test_a_builder_and_a_subclass_together_are_refused():
    with pytest.raises(InputError, match="keep one"):
        own_networks.DeeperKim(network=own_networks.average).fit(*ROWS)


class Unregistered(layers.Layer):
    def call(self, x):
        return 2 * x


def test_an_unregistered_layer_is_named_with_what_to_import(tmp_path):
    classifier = tiny.untrained(tiny.kim(network=ending_in(Unregistered(), layers.Dense(3))))
    classifier.save(tmp_path / "model")
    advice = f"needs Unregistered; first import {re.escape(__name__)}.*register_keras_serializable"
    with pytest.raises(InputError, match=advice):
        load(tmp_path / "model")
    classifier.network = None  # the builder is a closure, which cannot be pickled
    again = pickle.loads(pickle.dumps(classifier))
    assert_array_equal(again.predict_proba(TEXTS), classifier.predict_proba(TEXTS))


def test_a_lambda_layer_is_warned_of_before_training_and_not_saved(tmp_path):
    network = ending_in(layers.Lambda(lambda x: 2 * x), layers.Dense(3))
    with pytest.warns(DataWarning, match="cannot be saved. It holds a Lambda"):
        classifier = tiny.untrained(tiny.kim(network=network))
    with pytest.raises(InputError, match="cannot be saved"):
        classifier.save(tmp_path / "model")
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("layer", "cause"),
    [
        ({"module": "beside", "class_name": "Mine", "registered_name": "Mine"}, "first import"),
        ({"module": "keras.layers", "class_name": "Lambda"}, "could run any code"),
        ({"module": "keras.layers", "class_name": "TFSMLayer"}, "could run any code"),
        ({"module": "keras.models", "class_name": "load_model"}, "could run any code"),
    ],
)
def test_load_runs_no_code_that_a_folder_names(fitted_own, layer, cause, tmp_path, monkeypatch):
    (tmp_path / "beside.py").write_text(f"open({str(tmp_path / 'imported')!r}, 'w').close()")
    monkeypatch.syspath_prepend(tmp_path)
    fitted_own("average").save(folder := tmp_path / "model")
    with tiny.edited(folder):
        with zipfile.ZipFile(folder / "model.keras") as archive:
            members = {name: archive.read(name) for name in archive.namelist()}
        config = json.loads(members["config.json"])
        config["config"]["layers"][3] |= layer
        with zipfile.ZipFile(folder / "model.keras", "w") as archive:
            for name, contents in (members | {"config.json": json.dumps(config)}).items():
                archive.writestr(name, contents)
    with pytest.raises(InputError, match=cause):
        load(folder)
    assert not (tmp_path / "imported").exists()


def test_the_manuals_example_runs(tmp_path, monkeypatch):
    page = (ROOT / "docs/own-networks.md").read_text("utf-8")
    builders, *programs = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    (tmp_path / "data").mkdir()
    shutil.copy(ROOT / "data/example.csv", tmp_path / "data")
    (tmp_path / "my_networks.py").write_text(builders)
    (tmp_path / "program.py").write_text("\n".join(programs))
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    with warnings.catch_warnings(action="error", category=DataWarning):
        warnings.filterwarnings("ignore", "After two epochs")
        names = runpy.run_path("program.py")
    assert names["loaded"].model_.get_layer("hidden").units == 64
    assert names["loaded"].validation_.accuracy > 0.4
    pooled = clone(names["deeper"]).set_params(network="my_networks.py:average_pooling")
    assert pooled.fit(names["data"].texts, names["data"].labels).validation_.accuracy > 0.4

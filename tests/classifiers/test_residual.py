"""Crepe's default layout, through the public interface."""

import json
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import own_networks
import pytest
import tensorflow as tf
import tiny
import tiny_teacher
from numpy.testing import assert_allclose
from onnx_client import run_onnx

import crepe_kim
from crepe_kim import CrepeClassifier, DataWarning, InputError, runtime

CUES = {"animal": "猫", "colour": "синий", "fruit": "🍈"}
FRAME = 40


def rows(count=60, seed=0):
    rng, labels = np.random.default_rng(seed), [*CUES] * (count // 3)
    fillers = ("".join(rng.choice(list("这是我的一个很老新在那里"), 4)) for _ in labels)
    return [f"{start} {CUES[x]}" for start, x in zip(fillers, labels, strict=True)], labels


TEXTS = ["", " ", "猫", "СИНИЙ 🙂 é", "jo@mail.org\x00", "猫" * 99 + "é🍈" * 19, *rows(3, 1)[0]]


def small(**overrides):
    settings = {"filters": 16, "frame_length": FRAME, "batch_size": 8, "epochs": 10}
    return CrepeClassifier(**settings | {"learning_rate": 0.01} | overrides)


@pytest.fixture(scope="module")
def model():
    return small().fit(*rows())


def test_it_learns_any_script_and_explains_by_the_telling_word(model):
    assert model.score(*rows(30, seed=1)) == 1
    explanation = model.explain("这是我的 синий")
    assert (explanation.label, explanation.phrases[0].text) == ("colour", "синий")


def test_a_text_gets_one_answer_alone_in_a_batch_and_from_the_runtime(model, tmp_path):
    model.save(tmp_path / "model")
    expected = model.predict_proba(TEXTS)
    layers = crepe_kim.load(tmp_path / "model").set_params(engine="plain")
    for way in model, layers, runtime.load(tmp_path / "model"):
        assert_allclose(way.predict_proba(TEXTS), expected, atol=1e-5)
        assert_allclose([way.predict_proba([text])[0] for text in TEXTS], expected, atol=1e-5)
        assert way.score_texts(TEXTS).known.tolist() == [bool(text.strip()) for text in TEXTS]
    assert_allclose(model.predict_proba([TEXTS[5][-FRAME:]])[0], expected[5], atol=1e-5)


def from_saved_model(model, folder, texts):
    model.export(folder)
    loaded = tf.saved_model.load(folder)
    return loaded.signatures["serving_default"](text=tf.constant(texts))["probabilities"]


def from_onnx(model, folder, texts):
    model.export(folder, format="onnx")
    return run_onnx(folder, texts)


def from_wheel(model, folder, texts, **options):
    model.export(folder, format="wheel", name="tickets", **options)
    with zipfile.ZipFile(next(folder.glob("*.whl"))) as wheel:
        wheel.extractall(folder)
    program = f"import tickets; print(tickets.load().predict_proba({texts!a}).tolist())"
    return json.loads(subprocess.check_output([sys.executable, "-c", program], cwd=folder))


@pytest.mark.parametrize("answers", [from_saved_model, from_onnx, from_wheel])
def test_an_export_gives_the_classifiers_answers(model, answers, tmp_path):
    assert_allclose(answers(model, tmp_path, TEXTS), model.predict_proba(TEXTS), atol=1e-5)


def test_a_shrunken_wheel_gives_nearly_the_same(tmp_path):
    model = small(filters=48, epochs=3).fit(*rows())
    with pytest.warns(DataWarning, match="weights are rounded"):
        found = from_wheel(model, tmp_path, TEXTS, max_size=0.2)
    assert_allclose(found, model.predict_proba(TEXTS), atol=0.03)


def test_several_labels_and_a_threshold(tmp_path):
    texts, labels = rows(90)
    texts += [f"{text} 猫" for text in texts[1::3]]
    lists = [[label] for label in labels] + [["animal", "colour"]] * 30
    small(min_confidence=0.6).fit(texts, lists).save(tmp_path / "model")
    for load in crepe_kim.load, runtime.load:
        found = load(tmp_path / "model").predict(["那里很新 синий 猫", "那里很新 🍈", ""])
        assert list(found) == [["animal", "colour"], ["fruit"], []]


def test_a_target_accuracy_and_a_teacher():
    teacher, pile = tiny_teacher.Encoder(tiny.CUES.values()), tiny.rows(150, seed=1)[0]
    classifier = small(teacher=teacher, target_accuracy=0.6, validation_fraction=0.4)
    classifier.fit(*tiny.rows(60), unlabelled=pile)
    assert classifier.trained_.record.rows["unlabelled"] > 60
    assert classifier.trained_.record.threshold["min_confidence"] > 0
    found = classifier.score_texts(["our horse", "my green", "a melon", ""])
    assert list(found.labels) == [*tiny.CUES, None]


def test_a_search_of_the_default_space(tmp_path):
    result = crepe_kim.tune(small(epochs=1), *rows(), out=tmp_path, tuner="random", max_trials=2)
    assert [trial.score is not None for trial in result.trials] == [True, True]
    assert crepe_kim.load(tmp_path).architecture_["layout"] == "residual"


def test_dense_units_add_hidden_layers(model, tmp_path):
    deeper = tiny.untrained(small(dense_units=5), *rows())
    assert (model.embed(TEXTS).shape[1], deeper.embed(TEXTS).shape[1]) == (3 * 16, 5)
    deeper.save(tmp_path / "model")
    found = runtime.load(tmp_path / "model").predict_proba(TEXTS)
    assert_allclose(found, deeper.model_(deeper.encoder_(TEXTS)), atol=1e-5)


def test_an_alphabet_blanks_other_characters_alike_everywhere(tmp_path):
    alphabet = "^a-z]\\猫"
    classifier = tiny.untrained(small(alphabet=alphabet), ["a", "z", "-", "]"], [0, 1] * 2)
    texts, read = [alphabet, "AbZ[é🙂\n猫", "m"], [alphabet, "a z    猫", " "]
    ids = classifier.encoder_(texts).numpy()
    assert [bytes((row[row > 0] - 1).tolist()).decode() for row in ids] == read
    classifier.save(tmp_path / "model")
    expected = classifier.model_(ids)
    assert_allclose(runtime.load(tmp_path / "model").predict_proba(texts), expected, atol=1e-5)
    assert_allclose(from_onnx(classifier, tmp_path / "onnx", texts), expected, atol=1e-5)


def test_the_papers_layout_refuses_chinese():
    with pytest.raises(InputError, match=r"alphabet lacks 100% .* residual layout"):
        CrepeClassifier(layout="paper").fit(*rows())


class Overridden(CrepeClassifier):
    @staticmethod
    def build_network(architecture, **start):
        stock = CrepeClassifier.build_network(architecture, **start)
        return own_networks.with_hidden_layer(stock, "dropout_8")


@pytest.mark.parametrize(
    ("kind", "network"), [(CrepeClassifier, own_networks.deeper_crepe), (Overridden, None)]
)
def test_a_users_network_reads_the_papers_frames(kind, network, tmp_path):
    classifier = kind(network=network, filters=4, dense_units=4, epochs=1).fit(*tiny.rows())
    classifier.save(tmp_path / "model")
    loaded = crepe_kim.load(tmp_path / "model")
    assert loaded.encoder_(["cat"]).shape[1:] == loaded.model_.input_shape[1:] == (1014, 68)
    assert_allclose(loaded.predict_proba(TEXTS), classifier.predict_proba(TEXTS), atol=1e-5)


@pytest.mark.parametrize("version", [1, 2])
def test_a_released_folder_has_the_papers_layout(version):
    folder = Path(__file__).parents[1] / f"released/formats/{version}/crepe"
    assert crepe_kim.load(folder).layout == "paper"

"""Every kind of export, in one process without crepe_kim, through both of TensorFlow's loaders.

TensorFlow Serving loads a model into a session, as `saved_model.loader.load` does.
"""

import json
import subprocess
import sys
import unicodedata
from pathlib import Path

import numpy as np
import pytest
import tiny
from numpy.testing import assert_allclose
from scipy.special import softmax

import crepe_kim
from crepe_kim.text.strings import to_utf8

RELEASED = Path(__file__).parents[1] / "released/formats/1"
COMPOSED = "my crème brûlée"
SPELLINGS = [COMPOSED, unicodedata.normalize("NFD", COMPOSED), "my crè\xadme brû\xadlée"]
TEXTS = [*SPELLINGS, "my", *tiny.AWKWARD_TEXTS]
STOCK = [
    "kim",
    "crepe",
    "default",
    "accents kim",
    "accents crepe",
    "released kim",
    "released crepe",
]

WITHOUT_CREPE_KIM = """
import json, os, pathlib, sys
sys.modules["crepe_kim"] = None
os.environ["TF_ENABLE_ONEDNN_OPTS"] = "1"  # as on most servers, whatever this processor is
import keras, numpy as np, tensorflow as tf

root, answers = pathlib.Path(sys.argv[1]), {}
texts = json.loads((root / "texts.json").read_bytes())

def plain(outputs):
    arrays = {name: np.asarray(values) for name, values in outputs.items()}
    return {key: (a.astype(str) if a.dtype == object else a).tolist() for key, a in arrays.items()}

for folder in (root / "exports").iterdir():
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        loaded = tf.compat.v1.saved_model.loader.load(session, ["serve"], str(folder))
        signature = loaded.signature_def["serving_default"]
        outputs = {name: tensor.name for name, tensor in signature.outputs.items()}
        def ask(texts):
            return session.run(outputs, {signature.inputs["text"].name: np.array(texts, object)})
        answers[folder.name] = {
            "session": plain(ask(texts)),
            "no texts": list(ask([])["probabilities"].shape),
            "empty text": plain(ask([""])),
        }
    if (root / f"{folder.name}.npy").exists():
        serving = tf.saved_model.load(str(folder))
        eager = serving.signatures["serving_default"](text=tf.constant(texts))
        network = keras.saving.load_model(root / folder.name / "model.keras")
        from_keras = network(np.load(root / f"{folder.name}.npy")).numpy().tolist()
        answers[folder.name] |= {"eager": plain(eager), "keras": from_keras}
print(json.dumps(answers))
"""


@pytest.fixture(scope="module")
def classifiers(fitted_kim, fitted_crepe, fitted_default, fitted_own):
    texts, labels = tiny.rows()
    accented = [text.replace("plum", "crème brûlée") for text in texts], labels
    normalized = {
        "tokenizer": "normalized",
        "ngrams": True,
        "epochs": 1,
        "engine": "plain",
        "validation_fraction": 0.0,
    }
    alphabet = "abcdefghijklmnopqrstuvwxyzèéû"
    return {
        "kim": fitted_kim,
        "crepe": fitted_crepe,
        "default": fitted_default,
        "accents kim": tiny.kim(**normalized).fit(*accented),
        "accents crepe": tiny.crepe(alphabet=alphabet, **normalized).fit(*accented),
        **{f"released {name}": crepe_kim.load(RELEASED / name) for name in ("kim", "crepe")},
        **{name: fitted_own(name) for name in tiny.OWN_NETWORKS},
    }


@pytest.fixture(scope="module")
def threshold(fitted_default):
    highest = np.unique(fitted_default.score_texts(TEXTS).confidence.round(4))[-2:]
    return float(highest.mean())


@pytest.fixture(scope="module")
def answers(classifiers, threshold, tmp_path_factory):
    root = tmp_path_factory.mktemp("served")
    (root / "texts.json").write_text(json.dumps([text.decode() for text in to_utf8(TEXTS)]))
    for name, classifier in classifiers.items():
        classifier.export(root / "exports" / name)
    classifiers["default"].export(root / "exports/cnn only", cnn_only=True)
    classifiers["default"].export(root / "exports/threshold", min_confidence=threshold)
    for name in ("kim", "crepe"):
        classifiers[name].save(root / name)
        crepe_kim.load(root / name).model_.save(root / name / "model.keras")  # as the manual says
        np.save(root / f"{name}.npy", classifiers[name].encoder_(TEXTS))
    return json.loads(subprocess.check_output([sys.executable, "-c", WITHOUT_CREPE_KIM, root]))


@pytest.mark.parametrize("name", [*STOCK, *tiny.OWN_NETWORKS])
def test_a_session_gives_the_classifiers_answers(classifiers, answers, name):
    classifier, found = classifiers[name], answers[name]
    served = found["session"]
    assert_allclose(served["probabilities"], classifier.predict_proba(TEXTS), atol=1e-5)
    assert served["label"] == list(map(str, classifier.predict(TEXTS)))
    assert served["classes"] == [list(map(str, classifier.classes_))] * len(TEXTS)
    assert found["no texts"] == [0, len(classifier.classes_)]
    assert_allclose(found["empty text"]["probabilities"], classifier.predict_proba([""]), atol=1e-5)


@pytest.mark.parametrize("name", ["kim", "crepe"])
def test_so_do_the_eager_loader_and_the_keras_file(classifiers, answers, name):
    expected, found = classifiers[name].predict_proba(TEXTS), answers[name]
    assert_allclose(found["eager"]["probabilities"], expected, atol=1e-5)
    assert found["eager"]["label"] == found["session"]["label"]
    assert_allclose(found["keras"], expected, atol=1e-5)


@pytest.mark.parametrize("name", ["accents kim", "accents crepe"])
def test_decomposed_accents_and_soft_hyphens_change_no_answer(answers, name):
    composed, decomposed, hyphenated, without = answers[name]["session"]["probabilities"][:4]
    assert_allclose([decomposed, hyphenated], [composed, composed], atol=1e-6)
    assert composed[2] > without[2] + 0.1


def test_the_cnn_alone(fitted_default, answers):
    alone = softmax(fitted_default.score_texts(TEXTS).parts["cnn"], axis=1)
    assert_allclose(answers["cnn only"]["session"]["probabilities"], alone, atol=1e-5)


def test_a_threshold_withholds_labels(fitted_default, answers, threshold):
    passes = fitted_default.trained_.with_min_confidence(threshold).score_texts(TEXTS).answered
    assert 0 < passes.sum() < len(TEXTS)
    served = answers["threshold"]["session"]
    assert served["answered"] == passes.tolist()
    assert served["label"] == np.where(passes, fitted_default.predict(TEXTS), "").tolist()

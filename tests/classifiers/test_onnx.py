"""An ONNX export, used as a client without TensorFlow would use it."""

import json
from typing import get_args

import numpy as np
import pytest
import tiny
from onnx_client import run_onnx
from scipy.special import softmax

from crepe_kim import InputError
from crepe_kim.training.settings.cnn import Activation

# A lone surrogate is no text to RE2.
TEXTS = [text for text in tiny.AWKWARD_TEXTS if "\ud83d" not in text] + [
    "IT'S www.cat.org, d\xadog!"
]


@pytest.mark.parametrize("model", ["kim", "crepe"])
def test_onnx_runtime_gives_the_classifiers_probabilities(model, request, tmp_path):
    fitted = request.getfixturevalue(f"fitted_{model}")
    fitted.export(tmp_path, format="onnx")
    expected = fitted.predict_proba(TEXTS)
    np.testing.assert_allclose(run_onnx(tmp_path, TEXTS), expected, atol=1e-5)
    np.testing.assert_allclose(run_onnx(tmp_path, [""]), expected[:1], atol=1e-5)
    assert json.loads((tmp_path / "labels.json").read_bytes()) == fitted.classes_.tolist()
    with pytest.raises(InputError, match="already exists"):
        fitted.export(tmp_path, format="onnx")


@pytest.mark.parametrize(
    "settings",
    [
        {"tokenizer": "kim", "max_length": 3, "variant": "multichannel"},
        {"lowercase": False, "replace_urls": True, "strip_punctuation": True},
        {"precision": "mixed_bfloat16"},
        *({"activation": name} for name in get_args(Activation)),
    ],
)
def test_other_tokenizers_and_networks(settings, tmp_path):
    tiny.write_vectors(tmp_path / "vectors.txt", tiny.FILLERS)
    classifier = tiny.kim(vectors=tmp_path / "vectors.txt", validation_fraction=0, **settings)
    tiny.untrained(classifier, TEXTS * 2, [0, 1] * len(TEXTS))
    classifier.export(tmp_path / "onnx", format="onnx")
    tolerance = 0.02 if "precision" in settings else 1e-5
    expected = classifier.predict_proba(TEXTS)
    np.testing.assert_allclose(run_onnx(tmp_path / "onnx", TEXTS), expected, atol=tolerance)


@pytest.mark.parametrize("name", ["average", "k_max", "deeper", "deeper_crepe"])
def test_own_networks(fitted_own, name, tmp_path):
    fitted_own(name).export(tmp_path, format="onnx")
    one_by_one = [run_onnx(tmp_path, [text])[0] for text in TEXTS]  # padding may matter to them
    np.testing.assert_allclose(one_by_one, fitted_own(name).predict_proba(TEXTS), atol=1e-5)


def test_the_ngram_part_is_left_out_only_when_asked(fitted_default, tmp_path):
    classifier = fitted_default
    with pytest.raises(InputError, match="--cnn-only"):
        classifier.export(tmp_path / "onnx", format="onnx")
    assert not (tmp_path / "onnx").exists()

    alone = softmax(classifier.score_texts(TEXTS).parts["cnn"], axis=1)
    classifier.export(tmp_path / "onnx", format="onnx", cnn_only=True)
    np.testing.assert_allclose(run_onnx(tmp_path / "onnx", TEXTS), alone, atol=1e-5)

"""Folders that were saved in each format version must keep giving the same answers."""

import json
from pathlib import Path

import numpy as np
import pytest

import crepe_kim
from crepe_kim import runtime
from crepe_kim.runtime.description import FORMAT_VERSION

FORMATS = Path(__file__).parent / "formats"
MODELS = sorted((int(path.parent.name), path.stem) for path in FORMATS.glob("*/*.json"))


def test_every_format_has_folders():
    assert {version for version, _ in MODELS} == set(range(1, FORMAT_VERSION + 1))


@pytest.mark.parametrize(("version", "model"), MODELS)
def test_a_saved_folder_opens_and_answers_as_it_did(model, version, tmp_path):
    expected = json.loads((FORMATS / f"{version}/{model}.json").read_bytes())
    opened = crepe_kim.load(FORMATS / f"{version}/{model}")
    opened.save(tmp_path / "again")
    for classifier in (opened, crepe_kim.load(tmp_path / "again")):
        assert classifier.classes_.tolist() == expected["classes"]
        assert getattr(classifier, "best_epoch_", None) == expected["best_epoch"]
        probabilities = classifier.predict_proba(expected["texts"])
        np.testing.assert_allclose(probabilities, expected["probabilities"], atol=1e-5)

    was = expected["explanation"]
    now = opened.explain(was["text"])
    assert now.exact == was["exact"]
    assert (now.score, now.bias) == pytest.approx((was["score"], was["bias"]), abs=1e-3)
    assert opened.trained_.fingerprints.match([expected["trained_on"]]).all()


@pytest.mark.parametrize(("version", "model"), MODELS[3:])
def test_from_format_2_the_runtime_answers_alike(model, version):
    expected = json.loads((FORMATS / f"{version}/{model}.json").read_bytes())
    found = runtime.load(FORMATS / f"{version}/{model}").score_texts(expected["texts"])
    np.testing.assert_allclose(found.probabilities, expected["probabilities"], atol=1e-5)
    assert list(found.labels) == expected["labels"]

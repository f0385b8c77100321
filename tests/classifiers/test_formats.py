"""Folders that were saved in each format version must keep giving the same answers."""

import json
from pathlib import Path

import numpy as np
import pytest

import crepe_kim
from crepe_kim.classifiers.folders import FORMAT_VERSION

FORMATS = Path(__file__).parent / "formats"


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
@pytest.mark.parametrize("model", ["kim", "crepe"])
def test_a_saved_folder_opens_and_answers_as_it_did(model, version):
    expected = json.loads((FORMATS / f"{version}/{model}.json").read_bytes())
    classifier = crepe_kim.load(FORMATS / f"{version}/{model}")
    assert classifier.classes_.tolist() == expected["classes"]
    probabilities = classifier.predict_proba(expected["texts"])
    np.testing.assert_allclose(probabilities, expected["probabilities"], atol=1e-5)

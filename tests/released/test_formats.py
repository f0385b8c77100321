"""Folders that were saved in each format version must keep giving the same answers."""

import json
from pathlib import Path

import numpy as np
import pytest

import crepe_kim
from crepe_kim.runtime.manifest import FORMAT_VERSION

FORMATS = Path(__file__).parent / "formats"


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
@pytest.mark.parametrize("model", ["kim", "kim-cnn", "crepe"])
def test_a_saved_folder_opens_and_answers_as_it_did(model, version, tmp_path):
    expected = json.loads((FORMATS / f"{version}/{model}.json").read_bytes())
    opened = crepe_kim.load(FORMATS / f"{version}/{model}")
    opened.save(tmp_path / "again")
    for classifier in (opened, crepe_kim.load(tmp_path / "again")):
        assert classifier.classes_.tolist() == expected["classes"]
        assert classifier.best_epoch_ == expected["best_epoch"]
        probabilities = classifier.predict_proba(expected["texts"])
        np.testing.assert_allclose(probabilities, expected["probabilities"], atol=1e-5)

    was = expected["explanation"]
    now = opened.explain(was["text"])
    assert now.exact == was["exact"]
    assert (now.score, now.bias) == pytest.approx((was["score"], was["bias"]), abs=1e-3)
    assert opened.evaluate([expected["trained_on"]], expected["classes"][:1]).used_for_selection

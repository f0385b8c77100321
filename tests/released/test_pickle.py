"""What earlier releases left on disk besides their folders."""

import json
import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest
import tiny

from crepe_kim import InputError

FORMATS = Path(__file__).parent / "formats"


@pytest.mark.parametrize(
    ("version", "tokenizer"), [(1, "unicode"), (2, "normalized"), (3, "normalized"), (4, "masked")]
)
def test_a_pickle_opens_and_answers_as_it_did(version, tokenizer):
    expected = json.loads((FORMATS / f"{version}/kim.json").read_bytes())
    opened = pickle.loads((FORMATS / f"{version}/kim.pickle").read_bytes())
    opened.predict([])  # until its first use, a classifier would pickle the bytes that it came from
    for classifier in (opened, pickle.loads(pickle.dumps(opened))):
        assert (classifier.tokenizer, classifier.network) == (tokenizer, None)
        probabilities = classifier.predict_proba(expected["texts"])
        np.testing.assert_allclose(probabilities, expected["probabilities"], atol=1e-5)


def test_an_unfinished_run_of_another_version_is_refused_and_left_as_it_was(tmp_path):
    def contents(folder):
        return {path.name: path.read_bytes() for path in folder.iterdir()}

    folder = shutil.copytree(FORMATS / "1/unfinished", tmp_path / "run")
    with pytest.raises(InputError, match=r"another version of crepe_kim.*--overwrite"):
        tiny.kim(epochs=3).fit(*tiny.rows(), run_dir=folder, resume=True)
    assert contents(folder) == contents(FORMATS / "1/unfinished")

"""What the first release left on disk besides its folders."""

import json
import pickle
import shutil
from pathlib import Path

import numpy as np
import tiny

RELEASED = Path(__file__).parent / "formats/1"


def test_its_pickle_opens_and_answers_as_it_did():
    expected = json.loads((RELEASED / "kim.json").read_bytes())
    opened = pickle.loads((RELEASED / "kim.pickle").read_bytes())
    for classifier in (opened, pickle.loads(pickle.dumps(opened))):
        assert (classifier.tokenizer, classifier.network) == ("unicode", None)
        probabilities = classifier.predict_proba(expected["texts"])
        np.testing.assert_allclose(probabilities, expected["probabilities"], atol=1e-5)


def test_its_unfinished_run_ends_as_it_would_have(tmp_path):
    """The checkpoint is from the first of three epochs."""
    folder = shutil.copytree(RELEASED / "unfinished", tmp_path / "run")
    resumed = tiny.kim(epochs=3).fit(*tiny.rows(), run_dir=folder, resume=True)
    expected = json.loads((RELEASED / "unfinished.json").read_bytes())
    for name, scores in expected.items():
        np.testing.assert_allclose(resumed.history_[name], scores, rtol=1e-4)

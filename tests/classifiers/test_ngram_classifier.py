"""The linear model alone."""

import json
import pickle
import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np
import pytest
import tiny

import crepe_kim
from crepe_kim import DataWarning, InputError, NgramClassifier, runtime

EXAMPLE = Path(__file__).parents[2] / "data" / "example.csv"


@pytest.fixture(scope="module")
def rows():
    data = crepe_kim.read_labelled(EXAMPLE)
    return data.texts, data.labels


@pytest.fixture(scope="module")
def linear(rows):
    return NgramClassifier().fit(rows[0][:300], rows[1][:300])


def test_the_verbs_and_a_wheel_work_without_tensorflow(tmp_path):
    script = f"""
        import pickle, sys, zipfile
        from pathlib import Path
        import crepe_kim
        from crepe_kim.cli import make_app

        def run(*words):
            assert not make_app(words[0])(words, standalone_mode=False), words

        file = {str(EXAMPLE)!r}
        run("train", file, "--model=ngrams", "--out=model", "--test-fraction=0.2")
        run("cv", file, "--model=ngrams", "--folds=2")
        run("explain", "model", "--input=I was charged twice")
        run("export", "model", "small", "--format=wheel", "--name=small", "--max-size=0.2")
        model = pickle.loads(pickle.dumps(crepe_kim.load("model")))
        model.export("dist", format="wheel", name="shipped")
        zipfile.ZipFile(next(Path("dist").iterdir())).extractall("site")
        sys.path.append("site")
        import shipped
        texts = ["I was charged twice", ""]
        assert (shipped.load().predict_proba(texts) == model.predict_proba(texts)).all()
        assert not {{"tensorflow", "keras"}} & sys.modules.keys()
    """
    command = [sys.executable, "-c", textwrap.dedent(script)]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    assert "agreement with the full model is not measured" in done.stdout
    assert "A linear model on n-grams was" in (tmp_path / "model/report.html").read_text("utf-8")
    files = json.loads((tmp_path / "model/model.json").read_bytes())["files"]
    assert files.keys() == {"weights.safetensors"}


def test_it_is_calibrated_and_its_explanation_adds_up(linear, rows):
    texts, labels = rows[0][300:], rows[1][300:]
    scores = linear.evaluate(texts, labels)
    assert scores.accuracy > 0.65
    assert linear.score_texts(texts).confidence.mean() == pytest.approx(scores.accuracy, abs=0.08)
    why = linear.explain(texts[0])
    assert why.exact
    assert why.bias + sum(x.weight for x in why.phrases) == pytest.approx(why.score, abs=1e-4)


@pytest.mark.parametrize("several", [False, True])
def test_every_way_of_opening_it_gives_the_same_answers(rows, several, tmp_path):
    import tensorflow as tf

    texts, labels = rows[0][:200], rows[1][:200]
    if several:
        labels = [[y, *["asks"] * ("?" in x)] for x, y in zip(texts, labels, strict=True)]
    model, probes = NgramClassifier().fit(texts, labels), [*rows[0][-20:], ""]
    model.save(folder := tmp_path / "model")
    expected = model.predict_proba(probes)
    for other in crepe_kim.load(folder), runtime.load(folder), pickle.loads(pickle.dumps(model)):
        np.testing.assert_array_equal(other.predict_proba(probes), expected)
    assert crepe_kim.load(folder).get_params() == model.get_params()
    model.export(tmp_path / "served")
    loaded = tf.saved_model.load(tmp_path / "served")
    served = loaded.serve(tf.constant(probes))
    np.testing.assert_allclose(served["probabilities"], expected, atol=1e-5)


def test_what_needs_a_cnn_is_refused(linear, rows, tmp_path):
    with pytest.raises(InputError, match="n-grams alone"):
        linear.export(tmp_path / "out", cnn_only=True)
    with pytest.raises(InputError, match="NgramClassifier has none"):
        crepe_kim.tune(linear, *rows)
    with pytest.raises(InputError, match="Callbacks watch a CNN"):
        NgramClassifier().fit(*rows, callbacks=[object()])
    with pytest.raises(InputError, match="no setting 'ngrams'"):
        NgramClassifier().set_params(ngrams=False)


def test_a_shrunken_wheel_claims_no_agreement(linear, tmp_path):
    with pytest.warns(DataWarning, match="is not measured"):
        linear.export(tmp_path, format="wheel", name="small", max_size=0.18)


def test_predict_obeys_a_threshold_and_score_leaves_out_rows_with_no_label():
    texts, labels = tiny.rows(90)
    classifier = NgramClassifier(min_confidence=0.6).fit(texts, labels)
    asked = ["the old cat", "the", "a plum"]
    assert classifier.predict(asked).tolist() == ["animal", None, "fruit"]
    with pytest.warns(DataWarning, match="1 row with no label"):
        assert classifier.score(asked, ["animal", "fruit", None]) == 0.5

import json
import pickle
import shutil
import subprocess
import sys
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import tiny
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.lib import format as npy

from crepe_kim import InputError
from crepe_kim.runtime import NeedsTensorFlow, load
from crepe_kim.runtime import predictor as batching

WORDS = st.sampled_from([*tiny.FILLERS, "CAT", "re\xadd", "fig's", " ", " ", " ", "\u0301"])
ASSIGNED = st.characters(exclude_categories=["Cn", "Cs"])


@pytest.fixture(scope="module")
def model(saved):
    return load(saved.folder)


@pytest.fixture(scope="module")
def served(saved, tmp_path_factory):
    import tensorflow as tf

    folder = tmp_path_factory.mktemp("serving") / "1"
    saved.classifier.export(folder)
    loaded = tf.saved_model.load(folder)
    return lambda texts: loaded.signatures["serving_default"](text=tf.constant(texts))


@settings(max_examples=100, deadline=None, derandomize=True)
@given(st.lists(st.lists(WORDS | ASSIGNED).map("".join), min_size=1))
def test_the_probabilities_are_the_saved_models(model, served, texts):
    np.testing.assert_allclose(
        model.predict_proba(texts), served(texts)["probabilities"], atol=1e-5
    )


def test_it_answers_as_the_classifier_in_any_batches(model, saved, monkeypatch):
    monkeypatch.setattr(batching, "TEXTS_AT_ONCE", 2)
    monkeypatch.setattr(batching, "CHARACTERS_AT_ONCE", 30)
    ours, theirs = (one.score_texts(tiny.AWKWARD_TEXTS) for one in (model, saved.classifier))
    for name in "cnn", "ngrams":
        np.testing.assert_allclose(ours.parts[name], theirs.parts[name], atol=1e-4)
    assert ours.known.tolist() == theirs.known.tolist()
    assert model.predict_proba([]).shape == (0, 3)


@pytest.mark.parametrize("text", ["The old CAT, zzz here cat", ""])
def test_it_explains_as_the_classifier(model, saved, text):
    ours, theirs = model.explain(text, "fruit"), saved.classifier.explain(text, "fruit")
    assert (ours.exact, ours.bias) == (True, pytest.approx(theirs.bias, abs=1e-4))
    weights = [{(p.text, p.source): p.weight for p in one.phrases} for one in (ours, theirs)]
    assert weights[0] == pytest.approx(weights[1], abs=1e-4)


def test_a_pool_can_pickle_it_and_a_request_is_not_taken_for_texts(model):
    texts = tiny.AWKWARD_TEXTS
    copy = pickle.loads(pickle.dumps(model))
    assert np.array_equal(copy.predict_proba(texts), model.predict_proba(texts))
    with pytest.raises(InputError, match="not a dict"):
        model.predict({"text": "a fig"})


def test_threads_share_a_model(model):
    batches = [tiny.rows(30, seed)[0] for seed in range(16)]
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(model.predict_proba, batches))
    np.testing.assert_array_equal(found, [model.predict_proba(batch) for batch in batches])


def test_it_needs_no_heavy_library_and_survives_a_fork(saved):
    program = """
import multiprocessing, sys
from crepe_kim.runtime import load
model = load(sys.argv[1])
def label(text):
    return str(model.predict(500 * [text])[0])
print(label("a fig"))
if "fork" in multiprocessing.get_all_start_methods():
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply(label, ["a fig"]) == "fruit"
print(*{"tensorflow", "keras", "sklearn", "scipy", "pandas", "h5py"} & sys.modules.keys())
"""
    command = [sys.executable, "-c", program, saved.folder]
    assert subprocess.check_output(command, text=True, timeout=60).split() == ["fruit"]


def test_what_only_tensorflow_runs_is_named(edited):
    with pytest.raises(NeedsTensorFlow, match=r"crepe_kim\.load, or train it again"):
        load(Path(__file__).parents[1] / "released/formats/1/kim")
    with pytest.raises(NeedsTensorFlow, match="its own network"):
        load(edited(lambda manifest, _: manifest.update(runtime=None, network="mine")))


def place(**changes):
    return lambda manifest, _: manifest["runtime"]["arrays"]["logits/kernel"].update(changes)


def ngram_arrays(**changes):
    def change(_, folder):
        with np.load(folder / "ngrams.npz") as saved:
            arrays = dict(saved)
        np.savez(folder / "ngrams.npz", **arrays | changes)

    return change


def false_header(name):
    def change(_, folder):
        with zipfile.ZipFile(folder / name, "w") as archive, archive.open("a.npy", "w") as member:
            header = {"descr": "<f4", "fortran_order": False, "shape": (10**10,)}
            npy.write_array_header_1_0(member, header)

    return change


def short_vocabulary(_, folder):
    encoder = json.loads((folder / "encoder.json").read_bytes())
    (folder / "encoder.json").write_text(json.dumps(encoder | {"vocabulary": ["a"]}))


@pytest.mark.parametrize(
    "change",
    [
        place(shape=[10**6, 10**6]),
        place(shape=[3, 16]),
        place(shape=[-1, 3]),
        place(offset=10**12),
        place(offset="start"),
        lambda manifest, _: manifest["runtime"].update(widths=[10**9]),
        lambda manifest, _: manifest["runtime"].update(channels=10**5 * ["embedding"]),
        lambda manifest, _: manifest.update(part_weights={"cnn": [1.0, 2.0]}),
        ngram_arrays(keys=np.array([{}], object)),
        ngram_arrays(bias=np.zeros(3, "i8")),
        false_header("ngrams.npz"),
        false_header("seen.npz"),
        short_vocabulary,
    ],
)
def test_nonsense_with_valid_checksums_is_refused(edited, change):
    with pytest.raises(InputError, match="restore it, or train again"):
        load(edited(change))


def test_a_crepe_model_can_be_pickled(tmp_path):
    tiny.untrained(tiny.crepe(filters=4), *tiny.rows(6)).save(tmp_path / "model")
    model, texts = load(tmp_path / "model"), ["My cat", ""]
    copy = pickle.loads(pickle.dumps(model))
    np.testing.assert_array_equal(copy.predict_proba(texts), model.predict_proba(texts))


def test_windows_line_ends_are_no_edit(saved, tmp_path):
    folder = shutil.copytree(saved.folder, tmp_path / "checked out")
    for path in folder.glob("*.json"):
        path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    assert load(folder).predict(["my cat"]).tolist() == ["animal"]
    (encoder := folder / "encoder.json").write_bytes(encoder.read_bytes().replace(b"cat", b"cot"))
    with pytest.raises(InputError, match="edited"):
        load(folder)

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

from crepe_kim import InputError, NgramClassifier
from crepe_kim.runtime import NeedsTensorFlow, load
from crepe_kim.runtime import predictor as batching

RELEASED = Path(__file__).parents[1] / "released/formats"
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


def test_what_only_tensorflow_runs_is_named():
    with pytest.raises(NeedsTensorFlow, match=r"an early release saved.*crepe_kim\.load"):
        load(RELEASED / "1/kim")


def in_config(**changes):
    return lambda document, _: document["parts"][0]["config"].update(changes)


def in_header(**changes):
    def change(_, folder):
        path = folder / "weights.safetensors"
        file = path.read_bytes()
        end = 8 + int.from_bytes(file[:8], "little")
        header = json.loads(file[8:end])
        header["cnn/logits/kernel"].update(changes)
        text = json.dumps(header).encode()
        path.write_bytes(len(text).to_bytes(8, "little") + text + file[end:])

    return change


@pytest.mark.parametrize(
    "change",
    [
        in_header(shape=[10**6, 10**6]),
        in_header(shape=[3, 16]),
        in_header(shape=[-1, 3]),
        in_header(data_offsets=[10**12, 10**13]),
        in_header(data_offsets="start"),
        in_header(dtype="O"),
        in_config(widths=[10**9]),
        in_config(channels=10**5 * ["embedding"]),
        lambda document, _: document["parts"][0].update(weight=[1.0, 2.0]),
        lambda document, _: document["parts"][0]["config"]["encoder"].update(vocabulary=["a"]),
    ],
)
def test_nonsense_with_valid_checksums_is_refused(edited, change):
    with pytest.raises(InputError, match="restore it, or train again"):
        load(edited(change))


def place(**changes):
    return lambda manifest, _: manifest["runtime"]["arrays"]["logits/kernel"].update(changes)


def false_header(_, folder):
    with zipfile.ZipFile(folder / "seen.npz", "w") as archive, archive.open("a.npy", "w") as member:
        header = {"descr": "<f4", "fortran_order": False, "shape": (10**10,)}
        npy.write_array_header_1_0(member, header)


def object_array(_, folder):
    np.savez(folder / "seen.npz", fingerprints=np.array([{}], object))


@pytest.mark.parametrize(
    "change", [place(shape=[10**6, 10**6]), place(offset=10**12), false_header, object_array]
)
def test_nonsense_in_an_older_format_is_refused(change, tmp_path):
    folder = shutil.copytree(RELEASED / "3/kim", tmp_path / "edited")
    with tiny.edited(folder, "classifier.json") as manifest:
        change(manifest, folder)
    with pytest.raises(InputError, match="restore it, or train again"):
        load(folder)


def test_a_reader_gets_one_whole_model_while_it_is_replaced(tmp_path):
    texts, labels = tiny.rows()
    models = [NgramClassifier().fit(texts, x) for x in (labels, labels[1:] + labels[:1])]
    answers = [model.predict_proba(texts).tolist() for model in models]
    models[0].save(folder := tmp_path / "model")

    def replace_often():
        for number in range(60):
            models[number % 2].save(folder, overwrite=True)

    found = set()
    with ThreadPoolExecutor(1) as pool:
        writer = pool.submit(replace_often)
        while not writer.done():
            found.add(answers.index(load(folder).predict_proba(texts).tolist()))
        writer.result()
    assert found == {0, 1}


def test_a_reader_opens_the_model_that_a_killed_save_set_aside_and_moves_nothing(saved, tmp_path):
    aside = shutil.copytree(saved.folder, tmp_path / ".model.crepe-kim-earlier")
    assert load(tmp_path / "model").predict(["my cat"]).tolist() == ["animal"]
    assert list(tmp_path.iterdir()) == [aside]


def test_a_crepe_model_can_be_pickled(tmp_path):
    tiny.untrained(tiny.crepe(filters=4), *tiny.rows(6)).save(tmp_path / "model")
    model, texts = load(tmp_path / "model"), ["My cat", ""]
    copy = pickle.loads(pickle.dumps(model))
    np.testing.assert_array_equal(copy.predict_proba(texts), model.predict_proba(texts))


@pytest.mark.parametrize(("version", "name"), [(3, "encoder.json"), (4, "model.json")])
def test_windows_line_ends_are_no_edit(version, name, tmp_path):
    folder = shutil.copytree(RELEASED / f"{version}/kim", tmp_path / "checked out")
    for path in folder.glob("*.json"):
        path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    assert load(folder).predict(["my cat"]).tolist() == ["animal"]
    (folder / name).write_bytes((folder / name).read_bytes().replace(b"cat", b"cot"))
    with pytest.raises(InputError, match="edited"):
        load(folder)

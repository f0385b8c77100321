import json
import shutil
import subprocess
import sys
import zipfile

import numpy as np
import pytest
import tiny
from numpy.testing import assert_allclose, assert_array_equal

from crepe_kim import InputError, load
from crepe_kim.runtime.manifest import MANIFEST, read_manifest, write_manifest
from crepe_kim.text.strings import to_utf8


@pytest.fixture(scope="module")
def pretrained(tmp_path_factory):
    """A classifier whose vector file and thesaurus are gone, and the folder that they were in."""
    home = tmp_path_factory.mktemp("home")
    tiny.write_vectors(home / "vectors.txt", ["cat", "red", "fig", "tiger"])
    (home / "words.dat").write_text("UTF-8\nold|1\n(adj)|new\n")
    classifier = tiny.kim(
        variant="multichannel", vectors=home / "vectors.txt", thesaurus=str(home / "words.dat")
    )
    classifier.fit(*tiny.rows(), run_dir=home / "run").save(home / "run")
    for name in ("vectors.txt", "words.dat"):
        (home / name).unlink()
    return classifier, home


@pytest.fixture
def folder(pretrained, tmp_path):
    return shutil.copytree(pretrained[1] / "run", tmp_path / "copy")


def test_a_moved_folder_gives_the_same_classifier(fitted, tmp_path):
    fitted.save(tmp_path / "here")
    loaded = load((tmp_path / "here").rename(tmp_path / "thère"))
    assert type(loaded) is type(fitted)
    assert loaded.portable_settings() == fitted.portable_settings()
    assert (loaded.history_, loaded.best_epoch_) == (fitted.history_, fitted.best_epoch_)
    assert loaded.classes_.tolist() == fitted.classes_.tolist()
    texts = tiny.AWKWARD_TEXTS
    assert_array_equal(loaded.predict_proba(texts), fitted.predict_proba(texts))


def test_the_vector_file_is_not_needed_again(pretrained, folder):
    loaded = load(folder)
    assert tiny.same_weights(loaded.model_.get_weights(), pretrained[0].model_.get_weights())
    assert loaded.vectors_["name"] == "vectors.txt"
    assert "tiger" in loaded.encoder_.vocabulary


def test_a_folder_holds_no_pickle_no_absolute_path_and_no_code_of_ours(pretrained, folder):
    contents = {path.name: path.read_bytes() for path in folder.iterdir()}
    assert contents.keys() == {"classifier.json", "encoder.json", "model.keras", "seen.npz"}
    with zipfile.ZipFile(folder / "model.keras") as archive:
        contents |= {name: archive.read(name) for name in archive.namelist()}
    assert {name.rpartition(".")[2] for name in contents} == {"json", "keras", "h5", "npz"}
    assert not any(pretrained[1].name.encode() in content for content in contents.values())
    assert b"crepe_kim" not in contents["config.json"]


@pytest.mark.parametrize("name", ["classifier.json", "encoder.json", "model.keras"])
@pytest.mark.parametrize("damage", ["cut", "edited", "deleted"])
def test_a_damaged_file_is_named(folder, name, damage):
    whole = (folder / name).read_bytes()
    (folder / name).unlink()
    if damage != "deleted":
        edited = whole.replace(b'"fruit"', b'"plant"').replace(b"fig", b"fog")
        (folder / name).write_bytes(whole[:-50] if damage == "cut" else edited)
    with pytest.raises(InputError, match=name):
        load(folder)


@pytest.mark.parametrize(
    "novelty", [{"format_version": 99}, {"model": "lstm"}, {"settings": {"heads": 8}}]
)
def test_a_folder_from_a_newer_version_asks_for_an_upgrade(folder, novelty):
    manifest = read_manifest(folder)
    (folder / MANIFEST).unlink()
    write_manifest(folder, manifest | novelty)
    with pytest.raises(InputError, match="upgrade crepe_kim"):
        load(folder)


def test_what_is_not_a_model_is_refused(tmp_path):
    with pytest.raises(InputError, match="does not exist"):
        load(tmp_path / "missing")
    with pytest.raises(InputError, match=r"has no classifier\.json"):
        load(tmp_path)


def test_nothing_is_replaced_unasked_and_other_files_never(fitted_kim, folder):
    with pytest.raises(InputError, match="--overwrite"):
        fitted_kim.save(folder)
    with pytest.raises(InputError, match="finished model"):
        tiny.kim().fit(*tiny.rows(), run_dir=folder, resume=True)
    fitted_kim.save(folder, overwrite=True)
    (folder / "notes.txt").write_text("mine")
    for write in (fitted_kim.save, fitted_kim.export):
        with pytest.raises(InputError, match="other files"):
            write(folder, overwrite=True)
    assert read_manifest(folder)["vectors"] is None


WITHOUT_CREPE_KIM = """
import json, os, pathlib, sys
sys.modules["crepe_kim"] = None
os.environ["TF_ENABLE_ONEDNN_OPTS"] = "1"  # as on most servers, whatever this processor is
import keras, numpy as np, tensorflow as tf

root, answers = pathlib.Path(sys.argv[1]), {}
texts = tf.constant(json.loads((root / "texts.json").read_bytes()))
for kind in ("kim", "crepe"):
    serving = tf.saved_model.load(str(root / kind / "export"))
    serve = serving.signatures["serving_default"]
    served = serve(text=texts)
    model = keras.saving.load_model(root / kind / "saved" / "model.keras")
    answers[kind] = {
        "keras": model(np.load(root / kind / "inputs.npy")).numpy().tolist(),
        "probabilities": served["probabilities"].numpy().tolist(),
        "label": served["label"].numpy().astype(str).tolist(),
        "classes": served["classes"].numpy().astype(str).tolist(),
        "no texts": list(serve(text=texts[:0])["probabilities"].shape),
        "empty text": serve(text=tf.constant([""]))["probabilities"].numpy().tolist(),
    }
print(json.dumps(answers))
"""


def test_the_keras_file_and_the_export_work_without_crepe_kim(fitted_kim, fitted_crepe, tmp_path):
    texts, classifiers = tiny.AWKWARD_TEXTS, {"kim": fitted_kim, "crepe": fitted_crepe}
    (tmp_path / "texts.json").write_text(json.dumps([text.decode() for text in to_utf8(texts)]))
    for kind, classifier in classifiers.items():
        classifier.save(tmp_path / kind / "saved")
        classifier.export(tmp_path / kind / "export")
        np.save(tmp_path / kind / "inputs.npy", classifier.encoder_(texts))
    answers = json.loads(
        subprocess.check_output([sys.executable, "-c", WITHOUT_CREPE_KIM, tmp_path])
    )
    for kind, classifier in classifiers.items():
        for source in ("keras", "probabilities"):
            assert_allclose(answers[kind][source], classifier.predict_proba(texts), atol=1e-5)
        assert answers[kind]["label"] == list(map(str, classifier.predict(texts)))
        assert answers[kind]["classes"] == [list(map(str, classifier.classes_))] * len(texts)
        assert answers[kind]["no texts"] == [0, 3]
        assert_allclose(answers[kind]["empty text"], classifier.predict_proba([""]), atol=1e-5)

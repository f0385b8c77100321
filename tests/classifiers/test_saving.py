import math
import shutil
import signal
import zipfile
from contextlib import suppress
from functools import partial, reduce
from operator import getitem

import keras
import numpy as np
import pytest
import safetensors.numpy
import tiny

from crepe_kim import InputError, load
from crepe_kim.runtime.arrays import read_arrays, write_arrays
from crepe_kim.runtime.folder import read_description


@pytest.fixture(scope="module")
def pretrained(tmp_path_factory):
    """A classifier whose vector file and thesaurus are gone, and the folder that they were in."""
    home = tmp_path_factory.mktemp("home")
    tiny.write_vectors(home / "vectors.txt", ["cat", "red", "fig", "tiger", *tiny.FILLERS[:3]])
    (home / "words.dat").write_text("UTF-8\nold|1\n(adj)|new\n")
    classifier = tiny.plain_kim(
        epochs=1,
        variant="multichannel",
        vectors=home / "vectors.txt",
        thesaurus=str(home / "words.dat"),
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
    np.testing.assert_array_equal(loaded.predict_proba(texts), fitted.predict_proba(texts))


def test_the_vector_file_is_not_needed_again(pretrained, folder):
    loaded = load(folder)
    assert tiny.same_weights(loaded.model_.get_weights(), pretrained[0].model_.get_weights())
    assert loaded.vectors_["name"] == "vectors.txt"
    assert "tiger" in loaded.encoder_.vocabulary


def test_a_folder_is_two_standard_files_with_no_absolute_path(pretrained, folder):
    contents = {path.name: path.read_bytes() for path in folder.iterdir()}
    assert contents.keys() == {"model.json", "weights.safetensors"}
    assert not any(pretrained[1].name.encode() in content for content in contents.values())
    arrays = safetensors.numpy.load_file(folder / "weights.safetensors")
    kernel = tiny.keras_model(pretrained[0]).get_layer("logits").kernel
    np.testing.assert_array_equal(arrays["cnn/logits/kernel"], kernel)
    np.testing.assert_equal(read_arrays(safetensors.numpy.save(arrays)), arrays)


@pytest.mark.parametrize("name", ["model.json", "weights.safetensors"])
@pytest.mark.parametrize("damage", ["cut", "edited", "deleted"])
def test_a_damaged_file_is_named(folder, name, damage):
    whole = (folder / name).read_bytes()
    (folder / name).unlink()
    if damage != "deleted":
        edited = whole.replace(b'"fruit"', b'"plant"').replace(b"cnn/", b"CNN/")
        (folder / name).write_bytes(whole[:-50] if damage == "cut" else edited)
    with pytest.raises(InputError, match=name):
        load(folder)


@pytest.mark.parametrize(
    ("place", "novelty"),
    [
        ([], {"format_version": 99}),
        (["record"], {"model": "lstm"}),
        (["record", "settings"], {"heads": 8}),
        (["parts", 0], {"kind": "lstm"}),
        (["text_steps", 0, 0], {"step": "stem"}),
    ],
)
def test_a_folder_from_a_newer_version_asks_for_an_upgrade(folder, place, novelty):
    with tiny.edited(folder) as document:
        reduce(getitem, place, document).update(novelty)
    with pytest.raises(InputError, match="upgrade crepe_kim"):
        load(folder)


def test_another_tools_model_is_never_replaced(fitted_kim, tmp_path):
    (tmp_path / "model.json").write_text('{"format": "layers-model"}')
    with pytest.raises(InputError, match="other files"):
        fitted_kim.save(tmp_path, overwrite=True)


def test_what_is_not_a_model_is_refused(tmp_path):
    with pytest.raises(InputError, match="does not exist"):
        load(tmp_path / "missing")
    with pytest.raises(InputError, match=r"has no model\.json"):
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
    assert read_description(folder).record.vectors is None


def test_ctrl_c_that_keras_swallows_still_stops_a_save(fitted_own, folder, monkeypatch):
    save, before, own = (
        keras.Model.save,
        (folder / "model.json").read_bytes(),
        fitted_own("average"),
    )

    def interrupted(model, path):
        with suppress(KeyboardInterrupt):  # as a bare `except` in Keras does
            signal.raise_signal(signal.SIGINT)
        save(model, path)

    monkeypatch.setattr(keras.Model, "save", interrupted)
    usual = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job has none
    try:
        with pytest.raises(KeyboardInterrupt):
            own.save(folder, overwrite=True)
    finally:
        signal.signal(signal.SIGINT, usual)
    assert (folder / "model.json").read_bytes() == before
    assert list(folder.parent.iterdir()) == [folder]


def in_document(*keys, **changes):
    return lambda document, _: reduce(getitem, keys, document).update(changes)


in_architecture = partial(in_document, "parts", 0, "config", "architecture")
in_encoder = partial(in_document, "parts", 0, "config", "encoder")


def in_arrays(name, array):
    def change(_, folder):
        path = folder / "weights.safetensors"
        path.write_bytes(write_arrays(read_arrays(path.read_bytes()) | {name: array}))

    return change


def in_keras_file(old, new):
    def change(_, folder):
        with zipfile.ZipFile(folder / "model.keras") as archive:
            members = {name: archive.read(name) for name in archive.namelist()}
        assert old in members["config.json"]
        with zipfile.ZipFile(folder / "model.keras", "w") as archive:
            for name, contents in members.items():
                archive.writestr(name, contents.replace(old, new))

    return change


ABSURD = {
    "words": ("kim", in_architecture(embedding_shape=[10**9, 300])),
    "filters": ("kim", in_architecture(filters=10**9)),
    "other filters": ("kim", in_architecture(filters=7)),
    "negative filters": ("kim", in_architecture(filters=-1)),
    "widths": ("kim", in_architecture(filter_widths=[10**9])),
    "dtype": ("kim", in_architecture(dtype="complex128")),
    "label type": ("kim", in_document("decision", dtype="U999999999")),
    "labels": ("kim", in_document("decision", classes=["one", "two"])),
    "parts": ("kim", in_document(parts=[])),
    "vocabulary": ("kim", in_encoder(vocabulary=["one"])),
    "padding": ("kim", in_encoder(min_length=10**10)),
    "kernel": ("kim", in_arrays("ngrams/kernel", np.zeros((2, 2), "f"))),
    "bias type": ("kim", in_arrays("ngrams/bias", np.zeros(3, "i8"))),
    "fingerprints": ("kim", in_arrays("fingerprints", np.zeros(3, "f"))),
    "own layer": ("own", in_keras_file(b'"units": 3', b'"units": 3000000000')),
    "frame": ("crepe", in_architecture(frame_length=10**9)),
    "units": ("crepe", in_architecture(dense_units=10**6)),
    "encoder's frame": ("crepe", in_encoder(frame_length=10**10)),
}


@pytest.fixture(scope="module")
def sound_folders(fitted_default, fitted_crepe, fitted_own, tmp_path_factory):
    root = tmp_path_factory.mktemp("sound")
    fitted_default.save(root / "kim")
    fitted_crepe.save(root / "crepe")
    fitted_own("average").save(root / "own")
    return root


@pytest.mark.filterwarnings("ignore:Skipping nested container")  # Keras, before it refuses weights
@pytest.mark.parametrize("case", ABSURD)
def test_nonsense_with_valid_checksums_is_refused_before_it_is_built(
    sound_folders, case, tmp_path, monkeypatch
):
    model, change = ABSURD[case]
    with tiny.edited(folder := shutil.copytree(sound_folders / model, tmp_path / "copy")) as found:
        change(found, folder)
    add_weight = keras.Layer.add_weight

    def only_small(layer, *arguments, **settings):
        if math.prod(settings.get("shape") or arguments[0]) > 10**6:
            pytest.fail("a huge weight was about to be made")
        return add_weight(layer, *arguments, **settings)

    monkeypatch.setattr(keras.Layer, "add_weight", only_small)
    with pytest.raises(InputError, match="restore it, or train again"):
        load(folder)

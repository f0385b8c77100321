"""An ONNX export, run as a client runs it. test_onnx_steps.py tries its text steps one by one."""

import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from typing import get_args

import numpy as np
import onnx
import pandas as pd
import pytest
import tiny
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from onnx_client import ask, inputs_of, open_session, run_cnn_only
from scipy.special import softmax

import crepe_kim
from crepe_kim import InputError, runtime
from crepe_kim.formats.onnx.export import export_onnx
from crepe_kim.formats.onnx.kim import ACTIVATIONS
from crepe_kim.runtime import kim, steps
from crepe_kim.runtime.folder import read_description
from crepe_kim.runtime.tasks import OneLabel, SeveralLabels
from crepe_kim.training.settings.cnn import Activation

RELEASED = Path(__file__).parents[1] / "released/formats"
# A lone surrogate has no UTF-8.
TEXTS = [text for text in tiny.AWKWARD_TEXTS if "\ud83d" not in text] + [
    "IT'S www.cat.org, d\xadog!",
    "ca cats horsehorse 4111 1111 1111 1111 green@plum.org",
]


def exported(model, folder):
    export_onnx(model, folder, overwrite=True)
    return open_session(folder / "model.onnx")


def check(session, model, texts):
    found = ask(session, texts)
    expected = model.score_texts(texts)
    assert_allclose(found["probabilities"], expected.probabilities, atol=1e-5, rtol=0)
    assert_allclose(found["confidence"], expected.confidence, atol=1e-5, rtol=0)
    assert found["answered"].tolist() == expected.answered.tolist()
    if "label" in found:
        assert found["label"].tolist() == ["" if x is None else str(x) for x in expected.labels]
    else:
        assert [list(filter(None, row)) for row in found["labels"]] == expected.labels
        assert np.array_equal(found["chosen"], found["labels"] != "")
    return found


def self_check(session, folder):
    for case in json.loads((folder / "self-check.json").read_bytes()):
        found = ask(session, [case.pop("text")])
        assert case.keys() == found.keys()
        for name, values in found.items():
            assert values.tolist()[0] == pytest.approx(case[name], abs=1e-5)


@pytest.fixture(scope="module")
def folder(fitted_default, tmp_path_factory):
    folder = tmp_path_factory.mktemp("onnx")
    fitted_default.export(folder, format="onnx")
    return folder


@pytest.fixture(scope="module")
def session(folder):
    return open_session(folder / "model.onnx")


@pytest.fixture
def plain():
    """A saved model with both parts, and a tokeniser that is quick to export."""
    model = read_description(RELEASED / "4/kim")
    parts = {name: replace(part, steps=[steps.LOWERCASE]) for name, part in model.parts.items()}
    return replace(model, parts=parts)


def test_a_text_gets_pythons_answer_alone_and_in_a_batch(session, fitted_default):
    check(session, fitted_default, TEXTS)
    for text in TEXTS:
        check(session, fitted_default, [text])
    assert ask(session, [])["probabilities"].shape == (0, 3)


WORDS = st.sampled_from([*tiny.FILLERS, *tiny.CUES["animal"], " ", " ", "\n", "!", "'s"])


@settings(max_examples=60)
@given(st.lists(st.lists(WORDS | st.characters(codec="utf-8")).map("".join), min_size=1))
def test_any_unicode_gets_pythons_answer(session, fitted_default, texts):
    check(session, fitted_default, texts)


def test_the_file_has_standard_operators_the_classes_and_a_self_check(folder, session):
    model = onnx.load(folder / "model.onnx")
    onnx.checker.check_model(model)
    assert {opset.domain for opset in model.opset_import} == {"", "ai.onnx.ml"}
    classes = session.get_modelmeta().custom_metadata_map["classes"]
    assert json.loads(classes) == list(tiny.CUES)
    assert json.loads((folder / "labels.json").read_bytes()) == list(tiny.CUES)
    self_check(session, folder)


@pytest.mark.parametrize("lengths", [[], [2], [4], [1, 1], [4, -1], [2**63 - 1, 2**63 - 1, 5]])
def test_lengths_that_do_not_add_up_are_an_error(session, lengths):
    with pytest.raises(Exception, match="the lengths must add up"):
        session.run(None, inputs_of(["cat"]) | {"lengths": np.array(lengths, np.int64)})


EDGES = [
    b"a",
    b"\0",
    *(bytes([x]) for x in b"\x80\x8f\x90\x9f\xa0\xbf\xc0\xc1\xc2\xe0\xed\xf0\xf4\xff"),
]


@settings(max_examples=200)
@given(st.lists(st.lists(st.sampled_from(EDGES), max_size=4).map(b"".join), max_size=2))
def test_bytes_are_an_error_just_when_python_cannot_decode_them(session, texts):
    inputs = {
        "bytes": np.frombuffer(b"".join(texts), np.uint8),
        "lengths": np.array([len(text) for text in texts], np.int64),
    }
    if all(text.decode(errors="ignore").encode() == text for text in texts):
        assert len(session.run(["label"], inputs)[0]) == len(texts)
    else:
        with pytest.raises(Exception, match="must be valid UTF-8"):
            session.run(None, inputs)


@pytest.mark.parametrize(
    ("data", "lengths"),
    [
        ("é".encode(), [1, 1]),  # cut between two texts
        (b"\xed\xa0\x80", [3]),  # a surrogate
        (b"\xe0\x9f\xbf", [3]),  # too long for its code point
        (b"\xf0\x8f\xbf\xbf", [4]),
        (b"\xf4\x90\x80\x80", [4]),  # beyond Unicode
    ],
)
def test_what_is_nearly_utf8_is_an_error(session, data, lengths):
    with pytest.raises(Exception, match="must be valid UTF-8"):
        session.run(None, {"bytes": np.frombuffer(data, np.uint8), "lengths": np.array(lengths)})


@pytest.mark.parametrize(
    "name", ["3/kim", "4/crepe", "4/crepe-residual", "4/kim-cnn", "4/kim-several", "4/ngrams"]
)
def test_every_kind_of_saved_model(name, tmp_path):
    model = runtime.load(RELEASED / name)
    own_texts = json.loads((RELEASED / f"{name}.json").read_bytes())["texts"]
    texts = [text.encode(errors="ignore").decode() for text in own_texts]
    check(exported(model, tmp_path), model, texts + TEXTS)


@pytest.mark.parametrize(
    ("kind", "decision"),
    [
        (OneLabel, {"min_confidence": 0.01}),  # which withholds only what is unreadable
        (OneLabel, {"min_confidence": 0.8, "score_curve": (2.0, -1.0), "is_centred": True}),
        (OneLabel, {"thresholds": (0.5, 0.2, 0.1), "targeted": (2, 1), "min_confidence": 0.15}),
        (SeveralLabels, {"thresholds": (0.2, 0.5, 0.9), "min_confidence": 0.3}),
        (SeveralLabels, {"score_curve": (0.5, 3.0, 0.5, 2.0, 1.5, 0.25)}),
    ],
)
def test_every_kind_of_threshold(plain, kind, decision, tmp_path):
    task = kind(np.array(list(tiny.CUES)), **decision)
    model = replace(plain, task=task).predictor()
    session = exported(model, tmp_path)
    self_check(session, tmp_path)
    found = check(session, model, [*TEXTS, *tiny.rows()[0], "\u3000", "§"])
    assert len(np.unique(found[task.answer_key])) > 2


@pytest.mark.parametrize("activation", sorted(set(get_args(Activation)) - {"relu"}))
def test_every_activation(plain, activation, tmp_path):
    assert ACTIVATIONS.keys() == kim.ACTIVATIONS.keys()
    cnn = plain.parts["cnn"]
    cnn = replace(cnn, config=cnn.config | {"activation": activation})
    model = replace(plain, parts=plain.parts | {"cnn": cnn}).predictor()
    check(exported(model, tmp_path), model, TEXTS)


def test_marked_pads_and_a_vector_for_unknown_words(fitted_kim, tmp_path):
    model = fitted_kim.trained_.with_min_confidence(0.01)
    check(exported(model, tmp_path), model, TEXTS)
    with pytest.raises(InputError, match="already exists"):
        fitted_kim.export(tmp_path, format="onnx")


@pytest.mark.parametrize(
    ("options", "tolerance"),
    [
        ({"tokenizer": "kim", "max_length": 3, "variant": "multichannel"}, 1e-5),
        ({"precision": "mixed_bfloat16", "activation": "gelu"}, 0.02),  # the graph is in float32
    ],
)
def test_other_networks_whole_and_from_ids(options, tolerance, tmp_path):
    tiny.write_vectors(tmp_path / "vectors.txt", tiny.FILLERS)
    classifier = tiny.kim(vectors=tmp_path / "vectors.txt", validation_fraction=0, **options)
    expected = tiny.untrained(classifier, TEXTS * 2, [0, 1] * len(TEXTS)).predict_proba(TEXTS)
    found = ask(exported(classifier.trained_, tmp_path / "onnx"), TEXTS)
    assert_allclose(found["probabilities"], expected, atol=tolerance)
    classifier.export(tmp_path / "onnx", format="onnx", cnn_only=True, overwrite=True)
    assert_allclose(run_cnn_only(tmp_path / "onnx", TEXTS), expected, atol=tolerance)


@pytest.mark.parametrize("name", ["average", "k_max", "DeeperKim", "deeper_crepe"])
def test_own_networks(fitted_own, name, tmp_path):
    model = fitted_own(name).trained_
    check(exported(model, tmp_path), model, TEXTS)


@pytest.mark.parametrize("model", ["default", "crepe"])
def test_cnn_only_takes_ids(model, request, tmp_path):
    classifier = request.getfixturevalue(f"fitted_{model}")
    classifier.export(tmp_path, format="onnx", cnn_only=True)
    alone = softmax(classifier.score_texts(TEXTS).unweighted["cnn"], axis=1)
    assert_allclose(run_cnn_only(tmp_path, TEXTS), alone, atol=1e-5)
    assert json.loads((tmp_path / "labels.json").read_bytes()) == classifier.classes_.tolist()


def test_what_has_no_onnx_form_is_refused_by_name(plain, tmp_path):
    lazy = replace(plain.parts["cnn"], steps=[steps.LOWERCASE, steps.replace("<.*?>", " ")])
    model = replace(plain, parts=plain.parts | {"cnn": lazy}).predictor()
    with pytest.raises(InputError, match=r"step 2 \(replace '<\.\*\?>'\).*--cnn-only"):
        export_onnx(model, tmp_path / "onnx", overwrite=False)
    with pytest.raises(InputError, match=r"FarmHash.*--cnn-only"):
        crepe_kim.load(RELEASED / "1/kim").export(tmp_path / "onnx", format="onnx")
    assert not (tmp_path / "onnx").exists()


def test_the_command_needs_no_tensorflow_and_ships_nothing_private(plain, tmp_path):
    record = replace(plain.record, source="private.csv", columns={"text": "private column"})
    (tmp_path / "model").mkdir()
    for name, contents in replace(plain, record=record).to_files("0").items():
        (tmp_path / "model" / name).write_bytes(contents)
    program = "import sys; sys.modules['tensorflow'] = None; import crepe_kim.cli as c; c.main()"
    command = "export", tmp_path / "model", tmp_path / "onnx", "--format", "onnx"
    printed = subprocess.check_output([sys.executable, "-c", program, *command], text=True)
    assert "UTF-8 in" in printed
    shipped = b"".join(path.read_bytes() for path in (tmp_path / "onnx").iterdir())
    assert b"private" not in shipped
    assert plain.fingerprints.hashes[:1].tobytes() not in shipped


def test_real_english_german_and_chinese(real, tmp_path):
    german = real("wild/gnad10k_test.csv").read_text("utf-8").split("\n")[:-1]
    corpora = [
        pd.read_csv(real("wild/banking77_test.csv"))["text"].tolist()[::3],
        [line.partition(";")[2] for line in german[::10]],
        pd.read_csv(real("wild/chnsenticorp_hotel.csv"))["review"].dropna().tolist()[::15],
    ]
    texts = [text for corpus in corpora for text in corpus]
    # Arbitrary labels make every word and n-gram count, so that a wrong token shows.
    learnt = [text[:400] for text in texts[::4]]
    classifier = tiny.default(epochs=1, validation_fraction=0)
    classifier.fit(learnt, [len(text) % 3 for text in texts[::4]])
    check(exported(classifier.trained_, tmp_path), classifier, texts)

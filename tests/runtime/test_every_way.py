"""A threshold, and several labels, give one answer however the model is run."""

import json
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest
import tensorflow as tf
import tiny
from typer.testing import CliRunner

from crepe_kim.cli import make_app
from crepe_kim.cli.server.protocol import answer
from crepe_kim.runtime import load

TEXTS = ["my old cat", "a red fig", "the very", "qqq", "", " \t"]


def run(*arguments):
    result = CliRunner().invoke(
        make_app(arguments[0]), list(map(str, arguments)), catch_exceptions=False
    )
    assert result.exit_code == 0, result.stderr
    return result


def with_a_threshold():
    return tiny.kim(min_confidence=0.9).fit(*tiny.rows())


def with_several_labels():
    (texts, labels), (more_texts, more_labels) = tiny.rows(), tiny.rows(seed=1)
    pairs = [f"{first} {second}" for first, second in zip(texts, more_texts[1:], strict=False)]
    lists = [[label] for label in labels] + list(
        map(list, zip(labels, more_labels[1:], strict=False))
    )
    classifier = tiny.kim(ngrams=True, group_copies=False)  # it validates on rows that it learns
    return classifier.fit(texts + pairs, lists, validation_data=(pairs, lists[48:]))


@pytest.fixture(scope="module", params=[with_a_threshold, with_several_labels])
def model(request, tmp_path_factory):
    classifier, folder = request.param(), tmp_path_factory.mktemp("runs") / "model"
    classifier.save(folder)
    found = classifier.score_texts(TEXTS)
    labels = list(found.labels)
    if request.param is with_a_threshold:
        assert (labels[0], labels[3:]) == ("animal", [None, None, None])
    else:
        assert labels[:2] == [["animal"], ["colour", "fruit"]]
    return SimpleNamespace(folder=folder, found=found, labels=labels, key=found.task.answer_key)


def test_the_command_line(model):
    printed = run("predict", model.folder, *(f"--input={text}" for text in TEXTS), "--json")
    rows = list(map(json.loads, printed.stdout.splitlines()))
    assert [row[model.key] for row in rows] == model.labels
    assert [row["answered"] for row in rows] == model.found.answered.tolist()
    assert [row["confidence"] for row in rows] == pytest.approx(model.found.confidence, abs=1e-5)
    explained = run("explain", model.folder, "--input", TEXTS[0], "--input", TEXTS[3])
    assert explained.stderr.count("threshold") == (model.labels[3] is None)


def test_the_wheel(model, tmp_path):
    options = "--format", "wheel", "--name", "tickets", "--json"
    wheel = json.loads(run("export", model.folder, tmp_path, *options).stdout)["wheel"]
    subprocess.run([sys.executable, "-m", "zipfile", "-e", wheel, tmp_path], check=True)
    program = f"import json, tickets; print(json.dumps(list(tickets.load().predict({TEXTS}))))"
    printed = subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path)
    assert json.loads(printed) == model.labels


def test_the_server_answers_as_the_saved_model_in_a_session(model, tmp_path):
    run("export", model.folder, tmp_path / "1")
    with tf.compat.v1.Session(graph=tf.Graph()) as session:
        graph = tf.compat.v1.saved_model.loader.load(session, ["serve"], str(tmp_path / "1"))
        signature = graph.signature_def["serving_default"]
        wanted = {name: output.name for name, output in signature.outputs.items()}
        theirs = session.run(wanted, {signature.inputs["text"].name: TEXTS})
    ours = answer(load(model.folder), json.dumps({"inputs": TEXTS}).encode(), 10)["outputs"]
    assert ours.pop("no_known_token") == (~model.found.known).tolist()
    assert ours.keys() == theirs.keys()
    for name, values in theirs.items():
        if values.dtype == object:
            assert ours[name] == values.astype(str).tolist()
        else:
            np.testing.assert_allclose(ours[name], values, atol=1e-5)
    assert ours["answered"] == model.found.answered.tolist()
    given = [
        list(filter(None, row)) if model.key == "labels" else row or None for row in ours[model.key]
    ]
    assert given == model.labels

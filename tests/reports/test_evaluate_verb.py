"""evaluate's options, on a model whose scores are known."""

import json
import subprocess
import sys
from importlib import import_module

import numpy as np
import pytest
from typer.testing import CliRunner

from crepe_kim.cli import make_app
from crepe_kim.runtime.tasks import OneLabel, SeveralLabels

CLASSES = np.array([1, 2])
SCORES = [[3, -3], [-1, 2], [0.2, -0.2], [0.1, 0.3]]


@pytest.fixture
def run(lookup, monkeypatch, tmp_path):
    def evaluate(task, labels, *options, **record):
        model, verb = lookup(task, SCORES, **record), import_module("crepe_kim.cli.evaluate")
        monkeypatch.setattr(verb, "read_description", lambda folder: model)
        monkeypatch.setattr(verb, "open_model", lambda folder, network, file: model)
        rows = [{"text": text, "label": own} for text, own in zip(model.texts, labels, strict=True)]
        (file := tmp_path / "rows.jsonl").write_text("\n".join(map(json.dumps, rows)))
        arguments = ["evaluate", "model", str(file), "--json", *map(str, options)]
        return CliRunner().invoke(make_app("evaluate"), arguments, catch_exceptions=False)

    return evaluate


def test_the_options_replace_the_models_threshold(run, tmp_path):
    result = run(
        OneLabel(CLASSES, 0.99),
        ["1", "2.0", "1", "none of them"],
        *("--min-confidence", 0.8, "--out-of-scope", "none of them"),
        *("--report", tmp_path / "page.html"),
        threshold={"summary": "An old promise."},
    )
    expected = {
        "accuracy": 2 / 3,
        "accuracy_without_threshold": 1,
        "unseen_labels": [],
        "answered": 0.5,
        "answered_accuracy": 1,
        "in_scope_accuracy": 2 / 3,
        "out_of_scope_recall": 1,
        "auroc": 1,
    }
    assert {key: json.loads(result.stdout)[key] for key in expected} == expected
    assert "Warning" not in result.stderr
    assert "An old promise" not in (tmp_path / "page.html").read_text(encoding="utf-8")


def test_the_models_own_out_of_scope_label_needs_no_option(run):
    result = run(OneLabel(CLASSES, 0.8, out_of_scope=0), ["1", "2", "0", "0.0"])
    assert json.loads(result.stdout)["out_of_scope_rows"] == 2
    assert "never saw" not in result.stderr


def test_an_out_of_scope_label_that_no_row_has_draws_a_warning(run):
    assert (
        "No row has the label 'x'" in run(OneLabel(CLASSES), "1212", "--out-of-scope", "x").stderr
    )


@pytest.mark.parametrize("labels", [[["1"], ["2"], ["1"], ["1", "2"]], "1212"])
def test_a_model_of_several_labels_takes_lists_or_single_labels(run, labels):
    found = json.loads(run(SeveralLabels(CLASSES), labels).stdout)
    assert (found["precision_at_1"], found["micro_recall"]) == (1, 1)
    assert found["accuracy"] == (0.75 if labels == "1212" else 1)


@pytest.mark.parametrize(
    ("task", "labels", "options", "cause"),
    [
        (OneLabel, "1212", ["--out-of-scope", "2"], "one of this model's classes"),
        (OneLabel, "1212", ["--min-confidence", 80], "give 0 to 1"),
        (OneLabel, [["1", "2"]] * 4, [], "several labels"),
        (SeveralLabels, "1212", ["--out-of-scope", "x"], "one label a text"),
    ],
)
def test_mistakes_are_refused(run, task, labels, options, cause):
    result = run(task(CLASSES), labels, *options)
    assert result.exit_code == 2 and cause in result.stderr


def test_scoring_imports_nothing_slow():
    code = "import sys, crepe_kim.cli.evaluate; print(*sys.modules)"
    imported = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"tensorflow", "keras", "sklearn", "scipy", "matplotlib"} & set(imported)

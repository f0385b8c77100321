"""predict and export, on models with a threshold or with several labels."""

import csv
import io
import json
from dataclasses import replace
from pathlib import Path

import pytest

from crepe_kim.cli import predict
from crepe_kim.runtime import load
from crepe_kim.runtime.tasks import SeveralLabels

FORMATS = Path(__file__).parents[1] / "released" / "formats"
MODEL = FORMATS / "2" / "kim"
TEXTS = "--input", "my cat", "--input", " "


@pytest.fixture
def with_task(monkeypatch):
    def change(task_of):
        model = load(MODEL)
        changed = replace(model, task=task_of(model.task))
        monkeypatch.setattr(predict, "open_model", lambda *_: changed)

    return change


def table(result):
    return list(csv.DictReader(io.StringIO(result.stdout)))


def test_the_models_threshold_holds_unless_another_is_given(cli, with_task):
    with_task(lambda task: task.with_min_confidence(0.01))
    result = cli.ok("predict", MODEL, *TEXTS)
    found = [(bool(row["label"]), row["answered"].lower()) for row in table(result)]
    assert found == [(True, "true"), (False, "false")]
    assert "1 of 2 rows, under the model's threshold" in result.stderr

    rows = table(cli.ok("predict", MODEL, *TEXTS, "--min-confidence", 0))
    assert list(rows[0]) == ["text", "label", "confidence", "no_known_token"]
    assert all(row["label"] for row in rows)


def test_several_labels_are_a_list(cli, with_task):
    with_task(lambda task: SeveralLabels(task.classes, thresholds=(0.0, 1.1, 0.0)))
    first, _, last = load(MODEL).classes_.tolist()
    line = json.loads(cli.ok("predict", MODEL, *TEXTS[:2], "--json").stdout)
    assert (line["labels"], line["answered"], "label" in line) == ([first, last], True, False)
    (row,) = table(cli.ok("predict", MODEL, *TEXTS[:2], "--top-k", 2))
    assert (row["labels"], row["label_1"]) == (f"{first}, {last}", str(line["top"][0]["label"]))


def test_a_folder_of_the_first_release_is_answered_by_tensorflow(cli):
    expected = json.loads((FORMATS / "1/kim.json").read_bytes())
    result = cli.ok("predict", FORMATS / "1/kim", "--input", expected["texts"][0], "--json")
    found = list(json.loads(result.stdout)["probabilities"].values())
    assert found == pytest.approx(expected["probabilities"][0], abs=1e-5)


def test_predict_imports_no_heavy_library(cli):
    process = cli.start("predict", MODEL, *TEXTS, python=("-X", "importtime"))
    printed, log = process.communicate(timeout=60)
    assert len(printed.splitlines()) == 3
    imported = {line.rpartition("|")[2].strip() for line in log.splitlines()}
    heavy = {"tensorflow", "keras", "sklearn", "scipy", "pandas", "pyarrow", "matplotlib"}
    assert imported & {*heavy, "numpy"} == {"numpy"}


def test_a_shrunken_wheel_is_compared_with_the_model(cli, rows_file, tmp_path):
    command = "export", MODEL, tmp_path, "--format", "wheel", "--name", "tickets", "--overwrite"
    size = json.loads(cli.ok(*command, "--json").stdout)["megabytes"] - 0.001
    assert "made-up texts" in cli.ok(*command, "--max-size", size).stdout
    found = json.loads(cli.ok(*command, "--max-size", size, "--test", rows_file, "--json").stdout)
    assert Path(found["wheel"]).stat().st_size < size * 1e6
    assert (found["agreement"], found["test"]["rows"]) == (1.0, 48)
    assert found["test"]["accuracy"] == found["full_model_test"]["accuracy"]
    assert "--format wheel" in cli.refusal("export", MODEL, tmp_path / "other", "--max-size", 1)

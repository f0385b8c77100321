"""predict and export: thresholds, lists of labels, and who does the work."""

import csv
import io
import json
from dataclasses import replace
from pathlib import Path

import pytest
import tiny

from crepe_kim.cli import predict
from crepe_kim.formats import saving
from crepe_kim.runtime import crepe, load
from crepe_kim.runtime.tasks import SeveralLabels

FORMATS = Path(__file__).parents[1] / "released" / "formats"
TEXTS = "--input", "my cat", "--input", " "


@pytest.fixture(scope="module")
def model(fitted_kim, tmp_path_factory):
    fitted_kim.save(folder := tmp_path_factory.mktemp("runs") / "kim")
    return folder


@pytest.fixture
def with_task(model, monkeypatch):
    def change(task_of):
        loaded = load(model)
        changed = replace(loaded, task=task_of(loaded.task))
        monkeypatch.setattr(predict, "open_model", lambda *_: changed)

    return change


@pytest.fixture
def left_to_tensorflow(monkeypatch):
    """The folders that TensorFlow is asked to open."""
    opened, restore = [], saving.restore
    monkeypatch.setattr(saving, "restore", lambda x: opened.append(Path(x.origin)) or restore(x))
    return opened


def table(result):
    return list(csv.DictReader(io.StringIO(result.stdout)))


def test_the_models_threshold_holds_unless_another_is_given(cli, model, with_task):
    with_task(lambda task: task.with_min_confidence(0.01))
    result = cli.ok("predict", model, *TEXTS)
    found = [(bool(row["label"]), row["answered"].lower()) for row in table(result)]
    assert found == [(True, "true"), (False, "false")]
    assert "1 of 2 rows, under the model's threshold" in result.stderr

    rows = table(cli.ok("predict", model, *TEXTS, "--min-confidence", 0))
    assert list(rows[0]) == ["text", "label", "confidence", "no_known_token"]
    assert all(row["label"] for row in rows)


def test_the_top_guesses_include_a_first_one_that_is_withheld(cli, model):
    command = "predict", model, "--input", "my old", "--top-k", 3, "--min-confidence"
    (free,), (withheld,) = (table(cli.ok(*command, least)) for least in (0, 1))
    assert (withheld["label"], withheld["label_1"]) == ("", free["label"])
    assert (withheld["label_3"], "label_1" in free) == (free["label_3"], False)


def test_several_labels_are_a_list(cli, model, with_task):
    with_task(lambda task: SeveralLabels(task.classes, thresholds=(0.0, 1.1, 0.0)))
    first, _, last = load(model).classes_.tolist()
    line = json.loads(cli.ok("predict", model, *TEXTS[:2], "--json").stdout)
    assert (line["labels"], line["answered"], "label" in line) == ([first, last], True, False)
    (row,) = table(cli.ok("predict", model, *TEXTS[:2], "--top-k", 2))
    assert (row["labels"], row["label_1"]) == (f"{first}, {last}", str(line["top"][0]["label"]))


def test_a_folder_of_the_first_release_is_answered_by_tensorflow(cli):
    expected = json.loads((FORMATS / "1/kim.json").read_bytes())
    result = cli.ok("predict", FORMATS / "1/kim", "--input", expected["texts"][0], "--json")
    found = list(json.loads(result.stdout)["probabilities"].values())
    assert found == pytest.approx(expected["probabilities"][0], abs=1e-5)


def test_predict_imports_no_heavy_library(cli, model):
    process = cli.start("predict", model, *TEXTS, python=("-X", "importtime"))
    printed, log = process.communicate(timeout=60)
    assert len(printed.splitlines()) == 3
    imported = {line.rpartition("|")[2].strip() for line in log.splitlines()}
    heavy = {"tensorflow", "keras", "sklearn", "scipy", "pandas", "pyarrow", "matplotlib"}
    assert imported & {*heavy, "numpy"} == {"numpy"}


def test_only_a_large_job_for_crepe_goes_to_tensorflow(
    cli, model, rows_file, tmp_path, left_to_tensorflow, monkeypatch
):
    def confidences(folder):
        printed = cli.ok("predict", folder, rows_file, "--json").stdout
        return [json.loads(line)["confidence"] for line in printed.splitlines()]

    tiny.untrained(tiny.crepe(filters=4)).save(tmp_path)
    expected = confidences(tmp_path)
    monkeypatch.setattr(crepe, "WORK_TO_REPAY_A_START", rows_file.stat().st_size * 4**2)
    assert (len(confidences(model)), left_to_tensorflow) == (48, [])
    assert confidences(tmp_path) == pytest.approx(expected, abs=1e-5)
    cli.ok("evaluate", tmp_path, rows_file)
    assert left_to_tensorflow == [tmp_path, tmp_path]

"""No verb writes over what it reads. Each is refused before it opens a model."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import pytest
import tiny

from crepe_kim import InputError, NgramClassifier, cross_validate, sweep
from crepe_kim.storage import locked

ROWS = "text,label\nmy cat,animal\n"


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("model").mkdir()
    for name in "rows.csv", "mine.py", "model/rows.csv":
        Path(name).write_text(ROWS)
    Path("soft.csv").symlink_to("rows.csv")
    Path("hard.csv").hardlink_to("rows.csv")
    Path("linked").symlink_to("model")


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("compare model model rows.csv --out rows.csv", "is also the input"),
        ("predict model rows.csv --out soft.csv", "is also the input"),
        ("predict model soft.csv --out model/../rows.csv", "is also the input"),
        ("cv rows.csv --predictions hard.csv", "is also the input"),
        ("evaluate model rows.csv --report rows.csv", "is also the input"),
        ("train rows.csv --out new --network mine.py:build --report mine.py", "is also the input"),
        ("train rows.csv --out new --set vectors=mine.py --report mine.py", "is also the input"),
        ("evaluate model rows.csv --report linked/report.html", "lies in the input"),
        ("train rows.csv --test model/rows.csv --out linked", "holds the input"),
        ("train rows.csv --out new --report new/mistakes.html", "quotes texts"),
    ],
)
def test_an_output_that_meets_an_input_is_refused(cli, command, words):
    assert words in cli.refusal(*command.split(), "--overwrite")
    assert Path("rows.csv").read_text() == ROWS


def test_a_folder_that_is_only_added_to_may_hold_an_input(cli):
    assert "has no model.json" in cli.refusal("export", "model", ".", "--format", "wheel")


@pytest.fixture(params=["saved", "stopped", "running"])
def beside_a_run(request):
    """A classifier, beside the folder `run` of a model, of a checkpoint, or of a first epoch."""
    classifier = NgramClassifier(validation_fraction=0.0).fit(*tiny.rows())
    held = ExitStack()
    with ThreadPoolExecutor(1) as other_run:
        if request.param == "saved":
            classifier.save("run")
        elif request.param == "stopped":
            Path("run").mkdir()
            Path("run/checkpoint.npz").touch()
        else:
            other_run.submit(held.enter_context, locked("run")).result()
        yield classifier
        other_run.submit(held.close).result()


def test_nothing_is_written_into_the_folder_of_a_model_or_a_fit(cli, beside_a_run):
    before = sorted(Path().rglob("*"))
    for command in [
        "export model run/dist --format wheel --name tickets",
        "export model run --format wheel --name tickets",
        "cv rows.csv --out run",
        "predict model rows.csv --out run/answers.csv",
        "train rows.csv --out run/a/b",
        "train rows.csv --out new --report run/report.html",
    ]:
        assert "is the folder of a model" in cli.refusal(*command.split())
    model, rows = beside_a_run, tiny.rows()
    for call in [
        lambda: model.export("run/dist", format="wheel", name="tickets"),
        lambda: model.save("run/a/b"),
        lambda: model.fit(*rows, run_dir="run/a"),
        lambda: cross_validate(model, *rows, out="run"),
        lambda: sweep(model, *rows, {"min_groups": [1, 2]}, out="run/sweep"),
    ]:
        with pytest.raises(InputError, match="is the folder of a model"):
            call()
    assert sorted(Path().rglob("*")) == before


def test_a_killed_runs_lock_and_a_folder_of_other_files_are_no_model(cli):
    Path(".empty.lock").touch()
    Path("classifier.json").touch()
    assert "has no model.json" in cli.refusal("export", "model", "empty/dist")

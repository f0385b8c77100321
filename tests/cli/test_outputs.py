"""No verb writes over what it reads. Each is refused before it opens a model."""

from pathlib import Path

import pytest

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

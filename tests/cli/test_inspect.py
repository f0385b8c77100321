import json
import os
from pathlib import Path

import pytest

import crepe_kim


def test_json(cli, write_csv):
    rows = [("NA", "007"), ("two words", "b"), ("", "b"), ("two words", "b")]
    found = json.loads(cli.ok("inspect", write_csv(rows), "--head", 1, "--json").stdout)
    assert (found["rows"], found["labels"]) == (3, {"b": 2, "007": 1})
    assert (found["text_columns"], found["label_column"]) == (["text"], "label")
    assert found["head"] == [{"text": "NA", "label": "007"}]
    assert (found["duplicates"], found["left_out"]["no_text"]) == (1, 1)


def test_file_options_reach_the_reader(cli, tmp_path):
    path = tmp_path / "rows.dat"
    path.write_bytes("x;café;au lait\ny;tea;\ny;green;tea\n".encode("cp1252"))
    options = "--encoding cp1252 --separator ; --quote none --no-header --format csv --min-words 2"
    columns = "--text 2 --text 3 --label 1"
    found = json.loads(cli.ok("inspect", path, *f"{options} {columns} --json".split()).stdout)
    assert found["head"] == [
        {"text": "café au lait", "label": "x"},
        {"text": "green tea", "label": "y"},
    ]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.txt", "It came late, and wet\nPaid twice\nWhere is it?\n"),
        ("a.csv", 'id,text\n1,"It came late, and wet"\n2,Paid twice\n3,Where is it?\n'),
        ("a.tsv", "text\tlabel\nIt came late, and wet\t\nPaid twice\t\nWhere is it?\t\n"),
    ],
)
def test_texts_without_labels(cli, tmp_path, name, content):
    (tmp_path / name).write_text(content)
    found = json.loads(cli.ok("inspect", tmp_path / name, "--head", 1, "--json").stdout)
    assert (found["rows"], found["labels"]) == (3, {})
    assert found["head"] == [{"text": "It came late, and wet"}]
    assert "3 rows, with no labels." in cli.ok("inspect", tmp_path / name).stdout


def test_several_labels(cli, write_csv):
    rows = [("Both", 1, 1, 0), ("Neither", 0, 0, 0), ("Doubtful", 0, 0, 1)]
    path = write_csv(rows, header=("text", "late", "broken", "unsure"))
    options = ["--label", "late", "--label", "broken", "--label", "unsure"]
    found = json.loads(cli.ok("inspect", path, *options, "--skip-label", "unsure", "--json").stdout)
    assert found["multi_label"]
    assert found["head"] == [
        {"text": "Both", "labels": ["late", "broken"]},
        {"text": "Neither", "labels": []},
    ]
    shown = cli.ok("inspect", write_csv([("Both", "a#b")]), "--label-separator", "#").stdout
    assert "a + b" in shown
    assert "Labels on a row" in shown


def test_markup_and_control_characters_are_printed_inertly(cli, write_csv):
    result = cli.ok("inspect", write_csv([("[/b] :cat: \x1b[2J", "[red]\x07"), ("plain", "b")]))
    assert r"[/b] :cat: \x1b[2J" in result.stdout
    assert r"[red]\x07" in result.stdout
    assert r"[red]\x07" in result.stderr
    assert not {"\x1b", "\x07"} & set(result.output)


def test_version(cli):
    assert cli.ok("--version").stdout == f"crepe-kim {crepe_kim.__version__}\n"


def test_tensorflow_waits_until_it_is_needed(cli, rows_file, tmp_path):
    for code, *arguments in [
        (0, "--help"),
        (0, "inspect", rows_file),
        (2, "train", rows_file, "--out", tmp_path / "model", "--test", "absent.csv"),
    ]:
        process = cli.start(*arguments, python=["-X", "importtime"])
        imported = {line.split("|")[-1].strip() for line in process.communicate()[1].splitlines()}
        assert process.returncode == code
        assert "typer" in imported
        assert not imported & {"tensorflow", "keras", "sklearn", "gensim"}


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX pipes")
def test_a_closed_pipe_is_quiet(cli, rows_file):
    reading_end, writing_end = os.pipe()
    os.close(reading_end)
    process = cli.start("inspect", rows_file, "--json", stdout=writing_end)
    os.close(writing_end)
    assert (process.communicate()[1], process.returncode) == ("", 141)


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_a_full_disk_is_one_line(cli, rows_file):
    with Path("/dev/full").open("w") as full:
        process = cli.start("inspect", rows_file, "--json", stdout=full)
    [line] = process.communicate()[1].splitlines()
    assert process.returncode == 2
    assert line.startswith("Error: No space left on device")

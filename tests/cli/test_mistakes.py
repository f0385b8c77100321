"""A mistake exits with 2 and one line, before any training."""

import pytest

from crepe_kim.storage import locked


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--label", "team"], "team"),
        (["--text", "body"], "body"),
        (["--test", "absent.csv"], "absent.csv"),
        (["--validation", "absent.csv"], "absent.csv"),
        (["--test-fraction", "20"], "such as 0.2"),
        (["--test-fraction", "0.2", "--test", "other.csv"], "keep one"),
        (["--model", "bert"], "'kim', 'crepe'"),
        (["--preset", "best"], "'default', 'paper'"),
        (["--variant", "static"], "--vectors"),
        (["--vectors", "absent.vec"], "no vector file"),
        (["--epochs", "0"], "epochs cannot be 0"),
        (["--epochs", "2", "--set", "epochs=3"], "keep one"),
        (["--set", "dropuot=0.1"], "did you mean dropout?"),
        (["--set", "dropout=high"], "dropout cannot be 'high'"),
        (["--set", "dropout"], "NAME=VALUE"),
        (["--encoding", "klingon"], "klingon"),
        (["--network", "absent.py:build"], "names no Python file"),
    ],
)
def test_wrong_options(cli, rows_file, tmp_path, arguments, words):
    assert words in cli.refusal("train", rows_file, "--out", tmp_path / "model", *arguments)
    assert not (tmp_path / "model").exists()


@pytest.mark.parametrize(
    ("contents", "words"),
    [
        (None, "rows.csv"),
        (b"", "empty"),
        (b"text,label\none thing,a\nanother thing,a\n", "training needs two"),
        (b"text,label\n" + b"".join(b"a text,%d\n" % n for n in range(20)), "its own label"),
        (b"text,label\ncaf\xe9 au lait,a\ntea for two,b\n", "--encoding"),
    ],
    ids=["missing", "empty", "one class", "unique labels", "not UTF-8"],
)
def test_wrong_files(cli, tmp_path, contents, words):
    if contents is not None:
        (tmp_path / "rows.csv").write_bytes(contents)
    assert words in cli.refusal("train", tmp_path / "rows.csv", "--out", tmp_path / "model")


def test_a_file_that_is_not_vectors(cli, rows_file, tmp_path):
    line = cli.refusal("train", rows_file, "--out", tmp_path / "model", "--vectors", rows_file)
    assert "rows.csv" in line
    assert "vector" in line


def test_a_folder_that_is_not_a_model(cli, rows_file, tmp_path):
    for verb, *rest in [
        ("evaluate", rows_file),
        ("predict", rows_file),
        ("explain", "--input", "a cat"),
        ("export", tmp_path.with_name("serving")),
    ]:
        assert "name a folder that train or save wrote" in cli.refusal(verb, tmp_path, *rest)


def test_a_folder_of_other_files_is_never_replaced(cli, rows_file, tmp_path):
    (tmp_path / "thesis.txt").write_text("three years of work")
    assert "other files" in cli.refusal("train", rows_file, "--out", tmp_path, "--overwrite")
    assert (tmp_path / "thesis.txt").read_text() == "three years of work"


def test_an_error_of_the_system_is_one_line(cli, rows_file):
    assert str(rows_file) in cli.refusal("train", rows_file, "--out", rows_file / "a" / "model")


def test_a_folder_in_use_is_refused(cli, rows_file, tmp_path):
    with locked(tmp_path / "model"):
        second = cli.start("train", rows_file, "--out", tmp_path / "model", "--overwrite")
        _, errors = second.communicate()
    assert second.returncode == 2
    assert errors.startswith("Error: Another run is writing to")
    assert errors.count("\n") == 1


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["bert"], "'kim', 'crepe'"),
        (["kim", "--dataset", "ag_news"], "'mr'"),
        (["kim", "--variant", "small"], "'rand'"),
        (["kim", "--train", "absent"], "absent does not exist"),
        (["kim", "--set", "out=here"], "no setting 'out'"),
        (["kim", "--set", "variant=rand"], "--variant"),
    ],
)
def test_wrong_cells(cli, arguments, words):
    assert words in cli.refusal("replicate", *arguments)

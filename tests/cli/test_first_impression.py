"""What a new user sees first: the help, and the end of a training run."""

import re

import pytest
import tiny
from typer.testing import CliRunner

from crepe_kim.cli import VERBS, make_app


def run(*arguments):
    return CliRunner().invoke(make_app(arguments[0]), list(map(str, arguments)))


def test_the_help_of_train_has_an_example_and_short_groups():
    page = run("train", "--help").stdout
    _, *groups = re.split(r"^\S.*:\n", page, flags=re.MULTILINE)
    assert "crepe-kim train tickets.csv --out" in page
    assert max(group.count("\n  -") for group in groups) < 16
    assert {"--out", "--label", "--test-fraction"} <= set(groups[1].split())


def test_no_summary_of_a_verb_is_cut_short():
    verbs = run("--help").stdout.partition("Commands:")[2]
    assert "..." not in verbs
    assert verbs.count(".\n") == len(VERBS)


@pytest.mark.parametrize("target", ["0.6", "0.999"])
def test_a_test_score_stands_alone_and_nothing_is_said_twice(tmp_path, target):
    texts, labels = tiny.rows(150)
    rows = [f"{text},{label}" for text, label in zip(texts, labels, strict=True)]
    (file := tmp_path / "rows.csv").write_text("\n".join(["text,label", *rows, *rows[:9]]))
    options = "--model", "ngrams", "--test-fraction", 0.2, "--target-recall", f"fruit={target}"
    result = run("train", file, "--out", tmp_path / "model", *options)
    assert result.exit_code == 0
    assert result.stdout.startswith("Test:") and "Validation:" not in result.stdout
    assert len(re.findall("repeat another|duplicate row", result.output)) == 1
    assert result.output.count("The label 'fruit' is given") == 1


def test_a_rare_class_brings_no_advice_on_a_target_that_was_given(tmp_path):
    texts, _ = tiny.rows(300)
    rows = [f"{x},{'rare' if n % 30 == 2 else 'usual'}" for n, x in enumerate(texts)]
    (file := tmp_path / "rows.csv").write_text("\n".join(["text,label", *rows]))
    command = "train", file, "--model", "ngrams", "--overwrite", "--out", tmp_path / "model"
    assert "To catch it" in run(*command).stderr
    assert "To catch it" not in run(*command, "--target-recall", "rare=0.5").stderr


@pytest.mark.parametrize("target", ["0.9", "fruit", "fruit=90", "fruit=1", "=0.9"])
def test_a_target_needs_a_label_and_a_share(tmp_path, target):
    result = run("train", "absent.csv", "--out", tmp_path, "--target-precision", target)
    assert result.exit_code == 2
    assert "as in spam=0.95" in result.stderr

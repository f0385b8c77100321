"""What may and may not decide compare's verdict, on models whose scores are known."""

import re
from importlib import import_module

import numpy as np
import pytest
from typer.testing import CliRunner

from crepe_kim import DataWarning, InputError, compare
from crepe_kim.cli import make_app
from crepe_kim.runtime.tasks import OneLabel, SeveralLabels

CLASSES = np.array(["a", "b"])
SURE, UNSURE, WRONG = [3, -3], [0.4, -0.4], [-3, 3]  # for a text of the first class
STRONG = [SURE] * 10 + [UNSURE] * 30
WEAK = [SURE] * 30 + [WRONG] * 10


@pytest.mark.parametrize(
    "task",
    [
        OneLabel(CLASSES, 0.9),
        OneLabel(CLASSES, thresholds=(0.9, 0.5), targeted=(0,)),
        SeveralLabels(CLASSES, 0.9),
        SeveralLabels(CLASSES, thresholds=(0.9, 0.5), targeted=(0,)),
    ],
)
def test_a_weaker_model_is_not_better_for_having_no_threshold(lookup, task):
    old, new = lookup(task, STRONG), lookup(type(task)(CLASSES), WEAK)
    found = compare(old, new, old.texts, ["a" if task.is_exclusive else ["a"]] * 40)
    assert (found.accuracies, found.difference, found.broken) == ((1, 0.75), -0.25, 10)
    assert found.p_value < 0.05
    refuses = task.is_exclusive and task.min_confidence
    assert found.answered == (0.25 if refuses else 1, 1)
    assert found.answered_accuracies == (1 if refuses else 0.25, 0.75)


def test_rows_of_no_class_are_shown_but_decide_nothing(lookup):
    """The old model has their label as a class, and gives it to one row of another class too."""
    old = lookup(OneLabel(np.array([*"abx"])), [[3, 0, 0], [2, 0, 3], [0, 0, 3], [3, 0, 0]])
    new = lookup(OneLabel(CLASSES, 0.9, out_of_scope="x"), [SURE, SURE, UNSURE, UNSURE])
    found = compare(old, new, old.texts, [*"aaxx"])
    assert (found.rows, found.out_of_scope_rows, found.accuracies) == (2, 2, (1, 1))
    assert (found.answered, found.answered_accuracies) == ((0.5, 0.5), (0.5, 1))
    assert found.out_of_scope_recalls == (0.5, 1)
    with pytest.raises(InputError, match="Every row is out of scope"):
        compare(old, new, old.texts, [*"xxxx"])


@pytest.mark.parametrize("task", [OneLabel(CLASSES), SeveralLabels(CLASSES)])
def test_one_group_or_one_text_is_one_piece_of_evidence(lookup, task):
    old, new = lookup(task, WEAK), lookup(task, STRONG)
    texts, labels = old.texts, ["a" if task.is_exclusive else ["a"]] * 40

    def grouped(groups):
        with pytest.warns(DataWarning, match="groups were in training could not be checked"):
            return compare(old, new, texts, labels, groups=groups)

    apart = compare(old, new, texts, labels)
    assert (apart.design_effect, apart.p_value < 0.05) == (1, True)
    assert grouped([None, "", np.nan, np.nan] * 10) == grouped(np.arange(40) % 10) == apart
    copies = compare(old, new, texts[:30] + texts[-1:] * 10, labels)
    for found in grouped(np.arange(40) // 10), copies:
        assert (found.difference, found.design_effect, found.p_value) == (0.25, 10, 1)
        assert found.difference_interval[0] <= 0
    with pytest.raises(InputError, match="each of the 40 texts"):
        compare(old, new, texts, labels, groups=[1, 2])


@pytest.mark.filterwarnings("ignore:A model does not keep its groups")
def test_the_verb_reads_groups_and_shows_what_each_model_answers(lookup, monkeypatch, tmp_path):
    models = {"old": lookup(OneLabel(CLASSES, 0.9), STRONG), "new": lookup(OneLabel(CLASSES), WEAK)}
    verb = import_module("crepe_kim.cli.compare")
    monkeypatch.setattr(verb, "read_description", lambda folder: folder.name)
    monkeypatch.setattr(verb, "open_model", lambda name, network: models[name])
    lines = [f"{text},a,user {row // 10}" for row, text in enumerate(models["old"].texts)]
    (tmp_path / "rows.csv").write_text("\n".join(["text,label,author", *lines]))

    def shown(*options):
        arguments = ["compare", "old", "new", str(tmp_path / "rows.csv"), *options]
        result = CliRunner().invoke(make_app("compare"), arguments, catch_exceptions=False)
        return re.sub(" +", " ", result.stdout)

    plain, grouped = shown(), shown("--group", "author")
    assert "The new model is worse" in plain
    assert "Answered 25.0% 100.0%\nAnswers right 100.0% 75.0%" in plain
    assert "could be chance" in grouped and "the rows count as 4." in grouped

"""What may and may not decide compare's verdict, on models whose scores are known."""

import csv
import json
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
        with pytest.warns(DataWarning, match="could not check whether these groups were"):
            return compare(old, new, texts, labels, groups=groups)

    apart = compare(old, new, texts, labels)
    assert (apart.design_effect, apart.p_value < 0.05) == (1, True)
    assert grouped([None, "", np.nan, np.nan] * 10) == grouped(np.arange(40) % 10) == apart
    copies = compare(old, new, texts[:30] + texts[-1:] * 10, labels)
    for found in grouped(np.arange(40) // 10), copies:
        assert (found.difference, found.design_effect, found.p_value) == (0.25, 10, 1)
        assert found.difference_interval[0] <= 0
    with pytest.raises(InputError, match="There are 40 texts; give groups"):
        compare(old, new, texts, labels, groups=[1, 2])


def answering(lookup, classes, answers, kind=OneLabel):
    """A model that gives the texts these `answers`."""
    return lookup(
        kind(np.array(classes)), [[3 if c == a else -3 for c in classes] for a in answers]
    )


FINE, COARSE = [*"abc"] * 20, [*"mmc"] * 20  # a and b were merged into m


@pytest.mark.parametrize("kind", [OneLabel, SeveralLabels])
@pytest.mark.parametrize("labels", [FINE, COARSE, FINE[:30] + COARSE[30:]])
def test_a_merge_or_a_split_is_no_change_with_a_map_and_no_verdict_without(lookup, kind, labels):
    fine, coarse = answering(lookup, [*"abc"], FINE, kind), answering(lookup, [*"cm"], COARSE, kind)
    for models in (fine, coarse), (coarse, fine):
        found = compare(*models, fine.texts, labels, class_map={"a": "m", "b": "m"})
        assert (found.verdict, found.accuracies, found.changes) == ("undecided", (1, 1), [])
    with pytest.raises(InputError, match="old one has 'a' and 'b', and only the new one has 'm'"):
        compare(fine, coarse, fine.texts, labels)
    with pytest.raises(InputError, match=r"differ: only the old one has 'b'\."):
        compare(fine, coarse, fine.texts, labels, class_map={"a": "m"})


def test_an_added_class_counts_once_it_is_mapped_to_itself(lookup):
    old, new = answering(lookup, [*"ab"], [*"abb"] * 20), answering(lookup, [*"abc"], FINE)
    found = compare(old, new, old.texts, FINE, class_map={"c": "c"})
    assert (found.verdict, found.fixed, found.broken) == ("better", 20, 0)


def test_classes_and_the_map_may_spell_numbers_their_own_way(lookup):
    old = answering(lookup, [1, 2, 3, 9], [1, 2, 3])
    new = answering(lookup, ["1.0", "2.0", "9.0"], ["1.0", "2.0", "2.0"])
    assert compare(old, new, old.texts, [1, 2, 3], class_map={"3.0": 2}).accuracies == (1, 1)
    assert compare(old, new, old.texts, class_map={3: "2"}).changed == 0


@pytest.mark.parametrize(
    ("class_map", "cause"),
    [({"z": "a"}, "'z', which neither"), ({"a": "b", "b": "a"}, "both replaces"), (["a"], "dict")],
)
def test_a_map_that_cannot_be_followed(lookup, class_map, cause):
    model = answering(lookup, [*"abc"], FINE)
    with pytest.raises(InputError, match=cause):
        compare(model, model, model.texts, FINE, class_map=class_map)


@pytest.fixture
def run(lookup, monkeypatch, tmp_path):
    models = {
        "strong": lookup(OneLabel(CLASSES, 0.9), STRONG),
        "weak": lookup(OneLabel(CLASSES), WEAK),
        "renamed": lookup(OneLabel(np.array(["<=a", "b"])), WEAK),
    }
    verb = import_module("crepe_kim.cli.compare")
    monkeypatch.setattr(verb, "read_description", lambda folder: folder.name)
    monkeypatch.setattr(verb, "open_model", lambda name, network: models[name])

    def compare_file(old, new, *options, header="text,label,author", line="{},a,user {}"):
        lines = [line.format(f"text {row}", row // 10) for row in range(40)]
        file = tmp_path / ("rows.csv" if header else "rows.txt")
        file.write_text("\n".join([header, *lines]).strip())
        arguments = ["compare", old, new, str(file), *map(str, options)]
        return CliRunner().invoke(make_app("compare"), arguments, catch_exceptions=False)

    return compare_file


def test_the_verb_reads_groups_and_shows_what_each_model_answers(run):
    plain, grouped = run("strong", "weak"), run("strong", "weak", "--group", "author")
    assert (plain.exit_code, "The new model is worse" in plain.stdout) == (0, True)
    assert "Answered 25.0% 100.0%\nAnswers right 100.0% 75.0%" in re.sub(" +", " ", plain.stdout)
    assert "could be chance" in grouped.stdout and "the rows count as 4." in grouped.stdout
    assert "could not check whether a row quotes" in plain.stderr
    assert grouped.stderr.count("whether these groups were in training") == 1


def test_only_a_model_that_is_worse_beyond_chance_fails(run, tmp_path):
    worse = run("strong", "weak", "--fail-if-worse", "--json", "--out", tmp_path / "changes.csv")
    assert (worse.exit_code, json.loads(worse.stdout)["verdict"]) == (3, "worse")
    assert (tmp_path / "changes.csv").read_text("utf-8-sig").count("broken") == 10
    assert run("weak", "strong", "--fail-if-worse").exit_code == 0
    assert run("strong", "weak", "--fail-if-worse", "--group", "author").exit_code == 0


def test_the_verb_takes_a_map(run):
    mapped = run("renamed", "weak", "--map", "<=a=a")
    assert "fixed 0 rows and broke 0" in mapped.stdout and "Warning" not in mapped.stderr
    for options, cause in [
        ([], "only the old one has '<=a'"),
        (["--map", "a"], "give OLD=NEW"),
        (["--map", "a=b", "--map", "a=c"], "two names"),
    ]:
        refused = run("renamed", "weak", *options)
        assert (refused.exit_code, refused.stdout, cause in refused.stderr) == (2, "", True)


@pytest.mark.parametrize(
    ("header", "line"),
    [
        ("text", "{}"),
        ("", "{}"),
        ("text,label", "{},"),
        ("text,author", "{},user {}"),
        ("text,author,team", "{0},user {1},team {1}"),
    ],
)
def test_a_file_with_no_labels_lists_the_answers_that_change(run, tmp_path, header, line):
    result = run("strong", "weak", "--out", tmp_path / "changes.csv", header=header, line=line)
    shown = re.sub(" +", " ", result.stdout)
    assert shown.startswith("The answer changes on 30 of 40 texts (75.0%).")
    assert "(none) a 20\n(none) b 10\n" in shown and "(none) a text 10\n" in shown
    *_, last = rows = list(csv.reader((tmp_path / "changes.csv").read_text("utf-8").splitlines()))
    assert (len(rows), last[0], last[-3:]) == (31, "text 39", ["40", "", "b"])
    refused = run("strong", "weak", "--fail-if-worse", header=header, line=line)
    assert (refused.exit_code, "needs labels" in refused.stderr) == (2, True)


def test_a_labelled_file_that_is_refused_is_not_taken_for_one_with_no_labels(run):
    refused = run("strong", "weak", "--group", "team")
    assert (refused.exit_code, "no column 'team'" in refused.stderr) == (2, True)

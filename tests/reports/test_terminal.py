import re
from dataclasses import replace

import numpy as np
import pytest

from crepe_kim.cli.logs import plain_logs
from crepe_kim.cli.scores import say_evaluation, say_held_out
from crepe_kim.errors import DataWarning
from crepe_kim.reports.report import render_report
from crepe_kim.runtime.tasks import OneLabel, SeveralLabels
from crepe_kim.training.rows.scoring import evaluate


@pytest.fixture
def shown(capsys):
    def say(model, labels, parts=("test", "validation")):
        test = evaluate(model, [(model.texts, labels)])
        validation = replace(test, used_for_selection=True, seen_rows=0)
        evaluations = {"test": test, "validation": validation}
        say_held_out({part: evaluations[part] for part in parts}, model)
        return re.sub(" +", " ", capsys.readouterr().out)

    return say


def test_many_classes_get_their_top_confusions(lookup, shown):
    model = lookup(OneLabel(np.arange(12)), np.eye(12)[[5, 7, 7, 3]])
    table = shown(model, [1, 2, 2, 3]).partition("Most confused")[2].split("\n\n")[0]
    assert table.splitlines()[2:] == ["2 7 2", "1 5 1"]


def test_refusals_are_not_confusions(lookup, shown):
    model = lookup(OneLabel(np.arange(12), 0.5), np.eye(12)[[5, 7, 7]] * [[9], [1], [1]])
    table = shown(model, [1, 2, 2]).partition("Most confused")[2].split("\n\n")[0]
    assert table.splitlines()[2:] == ["1 5 1"]


@pytest.mark.parametrize("task", [OneLabel, SeveralLabels])
def test_what_no_row_measured_is_not_zero(lookup, shown, task):
    model = lookup(task(np.array([*"abcde"])), 6 * np.eye(5)[[0, 2, 4, 0]] - 3)
    labels = [*"abae"]
    lines = ["b - 0.0% 0.0% 1", "c 0.0% - 0.0% 0", "d - - - 0", "e 0.0% 0.0% 0.0% 1"]
    assert set(lines) <= set(shown(model, labels).splitlines())

    page = render_report(model, {"test": evaluate(model, [(model.texts, labels)])})
    text = re.sub(r"(<[^>]*>|\s)+", " ", page).replace("–", "-")
    assert all(f" {line} " in text for line in lines)


def test_rows_that_were_trained_on_are_pointed_out_once(lookup, capsys):
    model = lookup(OneLabel(np.arange(2)), np.eye(2), seen=["text 0"])
    with plain_logs():
        say_evaluation("Test", evaluate(model, [(model.texts, [0, 1])]))
    out, err = capsys.readouterr()
    assert (out + err).count("used to train or validate") == 1
    assert out.startswith("Test: 2 rows, 1 of them trained on")


def test_the_teacher_the_threshold_and_rows_that_were_trained_on(lookup, shown):
    model = lookup(
        OneLabel(np.arange(2), 0.8, out_of_scope="x"),
        [[3, 0], [3, 0], [1, 0], [0, 0.5]],
        seen=["text 0"],
        teacher={"name": "tiny-encoder", "revision": None, "score": 0.857},
        threshold={"summary": "The threshold was chosen so."},
    )
    with pytest.warns(DataWarning):
        test = shown(model, [0, 1, 0, "x"])
        validation = shown(model, [0, 1, 0, "x"], ["validation"])
    assert test.startswith("Test: 4 rows\n") and "Validation" not in test
    assert "Validation: 4 rows, used for selection\n Accuracy 33.3% (a refusal" in validation
    assert "Teacher 85.7% (the accuracy of tiny-encoder)" in validation and "Teacher" not in test
    for line in [
        "Answered 50.0% (from a confidence of 0.8)\n Answers right 50.0%",
        "Top-1 accuracy 66.7% (without the threshold)",
        "(1) (2) (below threshold)",
        "(1) 0 1 0 1",
        "Refused 100.0% (of 1 out-of-scope row)\n AUROC 1.000",
        "used to train or validate the model; on the others, accuracy is 0.0%",
        "The threshold was chosen so.",
    ]:
        assert line in test


def test_700_labels_fit_on_a_screen_or_two(lookup, shown):
    scores = 6 * np.eye(700)[[650, 650, 5]] - 3
    model = lookup(SeveralLabels(np.arange(700)), scores, ngrams=-scores, texts=["a", "b\x1b", "c"])
    text = shown(model, [[650], [650, 9], []])
    assert len(text.splitlines()) < 80
    for line in [
        "Micro-F1 66.7% (precision 66.7%, recall 66.7%)",
        "Precision at 1 66.7%\n CNN alone 66.7%\n n-grams alone 0.0%",
        "650 100.0% 100.0% 100.0% 2",
        "30 commonest of 700 labels",
        "9 b\\x1b 4.7%",
        "5 c 95.3%",
    ]:
        assert line in text

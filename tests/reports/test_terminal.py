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
    def say(model, labels):
        say_evaluation("Test", evaluate(model, [(model.texts, labels)]))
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
    assert (out + err).count("that trained or validated") == 1
    assert out.startswith("Test: 2 rows, 1 with a copy or a relative in training")


def test_a_threshold_and_rows_that_were_trained_on(lookup, shown):
    task = OneLabel(np.arange(2), 0.8, out_of_scope="x")
    model = lookup(task, [[3, 0], [3, 0], [1, 0], [0, 0.5]], seen=["text 0"])
    with pytest.warns(DataWarning):
        top, _, further = shown(model, [0, 1, 0, "x"]).partition("Further scores")
    for line in [
        "\n Answered 50.0% (from a confidence of 0.8)\n Answers right 50.0%\n Refused 100.0% (of 1",
        "the model; of the others, it answers 33.3%, and 0.0% of those rightly",
        "(1) (2) (below threshold)",
        "(1) 0 1 0 1",
    ]:
        assert line in top
    assert "a refusal counts as wrong)\n Top-1 accuracy 66.7% (without the threshold)" in further
    assert "AUROC 1.000" in further


@pytest.mark.parametrize("classes", [2, 6, 77, 700])
@pytest.mark.parametrize("kind", [OneLabel, SeveralLabels])
def test_training_ends_with_one_screen_and_the_weakest_labels(lookup, capsys, kind, classes):
    answers = [*range(classes - 1), 0]  # the last class is never found
    model = lookup(
        kind(np.arange(classes), 0.8),
        20 * np.eye(classes)[answers] - 10,
        teacher={"name": "tiny-encoder", "revision": None, "score": 0.857},
        threshold={"summary": "The threshold was chosen so."},
    )
    scores = evaluate(model, [(model.texts, range(classes))])
    validation = replace(scores, used_for_selection=True)
    say_held_out({"validation": validation}, model)
    text = re.sub(" +", " ", capsys.readouterr().out)
    assert len(text.splitlines()) <= 20
    assert text.startswith(f"Validation: {classes} rows, used for selection\n")
    assert f"\n{classes - 1} - 0.0% 0.0% 1\n" in text
    assert "Teacher 85.7% (the " in text and text.endswith("The threshold was chosen so.\n")

    say_held_out({"test": scores, "validation": validation}, model)
    text = capsys.readouterr().out
    assert text.startswith(f"Test: {classes} rows\n") and "Teacher" not in text


def test_700_labels_fit_on_a_screen_or_two(lookup, shown):
    scores = 6 * np.eye(700)[[650, 650, 5]] - 3
    model = lookup(SeveralLabels(np.arange(700)), scores, ngrams=-scores, texts=["a", "b\x1b", "c"])
    text = shown(model, [[650], [650, 9], []])
    assert len(text.splitlines()) < 80
    for line in [
        "Micro-F1 66.7% (precision 66.7%, recall 66.7%)",
        "Precision at 1 66.7%\n",
        "CNN alone 66.7% (precision at 1)\n n-grams alone 0.0%",
        "650 100.0% 100.0% 100.0% 2",
        "30 commonest of 700 labels",
        "9 b\\x1b 4.7%",
        "5 c 95.3%",
    ]:
        assert line in text

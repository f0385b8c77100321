import re
from dataclasses import replace
from html.parser import HTMLParser

import matplotlib
import numpy as np
import pytest

from crepe_kim.errors import DataWarning
from crepe_kim.reports.evaluation import evaluation_from_dict
from crepe_kim.reports.opening import opening
from crepe_kim.reports.report import render_report
from crepe_kim.runtime.tasks import OneLabel, SeveralLabels
from crepe_kim.training.rows.scoring import evaluate

TASK = OneLabel(np.array(["体育", "财经"]))
SCORES = np.log([[0.91, 0.09], [0.81, 0.19], [0.29, 0.71], [0.75, 0.25]])
TEXTS = ["a", "b", "c", "Late again"]
LABELS = ["体育", "体育", "财经", "财经"]


class Page(HTMLParser):
    def __init__(self, model, **evaluations):
        super().__init__()
        self.html, self.elements, self._text = render_report(model, evaluations), [], []
        self.feed(self.html.encode().decode())
        self.text = " ".join("".join(self._text).split())
        self.cells = re.findall(r"<title>(.* → .*)</title>", self.html)

    def handle_starttag(self, tag, attributes):
        self.elements.append((tag, dict(attributes)))
        self._text.append("" if tag in ("bdi", "mark") else " ")

    def handle_data(self, data):
        self._text.append(data)


def scored(model, labels=LABELS):
    return evaluate(model, [(model.texts, labels)])


@pytest.fixture(scope="module")
def full(lookup):
    model = lookup(
        TASK,
        SCORES,
        ngrams=-SCORES,
        texts=TEXTS,
        is_exact=True,
        history={"loss": [1, 0.5, 0.4], "val_loss": [1, 0.7, 0.8]},
        best_epoch=2,
        settings={"epochs": None, "filter_widths": [1, 2], "max_norm": None, "ngrams": True},
        resolved={"epochs": 25},
        vectors={"name": "glove.txt", "covered": 1000, "words": 1200},
        rows={"training": 1200, "unlabelled": 5000},
        source="news.csv",
        finished="2026-03-04T10:00:00+00:00",
        teacher={"name": "tiny-encoder", "revision": "abc123", "score": 0.857},
        threshold={"summary": "The threshold was chosen so."},
    )
    test = scored(model)
    return Page(model, test=test, validation=replace(test, used_for_selection=True))


@pytest.mark.parametrize(
    "expected",
    [
        "It answers every text, and 75% of them rightly. That is on 4 test rows that it was not "
        "trained on. With a threshold of 0.9, it would answer 25% of texts, and 100% of those "
        "rightly. Kim's word CNN with n-grams was trained on 4 March 2026 to give each text one of "
        "2 classes, from 1,200 rows of news.csv and 5,000 unlabelled texts, with tiny-encoder as "
        "its teacher.",
        "4 test rows held out Accuracy 75.0% 95% interval 30.1% to 95.4% Macro-F1 73.3%",
        "4 validation rows used for selection Accuracy 75.0% Macro-F1",
        "Teacher 85.7%",
        "This model 75.0% CNN alone 75.0% Linear baseline (n-grams alone) 25.0%",
        "Majority baseline (体育) 50.0%",
        "The threshold was chosen so.",
        "财经 100.0% 50.0% 66.7% 2 体育 66.7% 100.0% 80.0% 2",
        "0.8 50.0% 100.0% 0.9 25.0% 100.0% 0.95 0.0% –",
        "True 财经 Predicted 体育 75.0% Late again “Late” +1.50 n-grams",
        "The weights are exact",
        "epoch 2 of 3",
        "epochs 25 filter_widths 1, 2 max_norm off ngrams on",
        "glove.txt cover 1,000 of the 1,200",
    ],
)
def test_the_page_says(full, expected):
    assert expected in full.text


def test_cells_and_words_are_marked(full):
    assert full.cells == ["体育 → 体育: 2", "财经 → 体育: 1", "财经 → 财经: 1"]
    assert '<mark class="for" style="--shade: 1.0">Late</mark> again' in full.html
    assert "refitted" not in full.text


def test_the_page_needs_nothing_from_outside(full):
    assert not {"script", "link", "a", "iframe"} & {tag for tag, _ in full.elements}
    sources = [has["src"][:18] for tag, has in full.elements if tag == "img"]
    assert sources == ["data:image/svg+xml"] * 4
    assert "url(" not in full.html and "@import" not in full.html


@pytest.mark.parametrize("task", [OneLabel, SeveralLabels])
def test_users_text_stays_text(lookup, task):
    odd = '"><script>\0\x1b\ud800\u202e{{7*7}}'
    model = lookup(
        task(np.array([odd, odd + "!"])),
        [[1, -1]],
        texts=[odd],
        is_exact=True,
        settings={"class_weight": {odd: 2}, "vectors": odd},
        vectors={"name": odd, "covered": 1, "words": 1},
        teacher={"name": odd, "revision": odd, "score": 0.5},
        source=odd,
        network=odd,
    )
    result = scored(model, [odd + "!"])
    page = Page(model, **{odd: result, "validation": result})
    visible = r'"><script>\x00\x1b\ud800\u202e{{7*7}}'
    assert "<script" not in page.html and not set("\0\x1b\u202e") & set(page.html)
    assert f"{visible} “{visible}”" in page.text


def test_a_lone_cnn_on_its_validation_rows(lookup):
    model = lookup(TASK, SCORES)
    text = Page(model, validation=replace(scored(model), used_for_selection=True)).text
    assert "there is no linear baseline" in text and "Linear baseline" not in text
    assert "an estimate" in text and "are exact" not in text
    assert "refitted" in text and "95% interval" not in text


def test_saved_scores_give_the_same_page_whatever_the_plot_style(lookup):
    model = lookup(TASK, SCORES)
    saved = evaluation_from_dict(scored(model).to_dict())
    page = Page(model, test=saved)
    assert "A saved model keeps no texts" in page.text
    with matplotlib.rc_context({"axes.facecolor": "black"}):
        assert Page(model, test=saved).html == page.html
        assert matplotlib.rcParams["axes.facecolor"] == "black"


def test_a_model_of_the_first_format_with_no_scores(lookup):
    settings = {"epochs": None, "variant": "auto"}
    record = {"architecture": {"variant": "rand"}, "history": {"loss": [2, 1]}}
    text = Page(lookup(TASK, SCORES, settings=settings, **record)).text
    assert "has not been measured. Kim's word CNN was trained to give each text one of 2" in text
    assert "epochs 2 variant rand" in text and "Accuracy" not in text


def test_rows_that_were_trained_on_are_not_called_held_out(lookup):
    model = lookup(TASK, SCORES, seen=["text 0"])
    with pytest.warns(DataWarning):
        result = scored(model)
    text = Page(model, test=result).text
    assert "4 test rows 1 with a copy or a relative in training Accuracy 75.0%" in text
    assert "held out" not in text
    assert "1 of them with a copy or a relative in training, so it may do worse" in text
    assert text.count(result.overlap_note) == 1


@pytest.mark.filterwarnings("ignore::crepe_kim.DataWarning")
@pytest.mark.parametrize("related", [3, 4])
def test_the_latest_rows_keep_the_headline_whatever_their_relatives(lookup, related):
    model = lookup(TASK, SCORES, texts=TEXTS, seen=TEXTS[:related])
    page = Page(model, test=replace(scored(model), used_for_selection=False, are_latest=True))
    assert "75% of them rightly. That is on 4 test rows, the latest, which it was not" in page.text
    assert f"{related} of the 4 rows have a relative among the earlier rows" in page.text
    assert "say nothing" not in page.text and 'warning"' not in page.html


GUARDED = replace(TASK, min_confidence=0.8, out_of_scope="x")


@pytest.mark.parametrize(
    ("task", "labels", "lead"),
    [
        (GUARDED, [*LABELS[:3], "x"], "It answers 50% of texts, and 100% of those rightly."),
        (GUARDED, ["x"] * 4, "It answers 50% of texts, and 0% of those rightly."),
        (replace(TASK, min_confidence=1.0), LABELS, "It answers none of these texts."),
        (replace(TASK, out_of_scope="x"), [*LABELS[:3], "x"], "100% of those that have a class"),
        (replace(TASK, out_of_scope="x"), ["x"] * 4, "none of these has a class"),
        (replace(TASK, targeted=(1,)), LABELS, "It finds 50% of the '财经' texts, and 100% of"),
    ],
)
def test_the_first_sentence_is_about_what_the_model_was_asked_for(lookup, task, labels, lead):
    model = lookup(task, SCORES)
    assert lead in opening(model, {"test": scored(model, labels)}).lead


def test_rounding_makes_no_model_perfect(lookup):
    model = lookup(TASK, SCORES)
    assert "over 99%" in opening(model, {"test": replace(scored(model), accuracy=0.996)}).lead


def test_with_a_threshold_nothing_at_the_top_is_called_accuracy(lookup):
    model = lookup(replace(TASK, min_confidence=0.8), SCORES, ngrams=-SCORES)
    test = scored(model)
    page = Page(model, test=test, validation=replace(test, used_for_selection=True))
    body = page.html.partition("<body>")[2]
    assert re.sub(r"<[^>]*>", "", body).strip().startswith("It answers 50% of texts, and 100% of")
    top, _, rest = body.partition("Confusion matrix")
    for word in "ccuracy", "Loss", "alone", "validation":
        assert word not in top and word in rest


def test_of_very_many_classes_the_confused_ones_come_first(lookup):
    model = lookup(OneLabel(np.arange(150)), np.eye(150)[[140, 140, 3]])
    page = Page(model, test=scored(model, [149, 149, "new"]))
    assert page.cells == ["149 → 140: 2", "new → 3: 1"]
    assert "Predicted Rows 149 140 2 new 3 1 Confusion matrix" in page.text
    assert "100 of 151 classes" in page.text
    assert "never saw count as errors: new." in page.text
    assert "confidence is under 0.5" in page.text


def test_700_labels_show_the_commonest_with_misses_and_false_alarms(lookup):
    scores = 6 * np.eye(700)[[650, 650, 5]] - 3
    model = lookup(SeveralLabels(np.arange(700)), scores)
    page = Page(model, test=scored(model, [[650], [650, 9], []]))
    for expected in [
        "It finds 67% of the true labels, and 67% of the labels that it gives are right.",
        "Micro-F1 66.7% precision 66.7%, recall 66.7% Macro-F1 33.3% Exact match 33.3%",
        "Precision at 1 66.7%",
        "F1 Rows Threshold 650 100.0% 100.0% 100.0% 2 0.50 9 \N{EN DASH} 0.0% 0.0% 1 0.50",
        "All have the threshold 0.50. For fewer",
        "Missed 9 4.7% True 650, 9 text 1",
        "Given 5 95.3% True (no label) text 2",
    ]:
        assert expected in page.text
    folded = page.html.partition("<details>")[2]
    assert folded.count("<bdi title") == 700 + 2  # and two mistakes
    assert page.html.count("<bdi title") == 30 + 700 + 2
    assert not page.cells

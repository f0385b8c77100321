from dataclasses import replace
from html.parser import HTMLParser

import matplotlib
import numpy as np
import pytest

from crepe_kim.reports.assessment import Assessor
from crepe_kim.reports.page import Report
from crepe_kim.reports.plots import plot_calibration, plot_coverage
from crepe_kim.runtime.explanation import Explanation, Phrase

PROBABILITIES = [[0.9, 0.1], [0.8, 0.2], [0.3, 0.7], [0.75, 0.25]]
PARTS = {"cnn": PROBABILITIES, "ngrams": [[0, 1], [0, 1], [1, 0], [0, 1]]}


class Page(HTMLParser):
    def __init__(self, report):
        super().__init__()
        self.html, self.elements, self._text = report.to_html(), [], []
        self.feed(self.html.encode().decode())
        self.text = " ".join("".join(self._text).split())

    def handle_starttag(self, tag, attributes):
        self.elements.append((tag, dict(attributes)))
        self._text.append("" if tag in ("bdi", "mark") else " ")

    def handle_data(self, data):
        self._text.append(data)

    def values(self, tag, attribute):
        return [has[attribute] for name, has in self.elements if name == tag and attribute in has]


def assess(classes=("体育", "财经"), text="Late again", parts=PARTS, used_for_selection=False):
    assessor = Assessor(classes)
    labels = [classes[index] for index in (0, 0, 1, 1)]
    assessor.update(["", "", "", text], labels, PROBABILITIES, parts)
    return assessor.result(used_for_selection)


def explanation(word="late", exact=True):
    return Explanation("体育", 0.75, exact, 2, 0.5, [Phrase(word, 1.5, "ngrams")], [(word, 1.5)])


@pytest.fixture(scope="module")
def full():
    return Page(
        Report(
            title="Tickets",
            assessments={"test": assess(), "validation": assess(used_for_selection=True)},
            explanations=[explanation()],
            history={"loss": [1, 0.5, 0.4], "val_loss": [1, 0.7, 0.8]},
            best_epoch=2,
            settings={"filter_widths": [1, 2], "variant": "static"},
            vectors={"name": "glove.txt", "covered": 1000, "words": 1200},
        )
    )


@pytest.mark.parametrize(
    "expected",
    [
        "4 test rows held out Accuracy 75.0% 95% interval 30.1% to 95.4% Macro F1 73.3%",
        "4 validation rows used for selection Accuracy 75.0% Macro F1",
        "This model 75.0% CNN alone 75.0% Linear baseline (n-grams alone) 25.0%",
        "Majority baseline (体育) 50.0%",
        "财经 100.0% 50.0% 66.7% 2 体育 66.7% 100.0% 80.0% 2",
        "0.8 50.0% 100.0% 0.9 25.0% 100.0% 0.95 0.0% –",
        "True 财经 Predicted 体育 75.0% Late again “late” +1.50 n-grams",
        "The weights are exact",
        "epoch 2 of 3",
        "filter_widths [1, 2] variant static",
        "glove.txt cover 1,000 of the 1,200",
    ],
)
def test_the_page_says(full, expected):
    assert expected in full.text


def test_cells_and_words_are_marked(full):
    assert full.values("td", "title") == ["体育 → 体育: 2", "财经 → 体育: 1", "财经 → 财经: 1"]
    assert '<mark class="for" style="--shade: 1.0">Late</mark> again' in full.html


def test_the_page_needs_nothing_from_outside(full):
    assert not {"script", "link", "a", "iframe"} & {tag for tag, _ in full.elements}
    assert [source[:18] for source in full.values("img", "src")] == ["data:image/svg+xml"] * 3
    assert "url(" not in full.html and "@import" not in full.html


def test_users_text_stays_text():
    odd = '"><script>\0\x1b\ud800\u202e{{ 7*7 }}'
    page = Page(
        Report(
            title=odd,
            assessments={odd: assess((odd, odd + "!"), odd)},
            explanations=[explanation(odd)],
            settings={"class_weight": {odd: 2}, "vectors": odd},
            vectors={"name": odd, "covered": 1, "words": 1},
        )
    )
    visible = r'"><script>\x00\x1b\ud800\u202e{{ 7*7 }}'
    assert "<script" not in page.html and not set("\0\x1b\u202e") & set(page.html)
    assert f"75.0% {visible} “{visible}”" in page.text
    assert page.values("td", "title")[0] == f"{visible} → {visible}: 2"


def test_a_lone_cnn_with_estimated_weights():
    assessments, explanations = {"test": assess(parts={})}, [explanation(exact=False)]
    text = Page(Report(title="", assessments=assessments, explanations=explanations)).text
    assert "there is no linear baseline" in text and "Linear baseline" not in text
    assert "an estimate" in text and "are exact" not in text


def test_explanations_from_a_refitted_model_are_called_so(full):
    assessments = {"validation": assess(used_for_selection=True)}
    page = Page(Report(title="", assessments=assessments, explanations=[explanation()]))
    assert "refitted" in page.text and "refitted" not in full.text


def test_a_saved_assessment_gives_the_same_page_whatever_the_plot_style():
    report = Report(title="", assessments={"validation": replace(assess(), mistakes=[])})
    page = Page(report)
    assert "A saved model keeps no texts" in page.text
    with matplotlib.rc_context({"axes.facecolor": "black"}):
        assert report.to_html() == page.html
        assert matplotlib.rcParams["axes.facecolor"] == "black"


def test_no_assessment_gives_no_scores():
    text = Page(Report(title="", assessments={})).text
    assert "No rows were held out" in text and "Accuracy" not in text


def test_of_very_many_classes_the_matrix_keeps_the_confused_ones():
    assessor = Assessor(range(150))
    assessor.update(["text"] * 3, [149, 149, "new"], np.eye(150)[[140, 140, 3]], {})
    assessments = {"test": assessor.result()}
    page = Page(Report(title="", assessments=assessments, explanations=[explanation()] * 3))
    assert "100 of 151 classes" in page.text
    assert page.values("th", "scope").count("col") == 100
    assert page.values("td", "title") == ["149 → 140: 2", "new → 3: 1"]
    assert "True label Predicted Rows 149 140 2 new 3 1" in page.text
    assert "never saw count as errors: new." in page.text


def test_the_plots_of_confidence_show_the_assessment():
    dots = plot_calibration(assess()).axes[0].collections[0].get_offsets()
    np.testing.assert_allclose(dots, [[0.7, 1], [0.775, 0.5], [0.9, 1]])
    curve = plot_coverage(assess()).axes[0].lines[0].get_xydata()
    np.testing.assert_allclose(curve, [[1, 0.75]] * 4 + [[0.5, 1], [0.25, 1]])


def test_test_rows_that_the_model_has_seen_are_not_called_held_out():
    seen = {"test": assess(used_for_selection=True)}
    page = Page(Report(title="Again", assessments=seen, explanations=[explanation()]))
    assert "4 test rows used for selection or training Accuracy 75.0% Macro F1" in page.text

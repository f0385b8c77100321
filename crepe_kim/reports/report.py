"""The HTML report of a fitted classifier."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from sklearn.utils.validation import check_is_fitted

from crepe_kim.reports.assessment import Assessment
from crepe_kim.reports.page import Report

if TYPE_CHECKING:
    from crepe_kim.classifiers.base import TextClassifier

NETWORKS = {"kim": "Kim's word CNN", "crepe": "Crepe, a character CNN"}


def render_report(classifier: "TextClassifier", assessments: Mapping[str, Assessment]) -> str:
    """Each key names some rows, such as "test". The first assessment is shown in full."""
    check_is_fitted(classifier)
    shown = next(iter(assessments.values()), None)
    mistakes = shown.mistakes if shown else []
    ngrams = " with n-grams" if classifier.settings_.get("ngrams") else ""
    return Report(
        title=f"{NETWORKS[classifier.kind]}{ngrams}: {len(classifier.classes_):,} classes",
        assessments=assessments,
        explanations=[classifier.explain(mistake.text, mistake.predicted) for mistake in mistakes],
        history=classifier.history_,
        best_epoch=classifier.best_epoch_,
        settings=classifier.settings_,
        vectors=classifier.vectors_,
    ).to_html()

import pytest
from sklearn.exceptions import NotFittedError

from crepe_kim import KimClassifier
from crepe_kim.reports.report import render_report

TEXTS = ["refund my money", "parcel is late"] * 20
LABELS = ["billing", "delivery"] * 20


def test_the_report_of_a_fitted_classifier_explains_its_mistakes():
    classifier = KimClassifier(embedding_dim=4, filters=2, epochs=2).fit(TEXTS, LABELS)
    test = classifier.assess([(["Refund my money", "parcel is late"], ["delivery", "delivery"])])
    page = render_report(classifier, {"test": test, "validation": classifier.validation_})

    assert "word CNN with n-grams: 2 classes" in page
    assert page.count("95% interval") == page.count("used for selection") == 1
    assert page.count("Linear baseline") == 2
    assert page.count("<article>") == 1
    assert ">Refund</mark>" in page
    assert f"epoch {classifier.best_epoch_} of 2" in page
    assert "<dt>embedding_dim</dt><dd>4</dd>" in page
    assert "No rows were held out" in render_report(classifier, {})


def test_an_unfitted_classifier_has_no_report():
    with pytest.raises(NotFittedError):
        render_report(KimClassifier(), {})

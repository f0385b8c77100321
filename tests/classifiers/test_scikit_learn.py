"""scikit-learn's contract, on the default classifier with its n-gram part."""

import numpy as np
import pandas as pd
import pytest
import tiny
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit, softmax
from sklearn.base import clone
from sklearn.utils import estimator_checks

from crepe_kim import CrepeClassifier, InputError, KimClassifier

TEXTS, LABELS = tiny.rows()
QUICK = tiny.default(epochs=1, validation_fraction=0.0, engine="plain")


def spelled(table):
    return [" ".join(f"c{n}v{value:.0f}" for n, value in enumerate(row)) for row in np.array(table)]


class OnNumbers(KimClassifier):
    """scikit-learn's checks bring tables of numbers, which this spells out as texts."""

    def fit(self, X, y, sample_weight=None):
        return super().fit(spelled(X), y, sample_weight=sample_weight)

    def score_texts(self, texts):
        return super().score_texts(spelled(texts))


@pytest.mark.parametrize("kind", [KimClassifier, CrepeClassifier])
@pytest.mark.parametrize(
    "check",
    [
        "do_not_raise_errors_in_init_or_set_params",
        "estimator_cloneable",
        "estimator_repr",
        "estimator_tags_renamed",
        "get_params_invariance",
        "mixin_order",
        "no_attributes_set_in_init",
        "parameters_default_constructible",
        "set_params",
        "valid_tag_types",
    ],
)
def test_scikit_learns_checks_that_need_no_rows(kind, check):
    getattr(estimator_checks, f"check_{check}")(kind.__name__, kind())


@pytest.mark.parametrize(
    "check",
    [
        "all_zero_sample_weights_error",
        "classifiers_one_label",
        "classifiers_regression_target",
        "decision_proba_consistency",
        "dict_unchanged",
        "estimators_overwrite_params",
        "estimators_unfitted",
        "fit_check_is_fitted",
        "fit_idempotent",
        "methods_subset_invariance",
        "requires_y_none",
        "sample_weights_not_overwritten",
        "sample_weights_shape",
    ],
)
def test_scikit_learns_checks_on_rows(check):
    classifier = OnNumbers(**QUICK.get_params() | {"group_copies": False})
    getattr(estimator_checks, f"check_{check}")("OnNumbers", classifier)


def test_the_rows_may_be_named_x_and_y():
    named = clone(QUICK).fit(X=TEXTS, y=LABELS)
    assert named.score(X=TEXTS, y=LABELS) == 1
    with pytest.raises(InputError, match="the labels once"):
        KimClassifier().fit(TEXTS, LABELS, y=LABELS)


def test_sample_weight_reaches_both_parts_and_zero_leaves_a_row_out():
    texts = ["cat", "cat", "fig", "fig"] * 10 + ["ignored"]
    labels = ["a", "b", "a", "b"] * 10 + ["c"]
    classifier = clone(QUICK).set_params(learning_rate=0.05, epochs=20, min_groups=1)
    classifier.set_params(dropout=0.0, embedding_dropout=0.0)
    classifier.fit(texts, y=labels, sample_weight=pd.Series([9, 1, 1, 9] * 10 + [0]))
    assert classifier.classes_.tolist() == ["a", "b"]
    found = classifier.score_texts(["cat", "fig"])
    for scores in found.parts.values():
        assert (scores[:, 0] - scores[:, 1]) @ np.diag([1, -1]) == pytest.approx([2, 2], abs=1.5)
    assert_allclose(
        expit(classifier.decision_function(["cat", "fig"])), found.probabilities[:, 1], atol=1e-6
    )


def test_the_decision_function_is_what_the_softmax_takes(fitted):
    scores = fitted.decision_function(TEXTS)
    assert_allclose(softmax(scores, axis=1), fitted.predict_proba(TEXTS), atol=1e-6)


def test_a_random_state_object_draws_the_seed(tmp_path):
    def drawn(seed):
        return tiny.untrained(tiny.default(random_state=np.random.RandomState(seed)))

    assert drawn(1).seed_ == drawn(1).seed_ != drawn(2).seed_
    classifier = clone(QUICK).set_params(random_state=np.random.RandomState(1))
    first = classifier.fit(TEXTS, LABELS, run_dir=tmp_path / "run").predict_proba(TEXTS)
    classifier.fit(TEXTS, LABELS, run_dir=tmp_path / "run", resume=True).save(tmp_path / "run")
    assert_array_equal(classifier.predict_proba(TEXTS), first)
    assert isinstance(classifier.random_state, np.random.RandomState)


def test_continuous_targets_are_refused_but_half_stars_are_classes():
    with pytest.raises(InputError, match="continuous"):
        KimClassifier().fit(TEXTS, np.linspace(0, 1, len(TEXTS)))
    assert len(tiny.prepared(QUICK, TEXTS, np.arange(48) % 10 / 2).task.classes) == 10

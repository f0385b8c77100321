import warnings

import numpy as np
import pytest
import tiny

import crepe_kim
from crepe_kim import InputError, KimClassifier, cross_validate
from crepe_kim.experiments.folds import stratified_folds


def test_folds_are_stratified_and_test_each_row_once():
    texts, labels = [str(row) for row in range(30)], [10] * 24 + [2] * 6
    folds = stratified_folds(texts, labels, 3, seed=0)
    assert sorted(text for fold in folds for text in fold.test[0]) == sorted(texts)
    for fold in folds:
        assert sorted(fold.test[1]) == [2] * 2 + [10] * 8
        assert sorted(fold.train[0] + fold.test[0]) == sorted(texts)
        assert fold.train[1] == [labels[int(text)] for text in fold.train[0]]
    assert folds == stratified_folds(texts, labels, 3, 0) != stratified_folds(texts, labels, 3, 1)


@pytest.mark.parametrize(
    ("options", "cause"),
    [({"folds": 1}, "two or more"), ({"folds": 17}, "has 16 row"), ({"jobs": 0}, "jobs cannot")],
)
def test_mistakes(options, cause):
    with pytest.raises(InputError, match=cause):
        cross_validate(tiny.kim(), *tiny.rows(), **options)


def test_with_shuffled_labels_every_fold_stays_at_chance(monkeypatch):
    """Each text has a word of its own, so weights that saw it before would know its label."""
    texts = [f"word{row} common" for row in range(240)]
    labels = np.random.default_rng(0).permutation(240) % 2
    vocabularies, train = [], KimClassifier.train

    def watched(classifier, data, **options):
        vocabularies.append(set(classifier.encoder_.vocabulary))
        train(classifier, data, **options)

    monkeypatch.setattr(KimClassifier, "train", watched)
    classifier = tiny.kim(validation_fraction=0.0, batch_size=40)
    result = cross_validate(classifier, texts, labels, folds=3)

    accuracies = [fold.test.accuracy for fold in result.folds]
    assert all(fold.history["accuracy"][-1] > 0.9 for fold in result.folds)
    assert max(accuracies) < 0.65
    assert result.to_dict()["accuracy_mean"] == pytest.approx(np.mean(accuracies))
    assert result.accuracy_std == pytest.approx(np.std(accuracies, ddof=1))
    assert [len(words) for words in vocabularies] == [161] * 3
    assert set.intersection(*vocabularies) == {"common"}
    assert not hasattr(classifier, "model_")


def test_duplicates_that_cross_folds_draw_a_warning_before_training():
    with warnings.catch_warnings():
        warnings.simplefilter("error", crepe_kim.DataWarning)
        with pytest.raises(crepe_kim.DataWarning, match="8 rows have a copy"):
            crepe_kim.cross_validate(tiny.kim(), ["cat", "red"] * 4, [0, 1] * 4, folds=2)

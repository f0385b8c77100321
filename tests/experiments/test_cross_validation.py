import numpy as np
import pytest
import tiny
from mean_network import mean_of_words
from sklearn.base import clone

from crepe_kim import DataWarning, InputError, KimClassifier, NgramClassifier, cross_validate
from crepe_kim.experiments.significance import overlap_note, overlap_of
from crepe_kim.training.rows.reading import read_rows


@pytest.mark.parametrize("group_copies", [False, True])
def test_folds_are_stratified_and_test_each_row_once(group_copies):
    texts, labels = [str(row) for row in range(30)], [10] * 24 + [2] * 6
    data = read_rows(NgramClassifier(group_copies=group_copies), texts, labels)
    folds, again, other = (data.k_folds(3, seed) for seed in (0, 0, 1))
    assert sorted(text for fold in folds for text in fold.test.texts) == sorted(texts)
    for fold in folds:
        assert sorted(fold.test.labels) == [2] * 2 + [10] * 8
        assert sorted(fold.train.texts + fold.test.texts) == sorted(texts)
        assert fold.train.labels.tolist() == [labels[int(text)] for text in fold.train.texts]
    assert folds[0].test.texts == again[0].test.texts != other[0].test.texts


def test_a_fold_counts_by_its_rows_and_every_copy_gets_a_prediction():
    texts, labels = tiny.rows(60)
    groups = [max(row, 45) for row in range(60)]  # one author wrote most
    found = cross_validate(
        NgramClassifier(validation_fraction=0, min_groups=1),
        texts + texts[-1:],
        labels + labels[-1:],
        3,
        groups=[*groups, 59],
        predictions=True,
    )
    tests = [fold.test for fold in found.folds]
    right = sum(test.accuracy * test.rows for test in tests)
    assert found.accuracy_mean == pytest.approx(right / sum(test.rows for test in tests))
    assert found.accuracy_mean != pytest.approx(np.mean([test.accuracy for test in tests]))
    assert found.probabilities[-1].tolist() == found.probabilities[-2].tolist()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"folds": 1}, "two or more"),
        ({"folds": 49}, "too few for 49 folds"),
        ({"jobs": 0}, "jobs cannot"),
        ({"seeds": 0}, "seeds cannot"),
    ],
)
def test_mistakes(options, cause):
    with pytest.raises(InputError, match=cause):
        cross_validate(tiny.plain_kim(), *tiny.rows(), **options)


def test_with_shuffled_labels_every_fold_stays_at_chance(monkeypatch):
    """Each text has a word of its own, so weights that saw it before would know its label."""
    texts = [f"word{row} common" for row in range(240)]
    labels = np.random.default_rng(0).permutation(240) % 2
    vocabularies, fit = [], KimClassifier.fit_rows

    def watched(classifier, *rows, **options):
        vocabularies.append(set(fit(classifier, *rows, **options).encoder_.vocabulary))
        return classifier

    monkeypatch.setattr(KimClassifier, "fit_rows", watched)
    classifier = tiny.plain_kim(validation_fraction=0.0, batch_size=40, group_copies=False)
    result = cross_validate(classifier, texts, labels, folds=3)

    accuracies = [fold.test.accuracy for fold in result.folds]
    assert all(fold.history["accuracy"][-1] > 0.9 for fold in result.folds)
    assert max(accuracies) < 0.65
    assert result.to_dict()["accuracy_mean"] == pytest.approx(np.mean(accuracies))
    assert result.accuracy_std == pytest.approx(np.std(accuracies, ddof=1))
    assert [len(words) for words in vocabularies] == [161] * 3
    assert set.intersection(*vocabularies) == {"common"}
    assert not hasattr(classifier, "model_")


def test_copies_of_two_texts_are_too_few_for_folds():
    with pytest.raises(InputError, match="counting a group or a text's copies as one"):
        cross_validate(tiny.kim(), ["cat", "red"] * 4, [0, 1] * 4, folds=2)


def test_the_score_on_the_other_rows_weighs_each_fold_by_its_other_rows():
    clean = {"rows": 10, "seen_rows": 0, "accuracy": 0.9}
    leaky = {"rows": 10, "seen_rows": 5, "accuracy": 0.8, "unseen_accuracy": 0.6}
    assert overlap_note(overlap_of([[clean, clean], [leaky, leaky]])) == (
        "5 of the 20 rows had a relative that was trained on; on the others, accuracy is 80.0%."
    )
    assert overlap_note(overlap_of([[clean]])) is None
    spoiled = {"rows": 4, "seen_rows": 4, "accuracy": 1.0}
    assert "say nothing about new texts" in overlap_note(overlap_of([[spoiled]]))


def test_predictions_find_a_wrong_label_that_its_copy_would_vouch_for():
    texts, names = tiny.rows(90)
    labels = [tiny.NUMBERS[name] for name in names]
    texts += ["zebra my old cat", "zebra my old cat ", "the only one of its class", "no label"]
    labels += [2, 2, 7, None]
    classifier = tiny.plain_kim(epochs=8, filters=32, validation_fraction=0.0)
    with pytest.warns(DataWarning) as caught:
        result = cross_validate(classifier, texts, labels, 2, predictions=True)
    assert any("Every fold trains on 1 row" in str(found.message) for found in caught)

    assert result.overlap_note is None
    distinct = {text.strip() for text in texts[:92]}  # a text's copies are tested once
    assert sum(fold.test.rows for fold in result.folds) == len(distinct)
    assert result.classes.tolist() == [-1, 2, 7, 10]
    np.testing.assert_allclose(result.probabilities[:93].sum(axis=1), 1)
    own = result.probabilities[np.arange(93), np.searchsorted(result.classes, labels[:93])]
    np.testing.assert_allclose(result.label_probabilities[:93], own)
    *doubts, unlabelled = result.least_likely()
    assert (doubts[0].row, doubts[0].label_probability) == (92, 0)
    assert {(doubt.row, doubt.predicted) for doubt in doubts[1:3]} == {(90, 10), (91, 10)}
    assert unlabelled == (93, None, None, None)


def test_seeds_share_the_folds_and_a_kept_run_is_never_made_twice(tmp_path, monkeypatch):
    fits, fit = [], KimClassifier.fit_rows

    def watched(classifier, fold, *others, **options):
        fits.append((classifier.random_state, classifier.tensorboard_dir, fold.train.texts))
        return fit(classifier.set_params(tensorboard_dir=None), fold, *others, **options)

    monkeypatch.setattr(KimClassifier, "fit_rows", watched)
    classifier = tiny.plain_kim(epochs=1, random_state=5, tensorboard_dir=tmp_path / "boards")
    first = cross_validate(classifier, *tiny.rows(), 2, out=tmp_path)
    more = cross_validate(classifier.set_params(verbose=1), *tiny.rows(), 2, seeds=2, out=tmp_path)
    seeds, boards, rows = zip(*fits, strict=True)
    assert (seeds, rows[2:]) == ((5, 5, 6, 6), rows[:2])
    assert [board.parent for board in set(boards)] == [tmp_path / "boards"] * 4
    assert more.to_dict()["folds"][:2] == first.to_dict()["folds"]
    assert more.folds[0].answers == first.folds[0].answers
    assert more.folds[2].history != first.folds[0].history

    def stopped(*arguments, **options):
        raise KeyboardInterrupt

    monkeypatch.setattr(KimClassifier, "fit_rows", stopped)
    for other, rows in [({"l2": 0.1}, 48), ({"network": mean_of_words}, 48), ({}, 47)]:
        with pytest.raises(KeyboardInterrupt):
            changed = clone(classifier).set_params(**other)
            cross_validate(changed, *tiny.rows(rows), 2, out=tmp_path)
    for path in tmp_path.glob("runs/*.json"):
        path.write_bytes(path.read_bytes()[:100])
    with pytest.raises(InputError, match="is damaged; restore it, or delete it"):
        cross_validate(classifier, *tiny.rows(), 2, out=tmp_path)

import keras
import numpy as np
import tiny
from crepe_kim.training.near_best import LatestNearBest
from crepe_kim.training.rehearsals import folds_of

from crepe_kim.runtime.texts import fingerprints
from crepe_kim.training.tasks import OneLabelTask


def test_every_row_weighs_the_parts_and_teaches_the_cnn(monkeypatch):
    """One word stands in the validation rows alone, so only the last epochs can learn it."""
    texts, labels = tiny.rows()
    classifier = tiny.kim(ngrams=True, vocabulary=["rare", *tiny.FILLERS, "cat", "red", "plum"])
    held = classifier.prepare(texts, labels).validation.texts
    texts[texts.index(held[0])] += " rare"
    start = tiny.untrained(tiny.kim(**classifier.get_params()), texts, labels)

    weighed, fit_blend = [], OneLabelTask.fit_blend

    def spy(task, parts, examples, counts):
        weighed.extend(examples.texts)
        return fit_blend(task, parts, examples, counts)

    monkeypatch.setattr(OneLabelTask, "fit_blend", spy)
    classifier.fit(texts, labels)
    assert sorted(weighed) == sorted(texts)
    before, after = (
        own.model_.get_layer("embedding").get_weights()[0] for own in (start, classifier)
    )
    assert not np.array_equal(before[1], after[1])
    assert classifier.validation_.rows == 12
    assert len(classifier.history_["val_accuracy"]) == 6
    assert classifier.trained_.record.resolved["epochs_on_all_rows"] == 3

    # Training on, it no longer has validation rows that it has not learned from.
    classifier.set_params(epochs=8, ngrams=False).train(classifier.prepare(texts, labels), 6, 7)
    assert classifier.validation_.seen_rows == 12


def test_copies_of_a_text_share_a_fold_and_a_lone_row_is_always_trained_on():
    texts, labels = tiny.rows(24)
    data = tiny.kim(validation_fraction=0).prepare([*texts * 2, "alone"], [*labels * 2, "rare"])
    folds = folds_of(data)
    assert sum(len(held.texts) for _, held in folds) == 48
    for train, held in folds:
        assert "alone" in train.texts
        assert not np.isin(fingerprints(held.texts), fingerprints(train.texts)).any()


def test_a_lucky_early_epoch_is_not_kept_but_a_clearly_better_one_is():
    def kept(scores):
        callback = LatestNearBest("val_accuracy", rows=100)
        callback.set_model(keras.Sequential())
        for epoch, score in enumerate(scores):
            callback.on_epoch_end(epoch, {"val_accuracy": score})
        return callback.best_epoch

    assert kept([0.9, 0.86, 0.85]) == 2
    assert kept([0.9, 0.86, 0.82]) == 1  # small steps down do not add up

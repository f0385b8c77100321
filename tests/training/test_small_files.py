"""On a small file, three folds weigh the parts, and the CNN that is kept learns from all rows."""

from functools import partial
from types import SimpleNamespace

import keras
import numpy as np
import pytest
import tiny

from crepe_kim.training.cnn.fitter import CnnFitter
from crepe_kim.training.fit import choose_splits

TEXTS, LABELS = tiny.rows()
make = partial(tiny.plain_kim, ngrams=True, epochs=3, target_accuracy=0.6)


@pytest.fixture(scope="module")
def run():
    """A fitted classifier, each CNN's data and history, and what a user's callback saw."""
    splits, histories, logs = [], [], []

    train = CnnFitter.train

    def noted(fitter, cnn, data, *arguments, **options):
        cnn = train(fitter, cnn, data, *arguments, **options)
        splits.append(data)
        histories.append(cnn.record["history"])
        return cnn

    watch = keras.callbacks.LambdaCallback(on_epoch_end=lambda _, seen: logs.append(dict(seen)))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(CnnFitter, "train", noted)
        classifier = make().fit(TEXTS, LABELS, callbacks=[watch])
    return SimpleNamespace(classifier=classifier, splits=splits, histories=histories, logs=logs)


def test_every_row_is_held_out_once_and_scores_the_model_and_its_threshold(run):
    *folds, _ = run.splits
    assert sorted(text for fold in folds for text in fold.validation.texts) == sorted(TEXTS)
    for fold in folds:
        assert sorted(fold.train.texts + fold.validation.texts) == sorted(TEXTS)
    validation, threshold = run.classifier.validation_, run.classifier.trained_.record.threshold
    assert (len(folds), validation.rows, threshold["rows"]) == (3, 48, 48)
    assert threshold["answered"] == pytest.approx(validation.answered)


def test_the_cnn_that_is_kept_starts_afresh_on_all_rows(run):
    whole = run.splits[-1]
    assert sorted(whole.train.texts) == sorted(TEXTS)
    alone = tiny.plain_kim(epochs=3, validation_fraction=0)
    alone.fit(whole.train.texts, whole.task.labels_of(whole.train.targets))
    assert tiny.same_weights(run.classifier.model_.get_weights(), alone.model_.get_weights())


def test_callbacks_and_the_history_get_the_first_folds_validation_curves(run):
    for name in "val_accuracy", "val_loss":
        curve = pytest.approx(run.histories[0][name])
        assert [logs[name] for logs in run.logs] == curve
        assert run.classifier.history_[name] == curve


def test_a_resumed_run_ends_as_an_unbroken_one(run, tmp_path):
    with pytest.raises(KeyboardInterrupt):
        make().fit(TEXTS, LABELS, callbacks=[tiny.interrupt_in(3)], run_dir=tmp_path)
    epochs = []
    watch = keras.callbacks.LambdaCallback(on_epoch_begin=lambda epoch, _: epochs.append(epoch))
    resumed = make().fit(TEXTS, LABELS, callbacks=[watch], run_dir=tmp_path, resume=True)
    assert epochs == [2]
    assert resumed.history_ == run.classifier.history_
    assert resumed.trained_.record.threshold == run.classifier.trained_.record.threshold
    assert np.array_equal(resumed.predict_proba(TEXTS), run.classifier.predict_proba(TEXTS))


@pytest.mark.parametrize(
    ("settings", "given"),
    [
        ({"ngrams": False}, {}),
        ({"stopping_patience": 2}, {}),
        ({"schedule": "plateau"}, {}),
        ({}, {"times": range(48)}),
        ({}, {"validation_data": (["qq cat", "qq red", "qq fig"], list(tiny.CUES))}),
    ],
)
def test_where_folds_cannot_serve_there_is_one_split(settings, given):
    data = tiny.prepared(make(**settings), TEXTS, LABELS, **given)
    assert choose_splits(make(**settings), data) == [data]


def test_copies_of_a_text_share_a_fold_and_a_lone_row_is_always_trained_on():
    texts, labels = tiny.rows(24)
    settings = tiny.kim(validation_fraction=0)
    folds = tiny.prepared(settings, [*texts * 2, "alone"], [*labels * 2, "rare"]).inner_folds()
    assert sum(len(fold.validation) for fold in folds) == 48
    for fold in folds:
        assert "alone" in fold.train.texts
        assert not np.isin(fold.validation.texts, fold.train.texts).any()

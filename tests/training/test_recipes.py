"""What Kim's network does where its settings are left to a rule."""

import keras
import pytest
import tiny

from crepe_kim import KimClassifier
from crepe_kim.training.cnn.callbacks import BestModel
from crepe_kim.training.cnn.monitoring import monitors_for
from crepe_kim.training.rows.preparation import prepare_fit
from crepe_kim.training.rows.reading import read_rows


@pytest.mark.parametrize(
    ("settings", "watched"),
    [
        ({}, []),
        ({"schedule": "constant"}, ["val_accuracy"]),
        ({"optimizer": "adadelta"}, ["val_accuracy"]),
        ({"stopping_patience": 2}, ["val_accuracy"]),
        ({"checkpoint_monitor": "val_loss"}, ["val_loss"]),
    ],
)
def test_the_last_epoch_is_kept_only_where_the_rate_reaches_zero(settings, watched):
    classifier = KimClassifier(**settings)
    data = prepare_fit(classifier, read_rows(classifier, *tiny.rows()))
    callbacks = monitors_for(classifier, data)
    assert [own.monitor for own in callbacks if isinstance(own, BestModel)] == watched


def test_several_labels_train_in_smaller_and_gentler_steps():
    texts, labels = tiny.rows(120)
    several = [[label, "any"] for label in labels]
    steps = []
    count_steps = keras.callbacks.LambdaCallback(
        on_train_batch_end=lambda step, logs: steps.append(step)
    )
    classifier = KimClassifier(
        epochs=1, schedule="constant", ngrams=False, validation_fraction=0, merge_copies=False
    )
    classifier.fit(texts, several, callbacks=[count_steps])
    assert len(steps) == 3  # of 50 rows
    assert classifier.history_["learning_rate"] == [pytest.approx(0.002)]

import warnings

import keras
import numpy as np
import pytest
import tiny
from sklearn.metrics import f1_score

from crepe_kim import (
    Adam,
    BestModel,
    DataWarning,
    EarlyStopping,
    InputError,
    ReduceLROnPlateau,
    SlowStart,
)
from crepe_kim.training.cnn.callbacks import SeedDropout, changing_weights
from crepe_kim.training.cnn.checkpoint import Checkpoint
from crepe_kim.training.cnn.monitoring import monitors_for
from crepe_kim.training.cnn.objectives import ClassF1
from crepe_kim.training.settings import KimSettings


def play(callbacks, first_epoch=0, checkpoint=None, **scores):
    """Runs callbacks through scripted epochs, on a model whose one weight is the epoch's number."""
    model = keras.Sequential([keras.Input((1,)), keras.layers.Dense(1, use_bias=False)])
    model.compile(Adam(1.0))
    model.optimizer.build(model.trainable_weights)
    model.stop_training = False
    listeners = keras.callbacks.CallbackList(callbacks, model=model)
    listeners.on_train_begin()
    variables = [*model.weights, *model.optimizer.variables]
    if checkpoint:
        checkpoint.restore(variables, callbacks)
    for epoch, values in enumerate(zip(*scores.values(), strict=True), first_epoch):
        model.weights[0].assign([[epoch]])
        listeners.on_epoch_end(epoch, dict(zip(scores, values, strict=True)))
        if checkpoint:
            checkpoint.save(variables, callbacks, epoch, model.stop_training)
        if model.stop_training:
            break
    listeners.on_train_end()
    return {
        "last": epoch,
        "kept": model.get_weights()[0].item(),
        "rate": float(model.optimizer.learning_rate),
    }


def standard(**settings):
    """The callbacks of a fit with these settings, on two classes of one size."""
    settings = KimSettings(**settings)
    return monitors_for(settings, tiny.prepared(settings, list("abcd"), [0, 0, 1, 1]))


def test_the_later_epoch_wins_a_tie():
    assert play([BestModel()], val_accuracy=[0.6, 0.8, 0.7, 0.8, 0.5])["kept"] == 3
    assert play([BestModel("val_loss")], val_loss=[0.6, 0.2, 0.7])["kept"] == 1


def test_a_monitor_that_is_not_logged_is_named():
    with pytest.raises(InputError, match=r"val_accuracy.*loss"):
        play([BestModel()], loss=[0.6])


def test_an_interrupted_save_leaves_the_earlier_best_model(tmp_path, monkeypatch):
    path = tmp_path / "best.keras"
    play([BestModel(path=path)], val_accuracy=[0.6, 0.8, 0.7])

    def cut_short(model, draft):
        draft.write_bytes(b"PK")
        raise KeyboardInterrupt

    monkeypatch.setattr(keras.Model, "save", cut_short)
    with pytest.raises(KeyboardInterrupt):
        play([BestModel(path=path)], val_accuracy=[0.9])
    assert list(tmp_path.iterdir()) == [path]
    assert keras.saving.load_model(path, compile=False).get_weights()[0].item() == 1


def test_stopping_and_the_plateau_wait_out_a_slow_start_and_it_is_warned_of():
    callbacks = standard(schedule="plateau", stopping_patience=3)
    with pytest.warns(DataWarning, match=r"no better than the majority class \(50.0% by its "):
        outcome = play(callbacks, val_accuracy=[0.5] * 6 + [0.8] + [0.7] * 9)
    assert outcome == {"last": 9, "kept": 6, "rate": pytest.approx(0.2)}


def test_a_quick_start_draws_no_warning():
    slow_start = SlowStart(0.5)
    with warnings.catch_warnings(action="error"):
        play([slow_start], val_accuracy=[0.5, 0.6, 0.5])
    assert slow_start.over


def test_each_callback_watches_its_own_quantity():
    callbacks = standard(
        checkpoint_monitor="val_macro_f1",
        stopping_monitor="val_loss",
        stopping_patience=2,
        schedule="plateau",
        plateau_monitor="loss",
        plateau_patience=1,
        plateau_factor=0.5,
    )
    outcome = play(
        callbacks,
        val_accuracy=[0.9] * 6,
        val_macro_f1=[0.1, 0.9, 0.1, 0.1, 0.1, 0.1],
        val_loss=[3, 2, 1, 2, 2, 2],
        loss=[5, 4, 4, 4, 3, 2],
    )
    assert outcome == {"last": 4, "kept": 1, "rate": 0.25}


def test_without_validation_rows_the_last_epoch_is_kept():
    callbacks = standard(schedule="plateau", stopping_patience=1, validation_fraction=0)
    assert play(callbacks, accuracy=[0.9, 0.8, 0.7, 0.6]) == {"last": 3, "kept": 3, "rate": 1}


@pytest.mark.parametrize("pause", range(1, 6))
def test_best_score_and_patience_outlast_a_resume_at_any_epoch(tmp_path, pause):
    def run(first_epoch, scores):
        checkpoint = Checkpoint(tmp_path, {}, resume=True)
        callbacks = standard(schedule="plateau", stopping_patience=4)
        return play(callbacks, first_epoch, checkpoint, val_accuracy=scores)

    scores = [0.7, 0.9, 0.5, 0.8, 0.8, 0.8, 0.8, 0.8]
    run(0, scores[:pause])
    assert run(pause, scores[pause:]) == {"last": 5, "kept": 1, "rate": pytest.approx(0.04)}


def test_a_checkpoint_leaves_alone_what_a_users_callback_keeps_under_a_familiar_name(tmp_path):
    class Snapshots(keras.callbacks.Callback):
        def on_epoch_end(self, epoch, logs=None):
            self.history = [np.zeros(3)]
            self.wait = 7

    play([Snapshots()], 0, Checkpoint(tmp_path, {}, resume=False), loss=[1.0])
    Checkpoint(tmp_path, {}, resume=True).restore([], [snapshots := Snapshots()])
    assert (snapshots.wait, hasattr(snapshots, "history")) == (7, False)


def test_a_checkpoint_of_another_run_or_version_or_a_damaged_one_is_refused(tmp_path):
    play([], 0, Checkpoint(tmp_path, {"old": 1}, resume=False), loss=[1.0, 1.0])
    assert Checkpoint(tmp_path, {"old": 1}, resume=True).epochs_done == 2
    with pytest.raises(InputError, match="other new, old;"):
        Checkpoint(tmp_path, {"new": 2}, resume=True)
    path = tmp_path / "checkpoint.npz"
    whole = path.read_bytes()
    for damaged in (b"", b"text", whole[: len(whole) // 2]):
        path.write_bytes(damaged)
        with pytest.raises(InputError, match="damaged"):
            Checkpoint(tmp_path, {}, resume=True)
    np.savez(path, state='{"version": 99}')
    with pytest.raises(InputError, match="another version"):
        Checkpoint(tmp_path, {}, resume=True)


def test_macro_f1_is_scikit_learns():
    rng = np.random.default_rng(0)
    targets, scores = rng.integers(0, 3, 40), rng.random((40, 3), np.float32)
    expected = f1_score(targets, scores.argmax(axis=1), average="macro")
    assert float(ClassF1(average="macro")(targets, scores)) == pytest.approx(expected, abs=1e-5)


# Keras has no public interface for what follows, so these tests fail if it renames something.


def test_kerass_callbacks_remember_nothing_that_a_checkpoint_leaves_out(tmp_path):
    def made():
        return [
            keras.callbacks.EarlyStopping(
                "loss", patience=9, restore_best_weights=True, mode="min"
            ),
            keras.callbacks.ReduceLROnPlateau("loss", patience=1, cooldown=5),
            keras.callbacks.ModelCheckpoint(tmp_path / "best.keras", "loss", save_best_only=True),
        ]

    def memory(callback):
        return {
            name: np.asarray(value).tolist()
            for name, value in vars(callback).items()
            if isinstance(value, int | float | list) and not name.startswith("_")
        }

    losses, unbroken = [3.0, 1.0, 2.0, 2.0, 2.0], made()
    play(unbroken, loss=losses)
    for first, last in [(0, 4), (4, 5)]:
        play(
            callbacks := made(),
            first,
            Checkpoint(tmp_path, {}, resume=True),
            loss=losses[first:last],
        )
    for resumed, expected, new in zip(callbacks, unbroken, made(), strict=True):
        assert memory(resumed) == memory(expected) != memory(new)


def test_dropout_masks_follow_the_seed_and_the_epoch_alone():
    model = keras.Sequential([keras.Input((64,)), keras.layers.Dropout(0.5)])

    def mask(seed, epoch):
        keras.callbacks.CallbackList([SeedDropout(seed)], model=model).on_epoch_begin(epoch)
        return model(np.ones((1, 64)), training=True).numpy().tolist()

    assert mask(0, 1) != mask(0, 2) == mask(0, 2) != mask(1, 2)


def test_a_normalisations_averages_count_as_changing_and_frozen_vectors_do_not():
    vectors, normalise = (
        keras.layers.Embedding(3, 2, trainable=False),
        keras.layers.BatchNormalization(),
    )
    model = keras.Sequential([keras.Input((1,)), vectors, normalise])
    assert list(map(id, changing_weights(model))) == list(map(id, normalise.weights))


def test_keras_own_arguments_steer_a_fit():
    never_better = {"min_delta": 100, "mode": "min"}
    callbacks = [
        ReduceLROnPlateau(factor=0.2, min_lr=0.001, patience=1, **never_better),
        EarlyStopping(patience=4, **never_better),
    ]
    history = tiny.plain_kim(epochs=9).fit(*tiny.rows(), callbacks=callbacks).history_
    assert history["learning_rate"] == pytest.approx([0.05, 0.05, 0.01, 0.002, 0.001])


def test_a_callback_that_sets_the_rate_is_refused_under_a_falling_schedule():
    with pytest.raises(InputError, match="schedule='constant'"):
        tiny.kim(schedule="linear").fit(*tiny.rows(), callbacks=[ReduceLROnPlateau()])

"""Whole runs through `model.fit`."""

import keras
import numpy as np
import pytest
import tiny
from numpy.testing import assert_allclose
from sklearn.base import clone

import crepe_kim
from crepe_kim import InputError


def test_the_public_parts_train_a_builders_model_under_plain_keras(tmp_path):
    texts, labels = tiny.rows()
    targets = np.unique(labels, return_inverse=True)[1]
    encoder = crepe_kim.WordEncoder(crepe_kim.build_vocabulary(texts))
    matrix = np.random.default_rng(0).uniform(-1, 1, (encoder.num_ids, 16))
    model = crepe_kim.build_kim_cnn(3, matrix, filter_widths=[1], filters=32, seed=0)
    model.compile(crepe_kim.Adadelta(), "sparse_categorical_crossentropy", metrics=["accuracy"])
    sampler, best = crepe_kim.Sampler(targets, 4), crepe_kim.BestModel()
    model.fit(
        crepe_kim.training_dataset(encoder, texts, sampler),
        steps_per_epoch=sampler.steps,
        epochs=12,
        validation_data=crepe_kim.evaluation_dataset(encoder, texts, targets),
        callbacks=[best, crepe_kim.EarlyStopping("val_loss", patience=3)],
        shuffle=False,
        verbose=0,
    )
    assert best.best == np.mean(np.argmax(model(encoder(texts)), axis=1) == targets) > 0.9

    model.save(tmp_path / "model.keras")
    loaded = keras.saving.load_model(tmp_path / "model.keras", {"Adadelta": crepe_kim.Adadelta})
    assert tiny.same_weights(loaded.optimizer.variables, model.optimizer.variables)


def test_one_seed_gives_one_result(fitted_kim):
    again = clone(fitted_kim).fit(*tiny.rows())
    assert tiny.same_weights(again.model_.get_weights(), tiny.keras_model(fitted_kim).get_weights())
    assert again.history_ == fitted_kim.history_


@pytest.fixture(scope="module")
def watched(tmp_path_factory):
    """The same run under each engine, with TensorBoard and a user's own checkpoint."""
    runs = {}
    for engine in ("fast", "plain"):
        folder = tmp_path_factory.mktemp(engine)
        classifier = tiny.kim(
            engine=engine,
            epochs=2,
            optimizer="adadelta",
            learning_rate=1.0,
            l2=0.01,
            class_weight={"fruit": 30},
            checkpoint_monitor="val_macro_f1",
            tensorboard_dir=folder / "board",
        )
        saver = keras.callbacks.ModelCheckpoint(folder / "{epoch}.keras")
        runs[engine] = classifier.fit(*tiny.rows(), callbacks=[saver]), folder
    return runs


def test_both_engines_train_to_the_same_weights(watched):
    (fast, _), (plain, _) = watched.values()
    for found, wanted in zip(fast.model_.get_weights(), plain.model_.get_weights(), strict=True):
        assert_allclose(found, wanted, atol=1e-4)
    assert fast.history_["loss"] == pytest.approx(plain.history_["loss"], rel=1e-4)


def test_class_weights_reach_the_loss_and_the_history_describes_the_kept_epoch(watched):
    classifier, _ = watched["fast"]
    assert classifier.history_["loss"][0] > 5 * classifier.history_["val_loss"][0]
    kept = {
        name: values[classifier.best_epoch_ - 1] for name, values in classifier.history_.items()
    }
    assert kept["val_accuracy"] == pytest.approx(classifier.validation_.accuracy)
    assert kept["val_macro_f1"] == pytest.approx(classifier.validation_.macro_f1, abs=1e-5)


@pytest.mark.parametrize("engine", ["fast", "plain"])
def test_a_users_checkpoint_holds_the_plain_model(watched, engine):
    classifier, folder = watched[engine]
    saved = keras.saving.load_model(folder / f"{classifier.best_epoch_}.keras")
    assert saved.name == "kim_cnn"
    assert tiny.same_weights(saved.get_weights(), classifier.model_.get_weights())


def test_tensorboard_gets_training_and_validation_scores(watched):
    _, folder = watched["fast"]
    for part in ("train", "validation"):
        (events,) = (folder / "board" / part).iterdir()
        assert b"epoch_accuracy" in events.read_bytes()


@pytest.mark.parametrize("precision", ["mixed_float16", "mixed_bfloat16"])
def test_mixed_precision_learns_and_sets_nothing_globally(precision, tmp_path, capsys):
    classifier = tiny.kim(precision=precision, schedule="plateau", verbose=2)
    classifier.fit(*tiny.rows(), run_dir=tmp_path / "run")
    assert classifier.history_["accuracy"][-1] > 0.8
    assert classifier.model_.get_layer("logits").dtype_policy.name == precision
    assert keras.config.dtype_policy().name == "float32"
    out, err = capsys.readouterr()
    assert out == ""
    assert "Epoch 6/6" in err


def test_a_nan_loss_stops_training_and_leaves_no_model():
    classifier = tiny.kim(optimizer="sgd", learning_rate=1e30)
    with pytest.raises(InputError, match="lower learning_rate"):
        classifier.fit(*tiny.rows())
    assert not hasattr(classifier, "model_")


def test_several_steps_a_call_train_as_single_steps_do(monkeypatch):
    monkeypatch.setattr("crepe_kim.training.cnn.compiling.STEPS_TO_REPAY_A_LOOP", 0)
    steps_a_call = []
    batches = []

    class NoteSteps(keras.callbacks.Callback):
        def on_train_begin(self, logs=None):
            steps_a_call.append(self.model.steps_per_execution)

    watcher = keras.callbacks.LambdaCallback(on_batch_end=lambda batch, logs: batches.append(batch))
    settings = {"steps_per_epoch": 19, "epochs": 2, "validation_fraction": 0.2}  # 16 steps, then 3
    grouped = tiny.kim(**settings).fit(*tiny.rows(), callbacks=[NoteSteps()])
    single = tiny.kim(**settings).fit(*tiny.rows(), callbacks=[NoteSteps(), watcher])
    assert steps_a_call == [16, 1]
    assert batches == 2 * list(range(19))
    assert grouped.history_ == single.history_
    assert tiny.same_weights(grouped.model_.get_weights(), single.model_.get_weights())

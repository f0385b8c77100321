import keras_tuner
import pytest
import tiny

from crepe_kim import CrepeHyperModel, InputError, KimHyperModel

RATES = {"learning_rate": {"min": 0.01, "max": 0.1}}


def test_keras_tuners_hyperband_continues_a_promoted_trial(tmp_path, monkeypatch):
    classifier = tiny.kim(epochs=2, schedule="linear")
    hypermodel = KimHyperModel(*tiny.rows(), classifier=classifier, space=RATES)
    runs, fit = [], hypermodel.fit

    def watched(hp, model, **options):
        start, history = model.get_weights(), fit(hp, model, **options)
        rate = (
            float(history.model.optimizer.learning_rate) / hypermodel.classifier(hp).learning_rate
        )
        runs.append((history.epoch, rate, start, model.get_weights()))
        return history

    monkeypatch.setattr(hypermodel, "fit", watched)
    tuner = keras_tuner.Hyperband(
        hypermodel, "val_accuracy", max_epochs=2, factor=2, seed=1, directory=tmp_path
    )
    tuner.oracle.max_trials = 3
    tuner.search(verbose=0)

    assert [epochs for epochs, *_ in runs] == [[0], [0], [1]]
    assert [rate for _, rate, *_ in runs] == pytest.approx([0.5, 0.5, 0], abs=1e-6)
    assert any(tiny.same_weights(runs[2][2], end) for *_, end in runs[:2])
    assert tuner.get_best_models()[0].name == "kim_cnn"


def test_a_trials_encoder_feeds_the_tuners_best_model(tmp_path):
    space = {"max_words": [5, 1_000]}  # so the trials' encoders differ
    hypermodel = KimHyperModel(*tiny.rows(), classifier=tiny.plain_kim(), space=space)
    tuner = keras_tuner.GridSearch(hypermodel, "val_loss", directory=tmp_path)
    tuner.search(verbose=0)
    encoders = [hypermodel.encoder(hp) for hp in tuner.get_best_hyperparameters(2)]
    models = tuner.get_best_models(2)
    sizes = [model.get_layer("embedding").input_dim for model in models]
    assert [encoder.num_ids for encoder in encoders] == sizes and sizes[0] > sizes[1]
    probabilities = models[0](encoders[0](["my old cat", "a red", "the fig"])).numpy()
    assert probabilities.argmax(axis=1).tolist() == [0, 1, 2]


def test_keras_tuners_random_search_runs_crepe(tmp_path):
    classifier = tiny.crepe(validation_fraction=0.25, engine="plain")
    space = {"pool_size": [1, 3], "filters": [4]}  # frames of 30 are too short for 3
    hypermodel = CrepeHyperModel(*tiny.rows(), classifier=classifier, space=space)
    tuner = keras_tuner.RandomSearch(hypermodel, "val_loss", max_trials=2, directory=tmp_path)
    tuner.search(epochs=2, verbose=0)
    assert [trial.status for trial in tuner.oracle.trials.values()] == ["COMPLETED"]
    best = hypermodel.classifier(tuner.get_best_hyperparameters()[0])
    assert (best.pool_size, best.filters) == (1, 4)


def test_epochs_beyond_the_schedule_are_refused(tmp_path):
    hypermodel = KimHyperModel(*tiny.rows(), classifier=tiny.kim(epochs=1), space=RATES)
    tuner = keras_tuner.Hyperband(hypermodel, "val_loss", max_epochs=2, directory=tmp_path)
    with pytest.raises(ValueError, match="spans 1 epochs, not 2"):
        tuner.search(verbose=0)


def test_the_other_models_classifier_is_refused():
    with pytest.raises(InputError, match="takes a KimClassifier"):
        KimHyperModel(*tiny.rows(), classifier=tiny.crepe())


@pytest.mark.parametrize(
    ("for_tuner", "for_search", "cause"),
    [
        ({}, {"batch_size": 4}, "cannot take batch_size here"),
        ({"metrics": ["auc"]}, {}, "cannot take metrics="),
    ],
)
def test_what_belongs_on_the_classifier_is_refused_at_once(tmp_path, for_tuner, for_search, cause):
    hypermodel = KimHyperModel(*tiny.rows(), classifier=tiny.kim(epochs=1), space=RATES)
    tuner = keras_tuner.RandomSearch(hypermodel, "val_loss", 3, directory=tmp_path, **for_tuner)
    with pytest.raises(keras_tuner.errors.FatalError, match=cause):
        tuner.search(verbose=0, **for_search)
    assert len(tuner.oracle.trials) == 1

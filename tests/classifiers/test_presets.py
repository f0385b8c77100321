import pytest

from crepe_kim import CrepeClassifier, KimClassifier
from crepe_kim.classifiers.presets import PRESETS

IN_NEITHER_PAPER = {
    "group_by_length": False,
    "class_weight": None,
    "stopping_patience": None,
    "thesaurus": None,
    "ngrams": False,
    "precision": "float32",
}
KIM_2014 = {
    "embedding_dim": 300,
    "filter_widths": (3, 4, 5),
    "filters": 100,
    "activation": "relu",
    "dropout": 0.5,
    "inverted_dropout": False,
    "embedding_dropout": 0,
    "max_norm": 3,
    "l2": 0,
    "mark_padding": False,
    "initializer": "paper",
    "tokenizer": "kim",
    "lowercase": True,
    "replace_urls": False,
    "strip_punctuation": False,
    "min_count": 1,
    "max_words": None,
    "max_length": None,
    "unknown_words": "drop",
    "optimizer": "adadelta",
    "learning_rate": 1,
    "schedule": "constant",
    "weight_decay": 0,
    "batch_size": 50,
    "fill_last_batch": True,
    "epochs": 25,
    "steps_per_epoch": None,
    "balanced_sampling": False,
    "validation_fraction": 0.1,
    "checkpoint_monitor": "val_accuracy",
}
ZHANG_2015 = {
    "size": "small",
    "filters": None,
    "dense_units": None,
    "pool_size": 3,
    "dropout": 0.5,
    "alphabet": None,
    "frame_length": 1014,
    "lowercase": True,
    "optimizer": "sgd",
    "learning_rate": 0.01,
    "momentum": 0.9,
    "weight_decay": 1e-5,
    "schedule": "halving",
    "halving_steps": 15_000,
    "batch_size": 128,
    "fill_last_batch": False,
    "epochs": 10,
    "steps_per_epoch": 5_000,
    "balanced_sampling": True,
    "validation_fraction": 0,
    "checkpoint_monitor": None,
}


@pytest.mark.parametrize(
    ("kind", "recipe"), [(KimClassifier, KIM_2014), (CrepeClassifier, ZHANG_2015)]
)
def test_a_papers_preset_states_every_setting_and_is_the_recipe(kind, recipe):
    assert PRESETS[kind.kind]["paper"].keys() == kind().get_params().keys()
    settings, expected = kind.from_preset("paper").get_params(), recipe | IN_NEITHER_PAPER
    assert {name: settings[name] for name in expected} == expected


@pytest.mark.parametrize("kind", [KimClassifier, CrepeClassifier])
def test_every_preset_is_valid_and_gives_way_to_overrides(kind):
    for name in PRESETS[kind.kind]:
        classifier = kind.from_preset(name, epochs=77)
        classifier.check_settings()
        assert classifier.epochs == 77

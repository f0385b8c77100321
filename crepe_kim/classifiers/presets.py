"""Named sets of settings. A paper's preset states every one, so that no default can move it."""

from typing import Any

# What neither paper does. A new setting goes here, or below, at the value that changes nothing.
_NEITHER: dict[str, Any] = {
    "group_by_length": False,
    "class_weight": None,
    "warmup_fraction": 0.0,
    "stopping_monitor": "val_accuracy",
    "stopping_patience": None,
    "plateau_monitor": "val_accuracy",
    "plateau_patience": 2,
    "plateau_factor": 0.2,
    "network": None,
    "thesaurus": None,
    "ngrams": False,
    "max_ngrams": 300_000,
    "engine": "auto",
    "mirrored": False,
    "precision": "float32",
    "tensorboard_dir": None,
    "random_state": 0,
    "verbose": 0,
}

KIM_PAPER = _NEITHER | {
    "variant": "auto",
    "vectors": None,
    "embedding_dim": 300,
    "filter_widths": (3, 4, 5),
    "filters": 100,
    "activation": "relu",
    "dropout": 0.5,
    "inverted_dropout": False,
    "embedding_dropout": 0.0,
    "max_norm": 3.0,
    "l2": 0.0,
    "mark_padding": False,
    "initializer": "paper",
    "tokenizer": "kim",
    "lowercase": True,
    "replace_urls": False,
    "strip_punctuation": False,
    "vocabulary": None,
    "min_count": 1,
    "max_words": None,
    "extra_words": 30_000,  # unused in a replication, which passes the corpus's vocabulary
    "unknown_words": "drop",
    "max_length": None,
    "epochs": 25,
    "batch_size": 50,
    "fill_last_batch": True,
    "steps_per_epoch": None,
    "balanced_sampling": False,
    "optimizer": "adadelta",
    "learning_rate": 1.0,
    "momentum": 0.0,
    "weight_decay": 0.0,
    "schedule": "constant",
    "halving_steps": 15_000,
    "validation_fraction": 0.1,
    "checkpoint_monitor": "val_accuracy",
}

CREPE_PAPER = _NEITHER | {
    "size": "small",
    "filters": None,
    "dense_units": None,
    "pool_size": 3,
    "dropout": 0.5,
    "alphabet": None,
    "frame_length": 1014,
    "tokenizer": "unicode",
    "lowercase": True,
    "epochs": 10,
    "batch_size": 128,
    "fill_last_batch": False,
    "steps_per_epoch": 5_000,
    "balanced_sampling": True,
    "optimizer": "sgd",
    "learning_rate": 0.01,
    "momentum": 0.9,
    "weight_decay": 1e-5,
    "schedule": "halving",
    "halving_steps": 15_000,
    "validation_fraction": 0.0,
    "checkpoint_monitor": None,
}

# The paper's network in a small share of its steps: passes over the rows, with Adam.
CREPE_ADAM = CREPE_PAPER | {
    "epochs": 8,
    "steps_per_epoch": None,
    "balanced_sampling": False,
    "optimizer": "adam",
    "learning_rate": 0.001,
    "weight_decay": 0.0,
    "schedule": "linear",
    "warmup_fraction": 0.05,
    "validation_fraction": 0.03,
    "checkpoint_monitor": "val_accuracy",
}

PRESETS: dict[str, dict[str, dict[str, Any]]] = {
    "kim": {"default": {}, "paper": KIM_PAPER},
    "crepe": {"default": {}, "paper": CREPE_PAPER, "adam": CREPE_ADAM},
}

"""Made-up rows, and classifiers that train on them in a moment. TensorFlow loads on first use."""

import json
from contextlib import contextmanager

import numpy as np

import crepe_kim
from crepe_kim.runtime.description import sealed
from crepe_kim.runtime.fingerprints import Fingerprints
from crepe_kim.runtime.predictor import Blend, Record

CUES = {
    "animal": ["cat", "dog", "horse"],
    "colour": ["red", "green", "blue"],
    "fruit": ["plum", "fig", "melon"],
}
FILLERS = ["the", "a", "one", "very", "old", "new", "was", "is", "here", "there", "my", "our"]
NUMBERS = {"animal": 10, "colour": 2, "fruit": -1}
OWN_NETWORKS = ["average", "k_max", "deeper", "deeper_crepe", "DeeperKim"]  # in own_networks.py
AWKWARD_TEXTS = [
    "",
    " \t\n",
    "cat",
    "RED Fig, isn't it?",
    "qqq zzz",
    "a dog\x00 and a PLUM\x00",
    "ПРИВЕТ 猫が好き 🙂 İß",
    "blue \ud83d",
    "the old horse was green " * 500,
]


def rows(count=48, seed=0):
    """Each text is a few fillers, then a word that gives its class away."""
    rng = np.random.default_rng(seed)
    labels = [list(CUES)[row % len(CUES)] for row in range(count)]
    texts = [
        " ".join([*rng.choice(FILLERS, rng.integers(1, 5)), rng.choice(CUES[label])])
        for label in labels
    ]
    return texts, labels


def kim(**overrides):
    """Built on the paper's preset, which no default can move."""
    settings = {
        "embedding_dim": 8,
        "filter_widths": (1, 2),
        "filters": 8,
        "dropout": 0.1,
        "embedding_dropout": 0.1,
        "initializer": "glorot",
        "tokenizer": "unicode",
        "optimizer": "adam",
        "learning_rate": 0.05,
        "batch_size": 8,
        "epochs": 6,
        "validation_fraction": 0.25,
    }
    return crepe_kim.KimClassifier.from_preset("paper", **settings | overrides)


def plain_kim(**overrides):
    """For tests of what surrounds a fit: the plain engine is traced in half the time."""
    return kim(engine="plain", **overrides)


def default(**overrides):
    """What a user gets with no settings, n-gram part included, but smaller and sooner done."""
    settings = {"embedding_dim": 8, "filter_widths": (2,), "filters": 8, "epochs": 2}
    return crepe_kim.KimClassifier(**settings | overrides)


def crepe(**overrides):
    settings = {
        "frame_length": 30,
        "pool_size": 1,
        "filters": 32,
        "dense_units": 32,
        "optimizer": "adam",
        "learning_rate": 0.003,
        "schedule": "constant",
        "batch_size": 16,
        "steps_per_epoch": None,
        "balanced_sampling": False,
        "epochs": 1,
    }
    return crepe_kim.CrepeClassifier.from_preset("paper", **settings | overrides)


def prepared(settings, *arguments, **options):
    """The rows as a fit with the arguments of `fit` would use them."""
    from crepe_kim.training.rows.preparation import prepare_fit
    from crepe_kim.training.rows.reading import read_rows

    return prepare_fit(settings, read_rows(settings, *arguments, **options))


def untrained(classifier, texts=None, labels=None):
    """The classifier, holding a lone CNN with its first weights, which costs no tracing."""
    from crepe_kim.training.cnn.part import build_cnn
    from crepe_kim.training.fit import TrainedModel

    data = prepared(classifier, *(rows() if texts is None else (texts, labels)))
    cnn = build_cnn(classifier.network_spec(), classifier, data)
    settings = classifier.portable_settings()
    model = TrainedModel(
        task=data.task,
        parts={"cnn": cnn},
        blend=Blend({"cnn": 1.0}),
        record=Record(model=classifier.kind, settings=settings, seed=data.seed, **cnn.record),
        fingerprints=Fingerprints.of(data.seen.texts),
    )
    classifier._hold(model)
    return classifier


def write_vectors(path, words, seed=0):
    """A GloVe file of 8 dimensions; returns its matrix."""
    matrix = np.random.default_rng(seed).normal(size=(len(words), 8)).round(3)
    lines = (" ".join([word, *map(str, row)]) for word, row in zip(words, matrix, strict=True))
    path.write_text("\n".join(lines) + "\n", encoding="utf-8")
    return matrix.astype(np.float32)


def keras_model(classifier):
    """To read a shared classifier's weights: once `model_` is taken, it predicts through Keras."""
    return classifier.trained_.cnn.model


def same_weights(first, second):
    return all(np.array_equal(a, b) for a, b in zip(first, second, strict=True))


def interrupt_in(epoch):
    """A callback that presses Ctrl-C in the middle of an epoch, which is counted from 1."""
    import keras

    def press(batch, logs):
        if int(callback.model.optimizer.iterations) == (epoch - 1) * callback.params["steps"] + 2:
            raise KeyboardInterrupt

    callback = keras.callbacks.LambdaCallback(on_train_batch_end=press)
    return callback


@contextmanager
def edited(folder, name="model.json"):
    """Yields a saved folder's description. After the block, the checksums fit again."""
    document = json.loads((folder / name).read_bytes())
    files = document.pop("files")
    del document["checksum"]
    yield document
    (folder / name).write_bytes(sealed(document, {x: (folder / x).read_bytes() for x in files}))

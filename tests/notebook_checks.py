"""The small parameters with which each notebook is tested, and what it must then have found.

These run in the notebook's kernel. A check is called with all of the notebook's variables.
"""

from pathlib import Path
from types import SimpleNamespace

import numpy as np
import tiny
import tiny_teacher
from gensim.models import KeyedVectors

import crepe_kim as ck
from crepe_kim.datasets.benchmarks import Split

GOOD, BAD = tiny_teacher.TOPICS


def opinions(count, seed):
    """Each text has one word that gives its class away, and the other words of Kim's table 3."""
    rng = np.random.default_rng(seed)
    labels = ["positive", "negative"] * (count // 2)
    cues = [rng.choice(GOOD if label == "positive" else BAD) for label in labels]
    others = [*tiny.FILLERS, "n't", "!", ","]
    return Split([" ".join([*rng.choice(others, 4), cue]) for cue in cues], labels)


def small_kim(**overrides):
    return tiny.kim(filter_widths=(1,), embedding_dropout=0.0, inverted_dropout=True, **overrides)


def kim_parameters():
    table = tiny_teacher.token_vectors()
    vectors = KeyedVectors(tiny_teacher.DIMENSION)
    vectors.add_vectors([*GOOD, *BAD], [0.15 * table[word] for word in [*GOOD, *BAD]])
    vectors.save_word2vec_format("vectors.bin", binary=True)
    small = {"filter_widths": (1,), "filters": 32, "embedding_dim": 16, "batch_size": 10}
    return {
        "questions": ck.Benchmark.from_rows("reviews", opinions(200, 0), opinions(40, 4)),
        "reviews": ck.Benchmark.from_rows("folds", opinions(200, 5)),
        "treebank": SimpleNamespace(
            train=opinions(200, 1), validation=opinions(20, 2), test=opinions(20, 3)
        ),
        "vector_file": "vectors.bin",
        "out": Path("runs"),
        "settings": small | {"epochs": 3, "optimizer": "adam", "learning_rate": 0.05},
        "short_run": {"max_folds": 1},
        "treebank_epochs": 3,
    }


def check_kim(probabilities, stock_probabilities, variants, neighbours, phrases, served, **others):
    np.testing.assert_allclose(stock_probabilities, probabilities, atol=1e-6)
    assert abs(float(probabilities[0, 0]) - 0.5) > 0.01
    assert others["cell"].folds[0]["history"] != others["unregularised"].folds[0]["history"]
    assert list(variants.index) == ["rand", "static", "non-static", "multichannel"]
    assert (variants["mean"] >= 90).all(), variants
    nearest = neighbours[neighbours["rank"] == 1].set_index("word")
    assert nearest.before["good"] in GOOD
    assert nearest.after["bad"] in BAD
    assert not np.allclose(neighbours.cosine_before, neighbours.cosine_after, atol=0.01)
    for label, cues in {"positive": GOOD, "negative": BAD}.items():
        assert phrases[phrases.label == label].nlargest(1, "vote").phrase.item() in cues
    assert served.startswith("positive") and served.endswith("Imported crepe_kim: False\n")


def crepe_parameters():
    def rows(count, seed):
        """A fifth of the labels are wrong, so that the validation loss soon stops falling."""
        texts, labels = opinions(count, seed)
        labels[::5] = labels[1::5]
        return Split(texts, labels)

    return {
        "news": SimpleNamespace(train=rows(800, 0), test=opinions(40, 1)),
        "sizes": {"train_size": 640, "test_size": 160},
        "frame_length": 27,
        "shape": {"filters": 32, "dense_units": 32, "pool_size": 1},
        "learning_rate": 0.003,
        "most_epochs": 40,
        "out": Path("runs"),
    }


def check_crepe(text, columns, history, best, validation, cells, by_size, confusion, **_):
    assert columns.strip() == text[::-1][:27].strip()
    assert len(history["loss"]) < 40
    assert history["learning_rate"][-1] < history["learning_rate"][0]
    assert best.evaluate(validation, verbose=0)[1] == max(history["val_accuracy"])
    assert cells.keys() == {"adam", "sgd", "ngrams"}
    assert by_size.iloc[0].min() > 80
    assert confusion.confusion_matrix.sum(axis=1).tolist() == [20, 20]


def search_parameters():
    return {
        "questions": SimpleNamespace(train=opinions(300, 0), test=opinions(60, 1)),
        "classifier": small_kim(epochs=3),
        "space": {"learning_rate": [1e-6, 0.05]},
        "max_trials": 2,
        "folds": 2,
        "out": "runs",
    }


def check_search(trials, tuned, change, swept, k_max, KMaxPooling, one_map, **_):
    assert trials.val_accuracy[0] > 0.9 > trials.val_accuracy[1]
    assert tuned.learning_rate == 0.05
    assert min(*change.accuracies, *(own.mean for own in swept.results)) > 0.9
    assert [(own.value, own.lacking) for own in swept.results] == [(1, []), (2, []), (3, [])]
    assert KMaxPooling(3)(one_map).numpy().ravel().tolist() == [2, 5, 3]

    # With a bias, windows of pads alone are among the highest, so too few of them would show.
    matrix = np.random.default_rng(0).normal(size=(5, 4))
    network = k_max(2, matrix, k=3, filter_widths=(2,), filters=8, initializer="glorot")
    network.get_layer("convolution_2").bias.assign(np.ones(8))
    short, padded = network(np.array([[3]])), network(np.array([[3, 0, 0, 0, 0]]))
    np.testing.assert_allclose(short, padded, atol=1e-6)


def your_data_parameters():
    pile = opinions(300, 0)
    later = opinions(250, 1)
    new_topic = [f"{text} zebra zebra zebra zebra" for text in later.texts[:80]]
    label_of = dict(zip(pile.texts + later.texts, pile.labels + later.labels, strict=True))
    label_of |= dict.fromkeys(new_topic, "animal")
    teacher = tiny_teacher.Encoder()
    return {
        "label_of": label_of.get,
        "new_topic": "animal",
        "pile": pile.texts,
        "next_month": later.texts[80:] + new_topic,
        "teacher": teacher,
        "classifier": ck.NgramClassifier(teacher=teacher, target_accuracy=0.9),
        "out": Path("runs"),
    }


def check_your_data(first, validation, old, shipped, second, test, new, change, **_):
    assert len(first.texts) == 40 and not set(first.texts) & set(validation)
    assert old.validation_.answered_accuracy >= 0.9
    assert type(shipped).__module__.startswith("support.")
    assert shipped.predict(["a good one", ""]).tolist() == ["positive", None]
    assert not set(second.texts) & set(test)
    assert "animal" in new.classes_
    assert change.verdict == "better"

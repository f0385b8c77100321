"""The small parameters with which each notebook is tested, and what it must then have found.

These run in the notebook's kernel. A check is called with all of the notebook's variables.
"""

from pathlib import Path
from types import SimpleNamespace

import numpy as np
import tiny
import tiny_teacher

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
    small = {"filter_widths": (1,), "filters": 8, "embedding_dim": 8, "batch_size": 10}
    return {
        "questions": ck.Benchmark.from_rows("reviews", opinions(200, 0), opinions(40, 4)),
        "reviews": ck.Benchmark.from_rows("folds", opinions(200, 5)),
        "out": Path("runs"),
        **dict.fromkeys(["seeds", "max_folds", "jobs"], 1),
        "treebank": SimpleNamespace(
            train=opinions(200, 1), validation=opinions(20, 2), test=opinions(20, 3)
        ),
        "teacher": tiny_teacher.Encoder(),
        "settings": small | {"epochs": 3, "optimizer": "adam", "learning_rate": 0.05},
        "treebank_epochs": 3,
    }


def check_kim(probabilities, stock_probabilities, folded, effects, table, neighbours, phrases, **_):
    np.testing.assert_allclose(stock_probabilities, probabilities, atol=1e-6)
    assert abs(float(probabilities[0, 0]) - 0.5) > 0.01
    assert folded.total_folds == 10 and folded.accuracy >= 90
    assert (effects["test accuracy"] >= 90).all()
    assert effects["last val_loss"]["no dropout"] != effects["last val_loss"]["the paper's"]
    assert table.shape == (4 * 2 + 1, 7)  # ours and the paper's for each variant, and the baseline
    nearest = neighbours[neighbours["rank"] == 1].set_index("word")
    assert nearest.after["good"] in GOOD
    assert nearest.after["bad"] in BAD
    assert not np.allclose(neighbours.cosine_before, neighbours.cosine_after, atol=0.01)
    for label, cues in {"positive": GOOD, "negative": BAD}.items():
        assert phrases[phrases.label == label].nlargest(1, "vote").phrase.item() in cues


def crepe_parameters():
    models = [tiny.crepe(), ck.CrepeClassifier(epochs=1, filters=4), ck.NgramClassifier()]
    return {
        "news": SimpleNamespace(train=opinions(200, 0), test=opinions(20, 1)),
        "sizes": [100],
        "models": dict(zip(("paper", "residual", "n-grams"), models, strict=True)),
    }


def check_crepe(cells, by_size, **_):
    assert cells.keys() == {"adam", "sgd", "ngrams"}
    assert by_size["n-grams"][100] == 100
    assert by_size.loc[62_413].is_monotonic_increasing


def search_parameters():
    return {
        "data": opinions(400, 0),
        "classifier": small_kim(epochs=3),
        "search": {"tuner": "grid", "space": {"learning_rate": [1e-6]}},
        "repeats": {"folds": 2, "seeds": 1},
    }


def check_search(result, change, swept, three_max, KMaxPooling, one_map, **_):
    assert result.trials[0].score > 0.9 > result.trials[1].score
    assert not result.beat_defaults
    assert min(*change.accuracies, *(own.mean for own in swept.results)) > 0.9
    assert [(own.value, own.runs) for own in swept.results] == [(None, 2), ("three_max", 2)]
    assert KMaxPooling(3)(one_map).numpy().ravel().tolist() == [2, 5, 3]

    # With a bias, windows of pads alone are among the highest, so too few of them would show.
    matrix = np.random.default_rng(0).normal(size=(5, 4))
    network = three_max(2, matrix, filter_widths=(2,), filters=8, dropout=0.5, initializer="glorot")
    network.get_layer("convolution_2").bias.assign(np.ones(8))
    short, padded = network(np.array([[3]])), network(np.array([[3, 0, 0, 0, 0]]))
    np.testing.assert_allclose(short, padded, atol=1e-6)


def your_data_parameters():
    return {
        "data": opinions(400, 0),
        "out": Path("runs"),
        "unlabelled": None,
        "classifier": small_kim(epochs=2),
        "teacher": tiny_teacher.Encoder(),
        "new": ["a good one", "my awful one", ""],
    }


def check_your_data(evaluation, explanation, taught, careful, shipped, is_same, new, **_):
    assert evaluation.accuracy > 0.9
    assert (explanation.label, explanation.phrases[0].text) == ("positive", "good")
    assert taught.vectors_["name"] == "Encoder"
    assert careful.min_confidence > 0
    assert careful.answered_accuracy >= 0.9
    assert type(shipped).__module__.startswith("support.")
    assert shipped.predict(new).tolist() == ["positive", "negative", None]
    assert is_same.all()

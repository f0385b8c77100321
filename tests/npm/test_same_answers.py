"""The JavaScript module beside the runtime."""

import itertools
import json
import random
import string
import subprocess
import sys
import unicodedata
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import tiny

from crepe_kim import read_labelled
from crepe_kim.formats.shrinking import Plan, shrink
from crepe_kim.runtime import former_steps
from crepe_kim.runtime.kim import ACTIVATIONS
from crepe_kim.runtime.kinds import KINDS
from crepe_kim.runtime.ngrams import ngram_keys
from crepe_kim.runtime.parts import PartDescription
from crepe_kim.runtime.predictor import Blend
from crepe_kim.runtime.rules import SPLITTING, WordRules, byte_steps
from crepe_kim.runtime.steps import replace as replace_step
from crepe_kim.runtime.tokens import Batch

TEXTS = [*tiny.rows(12)[0], *tiny.AWKWARD_TEXTS, "\x85\x1c", "\ufeff", "ab" * 70 + " constructor"]
ASSIGNED = [
    x for x in map(chr, range(sys.maxunicode)) if unicodedata.category(x) not in ("Cn", "Co")
]
MARKS = [x for x in ASSIGNED if unicodedata.category(x).startswith("M")]
TRICKY = [
    *" '’`_-.,!?$&\n\t\x00\x85\xa0\xad\u200b\u200d\u0301\u0323\u0345\ud800ſKİıIΣσénTs1猫ーน🙂",
    *(
        "n't",
        "N'T",
        "'ll",
        "'VE",
        "'ſ",
        "www.",
        "HTTPS://",
        "word",
        "\u0307",
        "\u3000",
        "\U0010ffff",
    ),
    *("4111", "555-", "0142 ", "٤١١١", "(", ")", "+", "@", "jo@mail", ".org", "%40", "/"),
    *("2024-01-15", " 10:30", "19.99 ", "1500-2000", "４", "ａ", "ｶ", "ﾞ", "ᄀ", "ᅡ", "ᆨ"),
]


def arbitrary_texts(count, seed=0):
    rng = random.Random(seed)
    pools = [TRICKY] * 6 + [ASSIGNED, ASSIGNED[:3000], MARKS]
    return [
        "".join(rng.choice(rng.choice(pools)) for _ in range(rng.randrange(20)))
        for _ in range(count)
    ]


@pytest.fixture(scope="module")
def ask(node, tmp_path_factory):
    """Gives JavaScript's outputs for a model and some texts."""
    folder = tmp_path_factory.mktemp("model")
    command = [node, Path(__file__).with_name("ask.js")]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:

        def ask(model, texts, **options):
            for name, contents in model.to_files("0", **options).items():
                (folder / name).write_bytes(contents)
            process.stdin.write(
                json.dumps({"folder": str(folder), "texts": texts}).encode() + b"\n"
            )
            process.stdin.flush()
            return json.loads(process.stdout.readline())

        yield ask


@pytest.fixture
def check(ask):
    def check(model, texts, **options):
        texts = json.loads(json.dumps(texts))  # two lone surrogates may have become a pair
        found = ask(model, texts, **options)
        assert "error" not in found, found
        expected = model.predictor().score_texts(texts)
        gaps = np.abs(found["probabilities"] - expected.probabilities).max(axis=1)
        assert [text for text, gap in zip(texts, gaps, strict=True) if not gap < 1e-5] == []
        assert found["labels"] == list(expected.labels)
        assert found["answered"] == expected.answered.tolist()
        np.testing.assert_allclose(found["confidence"], expected.confidence, atol=1e-5)
        return found

    return check


def normal(*shape, scale=0.3):
    return np.random.default_rng(shape).normal(0, scale, shape).astype("f")


def random_ngrams(texts, steps):
    """It knows every n-gram of the texts, so any other reading of one changes its scores."""
    runs = ngram_keys(Batch(texts).spaced(WordRules(steps=steps)))
    keys = np.unique(np.concatenate([keys[keys >= 0] for keys, _ in runs]))
    arrays = {
        "keys": keys,
        "idf": 1 + np.abs(normal(len(keys))),
        "kernel": normal(len(keys), 3),
        "bias": normal(3),
    }
    return PartDescription("ngrams", steps, {}, arrays)


def random_kim(texts, steps, *, marks_padding=False, encoder=None, **config):
    words = Counter(" ".join(Batch(texts).spaced(WordRules(steps=steps))).split())
    vocabulary = [word for word, count in words.items() if count > 1]
    encoder = {"unknown_words": "drop", "max_length": None} | (encoder or {})
    encoder["vocabulary"] = vocabulary
    usual = {"channels": ["embedding"], "widths": [2, 3], "activation": "relu", "keep_rate": 0.5}
    config = usual | config | {"encoder": encoder}
    ids = len(vocabulary) + (2 if encoder["unknown_words"] == "vector" else 1)
    inputs = (6 if marks_padding else 5) * len(config["channels"])
    arrays = {"logits/kernel": normal(7 * len(config["widths"]), 3), "logits/bias": normal(3)}
    for scale, channel in enumerate(config["channels"], 1):
        arrays[f"{channel}/embeddings"] = normal(ids, 5, scale=scale)
    for width in config["widths"]:
        arrays[f"convolution_{width}/kernel"] = normal(width, 1, inputs, 7)
        arrays[f"convolution_{width}/bias"] = normal(7) - 0.3 * width
    return PartDescription("kim", steps, config, arrays)


@pytest.fixture
def model_of(released):
    def model_of(*parts):
        named = {f"part{n}": part for n, part in enumerate(parts)}
        model = released("kim")
        task = model.task.with_min_confidence(0.01)  # so that it tells which texts are known
        return replace(model, parts=named, blend=Blend(dict.fromkeys(named, 1.0)), task=task)

    return model_of


@pytest.mark.parametrize("name", ["kim", "kim-cnn", "kim-several", "crepe-residual", "ngrams"])
def test_trained_models_whole_and_shrunk(check, released, name):
    model = released(name)
    check(model, TEXTS + arbitrary_texts(50))
    check(shrink(model, Plan(levels=31, room=1_000)), TEXTS, compress=True)


def test_the_table_of_kinds_says_what_the_module_runs(ask, released):
    model = released("ngrams")
    for name, kind in KINDS.items():
        part = replace(model.parts["ngrams"], kind=name)
        error = ask(replace(model, parts={"ngrams": part}), []).get("error", "")
        assert (f'part "{name}", which this package cannot run' in error) != kind.runs_in_javascript


@pytest.mark.parametrize("name", SPLITTING)
def test_arbitrary_unicode_with_every_tokeniser(check, model_of, name):
    for seed, switches in enumerate(itertools.product([True, False], repeat=3)):
        texts = arbitrary_texts(100, seed)
        check(model_of(random_ngrams(texts, WordRules(name, *switches).steps)), texts)


def test_arbitrary_unicode_with_the_default_steps_and_former_ones(check, model_of):
    texts = arbitrary_texts(2_000, seed=10)
    former = former_steps.word_steps({"name": "masked"})
    check(
        model_of(random_kim(texts, former), random_ngrams(texts, WordRules("masked").steps)), texts
    )


def test_every_assigned_character(check, model_of):
    texts = ["".join(ASSIGNED[n : n + 40]) for n in range(0, len(ASSIGNED), 40)]
    check(model_of(random_ngrams(texts, WordRules("masked").steps)), texts)


def test_long_runs_of_marks(check, model_of):
    rng = random.Random(0)
    texts = ["e" + "".join(rng.choices(MARKS[: rng.choice([60, None])], k=90)) for _ in range(100)]
    texts.append("a" + "\u0301\u0323" * 20_000)
    check(model_of(random_ngrams(texts, WordRules("masked").steps)), texts)


def test_a_replacement_is_plain_text(check, model_of):
    steps = [replace_step("(?i)Cat", r"$& \0$1"), replace_step("d.g", r"$\0", unless="dig")]
    texts = ["a cat", "dog dig"]
    check(model_of(random_ngrams(texts, steps)), texts)


@pytest.mark.parametrize(
    ("file", "count"),
    [
        ("wild/banking77_test.csv", 1_000),
        ("wild/gnad10k_test.csv", 40),
        ("wild/chnsenticorp_hotel.csv", 400),
    ],
)
def test_real_texts(check, model_of, real, file, count):
    texts = random.Random(0).sample(read_labelled(real(file)).texts, count)
    steps = WordRules("masked").steps
    check(model_of(random_kim(texts, steps), random_ngrams(texts, steps)), texts)


@pytest.mark.parametrize(
    "options",
    [
        {"channels": ["static", "tuned"], "marks_padding": True, "widths": [3, 1, 4]},
        {"encoder": {"unknown_words": "vector", "max_length": 3}},
        *({"activation": name} for name in ACTIVATIONS),
    ],
    ids=str,
)
def test_kims_settings(check, model_of, options):
    check(model_of(random_kim(TEXTS, WordRules("masked").steps, **options)), TEXTS)


@pytest.mark.parametrize(
    ("alphabet", "pool_sizes", "hidden"),
    [(None, [3, 3, 1, 1, 1, 3], []), (f"aé猫{string.punctuation}", [2, 1, 1, 2, 1, 1], [7, 8])],
)
def test_the_residual_layouts_settings(check, model_of, alphabet, pool_sizes, hidden):
    arrays = {"embedding/embeddings": normal(256, 4)}
    for number, width in enumerate([7, 4, 3, 3, 3, 3], 1):
        arrays[f"convolution_{number}/kernel"] = normal(width, 4, 4)
        arrays[f"convolution_{number}/bias"] = normal(4)
    sizes = itertools.pairwise([12, *hidden, 3])
    for name, shape in zip([*(f"dense_{n}" for n in hidden), "logits"], sizes, strict=True):
        arrays[f"{name}/kernel"] = normal(*shape)
        arrays[f"{name}/bias"] = normal(shape[1])
    encoder = {"alphabet": alphabet, "frame_length": 11, "lowercase": True, "masked": True}
    config = {"encoder": encoder, "pool_sizes": pool_sizes}
    part = PartDescription("residual", byte_steps(encoder), config, arrays)
    check(model_of(part), [*TEXTS, *arbitrary_texts(100), "🙂" * 11 + "a", string.punctuation])


@pytest.mark.parametrize(
    ("name", "changes"),
    [
        ("kim", {"min_confidence": 0.9}),
        ("kim", {"min_confidence": 0.8, "score_curve": (0.7, -1.0)}),
        ("kim", {"min_confidence": 0.8, "score_curve": (0.7, -1.0), "is_centred": True}),
        ("kim", {"targeted": (2, 0), "thresholds": (0.01, 0.5, 0.05)}),
        ("kim-several", {"min_confidence": 0.9, "score_curve": None}),
        ("kim-several", {"score_curve": (-1.0, 0.2, 0.5, 0.8, 1.1, 0.3)}),
    ],
    ids=str,
)
def test_each_kind_of_threshold(check, released, name, changes):
    model = released(name)
    classes = np.arange(len(model.task.classes))  # 0 is a label too
    blend = Blend(model.blend.weights | {"cnn": (1 + classes / 4).tolist()}, (classes / 4).tolist())
    model = replace(model, task=replace(model.task, classes=classes), blend=blend)
    changed = replace(model, task=replace(model.task, **changes))
    texts = [*TEXTS, "cat red", "fig cat", "the", "red fig"]
    assert check(changed, texts)["labels"] != check(model, texts)["labels"]

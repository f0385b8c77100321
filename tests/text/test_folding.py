"""The default tokeniser reads widths and Turkish i's alike, and given steps overrule a name."""

import hashlib
import itertools
import json

import numpy as np
import pytest
import tiny

from crepe_kim import ByteEncoder, CharacterEncoder, Tokenizer, WordEncoder
from crepe_kim.runtime import former_steps
from crepe_kim.runtime.tokens import Batch
from crepe_kim.text.vocabulary import reachable_words, spelled_as_in

MASKED = Tokenizer("masked")
DEFAULT = {"normalized": True, "masked": True}
ALIKE = [
    ["ılık iyi", "ILIK İYİ", "ilik I\u0307YI\u0307", "ılık " + "İYİ".lower()],
    ["cancel 12 !", "ｃａｎｃｅｌ　１２ ！", "ＣＡＮＣＥＬ 1２ !"],
    ["ガード", "ｶﾞｰﾄﾞ"],
]


@pytest.mark.parametrize("texts", ALIKE)
def test_every_reader_takes_these_for_one_text(texts):
    assert len(set(Batch(texts).spaced(MASKED))) == 1
    readers = [MASKED, ByteEncoder(**DEFAULT).ragged_ids, CharacterEncoder(**DEFAULT).ragged_ids]
    for read in readers:
        first, *others = read(texts).to_list()
        assert others == [first] * len(others)


def test_an_alphabet_may_hold_letters_that_are_folded():
    encoder = CharacterEncoder("ıａ", frame_length=3, **DEFAULT)
    assert encoder.ids(["Iａb"]).numpy().tolist() == [[0, 2, 1]]
    assert encoder.for_clients()[0].items() >= {("i", 1), ("a", 2)}
    assert (ByteEncoder("ıａ", **DEFAULT)(["Iａb"]).numpy() - 1).tolist() == [list(b"ia ")]


def test_a_folded_word_is_matched_with_its_first_spelling_in_a_table():
    table = ["ışık", "işik", "sik", "sık", "İzmir", "ｏｋ"]
    assert reachable_words(table, MASKED) == ["işik", "işik", "sik", "sik", "ok"]
    words = ["işik", "sik", "ok", "new"]
    assert spelled_as_in(table, words, MASKED) == ["ışık", "sik", "ｏｋ", "new"]
    assert spelled_as_in(table, words, Tokenizer("normalized")) == words


def test_a_folded_word_starts_from_its_pretrained_vector(tmp_path):
    (tmp_path / "vectors.txt").write_text("ışık 1 2\nkapı 3 4\n", "utf-8")
    classifier = tiny.kim(tokenizer="masked", vectors=tmp_path / "vectors.txt", variant="static")
    tiny.untrained(classifier.set_params(validation_fraction=0), ["IŞIK", "kapı"] * 2, [0, 1] * 2)
    cnn = classifier.trained_.cnn
    vectors = cnn.describe().arrays["embedding/embeddings"]
    found = vectors[cnn.encoder(["ışık KAPI"]).numpy()[0]]
    np.testing.assert_allclose(found / found[0, 0], [[1, 2], [3, 4]], rtol=1e-5)


def test_saved_steps_overrule_todays():
    steps = former_steps.word_steps({"name": "masked"})
    options = {"alphabet": None, "lowercase": True, **DEFAULT}
    encoders = [
        WordEncoder(["ı", "i", "_number_"], Tokenizer("masked", steps=steps)),
        CharacterEncoder(**options, steps=former_steps.character_steps(options)),
        ByteEncoder(**options, steps=former_steps.byte_steps(options)),
    ]
    for encoder in encoders:
        again = type(encoder).from_config(json.loads(json.dumps(encoder.get_config())))
        dotless, dotted, eight, nine = again.ragged_ids(
            ["ı", "i", "1234 5678", "1234 56789"]
        ).to_list()
        assert dotless != dotted
        assert eight != nine


def test_the_former_steps_are_those_of_the_releases():
    """The digest is that of the same lists from the rules of 0.3.0."""
    lists = []
    for first, second, third in itertools.product([True, False], repeat=3):
        for name in ("masked", "normalized", "unicode", "kim", "sst"):
            options = {"lowercase": first, "replace_urls": second, "strip_punctuation": third}
            lists.append(former_steps.word_steps({"name": name, **options}))
        for alphabet in (None, "a-]é"):
            config = {"alphabet": alphabet, "lowercase": first, "normalized": second}
            config["masked"] = third
            lists += [former_steps.character_steps(config), former_steps.byte_steps(config)]
    assert hashlib.sha256(json.dumps(lists).encode()).hexdigest()[:16] == "9efcdcdfa3ad341d"

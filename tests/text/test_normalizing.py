import itertools
import sys
import unicodedata

import pytest
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st

from crepe_kim import CharacterEncoder, Tokenizer, WordEncoder
from crepe_kim.runtime.texts import normalize
from crepe_kim.text.composition import compose
from crepe_kim.text.strings import STRINGS, to_utf8, trace
from crepe_kim.text.vocabulary import reachable_words

NORMALIZED = Tokenizer("normalized")


def decomposed(text):
    return unicodedata.normalize("NFD", text)


@pytest.fixture(scope="module")
def check_composed():
    traced = tf.function(compose).get_concrete_function(STRINGS)  # as in an export

    def check(texts):
        found = [text.decode() for text in traced(tf.constant(to_utf8(texts), tf.string)).numpy()]
        assert found == [unicodedata.normalize("NFC", text) for text in texts]

    return check


def test_every_letter_that_decomposes_is_composed_as_python_does(check_composed):
    letters = [chr(code) for code in range(sys.maxunicode) if decomposed(chr(code)) != chr(code)]
    assert len(letters) > 13_000
    check_composed([*letters, *map(decomposed, letters), *(f"{x}\u0323" for x in letters)])


@settings(max_examples=100, deadline=None, derandomize=True)
@given(
    st.lists(
        st.text(
            "aeoêơαᾂ= か가각\u1100\u1161\u11a8\u0cc6\u0cc2\u0cd5\u3099\u0344\u0f73\u212b"
            "\u0300\u0301\u0302\u0313\u031b\u0323\u0338\u0345\u05b0"
        )
    )
)
def test_marks_in_any_order_are_composed_as_python_does(check_composed, texts):
    check_composed(texts)


def test_accents_and_invisible_characters_do_not_change_the_words():
    text = "Tiếng Việt, ÉTÉ 한국 が cooperate"
    others = [
        decomposed(text),
        text.replace("ệ", "ê\u0323"),  # as a Vietnamese keyboard writes it
        text.replace("ệ", "e\u0302\u0323"),
        "\ufeff" + text.replace("coop", "co\xado\u2060p\u200d"),
    ]
    expected = [word.encode() for word in text.lower().replace(",", " ,").split()]
    for split in (NORMALIZED, trace(NORMALIZED.__call__)):
        assert split(tf.constant([text, *others])).to_list() == 5 * [expected]
    assert NORMALIZED(["a\u200bb"]).to_list() == [[b"a", b"b"]]
    assert Tokenizer()(["e\u0301\xadt"]).to_list() == [["e\u0301".encode(), b"t"]]


def test_vocabularies_match_however_they_are_spelled():
    words = [decomposed("été"), "été", "Été", "où"]
    assert WordEncoder(words, NORMALIZED)([decomposed("où été")]).numpy().tolist() == [[3, 1]]
    assert reachable_words(words, NORMALIZED) == ["été", "été", "où"]
    assert WordEncoder(words).vocabulary == words


@pytest.mark.parametrize("alphabet", ["eéи\u0439\u1f71", decomposed("eéийά")])
def test_an_alphabet_may_hold_composed_letters(alphabet):
    encoder = CharacterEncoder(alphabet, frame_length=4, normalized=True)
    texts = ["Éйeά", decomposed("Éй\xadeά")]
    assert encoder.ids(texts).numpy().tolist() == 2 * [[5, 1, 4, 2]]


@pytest.mark.parametrize("form", ["NFC", "NFD", "NFKC"])
def test_a_long_run_of_marks_is_sorted_before_python_normalizes_it(form, monkeypatch):
    marks = "\u0301\u0323\u0344\u0f73\u0345\u093e" + "\uff9e" * (form == "NFKC")
    text = "".join(f"{letter}{marks * 40}" for letter in "aệ") + marks[:2] * 200
    expected, given, in_python = unicodedata.normalize(form, text), [], unicodedata.normalize
    monkeypatch.setattr(unicodedata, "normalize", lambda *x: given.append(x[1]) or in_python(*x))
    assert normalize(text, form) == expected
    ranks = [unicodedata.combining(mark) for mark in given[-1]]
    assert all(after >= before for before, after in itertools.pairwise(ranks) if after)

import itertools
import string
import sys
import unicodedata
from functools import cache

import pytest
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st

from crepe_kim import Tokenizer
from crepe_kim.runtime import former_steps
from crepe_kim.runtime.rules import SPLITTING
from crepe_kim.runtime.steps import LOWERCASE, replace, translate
from crepe_kim.runtime.tokens import Batch
from crepe_kim.text.strings import STRINGS, to_utf8
from crepe_kim.text.vocabulary import count_words

TOKENIZERS = [
    Tokenizer(name, *switches)
    for name in SPLITTING
    for switches in itertools.product([True, False], repeat=3)
]
FORMER = Tokenizer("masked", steps=former_steps.word_steps({"name": "masked"}))
# Steps of no tokeniser, which look across spaces, split plain words and leave ASCII.
STRANGE = [LOWERCASE, replace("d w", "-", unless="x"), translate({"a": "ａ", "o": " "})]
TOKENIZERS += [FORMER, Tokenizer("masked", steps=STRANGE + Tokenizer("masked").steps)]
TRICKY = [
    *" '’`_-.,!?\n\t\x00\x85\xa0\xad\u200b\u200d\u0301\u0323\u0345\ud800ſKİıΣσénNtTsSd1猫ーน",
    *("n't", "'ll", "'VE", "www", "www.", "HTTPS://", "word"),
    *("4111", "555-", "0142 ", "٤١١١", "(", ")", "+", "@", "jo@mail", ".org"),
    *("%40", "/", "2024-01-15", " 10:30", "19.99 ", "４", "ａ", "ｶ", "ﾞ", "\u3000", "I", "\u0307"),
]
ASSIGNED = st.characters(exclude_categories=["Cn"])
TEXTS = st.lists(st.lists(st.sampled_from(TRICKY) | ASSIGNED).map("".join), max_size=8)


def check(tokenizer, split, texts):
    expected = split(tf.constant(to_utf8(texts), tf.string)).to_list()
    found = [text.encode().split() for text in Batch(texts).spaced(tokenizer)]
    assert [text for text, a, b in zip(texts, found, expected, strict=True) if a != b] == []


@cache
def as_exported(tokenizer):
    return tf.function(tokenizer.__call__).get_concrete_function(STRINGS)


@settings(max_examples=150, deadline=None, derandomize=True)
@given(st.sampled_from(TOKENIZERS), TEXTS)
def test_the_words_are_tensorflows(tokenizer, texts):
    check(tokenizer, tokenizer, texts)


@pytest.mark.parametrize("tokenizer", TOKENIZERS, ids=str)
def test_every_option_reads_ordinary_punctuation_alike(tokenizer):
    words = ["", "Card", "www", "isn't", "42", "4111 1111 1111 1111", "5550142", "Jo@mail.org"]
    words += ["word", "15/01/2024"]
    marks = ["", *string.punctuation, "...", "?!", ".)", "’", "…"]
    forms = ["{0}{1}", "{1}{0}", "my {0}{1} {0}", "{0}{1}{0}"]
    check(tokenizer, tokenizer, [x.format(a, b) for x in forms for a in words for b in marks])


@settings(max_examples=60, deadline=None, derandomize=True)
@given(TEXTS)
def test_the_words_are_an_exports(texts):
    tokenizer = Tokenizer("masked")
    check(tokenizer, as_exported(tokenizer), texts)


@pytest.mark.parametrize("tokenizer", [Tokenizer("masked", strip_punctuation=True), Tokenizer()])
def test_every_assigned_character_is_read_alike(tokenizer):
    letters = map(chr, range(sys.maxunicode))
    assigned = [x for x in letters if unicodedata.category(x) not in ("Cn", "Co")]
    texts = ["a".join(assigned[start : start + 8]) for start in range(0, len(assigned), 8)]
    check(tokenizer, tokenizer, texts)


def test_words_are_counted_up_to_a_limit_and_lengths_in_full():
    counts, lengths = count_words(["a b a c", "c", ""], Tokenizer(), first=3)
    assert (counts, lengths.tolist()) == ({"a": 2, "b": 1, "c": 1}, [4, 1, 0])

import re

import numpy as np
import pandas as pd
import pytest
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st

from crepe_kim import InputError, Tokenizer, build_vocabulary, load_benchmark
from crepe_kim.datasets.sentences import read_trees
from crepe_kim.experiments.protocols import cell_settings, corpus_vocabulary
from crepe_kim.runtime.texts import as_texts
from crepe_kim.text import vocabulary


def words(text, *args, **options):
    return [word.decode() for word in Tokenizer(*args, **options)([text]).to_list()[0]]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("It’s GOOD, isn't it?!", "it 's good , is n't it ? !"),
        ("'Tis rock'n'roll", "' tis rock ' n ' roll"),
        ("ПРИВЕТ, Мир", "привет , мир"),
        ("Ελλάδα ÉTÉ Việt", "ελλάδα été việt"),
        ("我爱Keras3。", "我 爱 keras3 。"),
        ("猫がスキー", "猫 が ス キ ー"),
        ("안녕 세상", "안녕 세상"),
        ("مرحبا، שלום", "مرحبا ، שלום"),
        ("हिन्दी भाषा।", "हिन्दी भाषा ।"),
        ("น้ำดี", "น้ ำ ดี"),
        ("good🙂🙂", "good 🙂 🙂"),
        ("a\xa0b\u3000c\u200bd\r\ne\x85f", "a b c d e f"),
        (" \t", ""),
    ],
)
def test_the_default_tokenizer_handles_every_script(text, expected):
    assert words(text) == expected.split()


def test_a_nul_does_not_cut_the_text():
    assert words("ONE\x00TWO") == ["one", "two"]


def test_a_lone_surrogate_and_broken_bytes_become_the_replacement_character():
    assert words("a\ud800b") == ["a", "\ufffd", "b"]
    assert Tokenizer()(tf.constant([b"a\xffb"])).to_list() == [[b"a", "\ufffd".encode(), b"b"]]


def test_the_papers_cleaners():
    text = "I've (not) seen IT'S café, don't ask. A-b!"
    assert " ".join(words(text, "kim")) == "i 've ( not ) seen it's caf , do n't ask a b !"
    assert " ".join(words(text, "sst")) == "i've (not) seen it's caf , don't ask a b!"
    assert words("Who's Kim?", "kim", lowercase=False) == ["Who", "'s", "Kim", "?"]


@settings(max_examples=50)
@given(st.lists(st.sampled_from([*"'nNtsdé ,!?().`\n1", "ve", "re", "ll"])).map("".join))
def test_kims_cleaner_equals_its_rules_applied_one_by_one(text):
    expected = re.sub(r"[^A-Za-z0-9(),!?'`]", " ", text)
    for ending in ("'s", "'ve", "n't", "'re", "'d", "'ll"):
        expected = expected.replace(ending, f" {ending}")
    for mark in ",!()?":
        expected = expected.replace(mark, f" {mark} ")
    assert words(text, "kim") == expected.lower().split()


def test_urls_and_punctuation():
    text = "See HTTPS://example.org/a?b=1 -- don't ' wait_here _ «now»!"
    found = words(text, replace_urls=True, strip_punctuation=True)
    assert found == ["see", "_url_", "do", "n't", "wait_here", "now"]


def test_the_vocabulary_is_by_count_then_alphabet_however_it_is_chunked(monkeypatch):
    texts = ["d b b", "c a b", "c"]
    assert build_vocabulary(texts) == ["b", "c", "a", "d"]
    monkeypatch.setattr(vocabulary, "CHARACTERS_AT_ONCE", 2)
    assert build_vocabulary(texts[::-1], max_words=3) == ["b", "c", "a"]
    assert build_vocabulary(pd.Series(texts, index=[7, 3, 5]), min_count=2) == ["b", "c"]


def test_only_words_that_the_tokenizer_can_produce_are_reachable():
    candidates = ["Paris", "paris", "e-mail", "", "n't", "new york", "猫"]
    assert vocabulary.reachable_words(candidates, Tokenizer()) == ["paris", "n't", "猫"]


@pytest.mark.parametrize(
    ("texts", "cause"),
    [
        ("one text", r"pass \[text\]"),
        (["a", None], "Text 1 is None"),
        (pd.Series(["a", np.nan]), "Text 1 is nan"),
        (np.array([["a", "b"]]), "one column"),
    ],
)
def test_what_is_not_a_list_of_texts_is_refused(texts, cause):
    for read in (as_texts, Tokenizer()):
        with pytest.raises(InputError, match=cause):
            read(texts)


# The paper has 21,323 for Subj and 5,340 for CR. For SST-2 it counts sentences alone, as the
# last test does, while training also takes the phrases of neutral sentences.
VOCABULARY_SIZES = {
    "mr": 18765, "sst1": 17836, "sst2": 17240, "subj": 21322, "trec": 9592, "cr": 5339, "mpqa": 6246
}  # fmt: skip


@pytest.mark.parametrize("name", VOCABULARY_SIZES)
def test_vocabulary_sizes_of_the_real_corpora(name, real):
    real(name.rstrip("12") + "/*")
    cell = cell_settings("kim", name, "rand")
    tokenizer = Tokenizer(cell["tokenizer"], cell["lowercase"])
    assert len(corpus_vocabulary(load_benchmark(name), tokenizer)) == VOCABULARY_SIZES[name]


def test_the_vocabulary_of_sst2s_sentences(real):
    files = (real(f"sst/{part}.txt") for part in ("train", "dev", "test"))
    sentences = (tree[-1] for path in files for tree in read_trees(path))
    texts = [text for text, label in sentences if label != "2"]
    assert len(build_vocabulary(texts, Tokenizer("sst"))) == 16188  # the paper has 16,185

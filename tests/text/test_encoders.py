import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crepe_kim import CharacterEncoder, InputError, Tokenizer, WordEncoder


def test_unknown_words_are_dropped_or_get_their_own_id():
    texts = ["b what a", "", "what"]
    assert WordEncoder(["a", "b"])(texts).numpy().tolist() == [[2, 1], [0, 0], [0, 0]]
    encoder = WordEncoder(["a", "b", "a"], unknown_words="vector")
    assert encoder(texts).numpy().tolist() == [[3, 1, 2], [0, 0, 0], [1, 0, 0]]
    assert encoder.num_ids == 4


def test_max_length_keeps_the_first_known_words():
    assert WordEncoder(["a", "b"], max_length=2)(["x x b a b"]).numpy().tolist() == [[2, 1]]


def test_empty_texts_and_empty_batches_have_a_shape():
    assert WordEncoder(["a"])([""]).shape == (1, 1)
    assert WordEncoder(["a"])([]).shape == (0, 1)
    assert CharacterEncoder()([]).shape == (0, 1014, 68)


def test_a_frame_by_hand():
    frames = CharacterEncoder("abc", frame_length=5)(["Ab éc", "aaabbc", "b"]).numpy()
    a, b, c, blank = [1, 0, 0], [0, 1, 0], [0, 0, 1], [0, 0, 0]
    assert frames.tolist() == [
        [c, blank, blank, b, a],
        [c, b, b, a, a],
        [b, blank, blank, blank, blank],
    ]


def test_the_alphabets():
    assert len(CharacterEncoder().alphabet) == 68
    assert CharacterEncoder(frame_length=5).ids(["A0!~ "]).numpy().tolist() == [[0, 68, 37, 27, 1]]
    cased = CharacterEncoder(frame_length=2, lowercase=False)
    assert cased.ids(["aA"]).numpy().tolist() == [[69, 1]]


@settings(max_examples=50)
@given(st.lists(st.text("abЖж \x00🙂\ud800", max_size=9), max_size=4))
def test_ids_are_the_last_characters_backwards(texts):
    expected = [
        ["aж🙂".find(letter) + 1 for letter in text.lower()[::-1][:6].ljust(6)] for text in texts
    ]
    assert CharacterEncoder("aж🙂", frame_length=6).ids(texts).numpy().tolist() == expected


def test_encoders_come_back_from_json():
    tokenizer = Tokenizer("kim", lowercase=False)
    for encoder in (
        WordEncoder(["A", "b"], tokenizer, unknown_words="vector", max_length=3),
        CharacterEncoder("Ab", frame_length=7, lowercase=False),
    ):
        again = type(encoder).from_config(json.loads(json.dumps(encoder.get_config())))
        assert again(["A.a b A"]).numpy().tolist() == encoder(["A.a b A"]).numpy().tolist()


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: CharacterEncoder("aba"), "each character once"),
        (lambda: CharacterEncoder("aB"), "capitals"),
        (lambda: WordEncoder([]), "empty"),
        (lambda: WordEncoder("words.txt"), "list of words"),
        (lambda: Tokenizer("bert"), "choose from"),
    ],
)
def test_mistakes(make, cause):
    with pytest.raises(InputError, match=cause):
        make()

import pytest

from crepe_kim.reports.layout import EXCERPT_LENGTH, highlight
from crepe_kim.runtime.explanation import Explanation


def pieces(text, words):
    return highlight(text, Explanation("a", 0.9, True, 1, 0, [], words))


def test_the_text_keeps_its_case_and_spacing():
    words = [("no", -1), (",", 0), ("no", 2), ("refund", 4)]
    expected = [("No", -0.25), (",  ", 0), ("no", 0.5), (" ", 0), ("REFUND", 1)]
    assert pieces("No,  no REFUND", words) == expected


def test_chinese_gains_no_spaces():
    assert pieces("股市涨", [("股", 1), ("市", 1), ("涨", 0)]) == [("股", 1), ("市", 1), ("涨", 0)]


@pytest.mark.parametrize("text", ["see www.example.org", "İ see <url>"])
def test_tokens_stand_in_for_a_text_that_they_cannot_be_found_in(text):
    assert pieces(text, [("see", 0), ("<url>", -3)]) == [("see ", 0), ("<url>", -1)]


@pytest.mark.parametrize(("before", "after"), [(0, 900), (900, 900), (900, 0)])
def test_a_long_text_is_trimmed_around_its_heaviest_word(before, after):
    words = [("so", 0.1)] * before + [("late", 1)] + [("so", 0.1)] * after
    shown = pieces(" ".join(word for word, _ in words), words)
    text = "".join(piece.text for piece in shown)
    assert ("late", 1) in shown
    assert (text.startswith("…"), text.endswith("…")) == (before > 0, after > 0)
    assert len(text.removeprefix("… ").removesuffix(" …")) == EXCERPT_LENGTH


def test_texts_with_no_words_or_no_weights():
    assert pieces("", []) == []
    assert pieces("?!", []) == pieces("?!", [("?", 0), ("!", 0)]) == [("?!", 0)]

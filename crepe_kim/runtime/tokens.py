"""The rules for text, run by Python."""

import re
from collections.abc import Callable
from functools import cache, lru_cache

import numpy as np
import regex

from . import rules as known
from .rules import COMPOSE, LOWERCASE, Step, WordRules, replace
from .texts import normalize

Change = Callable[[str], str]

# As on the way into TensorFlow, which can take neither.
NO_SURROGATES = replace("[\ud800-\udfff]", "\ufffd")
NO_NUL = replace("\0", "\x01")

STOPS = ".,?!"  # what most often follows a word
# Seven digits with no letter between them. Every masked number has that, however it is spelled.
SEVEN_DIGITS = r"\d(?:[^A-Za-z\d]*+\d){6}"
SEVEN_ASCII_DIGITS = re.compile(SEVEN_DIGITS.replace(r"\d", "[0-9]", 1))  # re finds these sooner


def _has_seven_digits(text: str) -> bool:
    if text.isascii():
        return SEVEN_ASCII_DIGITS.search(text) is not None
    return _compiled(SEVEN_DIGITS).search(text) is not None


def _is_beyond_ascii(text: str) -> bool:
    return not text.isascii()


def _is_unprintable(text: str) -> bool:
    return not (text.isascii() and text.isprintable())


# For some patterns, a quick test that any text with a match passes. Most texts pass few, and a
# pattern is not even compiled until one does.
MAY_MATCH: dict[str, Callable[[str], bool]] = {
    NO_SURROGATES["pattern"]: _is_beyond_ascii,
    NO_NUL["pattern"]: lambda text: "\0" in text,
    known.DROP_INVISIBLE["pattern"]: _is_beyond_ascii,
    known.EMAILS["pattern"]: lambda text: "@" in text,
    known.NUMBERS["pattern"]: _has_seven_digits,
    known.PLAIN_SPACES["pattern"]: _is_unprintable,
    known.PLAIN_APOSTROPHES["pattern"]: _is_beyond_ascii,
    known.SPLIT_CONTRACTIONS["pattern"]: lambda text: "'" in text,
}


def compile_steps(steps: list[Step]) -> Change:
    """Return a function that changes a text by each of the `steps` in turn."""
    changes = [
        (MAY_MATCH.get(step.get("pattern", ""), bool), _change(step))
        for step in [NO_SURROGATES, NO_NUL, *steps]
    ]

    def run(text: str) -> str:
        for may_match, change in changes:
            if may_match(text):
                text = change(text)
        return text

    return run


def _change(step: Step) -> Change:
    """Return the function that does one `step`."""
    if step == LOWERCASE:
        return str.lower
    if step == COMPOSE:
        return normalize
    pattern = step["pattern"].replace(r"\b", r"(?a:\b)")  # RE2's is ASCII
    before, whole_match, after = step["with"].partition(r"\0")

    def replacement(match: regex.Match[str]) -> str:
        return before + match[0] + after

    return lambda text: _compiled(pattern).sub(replacement if whole_match else before, text)


@cache
def _compiled(pattern: str) -> regex.Pattern[str]:
    return regex.compile(pattern)


class _Splitter:
    """Turns text into words by some `rules`. Each word is followed by a space."""

    def __init__(self, rules: WordRules) -> None:
        steps = rules.steps()
        self.run_steps = compile_steps(steps)
        self.masks_numbers = known.NUMBERS in steps
        self.case = str.lower if LOWERCASE in steps else str
        self.endings = {stop: self.split(f"a{stop}")[1:] for stop in ("", *STOPS)}

    def split(self, text: str) -> str:
        """Split any text by the steps."""
        return " ".join([*self.run_steps(text).split(), ""])


_splitter = lru_cache(_Splitter)


class _Pieces(dict[str, str]):
    """What stands between a text's spaces -> its words. Each distinct piece is split once."""

    def __init__(self, rules: WordRules) -> None:
        self.splitter = _splitter(rules)

    def words_of(self, text: str) -> str:
        """Split a text piece by piece, or whole if a number may reach across its spaces."""
        if self.splitter.masks_numbers and _has_seven_digits(text):
            return self.splitter.split(text)
        return "".join(map(self.__getitem__, text.split(" ")))

    def __missing__(self, piece: str) -> str:
        splitter = self.splitter
        word = piece.rstrip(STOPS)
        ending = splitter.endings.get(piece[len(word) :])
        if ending is not None and word.isascii() and word.isalnum():  # which no step splits
            words = splitter.case(word) + ending
        else:
            words = splitter.split(piece)
        self[piece] = words
        return words


class Batch:
    """Some texts, which are split once however many parts of a model read them."""

    def __init__(self, texts: list[str]) -> None:
        self.texts = texts
        self._spaced: dict[WordRules, list[str]] = {}

    def spaced(self, rules: WordRules) -> list[str]:
        """Return each text's words joined by spaces, with a space at each end."""
        if rules not in self._spaced:
            words_of = _Pieces(rules).words_of
            self._spaced[rules] = [" " + words_of(text) for text in self.texts]
        return self._spaced[rules]


def code_points(text: str) -> np.ndarray:
    """Return the code point of each of a `text`'s characters."""
    return np.frombuffer(text.encode("utf-32-le"), "<i4")

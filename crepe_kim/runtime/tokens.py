"""The rules for text, run by Python."""

import re
from collections.abc import Callable
from functools import cache, lru_cache, partial

import numpy as np
import regex

from . import former_steps, masks
from . import rules as known
from .rules import WordRules
from .steps import COMPOSE, LOWERCASE, Step, replace, translated
from .texts import normalize

Change = Callable[[str], str]

# As on the way into TensorFlow, which can take neither.
NO_SURROGATES = replace("[\ud800-\udfff]", "\ufffd")
NO_NUL = replace("\0", "\x01")

# The steps that allow a text to be split piece by piece: none splits a plain word, and only those
# for numbers look across a space. With any other step, each text is split whole.
NUMBER_STEPS = [masks.NUMBERS, former_steps.NUMBERS]
PIECEWISE_STEPS = [
    *known.spelling_steps(lowercase=True, normalized=True, folded=True),
    *known.SPLITTING["masked"],
    *known.SPLITTING["kim"],
    *known.PUNCTUATION,
    known.URLS,
    *former_steps.SPLITTING["masked"],
]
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
    known.DROP_DOT_OF_I["pattern"]: _is_beyond_ascii,
    masks.EMAILS["pattern"]: lambda text: "@" in text or "%40" in text,
    masks.NUMBERS["pattern"]: _has_seven_digits,
    former_steps.EMAILS["pattern"]: lambda text: "@" in text,
    former_steps.NUMBERS["pattern"]: _has_seven_digits,
    known.PLAIN_SPACES["pattern"]: _is_unprintable,
    known.PLAIN_APOSTROPHES["pattern"]: _is_beyond_ascii,
    known.SPLIT_CONTRACTIONS["pattern"]: lambda text: "'" in text,
}


def compile_steps(steps: list[Step]) -> Change:
    """Return a function that changes a text by each of the `steps` in turn."""
    changes = []
    ascii_changes = []  # for a text that is ASCII, and that no earlier step can have made otherwise
    stays_ascii = True
    for step in [NO_SURROGATES, NO_NUL, *steps]:
        may_match = _quick_test(step)
        changes.append((may_match, _change(step)))
        if not (stays_ascii and may_match is _is_beyond_ascii):
            ascii_changes.append(changes[-1])
            stays_ascii &= step.get("with", "").isascii() and step.get("to", "").isascii()

    def run(text: str) -> str:
        for may_match, change in ascii_changes if text.isascii() else changes:
            if may_match(text):
                text = change(text)
        return text

    return run


def _quick_test(step: Step) -> Callable[[str], bool]:
    """Return a test that every text passes which the `step` would change."""
    if step in (COMPOSE, known.FOLD_WIDTHS, known.FOLD_TURKISH_I):
        return _is_beyond_ascii
    return MAY_MATCH.get(step.get("pattern", ""), lambda text: True)


def _change(step: Step) -> Change:
    """Return the function that does one `step`."""
    if step == LOWERCASE:
        return str.lower
    if step == COMPOSE:
        return normalize
    if step["step"] == "translate":
        return partial(translated, step)

    pattern = step["pattern"]
    unless = step.get("unless")
    before, whole_match, after = step["with"].partition(r"\0")

    def replacement(match: regex.Match[str]) -> str:
        if unless is not None and _compiled(unless).fullmatch(match[0]):
            return match[0]
        return before + match[0] + after if whole_match else before

    if unless is None and not whole_match:  # a plain string is quicker than a function
        return lambda text: _compiled(pattern).sub(before, text)
    return lambda text: _compiled(pattern).sub(replacement, text)


@cache
def _compiled(pattern: str) -> regex.Pattern[str]:
    return regex.compile(pattern.replace(r"\b", r"(?a:\b)"))  # RE2's is ASCII


class _Splitter:
    """Turns text into words by some `rules`. Each word is followed by a space."""

    def __init__(self, rules: WordRules) -> None:
        steps = rules.steps
        self.is_piecewise = all(step in PIECEWISE_STEPS for step in steps)
        self.run_steps = compile_steps(steps)
        self.masks_numbers = any(step in NUMBER_STEPS for step in steps)
        self.case = str.lower if LOWERCASE in steps else str
        self.endings = {stop: self.split(f"a{stop}")[1:] for stop in ("", *STOPS)}

    def split(self, text: str) -> str:
        """Split any text by the steps."""
        return " ".join([*self.run_steps(text).split(), ""])


_splitter = lru_cache(_Splitter)


class _Pieces(dict[str, str]):
    """What stands between a text's spaces -> its words. Each distinct piece is split once."""

    def __init__(self, splitter: _Splitter) -> None:
        self.splitter = splitter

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
            splitter = _splitter(rules)
            words_of = _Pieces(splitter).words_of if splitter.is_piecewise else splitter.split
            self._spaced[rules] = [" " + words_of(text) for text in self.texts]
        return self._spaced[rules]


def code_points(text: str) -> np.ndarray:
    """Return the code point of each of a `text`'s characters."""
    return np.frombuffer(text.encode("utf-32-le"), "<i4")

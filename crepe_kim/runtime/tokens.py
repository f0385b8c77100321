"""The rules for text, run by Python."""

from collections.abc import Callable
from functools import cache, partial

import numpy as np
import regex

from .rules import COMPOSE, LOWERCASE, Step, WordRules, replace
from .texts import normalize

# As on the way into TensorFlow, which can take neither.
UNSAFE = [replace("[\ud800-\udfff]", "\ufffd"), replace("\0", "\x01")]
STOPS = ".,?!"  # what most often follows a word
# Finds whatever `MASKS` could, even before invisible characters are dropped.
MAY_BE_MASKED = regex.compile(r"@|\d(?:[^A-Za-z\d]*+\d){6}")


def compile_steps(steps: list[Step]) -> Callable[[str], str]:
    """Return a function that changes a text by each of the `steps` in turn."""
    functions = [_function(step) for step in UNSAFE + steps]

    def run(text: str) -> str:
        for function in functions:
            text = function(text)
        return text

    return run


def _function(step: Step) -> Callable[[str], str]:
    if step == LOWERCASE:
        return str.lower
    if step == COMPOSE:
        return normalize
    pattern = regex.compile(step["pattern"].replace(r"\b", r"(?a:\b)"))  # RE2's is ASCII
    before, match, after = step["with"].partition(r"\0")
    return partial(pattern.sub, (lambda hit: before + hit[0] + after) if match else before)


@cache
def _splitter(rules: WordRules) -> tuple[Callable[[str], str], Callable[[str], str]]:
    """Make two functions from text to spaced words: for any text, and a quick one for a piece."""
    run_steps = compile_steps(rules.steps())

    def by_the_rules(piece: str) -> str:
        return " ".join([*run_steps(piece).split(), ""])

    endings = {stop: by_the_rules(f"a{stop}")[1:] for stop in ("", *STOPS)}

    def split(piece: str) -> str:
        word = piece.rstrip(STOPS)
        ending = endings.get(piece[len(word) :])
        if ending is None or not (word.isascii() and word.isalnum()):  # which no tokeniser splits
            return by_the_rules(piece)
        return (word.lower() if rules.lowercase else word) + ending

    return by_the_rules, split


class _Pieces(dict[str, str]):
    """What stands between a text's spaces -> its words, each followed by a space."""

    def __init__(self, rules: WordRules) -> None:
        self.by_the_rules, self.split = _splitter(rules)
        self.is_masked = rules.name == "masked"

    def words_of(self, text: str) -> str:
        """Split a text piece by piece, or whole if a number may reach across its spaces."""
        if self.is_masked and MAY_BE_MASKED.search(text):
            return self.by_the_rules(text)
        return "".join(map(self.__getitem__, text.split(" ")))

    def __missing__(self, piece: str) -> str:
        self[piece] = words = self.split(piece)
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
    return np.frombuffer(text.encode("utf-32-le"), "<i4")

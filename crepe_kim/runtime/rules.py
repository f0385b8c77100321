"""The rules for text, as data. TensorFlow ops run them in `text`, and Python runs them here.

A model carries its own steps, so those of a name may improve. Saved models do depend on the
constants of the n-grams' keys.
"""

import string
import unicodedata
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from ..errors import require_choice
from .masks import MASKS
from .steps import COMPOSE, LOWERCASE, Step, replace, translate, translated
from .texts import normalize

TokenizerName = Literal["masked", "normalized", "unicode", "kim", "sst"]


def _usual_widths() -> dict[str, str]:
    """Map each full-width and half-width form to the usual one, as Unicode's database does."""
    table = {}
    for form in map(chr, [0x3000, *range(0xFF00, 0xFFF0)]):
        decomposition = unicodedata.decomposition(form)  # such as "<wide> 0041"
        if decomposition:
            table[form] = chr(int(decomposition.split()[1], 16))
    return table


FOLD_WIDTHS = translate(_usual_widths())
# In Turkish, I is the capital of ı, and İ that of i. A text does not say its language.
FOLD_TURKISH_I = translate({"İ": "I", "ı": "i"})
DROP_DOT_OF_I = replace("i\u0307+", "i")  # what is left of an İ that came decomposed or lowered
# Soft hyphens, joiners and direction marks. The zero-width space does end a word.
DROP_INVISIBLE = replace("[^\\P{Cf}\u200b]|\u034f", "")

# The long s and the Kelvin sign are what case folding adds to ASCII.
URLS = replace("\\b(?i:https?://|www\\.)[!-~\u017f\u212a]+", " _url_ ")
# Apostrophes and underscores go only where they stand alone, so that n't survives.
PUNCTUATION = [replace(r"[^\PP'_]|`", " "), replace(r"(?:^| )(?:['_]+(?: +|$))+", " ")]

UNSPACED_SCRIPTS = r"\p{Han}\p{Hiragana}\p{Katakana}ー\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
WORD_CHARACTERS = r"\p{L}\p{M}\p{N}_"  # RE2's \w is ASCII
PLAIN_SPACES = replace(r"[^\PZ ]|[\p{Cc}\p{Cf}]", " ")
PLAIN_APOSTROPHES = replace("’", "'")
# A symbol is a word, with any marks on it. So is a letter of a script that has no spaces.
SPLIT_SYMBOLS = replace(rf"(?:[{UNSPACED_SCRIPTS}]|[^{WORD_CHARACTERS} '])\p{{M}}*", r" \0 ")
SPLIT_CONTRACTIONS = replace(r"(?i)(?:n't|'(?:s|ve|re|d|ll|m))\b|'", r" \0 ")
EVERY_SCRIPT = [PLAIN_SPACES, PLAIN_APOSTROPHES, SPLIT_SYMBOLS, SPLIT_CONTRACTIONS]
NOT_IN_PAPER = replace(r"[^A-Za-z0-9(),!?'` ]", " ")
SPLITTING = {
    "masked": [*MASKS, *EVERY_SCRIPT],
    "normalized": EVERY_SCRIPT,
    "unicode": EVERY_SCRIPT,
    "kim": [
        NOT_IN_PAPER,
        replace(r"'s|'ve|n't|'re|'d|'ll", r" \0"),
        replace(r"[,!()?]", r" \0 "),
    ],
    "sst": [NOT_IN_PAPER],
}
NORMALIZING = ("masked", "normalized")

# An n-gram's key is twice its hash, plus one for characters. No product overflows 63 bits.
WORD_ORDERS = (1, 2)
CHARACTER_ORDERS = (2, 3, 4, 5)
MODULUS = 2**41 - 21
BASE = 2**21 + 17
# A word's hash is the sum of its code points, each times the factor of its place, in a cycle.
LETTER_FACTORS = [pow(1_359_118_249_351, place, MODULUS) for place in range(1, 65)]


def spelling_steps(*, lowercase: bool, normalized: bool, folded: bool) -> list[Step]:
    """List the steps that give each letter one form. `folded` also merges widths, and all i's."""
    steps = []
    if normalized:
        steps.append(DROP_INVISIBLE)
    if folded:
        steps.append(FOLD_WIDTHS)
    if lowercase and folded:
        steps += [FOLD_TURKISH_I, LOWERCASE, DROP_DOT_OF_I]
    elif lowercase:
        steps.append(LOWERCASE)
    if normalized:
        steps.append(COMPOSE)  # last, since a capital may lack a composed form
    return steps


def respell(word: str, steps: list[Step]) -> str:
    """Write a `word` in the forms that the `steps` give its letters, without changing its case."""
    for step in steps:
        if step["step"] == "translate":
            word = translated(step, word)
        elif step == COMPOSE:
            word = normalize(word)
        elif step == DROP_DOT_OF_I:
            word = word.replace("i\u0307", "i")
    return word


def character_steps(encoder: dict[str, Any]) -> list[Step]:
    """List the steps of a Crepe `encoder`'s config: its own, or else today's for its options."""
    if encoder.get("steps") is not None:
        return list(encoder["steps"])
    masked = encoder.get("masked", False)
    steps = spelling_steps(
        lowercase=encoder["lowercase"], normalized=encoder.get("normalized", False), folded=masked
    )
    return steps + MASKS if masked else steps


def byte_steps(encoder: dict[str, Any]) -> list[Step]:
    """List the `character_steps`. Today's end with one that blanks what the alphabet lacks."""
    steps = character_steps(encoder)
    if encoder.get("steps") is not None or encoder["alphabet"] is None:
        return steps
    letters = encoder["alphabet"]
    letters += "".join(respell(letter, steps) for letter in letters)
    escaped = (f"\\{x}" if x in string.punctuation else x for x in dict.fromkeys(letters))
    return [*steps, replace(f"[^{''.join(escaped)}]", " ")]


@dataclass(frozen=True)
class WordRules:
    """A tokeniser's settings, and the `steps` that are done to a text before it is split at spaces.

    Only the steps decide how a text is read. If none are given, they are today's for the settings.
    """

    name: TokenizerName = "unicode"
    lowercase: bool = True
    replace_urls: bool = False
    strip_punctuation: bool = False
    steps: list[Step] = field(default=None, hash=False, repr=False)  # type: ignore[arg-type]

    def __post_init__(self) -> None:
        require_choice("tokenizer", self.name, SPLITTING)
        steps = self._todays_steps() if self.steps is None else self.steps
        object.__setattr__(self, "steps", [dict(step) for step in steps])

    def spelling(self, word: str) -> str:
        """Write a word's letters as this tokeniser does, but keep their case.

        Args:
            word: A word from a vocabulary or a vector file.

        Returns:
            The word. `normalized` composes its accents, and `masked` also gives it the usual
            widths, and i for ı.
        """
        return respell(word, self.steps)

    def _todays_steps(self) -> list[Step]:
        splitting = list(SPLITTING[self.name])
        if self.replace_urls:
            splitting.insert(0, URLS)
        if self.strip_punctuation:
            splitting += PUNCTUATION
        spelling = spelling_steps(
            lowercase=self.lowercase,
            normalized=self.name in NORMALIZING,
            folded=self.name == "masked",
        )
        if self.name in ("kim", "sst"):  # the paper lowers the case last, so IT'S stays one word
            return splitting + spelling
        return spelling + splitting


def alphabet_ids(alphabet: str, steps: list[Step]) -> np.ndarray:
    """Return the id of each code point, from 1. The last entry stands for all later ones."""
    # A letter's id also serves the form that the steps give it, unless that has its own.
    spelled = [respell(letter, steps) for letter in alphabet]
    ids = {ord(form): number for number, form in enumerate(spelled, 1) if len(form) == 1}
    ids |= {ord(letter): number for number, letter in enumerate(alphabet, 1)}
    table = np.zeros(max(ids) + 2, np.int32)
    table[list(ids)] = list(ids.values())
    return table

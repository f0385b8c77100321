"""The rules for text, as data. TensorFlow ops run them in `text`, and Python runs them here.

Saved models depend on every value in this file. A change needs a new tokeniser name.
"""

import string
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from ..errors import require_choice
from .texts import normalize

TokenizerName = Literal["masked", "normalized", "unicode", "kim", "sst"]
Step = dict[str, str]


def replace(pattern: str, replacement: str) -> Step:
    """Return the step that replaces RE2's `pattern`. In the `replacement`, \\0 is the match."""
    return {"step": "replace", "pattern": pattern, "with": replacement}


LOWERCASE: Step = {"step": "lowercase"}
COMPOSE: Step = {"step": "normalize", "form": "NFC"}
# Soft hyphens, joiners and direction marks. The zero-width space does end a word.
DROP_INVISIBLE = replace("[^\\P{Cf}\u200b]|\u034f", "")

# The long s and the Kelvin sign are what case folding adds to ASCII.
URLS = replace("\\b(?i:https?://|www\\.)[!-~\u017f\u212a]+", " _url_ ")
# Scripts that are written without spaces are left out, or an address would swallow its sentence.
LETTERS = "A-Za-z\u00c0-\u0dff\u1e00-\u1fff"
# The bounds keep the time linear in an engine that backtracks.
EMAILS = replace(
    rf"[{LETTERS}0-9._%+'-]{{1,64}}@[{LETTERS}0-9.-]{{1,100}}\.[{LETTERS}]{{2,}}", " _email_ "
)
# Groups need nine digits, so that a date or a pair of years stays.
NUMBERS = replace(
    r"\+?\(?\p{Nd}(?:[\p{Zs}\p{Pd}()]{0,3}\p{Nd}){8,}"  # +1 (202) 555-0142, 4111 1111 1111 1111
    r"|\p{Nd}(?:\.?\p{Nd}){8,}"  # 202.555.0142
    r"|\p{Nd}{7,}|\b[0-9]{3}-[0-9]{4}\b",  # 5550142, 555-0142
    " _number_ ",
)
MASKS = [EMAILS, NUMBERS]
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


def spelling_steps(*, lowercase: bool, normalized: bool) -> list[Step]:
    """List the steps of spelling. Composing is last: a capital may lack a composed form."""
    case = [LOWERCASE] if lowercase else []
    return [DROP_INVISIBLE, *case, COMPOSE] if normalized else case


def character_steps(encoder: dict[str, Any]) -> list[Step]:
    """List what is done to a text before the Crepe with this `encoder`'s config reads it."""
    normalized = encoder.get("normalized", False)
    steps = spelling_steps(lowercase=encoder["lowercase"], normalized=normalized)
    return steps + MASKS if encoder.get("masked") else steps


def byte_steps(encoder: dict[str, Any]) -> list[Step]:
    """List the `character_steps`, then one that blanks what the `encoder`'s alphabet lacks."""
    if encoder["alphabet"] is None:
        return character_steps(encoder)
    kept = "".join(f"\\{x}" if x in string.punctuation else x for x in encoder["alphabet"])
    return [*character_steps(encoder), replace(f"[^{kept}]", " ")]


@dataclass(frozen=True)
class WordRules:
    """A tokeniser's settings. The runtime relies on no step but `MASKS` looking across a space."""

    name: TokenizerName = "unicode"
    lowercase: bool = True
    replace_urls: bool = False
    strip_punctuation: bool = False

    def __post_init__(self) -> None:
        require_choice("tokenizer", self.name, SPLITTING)

    def steps(self) -> list[Step]:
        """List what is done to a text before it is split at spaces.

        Returns:
            The steps in order, as JSON holds them.
        """
        splitting = [
            *([URLS] if self.replace_urls else []),
            *SPLITTING[self.name],
            *(PUNCTUATION if self.strip_punctuation else []),
        ]
        spelling = spelling_steps(lowercase=self.lowercase, normalized=self.name in NORMALIZING)
        is_papers = self.name in ("kim", "sst")  # they lower the case last, so IT'S stays one word
        return splitting + spelling if is_papers else spelling + splitting

    def spelling(self, word: str) -> str:
        """Write a word's accents as this tokeniser does.

        Args:
            word: A word from a vocabulary or a vector file.

        Returns:
            Its composed form (NFC) for `masked` and `normalized`, and otherwise the word itself.
        """
        return normalize(word) if self.name in NORMALIZING else word


def alphabet_ids(alphabet: str, *, normalized: bool) -> np.ndarray:
    """Return the id of each code point, from 1. The last entry stands for all later ones."""
    spelled = [normalize(letter) if normalized else "" for letter in alphabet]
    ids = {ord(form): number for number, form in enumerate(spelled, 1) if len(form) == 1}
    ids |= {ord(letter): number for number, letter in enumerate(alphabet, 1)}
    table = np.zeros(max(ids) + 2, np.int32)
    table[list(ids)] = list(ids.values())
    return table

"""How a model knows a text that it was trained on, without keeping the text."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from hashlib import blake2b
from typing import Self

import numpy as np
import regex

from .texts import composed, plain_spelling

# Saved fingerprints rest on these patterns, so they do not follow the tokeniser's.
UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_WORD = rf"[{UNSPACED}]\p{{M}}*|[[\p{{L}}\p{{M}}\p{{N}}]--[{UNSPACED}]]+|\p{{So}}"
_LETTER = rf"[[\w.%+-]--[{UNSPACED}]]"
WORD = regex.compile(_WORD, regex.V1)
ASCII_WORD = regex.compile(r"[a-z0-9]+")  # the same where it applies, and thrice as quick
WORD_OR_ADDRESS = regex.compile(
    rf"\w{_LETTER}{{0,63}}(?:@|%40){_LETTER}{{1,99}}\w|{_WORD}", regex.V1
)
ID = regex.compile(r"[\d@]")


def words_of(text: str) -> list[str]:
    """Return a text's words and emoji, without case, punctuation or a leading "Re:"."""
    plain = plain_spelling(text)
    if "@" in plain or "%40" in plain:
        return WORD_OR_ADDRESS.findall(plain)
    return (ASCII_WORD if plain.isascii() else WORD).findall(plain)


def wording_of(words: list[str]) -> str:
    """Join the `words` that are no ids. An id is an e-mail address, or a word with a digit."""
    return " ".join(word for word in words if word.isalpha() or not ID.search(word))


# What is hashed of a text. New models take its wording, so that no number can be guessed from it.
SPELLINGS: dict[str, Callable[[str], str]] = {
    "wording": lambda text: wording_of(words_of(text)),
    "plain": plain_spelling,
    "composed": composed,
    "exact": str,
}


def digests(texts: Iterable[str]) -> np.ndarray:
    """Return a 64-bit hash of each of the `texts`, which is the same on every machine."""
    hashes = (blake2b(text.encode(errors="surrogatepass"), digest_size=8) for text in texts)
    return np.fromiter((int.from_bytes(digest.digest()) for digest in hashes), np.uint64)


@dataclass(frozen=True, eq=False)
class Fingerprints:
    """The sorted `hashes` of some texts, each in the `spelling` of that name."""

    hashes: np.ndarray = field(default_factory=lambda: np.zeros(0, np.uint64))
    spelling: str = "wording"

    def __post_init__(self) -> None:
        is_flat = self.hashes.dtype == np.uint64 and self.hashes.ndim == 1
        if not is_flat or self.spelling not in SPELLINGS:
            raise ValueError("its fingerprints are of an unknown kind")

    @classmethod
    def of(cls, texts: Iterable[str]) -> Self:
        """Return the fingerprints of the `texts`. A text of ids and punctuation alone has none."""
        wordings = set(map(SPELLINGS["wording"], texts)) - {""}
        return cls(np.unique(digests(wordings)))

    def match(self, texts: list[str]) -> np.ndarray:
        """Return whether each of the `texts` has one of these fingerprints."""
        if not len(self.hashes):
            return np.zeros(len(texts), bool)
        asked = digests(map(SPELLINGS[self.spelling], texts))
        return self.hashes.take(self.hashes.searchsorted(asked), mode="clip") == asked

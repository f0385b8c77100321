"""Strings to words. A tokeniser is a list of RE2 replacements, then a split at ASCII spaces."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

import tensorflow as tf

from crepe_kim.errors import require_choice
from crepe_kim.text.strings import normalize

TokenizerName = Literal["unicode", "kim", "sst"]

URL = r"(?i)\b(?:https?://|www\.)[!-~]+"
URL_TOKEN = " _url_ "
UNSPACED_SCRIPTS = r"\p{Han}\p{Hiragana}\p{Katakana}ー\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
WORD_CHARACTERS = r"\p{L}\p{M}\p{N}_"  # RE2's \w is ASCII

NOT_IN_PAPER = (r"[^A-Za-z0-9(),!?'` ]", " ")
RULES = {
    "unicode": [
        (r"[^\PZ ]|[\p{Cc}\p{Cf}]", " "),
        ("’", "'"),
        (rf"(?:[{UNSPACED_SCRIPTS}]|[^{WORD_CHARACTERS} '])\p{{M}}*", r" \0 "),
        (r"(?i)(?:n't|'(?:s|ve|re|d|ll|m))\b|'", r" \0 "),
    ],
    "kim": [NOT_IN_PAPER, (r"'s|'ve|n't|'re|'d|'ll", r" \0"), (r"[,!()?]", r" \0 ")],
    "sst": [NOT_IN_PAPER],
}


@dataclass(frozen=True)
class Tokenizer:
    """`unicode` reads every script; `kim` and `sst` are the paper's two cleaners."""

    name: TokenizerName = "unicode"
    lowercase: bool = True
    replace_urls: bool = False
    strip_punctuation: bool = False

    def __post_init__(self) -> None:
        require_choice("tokenizer", self.name, RULES)

    @property
    def replacements(self) -> list[tuple[str, str]]:
        before = [(URL, URL_TOKEN)] if self.replace_urls else []
        # Apostrophes and underscores go only where they stand alone, so that n't survives.
        after = [(r"[^\PP'_]|`", " "), (r"(?:^| )(?:['_]+(?: +|$))+", " ")]
        return [*before, *RULES[self.name], *(after if self.strip_punctuation else [])]

    @property
    def lowers_first(self) -> bool:
        """The paper lowers the case last, so IT'S stays one word."""
        return self.lowercase and self.name == "unicode"

    def __call__(self, texts: tf.Tensor | Iterable[str]) -> tf.RaggedTensor:
        texts = normalize(texts, lowercase=self.lowers_first)
        for pattern, replacement in self.replacements:
            texts = tf.strings.regex_replace(texts, pattern, replacement)
        if self.lowercase and not self.lowers_first:
            texts = tf.strings.lower(texts)
        return tf.strings.split(texts)  # [batch, (words)]

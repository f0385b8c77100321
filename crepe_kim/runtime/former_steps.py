"""The text steps of formats 1 to 3, which saved only a tokeniser's name and options.

Those models' answers depend on every value here, so nothing in this file may change.
"""

import string
from typing import Any

from .steps import COMPOSE, LOWERCASE, Step, replace

DROP_INVISIBLE = replace("[^\\P{Cf}\u200b]|\u034f", "")
URLS = replace("\\b(?i:https?://|www\\.)[!-~\u017f\u212a]+", " _url_ ")
LETTERS = "A-Za-z\u00c0-\u0dff\u1e00-\u1fff"
EMAILS = replace(
    rf"[{LETTERS}0-9._%+'-]{{1,64}}@[{LETTERS}0-9.-]{{1,100}}\.[{LETTERS}]{{2,}}", " _email_ "
)
NUMBERS = replace(
    r"\+?\(?\p{Nd}(?:[\p{Zs}\p{Pd}()]{0,3}\p{Nd}){8,}"
    r"|\p{Nd}(?:\.?\p{Nd}){8,}"
    r"|\p{Nd}{7,}|\b[0-9]{3}-[0-9]{4}\b",
    " _number_ ",
)
PUNCTUATION = [replace(r"[^\PP'_]|`", " "), replace(r"(?:^| )(?:['_]+(?: +|$))+", " ")]
UNSPACED_SCRIPTS = r"\p{Han}\p{Hiragana}\p{Katakana}ー\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
EVERY_SCRIPT = [
    replace(r"[^\PZ ]|[\p{Cc}\p{Cf}]", " "),
    replace("’", "'"),
    replace(rf"(?:[{UNSPACED_SCRIPTS}]|[^\p{{L}}\p{{M}}\p{{N}}_ '])\p{{M}}*", r" \0 "),
    replace(r"(?i)(?:n't|'(?:s|ve|re|d|ll|m))\b|'", r" \0 "),
]
NOT_IN_PAPER = replace(r"[^A-Za-z0-9(),!?'` ]", " ")
SPLITTING = {
    "masked": [EMAILS, NUMBERS, *EVERY_SCRIPT],
    "normalized": EVERY_SCRIPT,
    "unicode": EVERY_SCRIPT,
    "kim": [
        NOT_IN_PAPER,
        replace(r"'s|'ve|n't|'re|'d|'ll", r" \0"),
        replace(r"[,!()?]", r" \0 "),
    ],
    "sst": [NOT_IN_PAPER],
}


def word_steps(tokenizer: dict[str, Any]) -> list[Step]:
    """List the steps of a saved `tokenizer`, which is its name and its options."""
    name = tokenizer.get("name", "unicode")
    splitting = list(SPLITTING[name])
    if tokenizer.get("replace_urls"):
        splitting.insert(0, URLS)
    if tokenizer.get("strip_punctuation"):
        splitting += PUNCTUATION
    spelling = _spelling(tokenizer.get("lowercase", True), name in ("masked", "normalized"))
    if name in ("kim", "sst"):
        return splitting + spelling
    return spelling + splitting


def character_steps(encoder: dict[str, Any]) -> list[Step]:
    """List the steps of a `CharacterEncoder`, given the saved config of that `encoder`."""
    steps = _spelling(encoder["lowercase"], encoder.get("normalized", False))
    if encoder.get("masked"):
        steps += [EMAILS, NUMBERS]
    return steps


def byte_steps(encoder: dict[str, Any]) -> list[Step]:
    """List the steps of a `ByteEncoder`, given the saved config of that `encoder`."""
    steps = character_steps(encoder)
    if encoder["alphabet"] is not None:
        kept = "".join(f"\\{x}" if x in string.punctuation else x for x in encoder["alphabet"])
        steps.append(replace(f"[^{kept}]", " "))
    return steps


def _spelling(lowercase: bool, normalized: bool) -> list[Step]:
    case = [LOWERCASE] if lowercase else []
    return [DROP_INVISIBLE, *case, COMPOSE] if normalized else case

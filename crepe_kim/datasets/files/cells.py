"""Spell single values as strings, count their words, and show them safely."""

import datetime
import json
import math
import re
from collections.abc import Sequence

NUMBER = re.compile(r"[+-]?(\d+([.,]\d*)?|\.\d+)([eE][+-]?\d+)?")

LONE_SURROGATE = re.compile("[\ud800-\udfff]")
# Control characters, line separators, and the marks that reorder the text around them.
_ACTIVE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")
_UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff"  # Thai, Lao, kana, Han
_WORD = re.compile(rf"[{_UNSPACED}]|[^\s{_UNSPACED}]+")


def cell_text(value: object) -> str:
    """Return a typed cell as a string: a missing value is empty, and the number 1.0 is "1"."""
    match value:
        case str():
            return valid_unicode(value)
        case None:
            return ""
        case float() if math.isnan(value):
            return ""
        case float() if value.is_integer() and abs(value) < 1e16:
            return str(int(value))
        case bytes():
            return value.decode(errors="replace")
        case list() | dict():
            return valid_unicode(json.dumps(value, ensure_ascii=False, default=str))
        case datetime.date() | datetime.time():
            return value.isoformat()
    return str(value)


def count_words(text: str) -> int:
    """Count a text's words. In scripts without spaces, each character is one."""
    return len(text.split() if text.isascii() else _WORD.findall(text))


def valid_unicode(text: str) -> str:
    """Replace lone surrogates, which JSON can carry, with U+FFFD."""
    return text if text.isascii() else LONE_SURROGATE.sub("\ufffd", text)


def printable(value: object, width: int | None = None) -> str:
    """Spell out control characters, as in `\\x1b`, so that a value cannot steer a terminal.

    Brackets are left alone, so give the result to Rich as a `Text`, or with markup off.

    Args:
        value: Anything that is to be shown.
        width: The most characters of it to keep.

    Returns:
        Its string form, made safe.
    """
    text = str(value)
    if width is not None and len(text) > width:
        text = text[: width - 1] + "…"
    return _ACTIVE.sub(lambda match: ascii(match[0])[1:-1], valid_unicode(text))


def listing(values: Sequence[object], last: str = "and", most: int = 8) -> str:
    """Quote users' values for a message: 'a', 'b' and 'c'."""
    shown = [f"'{printable(value, 40)}'" for value in values[:most]]
    if len(values) > most:
        shown.append(f"{len(values) - most:,} more")
    return f" {last} ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def counted(number: int, noun: str) -> str:
    """Put a number before its noun, as in "1 row" and "1,200 rows"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"

"""Putting users' values and counts into messages, so that they stay text in a terminal."""

import re
from collections.abc import Sequence

LONE_SURROGATE = re.compile("[\ud800-\udfff]")
# Control characters, line separators, and the marks that reorder the text around them.
_ACTIVE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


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

"""Spell single values as strings, and count their words."""

import datetime
import json
import math
import re

from crepe_kim.wording import valid_unicode

NUMBER = re.compile(r"[+-]?(\d+([.,]\d*)?|\.\d+)([eE][+-]?\d+)?")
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

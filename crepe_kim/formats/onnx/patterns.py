"""A step's pattern as a tree. This reads the part of RE2's syntax that `matching` can run."""

import string
from collections import deque
from dataclasses import dataclass

import regex

TOKEN = regex.compile(
    r"""
      \[ \^? \]? (?: \[:\^?\w+:\] | \\. | [^]] )* \]    # a class
    | \\[pP] (?: \{[^}]*\} | . ) | \\x.. | \\.          # an escape
    | \(\?i\) | \(\?i?: | \{ \d+ (?:,\d*)? \}           # a flag, a group's start or a count
    | .
    """,
    regex.VERBOSE | regex.DOTALL,
)
COUNT = regex.compile(r"\{(\d+)(,?)(\d*)\}")
REPEATS = {"?": (0, 1), "*": (0, None), "+": (1, None)}
ANCHORS = ("^", "$", r"\b")
UNKNOWN_ESCAPE = regex.compile(r"\\(?![dDsSwWtnrfv])[0-9A-Za-z]")
COMMON_CHARACTERS = string.ascii_letters + " .,-"


class NoOnnxForm(Exception):
    """The graph cannot do a step exactly, or not in linear time. The message says what it has."""


@dataclass(frozen=True)
class Character:
    """One character that this `pattern` matches, such as `a` or `[0-9]`."""

    pattern: str


@dataclass(frozen=True)
class Anchor:
    """One of the `ANCHORS`, which match a place."""

    symbol: str


@dataclass(frozen=True)
class Chain:
    """The `items` one after another."""

    items: tuple["Node", ...]


@dataclass(frozen=True)
class Choice:
    """The first of the `options` with which the whole pattern matches."""

    options: tuple["Node", ...]


@dataclass(frozen=True)
class Repeat:
    """An `item` as often as the whole pattern allows, from none to `most` times or without end."""

    item: "Node"
    most: int | None


Node = Character | Anchor | Chain | Choice | Repeat


def parse(pattern: str) -> Node:
    """Return the tree of a valid `pattern`, or raise `NoOnnxForm`."""
    tokens = deque(TOKEN.findall(pattern))
    ignores_case = pattern.startswith("(?i)")
    if ignores_case:
        tokens.popleft()
    tokens.append(")")
    return _group(tokens, ignores_case)


def _group(tokens: deque[str], ignores_case: bool) -> Node:
    """Read the `tokens` up to and including the bracket that closes a group."""
    options: list[list[Node]] = [[]]
    while (token := tokens.popleft()) != ")":
        if token == "|":
            options.append([])
        else:
            options[-1] += _repeated(_item(token, tokens, ignores_case), tokens)
    return Choice(tuple(Chain(tuple(items)) for items in options))


def _item(token: str, tokens: deque[str], ignores_case: bool) -> Node:
    if token in ("(", "(?:", "(?i:"):
        return _group(tokens, ignores_case or token == "(?i:")
    if token in ANCHORS:
        return Anchor(token)
    if token in (*REPEATS, "{", "(?i)") or COUNT.match(token) or UNKNOWN_ESCAPE.fullmatch(token):
        raise NoOnnxForm(f"a {token} where it stands")  # such as that of a lazy repeat
    return Character(f"(?i:{token})" if ignores_case else token)


def _repeated(item: Node, tokens: deque[str]) -> list[Node]:
    """Read any count after an `item`. Return the copies that must match, and then the others."""
    count = COUNT.fullmatch(tokens[0])
    if count:
        least = int(count[1])
        most = int(count[3]) if count[3] else (None if count[2] else least)
    elif tokens[0] in REPEATS:
        least, most = REPEATS[tokens[0]]
    else:
        return [item]
    tokens.popleft()
    if not needed_characters(item):
        raise NoOnnxForm("a repeat of something that may be empty")
    if most == least:
        return [item] * least
    return [*[item] * least, Repeat(item, None if most is None else most - least)]


def needed_characters(node: Node) -> list[str]:
    """List the patterns of a few rare characters, of which each match has one, or none if empty."""
    match node:
        case Character(pattern):
            return [pattern]
        case Chain(items):
            needs = filter(None, map(needed_characters, items))
            return min(needs, key=_commonness, default=[])
        case Choice(options):
            each = [needed_characters(option) for option in options]
            if all(each):
                return list(dict.fromkeys(pattern for patterns in each for pattern in patterns))
    return []


def _commonness(patterns: list[str]) -> int:
    return len(regex.findall("|".join(patterns), COMMON_CHARACTERS))

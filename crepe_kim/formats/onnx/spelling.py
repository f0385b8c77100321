"""The steps that give a letter one form: translating, lowering the case and composing accents."""

import unicodedata
from collections.abc import Mapping
from functools import cache
from typing import NamedTuple

import numpy as np

from crepe_kim.formats.onnx.characters import (
    BOUNDARY,
    CODE_POINTS,
    Table,
    as_codes,
    as_text,
    every_character,
    take,
)
from crepe_kim.formats.onnx.graph import Tensor, op, repeat, when
from crepe_kim.formats.onnx.vectors import (
    count_up_to,
    following,
    holds_anywhere,
    last_place,
    look_up,
    next_place,
    places_of,
    positions,
    previous,
    ranges,
    select,
)

SIGMA = ord("Σ")
FINAL_SIGMA = ord("ς")


def translate(table: Mapping[int, int], codes: Tensor) -> Tensor:
    """Turn each of the `codes` that is in a `table` into its value there."""
    changes = {old: new - old for old, new in table.items()} | {BOUNDARY: 0}
    return codes + look_up(changes, codes, default=0)


def _expand(table: Mapping[int, str], codes: Tensor) -> Tensor:
    """Turn each of the `codes` that is in a `table` into its several code points there."""
    spellings = as_codes("".join(table.values()))
    sizes = np.array([len(spelling) for spelling in table.values()], np.int64)
    entries = look_up({code: entry for entry, code in enumerate(table)}, codes, default=-1)
    is_listed = entries >= 0
    source = op.Concat(spellings, codes, axis=0)
    own_places = positions(codes) + len(spellings)
    starts = op.Where(is_listed, take(sizes.cumsum() - sizes, entries), own_places)
    return source[ranges(starts, op.Where(is_listed, take(sizes, entries), 1))]


class _Cases(NamedTuple):
    lower: dict[int, int]
    longer: dict[int, str]  # the capitals whose lower case has several code points
    is_cased: Table
    is_ignorable: Table  # such as an accent or an apostrophe, when a word's end is looked for


@cache
def _cases() -> _Cases:
    changed = {ord(x): x.lower() for x in every_character() if x.lower() != x}
    lower = {code: ord(form) for code, form in changed.items() if len(form) == 1}
    longer = {code: form for code, form in changed.items() if len(form) > 1}

    # Python shows the two properties only by how it lowers a sigma after a character.
    codes = np.arange(CODE_POINTS)
    codes[list(longer)] = ord("A")

    def ends_word(before: str) -> np.ndarray:
        probes = np.tile(as_codes(f"{before}?Σ ").astype(np.uint32), (CODE_POINTS, 1))
        probes[:, -3] = codes
        return as_codes(as_text(probes).lower()).reshape(probes.shape)[:, -2] == FINAL_SIGMA

    is_cased = ends_word("")
    return _Cases(lower, longer, Table.of(is_cased), Table.of(ends_word("a") & ~is_cased))


def lowercase(codes: Tensor) -> Tensor:
    """Lower the case as `str.lower` does."""
    cases = _cases()
    is_special = look_up(dict.fromkeys([SIGMA, *cases.longer], 1), codes, default=0)

    def lower_special() -> Tensor:
        is_counted = ~cases.is_ignorable.at(codes)
        is_cased = cases.is_cased.at(codes)
        follows_letter = previous(is_cased[last_place(is_counted)])
        precedes_letter = following(is_cased[next_place(is_counted)])
        is_final = codes.equals(SIGMA) & follows_letter & ~precedes_letter
        return _expand(cases.longer, op.Where(is_final, FINAL_SIGMA, codes))

    return translate(cases.lower, when(holds_anywhere(is_special), lower_special, codes))


class _Compositions(NamedTuple):
    decomposed: dict[int, str]
    composed: dict[int, int]  # by a pair of code points, as one number
    combining_class: Table  # 0 for a starter, which is what marks combine with
    is_unstable: Table  # whether NFC may change a text that has the code point


@cache
def _compositions() -> _Compositions:
    characters = every_character()
    classes = np.fromiter(map(unicodedata.combining, characters), np.uint8)
    is_unstable = classes > 0
    decomposed = {}
    composed = {}
    for character in characters:
        if unicodedata.is_normalized("NFD", character):
            continue
        code = ord(character)
        decomposed[code] = unicodedata.normalize("NFD", character)
        if unicodedata.is_normalized("NFC", character):
            first = ord(unicodedata.normalize("NFC", decomposed[code][:-1]))
            second = ord(decomposed[code][-1])
            composed[first * CODE_POINTS + second] = code
            is_unstable[second] = True
        else:
            is_unstable[code] = True
    return _Compositions(decomposed, composed, Table.of(classes), Table.of(is_unstable))


def compose(codes: Tensor) -> Tensor:
    """Return the NFC of the `codes`, by the three stages of Unicode's annex 15."""
    tables = _compositions()

    def normalized() -> Tensor:
        decomposed = _expand(tables.decomposed, codes)
        (composed,) = repeat(_compose_once, _sort_marks(decomposed))
        return composed

    return when(holds_anywhere(tables.is_unstable.at(codes)), normalized, codes)


def _combining_classes(codes: Tensor) -> Tensor:
    return _compositions().combining_class.at(codes).astype(np.int64)


def _sort_marks(codes: Tensor) -> Tensor:
    """Sort the marks after each starter by their class. Equal ones keep their order."""
    classes = _combining_classes(codes)
    marks = places_of(op.Concat([True], classes[1:] > 0, axis=0))  # TopK needs at least one item
    keys = (count_up_to(classes.equals(0)) * 256 + classes)[marks]
    _, order = op.TopK(keys, op.Shape(keys), largest=0, outputs=2)
    return op.ScatterElements(codes, marks, codes[marks[order]])


def _compose_once(codes: Tensor) -> tuple[Tensor, Tensor]:
    """Join each starter with the first code point that it can take, and say whether any did.

    No character has more than four parts, so there are few rounds, however many marks follow.
    """
    classes = _combining_classes(codes)
    starters = previous(last_place(classes.equals(0)))
    is_unblocked = previous(classes).equals(0) | (previous(classes) < classes)
    joined = look_up(_compositions().composed, codes[starters] * CODE_POINTS + codes, default=0)
    can_join = is_unblocked & (joined > 0)

    candidates = count_up_to(can_join)
    joins = can_join & (candidates - candidates[starters]).equals(1)
    codes = op.ScatterElements(codes, select(starters, joins), select(joined, joins))
    return holds_anywhere(joins), select(codes, ~joins)

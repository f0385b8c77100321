"""A pattern's matches, found from every position at once.

A pattern is read from its end to its start. For the part that has been read, a vector `ends` says
where a match from each position would end. It is what a backtracking engine would find, with no
loop over characters. Position 0 is a boundary, where nothing matches, so it stands for `NO_MATCH`.
"""

import numpy as np

from crepe_kim.formats.onnx.characters import BOUNDARY, is_in
from crepe_kim.formats.onnx.graph import Tensor, op, repeat, vector
from crepe_kim.formats.onnx.patterns import (
    Anchor,
    Chain,
    Character,
    Choice,
    Node,
    NoOnnxForm,
    Repeat,
)
from crepe_kim.formats.onnx.vectors import (
    count_before,
    holds_anywhere,
    last_place,
    next_place,
    places_of,
    positions,
    previous,
    select,
)

NO_MATCH = 0
WORD = "[0-9A-Za-z_]"  # RE2's \b knows only these


def match_ends(pattern: Node, codes: Tensor) -> Tensor:
    """Return where the `pattern`'s match from each position of the `codes` ends."""
    return _ends(pattern, codes, positions(codes))


def _ends(node: Node, codes: Tensor, rest: Tensor) -> Tensor:
    """Return the ends of a `node` and the rest of its pattern, given the ends of that `rest`."""
    match node:
        case Character(pattern):
            after = op.Where(is_in(pattern, codes), positions(codes) + 1, NO_MATCH)
            return op.GatherElements(rest, after)
        case Anchor(symbol):
            return op.Where(_is_at(symbol, codes), rest, NO_MATCH)
        case Chain(items):
            for item in reversed(items):
                rest = _ends(item, codes, rest)
            return rest
        case Choice(options):
            ends = _ends(options[0], codes, rest)
            for option in options[1:]:
                ends = _or_else(ends, _ends(option, codes, rest))
            return ends
        case Repeat(item, 1):
            return _or_else(_ends(item, codes, rest), rest)
        case Repeat(Character(pattern), most):
            return _run_of(is_in(pattern, codes), most, positions(codes), rest)
        case Repeat(item, int(most)):
            return _bounded_repeat(item, most, codes, rest)
        case Repeat(item, None) if rest == positions(codes):  # nothing follows it
            return _final_repeat(item, codes)
    raise NoOnnxForm("a group that repeats without a bound, before the pattern's end")


def _or_else(preferred: Tensor, other: Tensor) -> Tensor:
    return op.Where(preferred.astype(np.bool_), preferred, other)


def _is_at(anchor: str, codes: Tensor) -> Tensor:
    if anchor == "^":
        return previous(codes.equals(BOUNDARY))
    if anchor == "$":
        return codes.equals(BOUNDARY)
    is_word = is_in(WORD, codes)
    return op.Xor(previous(is_word), is_word)


def _run_of(is_member: Tensor, most: int | None, here: Tensor, rest: Tensor) -> Tensor:
    """Take a run of one class, and give characters back until the `rest` matches."""
    furthest = next_place(~is_member)
    if most is not None:
        furthest = op.Min(furthest, here + most)
    stops = op.GatherElements(last_place(rest.astype(np.bool_)), furthest)
    return op.Where(stops >= here, op.GatherElements(rest, stops), NO_MATCH)


def _bounded_repeat(item: Node, most: int, codes: Tensor, rest: Tensor) -> Tensor:
    """Allow one more `item` in each round, for as long as that changes a match."""

    def allow_another(ends: Tensor) -> tuple[Tensor, Tensor]:
        longer = _or_else(_ends(item, codes, ends), rest)
        return holds_anywhere(~longer.equals(ends)), longer

    (ends,) = repeat(allow_another, rest, most=most)
    return ends


def _final_repeat(item: Node, codes: Tensor) -> Tensor:
    """Match an `item` for as long as it does. Each round doubles the number of its matches."""

    def double(ends: Tensor) -> tuple[Tensor, Tensor]:
        further = op.GatherElements(ends, ends)
        return holds_anywhere(further > ends), further

    (ends,) = repeat(double, _or_else(match_ends(item, codes), positions(codes)))
    return ends


def find_all(pattern: Node, codes: Tensor) -> tuple[Tensor, Tensor]:
    """Return the starts and ends of the matches, each being the first after the one before."""
    ends_by_position = match_ends(pattern, codes)
    can_start = ends_by_position.astype(np.bool_)
    starts = places_of(can_start)
    ends = ends_by_position[starts]

    # The matches overlap. Each has a successor, and those that count are reached from the first.
    none_left = op.Size(starts)
    successors = op.Concat(count_before(can_start)[ends], vector(none_left), axis=0)

    def double(reached: Tensor, jumps: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        reached = op.Concat(reached, op.GatherElements(jumps, reached), axis=0)
        jumps = op.GatherElements(jumps, jumps)
        return jumps[0] < none_left, reached, jumps

    reached, _ = repeat(double, [0], successors)
    chosen = select(reached, reached < none_left)
    return starts[chosen], ends[chosen]

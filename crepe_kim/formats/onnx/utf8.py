"""From the graph's inputs to code points, and from code points to bytes."""

import numpy as np

from crepe_kim.formats.onnx.characters import BOUNDARY, CODE_POINTS, take
from crepe_kim.formats.onnx.graph import Tensor, checked, op, when
from crepe_kim.formats.onnx.vectors import (
    column,
    holds_anywhere,
    owners,
    places_of,
    positions,
    select,
    zeros,
)

WRONG_LENGTHS = "the lengths must add up to the number of bytes"
NOT_UTF8 = "each text must be valid UTF-8"

# By a character's first byte: how many bytes it has, or 0 if none begins so.
SIZES = np.repeat(np.array([1, 0, 2, 3, 4, 0], np.int64), [128, 64, 32, 16, 8, 8])
# By its number of bytes: the marker bits of the first, and the least code point that needs so many.
MARKERS = np.array([0, 0, 0xC0, 0xE0, 0xF0], np.int64)
LEAST = np.array([0, 0, 0x80, 0x800, 0x10000], np.int64)
CONTINUATION = 0x80  # the marker of each later byte, which holds six bits


def decode(data: Tensor, lengths: Tensor) -> Tensor:
    """Return the code points of the texts in `data`, which have these `lengths` in bytes."""
    size = op.Size(data)
    is_impossible = holds_anywhere((lengths < 0) | (lengths > size))
    is_wrong = is_impossible | ~op.ReduceSum(lengths, keepdims=0).equals(size)
    lengths = checked(lengths, is_wrong, WRONG_LENGTHS)

    data = op.Max(data.astype(np.int64), BOUNDARY + 1)
    places = positions(data) + owners(lengths) * 2 + 1  # which leaves room for the boundaries
    units = op.ScatterElements(zeros(size + op.Size(lengths) * 2), places, data)
    return when(holds_anywhere(units >= 0x80), lambda: _join_bytes(units), units)


def _join_bytes(units: Tensor) -> Tensor:
    """Turn each character's bytes into its code point. A boundary is a character of one byte."""
    starts = places_of(~(units // 64).equals(CONTINUATION // 64))
    sizes = op.Pad(starts, [0, 1], op.Size(units))[1:] - starts
    first_bytes = units[starts]
    sizes = checked(sizes, holds_anywhere(~take(SIZES, first_bytes).equals(sizes)), NOT_UTF8)

    codes = first_bytes - take(MARKERS, sizes)
    padded = op.Pad(units, [0, 3])
    for place in 1, 2, 3:
        codes = op.Where(sizes > place, codes * 64 + padded[starts + place] - CONTINUATION, codes)

    is_overlong = codes < take(LEAST, sizes)
    is_surrogate = (codes >= 0xD800) & (codes < 0xE000)
    is_wrong = is_overlong | is_surrogate | (codes >= CODE_POINTS)
    return checked(codes, holds_anywhere(is_wrong), NOT_UTF8)


def encode(codes: Tensor) -> Tensor:
    """Return the UTF-8 of some `codes`, as int64."""
    later_bytes = op.ReduceSum((column(codes) >= LEAST[2:]).astype(np.int64), [1])  # [codes, 1]
    bytes_after = np.array([3, 2, 1, 0], np.int64)
    shifted = column(codes) // 64**bytes_after  # [codes, 4]
    first = shifted + op.Gather(MARKERS, later_bytes + 1)
    units = op.Where(later_bytes.equals(bytes_after), first, shifted % 64 + CONTINUATION)
    return select(op.Reshape(units, [-1]), op.Reshape(later_bytes >= bytes_after, [-1]))

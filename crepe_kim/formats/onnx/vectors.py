"""Work on whole vectors, where other code would loop over their items."""

from collections.abc import Callable, Mapping

import numpy as np
from onnx import numpy_helper

from crepe_kim.formats.onnx.graph import Tensor, constant, for_each, op, repeat, vector


def positions(values: Tensor) -> Tensor:
    """Return 0, 1, 2 and so on, for each item of a vector."""
    return op.Range(0, op.Size(values), 1)


def zeros(count: Tensor) -> Tensor:
    """Return so many zeros."""
    return op.ConstantOfShape(vector(count), value=numpy_helper.from_array(np.zeros(1, np.int64)))


def select(values: Tensor, mask: Tensor) -> Tensor:
    """Return the `values` where a `mask` holds."""
    return op.Compress(values, mask, axis=0)


def places_of(mask: Tensor) -> Tensor:
    """Return the positions where a `mask` holds."""
    return op.Reshape(op.NonZero(mask), [-1])


def holds_anywhere(mask: Tensor) -> Tensor:
    """Return whether a `mask` holds in any place."""
    return op.Size(op.NonZero(mask)).astype(np.bool_)


def count_up_to(mask: Tensor) -> Tensor:
    """Count the places where a `mask` holds, up to and including each position."""
    return op.CumSum(mask.astype(np.int64), 0)


def count_before(mask: Tensor) -> Tensor:
    """Count the places where a `mask` holds, before each position."""
    return sums_before(mask.astype(np.int64))


def sums_before(values: Tensor) -> Tensor:
    """Return the sum of the `values` before each position."""
    return op.CumSum(values, 0, exclusive=1)


def last_place(mask: Tensor) -> Tensor:
    """Return the last place up to each position where a `mask` holds, or else 0."""
    return op.Concat([0], places_of(mask), axis=0)[count_up_to(mask)]


def next_place(mask: Tensor) -> Tensor:
    """Return the first place from each position on where a `mask` holds. Its last must hold."""
    return places_of(mask)[count_before(mask)]


def previous(values: Tensor) -> Tensor:
    """Return the item before each of the `values`. The first gets zero or false."""
    return op.Pad(values, [1, 0])[:-1]


def following(values: Tensor) -> Tensor:
    """Return the item after each of the `values`. The last gets zero or false."""
    return op.Pad(values, [0, 1])[1:]


def pad_to(values: Tensor, length: Tensor | int) -> Tensor:
    """Add zeros after the `values`, if they are fewer than `length`."""
    return op.Pad(values, vector(0, op.Max(constant(length) - op.Size(values), 0)))


def column(values: Tensor) -> Tensor:
    """Turn [n] into [n, 1]."""
    return op.Unsqueeze(values, [1])


def interleave(*vectors: Tensor) -> Tensor:
    """Return the first item of each of the `vectors`, then the second of each, and so on."""
    return op.Reshape(op.Concat(*map(column, vectors), axis=1), [-1])


def sum_by(groups: Tensor, values: Tensor, group_count: Tensor) -> Tensor:
    """Return the sum of the whole numbers `values` in each of their `groups`."""
    return op.ScatterElements(zeros(group_count), groups, values, reduction="add")


def count_by(groups: Tensor, group_count: Tensor) -> Tensor:
    """Return how often each number below `group_count` is among the `groups`."""
    return sum_by(groups, op.Expand(1, op.Shape(groups)), group_count)


def owners(sizes: Tensor) -> Tensor:
    """Repeat the position of each of the `sizes` so many times: [2, 0, 1] gives [0, 0, 2]."""
    ends = op.CumSum(sizes, 0)
    total = op.ReduceSum(sizes, keepdims=0)
    ending_here = count_by(ends, total + 1)
    return op.CumSum(ending_here[:-1], 0)


def ranges(starts: Tensor, sizes: Tensor) -> Tensor:
    """Join the ranges that have these `starts` and `sizes`: [5, 1] and [2, 1] give [5, 6, 1]."""
    owner = owners(sizes)
    return positions(owner) + (starts - sums_before(sizes))[owner]


def distinct(values: Tensor) -> tuple[Tensor, Tensor]:
    """Return the last of each distinct one of the `values`, in order, and how often it occurs.

    The operators Unique and TopK sort, and a hash table is quicker. In each round one value wins
    each slot, and those that differ from their slot's winner try again.
    """

    def compete(lasts: Tensor, pending: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        size = op.Size(pending) * 4 + 1
        own = op.GatherElements(values, pending)
        slots = own % size
        table = op.ScatterElements(zeros(size), slots, pending, reduction="max")
        winners = op.GatherElements(table, slots)
        losers = select(pending, ~op.GatherElements(values, winners).equals(own))
        return op.Size(losers) > 0, op.ScatterElements(lasts, pending, winners), losers

    lasts, _ = repeat(compete, positions(values), positions(values))
    counts = count_by(lasts, op.Size(values))
    return select(values, counts > 0), select(counts, counts > 0)


def look_up(table: Mapping[int, int], keys: Tensor, default: int) -> Tensor:
    """Return each key's value in a `table` that is not empty, or else the `default`."""
    return op.LabelEncoder(
        keys,
        keys_int64s=list(table),
        values_int64s=list(table.values()),
        default_int64=default,
        domain="ai.onnx.ml",
    )


def in_blocks(rows: Tensor, most: int, width: int, make: Callable[[Tensor], Tensor]) -> Tensor:
    """Return `make` of the numbers below `rows`, [rows, `width`], given at `most` so many at once.

    That keeps its work in the processor's cache, and its memory bounded.
    """
    blocks = (rows + (most - 1)) // most
    size = (rows + blocks - 1) // blocks  # all blocks have one size, so the last may repeat a row
    offsets = op.Range(0, size, 1)
    last = rows - 1
    stacked = for_each(blocks, lambda block: make(op.Min(block * size + offsets, last)))
    return op.Reshape(stacked, [-1, width])[:rows]

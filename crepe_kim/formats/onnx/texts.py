"""A batch of texts in the graph, and its words."""

import json
from collections.abc import Callable
from typing import NamedTuple

from crepe_kim.formats.onnx.characters import BOUNDARY, SPACE, is_in
from crepe_kim.formats.onnx.graph import Tensor, for_each, op, vector
from crepe_kim.formats.onnx.steps import run_steps
from crepe_kim.formats.onnx.vectors import (
    count_before,
    count_up_to,
    places_of,
    positions,
    previous,
    select,
)
from crepe_kim.runtime.steps import Step

Scores = tuple[Tensor, Tensor]  # a part's [texts, classes], and whether it knows each text


class Ragged(NamedTuple):
    """Some `values` for each text, end to end. A text's own lie from its start to its end."""

    values: Tensor
    starts: Tensor  # [texts]
    ends: Tensor  # [texts]

    @property
    def sizes(self) -> Tensor:
        """How many values each text has."""
        return self.ends - self.starts

    def row(self, number: Tensor) -> Tensor:
        """Return the values of one text."""
        row = vector(number)
        return op.Slice(self.values, self.starts[row], self.ends[row])

    def map_rows(self, make: Callable[[Tensor], Tensor]) -> Tensor:
        """Stack what `make` makes of each text's values."""
        return for_each(op.Size(self.starts), lambda number: make(self.row(number)))

    def holding(self, values: Tensor) -> "Ragged":
        """Return the same rows with other `values`."""
        return self._replace(values=values)

    def where(self, mask: Tensor) -> "Ragged":
        """Keep the values where a `mask` holds."""
        kept_before = count_before(op.Pad(mask, [0, 1]))
        return Ragged(select(self.values, mask), kept_before[self.starts], kept_before[self.ends])

    def has_any(self, mask: Tensor) -> Tensor:
        """Return whether a `mask` holds for any value of each text."""
        return self.where(mask).sizes > 0

    def first(self, most: int) -> "Ragged":
        """Keep at `most` so many values from each text's start."""
        return self._replace(ends=op.Min(self.ends, self.starts + most))

    def last(self, most: int) -> "Ragged":
        """Keep at `most` so many values from each text's end."""
        return self._replace(starts=op.Max(self.starts, self.ends - most))


class Batch:
    """Some texts' `codes`, which go through a list of steps once however many parts read them."""

    def __init__(self, codes: Tensor) -> None:
        self.codes = codes
        self._read: dict[str, Ragged] = {}

    def after(self, steps: list[Step]) -> Ragged:
        """Return each text's code points after the `steps`. Their boundaries lie between them."""
        key = json.dumps(steps)
        if key not in self._read:
            codes = run_steps(steps, self.codes)
            boundaries = op.Reshape(places_of(codes.equals(BOUNDARY)), [-1, 2])
            before, after = (op.Gather(boundaries, side, axis=1) for side in (0, 1))
            self._read[key] = Ragged(codes, before + 1, after)
        return self._read[key]


def is_letter(codes: Tensor) -> Tensor:
    """Return which `codes` belong to a word, which are all but the spaces and the boundaries."""
    return ~(is_in(SPACE, codes) | codes.equals(BOUNDARY))


class Words(NamedTuple):
    """The words of some texts, letter by letter."""

    letters: Tensor  # their code points, end to end
    numbers: Tensor  # [letters], of each one's word
    places: Tensor  # [letters], in its word, from 0
    by_text: Ragged  # each word's number of letters

    @property
    def total(self) -> Tensor:
        """How many words there are in all."""
        return op.Size(self.sizes)

    @property
    def sizes(self) -> Tensor:
        """How many letters each word has."""
        return self.by_text.values


def split_words(texts: Ragged) -> Words:
    """Return what stands between the spaces of the `texts`."""
    codes = texts.values
    in_word = is_letter(codes)
    starts_word = in_word & ~previous(in_word)
    word_starts = texts.holding(positions(codes)).where(starts_word)
    numbers = select(count_up_to(starts_word), in_word) - 1
    places = places_of(in_word) - word_starts.values[numbers]
    sizes = places_of(previous(in_word) & ~in_word) - word_starts.values
    return Words(select(codes, in_word), numbers, places, word_starts.holding(sizes))

"""From words to their ids."""

from itertools import count
from typing import Any

import numpy as np

from crepe_kim.formats.onnx.characters import as_codes, take
from crepe_kim.formats.onnx.graph import Tensor, op
from crepe_kim.formats.onnx.texts import Ragged, Words, split_words
from crepe_kim.formats.onnx.vectors import look_up, sum_by


def word_ids(encoder: dict[str, Any], texts: Ragged) -> tuple[Ragged, Tensor]:
    """Return the ids that a word `encoder`'s config gives the `texts`, and which it knows."""
    words = split_words(texts)
    numbers = _numbers_in(encoder["vocabulary"], words)
    if encoder["unknown_words"] == "vector":
        ids = words.by_text.holding(numbers + 1)
        first_known_id = 2
    else:
        ids = words.by_text.holding(numbers).where(numbers > 0)
        first_known_id = 1
    if encoder["max_length"]:
        ids = ids.first(int(encoder["max_length"]))
    return ids, ids.has_any(ids.values >= first_known_id)


def _numbers_in(vocabulary: list[str], words: Words) -> Tensor:
    """Return each word's number in the `vocabulary`, from 1, or else 0.

    A hash finds the one entry that a word may be, and then their letters are compared.
    """
    spellings = as_codes("".join(vocabulary))
    sizes = np.array([0, *map(len, vocabulary)], np.int64)
    starts = sizes.cumsum() - sizes
    factors, table = _perfect_hash(vocabulary)

    terms = words.letters * take(factors, op.Min(words.places, len(factors) - 1))
    numbers = look_up(table, sum_by(words.numbers, terms, words.total), default=0)

    places = op.Min(take(starts, numbers)[words.numbers] + words.places, len(spellings) - 1)
    is_same = take(spellings.astype(np.int32), places).equals(words.letters.astype(np.int32))
    same_letters = sum_by(words.numbers, is_same.astype(np.int64), words.total)
    is_entry = same_letters.equals(words.sizes) & words.sizes.equals(take(sizes, numbers))
    return op.Where(is_entry, numbers, 0)


def _perfect_hash(vocabulary: list[str]) -> tuple[np.ndarray, dict[int, int]]:
    """Return a factor for each place in a word, and each word's number by the sum that they give.

    No two words get one sum, and no sum overflows, since the last factor is 0.
    """
    longest = max(map(len, vocabulary))
    distinct = len(set(vocabulary))
    for seed in count():
        factors = np.random.default_rng(seed).integers(2**42 // (longest + 1), size=longest + 1)
        factors[-1] = 0
        sums = [int(as_codes(word) @ factors[: len(word)]) for word in vocabulary]
        table = {total: number for number, total in enumerate(sums, 1)}
        if len(table) == distinct:
            break
    return factors, table

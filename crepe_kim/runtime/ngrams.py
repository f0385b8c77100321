"""The n-gram part in NumPy: TF-IDF, times a matrix."""

import json
from collections.abc import Iterable, Iterator
from itertools import pairwise

import numpy as np

from .arrays import Arrays, shaped
from .explanation import Term
from .rules import BASE, CHARACTER_ORDERS, LETTER_FACTORS, MODULUS, WORD_ORDERS, WordRules
from .texts import spans
from .tokens import Batch, code_points

FACTORS = np.array([0, *LETTER_FACTORS], np.int64)  # by the distance from the last space
CHARACTERS_AT_ONCE = 16_000  # so that the arrays stay in the processor's cache
SLOTS_PER_KEY = 12
CROWDED = -1

Run = tuple[np.ndarray, np.ndarray]  # a number for each occurrence, and its row


class KeyIndex:
    """Finds a key's position among sorted keys, several times faster than a binary search."""

    def __init__(self, keys: np.ndarray) -> None:
        self.keys = keys
        self.bits = min((SLOTS_PER_KEY * len(keys)).bit_length(), 24)
        self.slots = np.zeros(2**self.bits, np.int32)
        slots, positions = self._slots_of(keys), np.arange(len(keys))
        self.slots[slots] = positions
        self.slots[slots[self.slots[slots] != positions]] = CROWDED

    def _slots_of(self, keys: np.ndarray) -> np.ndarray:
        mixed = keys.view(np.uint64) * np.uint64(0x9E3779B97F4A7C15)  # 2**64 / the golden ratio
        return (mixed >> np.uint64(64 - self.bits)).view(np.int64)

    def find(self, keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Which of the keys are known, and their positions."""
        positions = self.slots.take(self._slots_of(keys))
        (crowded,) = (positions == CROWDED).nonzero()
        positions[crowded] = self.keys.searchsorted(keys.take(crowded))
        (known,) = (self.keys.take(positions, mode="clip") == keys).nonzero()
        return known, positions.take(known)


class NgramPart:
    def __init__(self, arrays: Arrays, classes: int) -> None:
        self.rules = WordRules(**json.loads(str(arrays["tokenizer"])))
        keys = shaped(arrays, "keys", None, dtype="i8")
        if not len(keys) or (np.diff(keys) <= 0).any():
            raise ValueError("the n-grams' keys are not in order")
        self.index = KeyIndex(keys)
        self.is_characters = (keys % 2).astype(np.int8)
        self.idf = shaped(arrays, "idf", len(keys))
        self.kernel = shaped(arrays, "kernel", len(keys), classes)
        self.bias = shaped(arrays, "bias", classes)

    def scores(self, batch: Batch) -> np.ndarray:
        """[texts, classes]"""
        spaced = batch.spaced(self.rules)
        scores = np.empty((len(spaced), len(self.bias)), np.float32)
        for start, end in spans(spaced, CHARACTERS_AT_ONCE):
            runs = ngram_keys(spaced[start:end])
            # Together is quicker, but a long text needs less memory order by order.
            is_long = len(spaced[end - 1]) > CHARACTERS_AT_ONCE
            found = _joined(map(self._known, runs)) if is_long else self._known(_joined(runs))
            features, values, limits = self._weigh(*found, end - start)
            for row, (first, last) in enumerate(pairwise(limits), start):
                weights = self.kernel.take(features[first:last], axis=0)
                np.dot(values[first:last], weights, out=scores[row])
        return scores + self.bias

    def _known(self, run: Run) -> Run:
        """Keys and their rows -> features and their rows."""
        known, features = self.index.find(run[0])
        return features, run[1].take(known)

    def _weigh(
        self, features: np.ndarray, rows: np.ndarray, texts: int
    ) -> tuple[np.ndarray, np.ndarray, list[int]]:
        """Each text's distinct features and their TF-IDF values, and where each text's begin."""
        bits = len(self.idf).bit_length()
        dtype = "int32" if texts << bits < 2**31 else "int64"  # the narrower sorts faster
        cells = (rows.astype(dtype, copy=False) << bits) | features
        cells.sort()
        is_new = np.ones(len(cells) + 1, bool)
        np.not_equal(cells[1:], cells[:-1], out=is_new[1:-1])
        (starts,) = is_new.nonzero()
        cells = cells.take(starts[:-1]).astype(np.intp)
        rows, features = cells >> bits, cells & (2**bits - 1)

        counts = (starts[1:] - starts[:-1]).astype(np.float32)
        values = (1 + np.log(counts)) * self.idf.take(features)
        groups = rows * 2 + self.is_characters.take(features)
        values /= np.sqrt(np.bincount(groups, values * values)).astype(np.float32).take(groups)
        return features, values, rows.searchsorted(np.arange(texts + 1)).tolist()

    def terms(self, batch: Batch, contrast: np.ndarray) -> Iterator[Term]:
        """An n-gram's term is shared among its occurrences, and goes to the words they touch."""
        yield Term((), self.bias @ contrast, "ngrams")
        (spaced,) = batch.spaced(self.rules)
        keys, rows = _joined(ngram_keys([spaced]))
        known, found = self.index.find(keys)
        features, values, _ = self._weigh(found, rows.take(known), 1)
        _, places, counts = np.unique(found, return_inverse=True, return_counts=True)
        shares = (values * (self.kernel[features] @ contrast) / counts)[places]

        # In the order of `ngram_keys`. A space belongs to the word before it.
        words = np.arange(spaced.count(" ") - 1)
        owners = np.cumsum(code_points(" " + spaced[:-1]) == ord(" ")) - 2
        touched = [(words, words[order - 1 :]) for order in WORD_ORDERS]
        touched += [(owners[1:], owners[order - 1 :]) for order in CHARACTER_ORDERS]
        firsts = np.concatenate([first[: len(last)] for first, last in touched])[known]
        lasts = np.concatenate([last for _, last in touched])[known]
        for first, last, share in zip(firsts, lasts, shares, strict=True):
            yield Term(tuple(range(first, last + 1)), share, "ngrams")


def _joined(runs: Iterable[Run]) -> Run:
    values, rows = zip(*runs, strict=True)
    return np.concatenate(values), np.concatenate(rows)


def ngram_keys(spaced: list[str]) -> Iterator[Run]:
    """For each order, every occurrence's key and row. One across two texts has the key -1."""
    codes = code_points("".join(spaced)).astype(np.int64)
    rows = np.arange(len(spaced), dtype=np.int32).repeat([len(text) for text in spaced])

    (spaces,) = (codes == ord(" ")).nonzero()
    gaps = spaces[1:] - spaces[:-1]
    distances = np.arange(len(codes) - 1) - spaces[:-1].repeat(gaps)
    if len(gaps) and gaps.max() > len(FACTORS):
        distances = np.where(distances > 0, (distances - 1) % len(LETTER_FACTORS) + 1, 0)
    sums = np.add.reduceat(_reduced(codes[:-1] * FACTORS.take(distances)), spaces[:-1])
    is_word = gaps > 1

    yield from _runs(sums[is_word] % MODULUS, rows.take(spaces[:-1][is_word]), WORD_ORDERS, 0)
    yield from _runs(codes, rows, CHARACTER_ORDERS, parity=1)


def _runs(
    items: np.ndarray, rows: np.ndarray, orders: tuple[int, ...], parity: int
) -> Iterator[Run]:
    hashes, is_one_text = items, not len(rows) or rows[0] == rows[-1]
    for order in range(1, max(orders) + 1):
        if order > 1:
            hashes = _reduced(hashes[:-1] * BASE + items[order - 1 :])
        if order in orders:
            keys, ends = hashes * 2 + parity, rows[order - 1 :]
            if not is_one_text:
                keys[rows[: len(keys)] != ends] = -1
            yield keys, ends


def _reduced(numbers: np.ndarray) -> np.ndarray:
    """Modulo `MODULUS`. Over many numbers, NumPy's // is far quicker than its %."""
    return numbers % MODULUS if len(numbers) < 500 else numbers - numbers // MODULUS * MODULUS

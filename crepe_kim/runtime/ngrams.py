"""The n-gram part in NumPy: TF-IDF, times a matrix."""

import json
from collections.abc import Callable, Iterable, Iterator
from itertools import pairwise

import numpy as np

from .arrays import Arrays, shaped
from .explanation import Term, Terms
from .rules import BASE, CHARACTER_ORDERS, LETTER_FACTORS, MODULUS, WORD_ORDERS, WordRules
from .texts import spans
from .tokens import Batch, code_points

FACTORS = np.array([0, *LETTER_FACTORS], np.int64)  # by the distance from the last space
CHARACTERS_AT_ONCE = 16_000  # so that the arrays stay in the processor's cache
SLOTS_PER_KEY = 12
CROWDED = -1

Run = tuple[np.ndarray, np.ndarray]  # a number for each occurrence, and its row
WordHash = Callable[[list[str]], np.ndarray]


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
        """Return which of the `keys` are known, and their positions."""
        positions = self.slots.take(self._slots_of(keys))
        (crowded,) = (positions == CROWDED).nonzero()
        positions[crowded] = self.keys.searchsorted(keys.take(crowded))
        (known,) = (self.keys.take(positions, mode="clip") == keys).nonzero()
        return known, positions.take(known)


class NgramPart:
    """The `Part` that the `arrays` of `ngrams.npz` make. Format 1 needs its `word_hash` too."""

    def __init__(self, arrays: Arrays, classes: int, word_hash: WordHash | None = None) -> None:
        self.arrays, self.word_hash = arrays, word_hash
        self.rules = WordRules(**json.loads(str(arrays["tokenizer"])))
        keys = shaped(arrays, "keys", None, dtype="i8")
        if not len(keys) or (np.diff(keys) <= 0).any():
            raise ValueError("the n-grams' keys are not in order")
        self.index = KeyIndex(keys)
        self.is_characters = (keys % 2).astype(np.int8)
        self.idf = shaped(arrays, "idf", len(keys))
        self.kernel = shaped(arrays, "kernel", len(keys), classes)
        self.bias = shaped(arrays, "bias", classes)

    def scores(self, batch: Batch) -> tuple[np.ndarray, np.ndarray]:
        """Return the scores, [texts, classes], and whether each text has a known n-gram."""
        spaced = batch.spaced(self.rules)
        scores = np.empty((len(spaced), len(self.bias)), np.float32)
        known = np.empty(len(spaced), bool)
        for start, end in spans(spaced, CHARACTERS_AT_ONCE):
            runs = ngram_keys(spaced[start:end], self.word_hash)
            # Together is quicker, but a long text needs less memory order by order.
            is_long = len(spaced[end - 1]) > CHARACTERS_AT_ONCE
            hits = _joined(map(self._known, runs)) if is_long else self._known(_joined(runs))
            features, values, limits = self._weigh(*hits, end - start)
            for row, (first, last) in enumerate(pairwise(limits), start):
                weights = self.kernel.take(features[first:last], axis=0)
                np.dot(values[first:last], weights, out=scores[row])
                known[row] = last > first
        return scores + self.bias, known

    def _known(self, run: Run) -> Run:
        """Turn keys and their rows into the known ones' features and rows."""
        known, features = self.index.find(run[0])
        return features, run[1].take(known)

    def _weigh(
        self, features: np.ndarray, rows: np.ndarray, texts: int
    ) -> tuple[np.ndarray, np.ndarray, list[int]]:
        """Return each text's distinct features, their values, and where each text's begin."""
        bits = len(self.idf).bit_length()
        dtype = "int32" if texts << bits < 2**31 else "int64"  # the narrower sorts faster
        cells = (rows.astype(dtype, copy=False) << bits) | features
        cells.sort()
        is_new = np.ones(len(cells) + 1, bool)
        np.not_equal(cells[1:], cells[:-1], out=is_new[1:-1])
        (starts,) = is_new.nonzero()
        cells = cells.take(starts[:-1]).astype(np.intp)
        rows, features = cells >> bits, cells & (2**bits - 1)

        values = tfidf(starts[1:] - starts[:-1], rows, features, self.idf, self.is_characters)
        return features, values, rows.searchsorted(np.arange(texts + 1)).tolist()

    def terms(self, batch: Batch, contrast: np.ndarray) -> Terms:
        """Share each n-gram's term among its occurrences, and give it to the words they touch."""
        (spaced,) = batch.spaced(self.rules)
        keys, rows = _joined(ngram_keys([spaced], self.word_hash))
        known, hits = self.index.find(keys)
        features, values, _ = self._weigh(hits, rows.take(known), 1)
        _, places, counts = np.unique(hits, return_inverse=True, return_counts=True)
        shares = (values * (self.kernel[features] @ contrast) / counts)[places]

        # In the order of `ngram_keys`. A space belongs to the word before it.
        words = np.arange(spaced.count(" ") - 1)
        owners = np.cumsum(code_points(" " + spaced[:-1]) == ord(" ")) - 2
        touched = [(words, words[order - 1 :]) for order in WORD_ORDERS]
        touched += [(owners[1:], owners[order - 1 :]) for order in CHARACTER_ORDERS]
        firsts = np.concatenate([first[: len(last)] for first, last in touched])[known]
        lasts = np.concatenate([last for _, last in touched])[known]
        terms = [
            Term(tuple(range(first, last + 1)), share, "ngrams")
            for first, last, share in zip(firsts, lasts, shares, strict=True)
        ]
        return spaced.split(), [Term((), self.bias @ contrast, "ngrams"), *terms]


def tfidf(
    counts: np.ndarray, rows: np.ndarray, features: np.ndarray, idf: np.ndarray, kinds: np.ndarray
) -> np.ndarray:
    """Weigh the `counts` of `features` in `rows`, so that each of two `kinds` has length one."""
    values = (1 + np.log(counts, dtype=np.float32)) * idf.take(features)
    halves = rows * 2 + kinds.take(features)
    return values / np.sqrt(np.bincount(halves, values * values)).astype(np.float32).take(halves)


def _joined(runs: Iterable[Run]) -> Run:
    values, rows = zip(*runs, strict=True)
    return np.concatenate(values), np.concatenate(rows)


def ngram_keys(spaced: list[str], word_hash: WordHash | None = None) -> Iterator[Run]:
    """Yield, order by order, each occurrence's key and row. One across two texts has key -1."""
    codes = code_points("".join(spaced)).astype(np.int64)
    rows = np.arange(len(spaced), dtype=np.int32).repeat([len(text) for text in spaced])

    (spaces,) = (codes == ord(" ")).nonzero()
    gaps = spaces[1:] - spaces[:-1]
    distances = np.arange(len(codes) - 1) - spaces[:-1].repeat(gaps)
    if len(gaps) and gaps.max() > len(FACTORS):
        distances = np.where(distances > 0, (distances - 1) % len(LETTER_FACTORS) + 1, 0)
    sums = np.add.reduceat(_reduced(codes[:-1] * FACTORS.take(distances)), spaces[:-1])
    is_word = gaps > 1
    words = word_hash("".join(spaced).split()) if word_hash else sums[is_word] % MODULUS

    yield from _runs(words, rows.take(spaces[:-1][is_word]), WORD_ORDERS, 0)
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
    """Reduce modulo `MODULUS`. Over many numbers, NumPy's // is far quicker than its %."""
    return numbers % MODULUS if len(numbers) < 500 else numbers - numbers // MODULUS * MODULUS

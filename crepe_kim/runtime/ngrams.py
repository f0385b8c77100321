"""The n-gram part in NumPy: TF-IDF, times a matrix."""

from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from itertools import pairwise

import numpy as np

from .arrays import shaped
from .explanation import Term, Terms
from .parts import NumpyPart, PartDescription
from .rules import BASE, CHARACTER_ORDERS, LETTER_FACTORS, MODULUS, WORD_ORDERS, WordRules
from .texts import spans
from .tokens import Batch, code_points

FACTORS = np.array([0, *LETTER_FACTORS], np.int64)  # by the distance from the last space
CHARACTERS_AT_ONCE = 16_000  # so that the arrays stay in the processor's cache
SLOTS_PER_KEY = 12
CROWDED = -1  # in a slot that several keys share
MANY_KEYS = 1_000  # with fewer, the number of NumPy's calls matters more than their work
FEW_CLASSES = 4  # up to which scores are summed class by class, and not text by text
GOLDEN = np.uint64(0x9E3779B97F4A7C15)  # 2**64 / the golden ratio

Occurrences = tuple[np.ndarray, np.ndarray]  # a number for each occurrence, and its row
WordHash = Callable[[list[str]], np.ndarray]


class KeyIndex:
    """Finds a key's position among sorted keys, several times faster than a binary search.

    It is a hash table. Keys that share a slot go to a second table, and only those that share a
    slot there too are searched for.
    """

    def __init__(self, keys: np.ndarray) -> None:
        self.keys = keys
        self.slots = _slot_table(keys, np.arange(len(keys)))

    @cached_property
    def second_slots(self) -> np.ndarray:
        """The second table. Only many keys at once repay it, so a first answer does not wait."""
        (crowded,) = (_look_up(self.slots, self.keys) == CROWDED).nonzero()
        return _slot_table(_mixed_again(self.keys[crowded]), crowded)

    def find(self, keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return which of the `keys` are known, and their positions."""
        positions = _look_up(self.slots, keys)
        (crowded,) = (positions == CROWDED).nonzero()
        if len(keys) >= MANY_KEYS:
            second_try = _look_up(self.second_slots, _mixed_again(keys.take(crowded)))
            positions[crowded] = second_try
            crowded = crowded[second_try == CROWDED]
        positions[crowded] = self.keys.searchsorted(keys.take(crowded))
        (known,) = (self.keys.take(positions, mode="clip") == keys).nonzero()
        return known, positions.take(known)


def _slot_table(keys: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """Return a table that has each key's position in its slot. Its size is a power of two."""
    bits = min((SLOTS_PER_KEY * len(keys) + 1).bit_length(), 24)
    table = np.zeros(2**bits, np.int32)
    slots = _slots(keys, bits)
    table[slots] = positions
    is_overwritten = table[slots] != positions
    table[slots[is_overwritten]] = CROWDED
    return table


def _look_up(table: np.ndarray, keys: np.ndarray) -> np.ndarray:
    return table.take(_slots(keys, bits=len(table).bit_length() - 1), mode="clip")


def _slots(keys: np.ndarray, bits: int) -> np.ndarray:
    """Hash the `keys` to so many `bits`, by Fibonacci hashing."""
    mixed = keys.view(np.uint64) * GOLDEN
    mixed >>= np.uint64(64 - bits)
    return mixed.view(np.int64)


def _mixed_again(keys: np.ndarray) -> np.ndarray:
    """Change the `keys`, so that those which shared a slot are unlikely to do so again."""
    return keys.view(np.uint64) * GOLDEN


class NgramPart(NumpyPart):
    """The linear model on n-grams as a part of a model. A `word_hash` replaces the usual one."""

    def __init__(
        self, description: PartDescription, classes: int, word_hash: WordHash | None = None
    ) -> None:
        super().__init__(description, classes)
        self.arrays = arrays = description.arrays
        self.word_hash = word_hash
        self.rules = WordRules(steps=description.steps)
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
            runs = _by_half(ngram_keys(spaced[start:end], self.word_hash))
            if len(spaced[end - 1]) > CHARACTERS_AT_ONCE:  # order by order needs less memory
                features, halves = _joined(map(self._known, runs))
            else:
                features, halves = self._known(_joined(runs))
            features, values, limits = self._weigh(features, halves, end - start)
            scores[start:end] = self._multiply(features, values, limits)
            known[start:end] = limits[1:] > limits[:-1]
        return scores + self.bias, known

    def _known(self, occurrences: Occurrences) -> Occurrences:
        """Turn keys and their halves into the known ones' features and halves."""
        keys, halves = occurrences
        known, features = self.index.find(keys)
        return features, halves.take(known)

    def _weigh(
        self, features: np.ndarray, halves: np.ndarray, texts: int
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return each text's distinct features, their values, and where each text's begin."""
        # A cell is a half and a feature in one number, so one sort brings all repeats together.
        bits = len(self.idf).bit_length()
        dtype = "int32" if 2 * texts << bits < 2**31 else "int64"  # the narrower sorts faster
        cells = halves.astype(dtype, copy=False) << bits
        cells |= features
        cells.sort()

        is_new = np.ones(len(cells) + 1, bool)
        np.not_equal(cells[1:], cells[:-1], out=is_new[1:-1])
        (starts,) = is_new.nonzero()
        counts = starts[1:] - starts[:-1]
        cells = cells.take(starts[:-1])
        features = (cells & (2**bits - 1)).astype(np.intp)
        limits = cells.searchsorted(np.arange(2 * texts + 1, dtype=dtype) << bits)  # of the halves

        # As `tfidf` does, but sooner, since each half's values lie together.
        values = (1 + np.log(counts, dtype=np.float32)) * self.idf.take(features)
        sizes = limits[1:] - limits[:-1]
        (filled,) = sizes.nonzero()  # reduceat mistakes an empty half
        norms = np.sqrt(np.add.reduceat(values * values, limits[filled]))
        values /= norms.repeat(sizes[filled])
        return features, values, limits[::2]

    def _multiply(self, features: np.ndarray, values: np.ndarray, limits: np.ndarray) -> np.ndarray:
        """Multiply the sparse rows that `_weigh` made by the kernel, into [texts, classes]."""
        texts = len(limits) - 1
        scores = np.zeros((texts, len(self.bias)), np.float32)
        if len(self.bias) <= FEW_CLASSES and len(features) >= MANY_KEYS:
            (filled,) = (limits[1:] > limits[:-1]).nonzero()  # reduceat mistakes an empty row
            for column, weights in enumerate(self.kernel.take(features, axis=0).T):
                scores[filled, column] = np.add.reduceat(values * weights, limits[filled])
        else:
            for row, (first, last) in zip(scores, pairwise(limits.tolist()), strict=True):
                values[first:last].dot(self.kernel.take(features[first:last], axis=0), row)
        return scores

    def terms(self, batch: Batch, contrast: np.ndarray) -> Terms:
        """Share each n-gram's term among its occurrences, and give it to the words they touch."""
        (spaced,) = batch.spaced(self.rules)
        keys, halves = _joined(_by_half(ngram_keys([spaced], self.word_hash)))
        known, hits = self.index.find(keys)
        features, values, _ = self._weigh(hits, halves.take(known), 1)
        contributions = values * (self.kernel[features] @ contrast)
        contributions = contributions[features.argsort()]  # as np.unique lists them
        _, places, counts = np.unique(hits, return_inverse=True, return_counts=True)
        shares = (contributions / counts)[places]

        # The first and last word of each occurrence, in the order of `ngram_keys`.
        words = np.arange(spaced.count(" ") - 1)
        # A space belongs to the word before it.
        owners = np.cumsum(code_points(" " + spaced[:-1]) == ord(" ")) - 2
        touched = [(words, words[order - 1 :]) for order in WORD_ORDERS]
        touched += [(owners[1:], owners[order - 1 :]) for order in CHARACTER_ORDERS]
        firsts = np.concatenate([first[: len(last)] for first, last in touched])[known]
        lasts = np.concatenate([last for _, last in touched])[known]

        terms = [Term((), self.bias @ contrast, "ngrams")]
        for first, last, share in zip(firsts, lasts, shares, strict=True):
            terms.append(Term(tuple(range(first, last + 1)), share, "ngrams"))
        return spaced.split(), terms


def tfidf(
    counts: np.ndarray, rows: np.ndarray, features: np.ndarray, idf: np.ndarray, kinds: np.ndarray
) -> np.ndarray:
    """Weigh the `counts` of `features` in `rows`, so that each of two `kinds` has length one."""
    values = (1 + np.log(counts, dtype=np.float32)) * idf.take(features)
    halves = rows * 2 + kinds.take(features)  # a row's words, and its characters
    norms = np.sqrt(np.bincount(halves, values * values)).astype(np.float32)
    return values / norms.take(halves)


def _by_half(runs: Iterable[Occurrences]) -> Iterator[Occurrences]:
    """Give `ngram_keys` a *half* for a row: twice the row for words, and one more for letters."""
    for number, (keys, rows) in enumerate(runs):
        halves = rows * 2
        if number >= len(WORD_ORDERS):
            halves += 1
        yield keys, halves


def _joined(runs: Iterable[Occurrences]) -> Occurrences:
    values, rows = zip(*runs, strict=True)
    return np.concatenate(values), np.concatenate(rows)


def ngram_keys(spaced: list[str], word_hash: WordHash | None = None) -> Iterator[Occurrences]:
    """Yield, order by order, each occurrence's key and row. One across two texts has key -1."""
    joined = "".join(spaced)
    codes = code_points(joined).astype(np.int64)
    rows = np.arange(len(spaced), dtype=np.int32).repeat([len(text) for text in spaced])

    (spaces,) = (codes == ord(" ")).nonzero()
    gaps = spaces[1:] - spaces[:-1]
    is_word = gaps > 1  # nothing stands between one text's last space and the next one's first
    if word_hash:
        words = word_hash(joined.split())
    else:
        words = _sums_of_letters(codes, spaces, gaps)[is_word] % MODULUS

    yield from _runs(words, rows.take(spaces[:-1][is_word]), WORD_ORDERS, parity=0)
    yield from _runs(codes, rows, CHARACTER_ORDERS, parity=1)


def _sums_of_letters(codes: np.ndarray, spaces: np.ndarray, gaps: np.ndarray) -> np.ndarray:
    """Sum the `codes` from each of the `spaces` to the next, each times its place's factor."""
    distances = np.arange(len(codes) - 1) - spaces[:-1].repeat(gaps)
    if len(gaps) and gaps.max() > len(FACTORS):  # in a long word, the factors come round again
        distances = np.where(distances > 0, (distances - 1) % len(LETTER_FACTORS) + 1, 0)
    terms = _reduced(codes[:-1] * FACTORS.take(distances))
    return np.add.reduceat(terms, spaces[:-1])


def _runs(
    items: np.ndarray, rows: np.ndarray, orders: tuple[int, ...], parity: int
) -> Iterator[Occurrences]:
    """Yield the keys and rows of each of the `orders`' runs of `items`, by a rolling hash."""
    hashes = items
    is_one_text = not len(rows) or rows[0] == rows[-1]
    for order in range(1, max(orders) + 1):
        if order > 1:
            hashes = hashes[:-1] * BASE
            hashes += items[order - 1 :]
            hashes = _reduced(hashes)
        if order in orders:
            keys = hashes << 1
            keys |= parity
            last_rows = rows[order - 1 :]
            if not is_one_text:
                keys[rows[: len(keys)] != last_rows] = -1
            yield keys, last_rows


def _reduced(numbers: np.ndarray) -> np.ndarray:
    """Reduce modulo `MODULUS`. Over many numbers, NumPy's // is far quicker than its %."""
    if len(numbers) < 500:
        return numbers % MODULUS
    multiples = numbers // MODULUS
    multiples *= MODULUS
    return np.subtract(numbers, multiples, out=multiples)

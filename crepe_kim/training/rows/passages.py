"""Finding the wordings that share a run of words, in time that grows linearly.

A *wording* is a text without its case, its punctuation and its ids. All here are distinct.
"""

from collections import defaultdict
from collections.abc import Collection
from difflib import SequenceMatcher
from itertools import count, pairwise
from typing import NamedTuple

import numpy as np
import regex

from crepe_kim.runtime.fingerprints import UNSPACED

# Lengths are in words. A character of a script without spaces counts as half a word.
PASSAGE = 9  # so long a run is seldom shared by chance
PHRASE = 5  # enough for a quotation, or for a run with a word that stands nowhere else
LEAST_SIGNATURE = 2  # on a line of its own
LEAST_WORDS_BESIDE_TYPO = 3
LEAST_LIKENESS = 0.8  # of a word and its typo

BASE = 0x9E3779B97F4A7C15  # odd, so that it has an inverse modulo 2**64
IS_UNSPACED = regex.compile(f"[{UNSPACED}]")


class Runs(NamedTuple):
    """Runs of words, sorted so that equal ones are together. No wording has the same one twice."""

    numbers: np.ndarray  # equal runs have one number
    wordings: np.ndarray  # the number of the wording that each stands in
    starts: np.ndarray  # positions among all words
    ends: np.ndarray

    def where(self, selection: np.ndarray) -> "Runs":
        """Return the runs that a mask or some numbers select."""
        return Runs(*(column[selection] for column in self))

    @property
    def holders(self) -> np.ndarray:
        """For each run, how many wordings have it."""
        return np.bincount(self.numbers)[self.numbers]


class Words:
    """The words of many `wordings` end to end, with a rolling hash of any run of them."""

    def __init__(self, wordings: list[str]) -> None:
        id_of: dict[str, int] = defaultdict(count().__next__)
        every_word = (word for wording in wordings for word in wording.split())
        self.ids = np.fromiter(map(id_of.__getitem__, every_word), np.int32)  # [words]
        self.id_of = dict(id_of)
        self.wordings = wordings

        self.counts = np.array([len(wording.split()) for wording in wordings], int)  # [wordings]
        self.ends = self.counts.cumsum()
        self.starts = self.ends - self.counts
        self.owners = np.arange(len(wordings), dtype=np.int32).repeat(self.counts)  # [words]

        self.sizes = np.array([0.5 if IS_UNSPACED.match(word) else 1 for word in id_of])  # by id
        self.lengths_before = np.append(0, self.sizes[self.ids].cumsum())  # [words + 1]

        # A run's hash is a polynomial in BASE of its words' codes. All of it wraps at 2**64.
        self._codes = np.random.default_rng(0).integers(2**64, size=len(id_of), dtype=np.uint64)
        powers = np.full(len(self.ids), BASE, np.uint64).cumprod()
        self._sums = np.append(np.uint64(0), (self._codes[self.ids] * powers).cumsum())
        self._inverses = np.full(len(self.ids) + 1, pow(BASE, -1, 2**64), np.uint64).cumprod()

    def hashes(self, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
        """Return a hash of each run from one of the `starts` to its end, wherever it stands."""
        return (self._sums[ends] - self._sums[starts]) * self._inverses[starts]

    def shared_runs(self, length: int) -> Runs:
        """Return the runs of this `length` that occur more than once."""
        ends = self.lengths_before.searchsorted(self.lengths_before[:-1] + length)
        starts = np.flatnonzero(ends <= self.ends[self.owners])
        return self.equal_runs(starts, ends[starts], self.hashes(starts, ends[starts]))

    def find(self, sought: Collection[str], shortest: int, longest: int) -> list[Runs]:
        """Find where those `sought` wordings stand that are from `shortest` to under `longest`."""
        ids_by_count = defaultdict(list)
        for wording in sought:
            ids = [self.id_of.get(word, -1) for word in wording.split(maxsplit=2 * longest)]
            if -1 not in ids and shortest <= self.sizes[ids].sum() < longest:
                ids_by_count[len(ids)].append(ids)

        found = []
        for size, sought_ids in sorted(ids_by_count.items()):
            powers = np.array([pow(BASE, place, 2**64) for place in range(size)], np.uint64)
            wanted = np.unique(self._codes[sought_ids] @ powers)
            starts = np.flatnonzero(np.arange(len(self.ids)) + size <= self.ends[self.owners])
            hashes = self.hashes(starts, starts + size)
            is_wanted = wanted.take(wanted.searchsorted(hashes), mode="clip") == hashes
            starts = starts[is_wanted]
            found.append(self.equal_runs(starts, starts + size, hashes[is_wanted]))
        return found

    def equal_runs(self, starts: np.ndarray, ends: np.ndarray, hashes: np.ndarray) -> Runs:
        """Of the runs from `starts` to `ends`, return those whose `hashes` occur more than once."""
        _, numbers, occurrences = np.unique(hashes, return_inverse=True, return_counts=True)
        runs = Runs(numbers, self.owners[starts], starts, ends).where(occurrences[numbers] > 1)
        _, first = np.unique(runs.numbers * len(self.counts) + runs.wordings, return_index=True)
        return runs.where(first)


def quotations(words: Words, quoted: Collection[str]) -> list[Runs]:
    """Find long passages, typos, and where a short wording or one that is `quoted` stands whole."""
    is_short = words.counts < 2 * PASSAGE
    short = [words.wordings[wording] for wording in np.flatnonzero(is_short)]
    whole = words.find({*short, *quoted}, PHRASE, PASSAGE)
    return [words.shared_runs(PASSAGE), _typos(words), *whole]


def signatures(words: Words, phrases: Runs, lines: Collection[str]) -> list[Runs]:
    """Find the `phrases` and short `lines` with a word that stands nowhere else, as a name does."""
    pairs = np.unique(words.ids.astype(np.int64) * len(words.counts) + words.owners)
    holders_of_word = np.bincount(pairs // len(words.counts))[words.ids]  # [words]
    found = []
    for runs in phrases, *words.find(lines, LEAST_SIGNATURE, PHRASE):
        rarest = holders_of_word[runs.starts]
        for step in range(1, 2 * PHRASE):  # a phrase of half words has twice as many
            places = np.minimum(runs.starts + step, runs.ends - 1)
            rarest = np.minimum(rarest, holders_of_word[places])
        found.append(runs.where(rarest == runs.holders))
    return found


def _typos(words: Words) -> Runs:
    """Find short wordings that are equal but for one word, which they spell nearly alike."""
    is_short = (words.counts > LEAST_WORDS_BESIDE_TYPO) & (words.counts < 2 * PASSAGE)
    places = np.flatnonzero(is_short[words.owners])
    owners = words.owners[places]
    before = words.hashes(words.starts[owners], places)
    after = words.hashes(places + 1, words.ends[owners])
    around = before * np.uint64(3) + after  # the factor keeps the two sides apart
    runs = words.equal_runs(places, places + 1, around)

    # Of the words that fill one gap, a typo sorts beside its word, unless its start is wrong.
    vocabulary = list(words.id_of)
    fillers = [vocabulary[word] for word in words.ids[runs.starts]]
    order = sorted(range(len(fillers)), key=lambda run: (runs.numbers[run], fillers[run]))
    pairs = []
    for first, second in pairwise(order):
        is_same_gap = runs.numbers[first] == runs.numbers[second]
        if is_same_gap and _are_alike(fillers[first], fillers[second]):
            pairs.append((first, second))
    paired = runs.where(np.array(pairs, int).ravel())
    return paired._replace(numbers=np.arange(len(pairs)).repeat(2))


def _are_alike(first: str, second: str) -> bool:
    # The comparison is quadratic, and so long a word is no word.
    return SequenceMatcher(None, first[:50], second[:50]).ratio() >= LEAST_LIKENESS

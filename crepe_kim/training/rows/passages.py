"""Finding the texts that share a run of words, in time that grows linearly.

Every function takes distinct wordings: texts without their case, punctuation and ids.
"""

from collections import Counter, defaultdict
from difflib import SequenceMatcher
from itertools import count, pairwise
from typing import NamedTuple

import numpy as np
import regex

from crepe_kim.runtime.fingerprints import UNSPACED

# Lengths are in words. A character of a script without spaces counts as half a word.
PASSAGE = 9  # so long a run is seldom shared by chance
PHRASE = 5  # enough for a whole text, or for a run with a word that stands nowhere else
LEAST_WORDS_BESIDE_TYPO = 3
LEAST_LIKENESS = 0.8  # of a word and its typo

MOST_SLOT_WORDS = 6  # that fill in a template,
MOST_SLOT_SHARE = 0.4  # and their share of its text
USUAL = 0.75  # the share of a template's texts that have each fixed word, and that fit it
TEXTS_SAMPLED = 24

BASE = 0x9E3779B97F4A7C15  # odd, so that it has an inverse modulo 2**64
IS_UNSPACED = regex.compile(f"[{UNSPACED}]")


class Runs(NamedTuple):
    """Runs of words, sorted so that equal ones are together. No text has the same one twice."""

    numbers: np.ndarray  # equal runs have one number
    texts: np.ndarray
    starts: np.ndarray  # positions among all words
    ends: np.ndarray

    def where(self, mask: np.ndarray) -> "Runs":
        """Return the runs that the `mask` selects."""
        return Runs(*(column[mask] for column in self))

    @property
    def holders(self) -> np.ndarray:
        """For each run, how many texts have it."""
        return np.bincount(self.numbers)[self.numbers]


class Words:
    """The words of many `wordings` end to end, with a rolling hash of any run of them."""

    def __init__(self, wordings: list[str]) -> None:
        id_of: dict[str, int] = defaultdict(count().__next__)
        every_word = (word for wording in wordings for word in wording.split())
        self.ids = np.fromiter(map(id_of.__getitem__, every_word), np.int32)  # [words]
        self.vocabulary = list(id_of)
        self.wordings = wordings

        self.counts = np.array([len(wording.split()) for wording in wordings], int)  # [texts]
        self.ends = self.counts.cumsum()
        self.starts = self.ends - self.counts
        self.texts = np.arange(len(wordings), dtype=np.int32).repeat(self.counts)  # [words]

        sizes = np.array([0.5 if IS_UNSPACED.match(word) else 1 for word in self.vocabulary])
        self.lengths_before = np.append(0, sizes[self.ids].cumsum())  # [words + 1]

        # A run's hash is a polynomial in BASE of its words' codes. All of it wraps at 2**64.
        codes = np.random.default_rng(0).integers(2**64, size=len(id_of), dtype=np.uint64)
        powers = np.full(len(self.ids), BASE, np.uint64).cumprod()
        self._sums = np.append(np.uint64(0), (codes[self.ids] * powers).cumsum())
        self._inverses = np.full(len(self.ids) + 1, pow(BASE, -1, 2**64), np.uint64).cumprod()

    def hashes(self, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
        """Return a hash of each run from one of the `starts` to its end, wherever it stands."""
        return (self._sums[ends] - self._sums[starts]) * self._inverses[starts]

    def shared_runs(self, length: int) -> Runs:
        """Return the runs of this `length` that occur more than once."""
        ends = self.lengths_before.searchsorted(self.lengths_before[:-1] + length)
        starts = np.flatnonzero(ends <= self.ends[self.texts])
        return self.equal_runs(starts, ends[starts], self.hashes(starts, ends[starts]))

    def equal_runs(self, starts: np.ndarray, ends: np.ndarray, hashes: np.ndarray) -> Runs:
        """Of the runs from `starts` to `ends`, return those whose `hashes` occur more than once."""
        _, numbers, occurrences = np.unique(hashes, return_inverse=True, return_counts=True)
        runs = Runs(numbers, self.texts[starts], starts, ends).where(occurrences[numbers] > 1)
        _, first = np.unique(runs.numbers * len(self.counts) + runs.texts, return_index=True)
        return runs.where(first)


def shared_passages(words: Words, phrases: Runs) -> list[Runs]:
    """List every kind of run that relates the texts that have it.

    Args:
        words: The texts' words.
        phrases: Their shared runs of `PHRASE` words.

    Returns:
        Long passages, signatures, texts that are quoted whole, and texts alike but for a typo.
    """
    found = [words.shared_runs(PASSAGE), _signatures(words, phrases)]
    return [*found, *_quotations(words), _typos(words)]


def _signatures(words: Words, phrases: Runs) -> Runs:
    """Keep the `phrases` with a word that no other text uses, such as a sender's name."""
    if not len(phrases.starts):
        return phrases
    pairs = np.unique(words.ids.astype(np.int64) * len(words.counts) + words.texts)
    texts_with_word = np.bincount(pairs // len(words.counts))[words.ids]  # [words]
    rarest = texts_with_word[phrases.starts]
    for step in range(1, 2 * PHRASE):
        places = np.minimum(phrases.starts + step, phrases.ends - 1)
        rarest = np.minimum(rarest, texts_with_word[places])
    return phrases.where(rarest == phrases.holders)


def _quotations(words: Words) -> list[Runs]:
    """Find where a text that is shorter than a passage stands, whole, in others."""
    lengths = words.lengths_before[words.ends] - words.lengths_before[words.starts]
    is_short = (lengths >= PHRASE) & (lengths < PASSAGE)
    found = []
    for size in np.unique(words.counts[is_short]):
        short = np.flatnonzero(is_short & (words.counts == size))
        whole = np.unique(words.hashes(words.starts[short], words.ends[short]))
        starts = np.flatnonzero(np.arange(len(words.ids)) + size <= words.ends[words.texts])
        hashes = words.hashes(starts, starts + size)
        is_quote = whole.take(whole.searchsorted(hashes), mode="clip") == hashes
        found.append(words.equal_runs(starts[is_quote], starts[is_quote] + size, hashes[is_quote]))
    return found


def _typos(words: Words) -> Runs:
    """Find short texts that are equal but for one word, which they spell nearly alike."""
    is_short = (words.counts > LEAST_WORDS_BESIDE_TYPO) & (words.counts < 2 * PASSAGE)
    places = np.flatnonzero(is_short[words.texts])
    texts = words.texts[places]
    before = words.hashes(words.starts[texts], places)
    after = words.hashes(places + 1, words.ends[texts])
    runs = words.equal_runs(places, places + 1, before * np.uint64(3) + after)

    # Of the words that fill one gap, a typo sorts beside its word, unless its start is wrong.
    fillers = [words.vocabulary[word] for word in words.ids[runs.starts]]
    order = sorted(range(len(fillers)), key=lambda run: (runs.numbers[run], fillers[run]))
    pairs = [
        (first, second)
        for first, second in pairwise(order)
        if runs.numbers[first] == runs.numbers[second]
        and _are_alike(fillers[first], fillers[second])
    ]
    paired = runs.where(np.array(pairs, int).ravel())
    return paired._replace(numbers=np.arange(len(pairs)).repeat(2))


def _are_alike(first: str, second: str) -> bool:
    # The comparison is quadratic, and so long a word is no word.
    return SequenceMatcher(None, first[:50], second[:50]).ratio() >= LEAST_LIKENESS


def fill_templates(words: Words, phrases: Runs, texts: np.ndarray, least: int) -> np.ndarray:
    """Find the wordings that fill in a template with a few words, such as a name or a month.

    Args:
        words: The wordings' words.
        phrases: Their shared runs of `PHRASE` words.
        texts: How many distinct texts have each wording.
        least: How many texts it takes to show a template.

    Returns:
        Whether each wording is of a template.
    """
    texts_with_phrase = np.bincount(phrases.numbers, texts[phrases.texts])[phrases.numbers]
    is_common = (texts_with_phrase >= least) & (phrases.holders > 1)
    common = phrases.where(is_common)
    # Templates may share some phrases, so a wording is judged among the holders of its rarest.
    rarest_first = common.where(np.argsort(texts_with_phrase[is_common], kind="stable"))
    _, first = np.unique(rarest_first.texts, return_index=True)
    judged_by = defaultdict(list)
    for phrase, wording in zip(rarest_first.numbers[first], rarest_first.texts[first], strict=True):
        judged_by[phrase].append(wording)

    is_template = np.zeros(len(texts), bool)
    for phrase, judged in judged_by.items():
        start, end = common.numbers.searchsorted([phrase, phrase + 1])
        fixed = _fixed_words(words, common.texts[start:end], texts)
        if fixed:
            is_template[judged] = [_fits(words.wordings[n].split(), fixed) for n in judged]
    return is_template


def _fixed_words(words: Words, holders: np.ndarray, texts: np.ndarray) -> set[str]:
    """Return the words of the template that a phrase's `holders` follow, or none if they do not."""
    sample = holders[:: len(holders) // TEXTS_SAMPLED + 1]
    worded = [words.wordings[wording].split() for wording in sample]
    uses = Counter(word for wording in worded for word in set(wording))
    fixed = {word for word, holding in uses.items() if holding >= USUAL * len(sample)}
    fitting = [_fits(wording, fixed) for wording in worded]
    if np.average(fitting, weights=texts[sample]) < USUAL:
        return set()
    # A text with no slot is no template, but a mail that the others quote.
    shortest = holders[words.counts[holders].argmin()]
    is_mail = texts[shortest] == 1 and fixed.issuperset(words.wordings[shortest].split())
    return set() if is_mail else fixed


def _fits(wording: list[str], fixed: set[str]) -> bool:
    in_slots = sum(word not in fixed for word in wording)
    return in_slots <= min(MOST_SLOT_WORDS, MOST_SLOT_SHARE * len(wording))

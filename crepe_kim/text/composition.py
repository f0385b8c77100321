"""Unicode's composed form, NFC, in TensorFlow ops, of which none does it.

This is the algorithm of Unicode Standard Annex 15, on the tables of Python's `unicodedata`.
"""

import unicodedata
from contextvars import ContextVar
from functools import cache
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from crepe_kim.runtime.texts import normalize
from crepe_kim.text.ragged import row_ids

# True while a graph that is never exported is traced. Calling Python saves it the third of a
# second that TensorFlow takes to optimise the ops below.
PYTHON_AT_HAND = ContextVar("python_at_hand", default=False)

MAY_CHANGE = r"(?s).*[^\x00-\x{2ff}].*"
END = 0x30000  # no later code point decomposes or combines
CODE_POINTS = 2**21
MOST_MARKS = 3  # in one composed letter
# Korean syllables are numbered by their leading consonant, vowel and trailing consonant.
SYLLABLES = 0xAC00
LEADS = 0x1100
VOWELS = 0x1161
TRAILS = 0x11A7  # one before the first, since 0 is a syllable without one
LEAD_COUNT = 19
VOWEL_COUNT = 21
TRAIL_COUNT = 28


class SortedMap(NamedTuple):
    """Sorted constants, which, unlike a lookup table, need no initialising in an export."""

    keys: np.ndarray
    values: np.ndarray

    @classmethod
    def of(cls, entries: dict[int, int] | dict[int, list[int]]) -> "SortedMap":
        """Return the map that holds these `entries`."""
        keys = sorted(entries)
        values = [entries[key] for key in keys]
        return cls(np.array(keys, np.int64), np.array(values, np.int32))

    def find(self, keys: tf.Tensor) -> tf.Tensor:
        """Return the values of the `keys`, or zeros for one that is absent."""
        keys = tf.cast(keys, tf.int64)
        known = tf.constant(self.keys)
        places = tf.minimum(tf.searchsorted(known, keys), len(self.keys) - 1)
        is_found = tf.gather(known, places) == keys
        values = np.insert(self.values, 0, 0, axis=0)  # row 0 stands for every absent key
        return tf.gather(values, tf.where(is_found, places + 1, 0))


class Tables(NamedTuple):
    """What Unicode says of the code points that take part in composing."""

    parts: SortedMap  # a letter -> its base and its marks, padded with zeros
    ranks: SortedMap  # a mark -> its combining class, by which marks are sorted
    pairs: SortedMap  # a letter and a mark -> their composed letter


@cache
def tables() -> Tables:
    """Read the tables from Python's Unicode database."""
    parts = {}
    ranks = {}
    pairs = {}
    for code, letter in enumerate(map(chr, range(END))):
        rank = unicodedata.combining(letter)
        if rank:
            ranks[code] = rank
        fields = unicodedata.decomposition(letter).split()
        if fields and not fields[0].startswith("<"):  # a tag marks what only NFKC decomposes
            whole = unicodedata.normalize("NFD", letter)
            parts[code] = [ord(part) for part in whole.ljust(MOST_MARKS + 1, "\0")]
            if unicodedata.is_normalized("NFC", letter):
                first, second = (int(field, 16) for field in fields)
                pairs[first * CODE_POINTS + second] = code
    return Tables(SortedMap.of(parts), SortedMap.of(ranks), SortedMap.of(pairs))


def compose(texts: tf.Tensor) -> tf.Tensor:
    """Compose [batch] strings. Latin text with no separate mark is not even decoded."""
    rows = tf.where(tf.strings.regex_full_match(texts, MAY_CHANGE))

    def changed() -> tf.Tensor:
        chosen = tf.gather_nd(texts, rows)
        if tf.executing_eagerly() or PYTHON_AT_HAND.get():
            composed = tf.numpy_function(_compose_in_python, [chosen], tf.string, stateful=False)
        else:
            composed = _compose(chosen)
        return tf.tensor_scatter_nd_update(texts, rows, composed)

    return tf.cond(tf.size(rows) > 0, changed, lambda: texts)


def _compose_in_python(texts: np.ndarray) -> np.ndarray:
    composed = (normalize(text.decode(errors="replace")) for text in texts)
    return np.array([text.encode() for text in composed], object)


def _compose(texts: tf.Tensor) -> tf.Tensor:
    """Decompose the `texts`, sort their marks, and join pairs until none is left."""
    # The space keeps a text's first mark from the letter that ends the text before it.
    decoded = tf.strings.unicode_decode(" " + texts, "UTF-8")
    codes, rows = _decompose(decoded.values, row_ids(decoded))
    codes, ranks = _sort_marks(codes)
    any_length = tf.TensorShape([None])
    _, codes, _, rows = tf.while_loop(
        lambda changed, *_: changed,
        lambda _, *state: _join_pairs(*state),
        (True, codes, ranks, rows),
        shape_invariants=(tf.TensorShape([]), any_length, any_length, any_length),
    )
    composed = tf.RaggedTensor.from_value_rowids(codes, rows, decoded.nrows(), validate=False)
    return tf.strings.substr(tf.strings.unicode_encode(composed, "UTF-8"), 1, -1)


def _decompose(codes: tf.Tensor, rows: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Split each letter into its base and marks. Return all code points, and the row of each."""
    parts = tables().parts.find(codes)  # [codes, 4]
    bases = tf.where(parts[:, 0] > 0, parts[:, 0], codes)
    marks = tf.where(parts[:, 1:] > 0, parts[:, 1:], -1)
    parts = tf.concat([bases[:, None], marks], axis=1)
    present = tf.where(parts >= 0)
    return tf.gather_nd(parts, present), tf.gather(rows, present[:, 0])


def _sort_marks(codes: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Sort each letter's marks by rank. Those of one rank keep their order."""
    ranks = tables().ranks.find(codes)
    marks = tf.where(ranks > 0)
    letters = tf.gather_nd(tf.cumsum(tf.cast(ranks == 0, tf.int64)), marks)
    mark_ranks = tf.cast(tf.gather_nd(ranks, marks), tf.int64)
    order = tf.argsort(letters * 256 + mark_ranks, stable=True)  # no rank reaches 256
    sources = tf.gather(marks, order)
    return (
        tf.tensor_scatter_nd_update(codes, marks, tf.gather_nd(codes, sources)),
        tf.tensor_scatter_nd_update(ranks, marks, tf.gather_nd(ranks, sources)),
    )


def _join_pairs(codes: tf.Tensor, ranks: tf.Tensor, rows: tf.Tensor) -> tuple[tf.Tensor, ...]:
    """Join each letter to the first code point after it that it can, and say if any was."""
    is_letter = ranks == 0
    # Each code point's letter is the last one at or before it. It may join the one before's.
    letters = tf.gather(_places(is_letter), tf.cumsum(tf.cast(is_letter, tf.int32)) - 1)
    partners = _before(letters)
    joined = _joined(tf.gather(codes, partners), codes)
    # A mark of the same or a higher rank between the two blocks them.
    is_unblocked = _before(is_letter) | (_before(ranks) < ranks)
    candidates = _places((joined > 0) & is_unblocked)

    # A letter takes only the first of its candidates in one round.
    takers = tf.gather(partners, candidates)
    firsts = _places(takers != _before(takers, start=-1))
    takers = tf.gather(takers, firsts)
    taken = tf.gather(candidates, firsts)

    codes = tf.tensor_scatter_nd_update(codes, takers[:, None], tf.gather(joined, taken))
    codes = tf.tensor_scatter_nd_update(codes, taken[:, None], tf.fill(tf.shape(taken), -1))
    kept = _places(codes >= 0)
    return tf.size(taken) > 0, tf.gather(codes, kept), tf.gather(ranks, kept), tf.gather(rows, kept)


def _places(conditions: tf.Tensor) -> tf.Tensor:
    return tf.squeeze(tf.where(conditions), 1)


def _before(values: tf.Tensor, start: int = 0) -> tf.Tensor:
    """Return, at each place, the value of the place before."""
    return tf.pad(values, [[1, 0]], constant_values=tf.cast(start, values.dtype))[:-1]


def _joined(first: tf.Tensor, second: tf.Tensor) -> tf.Tensor:
    """Return the one code point that stands for both, or 0."""
    listed = tables().pairs.find(tf.cast(first, tf.int64) * CODE_POINTS + tf.cast(second, tf.int64))

    # Korean is not listed. A leading consonant takes a vowel.
    lead = first - LEADS
    vowel = second - VOWELS
    takes_vowel = _within(lead, 0, LEAD_COUNT) & _within(vowel, 0, VOWEL_COUNT)
    with_vowel = SYLLABLES + (lead * VOWEL_COUNT + vowel) * TRAIL_COUNT

    # And a syllable takes a trailing consonant, unless it has one.
    syllable = first - SYLLABLES
    trail = second - TRAILS
    is_syllable = _within(syllable, 0, LEAD_COUNT * VOWEL_COUNT * TRAIL_COUNT)
    takes_trail = is_syllable & (syllable % TRAIL_COUNT == 0) & _within(trail, 1, TRAIL_COUNT)

    return tf.where(takes_vowel, with_vowel, tf.where(takes_trail, first + trail, listed))


def _within(values: tf.Tensor, start: int, end: int) -> tf.Tensor:
    return (values >= start) & (values < end)

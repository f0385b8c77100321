"""Word and character n-grams as numbers, in TensorFlow ops."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import tensorflow as tf

from crepe_kim.runtime.rules import BASE, CHARACTER_ORDERS, LETTER_FACTORS, MODULUS, WORD_ORDERS


class Ngrams(NamedTuple):
    """One entry for each occurrence."""

    keys: tf.Tensor  # even for word n-grams, odd for character n-grams
    rows: tf.Tensor
    first: tf.Tensor  # the first and last of the batch's words that it touches
    last: tf.Tensor


def _sum_of_letters(words: tf.Tensor) -> tf.Tensor:
    letters = tf.strings.unicode_decode(words, "UTF-8")
    places = tf.ragged.range(letters.row_lengths()).values % len(LETTER_FACTORS)
    factors = tf.gather(tf.constant(LETTER_FACTORS, tf.int64), places)
    terms = tf.cast(letters.values, tf.int64) * factors % MODULUS
    return tf.math.unsorted_segment_sum(terms, letters.value_rowids(), letters.nrows()) % MODULUS


WORD_HASHES: dict[str, Callable[[tf.Tensor], tf.Tensor]] = {
    "letters": _sum_of_letters,
    "farmhash": lambda words: tf.strings.to_hash_bucket_fast(words, MODULUS),  # format 1's
}


def find_ngrams(words: tf.RaggedTensor, word_hash: str = "letters") -> Ngrams:
    """The n-grams of all orders together."""
    orders = ngrams_by_order(words, word_hash)
    return Ngrams(*(tf.concat(list(field), 0) for field in zip(*orders, strict=True)))


def ngrams_by_order(words: tf.RaggedTensor, word_hash: str) -> Iterator[Ngrams]:
    """Character n-grams run over the words joined by spaces, with a space at each end."""
    rows = words.value_rowids()
    numbers = tf.range(tf.size(rows, tf.int64))
    hashes = WORD_HASHES[word_hash](words.values)
    yield from _runs(hashes, rows, numbers, numbers, WORD_ORDERS, parity=0)

    # Word by word, since joining a ragged tensor's rows pads them all to the longest.
    is_first = numbers == tf.gather(words.row_starts(), rows)
    spaced = tf.strings.join([tf.where(is_first, " ", ""), words.values, " "])
    codes = tf.strings.unicode_decode(spaced, "UTF-8")
    owners, characters = codes.value_rowids(), tf.cast(codes.values, tf.int64)
    # A run may start on the space after a word, so its second character tells its first word.
    rows = tf.gather(rows, owners)
    yield from _runs(characters, rows, owners[1:], owners, CHARACTER_ORDERS, parity=1)


def _runs(
    items: tf.Tensor,
    rows: tf.Tensor,
    first: tf.Tensor,
    last: tf.Tensor,
    orders: tuple[int, ...],
    parity: int,
) -> Iterator[Ngrams]:
    hashes = items
    for order in range(1, max(orders) + 1):
        if order > 1:
            hashes = (hashes[:-1] * BASE + items[order - 1 :]) % MODULUS
        if order in orders:
            starts = tf.where(rows[: tf.size(hashes)] == rows[order - 1 :])[:, 0]
            yield Ngrams(
                tf.gather(hashes, starts) * 2 + parity,
                tf.gather(rows, starts),
                tf.gather(first, starts),
                tf.gather(last, starts + order - 1),
            )

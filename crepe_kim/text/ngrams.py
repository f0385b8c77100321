"""Word and character n-grams as numbers, in TensorFlow ops."""

from typing import NamedTuple

import tensorflow as tf

WORD_ORDERS = (1, 2)
CHARACTER_ORDERS = (2, 3, 4, 5)
# A polynomial hash that cannot overflow 63 bits. Saved models hold its values: it never changes.
MODULUS = 2**41 - 21
BASE = 2**21 + 17


class Ngrams(NamedTuple):
    """One entry for each occurrence."""

    keys: tf.Tensor  # even for word n-grams, odd for character n-grams
    rows: tf.Tensor
    first: tf.Tensor  # the first and last of the batch's words that it touches
    last: tf.Tensor


def find_ngrams(words: tf.RaggedTensor) -> Ngrams:
    """Character n-grams run over the words joined by spaces, with a space at each end."""
    rows = words.value_rowids()
    numbers = tf.range(tf.size(rows, tf.int64))
    hashes = tf.strings.to_hash_bucket_fast(words.values, MODULUS)
    found = _runs(hashes, rows, numbers, numbers, WORD_ORDERS, parity=0)

    joined = tf.strings.join([" ", tf.strings.reduce_join(words + " ", axis=1)])
    codes = tf.strings.unicode_decode(joined, "UTF-8")
    rows, characters = codes.value_rowids(), tf.cast(codes.values, tf.int64)
    # A run that starts on a space starts with the next word; one that ends there, with the last.
    is_space = tf.cast(characters == ord(" "), tf.int64)
    word_from = tf.cumsum(is_space) - 1 - rows
    found += _runs(characters, rows, word_from, word_from - is_space, CHARACTER_ORDERS, parity=1)
    return Ngrams(*(tf.concat(list(field), 0) for field in zip(*found, strict=True)))


def _runs(
    items: tf.Tensor,
    rows: tf.Tensor,
    first: tf.Tensor,
    last: tf.Tensor,
    orders: tuple[int, ...],
    parity: int,
) -> list[Ngrams]:
    runs, hashes = [], items
    for order in range(1, max(orders) + 1):
        if order > 1:
            hashes = (hashes[:-1] * BASE + items[order - 1 :]) % MODULUS
        if order in orders:
            starts = tf.where(rows[: tf.size(hashes)] == rows[order - 1 :])[:, 0]
            runs.append(
                Ngrams(
                    tf.gather(hashes, starts) * 2 + parity,
                    tf.gather(rows, starts),
                    tf.gather(first, starts),
                    tf.gather(last, starts + order - 1),
                )
            )
    return runs

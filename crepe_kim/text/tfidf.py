"""TF-IDF over word and character n-grams, in TensorFlow ops."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Self

import numpy as np
import scipy.sparse
import tensorflow as tf

from crepe_kim.text.ngrams import MODULUS, Ngrams, find_ngrams
from crepe_kim.text.strings import in_chunks, to_utf8, trace
from crepe_kim.text.tokenizers import Tokenizer

CHARACTERS_AT_ONCE = 200_000


class TfidfEncoder:
    """1 + log(count), times idf. The word and the character n-grams each have length one."""

    def __init__(self, tokenizer: Tokenizer, keys: np.ndarray, idf: np.ndarray) -> None:
        self.tokenizer = tokenizer
        self.keys = keys
        self.idf = idf
        self.table = tf.lookup.StaticHashTable(
            tf.lookup.KeyValueTensorInitializer(keys, np.arange(len(keys))),
            default_value=-1,
            experimental_is_anonymous=True,
        )

    @classmethod
    def fit(cls, texts: Sequence[str], tokenizer: Tokenizer, max_features: int) -> Self:
        """Keeps the n-grams that occur in the most texts."""

        @trace
        def count(chunk: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            found = find_ngrams(tokenizer(chunk))
            pairs, _ = tf.unique(found.rows * (2 * MODULUS) + found.keys)
            keys, _, counts = tf.unique_with_counts(pairs % (2 * MODULUS))
            return keys, counts

        counted = [count(chunk) for chunk in _tensors(texts)]
        seen, counts = (np.concatenate(column) for column in zip(*counted, strict=True))
        keys, position = np.unique(seen, return_inverse=True)
        texts_with = np.bincount(position, counts)
        # Among equally rare n-grams, words go before characters.
        kept = np.sort(np.lexsort([keys % 2, -texts_with])[:max_features])
        idf = 1 + np.log((1 + len(texts)) / (1 + texts_with[kept]))
        return cls(tokenizer, keys[kept], idf.astype(np.float32))

    def __call__(self, texts: tf.Tensor) -> tf.SparseTensor:
        """[batch] strings -> [batch, features], its entries in no particular order."""
        found = find_ngrams(self.tokenizer(texts))
        return self.weigh(found, tf.size(texts, tf.int64))

    def weigh(self, found: Ngrams, batch: tf.Tensor | int) -> tf.SparseTensor:
        size = len(self.keys)
        features = self.table.lookup(found.keys)
        cells, _, counts = tf.unique_with_counts((found.rows * size + features)[features >= 0])
        rows, features = cells // size, cells % size
        values = (1 + tf.math.log(tf.cast(counts, tf.float32))) * tf.gather(self.idf, features)
        groups = rows * 2 + tf.gather(self.keys % 2, features)
        squares = tf.math.unsorted_segment_sum(tf.square(values), groups, 2 * batch)
        values *= tf.gather(tf.math.rsqrt(squares), groups)
        return tf.SparseTensor(tf.stack([rows, features], axis=1), values, [batch, size])

    @cached_property
    def _traced(self) -> Callable[[tf.Tensor], tf.SparseTensor]:
        return trace(self.__call__)

    def matrix(self, texts: Sequence[str]) -> scipy.sparse.csr_matrix:
        blocks = []
        for block in map(self._traced, _tensors(texts)):
            entries = block.values.numpy(), tuple(block.indices.numpy().T.astype(np.int32))
            blocks.append(scipy.sparse.csr_matrix(entries, tuple(block.dense_shape.numpy())))
        return scipy.sparse.vstack(blocks, format="csr")


def _tensors(texts: Sequence[str]) -> Iterator[tf.Tensor]:
    return (tf.constant(to_utf8(chunk)) for chunk in in_chunks(texts, CHARACTERS_AT_ONCE))

"""TF-IDF over word and character n-grams, in TensorFlow ops."""

import copy
import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import scipy.sparse
import tensorflow as tf

from crepe_kim.errors import require_choice
from crepe_kim.runtime.ngrams import ngram_keys
from crepe_kim.runtime.tokens import Batch
from crepe_kim.text.ngrams import WORD_HASHES, Ngrams, find_ngrams, ngrams_by_order
from crepe_kim.text.strings import in_chunks, lookup_table, to_utf8, trace
from crepe_kim.text.tokenizers import Tokenizer

CHARACTERS_AT_ONCE = 200_000


class Counts(NamedTuple):
    """The n-grams of a chunk of texts."""

    keys: np.ndarray  # each once
    texts_with: np.ndarray  # [keys]
    occurrences: scipy.sparse.csr_matrix  # [texts, keys]


class TfidfEncoder:
    """1 + log(count), times idf. The word and the character n-grams each have length one."""

    def __init__(
        self, tokenizer: Tokenizer, keys: np.ndarray, idf: np.ndarray, word_hash: str = "letters"
    ) -> None:
        require_choice("word_hash", word_hash, WORD_HASHES)
        self.tokenizer = tokenizer
        self.keys = keys
        self.idf = idf
        self.word_hash = word_hash
        self.table = lookup_table(keys, 0, tf.int64, named=False)

    @classmethod
    def fit(cls, texts: Sequence[str], tokenizer: Tokenizer, max_features: int) -> Self:
        """Keeps the n-grams that occur in the most texts."""
        return cls(tokenizer, *_commonest(_count(texts, tokenizer), len(texts), max_features))

    @classmethod
    def fit_transform(
        cls, texts: Sequence[str], tokenizer: Tokenizer, max_features: int
    ) -> tuple[Self, scipy.sparse.csr_matrix]:
        """What `fit` and then `matrix` give, from one pass over the texts."""
        chunks = list(_count(texts, tokenizer))
        encoder = cls(tokenizer, *_commonest(chunks, len(texts), max_features))
        blocks = []
        while chunks:  # each is freed as its block is made
            keys, _, occurrences = chunks.pop(0)
            cells = occurrences.tocoo()
            features = encoder.table.lookup(tf.constant(keys)).numpy()[cells.col]
            known = features >= 0
            entries = cells.row[known].astype(np.int64), features[known], cells.data[known]
            blocks.append(_to_scipy(encoder._weigh(*entries, batch=cells.shape[0])))
        return encoder, scipy.sparse.vstack(blocks, format="csr")

    def __call__(self, texts: tf.Tensor) -> tf.SparseTensor:
        """[batch] strings -> [batch, features], its entries in no particular order."""
        # Order by order, so that a long text's occurrences are never all held at once.
        orders = map(self._tally, ngrams_by_order(self.tokenizer(texts), self.word_hash))
        entries = (tf.concat(list(field), 0) for field in zip(*orders, strict=True))
        return self._weigh(*entries, batch=tf.size(texts, tf.int64))

    def find(self, tokens: tf.RaggedTensor) -> Ngrams:
        """Every occurrence of an n-gram, known or not, with the keys that `table` holds."""
        return find_ngrams(tokens, self.word_hash)

    def weigh(self, found: Ngrams, batch: tf.Tensor | int) -> tf.SparseTensor:
        return self._weigh(*self._tally(found), batch=batch)

    def _tally(self, found: Ngrams) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        size, features = len(self.keys), self.table.lookup(found.keys)
        cells, _, counts = tf.unique_with_counts((found.rows * size + features)[features >= 0])
        return cells // size, cells % size, counts

    def _weigh(
        self, rows: tf.Tensor, features: tf.Tensor, counts: tf.Tensor, *, batch: tf.Tensor | int
    ) -> tf.SparseTensor:
        values = (1 + tf.math.log(tf.cast(counts, tf.float32))) * tf.gather(self.idf, features)
        groups = rows * 2 + tf.cast(tf.gather(self.keys % 2 == 1, features), tf.int64)
        squares = tf.math.unsorted_segment_sum(tf.square(values), groups, 2 * batch)
        values *= tf.gather(tf.math.rsqrt(squares), groups)
        return tf.SparseTensor(tf.stack([rows, features], axis=1), values, [batch, len(self.keys)])

    @cached_property
    def _traced(self) -> Callable[[tf.Tensor], tf.SparseTensor]:
        return trace(self.__call__)

    def matrix(self, texts: Sequence[str]) -> scipy.sparse.csr_matrix:
        blocks = [_to_scipy(self._traced(chunk)) for chunk in _tensors(texts)]
        return scipy.sparse.vstack(blocks, format="csr")

    @property
    def tables(self) -> list[tf.lookup.StaticHashTable]:
        """What an export must track."""
        return [self.table]

    def for_export(self) -> Self:
        """A copy whose tables also work when an export is loaded in a session."""
        exported = copy.copy(self)
        vars(exported).pop("_traced", None)
        exported.table = lookup_table(self.keys, 0, tf.int64, named=True)
        return exported

    def to_arrays(self) -> dict[str, np.ndarray]:
        """This encoder's share of `ngrams.npz`."""
        return {
            "tokenizer": np.array(json.dumps(asdict(self.tokenizer))),
            "keys": self.keys,
            "idf": self.idf,
            "word_hash": np.array(self.word_hash),
        }

    @classmethod
    def from_arrays(cls, saved: Mapping[str, np.ndarray]) -> Self:
        tokenizer = Tokenizer(**json.loads(str(saved["tokenizer"])))
        return cls(tokenizer, saved["keys"], saved["idf"], str(saved.get("word_hash", "farmhash")))


def _count(texts: Sequence[str], tokenizer: Tokenizer) -> Iterator[Counts]:
    """In NumPy, whose sort takes a fraction of the memory of TensorFlow's hash tables."""
    for chunk in in_chunks(texts, CHARACTERS_AT_ONCE):
        orders = ngram_keys(Batch(list(chunk)).spaced(tokenizer))
        tallies = [
            np.unique((keys * len(chunk) + rows)[keys >= 0], return_counts=True)
            for keys, rows in orders
        ]
        cells, counts = (np.concatenate(field) for field in zip(*tallies, strict=True))
        keys, rows = np.divmod(cells, len(chunk))
        keys, columns, texts_with = np.unique(keys, return_inverse=True, return_counts=True)
        entries, shape = (counts.astype(np.int32), (rows, columns)), (len(chunk), len(keys))
        yield Counts(keys, texts_with.astype(np.int32), scipy.sparse.csr_matrix(entries, shape))


def _commonest(chunks: Iterable[Counts], texts: int, most: int) -> tuple[np.ndarray, np.ndarray]:
    """The keys in order, and their idf."""
    counted = [(chunk.keys, chunk.texts_with) for chunk in chunks]
    seen, counts = (np.concatenate(column) for column in zip(*counted, strict=True))
    keys, position = np.unique(seen, return_inverse=True)
    texts_with = np.bincount(position, counts)
    # Among equally rare n-grams, words go before characters.
    kept = np.sort(np.lexsort([keys % 2, -texts_with])[:most])
    return keys[kept], (1 + np.log((1 + texts) / (1 + texts_with[kept]))).astype(np.float32)


def _to_scipy(block: tf.SparseTensor) -> scipy.sparse.csr_matrix:
    entries = block.values.numpy(), tuple(block.indices.numpy().T.astype(np.int32))
    return scipy.sparse.csr_matrix(entries, tuple(block.dense_shape.numpy()))


def _tensors(texts: Sequence[str]) -> Iterator[tf.Tensor]:
    return (tf.constant(to_utf8(chunk)) for chunk in in_chunks(texts, CHARACTERS_AT_ONCE))

"""Words to ids."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict
from typing import Any, Literal, Self

import tensorflow as tf

from crepe_kim.errors import InputError, require_choice
from crepe_kim.text.tokenizers import Tokenizer

UnknownWords = Literal["drop", "vector"]


class WordEncoder:
    """Id 0 is the pad. If unknown words have a vector it is id 1. The vocabulary follows."""

    def __init__(
        self,
        vocabulary: Sequence[str],
        tokenizer: Tokenizer | None = None,
        *,
        unknown_words: UnknownWords = "drop",
        max_length: int | None = None,
    ) -> None:
        require_choice("unknown_words", unknown_words, ("drop", "vector"))
        if isinstance(vocabulary, str):
            raise InputError(f"vocabulary cannot be {vocabulary!r:.60}; give a list of words.")
        if not len(vocabulary):
            raise InputError("The vocabulary is empty; check the texts, tokenizer and min_count.")
        self.vocabulary = list(dict.fromkeys(vocabulary))
        self.tokenizer = tokenizer or Tokenizer()
        self.unknown_words = unknown_words
        self.max_length = max_length
        self.first_known_id = 2 if unknown_words == "vector" else 1
        self.num_ids = self.first_known_id + len(self.vocabulary)
        ids = tf.range(self.first_known_id, self.num_ids)
        self.table = tf.lookup.StaticHashTable(
            tf.lookup.KeyValueTensorInitializer(tf.constant(self.vocabulary), ids),
            default_value=self.first_known_id - 1,
            experimental_is_anonymous=True,  # freed with this object
        )

    def ids(self, texts: tf.Tensor | Iterable[str]) -> tf.Tensor:
        """[batch] strings -> [batch, longest] ids, padded on the right."""
        words = self.tokenizer(texts)
        ids, rows = self.table.lookup(words.values), words.value_rowids()
        kept = tf.where(ids > 0)[:, 0]
        ids = tf.RaggedTensor.from_value_rowids(
            tf.gather(ids, kept), tf.gather(rows, kept), words.nrows(), validate=False
        )
        longest = tf.maximum(tf.reduce_max(ids.row_lengths()), 1)
        if self.max_length is not None:
            longest = tf.minimum(longest, self.max_length)
        return tf.ensure_shape(ids.to_tensor(shape=tf.stack([ids.nrows(), longest])), [None, None])

    def __call__(self, texts: tf.Tensor | Iterable[str]) -> tf.Tensor:
        """The input of `build_kim_cnn`'s model."""
        return self.ids(texts)

    def get_config(self) -> dict[str, Any]:
        return {
            "tokenizer": asdict(self.tokenizer),
            "unknown_words": self.unknown_words,
            "max_length": self.max_length,
            "vocabulary": self.vocabulary,
        }

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        return cls(**{**config, "tokenizer": Tokenizer(**config["tokenizer"])})

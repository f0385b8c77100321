"""Words to ids."""

import copy
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any, Literal, Self

import tensorflow as tf

from crepe_kim.errors import InputError, require_choice
from crepe_kim.runtime.rules import Step
from crepe_kim.runtime.texts import Texts
from crepe_kim.text.strings import lookup_table
from crepe_kim.text.tokenizers import Tokenizer

UnknownWords = Literal["drop", "vector"]


class WordEncoder:
    """Turns texts into word ids, the input of `build_kim_cnn`'s model.

    Id 0 is the pad. If unknown words have a vector it is id 1. The vocabulary follows.

    Args:
        vocabulary: The words that get an id.
        tokenizer: What splits the texts. By default, `Tokenizer()`.
        unknown_words: Whether to `drop` any other word, or give all of them one `vector`.
        max_length: The most ids to keep, from a text's start.

    >>> WordEncoder(["a", "film"])(["A dull film", "film"]).numpy().tolist()
    [[1, 2], [2, 0]]
    """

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
            raise InputError(
                "The vocabulary is empty; check the texts, tokenizer, min_count and min_groups."
            )
        self.tokenizer = tokenizer or Tokenizer()
        self.vocabulary = list(dict.fromkeys(map(self.tokenizer.spelling, vocabulary)))
        self.unknown_words = unknown_words
        self.max_length = max_length
        self.first_known_id = 2 if unknown_words == "vector" else 1
        self.num_ids = self.first_known_id + len(self.vocabulary)
        self.table = self._new_table(named=False)

    def _new_table(self, *, named: bool) -> tf.lookup.StaticHashTable:
        words = tf.constant(self.vocabulary)
        return lookup_table(words, self.first_known_id, tf.int32, named=named)

    def ragged_ids(self, texts: tf.Tensor | Texts) -> tf.RaggedTensor:
        """Encode some texts without padding.

        Args:
            texts: A list or a tensor of strings.

        Returns:
            The ids, [batch, (words)], cut at `max_length`.
        """
        words = self.tokenizer(texts)
        found, rows = self.table.lookup(words.values), words.value_rowids()
        kept = tf.where(found > 0)[:, 0]
        ids = tf.RaggedTensor.from_value_rowids(
            tf.gather(found, kept), tf.gather(rows, kept), words.nrows(), validate=False
        )
        if self.max_length is None:
            return ids
        lengths = tf.minimum(ids.row_lengths(), self.max_length)
        places = tf.ragged.range(ids.row_starts(), ids.row_starts() + lengths)
        return places.with_values(tf.gather(ids.values, places.values))

    def ids(self, texts: tf.Tensor | Texts) -> tf.Tensor:
        """Encode some texts.

        Args:
            texts: A list or a tensor of strings.

        Returns:
            The ids, [batch, longest], padded on the right.
        """
        ids = self.ragged_ids(texts)
        longest = tf.maximum(tf.reduce_max(ids.row_lengths()), 1)
        return tf.ensure_shape(ids.to_tensor(shape=tf.stack([ids.nrows(), longest])), [None, None])

    def __call__(self, texts: tf.Tensor | Texts) -> tf.Tensor:
        """The same as `ids`."""
        return self.ids(texts)

    def steps(self) -> list[Step]:
        """What is done to a text before it is split at spaces, as JSON holds it."""
        return self.tokenizer.steps()

    @property
    def tables(self) -> list[tf.lookup.StaticHashTable]:
        """What an export must track."""
        return [self.table]

    def for_export(self) -> Self:
        """A copy whose tables also work when an export is loaded in a session."""
        exported = copy.copy(self)
        exported.table = self._new_table(named=True)
        return exported

    def get_config(self) -> dict[str, Any]:
        """The arguments that made this encoder, as JSON holds them."""
        return {
            "tokenizer": asdict(self.tokenizer),
            "unknown_words": self.unknown_words,
            "max_length": self.max_length,
            "vocabulary": self.vocabulary,
        }

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        """Return the encoder whose `get_config` gave `config`."""
        return cls(**{**config, "tokenizer": Tokenizer(**config["tokenizer"])})

"""Strings to words, and words to ids, in TensorFlow ops. The rules are in `runtime/rules.py`."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any, Literal, Self

import tensorflow as tf

from crepe_kim.errors import InputError, require_choice
from crepe_kim.runtime.rules import WordRules
from crepe_kim.runtime.steps import ABOUT_STEPS
from crepe_kim.runtime.texts import Texts
from crepe_kim.text.ragged import row_ids
from crepe_kim.text.strings import lookup_table, run_steps

UnknownWords = Literal["drop", "vector"]


class Tokenizer(WordRules):
    """Splits texts into words.

    Args:
        name: `unicode` reads every script. `normalized` does too, and also composes accents and
            drops soft hyphens and other invisible characters. `masked` also turns e-mail addresses
            and long numbers into `_email_` and `_number_`, and reads alike a character's widths,
            and İ, I, ı and i. `kim` and `sst` are the two cleaners of Kim's paper, which keep only
            ASCII.
        lowercase: Whether to lower the case.
        replace_urls: Whether each URL becomes the word `_url_`.
        strip_punctuation: Whether punctuation is dropped.
        steps: What is done to a text before it is split at spaces, as a saved model holds it. By
            default, the steps that the other arguments stand for.

    >>> Tokenizer()(["Isn't it GOOD?"]).to_list()
    [[b'is', b"n't", b'it', b'good', b'?']]
    """

    def __call__(self, texts: tf.Tensor | Texts) -> tf.RaggedTensor:
        """Split some texts.

        Args:
            texts: A list or a tensor of strings.

        Returns:
            Their words as UTF-8, [batch, (words)].
        """
        return tf.strings.split(run_steps(texts, self.steps))


class WordEncoder:
    """Turns texts into word ids, the input of `build_kim_cnn`'s model.

    Id 0 is the pad. If unknown words have a vector it is id 1. The vocabulary follows.

    Args:
        vocabulary: The words that get an id.
        tokenizer: What splits the texts. By default, `Tokenizer()`.
        unknown_words: Whether to `drop` any other word, or give all of them one `vector`.
        max_length: The most ids to keep, from a text's start.
        min_length: The fewest ids to give, which padding makes up.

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
        min_length: int = 1,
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
        self.min_length = min_length
        self.max_length = max_length
        self.first_known_id = 2 if unknown_words == "vector" else 1
        self.num_ids = self.first_known_id + len(self.vocabulary)
        self.table = lookup_table(tf.constant(self.vocabulary), self.first_known_id, tf.int32)

    def ragged_ids(self, texts: tf.Tensor | Texts) -> tf.RaggedTensor:
        """Encode some texts without padding.

        Args:
            texts: A list or a tensor of strings.

        Returns:
            The ids, [batch, (words)], cut at `max_length`.
        """
        words = self.tokenizer(texts)
        word_ids = self.table.lookup(words.values)  # 0 for a word that is dropped
        kept = tf.where(word_ids > 0)[:, 0]
        rows = tf.gather(row_ids(words), kept)
        ids = tf.RaggedTensor.from_value_rowids(
            tf.gather(word_ids, kept), rows, words.nrows(), validate=False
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
        longest = tf.maximum(tf.reduce_max(ids.row_lengths()), self.min_length)
        padded = ids.to_tensor(shape=tf.stack([ids.nrows(), longest]))
        return tf.ensure_shape(padded, [None, None])

    __call__ = ids

    def frames(self, ids: tf.Tensor) -> tf.Tensor:
        """Return the `ids` themselves, which a network of words reads as they are."""
        return ids

    def for_clients(self) -> tuple[dict[str, int], dict[str, Any]]:
        """Return each token's id, and the rules that another program must follow."""
        ids = {word: number for number, word in enumerate(self.vocabulary, self.first_known_id)}
        rules = {
            "steps": self.tokenizer.steps,
            "tokens": "words",
            "unknown_id": 1 if self.unknown_words == "vector" else None,
            "min_length": self.min_length,
            "max_length": self.max_length,
            "about": (
                f"{ABOUT_STEPS} Split at spaces. A word that the vocabulary lacks gets unknown_id, "
                "or is dropped if that is null. Keep the first max_length ids. Pad with 0 on the "
                "right, to min_length."
            ),
        }
        return ids, rules

    def get_config(self) -> dict[str, Any]:
        """Return the arguments that made this encoder, as JSON holds them."""
        return {
            "tokenizer": asdict(self.tokenizer),
            "unknown_words": self.unknown_words,
            "min_length": self.min_length,
            "max_length": self.max_length,
            "vocabulary": self.vocabulary,
        }

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        """Return the encoder whose `get_config` gave `config`."""
        return cls(**{**config, "tokenizer": Tokenizer(**config["tokenizer"])})

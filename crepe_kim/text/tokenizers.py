"""Strings to words, in TensorFlow ops. The rules are in `runtime/rules.py`."""

import tensorflow as tf

from crepe_kim.runtime.rules import TokenizerName, WordRules
from crepe_kim.runtime.texts import Texts
from crepe_kim.text.strings import run_steps

__all__ = ["Tokenizer", "TokenizerName"]


class Tokenizer(WordRules):
    """Splits texts into words.

    Args:
        name: `unicode` reads every script. `normalized` does too, and also composes accents and
            drops soft hyphens and other invisible characters. `masked` also turns e-mail addresses
            and long numbers into `_email_` and `_number_`. `kim` and `sst` are the two cleaners
            of Kim's paper, which keep only ASCII.
        lowercase: Whether to lower the case.
        replace_urls: Whether each URL becomes the word `_url_`.
        strip_punctuation: Whether punctuation is dropped.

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
        return tf.strings.split(run_steps(texts, self.steps()))

    @property
    def replacements(self) -> list[tuple[str, str]]:
        """The patterns among the `steps`, each with what replaces it."""
        return [(step["pattern"], step["with"]) for step in self.steps() if "pattern" in step]

    @property
    def lowers_first(self) -> bool:
        """Whether the case is lowered before the text is split."""
        return self.lowercase and self.name not in ("kim", "sst")

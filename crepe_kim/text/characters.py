"""Characters to ids and one-hot frames, as in Zhang, Zhao and LeCun (2015)."""

import string
from collections.abc import Iterable
from typing import Any, Self

import numpy as np
import tensorflow as tf

from crepe_kim.errors import InputError
from crepe_kim.text.strings import normalize

ALPHABET = string.ascii_lowercase + string.digits + string.punctuation
CASED_ALPHABET = ALPHABET + string.ascii_uppercase


class CharacterEncoder:
    """Keeps a text's last characters, reversed. Id 0 is a space, an unknown or the pad."""

    first_known_id = 1

    def __init__(
        self, alphabet: str | None = None, *, frame_length: int = 1014, lowercase: bool = True
    ) -> None:
        if alphabet is None:
            alphabet = ALPHABET if lowercase else CASED_ALPHABET
        if not alphabet or len(set(alphabet)) < len(alphabet):
            raise InputError(f"alphabet cannot be {alphabet!r}; list each character once.")
        if lowercase and alphabet != alphabet.lower():
            raise InputError("The alphabet has capitals; remove them, or set lowercase=False.")
        self.alphabet = alphabet
        self.frame_length = frame_length
        self.lowercase = lowercase
        code_points = [ord(character) for character in alphabet]
        self._id_of_code_point = np.zeros(max(code_points) + 2, np.int32)  # last: all beyond
        self._id_of_code_point[code_points] = np.arange(1, len(alphabet) + 1)

    def ids(self, texts: tf.Tensor | Iterable[str]) -> tf.Tensor:
        """[batch] strings -> [batch, frame_length] ids."""
        codes = tf.strings.unicode_decode(normalize(texts, lowercase=self.lowercase), "UTF-8")
        last = codes.row_limits() - 1
        kept = tf.minimum(codes.row_lengths(), self.frame_length)
        backwards = tf.ragged.range(last, last - kept, -1)
        known = tf.minimum(
            tf.gather(codes.values, backwards.values), len(self._id_of_code_point) - 1
        )
        ids = backwards.with_values(tf.gather(self._id_of_code_point, known))
        return ids.to_tensor(shape=[None, self.frame_length])

    def frames(self, ids: tf.Tensor) -> tf.Tensor:
        """[batch, frame_length] ids -> [batch, frame_length, alphabet]; id 0 is a zero column."""
        # Slicing, because ONNX reads the -1 of one_hot(ids - 1) as the last letter.
        return tf.one_hot(ids, len(self.alphabet) + 1)[..., 1:]

    def __call__(self, texts: tf.Tensor | Iterable[str]) -> tf.Tensor:
        """The input of `build_crepe`'s model."""
        return self.frames(self.ids(texts))

    def get_config(self) -> dict[str, Any]:
        return {
            "alphabet": self.alphabet,
            "frame_length": self.frame_length,
            "lowercase": self.lowercase,
        }

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        return cls(**config)

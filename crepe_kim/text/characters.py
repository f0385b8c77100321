"""What Crepe reads: one-hot frames, as in Zhang, Zhao and LeCun (2015), or bytes."""

import string
import unicodedata
from dataclasses import KW_ONLY, asdict, dataclass, field
from typing import Any, Self

import tensorflow as tf

from crepe_kim.errors import InputError
from crepe_kim.runtime.rules import alphabet_ids, byte_steps, character_steps
from crepe_kim.runtime.steps import ABOUT_STEPS, Step
from crepe_kim.runtime.texts import Texts
from crepe_kim.text.strings import run_steps

ALPHABET = string.ascii_lowercase + string.digits + string.punctuation
CASED_ALPHABET = ALPHABET + string.ascii_uppercase


class CharacterEncoder:
    """Turns texts into one-hot frames, the input of `build_crepe`'s model.

    It keeps a text's last characters, reversed. Id 0 is a space, an unknown character or the pad.

    Args:
        alphabet: The characters that get an id. By default, ASCII's letters, digits and marks.
        frame_length: How many characters to keep.
        lowercase: Whether to lower the case.
        normalized: Whether to compose accents, and drop soft hyphens and other invisible
            characters.
        masked: Whether e-mail addresses and long numbers become `_email_` and `_number_`, and
            a character's widths are read alike, as are İ, I, ı and i.
        steps: What is done to a text before it is read, as a saved model holds it. By default, the
            steps that the other arguments stand for.

    >>> CharacterEncoder("abc", frame_length=5).ids(["Ab c"]).numpy().tolist()
    [[3, 0, 2, 1, 0]]
    """

    first_known_id = 1

    def __init__(
        self,
        alphabet: str | None = None,
        *,
        frame_length: int = 1014,
        lowercase: bool = True,
        normalized: bool = False,
        masked: bool = False,
        steps: list[Step] | None = None,
    ) -> None:
        if alphabet is None:
            alphabet = ALPHABET if lowercase else CASED_ALPHABET
        if normalized and len(set(alphabet)) < len(alphabet):  # as when its accents are decomposed
            alphabet = unicodedata.normalize("NFC", alphabet)
        _check_alphabet(alphabet, lowercase=lowercase)
        self.alphabet = alphabet
        self.frame_length = frame_length
        self.lowercase = lowercase
        self.normalized = normalized
        self.masked = masked
        options = {"lowercase": lowercase, "normalized": normalized, "masked": masked}
        self.steps = character_steps(options | {"steps": steps})
        self._id_of_code_point = alphabet_ids(alphabet, self.steps)

    @property
    def min_length(self) -> int:
        """The length that every text's ids are padded to."""
        return self.frame_length

    def ragged_ids(self, texts: tf.Tensor | Texts) -> tf.RaggedTensor:
        """Return the ids of the `texts` without padding, [batch, (characters)]."""
        codes = tf.strings.unicode_decode(run_steps(texts, self.steps), "UTF-8")
        last = codes.row_limits() - 1
        kept = tf.minimum(codes.row_lengths(), self.frame_length)
        backwards = tf.ragged.range(last, last - kept, -1)
        read = tf.gather(codes.values, backwards.values)
        entries = tf.minimum(read, len(self._id_of_code_point) - 1)
        return backwards.with_values(tf.gather(self._id_of_code_point, entries))

    def ids(self, texts: tf.Tensor | Texts) -> tf.Tensor:
        """Encode some texts as ids.

        Args:
            texts: A list or a tensor of strings.

        Returns:
            The ids, [batch, frame_length].
        """
        return self.ragged_ids(texts).to_tensor(shape=[None, self.frame_length])

    def frames(self, ids: tf.Tensor) -> tf.Tensor:
        """Spread ids into one-hot columns.

        Args:
            ids: What `ids` returned.

        Returns:
            The frames, [batch, frame_length, alphabet]. Id 0 is a column of zeros.
        """
        # Slicing, because ONNX reads the -1 of one_hot(ids - 1) as the last letter.
        return tf.one_hot(ids, len(self.alphabet) + 1)[..., 1:]

    def __call__(self, texts: tf.Tensor | Texts) -> tf.Tensor:
        """Return the `frames` of the texts' `ids`."""
        return self.frames(self.ids(texts))

    def for_clients(self) -> tuple[dict[str, int], dict[str, Any]]:
        """Return each token's id, and the rules that another program must follow."""
        ids = {letter: number for number, letter in enumerate(self.alphabet, 1)}
        for code in self._id_of_code_point.nonzero()[0]:  # and the forms that the steps give them
            ids[chr(code)] = int(self._id_of_code_point[code])
        rules = {
            "steps": self.steps,
            "tokens": "characters",
            "unknown_id": 0,
            "max_length": self.frame_length,
            "about": (
                f"{ABOUT_STEPS} Reverse the text's code points. One that the vocabulary "
                "lacks gets unknown_id. Keep the first max_length ids. Pad with 0 to max_length."
            ),
        }
        return ids, rules

    def get_config(self) -> dict[str, Any]:
        """Return the arguments that made this encoder, as JSON holds them."""
        return {
            "alphabet": self.alphabet,
            "frame_length": self.frame_length,
            "lowercase": self.lowercase,
            "normalized": self.normalized,
            "masked": self.masked,
            "steps": self.steps,
        }

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        """Return the encoder whose `get_config` gave `config`."""
        return cls(**config)


@dataclass
class ByteEncoder:
    """Turns texts of any script into ids, the input of `build_residual_crepe`'s model.

    An id is a UTF-8 byte plus one, and 0 is the pad.

    Args:
        alphabet: If given, every other character is read as a space.
        frame_length: How many of a text's last characters to keep.
        The others: As for `CharacterEncoder`.

    >>> ByteEncoder()(["Aé", "b"]).numpy().tolist()
    [[98, 196, 170], [99, 0, 0]]
    """

    alphabet: str | None = None
    _: KW_ONLY
    frame_length: int = 1014
    lowercase: bool = True
    normalized: bool = False
    masked: bool = False
    steps: list[Step] = field(default=None, repr=False)  # type: ignore[arg-type]

    first_known_id = ord(" ") + 2  # spaces and control characters alone say nothing
    min_length = 1

    def __post_init__(self) -> None:
        if self.alphabet is not None:
            if self.normalized:
                self.alphabet = unicodedata.normalize("NFC", self.alphabet)
            _check_alphabet(self.alphabet, lowercase=self.lowercase)
        self.steps = byte_steps(self.get_config())

    def ragged_ids(self, texts: tf.Tensor | Texts) -> tf.RaggedTensor:
        """Return the ids of the `texts` without padding, [batch, (bytes)]."""
        texts = run_steps(texts, self.steps)
        lengths = tf.strings.length(texts, "UTF8_CHAR")
        kept = tf.minimum(lengths, self.frame_length)
        texts = tf.strings.substr(texts, lengths - kept, kept, unit="UTF8_CHAR")
        codes = tf.cast(tf.io.decode_raw(tf.strings.reduce_join(texts), tf.uint8), tf.int32)
        sizes = tf.cast(tf.strings.length(texts), tf.int64)
        # Only broken UTF-8 has the byte 255.
        return tf.RaggedTensor.from_row_lengths(tf.minimum(codes + 1, 255), sizes, validate=False)

    def frames(self, ids: tf.Tensor) -> tf.Tensor:
        """Return the model's input for some padded `ids`, which is those ids."""
        return ids

    def __call__(self, texts: tf.Tensor | Texts) -> tf.Tensor:
        """Return the ids of the `texts`, [batch, longest]."""
        ids = self.ragged_ids(texts).to_tensor()
        missing = tf.maximum(self.min_length - tf.shape(ids)[1], 0)
        return tf.pad(ids, [[0, 0], [0, missing]])

    ids = __call__

    def for_clients(self) -> tuple[dict[str, int], dict[str, Any]]:
        """Return each byte's id, and the rules that another program must follow."""
        ids = {f"{byte:02x}": max(byte, 1) + 1 for byte in range(255)}  # NUL is read as 01
        rules = {
            "steps": self.steps,
            "tokens": "bytes",
            "min_length": self.min_length,
            "max_length": self.frame_length,
            "about": (
                f"{ABOUT_STEPS} Keep the last max_length code points, and encode them "
                "as UTF-8. Look up each byte in hex. Pad with 0 on the right, to min_length."
            ),
        }
        return ids, rules

    def get_config(self) -> dict[str, Any]:
        """Return the arguments that made this encoder, as JSON holds them."""
        return asdict(self)

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        """Return the encoder whose `get_config` gave `config`."""
        return cls(**config)


def _check_alphabet(alphabet: str, *, lowercase: bool) -> None:
    if not alphabet or len(set(alphabet)) < len(alphabet):
        raise InputError(f"alphabet cannot be {alphabet!r}; list each character once.")
    if lowercase and alphabet != alphabet.lower():
        raise InputError("The alphabet has capitals; remove them, or set lowercase=False.")

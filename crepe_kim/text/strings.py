"""Python's strings to TensorFlow's, and the steps that both encoders share."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from crepe_kim.runtime.texts import as_texts

STRINGS = tf.TensorSpec([None], tf.string, name="text")
LONE_SURROGATE = re.compile("[\ud800-\udfff]")


def to_utf8(texts: Iterable[str]) -> np.ndarray:
    """Bytes that TensorFlow accepts: a lone surrogate, which would crash it, becomes U+FFFD."""
    valid = (text if text.isascii() else LONE_SURROGATE.sub("\ufffd", text) for text in texts)
    return np.array([text.encode() for text in valid], dtype=object)


def in_chunks(texts: Sequence[str], characters: int) -> Iterator[Sequence[str]]:
    start = size = 0
    for end, text in enumerate(texts, 1):
        size += len(text) + 1
        if size >= characters or end == len(texts):
            yield texts[start:end]
            start, size = end, 0


def trace(function: Callable[[tf.Tensor], Any]) -> Callable[[tf.Tensor], Any]:
    """One graph for any batch of strings. Unlike a bare tf.function, it logs no warnings."""
    return tf.function(function, autograph=False).get_concrete_function(STRINGS)


def normalize(texts: tf.Tensor | Iterable[str], *, lowercase: bool) -> tf.Tensor:
    """A tensor of strings in the wanted case."""
    if not tf.is_tensor(texts):
        texts = tf.constant(to_utf8(as_texts(texts)), tf.string)
    # tf.strings.lower would cut the text at a NUL, so another control character stands in.
    texts = tf.strings.regex_replace(texts, r"\x00", "\x01")
    return tf.strings.lower(texts, encoding="utf-8") if lowercase else texts

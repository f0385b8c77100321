"""Python's strings to TensorFlow's, and the steps that both encoders share."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import tensorflow as tf

from crepe_kim.runtime.steps import COMPOSE, LOWERCASE, Step
from crepe_kim.runtime.texts import Texts, as_texts
from crepe_kim.text.composition import PYTHON_AT_HAND, SortedMap, compose
from crepe_kim.wording import valid_unicode

STRINGS = tf.TensorSpec([None], tf.string, name="text")
# Beyond ASCII, these are all the capitals that ICU lowers differently in some locale: the first
# in Turkish and Azerbaijani, and the others in Lithuanian.
LOCAL_CAPITALS = "İÌÍĨĮ"


def to_utf8(texts: Iterable[str]) -> np.ndarray:
    """Encode `texts` for TensorFlow. A lone surrogate, which would crash it, becomes U+FFFD."""
    return np.array([valid_unicode(text).encode() for text in texts], dtype=object)


def trace(function: Callable[[tf.Tensor], Any]) -> Callable[[tf.Tensor], Any]:
    """Trace one graph for any batch of strings. It logs no warnings, and cannot be exported."""
    before = PYTHON_AT_HAND.set(True)
    try:
        return tf.function(function, autograph=False).get_concrete_function(STRINGS)
    finally:
        PYTHON_AT_HAND.reset(before)


def run_steps(texts: tf.Tensor | Texts, steps: list[Step]) -> tf.Tensor:
    """Return the `texts` as [batch] strings, changed by each of the `steps` in turn."""
    if not tf.is_tensor(texts):
        texts = tf.constant(to_utf8(as_texts(texts)), tf.string)
    # tf.strings.lower would cut the text at a NUL, so another control character stands in.
    texts = tf.strings.regex_replace(texts, r"\x00", "\x01")
    for step in steps:
        if step == LOWERCASE:
            texts = _lowercase(texts)
        elif step == COMPOSE:
            texts = compose(texts)
        elif step["step"] == "translate":
            texts = _translate(texts, step)
        elif "unless" in step:
            texts = _replace_unless(texts, step)
        else:
            texts = tf.strings.regex_replace(texts, step["pattern"], step["with"])
    return texts


def _lowercase(texts: tf.Tensor) -> tf.Tensor:
    """Lower the case as Python does. ICU follows the locale, so it gets no capital that varies."""
    texts = tf.strings.lower(texts)  # ASCII alone, without ICU
    for capital in LOCAL_CAPITALS:
        texts = tf.strings.regex_replace(texts, capital, capital.lower())
    return tf.strings.lower(texts, encoding="utf-8")


def _translate(texts: tf.Tensor, step: Step) -> tf.Tensor:
    """Map code points by a `step`'s table. A text that has none of them is not even decoded."""
    table = dict(zip(map(ord, step["from"]), map(ord, step["to"]), strict=True))
    sources = "".join(rf"\x{{{code:x}}}" for code in table)
    rows = tf.where(tf.strings.regex_full_match(texts, f"(?s).*[{sources}].*"))

    def changed() -> tf.Tensor:
        codes = tf.strings.unicode_decode(tf.gather_nd(texts, rows), "UTF-8")
        targets = SortedMap.of(table).find(codes.values)  # 0 for a code point that stays
        codes = codes.with_values(tf.where(targets > 0, targets, codes.values))
        return tf.tensor_scatter_nd_update(texts, rows, tf.strings.unicode_encode(codes, "UTF-8"))

    return tf.cond(tf.size(rows) > 0, changed, lambda: texts)


def _replace_unless(texts: tf.Tensor, step: Step) -> tf.Tensor:
    """Replace a `step`'s matches, but for its exceptions. RE2 cannot test a match a second time."""
    # Bracket each match with marks that no text holds, since each has a NUL.
    texts = tf.strings.regex_replace(texts, step["pattern"], "\0<\\0\0>")
    # Free the exceptions from their brackets, and replace what is still within some.
    texts = tf.strings.regex_replace(texts, rf"\x00<({step['unless']})\x00>", r"\1")
    replacement = step["with"].replace(r"\0", r"\1")
    return tf.strings.regex_replace(texts, r"\x00<([^\x00]*)\x00>", replacement)


def lookup_table(
    keys: tf.Tensor | np.ndarray, first: int, dtype: tf.DType, *, named: bool = False
) -> tf.lookup.StaticHashTable:
    """Number the `keys` from `first`. Any other key gets the number before that.

    An anonymous table is freed with its owner, but a session, such as TensorFlow Serving's, never
    fills it. So an export needs named ones.
    """
    numbers = tf.range(first, first + len(keys), dtype=dtype)
    return tf.lookup.StaticHashTable(
        tf.lookup.KeyValueTensorInitializer(keys, numbers),
        default_value=first - 1,
        experimental_is_anonymous=not named,
    )

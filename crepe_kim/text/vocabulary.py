"""Choosing the words that get an id."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
import tensorflow as tf

from crepe_kim.text.strings import in_chunks
from crepe_kim.text.tokenizers import Tokenizer

CHARACTERS_AT_ONCE = 200_000


def count_words(texts: Sequence[str], tokenizer: Tokenizer) -> tuple[Counter[str], np.ndarray]:
    """How often each word occurs, and how many words each text has."""
    counts: Counter[bytes] = Counter()
    lengths = [np.zeros(0, np.int32)]
    for chunk in in_chunks(texts, CHARACTERS_AT_ONCE):
        words = tokenizer(chunk)
        distinct, _, repeats = tf.unique_with_counts(words.values)
        counts.update(dict(zip(distinct.numpy(), repeats.numpy().tolist(), strict=True)))
        lengths.append(words.row_lengths().numpy().astype(np.int32))
    return Counter({word.decode(): n for word, n in counts.items()}), np.concatenate(lengths)


def frequent_words(
    counts: Counter[str], *, min_count: int = 1, max_words: int | None = None
) -> list[str]:
    """Most frequent first; ties in alphabetical order, so that the rows' order does not matter."""
    kept = [word for word, count in counts.items() if count >= min_count]
    return sorted(kept, key=lambda word: (-counts[word], word))[:max_words]


def build_vocabulary(
    texts: Sequence[str],
    tokenizer: Tokenizer | None = None,
    *,
    min_count: int = 1,
    max_words: int | None = None,
) -> list[str]:
    counts, _ = count_words(texts, tokenizer or Tokenizer())
    return frequent_words(counts, min_count=min_count, max_words=max_words)


def reachable_words(words: Sequence[str], tokenizer: Tokenizer) -> list[str]:
    """Those that the tokeniser can produce: not `Paris` under lower case, nor `e-mail`."""
    joined = (
        text.decode()
        for chunk in in_chunks(words, CHARACTERS_AT_ONCE)
        for text in tf.strings.reduce_join(tokenizer(chunk), axis=1, separator="\n").numpy()
    )
    return [word for word, tokens in zip(words, joined, strict=True) if word and word == tokens]

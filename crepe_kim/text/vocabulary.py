"""Choosing the words that get an id."""

from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np
import tensorflow as tf

from crepe_kim.runtime.texts import spans
from crepe_kim.runtime.tokens import Batch
from crepe_kim.text.strings import in_chunks
from crepe_kim.text.tokenizers import Tokenizer

CHARACTERS_AT_ONCE = 200_000


def count_words(
    texts: Sequence[str], tokenizer: Tokenizer, first: int | None = None
) -> tuple[Counter[str], np.ndarray]:
    """How often each word occurs among the texts' `first` words, and each text's whole length."""
    counts: Counter[bytes] = Counter()
    lengths = [np.zeros(0, np.int32)]
    for chunk in in_chunks(texts, CHARACTERS_AT_ONCE):
        words = tokenizer(chunk)
        counted = words if first is None else words[:, :first]
        distinct, _, repeats = tf.unique_with_counts(counted.values)
        counts.update(dict(zip(distinct.numpy(), repeats.numpy().tolist(), strict=True)))
        lengths.append(words.row_lengths().numpy().astype(np.int32))
    return Counter({word.decode(): n for word, n in counts.items()}), np.concatenate(lengths)


def shared_words(
    texts: Sequence[str], groups: np.ndarray, tokenizer: Tokenizer, least: int
) -> set[str]:
    """Return the words that occur in the `texts` of at `least` so many of their `groups`."""
    holders: defaultdict[str, set[int]] = defaultdict(set)
    for start, end in spans(texts, CHARACTERS_AT_ONCE):
        spaced = Batch(list(texts[start:end])).spaced(tokenizer)
        for text, group in zip(spaced, groups[start:end].tolist(), strict=True):
            for word in text.split():
                if len(known := holders[word]) < least:
                    known.add(group)
    return {word for word, known in holders.items() if len(known) >= least}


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
    """List the words of some texts, for a `WordEncoder`.

    Args:
        texts: A list, array or Series of strings.
        tokenizer: What splits them. By default, `Tokenizer()`.
        min_count: How often a word must occur.
        max_words: The most words to keep.

    Returns:
        The words, the most frequent first.

    >>> build_vocabulary(["a fine film", "a dull film"], min_count=2)
    ['a', 'film']
    """
    counts, _ = count_words(texts, tokenizer or Tokenizer())
    return frequent_words(counts, min_count=min_count, max_words=max_words)


def reachable_words(words: Sequence[str], tokenizer: Tokenizer) -> list[str]:
    """Those that the tokeniser can produce, in its spelling: not `Paris`, nor `e-mail`."""
    reachable = []
    for chunk in in_chunks([tokenizer.spelling(word) for word in words], CHARACTERS_AT_ONCE):
        tokens = tokenizer(chunk)
        values, starts = tokens.values.numpy(), tokens.row_starts().numpy()
        alone = np.flatnonzero(tokens.row_lengths().numpy() == 1).tolist()
        reachable += [chunk[row] for row in alone if values[starts[row]].decode() == chunk[row]]
    return reachable

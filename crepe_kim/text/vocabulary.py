"""Choosing the words that get an id."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import filterfalse

import numpy as np

from crepe_kim.runtime.rules import WordRules
from crepe_kim.runtime.texts import Texts, as_texts, normalize, spans
from crepe_kim.runtime.tokens import Batch

CHARACTERS_AT_ONCE = 200_000


def split_words(texts: Sequence[str], rules: WordRules) -> Iterator[list[str]]:
    """Yield the words of each of the `texts`."""
    for start, end in spans(texts, CHARACTERS_AT_ONCE):
        yield from map(str.split, Batch(list(texts[start:end])).spaced(rules))


def count_words(
    texts: Sequence[str], rules: WordRules, first: int | None = None
) -> tuple[Counter[str], np.ndarray]:
    """Count each word among the texts' `first` words, and measure each text's whole length."""
    counts: Counter[str] = Counter()
    lengths = np.zeros(len(texts), np.int32)
    for row, words in enumerate(split_words(texts, rules)):
        counts.update(words[:first])
        lengths[row] = len(words)
    return counts, lengths


def shared_words(
    texts: Sequence[str], groups: np.ndarray, rules: WordRules, least: int
) -> set[str]:
    """Return the words that occur in the `texts` of at `least` so many of their `groups`."""
    holders: defaultdict[str, set[int]] = defaultdict(set)
    for words, group in zip(split_words(texts, rules), groups.tolist(), strict=True):
        for word in words:
            known = holders[word]
            if len(known) < least:  # more groups would only take memory
                known.add(group)
    return {word for word, known in holders.items() if len(known) >= least}


def frequent_words(
    counts: Counter[str], *, min_count: int = 1, max_words: int | None = None
) -> list[str]:
    """List words by their `counts`, and ties by the alphabet, whatever the rows' order was."""
    kept = [word for word, count in counts.items() if count >= min_count]
    return sorted(kept, key=lambda word: (-counts[word], word))[:max_words]


def build_vocabulary(
    texts: Texts,
    tokenizer: WordRules | None = None,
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
    counts, _ = count_words(as_texts(texts), tokenizer or WordRules())
    return frequent_words(counts, min_count=min_count, max_words=max_words)


def reachable_words(words: Sequence[str], rules: WordRules) -> list[str]:
    """Keep the `words` that the `rules` can produce, in their spelling: not `Paris` or `e-mail`."""
    spelled = list(map(rules.spelling, words))
    doubtful = [x for x in spelled if not (x.isascii() and x.isalpha() and x.islower())]
    pairs = zip(doubtful, split_words(doubtful, rules), strict=True)
    changed = {word for word, tokens in pairs if tokens != [word]}
    return [word for word in spelled if word not in changed]


def spelled_as_in(known: Sequence[str], words: Sequence[str], rules: WordRules) -> list[str]:
    """Undo the `rules`' folding of `words`, such as ışık to işik, for a table of `known` words.

    Of the known words that fold to one, the first is taken, since it is usually the commonest.
    """
    wanted = set(words)
    folded = {}  # a known word -> the wanted one that it is read as
    for word in filterfalse(str.isascii, known):
        spelled = rules.spelling(word)
        if spelled in wanted and spelled not in (word, normalize(word)):
            folded[word] = spelled
    folded |= {word: word for word in folded.values()}

    first: dict[str, str] = {}
    for word in filter(folded.__contains__, known):
        first.setdefault(folded[word], word)
    return [first.get(word, word) for word in words]

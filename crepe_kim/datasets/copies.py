"""Finding the texts that a model reads alike, or nearly alike, in time that grows linearly."""

import logging
import warnings
from bisect import bisect_right
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import regex
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from crepe_kim.datasets.files.cells import counted
from crepe_kim.errors import DataWarning
from crepe_kim.runtime.texts import plain_spelling, spans

log = logging.getLogger(__name__)

LARGEST_GROUP = 0.3  # the share of rows at which groups are too chained together to be split
LEAST_COSINE = 0.8  # between two near-copies' shingles, weighted by their rarity
SHINGLE = 5  # characters
COMPARED_CHARACTERS = 5_000  # from a text's start
LEAST_QUOTED = 20  # characters. A shorter text may stand in another by chance
MOST_QUOTES = 30  # a text that more others hold is boilerplate, and links none of them
MIN_HASHES = 16
CHARACTERS_AT_ONCE = 500_000
_DIGITS, _PUNCTUATION = regex.compile(r"\d+"), regex.compile(r"[\p{P}\s>]+")


def find_copies(texts: Sequence[str]) -> np.ndarray:
    """Number the texts so that copies and near-copies share a number.

    Case, punctuation, digits, a typo and marks such as "Re:" tell no texts apart, and a text that
    quotes the whole of another is its copy. Where that joins a large part of the texts, they share
    a template, and are compared by what fills it.

    Args:
        texts: Some strings.

    Returns:
        A number for each text, from 0 in the order of first appearance.

    >>> find_copies(["Ticket 7: my card is lost", "RE: Ticket 8: My card is lost!", "Hi"]).tolist()
    [0, 0, 1]
    """
    spelled = (plain_spelling(text[:COMPARED_CHARACTERS]) for text in texts)
    of_row, distinct = _distinct([_PUNCTUATION.sub(" ", text).strip() or text for text in spelled])
    of_text, folded = _distinct([_DIGITS.sub("0", text) for text in distinct])
    similar = _similar(folded, typos=True)
    copies = _linked(len(folded), *similar[_quotations(folded)])[similar][of_text]

    in_templates = np.zeros(len(distinct), bool)
    for template in np.flatnonzero(np.bincount(copies) > np.clip(len(distinct) / 10, 10, 100)):
        members = np.flatnonzero(copies == template)
        apart = _similar([distinct[member] for member in members], typos=False)
        copies[members] = copies.max() + 1 + apart
        in_templates[members] = True
    if rows := int(in_templates[of_row].sum()):
        warnings.warn(
            f"{rows:,} of the {len(texts):,} texts follow a template, so only what fills it in "
            "tells their copies apart; a score holds for new texts of the same templates.",
            DataWarning,
            stacklevel=2,
        )
    return _distinct(copies[of_row].tolist())[0]


def have_copies(texts: Sequence[str], among: Sequence[str]) -> np.ndarray:
    """Return whether each of the `texts` has a copy or a near-copy `among` the other texts."""
    with warnings.catch_warnings(action="ignore", category=DataWarning):
        copies = find_copies([*among, *texts])
    return np.isin(copies[len(among) :], copies[: len(among)])


def join_groups(copies: np.ndarray, groups: Iterable[Any] | None) -> np.ndarray:
    """Number the rows so that those of one text's `copies`, or of one of the `groups`, are equal.

    A row whose group is missing or empty is in none. The log says how many rows were grouped.
    """
    joined, rows = copies, np.arange(len(copies))
    if repeats := len(copies) - len(np.unique(copies)):
        log.info(
            f"{repeats:,} of the {len(copies):,} rows repeat another's text, or nearly; copies "
            "stay on one side of every split."
        )
    if groups is not None:
        values = list(groups)
        is_missing = np.array([value is None or value == "" for value in values])
        given = np.where(is_missing, len(values) + copies, _distinct(values)[0])
        offset = copies.max() + 1
        joined = _linked(offset + given.max() + 1, copies, offset + given)[copies]
        if np.bincount(joined).max() > max(LARGEST_GROUP * len(rows), 2 * np.bincount(given).max()):
            warnings.warn(
                "Texts that recur in several groups chain most groups together, so the groups "
                "alone are kept apart, and held-out rows with a copy in training are counted.",
                DataWarning,
                stacklevel=2,
            )
            joined = given
        log.info(f"The {len(rows):,} rows are in {counted(len(np.unique(joined)), 'group')}.")
    return joined


def _linked(count: int, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return the connected component of `count` items, where `first` link to `second` in pairs."""
    links = sparse.coo_array((np.ones(len(first), bool), (first, second)), (count, count))
    return connected_components(links, directed=False)[1].astype(np.int64)


def _distinct(items: list) -> tuple[np.ndarray, list]:
    """Return each item's position among the distinct items, and those."""
    positions = {item: position for position, item in enumerate(dict.fromkeys(items))}
    return np.fromiter(map(positions.get, items), np.int64, len(items)), list(positions)


def _quotations(texts: list[str]) -> np.ndarray:
    """Return [2, pairs]: a text, and another that holds all of it from the start of a word."""
    numbers = {text: number for number, text in enumerate(texts) if len(text) >= LEAST_QUOTED}
    ordered, openings = sorted(numbers), {text[:LEAST_QUOTED] for text in numbers}
    pairs: set[tuple[int, int]] = set()
    for text, number in numbers.items():
        start = 0
        for word in text.split(" "):
            if text[start : start + LEAST_QUOTED] in openings:
                rest = text[start:] if start else text[:-1]  # a text does not quote itself
                end = bisect_right(ordered, rest)  # what `rest` begins with sorts just before it
                quoted = filter(rest.startswith, ordered[max(end - MOST_QUOTES, 0) : end])
                pairs.update((numbers[other], number) for other in quoted)
            start += len(word) + 1
    found = np.array(sorted(pairs), np.int64).reshape(-1, 2).T
    return found[:, np.bincount(found[0])[found[0]] <= MOST_QUOTES]


def _similar(texts: list[str], *, typos: bool) -> np.ndarray:
    """Join similar texts, comparing only those that are neighbours when sorted by their hashes."""
    if len(texts) < 2:
        return np.arange(len(texts))
    shingles = _shingle_vectors(texts)
    hashes, pairs = _min_hashes(shingles), []
    shingles.data /= np.sqrt(shingles.power(2).sum(axis=1)).repeat(np.diff(shingles.indptr))
    for turn in range(MIN_HASHES):
        keys = np.roll(hashes, turn, axis=0)[:4]
        order = np.lexsort(keys[::-1])
        agree = (keys[:2, order[1:]] == keys[:2, order[:-1]]).all(axis=0)
        pairs.append((order[:-1] * len(texts) + order[1:])[agree])
    first, second = np.divmod(np.unique(np.concatenate(pairs)), len(texts))
    sizes, is_close = np.diff(shingles.indptr), np.zeros(len(first), bool)
    for chunk in np.array_split(np.arange(len(first)), len(first) // 2_000 + 1):
        products = shingles[first[chunk]].multiply(shingles[second[chunk]])
        shared, larger = np.diff(products.indptr), sizes[[first[chunk], second[chunk]]].max(axis=0)
        is_typo = (larger - shared <= SHINGLE + 1) & (shared >= 4 * SHINGLE)
        is_close[chunk] = (products.sum(axis=1) >= LEAST_COSINE) | (typos & is_typo)
    return _linked(len(texts), first[is_close], second[is_close])


def _shingle_vectors(texts: list[str]) -> sparse.csr_array:
    """Return [texts, hashed shingles], in which one that every text has weighs almost nothing."""
    bits, blocks = min(sum(map(len, texts)).bit_length() + 2, 24), []
    for start, end in spans(texts, CHARACTERS_AT_ONCE):
        padded = [f" {text} ".ljust(SHINGLE) for text in texts[start:end]]
        codes = np.frombuffer("".join(padded).encode("utf-32-le", "surrogatepass"), "<u4")
        rows = np.arange(len(padded), dtype=np.int32).repeat(list(map(len, padded)))
        hashes = np.zeros(len(codes) - SHINGLE + 1, np.uint64)
        for place in range(SHINGLE):
            hashes = (hashes + codes[place:][: len(hashes)]) * np.uint64(0x9E3779B97F4A7C15)
        inside = rows[: len(hashes)] == rows[SHINGLE - 1 :]
        cells = rows[SHINGLE - 1 :][inside], (hashes[inside] >> 64 - bits).astype(np.int32)
        blocks.append(sparse.csr_array((inside[inside], cells), (len(padded), 2**bits)))
    vectors = sparse.vstack(blocks, "csr")
    holders = np.bincount(vectors.indices)
    columns = np.cumsum(holders > 0, dtype=np.int32)[vectors.indices] - 1
    rarity = np.log((len(texts) + 1) / holders[holders > 0], dtype=np.float32)
    return sparse.csr_array((rarity[columns], columns, vectors.indptr))


def _min_hashes(vectors: sparse.csr_array) -> np.ndarray:
    """Return [hashes, texts]. Two texts agree in one about as often as their weights overlap."""
    rng, hashes, slowness = np.random.default_rng(0), [], vectors.data**-2
    for _ in range(MIN_HASHES):
        # A race that a heavy shingle is likelier to win. The winning time tells which one did.
        times = rng.standard_exponential(vectors.shape[1], np.float32)[vectors.indices] * slowness
        hashes.append(np.minimum.reduceat(times, vectors.indptr[:-1]).view(np.int32))
    return np.stack(hashes)

"""How rows are related: as copies, by a shared passage, or by a group that the user names.

A standing message, such as an alert that recurs with other ids, is no such relation. It will
recur, so its rows may stand on both sides of a split, and each is a group of its own.
"""

import re
import warnings
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from crepe_kim.errors import DataWarning
from crepe_kim.runtime.fingerprints import digests, wording_of, words_of
from crepe_kim.training.rows.passages import PHRASE, Runs, Words, quotations, signatures
from crepe_kim.training.rows.templates import fill_templates

STANDING = 8  # so many distinct texts show that a message recurs
MOST_REPEATS = 3  # of one text that count towards a template
# Where a third of a file's texts recur four times, machines wrote it, and two short ones will do.
MACHINE_WRITTEN = 1 / 3
MACHINE_REPEATS = 4
SHORT_MESSAGE = 25  # words

# A family has at most a fifth of a file's distinct texts, but may always have ten.
FAMILY_SHARE = 0.2
SMALL_FAMILY = 10
LARGEST_THREAD = 50
LARGEST_SIGNED = 200
LARGEST_GROUP = 0.3  # the share of texts at which groups are too chained together to be split

REPLY = re.compile(
    r"\A(?:re|fwd?|aw|wg) ?:|^ *>|\s> [^\d\s]|wrote:|schrieb|original message|^(?:from|von|de) ?:",
    re.IGNORECASE | re.MULTILINE,
)


class Relations(NamedTuple):
    """Numbers that related rows share. They can be compared within one table, and no further."""

    copy_ids: np.ndarray  # the same words, whatever their case and punctuation
    family_ids: np.ndarray  # copies, and texts that share a passage
    group_ids: np.ndarray  # families, joined by the user's groups
    group_hashes: np.ndarray  # of a group's content, so it stays the same as a file grows
    has_fingerprint: np.ndarray  # False for a standing message whose fingerprint would recur


def relate(texts: Sequence[str], groups: np.ndarray | None, *, by_text: bool) -> Relations:
    """Work out how some rows are related.

    Args:
        texts: The rows' texts.
        groups: A name for each row, or None or "" for a row that is in no group.
        by_text: Whether to look for copies and shared passages.

    Returns:
        The relations.

    >>> texts = ["My card is lost", "RE: my card is lost!", "My card 7 is lost", "Hello"]
    >>> relations = relate(texts, None, by_text=True)
    >>> relations.copy_ids.tolist(), relations.group_ids.tolist()
    ([0, 0, 1, 2], [0, 0, 0, 1])
    """
    if by_text:
        relations = _by_text(texts)
    else:
        rows = np.arange(len(texts))
        relations = Relations(rows, rows, rows, rows.astype(np.uint64), np.ones(len(rows), bool))
    return relations if groups is None else _with_groups(relations, groups)


def _by_text(texts: Sequence[str]) -> Relations:
    """Relate rows by their texts, which are narrowed down in three steps.

    Equal strings are one *raw* text. Raw texts with the same words are one *distinct* text.
    Distinct texts that differ only in their ids have one *wording*.
    """
    raw_of_row, raw = _distinct(texts)
    distinct_of_raw, distinct = _distinct([" ".join(words_of(x)) or x.strip() for x in raw])
    wording_of_distinct, wordings = _distinct([wording_of(text.split()) for text in distinct])
    wording_of_raw = wording_of_distinct[distinct_of_raw]
    variants = np.bincount(wording_of_distinct)  # [wordings]: how many distinct texts have each

    words = Words(wordings)
    phrases = words.shared_runs(PHRASE)
    rows_of_wording = np.bincount(wording_of_raw[raw_of_row])
    recurs = _standing_wordings(words, phrases, raw, wording_of_raw, variants, rows_of_wording)

    lines, quoted = _lines_and_quotes(raw)
    families = Families(variants, recurs)
    signed = signatures(words, phrases, lines)
    families.join([*quotations(words, quoted), *signed], LARGEST_THREAD)
    families.join(signed, LARGEST_SIGNED)

    is_standing = recurs[wording_of_distinct]  # [distinct texts], like all that follows
    own_family = len(wordings) + np.arange(len(distinct))
    family_ids = np.where(is_standing, own_family, families.roots()[wording_of_distinct])
    family_ids = pd.factorize(family_ids)[0]
    # A family is known by its shortest text, since replies that are added later are longer.
    lengths = np.fromiter(map(len, distinct), int)
    hashes = _first_hash(family_ids, digests(distinct), lengths)
    # A fingerprint ignores ids, so that of a standing message would match all its later rows.
    has_ids = lengths > np.fromiter(map(len, wordings), int)[wording_of_distinct]
    has_fingerprint = ~(is_standing & has_ids)

    copy_ids = distinct_of_raw[raw_of_row]
    family_ids = family_ids[copy_ids]
    return Relations(copy_ids, family_ids, family_ids, hashes[copy_ids], has_fingerprint[copy_ids])


def _standing_wordings(
    words: Words,
    phrases: Runs,
    raw: list[str],
    wording_of_raw: np.ndarray,
    variants: np.ndarray,
    rows: np.ndarray,
) -> np.ndarray:
    """Say which wordings recur with other ids or slots, given each one's `variants` and `rows`."""
    has_lines = np.zeros(len(variants), bool)
    has_lines[wording_of_raw[["\n" in text.strip() for text in raw]]] = True
    replies = wording_of_raw[[bool(REPLY.search(text)) for text in raw]]
    outside_replies = phrases.where(~np.isin(phrases.wordings, replies))
    uses = np.maximum(variants, np.minimum(rows, MOST_REPEATS))
    recurs = fill_templates(words, outside_replies, uses, has_lines, STANDING)
    recurs |= variants >= STANDING

    if variants[recurs | (variants >= MACHINE_REPEATS)].sum() >= MACHINE_WRITTEN * variants.sum():
        recurs |= (variants > 1) & (words.counts <= SHORT_MESSAGE)
    return recurs


def _lines_and_quotes(raw: list[str]) -> tuple[set[str], set[str]]:
    """Return the wordings of the lines of texts that have several, and of what they mark with >."""
    lines = set()
    quotes = set()
    for text in raw:
        if "\n" in text:
            own_lines = text.split("\n")
            lines.update(own_lines)
            quotes.add(" ".join(line for line in own_lines if line.startswith(">")))
    return {wording_of(words_of(x)) for x in lines}, {wording_of(words_of(x)) for x in quotes}


class Families:
    """Wordings in disjoint sets, which are joined by the runs of words that they share.

    Args:
        sizes: How many distinct texts have each wording.
        is_apart: Which wordings join no family.
    """

    def __init__(self, sizes: np.ndarray, is_apart: np.ndarray) -> None:
        self.parents = list(range(len(sizes)))
        self.sizes = sizes.tolist()  # for a root, that of its whole family
        self.is_apart = is_apart
        self.largest = max(FAMILY_SHARE * sizes.sum(), SMALL_FAMILY)

    def join(self, shared: list[Runs], largest: float) -> None:
        """Join the holders of the `shared` runs, the closest first, up to the `largest` size.

        Without that bound, footers and stock phrases would chain most of a file into one family.
        """
        largest = min(largest, self.largest)
        links = sparse.csr_array((len(self.sizes), len(self.sizes)))
        for runs in shared:
            runs = runs.where(~self.is_apart[runs.wordings])
            runs = runs.where(runs.holders <= largest)
            # Each holder is linked to the run's first holder, and a rarer run weighs more.
            first_holders = runs.wordings[runs.numbers.searchsorted(runs.numbers)]
            pairs = first_holders, runs.wordings
            links += sparse.csr_array((1 / runs.holders, pairs), links.shape)
        links = sparse.triu(links + links.T, k=1)
        closest_first = np.argsort(-links.data, kind="stable")

        for one, other in zip(links.row[closest_first], links.col[closest_first], strict=True):
            kept = self._root(one)
            joined = self._root(other)
            size = self.sizes[kept] + self.sizes[joined]
            if kept != joined and size <= largest:
                self.parents[joined] = kept
                self.sizes[kept] = size

    def roots(self) -> np.ndarray:
        """Return a number for each wording, which its family shares."""
        return np.array([self._root(wording) for wording in range(len(self.parents))], int)

    def _root(self, wording: int) -> int:
        while self.parents[wording] != wording:
            wording = self.parents[wording]
        return wording


def _with_groups(relations: Relations, groups: np.ndarray) -> Relations:
    """Join the families that have rows in one of the user's `groups`."""
    name_ids, names = _distinct(["" if name is None else name for name in groups])
    has_name = np.array([name != "" for name in names])[name_ids]
    families = len(names) + relations.family_ids  # names and families are nodes of one graph
    given = np.where(has_name, name_ids, families)

    nodes = families.max() + 1
    links = sparse.coo_array((np.ones(len(given)), (given, families)), (nodes, nodes))
    group_ids = connected_components(links, directed=False)[1][families]

    copy_weights = 1 / np.bincount(relations.copy_ids)[relations.copy_ids]
    # A group that the user made large is no chain, so it may double.
    allowed = max(LARGEST_GROUP * copy_weights.sum(), 2 * np.bincount(given, copy_weights).max())
    if np.bincount(group_ids, copy_weights).max() > allowed:
        warnings.warn(
            "Texts that recur in several groups chain most groups together, so the groups "
            "alone are kept apart, and held-out rows with a relative in training are counted.",
            DataWarning,
            stacklevel=2,
        )
        group_ids = given

    # A group that has names is known by one of them.
    hashes = np.where(has_name, digests(map(str, names))[name_ids], relations.group_hashes)
    hashes = _first_hash(group_ids, hashes, ~has_name)
    return relations._replace(group_ids=group_ids.astype(int), group_hashes=hashes)


def _first_hash(ids: np.ndarray, hashes: np.ndarray, ranks: np.ndarray) -> np.ndarray:
    """Give all that share one of the `ids` the least of their `hashes` of the lowest rank."""
    order = np.lexsort([hashes, ranks, ids])
    return hashes[order[ids[order].searchsorted(ids)]]


def _distinct(items: Sequence) -> tuple[np.ndarray, list]:
    """Return each item's position among the distinct items, and those."""
    positions = {item: position for position, item in enumerate(dict.fromkeys(items))}
    return np.fromiter(map(positions.get, items), np.int64, len(items)), list(positions)

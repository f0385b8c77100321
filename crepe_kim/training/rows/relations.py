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
from crepe_kim.training.rows.passages import PHRASE, Runs, Words, fill_templates, shared_passages

STANDING = 8  # so many distinct texts show that a message recurs
MACHINE_WRITTEN = 1 / 3  # where this share of the texts recur, two short ones show it
SHORT_MESSAGE = 15  # words
LARGEST_FAMILY = 10, 100  # distinct texts: a tenth of the file, but within these bounds
LARGEST_GROUP = 0.3  # the share of texts at which groups are too chained together to be split
REPLY = re.compile(r"^(?:re|fwd?|aw|wg) ?:|(?:^|\s)> |wrote:|original message", re.IGNORECASE)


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
    # From rows to distinct texts, and from those to distinct wordings, which have no ids.
    exact_ids, exact = _distinct(texts)
    spelled = [" ".join(words_of(text)) or text.strip() for text in exact]
    copy_of_exact, distinct = _distinct(spelled)
    copy_ids = copy_of_exact[exact_ids]
    wording_ids, wordings = _distinct([wording_of(text.split()) for text in distinct])
    texts_with = np.bincount(wording_ids)  # [wordings]

    words = Words(wordings)
    phrases = words.shared_runs(PHRASE)
    # Short replies that quote one mail would look like a template too.
    replies = [number for number, text in enumerate(exact) if REPLY.search(text)]
    is_in_reply = np.isin(phrases.texts, wording_ids[copy_of_exact[replies]])
    is_template = fill_templates(words, phrases.where(~is_in_reply), texts_with, STANDING)
    recurs = (texts_with >= STANDING) | is_template
    if texts_with[recurs].sum() >= MACHINE_WRITTEN * len(distinct):
        recurs |= (texts_with > 1) & (words.counts <= SHORT_MESSAGE)

    passages = [runs.where(~recurs[runs.texts]) for runs in shared_passages(words, phrases)]
    family_of_wording = _families(passages, texts_with)
    is_standing = recurs[wording_ids]  # [distinct texts], like all that follows
    own_family = len(wordings) + np.arange(len(distinct))
    families = pd.factorize(np.where(is_standing, own_family, family_of_wording[wording_ids]))[0]

    # A family is known by its shortest text, since replies that are added later are longer.
    lengths = np.fromiter(map(len, distinct), int)
    hashes = _first_hash(families, digests(distinct), lengths)
    has_ids = lengths > np.fromiter(map(len, wordings), int)[wording_ids]
    has_fingerprint = ~(is_standing & has_ids)
    family_ids = families[copy_ids]
    return Relations(copy_ids, family_ids, family_ids, hashes[copy_ids], has_fingerprint[copy_ids])


def _families(passages: list[Runs], sizes: np.ndarray) -> np.ndarray:
    """Join the wordings that share `passages`, the closest first, into families of bounded size.

    Without the bound, footers and stock phrases would chain most of a file into one family.
    """
    largest = np.clip(sizes.sum() // 10, *LARGEST_FAMILY)
    links = sparse.csr_array((len(sizes), len(sizes)))
    for runs in passages:
        rare = runs.where(runs.holders <= largest)
        first_holders = rare.texts[rare.numbers.searchsorted(rare.numbers)]
        links += sparse.csr_array((1 / rare.holders, (first_holders, rare.texts)), links.shape)
    pairs = sparse.triu(links + links.T, k=1)
    closest_first = np.argsort(-pairs.data, kind="stable")

    parents = list(range(len(sizes)))
    family_sizes = sizes.tolist()

    def root(wording: int) -> int:
        while parents[wording] != wording:
            wording = parents[wording]
        return wording

    for one, other in zip(pairs.row[closest_first], pairs.col[closest_first], strict=True):
        kept = root(one)
        joined = root(other)
        size = family_sizes[kept] + family_sizes[joined]
        if kept != joined and size <= largest:
            parents[joined] = kept
            family_sizes[kept] = size
    return np.array([root(wording) for wording in range(len(sizes))], int)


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

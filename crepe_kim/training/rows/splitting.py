"""The ways to split rows: a share at random, the latest share, and folds.

Each takes `labels`, a 0/1 matrix [rows, labels]. Those at random keep a group on one side, spread
each label evenly, and leave every label a row to be trained on.
"""

from typing import NamedTuple, Self

import numpy as np
from scipy import sparse
from sklearn.model_selection import StratifiedKFold

from crepe_kim.errors import InputError
from crepe_kim.models.seeds import Stream, generator
from crepe_kim.training.rows.table import Rows
from crepe_kim.wording import counted

NEVER_HELD = -1  # in place of a fold's number
FEW_GROUPS = 8  # a stratum that holds out fewer may miss its share by one group
TIES = (
    "Too many texts have the same time, or first come at the same time, to hold out the latest; "
    "give finer times, or none."
)


class Groups(NamedTuple):
    """The groups of some rows, which are what a split moves."""

    of_row: np.ndarray  # [rows]
    sizes: np.ndarray  # [groups], where the copies of a text count once
    counts: sparse.csc_array  # [groups, labels], counted likewise
    draws: np.ndarray  # [groups], uniform from 0 to 1, by each one's content and the seed alone

    @classmethod
    def of(cls, rows: Rows, labels: sparse.csr_matrix, seed: int, stream: Stream) -> Self:
        """Return the groups of the `rows`. Each `stream` of a `seed` gives other draws."""
        _, first_rows, of_row = np.unique(rows.group_ids, return_index=True, return_inverse=True)
        members = sparse.csr_array((rows.copy_weights, (of_row, np.arange(len(rows)))))
        # Having no label or several counts as one more label, since training needs such a row too.
        is_unusual = labels.getnnz(axis=1) != 1
        labels = sparse.hstack([labels, sparse.csr_array(is_unusual[:, None])])
        counts = sparse.csc_array(members @ labels)

        hashes = first_rows if rows.relations is None else rows.relations.group_hashes[first_rows]
        salt = generator(seed, stream).integers(2**64, dtype=np.uint64)
        return cls(of_row, members.sum(axis=1), counts, _uniform(hashes.astype(np.uint64) + salt))

    def holders(self) -> list[np.ndarray]:
        """Return the groups that have each label."""
        return np.split(self.counts.indices, self.counts.indptr[1:-1])

    def rarest_labels(self) -> np.ndarray:
        """Return, for each group, that of its labels which the fewest groups have."""
        rarity = 1 / np.maximum(np.diff(self.counts.indptr), 1)  # [labels]
        return np.ravel(sparse.csr_array((self.counts > 0).multiply(rarity)).argmax(axis=1))


def _uniform(numbers: np.ndarray) -> np.ndarray:
    """Scramble 64-bit `numbers` into fractions, as SplitMix64 does. The products wrap."""
    for shift, factor in (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB):
        numbers = (numbers ^ (numbers >> np.uint64(shift))) * np.uint64(factor)
    return (numbers ^ (numbers >> np.uint64(31))) / 2.0**64


def holdout(
    rows: Rows, labels: sparse.csr_matrix, share: float, seed: int, stream: Stream
) -> np.ndarray:
    """Return whether each row is in a `share` that is held out: the groups of the lowest draws.

    A group's draw does not depend on other rows, so as a file grows, most rows keep their side.
    """
    groups = Groups.of(rows, labels, seed, stream)
    is_oversized = groups.sizes > share * groups.sizes.sum()
    draws = np.where(is_oversized, 1 + groups.draws, groups.draws)  # such a group comes last
    strata = groups.rarest_labels()
    by_draw = np.lexsort([draws, strata])

    is_held = np.zeros(len(draws), bool)
    for stratum in np.split(by_draw, np.bincount(strata).cumsum()[:-1]):
        count = _groups_to_hold(groups.sizes[stratum], draws[stratum], share)
        is_held[stratum[:count]] = True

    # Each class is scored if it can be, by a group that brings no other class along.
    if (labels.getnnz(axis=1) == 1).all():
        is_pure = (groups.counts > 0).sum(axis=1) == 1
        for holders in groups.holders():
            pure = holders[is_pure[holders]]
            if len(pure) and not is_held[holders].any():
                is_held[pure[draws[pure].argmin()]] = True
    if not is_held.any():
        is_held[draws.argmin()] = True
    # Above all, each label is trained on.
    for holders in groups.holders():
        if len(holders) and is_held[holders].all():
            is_held[holders[draws[holders].argmax()]] = False
    return is_held[groups.of_row]


def _groups_to_hold(sizes: np.ndarray, draws: np.ndarray, share: float) -> int:
    """Say how many of a stratum's groups, which are in order of their `draws`, make its `share`."""
    held_sizes = np.append(0, sizes.cumsum())
    nearest = int(np.abs(held_sizes - share * sizes.sum()).argmin())
    if nearest >= FEW_GROUPS:
        return nearest
    # With so few, an exact share would often make a new group push an earlier one out.
    return int(np.clip((draws < share).sum(), nearest - 1, nearest + 1))


def latest(times: np.ndarray, share: float, is_eligible: np.ndarray | None = None) -> np.ndarray:
    """Return whether each row is in the latest `share`. Rows of one time stay on one side.

    Args:
        times: A number for each row.
        share: Of all rows.
        is_eligible: Which rows may be held out. By default, all.

    Returns:
        A mask of the rows.
    """
    if is_eligible is None:
        is_eligible = np.ones(len(times), bool)
    is_eligible = is_eligible & (times > times.min())
    if not is_eligible.any():
        raise InputError(TIES)
    moments, rows_at = np.unique(times[is_eligible], return_counts=True)
    rows_from = rows_at[::-1].cumsum()[::-1]
    nearest = np.abs(rows_from - share * len(times)).argmin()
    if rows_from[nearest] > (1 + share) / 2 * len(times):  # over half of the others would go too
        raise InputError(TIES)
    return is_eligible & (times >= moments[nearest])


def later_halves(times: np.ndarray, strata: np.ndarray) -> np.ndarray:
    """Return whether each row is among the later half of the rows of its stratum."""
    order = np.lexsort([times, strata])
    ranks = np.arange(len(order)) - strata[order].searchsorted(strata[order])
    is_later = np.empty(len(order), bool)
    is_later[order] = ranks >= np.bincount(strata)[strata[order]] / 2
    return is_later


def k_fold(rows: Rows, labels: sparse.csr_matrix, folds: int, seed: int) -> np.ndarray:
    """Return the fold that holds each row out, or `NEVER_HELD` if a label cannot spare it.

    This is iterative stratification (Sechidis et al. 2011): the groups of the rarest label go
    first, and each joins the fold that has least of that label.
    """
    groups = Groups.of(rows, labels, seed, Stream.FOLDS)
    rarest = groups.rarest_labels()
    holders_of_rarest = np.diff(groups.counts.indptr)[rarest]
    order = np.lexsort([groups.draws, -groups.sizes.round(6), rarest, holders_of_rarest])

    counts = groups.counts.tocsr()
    fold_of = np.full(len(order), NEVER_HELD)
    fold_counts = np.zeros((counts.shape[1], folds))  # [labels, folds]
    fold_sizes = np.zeros(folds)
    for group in order[holders_of_rarest[order] > 1]:
        fold = np.lexsort([fold_sizes, fold_counts[rarest[group]]])[0]
        entries = slice(counts.indptr[group], counts.indptr[group + 1])
        fold_counts[counts.indices[entries], fold] += counts.data[entries]
        fold_sizes[fold] += groups.sizes[group]
        fold_of[group] = fold

    for holders in groups.holders():
        if len(set(fold_of[holders])) == 1:  # that fold would train without the label
            fold_of[holders[0]] = NEVER_HELD
    if len(set(fold_of) - {NEVER_HELD}) < folds:
        tested = counted(int((fold_of != NEVER_HELD).sum()), "row")
        raise InputError(
            f"Only {tested} can be tested, counting a group or a text's copies as one, which is "
            f"too few for {folds} folds; use fewer folds, or add rows."
        )
    return fold_of[groups.of_row]


def shuffled_holdout(classes: np.ndarray, share: float, seed: int) -> np.ndarray:
    """Hold out a `share` of each of the rows' `classes` as the papers did, by a plain shuffle."""
    rng = np.random.default_rng(seed)
    is_held = np.zeros(len(classes), bool)
    by_class = np.argsort(classes, kind="stable")
    for rows in np.split(by_class, np.bincount(classes).cumsum()[:-1]):
        if len(rows) > 1:
            count = np.clip(round(share * len(rows)), 1, len(rows) - 1)
            is_held[rng.permutation(rows)[:count]] = True
    return is_held


def shuffled_k_fold(classes: np.ndarray, folds: int, seed: int) -> np.ndarray:
    """Return each row's fold as scikit-learn deals them. All `classes` must fill every fold."""
    fold_of = np.empty(len(classes), int)
    splitter = StratifiedKFold(folds, shuffle=True, random_state=seed)
    for fold, (_, tested) in enumerate(splitter.split(classes, classes)):
        fold_of[tested] = fold
    return fold_of

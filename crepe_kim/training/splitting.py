"""The one way to split rows: into test rows, validation rows or folds."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.model_selection import StratifiedKFold

from crepe_kim.datasets.files.cells import counted
from crepe_kim.errors import InputError

Column: TypeAlias = Sequence[Any] | np.ndarray | pd.Series  # a value for each row
NEVER_HELD = -1


def split_rows(
    labels: sparse.sparray | sparse.spmatrix,
    groups: np.ndarray,
    held: float,
    seed: int,
    times: np.ndarray | None = None,
) -> np.ndarray:
    """Split rows so that no group is parted, labels are spread evenly, and each is trained on.

    Args:
        labels: A 0/1 matrix [rows, labels].
        groups: A number for each row. Rows of one number stay together.
        held: The share of rows to hold out or, from 2, the number of folds.
        seed: Of the shuffle.
        times: A number for each row. The share then holds the groups that began last.

    Returns:
        The fold that holds each row out, which is 0 for a share, or else `NEVER_HELD`.
    """
    labels, group_of = sparse.csr_array(labels), pd.factorize(groups)[0]
    rows, has_one_label = np.arange(len(group_of)), labels.sum(axis=1) == 1
    # Two more columns count as labels: the rows that make this a task of several labels, and all.
    extra = sparse.csr_array(np.column_stack([~has_one_label, np.ones(len(rows))]))
    members = sparse.csr_array((np.ones(len(rows)), (group_of, rows)))
    counts = (members @ sparse.hstack([labels, extra])).tocsr()  # [groups, labels + 2]

    is_plain = has_one_label.all() and counts.shape[0] == len(rows)
    if held < 1 and times is not None:
        parts = _latest(counts, pd.Series(times).groupby(group_of).min().to_numpy(), held)
    elif held < 1:
        parts = _stratified_share(counts, held, seed, each_label=bool(has_one_label.all()))
    elif is_plain and labels.sum(axis=0).min() >= held:  # then they are scikit-learn's folds
        parts, folds = np.empty_like(rows), StratifiedKFold(held, shuffle=True, random_state=seed)
        for fold, (_, tested) in enumerate(folds.split(rows, labels.nonzero()[1])):
            parts[tested] = fold
    else:
        parts = _stratified_folds(counts, int(held), seed)

    by_label = counts.tocsc().sorted_indices()
    for holders in np.split(by_label.indices, by_label.indptr[1:-1]):
        if len(set(parts[holders])) == 1:  # that fold would train without the label
            parts[holders[0]] = NEVER_HELD
    if held > 1 and len(set(parts) - {NEVER_HELD}) < held:
        tested = counted(int((parts != NEVER_HELD).sum()), "row")
        raise InputError(
            f"Only {tested} can be tested, counting a group or a text's copies as one, which is "
            f"too few for {held} folds; use fewer folds, or add rows."
        )
    return parts[group_of]


def one_for_each(name: str, values: Column | None, rows: int) -> np.ndarray | None:
    """Return the `values` of the argument `name` as an array, if there is one for each row."""
    if values is None:
        return None
    if isinstance(values, str) or np.shape(values) != (rows,):
        raise InputError(f"There are {rows:,} texts; give {name} as a list with a value for each.")
    return pd.Series(values).to_numpy(object, na_value=None)


def time_order(times: np.ndarray | None) -> np.ndarray | None:
    """Return the rank of each of the `times`, which are numbers or dates."""
    if times is None:
        return None
    if pd.isna(times).any() or any(isinstance(time, str) for time in times):
        raise InputError("times must be numbers or dates, with none missing; convert them first.")
    return np.unique(times, return_inverse=True)[1]


def _latest(counts: sparse.csr_array, began: np.ndarray, share: float) -> np.ndarray:
    order = np.argsort(began, kind="stable")[::-1]
    sizes, parts = counts[:, [-1]].toarray()[order, 0], np.full(len(order), NEVER_HELD)
    parts[order[: np.abs(sizes.cumsum() - share * sizes.sum()).argmin() + 1]] = 0
    return parts


def _stratified_share(
    counts: sparse.csr_array, share: float, seed: int, *, each_label: bool
) -> np.ndarray:
    """Hold out a share of each stratum, which is the groups that have the same rarest label."""
    sizes, holders = counts[:, [-1]].toarray()[:, 0], (counts > 0).sum(axis=0)
    rarity = (counts > 0)[:, :-1].multiply(1 / np.maximum(holders[:-1], 1))
    strata = np.ravel(sparse.csr_array(rarity).argmax(axis=1))
    totals = np.bincount(strata, sizes)
    if each_label and counts.nnz == 2 * len(sizes):
        wanted = np.maximum(np.round(share * totals), 1)
    else:  # rare strata, which may be thousands, get their share together
        wanted = np.diff(np.round(share * totals.cumsum()).clip(min=1), prepend=0)

    rng, parts, owed = np.random.default_rng(seed), np.full(len(sizes), NEVER_HELD), 0.0
    by_stratum = np.split(np.argsort(strata, kind="stable"), np.bincount(strata).cumsum()[:-1])
    for stratum, rows in zip(by_stratum, wanted, strict=True):
        if len(stratum) > 1 and rows + owed > 0:
            order = rng.permutation(stratum)
            order = order[np.argsort(sizes[order] > share * sizes.sum(), kind="stable")]
            taken = order[: np.abs(sizes[order[:-1]].cumsum() - rows - owed).argmin() + 1]
            parts[taken] = 0
        if counts.nnz > 2 * len(sizes):
            owed += rows - sizes[stratum[parts[stratum] == 0]].sum()
    return parts


def _stratified_folds(counts: sparse.csr_array, folds: int, seed: int) -> np.ndarray:
    """Stratify iteratively: a group joins the fold that has least of its rarest label."""
    holders = (counts > 0).sum(axis=0)
    counts = counts[:, np.argsort(holders, kind="stable")].sorted_indices()
    starts, rarest = counts.indptr, counts.indices[counts.indptr[:-1]]
    sizes = counts.data[starts[1:] - 1]
    shuffle = np.random.default_rng(seed).random(len(rarest))
    order = np.lexsort([shuffle, -sizes, rarest])

    parts, held = np.full(len(rarest), NEVER_HELD), np.zeros((counts.shape[1], folds))
    for group in order[np.sort(holders)[rarest[order]] > 1]:
        parts[group] = fold = np.lexsort([held[-1], held[rarest[group]]])[0]
        entries = slice(starts[group], starts[group + 1])
        held[counts.indices[entries], fold] += counts.data[entries]
    return parts

"""Which fold tests each row."""

import numpy as np
from scipy import sparse
from sklearn.model_selection import StratifiedKFold

from crepe_kim.datasets.files.cells import counted
from crepe_kim.errors import InputError

NEVER_TESTED = -1


def assign_folds(
    truth: sparse.csr_array, folds: int, seed: int, groups: np.ndarray | None = None
) -> np.ndarray:
    """Deal the rows into folds, so that each label is spread evenly and no fold trains without it.

    Args:
        truth: A 0/1 matrix [rows, labels].
        folds: How many folds to make.
        seed: Of the shuffle.
        groups: A value for each row. Rows of equal value share a fold.

    Returns:
        Each row's fold, from 0, or `NEVER_TESTED` for a row that every fold has to train on.
    """
    if folds < 2:
        raise InputError(f"folds cannot be {folds}; use two or more.")
    rows = np.arange(truth.shape[0])
    group_of = rows if groups is None else np.unique(groups, return_inverse=True)[1]
    has_one_label = truth.sum(axis=1) == 1
    is_plain = has_one_label.all() and group_of.max() == rows[-1]
    if is_plain and truth.sum(axis=0).min() >= folds:
        assigned = np.empty_like(rows)
        splitter = StratifiedKFold(folds, shuffle=True, random_state=seed)
        for fold, (_, tested) in enumerate(splitter.split(rows, truth.nonzero()[1])):
            assigned[tested] = fold
        return assigned

    # Two more columns are spread like labels: the rows that make this a task of several labels,
    # and all rows.
    extra = sparse.csr_array(np.column_stack([~has_one_label, np.ones(len(rows))]))
    members = sparse.csr_array((np.ones(len(rows)), (group_of, rows)))
    counts = members @ sparse.hstack([truth, extra])  # [groups, labels + 2]
    assigned = _deal_rarest_first(counts, folds, seed)[group_of]
    if len(set(assigned) - {NEVER_TESTED}) < folds:
        tested = counted(len(set(group_of[assigned != NEVER_TESTED])), "row")
        raise InputError(
            f"Only {tested} can be tested, too few for {folds} folds; use fewer folds, or add rows."
        )
    return assigned


def _deal_rarest_first(counts: sparse.csr_array, folds: int, seed: int) -> np.ndarray:
    """Iterative stratification: a group joins the fold that has least of its rarest label."""
    holders = (counts > 0).sum(axis=0)
    counts = counts[:, np.argsort(holders, kind="stable")].sorted_indices()
    starts, rarest = counts.indptr, counts.indices[counts.indptr[:-1]]
    sizes = counts.data[starts[1:] - 1]
    shuffle = np.random.default_rng(seed).random(len(rarest))
    order = np.lexsort([shuffle, -sizes, rarest])

    assigned = np.full(len(rarest), NEVER_TESTED)
    held = np.zeros((counts.shape[1], folds))
    for group in order[np.sort(holders)[rarest[order]] > 1]:
        assigned[group] = fold = np.lexsort([held[-1], held[rarest[group]]])[0]
        own = slice(starts[group], starts[group + 1])
        held[counts.indices[own], fold] += counts.data[own]

    # Rarer labels may have drawn all of a label's rows into one fold.
    by_label = counts.tocsc()
    for groups in np.split(by_label.indices, by_label.indptr[1:-1]):
        if len(set(assigned[groups])) == 1:
            assigned[groups[0]] = NEVER_TESTED
    return assigned

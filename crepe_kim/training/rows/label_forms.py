"""The forms in which several labels come and go: lists, sets, and three kinds of 0/1 matrix."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse

from crepe_kim.datasets.files.labels import is_no_label
from crepe_kim.errors import InputError
from crepe_kim.wording import listing


@dataclass(frozen=True, eq=False)
class LabelLists:
    """Each row's labels, and the form that they came in."""

    rows: list[list[Any] | None]  # None says nothing of a row; an empty list says "no label"
    form: str = "lists"
    columns: np.ndarray | None = None  # a matrix's labels

    def __iter__(self) -> Iterator[Any]:
        return iter(self.rows)

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, positions: np.ndarray) -> Self:
        return replace(self, rows=[self.rows[position] for position in positions])

    @property
    def has_one_each(self) -> bool:
        """Whether every row that says anything has exactly one label."""
        return all(row is None or len(row) == 1 for row in self.rows)


def holds_lists(labels: Any) -> bool:
    """Return whether the labels are a matrix or hold a list. A single column is neither."""
    shape = getattr(labels, "shape", None) or (len(labels),)
    if len(shape) > 1:
        return shape[1:] != (1,) or sparse.issparse(labels) or holds_lists(np.ravel(labels))
    if getattr(labels, "dtype", np.dtype(object)).kind != "O":
        return False
    samples = {type(label): label for label in labels}  # one of each type is enough to ask
    return any(map(pd.api.types.is_list_like, samples.values()))


def label_lists(labels: Any, classes: np.ndarray | None = None, form: str = "lists") -> LabelLists:
    """Read `labels` as lists. A trained model's `classes` and `form` explain a matrix."""
    shape = getattr(labels, "shape", ())
    if sparse.issparse(labels):
        return _from_matrix(labels, "sparse", classes)
    if len(shape) > 1 and shape[1:] == (1,):
        labels = np.ravel(labels)
    elif isinstance(labels, pd.DataFrame):
        return _from_matrix(labels, "frame", np.array(labels.columns.tolist(), object))
    elif len(shape) > 1:
        return _from_matrix(labels, "array", classes)

    rows = [_as_list(row) for row in labels]
    if _are_flags(rows, classes, form):
        width = max(len(row or ()) for row in rows)
        return _from_matrix([row or [np.nan] * width for row in rows], "array", classes)
    has_sets = any(isinstance(row, set | frozenset) for row in labels)
    distinct = [_distinct(row) if row else row for row in rows]
    return LabelLists(distinct, "sets" if has_sets else "lists")


def in_form(chosen: np.ndarray, classes: np.ndarray, form: str) -> Any:
    """Write the labels that are `chosen`, [texts, classes], in the named `form`."""
    if form in ("lists", "sets"):
        kind = list if form == "lists" else set
        return [kind(classes[row].tolist()) for row in chosen]
    if form == "sparse":
        return sparse.csr_matrix(chosen, dtype=int)
    if form == "frame":
        return pd.DataFrame(chosen, columns=classes).astype(int)
    return chosen.astype(int)


def _as_list(row: Any) -> list[Any] | None:
    """Return one row's labels as a list, or None if it says nothing."""
    if isinstance(row, Mapping):
        raise InputError("A text's labels are a dict; give a list of those that apply.")
    if not pd.api.types.is_list_like(row):
        return None if is_no_label(row) else [row]
    labels = row.tolist() if isinstance(row, np.ndarray) else list(row)
    if any(map(pd.api.types.is_list_like, labels)):
        raise InputError("A text's labels hold a further list; give one flat list for each text.")
    return sorted(labels, key=str) if isinstance(row, set | frozenset) else labels


def _distinct(row: list[Any]) -> list[Any] | None:
    """Return each of a `row`'s labels once, or None if all of them are blank."""
    return [label for label in dict.fromkeys(row) if not is_no_label(label)] or None


def _are_flags(rows: list[list[Any] | None], classes: np.ndarray | None, form: str) -> bool:
    """Return whether lists are the rows of a 0/1 matrix, and not the labels 0 and 1."""
    given = [row for row in rows if row is not None]
    widths = set(map(len, given))
    if len(widths) > 1 or max(widths, default=0) < 2:
        return False
    if not all(flag is not pd.NA and flag in (0, 1) for row in given for flag in row):
        return False
    if classes is not None and widths == {2} and {0, 1} <= set(classes.tolist()):
        could_be_labels = all(first != second for first, second in given)
        return not (could_be_labels and (len(classes) > 2 or form in ("lists", "sets")))
    return True


def _from_matrix(matrix: Any, form: str, columns: np.ndarray | None) -> LabelLists:
    """Read a 0/1 `matrix` [rows, labels] as lists of its `columns`, or of their numbers."""
    advice = "give a matrix of 0s and 1s, or a list of labels for each text"
    try:
        if isinstance(matrix, pd.DataFrame):
            matrix = matrix.to_numpy(np.float32, na_value=np.nan)
        elif not sparse.issparse(matrix):
            matrix = np.asarray(matrix, np.float32)
        cells = sparse.csr_matrix(matrix, copy=True)
    except (ValueError, TypeError):
        raise InputError(f"The labels are a table, but not one of numbers; {advice}.") from None
    cells.sum_duplicates()
    cells.eliminate_zeros()
    width = cells.shape[1]
    starts = cells.indptr  # [rows + 1], where each row's entries begin
    nans_before = np.append(0, np.cumsum(np.isnan(cells.data)))[starts]
    is_missing = np.diff(nans_before) == width  # a row that is all NaN says nothing
    is_in_missing_row = is_missing.repeat(np.diff(starts))  # [entries]
    odd = np.unique(cells.data[(cells.data != 1) & ~is_in_missing_row])
    if len(odd):
        raise InputError(f"The labels' matrix holds {listing([f'{x:g}' for x in odd])}; {advice}.")

    if columns is None:
        columns = np.arange(width)
    if len(columns) != width:
        raise InputError(
            f"The labels' matrix has {width:,} columns, and the model {len(columns):,} labels; "
            "give a column for each, in the order of classes_."
        )
    repeated = columns[pd.Index(columns).duplicated()]
    if len(repeated):
        raise InputError(f"Two columns of labels are named {repeated[0]!r}; rename or drop one.")
    labels = columns[cells.indices].tolist()
    rows = [
        None if missing else labels[start:end]
        for start, end, missing in zip(starts, starts[1:], is_missing, strict=False)
    ]
    return LabelLists(rows, form, columns)

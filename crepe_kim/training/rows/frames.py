"""Columns and frames of polars, Arrow and any other library that narwhals reads."""

from collections.abc import Sequence
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
import pyarrow as pa

from crepe_kim.errors import InputError
from crepe_kim.runtime.texts import Texts, as_texts, column_names

ROWS_FOR_A_NAME = 5  # on average. A column of texts, even with copies, has fewer for each


def plain_values(values: Any) -> Any:
    """Return any library's column as a list, and its frame of several columns as a pandas one.

    A frame of one column is that column. Lists, arrays and pandas Series come back as they are.
    """
    if isinstance(values, pd.DataFrame):
        return values.iloc[:, 0] if values.shape[1] == 1 else values
    if isinstance(values, pd.Series | pd.Index):
        return values
    if isinstance(values, pa.Array):  # narwhals reads only a table's columns, which are chunked
        values = pa.chunked_array([values])
    elif isinstance(values, pa.RecordBatch):
        values = pa.table(values)

    wrapped = nw.from_native(values, allow_series=True, pass_through=True)
    if isinstance(wrapped, nw.LazyFrame):
        raise InputError("A lazy frame holds no rows yet; collect it first.")
    if isinstance(wrapped, nw.DataFrame):
        if len(wrapped.columns) != 1:
            return wrapped.to_pandas()
        wrapped = wrapped.get_column(wrapped.columns[0])
    if isinstance(wrapped, nw.Series):
        return wrapped.to_list()  # in an array, one null would turn whole numbers into floats
    return values


def refuse_labels_among_texts(texts: Any, labels: Any) -> None:
    """Refuse a frame of `texts` that holds the `labels` too, which a model would just read off."""
    if not column_names(texts):
        return
    frame = plain_values(texts)
    labels = plain_values(labels)
    is_column = isinstance(labels, Sequence | np.ndarray | pd.Series)
    if not isinstance(frame, pd.DataFrame) or not is_column:
        return
    if len(labels) != len(frame):  # another check says so
        return
    given = list(map(str, labels))
    for name, column in frame.items():
        if _gives_away(list(map(str, column)), given):
            raise InputError(
                f"The texts' column {name!r} holds the labels; give only the columns of text."
            )


def _gives_away(values: list[str], labels: list[str]) -> bool:
    """Say whether a column's `values` are the `labels`, or a few names that decide them."""
    if values == labels:
        return True
    distinct = len(set(values))
    pairs = len(set(zip(values, labels, strict=True)))
    are_names = ROWS_FOR_A_NAME * distinct <= len(values)
    return are_names and pairs == distinct and len(set(labels)) > 1


def texts_to_score(texts: Texts, labels: Any, trained_on: Sequence[str]) -> list[str]:
    """Return the `texts` for a model that was `trained_on` some columns, never its `labels`."""
    if not trained_on:
        refuse_labels_among_texts(texts, labels)
    return as_texts(texts, trained_on)

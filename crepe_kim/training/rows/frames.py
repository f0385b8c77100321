"""Columns and frames of polars, Arrow and any other library that narwhals reads."""

from collections.abc import Sequence
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
import pyarrow as pa

from crepe_kim.errors import InputError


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
    if len(getattr(texts, "shape", ())) != 2:
        return
    frame = plain_values(texts)
    labels = plain_values(labels)
    is_column = isinstance(labels, Sequence | np.ndarray | pd.Series)
    if not isinstance(frame, pd.DataFrame) or not is_column:
        return
    given = list(map(_string_or_none, labels))
    for name, column in frame.items():
        if any(given) and list(map(_string_or_none, column)) == given:
            raise InputError(
                f"The texts' column {name!r} holds the labels; give only the columns of text."
            )


def _string_or_none(value: object) -> str | None:
    return value if isinstance(value, str) else None

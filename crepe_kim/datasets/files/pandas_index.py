"""Carry a data frame's index from one Parquet file to another.

pandas names the index's columns in the file's metadata, and keeps a `RangeIndex` only there.
"""

import json
from typing import Any, NamedTuple

_UNNAMED = "__index_level_0__"  # what pandas calls the column of an index that has no name


class RangeIndex(NamedTuple):
    """Hold an index of evenly spaced numbers, and the name of the column that will hold it."""

    name: str | None
    column: str
    values: range

    @property
    def is_default(self) -> bool:
        """Say whether it only counts the rows from 0, as any data frame does unasked."""
        return self.name is None and self.values == range(len(self.values))


def range_index(schema: Any, rows: int) -> RangeIndex | None:
    """Return the `RangeIndex` in a file's metadata, unless it does not fit the file's `rows`."""
    match _metadata(schema).get("index_columns"):
        case [{"name": name, "start": int(start), "stop": int(stop), "step": int(step)}] if step:
            values = range(start, stop, step)
        case _:
            return None
    if len(values) != rows:
        return None
    column = _UNNAMED if name is None or str(name) in schema.names else str(name)
    return RangeIndex(name, column, values)


def with_index_column(schema: Any, index: RangeIndex) -> Any:
    """Return the schema that the file would have if pandas had stored the index as a column."""
    import pyarrow as pa

    column = {
        "name": index.name,
        "field_name": index.column,
        "pandas_type": "int64",
        "numpy_type": "int64",
        "metadata": None,
    }
    metadata = {"index_columns": [index.column], "columns": [column]}
    schema = schema.append(pa.field(index.column, pa.int64()))
    return schema.with_metadata({"pandas": json.dumps(metadata)})


def index_metadata(schema: Any) -> dict[str, str] | None:
    """Return the metadata that gives an output file the same index, or None if there is none."""
    metadata = _metadata(schema)
    names = [name for name in metadata.get("index_columns", []) if name in schema.names]
    columns = [
        column for column in metadata.get("columns", []) if column.get("field_name") in names
    ]
    if not names or len(columns) != len(names):
        return None
    kept = {"index_columns": names, "columns": columns, "column_indexes": []}
    return {"pandas": json.dumps(kept)}


def _metadata(schema: Any) -> dict[str, Any]:
    try:
        metadata = schema.pandas_metadata
    except ValueError:
        return {}
    return metadata if isinstance(metadata, dict) else {}

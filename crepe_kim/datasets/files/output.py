"""Stream predictions to a file that appears whole or not at all, where users' text stays text."""

import csv
import datetime
import json
import math
import os
import re
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from itertools import chain
from pathlib import Path
from types import SimpleNamespace
from typing import Any, TextIO

import numpy as np

from crepe_kim.datasets.files.cells import NUMBER, cell_text
from crepe_kim.datasets.files.labels import LabelList
from crepe_kim.datasets.files.pandas_index import index_metadata
from crepe_kim.datasets.files.table import name_key
from crepe_kim.errors import DataWarning, InputError
from crepe_kim.storage import StrPath, atomic_file, check_file
from crepe_kim.wording import counted, printable, valid_unicode

SUFFIXES = (".csv", ".tsv", ".jsonl", ".ndjson", ".xlsx", ".parquet")

Rows = list[list[Any]]
WriteRows = Callable[[Rows], None]

XLSX_ROWS = 1_048_576
XLSX_CELL_CHARACTERS = 32_767

_FORMULA = re.compile(r"[\t\r]|\s*[=+\-@]")
# What XML cannot hold, and text that already looks like xlsx's escape for it.
_XLSX_ESCAPED = re.compile("[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")


def check_output(path: StrPath, *, overwrite: bool = False) -> None:
    """Raise the error that `write_predictions` would, before any long work.

    Args:
        path: The file to be written.
        overwrite: Whether it may exist already.
    """
    if Path(path).suffix.lower() not in SUFFIXES:
        raise InputError(f"{printable(path)} has no known format; end it in {', '.join(SUFFIXES)}.")
    check_file(path, overwrite=overwrite)


@contextmanager
def write_predictions(
    target: StrPath | TextIO,
    columns: Sequence[str],
    added: Sequence[str],
    *,
    overwrite: bool = False,
    schema: Any = None,
    for_spreadsheet: bool = False,
) -> Iterator[Callable[[Iterable[Sequence[Any]], Iterable[Sequence[Any]]], None]]:
    """Write rows of the input, each followed by a model's answer.

    In CSV and TSV, text that begins like a formula gets a `'` before it, and a `DataWarning`
    counts such cells at the end.

    Args:
        target: A path, whose suffix picks the format, or a stream, which gets CSV.
        columns: The names of the input's columns.
        added: The names of the added columns. One that the input has gets `predicted_` before it.
        overwrite: Whether to replace an existing file.
        schema: A `Reader`'s, which keeps a Parquet file's column types and its index.
        for_spreadsheet: Whether CSV and TSV get the byte-order mark by which Excel knows UTF-8.

    Yields:
        `write(input_rows, added_rows)`, as a context manager. An added cell is a string, a
        number, a boolean, None, or a list of labels.

    >>> import sys
    >>> with write_predictions(sys.stdout, ["text"], ["labels"]) as write:
    ...     write([["Late and broken"]], [[["delivery", "quality"]]])
    text,labels
    Late and broken,"delivery, quality"
    """
    suffix = ".csv"
    file: TextIO
    names = _output_names(columns, added)
    with ExitStack() as stack:
        if isinstance(target, str | os.PathLike):
            check_output(target, overwrite=overwrite)
            suffix = Path(target).suffix.lower()
            draft = stack.enter_context(atomic_file(target, overwrite=overwrite))
            if suffix not in (".xlsx", ".parquet"):
                is_marked = for_spreadsheet and suffix in (".csv", ".tsv")
                encoding = "utf-8-sig" if is_marked else "utf-8"
                file = stack.enter_context(draft.open("w", encoding=encoding, newline=""))
        else:
            file = target
        match suffix:
            case ".xlsx":
                write = stack.enter_context(_xlsx_writer(draft, names))
            case ".parquet":
                write = stack.enter_context(_parquet_writer(draft, names, len(columns), schema))
            case ".csv" | ".tsv":
                separator = "," if suffix == ".csv" else "\t"
                write = stack.enter_context(_csv_writer(file, names, separator))
            case _:
                write = _jsonl_writer(file, names)
        holds_lists = suffix in (".jsonl", ".ndjson", ".parquet")
        added_cell = _native if holds_lists else _joined

        def cells(row: Sequence[Any], result: Sequence[Any]) -> list[Any]:
            given = [added_cell(cell) if isinstance(cell, LabelList) else cell for cell in row]
            return [*given, *map(added_cell, result)]

        def write_rows(rows: Iterable[Sequence[Any]], results: Iterable[Sequence[Any]]) -> None:
            write([cells(row, result) for row, result in zip(rows, results, strict=True)])

        yield write_rows


def _output_names(columns: Sequence[str], added: Sequence[str]) -> list[str]:
    """Name the output's columns. An added one whose name is taken gets `predicted_` before it."""
    names = [valid_unicode(name) for name in columns]
    taken = set(map(name_key, columns))
    for name in map(valid_unicode, added):
        while name in names or name_key(name) in taken:
            name = f"predicted_{name}"
        names.append(name)
    return names


def _native(value: Any) -> Any:
    """Turn NumPy's values and arrays into Python's."""
    if isinstance(value, list | tuple):
        return list(map(_native, value))
    return value.tolist() if isinstance(value, np.generic | np.ndarray) else value


def _joined(value: Any) -> Any:
    """Join labels with commas, unless one holds a comma; then leave the list, to be JSON."""
    value = _native(value)
    if not isinstance(value, list):
        return value
    labels = list(map(cell_text, value))
    return labels if any("," in label for label in labels) else ", ".join(labels)


@contextmanager
def _csv_writer(file: TextIO, names: list[str], separator: str) -> Iterator[WriteRows]:
    """Write CSV or TSV in which no cell is a formula, or steers a terminal."""
    on_terminal = file.isatty()
    guarded = 0

    def cell(value: Any) -> str:
        nonlocal guarded
        text = cell_text(value)
        if _FORMULA.match(text) and not NUMBER.fullmatch(text.strip(" ")):
            text = f"'{text}"
            guarded += 1
        return printable(text) if on_terminal else text

    # The writer quotes a lone CR only if lines end in CRLF, so the ends are changed afterwards.
    lines = SimpleNamespace(write=lambda line: file.write(line[:-2] + "\n"))
    writer = csv.writer(lines, delimiter=separator)
    writer.writerow(map(cell, names))
    yield lambda rows: writer.writerows(map(cell, row) for row in rows)
    if guarded:
        message = (
            f"Put a ' before {counted(guarded, 'cell')} that a spreadsheet would run as a formula; "
            "to get every cell unchanged, write to a .jsonl, .parquet or .xlsx file."
        )
        warnings.warn(message, DataWarning, stacklevel=1)


def unguarded(cell: str) -> str:
    """Return a CSV cell without the `'` that was put before it for beginning like a formula."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell, 1) else cell


def _jsonl_writer(file: TextIO, names: list[str]) -> WriteRows:
    """Write a JSON object on each line."""

    def finite(value: Any) -> Any:  # JSON has no NaN
        if isinstance(value, dict):
            return {key: finite(item) for key, item in value.items()}
        if isinstance(value, list):
            return [finite(item) for item in value]
        return None if isinstance(value, float) and not math.isfinite(value) else value

    def line(row: list[Any]) -> str:
        record = finite(dict(zip(names, row, strict=True)))
        return valid_unicode(json.dumps(record, ensure_ascii=False, default=cell_text)) + "\n"

    return lambda rows: file.writelines(map(line, rows))


@contextmanager
def _xlsx_writer(path: Path, names: list[str]) -> Iterator[WriteRows]:
    """Write one sheet, in which numbers, dates and times keep their types and all else is text."""
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell

    book = Workbook(write_only=True)
    sheet = book.create_sheet("predictions")
    written = 0

    def cell(value: Any) -> Any:
        if isinstance(value, int | float) and abs(value) < 1e15:  # Excel rounds longer numbers
            return value
        is_time = isinstance(value, datetime.date | datetime.time | datetime.timedelta)
        if is_time and getattr(value, "tzinfo", None) is None:  # Excel has no zones
            return value
        text = _XLSX_ESCAPED.sub(lambda match: f"_x{ord(match[0]):04X}_", cell_text(value))
        if len(text) > XLSX_CELL_CHARACTERS:
            raise InputError(
                f"Row {written} has a text over xlsx's limit of {XLSX_CELL_CHARACTERS:,} "
                "characters; write to .csv or .parquet."
            )
        result = WriteOnlyCell(sheet, text)
        result.data_type = "s"  # never a formula or an error value
        return result if text else None

    def write(rows: Rows) -> None:
        nonlocal written
        for row in rows:
            if written == XLSX_ROWS:
                raise InputError(f"xlsx holds only {XLSX_ROWS:,} rows; write to .csv or .parquet.")
            sheet.append([cell(value) for value in row])
            written += 1

    try:
        write([names])
        yield write
    except BaseException:
        with suppress(OSError):
            sheet.close()
        raise
    book.save(path)


@contextmanager
def _parquet_writer(path: Path, names: list[str], inputs: int, schema: Any) -> Iterator[WriteRows]:
    """Write Parquet. The first `inputs` columns are the input's, and have its `schema`, if any."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    # Types are fixed by the first rows, so input that may change type later is written as text.
    types: list[Any] = list(schema.types) if schema else [pa.string()] * inputs
    writer = None

    def type_of(values: list[Any]) -> Any:
        kinds = {type(value) for value in values if value is not None}
        if kinds == {list}:
            items = chain.from_iterable(filter(None, values))
            return pa.list_(type_of(list(items)))
        is_numeric = kinds and (kinds <= {int, float} or kinds == {bool})
        return pa.array(values).type if is_numeric else pa.string()

    def strings(values: list[Any]) -> list[str | None]:
        return [None if value is None else cell_text(value) for value in values]

    def column(values: list[Any], kind: Any) -> Any:
        if kind == pa.list_(pa.string()):
            values = [strings(value) if value else value for value in values]
        elif kind == pa.string():
            values = strings(values)
        return pa.array(values, kind)

    def write(rows: Rows) -> None:
        nonlocal writer
        columns = []
        for index in range(len(names)):
            columns.append([row[index] for row in rows])
        if writer is None:
            types.extend(map(type_of, columns[inputs:]))
            metadata = index_metadata(schema) if schema else None
            fields = pa.schema(list(zip(names, types, strict=True)), metadata)
            writer = stack.enter_context(pq.ParquetWriter(path, fields))
        arrays = [column(values, kind) for values, kind in zip(columns, types, strict=True)]
        writer.write_table(pa.Table.from_arrays(arrays, names=names))

    def write_unless_empty(rows: Rows) -> None:
        if rows:  # no rows would fix the types as strings
            write(rows)

    with ExitStack() as stack:
        yield write_unless_empty
        if writer is None:
            write([])

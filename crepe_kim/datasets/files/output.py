"""Predictions, streamed to a file that appears whole or not at all."""

import csv
import datetime
import json
import math
import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from types import SimpleNamespace
from typing import Any, TextIO

import numpy as np

from crepe_kim.datasets.files.cells import NUMBER, cell_text, inert, valid_unicode
from crepe_kim.datasets.files.table import name_key
from crepe_kim.errors import InputError
from crepe_kim.storage import StrPath, atomic_file, check_file

Rows = list[list[Any]]
WriteRows = Callable[[Rows], None]

SUFFIXES = (".csv", ".tsv", ".jsonl", ".ndjson", ".xlsx", ".parquet")
XLSX_ROWS, XLSX_CELL_CHARACTERS = 1_048_576, 32_767

_FORMULA = re.compile(r"[\t\r]|\s*[=+\-@]")
# What XML cannot hold, and text that already looks like xlsx's escape for it.
_XLSX_ESCAPED = re.compile("[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")


def check_output(path: StrPath, *, overwrite: bool = False) -> None:
    """Raise the error that `write_predictions` would, before any long work."""
    if Path(path).suffix.lower() not in SUFFIXES:
        raise InputError(f"{inert(path)} has no known format; end it in {', '.join(SUFFIXES)}.")
    check_file(path, overwrite=overwrite)


@contextmanager
def write_predictions(
    target: StrPath | TextIO,
    columns: Sequence[str],
    added: Sequence[str],
    *,
    overwrite: bool = False,
    schema: Any = None,
) -> Iterator[Callable[[Iterable[Sequence[Any]], Iterable[Sequence[Any]]], None]]:
    """Yield `write(input_rows, added_rows)`. A path's suffix picks the format; a stream gets CSV.

    An added name that the input already has gets `predicted_` before it. `schema`, from a
    `Reader`, keeps a Parquet file's column types.
    """
    names = [valid_unicode(name) for name in columns]
    for name in map(valid_unicode, added):
        while name in names or name_key(name) in map(name_key, columns):
            name = f"predicted_{name}"
        names.append(name)
    with ExitStack() as stack:
        if isinstance(target, str | os.PathLike):
            check_output(target, overwrite=overwrite)
            suffix = Path(target).suffix.lower()
            draft = stack.enter_context(atomic_file(target, overwrite=overwrite))
            if suffix == ".xlsx":
                write = stack.enter_context(_xlsx(draft, names))
            elif suffix == ".parquet":
                write = stack.enter_context(_parquet(draft, names, len(columns), schema))
            else:
                file = stack.enter_context(draft.open("w", encoding="utf-8", newline=""))
                separator = {".csv": ",", ".tsv": "\t"}.get(suffix)
                write = _csv(file, names, separator) if separator else _jsonl(file, names)
        else:
            write = _csv(target, names, ",")
        yield lambda rows, results: write(
            [[*row, *map(_native, result)] for row, result in zip(rows, results, strict=True)]
        )


def _native(value: Any) -> Any:
    return value.item() if isinstance(value, np.generic) else value


def _csv(file: TextIO, names: list[str], separator: str) -> WriteRows:
    on_terminal = file.isatty()

    def cell(value: Any) -> str:
        text = cell_text(value)
        if _FORMULA.match(text) and not NUMBER.fullmatch(text.strip(" ")):
            text = f"'{text}"
        return inert(text) if on_terminal else text

    # The writer quotes a lone CR only if lines end in CRLF, so the ends are changed afterwards.
    lines = SimpleNamespace(write=lambda line: file.write(line[:-2] + "\n"))
    writer = csv.writer(lines, delimiter=separator)
    writer.writerow(map(cell, names))
    return lambda rows: writer.writerows(map(cell, row) for row in rows)


def _jsonl(file: TextIO, names: list[str]) -> WriteRows:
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
def _xlsx(path: Path, names: list[str]) -> Iterator[WriteRows]:
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell

    book = Workbook(write_only=True)
    sheet = book.create_sheet("predictions")
    written = 0

    def cell(value: Any) -> Any:
        if isinstance(value, int | float) and abs(value) < 1e15:  # Excel rounds longer numbers
            return value
        if isinstance(value, datetime.date) and getattr(value, "tzinfo", None) is None:
            return value
        text = _XLSX_ESCAPED.sub(lambda found: f"_x{ord(found[0]):04X}_", cell_text(value))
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
def _parquet(path: Path, names: list[str], inputs: int, schema: Any) -> Iterator[WriteRows]:
    import pyarrow as pa
    import pyarrow.parquet as pq

    # Types are fixed by the first rows, so input that may change type later is written as text.
    types: list[Any] = list(schema.types) if schema else [pa.string()] * inputs
    added_types = {bool: pa.bool_(), int: pa.int64(), float: pa.float64()}
    writer = None

    def column(values: list[Any], kind: Any) -> Any:
        if kind == pa.string():
            values = [None if value is None else cell_text(value) for value in values]
        return pa.array(values, kind)

    def write(rows: Rows) -> None:
        nonlocal writer
        if writer is None:
            first = rows[0] if rows else names
            types.extend(added_types.get(type(value), pa.string()) for value in first[inputs:])
            fields = pa.schema(list(zip(names, types, strict=True)))
            writer = stack.enter_context(pq.ParquetWriter(path, fields))
        arrays = [column([row[index] for row in rows], kind) for index, kind in enumerate(types)]
        writer.write_table(pa.Table.from_arrays(arrays, names=names))

    with ExitStack() as stack:
        yield lambda rows: write(rows) if rows else None
        if writer is None:
            write([])

"""Open Parquet and xlsx files. Their libraries are slow to import, so each waits until needed."""

import json
import warnings
import zipfile
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import islice
from pathlib import Path
from typing import Any
from xml.parsers import expat

from crepe_kim.datasets import limits
from crepe_kim.datasets.files.folders import parquet_parts
from crepe_kim.datasets.files.grid import MOST_TITLE_ROWS, column_names, find_table
from crepe_kim.datasets.files.options import ReadOptions
from crepe_kim.datasets.files.pandas_index import range_index, with_index_column
from crepe_kim.datasets.files.table import Row, Table
from crepe_kim.datasets.streams import refuse_lfs_pointer
from crepe_kim.errors import InputError
from crepe_kim.wording import listing, printable


def open_parquet(name: str, path: Path) -> Table:
    """Open one file, or a folder of parts with the same columns."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    if path.is_dir():
        parts, notes = parquet_parts(name, path)
        names = {part: printable(part) for part in parts}
    else:
        parts = [path]
        notes = []
        names = {path: name}

    size = sum(part.stat().st_size for part in parts)
    stated = 0  # the expanded size, as the metadata gives it
    schemas = []
    ranges = {}
    for part in parts:
        refuse_lfs_pointer(part, names[part])
        with _refusing_damage(names[part], "Parquet"), pq.ParquetFile(part) as file:
            groups = map(file.metadata.row_group, range(file.num_row_groups))
            stated += sum(group.total_byte_size for group in groups)
            schemas.append(file.schema_arrow)
            ranges[part] = range_index(file.schema_arrow, file.metadata.num_rows)
        first = schemas[0]
        last = schemas[-1]
        if last.names != first.names or _class_names(last) != _class_names(first):
            raise InputError(
                f"{names[part]} has other columns or class names than {names[parts[0]]}; give "
                "one file, or a folder that holds only the parts of one table."
            )
    limits.check_expansion(name, size, stated)
    indices = {part: index for part, index in ranges.items() if index is not None}
    if len(indices) < len(parts) or all(index.is_default for index in indices.values()):
        indices = {}

    def rows() -> Iterator[Row]:
        number = 1
        expanded = 0
        for part in parts:
            index_values = iter(indices[part].values if indices else ())
            with (
                _refusing_damage(names[part], "Parquet"),
                pq.ParquetFile(part, buffer_size=2**20, pre_buffer=False) as file,
            ):
                for batch in file.iter_batches(batch_size=256, use_threads=False):
                    expanded += batch.nbytes  # the metadata counts a repeated value only once
                    limits.check_expansion(name, size, expanded)
                    columns = [column.to_pylist() for column in batch.columns]
                    if indices:
                        columns.append(list(islice(index_values, len(batch))))
                    yield from enumerate(map(list, zip(*columns, strict=True)), number)
                    number += len(batch)

    schema = first
    if len(parts) > 1:
        try:
            schema = pa.unify_schemas(schemas, promote_options="permissive")
        except pa.ArrowException:
            schema = None  # so the cells are written out as strings
    columns = first.names
    if indices:
        index = indices[parts[0]]
        columns = [*columns, index.column]
        if schema is not None:
            schema = with_index_column(schema, index)
    return Table(
        name=name,
        format="parquet",
        columns=column_names(columns),
        rows=rows,
        unit="row",
        schema=schema,
        class_names=_class_names(first),
        notes=notes,
    )


def _class_names(schema: Any) -> dict[str, list[str]]:
    """Return the names that Hugging Face's `datasets` stores for columns of class numbers."""
    names = {}
    with suppress(LookupError, TypeError, ValueError, AttributeError):
        features = json.loads(schema.metadata[b"huggingface"])["info"]["features"]
        for column, kind in features.items():
            item = kind[0] if isinstance(kind, list) else kind.get("feature", kind)  # of a list
            if item.get("_type") == "ClassLabel" and isinstance(item.get("names"), list):
                names[column] = item["names"]
    return names


def open_xlsx(
    name: str,
    path: Path,
    options: ReadOptions,
    wanted: Collection[str],
    labelled: bool,
    stack: ExitStack,
) -> Table:
    """Open the chosen sheet, or else the first that holds a table."""
    from openpyxl.reader.excel import ExcelReader

    with _refusing_damage(name, "xlsx"), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about styles, which are not read
        file = stack.enter_context(path.open("rb"))
        expanded = sum(member.file_size for member in zipfile.ZipFile(file).infolist())
        limits.check_expansion(name, path.stat().st_size, expanded)
        workbook = ExcelReader(file, read_only=True, data_only=True)
        workbook.read()

    sheets = _filled_sheets(name, workbook.wb, options.sheet)
    title = _choose_sheet(name, sheets, options.sheet, labelled)
    with _refusing_damage(name, "xlsx"):
        merged = _merged_cells(workbook, title)

    def records() -> Iterator[Row]:
        return _fill_down(_sheet_rows(name, workbook.wb[title]), merged)

    table = find_table(name, "xlsx", records, options.header, wanted)
    if len(sheets) > 1 and not options.sheet:
        table.notes.append(
            f"Of the sheets {listing(list(sheets))}, only '{printable(title)}' was read; "
            "choose another with --sheet."
        )
    return table


def _sheet_rows(name: str, sheet: Any) -> Iterator[Row]:
    """Yield a sheet's rows, each up to its last value."""
    from openpyxl.utils.escape import unescape

    with _refusing_damage(name, "xlsx"):
        sheet.reset_dimensions()  # some programs state them wrongly
        for number, values in enumerate(sheet.values, 1):
            cells = [unescape(value) if isinstance(value, str) else value for value in values]
            while cells and cells[-1] in (None, ""):
                cells.pop()
            yield number, cells


def _filled_sheets(name: str, book: Any, asked_for: str | None) -> dict[str, list[int]]:
    """Return the widths of the first rows of each sheet that is neither empty nor hidden."""
    sheets = {}
    for sheet in book.worksheets:
        if sheet.sheet_state != "visible" and sheet.title != asked_for:
            continue
        widths = [len(cells) for _, cells in islice(_sheet_rows(name, sheet), 2 * MOST_TITLE_ROWS)]
        if any(widths):
            sheets[sheet.title] = widths
    return sheets


def _choose_sheet(
    name: str, sheets: dict[str, list[int]], asked_for: str | None, labelled: bool
) -> str:
    """Return the title of the sheet that is asked for, or of the first that holds a table."""
    titles = list(sheets)
    if not titles:
        raise InputError(f"{name} is empty.")
    if asked_for:
        if asked_for not in titles:
            raise InputError(
                f"--sheet cannot be '{printable(asked_for)}'; give {listing(titles, 'or')}."
            )
        return asked_for
    needed = 2 if labelled else 1  # a cover sheet lacks two rows of this width
    for title, widths in sheets.items():
        if sum(width >= needed for width in widths) > 1:
            return title
    return titles[0]


def _merged_cells(workbook: Any, title: str) -> dict[tuple[int, int], int]:
    """Return the last row of each merged range, by its first row and column.

    openpyxl lists the ranges only for a sheet that it holds whole in memory.
    """
    from openpyxl.utils import range_boundaries

    def visit(tag: str, attributes: dict[str, str]) -> None:
        if tag.endswith("mergeCell"):
            left, top, _, bottom = range_boundaries(attributes["ref"])
            last_rows[top, left - 1] = bottom

    last_rows: dict[tuple[int, int], int] = {}
    parser = expat.ParserCreate()
    parser.StartElementHandler = visit
    members = {sheet.name: link.target for sheet, link in workbook.parser.find_sheets()}
    with workbook.archive.open(members[title]) as xml:
        parser.ParseFile(xml)
    return last_rows


def _fill_down(rows: Iterator[Row], merged: dict[tuple[int, int], int]) -> Iterator[Row]:
    """Give a merged cell's value to each row that it spans, unless the row is empty."""
    spans: dict[int, tuple[Any, int]] = {}  # by column: the value, and its last row
    for number, cells in rows:
        for column, (value, last) in spans.items():
            if cells and number <= last:
                cells += [None] * (column + 1 - len(cells))
                cells[column] = value
        for column, value in enumerate(cells):
            if (number, column) in merged:
                spans[column] = value, merged[number, column]
        yield number, cells


@contextmanager
def _refusing_damage(name: str, format: str) -> Iterator[None]:
    """Turn any error of the library that reads `format` into a message about the file."""
    try:
        yield
    except (InputError, MemoryError):
        raise
    except Exception as error:  # a damaged file raises a dozen unrelated kinds
        raise InputError(
            f"{name} is damaged or is not {format} ({printable(error, 80)}); "
            "save it again, or name its real format with --format."
        ) from error

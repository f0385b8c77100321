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
from crepe_kim.datasets.files.cells import listing, printable
from crepe_kim.datasets.files.folders import parquet_parts
from crepe_kim.datasets.files.grid import MOST_TITLE_ROWS, column_names, find_table
from crepe_kim.datasets.files.options import ReadOptions
from crepe_kim.datasets.files.table import Row, Table
from crepe_kim.datasets.streams import refuse_lfs_pointer
from crepe_kim.errors import InputError


def open_parquet(name: str, path: Path) -> Table:
    """Open one file, or a folder of parts with the same columns."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    parts, notes = parquet_parts(name, path) if path.is_dir() else ([path], [])
    names = {part: printable(part) if path.is_dir() else name for part in parts}
    size, stated, schemas = sum(part.stat().st_size for part in parts), 0, []
    for part in parts:
        refuse_lfs_pointer(part, names[part])
        with _refusing_damage(names[part], "Parquet"), pq.ParquetFile(part) as file:
            groups = map(file.metadata.row_group, range(file.num_row_groups))
            stated += sum(group.total_byte_size for group in groups)
            schemas.append(file.schema_arrow)
        first, last = schemas[0], schemas[-1]
        if (last.names, _class_names(last)) != (first.names, _class_names(first)):
            raise InputError(
                f"{names[part]} has other columns or class names than {names[parts[0]]}; give "
                "one file, or a folder that holds only the parts of one table."
            )
    limits.check_expansion(name, size, stated)

    def rows() -> Iterator[Row]:
        number, expanded = 1, 0
        for part in parts:
            with (
                _refusing_damage(names[part], "Parquet"),
                pq.ParquetFile(part, buffer_size=2**20, pre_buffer=False) as file,
            ):
                for batch in file.iter_batches(batch_size=256, use_threads=False):
                    expanded += batch.nbytes  # the metadata counts a repeated value only once
                    limits.check_expansion(name, size, expanded)
                    columns = [column.to_pylist() for column in batch.columns]
                    yield from enumerate(map(list, zip(*columns, strict=True)), number)
                    number += len(batch)

    try:
        schema = pa.unify_schemas(schemas, promote_options="permissive") if parts[1:] else first
    except pa.ArrowException:
        schema = None  # so the cells are written out as strings
    return Table(
        name=name,
        format="parquet",
        columns=column_names(first.names),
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
        for column, kind in json.loads(schema.metadata[b"huggingface"])["info"]["features"].items():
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
    from openpyxl.utils.escape import unescape

    def records(sheet: Any) -> Iterator[Row]:
        with _refusing_damage(name, "xlsx"):
            sheet.reset_dimensions()  # some programs state them wrongly
            for number, values in enumerate(sheet.values, 1):
                cells = [unescape(value) if isinstance(value, str) else value for value in values]
                while cells and cells[-1] in (None, ""):
                    cells.pop()
                yield number, cells

    with _refusing_damage(name, "xlsx"), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about styles, which are not read
        file = stack.enter_context(path.open("rb"))
        expanded = sum(member.file_size for member in zipfile.ZipFile(file).infolist())
        limits.check_expansion(name, path.stat().st_size, expanded)
        workbook = ExcelReader(file, read_only=True, data_only=True)
        workbook.read()
    book = workbook.wb
    widths = {
        sheet.title: [len(cells) for _, cells in islice(records(sheet), MOST_TITLE_ROWS * 2)]
        for sheet in book.worksheets
        if sheet.sheet_state == "visible" or sheet.title == options.sheet
    }
    titles = [title for title in widths if any(widths[title])]
    if not titles:
        raise InputError(f"{name} is empty.")
    needed = 2 if labelled else 1  # a cover sheet lacks two rows of this width
    tables = [title for title in titles if sum(width >= needed for width in widths[title]) > 1]
    title = options.sheet or (tables or titles)[0]
    if title not in titles:
        raise InputError(f"--sheet cannot be '{printable(title)}'; give {listing(titles, 'or')}.")
    with _refusing_damage(name, "xlsx"):
        merged = _merged_cells(workbook, title)
    table = find_table(
        name, "xlsx", lambda: _fill_down(records(book[title]), merged), options.header, wanted
    )
    if titles[1:] and not options.sheet:
        table.notes.append(
            f"Of the sheets {listing(titles)}, only '{printable(title)}' was read; "
            "choose another with --sheet."
        )
    return table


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
    try:
        yield
    except (InputError, MemoryError):
        raise
    except Exception as error:  # a damaged file raises a dozen unrelated kinds
        raise InputError(
            f"{name} is damaged or is not {format} ({printable(error, 80)}); "
            "save it again, or name its real format with --format."
        ) from error

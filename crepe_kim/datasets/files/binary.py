"""Parquet and xlsx. Their libraries are slow to import, so that waits until one is needed."""

import warnings
import zipfile
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

from crepe_kim.datasets import limits
from crepe_kim.datasets.files.cells import inert, listing
from crepe_kim.datasets.files.grid import MOST_TITLE_ROWS, column_names, find_table
from crepe_kim.datasets.files.options import ReadOptions
from crepe_kim.datasets.files.table import Row, Table
from crepe_kim.errors import InputError


def open_parquet(name: str, path: Path, stack: ExitStack) -> Table:
    import pyarrow.parquet as pq

    size = path.stat().st_size
    with _refusing_damage(name, "Parquet"):
        file = stack.enter_context(pq.ParquetFile(path, buffer_size=2**20, pre_buffer=False))
        groups = map(file.metadata.row_group, range(file.num_row_groups))
        limits.check_expansion(name, size, sum(group.total_byte_size for group in groups))

    def rows() -> Iterator[Row]:
        number, expanded = 1, 0
        with _refusing_damage(name, "Parquet"):
            for batch in file.iter_batches(batch_size=256, use_threads=False):
                expanded += batch.nbytes  # the metadata counts a repeated value only once
                limits.check_expansion(name, size, expanded)
                columns = [column.to_pylist() for column in batch.columns]
                yield from enumerate(map(list, zip(*columns, strict=True)), number)
                number += len(batch)

    schema = file.schema_arrow
    columns = column_names(schema.names)
    return Table(name=name, format="parquet", columns=columns, rows=rows, unit="row", schema=schema)


def open_xlsx(
    name: str,
    path: Path,
    options: ReadOptions,
    wanted: Collection[str],
    labelled: bool,
    stack: ExitStack,
) -> Table:
    import openpyxl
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
        book = openpyxl.load_workbook(file, read_only=True, data_only=True)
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
        raise InputError(f"--sheet cannot be '{inert(title)}'; give {listing(titles, 'or')}.")
    table = find_table(name, "xlsx", lambda: records(book[title]), options.header, wanted)
    if titles[1:] and not options.sheet:
        table.notes.append(
            f"Of the sheets {listing(titles)}, only '{inert(title)}' was read; "
            "choose another with --sheet."
        )
    return table


@contextmanager
def _refusing_damage(name: str, format: str) -> Iterator[None]:
    try:
        yield
    except (InputError, MemoryError):
        raise
    except Exception as error:  # a damaged file raises a dozen unrelated kinds
        raise InputError(
            f"{name} is damaged or is not {format} ({inert(error, 80)}); "
            "save it again, or name its real format with --format."
        ) from error

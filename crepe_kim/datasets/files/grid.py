"""Find the table in the grid of a CSV, TSV or xlsx file: its titles, header and rows."""

import re
from collections import Counter
from collections.abc import Collection, Iterator
from itertools import islice, zip_longest
from statistics import mode

from crepe_kim.datasets.files.cells import NUMBER, cell_text
from crepe_kim.datasets.files.suggested import ADDED
from crepe_kim.datasets.files.table import (
    LABEL_NAMES,
    SAMPLE_ROWS,
    TEXT_NAMES,
    Row,
    Rows,
    Table,
    name_key,
    repeats,
)
from crepe_kim.errors import InputError
from crepe_kim.wording import counted, listing

_SURVEY_MARK = re.compile(r"""\{["']importid["']:|open-ended response$""")

MOST_TITLE_ROWS = 20

Grid = list[list[str]]


def find_table(
    name: str, format: str, records: Rows, header: bool | None, wanted: Collection[str]
) -> Table:
    """Find the header and the rows in a grid. `wanted` holds the names that are asked for."""
    is_sheet = format == "xlsx"  # its rows stop at their last value, and cannot be misaligned
    sample = [_trimmed(cells) for _, cells in islice(records(), SAMPLE_ROWS)]
    if not any(map(any, sample)):
        raise InputError(f"{name} is empty.")

    start, header = _find_start(name, sample, header, {name_key(column) for column in wanted})
    if header:
        names = sample[start]
        extra_headers = _count_extra_headers(names, sample[start + 1 :])
        first_row = start + 1 + extra_headers
    else:
        names = [""] * len(sample[start])
        extra_headers = 0
        first_row = start
    if is_sheet:
        widest = max(map(len, sample[start:]))
        names = names + [""] * (widest - len(names))
    width = len(names)
    unit = "row" if is_sheet else "line"

    def rows() -> Iterator[Row]:
        empty_rows = 0  # held back, because empty rows below the table are no part of it
        for line, cells in islice(records(), first_row, None):
            is_empty = not any(cell_text(cell).strip() for cell in cells)
            is_blank_text = width == 1 and len(cells) == 1  # such as "", which was written out
            if is_empty and not is_blank_text:
                if is_sheet or width == 1 or len(cells) > 1:  # a blank line is not a row
                    empty_rows += 1
                continue
            for _ in range(empty_rows):
                yield line, [""] * width
            empty_rows = 0
            if len(cells) != width:
                if any(cells[width:]):
                    raise table.misaligned(line, len(cells))
                cells = (cells + [None] * width)[:width]  # None shows that the row ended early
            yield line, cells

    table = Table(
        name=name, format=format, columns=column_names(names), rows=rows, unit=unit, header=header
    )
    titles = [" ".join(filter(None, row)) for row in sample[:start] if any(row)]
    if titles:
        table.notes.append(
            f"Skipped {counted(len(titles), 'row')} above the table: {listing(titles, most=3)}."
        )
    if extra_headers:
        skipped = sum(map(any, sample[start + 1 : first_row]))
        table.notes.append(f"Skipped {counted(skipped, 'more header row')}.")
    return table


def _count_extra_headers(names: list[str], below: Grid) -> int:
    """Count the rows under a survey's header that word its questions or hold its tool's marks."""
    count = 0
    filled_rows = [(number, row) for number, row in enumerate(below, 1) if any(row)]
    for number, row in filled_rows[:2]:
        for name, cell in zip(map(name_key, names), map(name_key, row), strict=False):
            is_name_in_words = cell != name and cell.replace(" ", "") == name  # "Start Date"
            if is_name_in_words or _SURVEY_MARK.match(cell):
                count = number
    return count


def column_names(names: list[str]) -> list[str]:
    """Name the unnamed columns by position, and number the repeats of a name, as in `tag (2)`."""
    seen: Counter[str] = Counter()
    unique: dict[str, None] = {}
    for position, name in enumerate(names, 1):
        base = name if name else f"column {position}"
        name = base
        while name in unique:
            seen[base] += 1
            name = f"{base} ({seen[base] + 1})"
        unique[name] = None
    return list(unique)


def _find_start(name: str, grid: Grid, header: bool | None, wanted: set[str]) -> tuple[int, bool]:
    """Return the index of the table's first row, and whether that row is a header."""
    if header is not False:
        named = _named_header(grid, wanted)
        if named is not None:
            return named, True
    start = _below_titles(grid)
    if header is None:
        header = _is_header(grid[start], grid[start + 1 :])
    if header is None:
        raise InputError(
            f"The first row of {name} ({listing(grid[start])}) could be column names or data; "
            "pass --header or --no-header."
        )
    if header:
        return start, True
    while start > 0 and any(grid[start - 1]) and len(grid[start - 1]) == len(grid[start]):
        start -= 1  # no title after all, but data with empty cells
    return start, False


def _named_header(grid: Grid, wanted: set[str]) -> int | None:
    """Return the widest early row that holds a known column name, if it can be the header."""
    widths = {}
    for index, row in enumerate(grid[:MOST_TITLE_ROWS]):
        if _names_columns(grid, index, wanted):
            widths[index] = _filled(row)
    if not widths:
        return None
    best = max(widths, key=widths.__getitem__)
    start = _below_titles(grid)
    if best < start and _is_header(grid[start], grid[start + 1 :]):
        return None  # a title such as "Review"
    return best


def _names_columns(grid: Grid, index: int, wanted: set[str]) -> bool:
    """Say whether a row holds two known column names, or one that is not a title or a label."""
    keys = [name_key(cell) for cell in grid[index] if cell]
    hits = len((TEXT_NAMES | LABEL_NAMES | wanted).union(ADDED).intersection(keys))
    if hits != 1:
        return hits > 1
    if len(keys) == 1 and any(map(any, grid[:index])):
        return False  # a lone word below other rows
    if index > 0 and _filled(grid[index - 1]) >= len(keys):
        return False  # the table began above it
    if _recurs(grid[index], grid[index + 1 :]):
        return False  # a label such as "review"
    return not wanted.isdisjoint(keys) or all(map(_is_name, keys))


def _below_titles(grid: Grid) -> int:
    """Skip the titles: rows of one cell, and narrow rows that have an empty row below them."""
    usual = mode(_filled(row) for row in grid if any(row))
    start = 0
    for index, row in enumerate(grid):
        if _filled(row) >= usual:
            break
        if not any(row) or (_filled(row) == 1 and start == index):
            start = index + 1
    return start


def _is_header(row: list[str], below: Grid) -> bool | None:
    """Say whether a row names the columns, or return None if both readings are sensible."""
    cells = [cell for cell in row if cell]
    if len(cells) > 1 and cells == [str(i) for i in range(len(cells))]:
        return True  # what pandas writes for columns without names
    if _recurs(row, below) or any(NUMBER.fullmatch(cell) for cell in cells):
        return False
    stands_out = any(
        repeats(len(set(values)), len(values)) or all(map(NUMBER.fullmatch, values))
        for values in _columns(below)
        if values
    )
    like_names = all(map(_is_name, cells))
    if like_names != stands_out:
        return None  # the two signs disagree
    return like_names


def _recurs(row: list[str], below: Grid) -> bool:
    """Say whether any cell of a row is one of the repeated values of its column."""
    if len(row) > 1 and below.count(row) > max(1, len(below) / 20):
        return True  # more copies than the joining of files would leave of a header
    others = _columns([other for other in below if other != row])
    return any(
        cell in values and repeats(len(set(values)), len(values) + 1)
        for cell, values in zip(row, others, strict=False)
    )


def _trimmed(cells: list[object]) -> list[str]:
    return [cell_text(cell).strip() for cell in cells]


def _columns(grid: Grid) -> Grid:
    """Return the filled cells of each column."""
    return [list(filter(None, column)) for column in zip_longest(*grid, fillvalue="")]


def _is_name(cell: str) -> bool:
    """Say whether a cell is as short as a column's name, and does not end as a sentence does."""
    return len(cell) <= 40 and len(cell.split()) <= 3 and not cell.endswith(tuple(".!?。！？"))


def _filled(row: list[str]) -> int:
    return sum(map(bool, row))

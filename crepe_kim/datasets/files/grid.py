"""Find the table in a CSV, TSV or xlsx file: its separator, quotes, titles and header."""

import re
from collections import Counter, deque
from collections.abc import Collection, Iterable, Iterator
from functools import partial
from itertools import islice, zip_longest
from statistics import mode

from crepe_kim.datasets.files.cells import NUMBER, cell_text, counted, listing
from crepe_kim.datasets.files.options import ReadOptions
from crepe_kim.datasets.files.table import (
    LABEL_NAMES,
    SAMPLE_ROWS,
    TEXT_NAMES,
    Lines,
    Row,
    Rows,
    Table,
    name_key,
    repeats,
)
from crepe_kim.datasets.limits import MAX_CELL_CHARACTERS
from crepe_kim.datasets.streams import read_records
from crepe_kim.errors import InputError

SEPARATORS = "\t,;|"

_TSV_CELL = r'(?:"(?:[^"]++|"")*+"|[^"\t\r\n]*+)'
_TSV_RECORD = re.compile(rf"{_TSV_CELL}(?:\t{_TSV_CELL})*+[\r\n]*")
_SURVEY_MARK = re.compile(r"""\{["']importid["']:|open-ended response$""")

MOST_TITLE_ROWS = 20

Grid = list[list[str]]


def open_delimited(
    name: str,
    lines: Lines,
    format: str,
    options: ReadOptions,
    wanted: Collection[str],
    labelled: bool,
) -> Table:
    """Open a CSV or TSV file, finding the separator and the quotes that `options` leave unset."""
    sample = list(islice(lines(), SAMPLE_ROWS))
    separator = options.separator
    if separator is None and _names_one_column(sample, wanted):
        separator = "\t"  # so that commas in the texts stay text
    separator = separator or _find_separator(name, sample, format, options.quote, labelled)
    if options.quote in (None, '"') and _escapes_with_backslashes(name, lines, separator):
        lines = partial(_unescaped, lines)
        sample = list(islice(lines(), SAMPLE_ROWS))
    quote: str | None
    if options.quote:
        quote = None if options.quote == "none" else options.quote
    elif separator == "\t":
        quote = '"' if _tsv_quotes_are_syntax(name, lines(), sample) else None
    else:
        double, single = (_regularity(sample, separator, mark) for mark in "\"'")
        quote = "'" if double < single == 1 else '"'
    padded = _is_padded(_parse(sample, separator, quote))

    def records() -> Iterator[Row]:
        return read_records(lines(), name, separator, quote, padded=padded)

    table = find_table(name, "tsv" if separator == "\t" else "csv", records, options.header, wanted)
    table.separator, table.quote = separator, quote
    if len(table.columns) == 1:
        table.format, table.separator = format, None
    return table


def _names_one_column(sample: list[str], wanted: Collection[str]) -> bool:
    """Say whether the first line is a column's name, such as `text`, and not a title."""
    known = TEXT_NAMES | LABEL_NAMES | set(map(name_key, wanted))
    top = [split_names(line) for line in sample[:MOST_TITLE_ROWS]]
    if len(top) < 2 or len(top[0]) > 1 or top[0][0] not in known or not any(top[1]):
        return False
    return not any(names[1:] and known.intersection(names) for names in top[1:])


def split_names(line: str) -> list[str]:
    """Cut a line at every usual separator, into names that can be compared."""
    return [name_key(cell).strip('"') for cell in re.split(f"[{SEPARATORS}]", line)]


def _find_separator(
    name: str, sample: list[str], format: str, quote: str | None, labelled: bool
) -> str:
    """Return the separator that cuts most rows into the same number of cells."""
    quotes = [None, '"', "'"] if quote is None else [None if quote == "none" else quote]
    scores = {
        separator: max(_regularity(sample, separator, mark) for mark in quotes)
        for separator in SEPARATORS
    }
    best = [separator for separator in SEPARATORS if scores[separator] == max(scores.values())]
    if format == "tsv" and scores["\t"]:
        return "\t"
    if scores[best[0]] <= 0.5:
        if labelled:
            _refuse_spaced_labels(name, sample)
        # A table too ragged to read, whose first line shows its separator; or a single column.
        first = next((line for line in sample if line.strip()), "")
        marks = [mark for mark in SEPARATORS if any(row[1:] for row in _parse([first], mark, '"'))]
        return marks[0] if marks else "\t"
    if len(best) > 1 and best[0] != "\t":
        # Not a tie if the other separators only occur inside quotes.
        best = [
            mark for mark in best if _parses(sample, mark, quotes[-1] if quote else '"')
        ] or best
        if len(best) > 1:
            raise InputError(
                f"The cells of {name} could be separated by {listing(best, 'or')}; "
                "say which with --separator."
            )
    return best[0]


def _refuse_spaced_labels(name: str, sample: list[str]) -> None:
    """Refuse lines that are no table, and whose first or last words repeat as labels do."""
    rows = [words for line in sample if (words := line.split())[1:]]
    for place, index in {"first": 0, "last": -1}.items():
        words = [row[index] for row in rows]
        is_plain = all(re.fullmatch(r"[\w.+/:-]+", word) for word in words)
        if is_plain and 1 < len(set(words)) <= len(words) / 2:
            raise InputError(
                f"{name} has no column of labels. If the {place} word of each line, such as "
                f"{listing(words[:1])}, is its label, only a space parts it from the text; "
                "put a tab there."
            )


def _escapes_with_backslashes(name: str, lines: Lines, separator: str) -> bool:
    """Say whether the whole file parses only if a backslash escapes the quote after it."""

    def is_valid(text: Iterable[str]) -> bool:
        if separator == "\t":
            return _tsv_quotes_are_syntax(name, text, [""])
        return _parses(text, separator, '"')

    has_escapes = any('\\"' in line for line in lines())
    return has_escapes and not is_valid(lines()) and is_valid(_unescaped(lines))


def _unescaped(lines: Lines) -> Iterator[str]:
    """Respell escaped quotes as CSV's doubled ones. `csv`'s escapechar would drop other escapes."""
    for line in lines():
        yield "\\".join(part.replace('\\"', '""') for part in line.split("\\\\"))


def _is_padded(rows: list[list[str]]) -> bool:
    """Say whether the file puts a space after its separators, as in `a, b, c`."""
    spaced = [any(cell.startswith(" ") for cell in row[1:]) for row in rows if any(row[1:])]
    return sum(spaced) > 0.9 * len(spaced)


def _parse(sample: list[str], separator: str, quote: str | None) -> list[list[str]]:
    records = read_records(sample, "The file", separator, quote, strict=False)
    return [cells for _, cells in records if any(map(str.strip, cells))]


def _parses(lines: Iterable[str], separator: str, quote: str | None) -> bool:
    try:
        deque(read_records(lines, "The file", separator, quote), maxlen=0)
    except InputError:
        return False
    return True


def _regularity(sample: list[str], separator: str, quote: str | None) -> float:
    """Return the share of rows that have the commonest number of cells, of two or more."""
    if quote is None and separator != "\t":  # only a TSV goes without quotes unasked
        quote = '"' if _parses(sample, separator, '"') else None
    if quote == "'" and not _parses(sample, separator, quote):
        return 0.0
    rows = _parse(sample, separator, quote)
    widths = Counter(len(row) for row in rows if len(row) > 1)
    return max(widths.values()) / len(rows) if widths else 0.0


def _tsv_quotes_are_syntax(name: str, lines: Iterable[str], sample: list[str]) -> bool:
    """Say whether every quote in the file opens a cell, closes it, or is doubled inside it."""
    usual_tabs = Counter(line.count("\t") for line in sample).most_common(1)
    record: list[str] = []
    quotes = length = doubtful_line = 0
    for number, line in enumerate(lines, 1):
        quotes += line.count('"')
        if not quotes:
            continue
        record.append(line)
        length += len(line)
        if length > MAX_CELL_CHARACTERS:
            return False
        if quotes % 2:
            continue
        if not _TSV_RECORD.fullmatch("".join(record)):
            return False
        if record[1:] and all(0 < part.count("\t") == usual_tabs[0][0] for part in record):
            doubtful_line = doubtful_line or number + 1 - len(record)
        record, quotes, length = [], 0, 0
    if doubtful_line and not record:
        raise InputError(
            f"{name}, line {doubtful_line} opens a quote that takes in what look like whole rows; "
            "pass --quote none if quotes are ordinary text, or --quote '\"' if they are syntax."
        )
    return not record


def find_table(
    name: str, format: str, records: Rows, header: bool | None, wanted: Collection[str]
) -> Table:
    """Find the header and the rows in a grid. `wanted` holds the names that are asked for."""
    sheet = format == "xlsx"  # its rows stop at their last value, and cannot be misaligned
    sample = [[cell_text(c).strip() for c in cells] for _, cells in islice(records(), SAMPLE_ROWS)]
    if not any(map(any, sample)):
        raise InputError(f"{name} is empty.")
    start, header = _find_start(name, sample, header, {name_key(column) for column in wanted})
    names = sample[start] if header else [""] * len(sample[start])
    if sheet:
        names = names + [""] * (max(map(len, sample[start:])) - len(names))
    extra_headers = _count_extra_headers(names, sample[start + 1 :]) if header else 0
    width = len(names)
    unit = "row" if sheet else "line"

    def rows() -> Iterator[Row]:
        empty = 0  # held back, because empty rows below the table are no part of it
        for line, cells in islice(records(), start + header + extra_headers, None):
            if not any(cell_text(cell).strip() for cell in cells) and not width == len(cells) == 1:
                empty += sheet or width == 1 or len(cells) > 1  # a blank line is not a row
                continue
            for _ in range(empty):
                yield line, [""] * width
            empty = 0
            if len(cells) != width:
                if any(cells[width:]):
                    raise table.misaligned(line, len(cells))
                cells = (cells + [None] * width)[:width]  # None shows that the row ended early
            yield line, cells

    table = Table(
        name=name, format=format, columns=column_names(names), rows=rows, unit=unit, header=header
    )
    if titles := [" ".join(filter(None, row)) for row in sample[:start] if any(row)]:
        table.notes.append(
            f"Skipped {counted(len(titles), 'row')} above the table: {listing(titles, most=3)}."
        )
    if extra_headers:
        skipped = sum(map(any, sample[start + 1 :][:extra_headers]))
        table.notes.append(f"Skipped {counted(skipped, 'more header row')}.")
    return table


def _count_extra_headers(names: list[str], below: Grid) -> int:
    """Count the rows under a survey's header that word its questions or hold its tool's marks."""
    count = 0
    for number, row in [(n, row) for n, row in enumerate(below, 1) if any(row)][:2]:
        for name, cell in zip(map(name_key, names), map(name_key, row), strict=False):
            if _SURVEY_MARK.match(cell) or cell != name == cell.replace(" ", ""):  # "Start Date"
                count = number
    return count


def column_names(names: list[str]) -> list[str]:
    """Name the unnamed columns by position, and number the repeats of a name, as in `tag (2)`."""
    seen: Counter[str] = Counter()
    unique: dict[str, None] = {}
    for position, name in enumerate(names, 1):
        name = base = name or f"column {position}"
        while name in unique:
            seen[base] += 1
            name = f"{base} ({seen[base] + 1})"
        unique[name] = None
    return list(unique)


def _find_start(name: str, grid: Grid, header: bool | None, wanted: set[str]) -> tuple[int, bool]:
    """Return the index of the table's first row, and whether that row is a header."""
    if header is not False and (named := _named_header(grid, wanted)) is not None:
        return named, True
    start = _below_titles(grid)
    if header is None:
        header = _is_header(grid[start], grid[start + 1 :])
    if header is None:
        raise InputError(
            f"The first row of {name} ({listing(grid[start])}) could be column names or data; "
            "pass --header or --no-header."
        )
    while (
        not header and start and any(grid[start - 1]) and len(grid[start - 1]) == len(grid[start])
    ):
        start -= 1  # no title after all, but data with empty cells
    return start, header


def _named_header(grid: Grid, wanted: set[str]) -> int | None:
    """Return the widest early row that holds a known column name, if it can be the header."""
    known = TEXT_NAMES | LABEL_NAMES | wanted
    widths = {}
    for index, row in enumerate(grid[:MOST_TITLE_ROWS]):
        keys = [name_key(cell) for cell in row if cell]
        hits = len(known.intersection(keys))
        if hits == 1 and len(keys) == 1 and any(map(any, grid[:index])):
            continue
        if hits >= 2 or (
            hits == 1
            and (index == 0 or _filled(grid[index - 1]) < len(keys))
            and not _recurs(row, grid[index + 1 :])
            and (wanted.intersection(keys) or all(_is_name(key) for key in keys))
        ):
            widths[index] = len(keys)
    if not widths:
        return None
    best = max(widths, key=widths.__getitem__)
    start = _below_titles(grid)
    if best < start and _is_header(grid[start], grid[start + 1 :]):
        return None  # a title such as "Review"
    return best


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
    return like_names if like_names == stands_out else None


def _recurs(row: list[str], below: Grid) -> bool:
    """Say whether any cell of a row is one of the repeated values of its column."""
    if len(row) > 1 and below.count(row) > max(1, len(below) / 20):
        return True  # more copies than the joining of files would leave of a header
    others = _columns([other for other in below if other != row])
    return any(
        cell in values and repeats(len(set(values)), len(values) + 1)
        for cell, values in zip(row, others, strict=False)
    )


def _columns(grid: Grid) -> Grid:
    return [list(filter(None, column)) for column in zip_longest(*grid, fillvalue="")]


def _is_name(cell: str) -> bool:
    return len(cell) <= 40 and len(cell.split()) <= 3 and not cell.endswith(tuple(".!?。！？"))


def _filled(row: list[str]) -> int:
    return sum(map(bool, row))

"""CSV and TSV: which separator, and whether quotes are syntax."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from itertools import islice

from crepe_kim.datasets.files.cells import listing
from crepe_kim.datasets.files.grid import MOST_TITLE_ROWS, find_table
from crepe_kim.datasets.files.options import ReadOptions
from crepe_kim.datasets.files.table import (
    LABEL_NAMES,
    SAMPLE_ROWS,
    TEXT_NAMES,
    Lines,
    Row,
    Table,
    name_key,
)
from crepe_kim.datasets.limits import MAX_CELL_CHARACTERS
from crepe_kim.datasets.streams import read_records
from crepe_kim.errors import InputError

SEPARATORS = "\t,;|"

_TSV_CELL = r'(?:"(?:[^"]++|"")*+"|[^"\t\r\n]*+)'
_TSV_RECORD = re.compile(rf"{_TSV_CELL}(?:\t{_TSV_CELL})*+[\r\n]*")


def open_delimited(
    name: str, lines: Lines, format: str, options: ReadOptions, wanted: Collection[str]
) -> Table:
    sample = list(islice(lines(), SAMPLE_ROWS))
    separator = options.separator
    if separator is None and _names_one_column(sample, wanted):
        separator = "\t"  # so that commas in the texts stay text
    separator = separator or _find_separator(name, sample, format, options.quote)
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
    """Whether the first line is a column's name, such as `text`, and not a title."""
    known = TEXT_NAMES | LABEL_NAMES | set(map(name_key, wanted))
    top = [split_names(line) for line in sample[:MOST_TITLE_ROWS]]
    if len(top) < 2 or len(top[0]) > 1 or top[0][0] not in known or not any(top[1]):
        return False
    return not any(names[1:] and known.intersection(names) for names in top[1:])


def split_names(line: str) -> list[str]:
    return [name_key(cell).strip('"') for cell in re.split(f"[{SEPARATORS}]", line)]


def _find_separator(name: str, sample: list[str], format: str, quote: str | None) -> str:
    """The one that cuts most rows into the same number of cells."""
    quotes = [None, '"', "'"] if quote is None else [None if quote == "none" else quote]
    scores = {
        separator: max(_regularity(sample, separator, mark) for mark in quotes)
        for separator in SEPARATORS
    }
    best = [separator for separator in SEPARATORS if scores[separator] == max(scores.values())]
    if format == "tsv" and scores["\t"]:
        return "\t"
    if scores[best[0]] <= 0.5:
        # A table too ragged to read, whose first line shows its separator; or a single column.
        first = next((line for line in sample if line.strip()), "")
        found = [mark for mark in SEPARATORS if any(row[1:] for row in _parse([first], mark, '"'))]
        return found[0] if found else "\t"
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


def _is_padded(rows: list[list[str]]) -> bool:
    """Whether the file puts a space after its separators, as in `a, b, c`."""
    spaced = [any(cell.startswith(" ") for cell in row[1:]) for row in rows if any(row[1:])]
    return sum(spaced) > 0.9 * len(spaced)


def _parse(sample: list[str], separator: str, quote: str | None) -> list[list[str]]:
    records = read_records(sample, "The file", separator, quote, strict=False)
    return [cells for _, cells in records if any(map(str.strip, cells))]


def _parses(sample: list[str], separator: str, quote: str | None) -> bool:
    try:
        list(read_records(sample, "The file", separator, quote))
    except InputError:
        return False
    return True


def _regularity(sample: list[str], separator: str, quote: str | None) -> float:
    """The share of rows that have the commonest number of cells, of two or more."""
    if quote is None and separator != "\t":  # only a TSV goes without quotes unasked
        quote = '"' if _parses(sample, separator, '"') else None
    if quote == "'" and not _parses(sample, separator, quote):
        return 0.0
    rows = _parse(sample, separator, quote)
    widths = Counter(len(row) for row in rows if len(row) > 1)
    return max(widths.values()) / len(rows) if widths else 0.0


def _tsv_quotes_are_syntax(name: str, lines: Iterable[str], sample: list[str]) -> bool:
    """Only if every quote in the whole file opens a cell, closes it, or is doubled inside it."""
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

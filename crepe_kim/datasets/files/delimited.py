"""Open a CSV or TSV file, finding its separator and whether its quotes are syntax."""

import re
from collections import Counter, deque
from collections.abc import Collection, Iterable, Iterator
from functools import partial
from itertools import islice

from crepe_kim.datasets.files.grid import MOST_TITLE_ROWS, find_table
from crepe_kim.datasets.files.options import ReadOptions
from crepe_kim.datasets.files.table import (
    LABEL_NAMES,
    SAMPLE_ROWS,
    TEXT_NAMES,
    Lines,
    Row,
    Table,
    UnreadableLabelsError,
    name_key,
)
from crepe_kim.datasets.limits import MAX_CELL_CHARACTERS
from crepe_kim.datasets.streams import read_records
from crepe_kim.errors import InputError
from crepe_kim.wording import listing

SEPARATORS = "\t,;|"

_TSV_CELL = r'(?:"(?:[^"]++|"")*+"|[^"\t\r\n]*+)'
_TSV_RECORD = re.compile(rf"{_TSV_CELL}(?:\t{_TSV_CELL})*+[\r\n]*")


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
    if separator is None:
        separator = _find_separator(name, sample, format, options.quote, labelled)
    if options.quote in (None, '"') and _escapes_with_backslashes(name, lines, separator):
        lines = partial(_unescaped, lines)
        sample = list(islice(lines(), SAMPLE_ROWS))
    quote = _find_quote(name, lines, sample, separator, options.quote)
    padded = _is_padded(_parse(sample, separator, quote))

    def records() -> Iterator[Row]:
        return read_records(lines(), name, separator, quote, padded=padded)

    table = find_table(name, "tsv" if separator == "\t" else "csv", records, options.header, wanted)
    table.quote = quote
    if len(table.columns) > 1:
        table.separator = separator
    else:
        table.format = format  # one column has no separator to name it by
    return table


def _find_quote(
    name: str, lines: Lines, sample: list[str], separator: str, given: str | None
) -> str | None:
    """Return the character around cells, or None where quotes are ordinary text."""
    if given is not None:
        return None if given == "none" else given
    if separator == "\t":
        return '"' if _tsv_quotes_are_syntax(name, lines(), sample) else None
    with_double = _regularity(sample, separator, '"')
    with_single = _regularity(sample, separator, "'")
    return "'" if with_single == 1 and with_double < 1 else '"'


def _names_one_column(sample: list[str], wanted: Collection[str]) -> bool:
    """Say whether the first line is a column's name, such as `text`, and not a title."""
    known = TEXT_NAMES | LABEL_NAMES | set(map(name_key, wanted))
    top = [split_names(line) for line in sample[:MOST_TITLE_ROWS]]
    if len(top) < 2 or not any(top[1]):
        return False  # a title has an empty row below it
    if len(top[0]) > 1 or top[0][0] not in known:
        return False
    has_header_below = any(len(names) > 1 and known.intersection(names) for names in top[1:])
    return not has_header_below


def split_names(line: str) -> list[str]:
    """Cut a line at every usual separator, into names that can be compared."""
    return [name_key(cell).strip('"') for cell in re.split(f"[{SEPARATORS}]", line)]


def _find_separator(
    name: str, sample: list[str], format: str, quote: str | None, labelled: bool
) -> str:
    """Return the separator that cuts most rows into the same number of cells."""
    quotes: list[str | None] = [None, '"', "'"]
    if quote is not None:
        quotes = [None if quote == "none" else quote]
    scores = {}
    for separator in SEPARATORS:
        scores[separator] = max(_regularity(sample, separator, mark) for mark in quotes)
    best = [separator for separator in SEPARATORS if scores[separator] == max(scores.values())]
    if format == "tsv" and scores["\t"]:
        return "\t"
    if scores[best[0]] <= 0.5:
        if labelled:
            _refuse_spaced_labels(name, sample)
        # A table too ragged to read, whose first line shows its separator; or a single column.
        first = next((line for line in sample if line.strip()), "")
        for separator in SEPARATORS:
            if any(len(row) > 1 for row in _parse([first], separator, '"')):
                return separator
        return "\t"
    if len(best) > 1 and best[0] != "\t":
        # Not a tie if the other separators only occur inside quotes.
        mark = '"' if quote is None else quotes[0]
        valid = [separator for separator in best if _parses(sample, separator, mark)]
        if valid:
            best = valid
        if len(best) > 1:
            raise InputError(
                f"The cells of {name} could be separated by {listing(best, 'or')}; "
                "say which with --separator."
            )
    return best[0]


def _refuse_spaced_labels(name: str, sample: list[str]) -> None:
    """Refuse lines that are no table, and whose first or last words repeat as labels do."""
    rows = [words for words in map(str.split, sample) if len(words) > 1]
    for place, index in {"first": 0, "last": -1}.items():
        words = [row[index] for row in rows]
        is_plain = all(re.fullmatch(r"[\w.+/:-]+", word) for word in words)
        if is_plain and 1 < len(set(words)) <= len(words) / 2:
            raise UnreadableLabelsError(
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
    spaced = []
    for _, *later_cells in rows:
        if any(later_cells):
            spaced.append(any(cell.startswith(" ") for cell in later_cells))
    return sum(spaced) > 0.9 * len(spaced)


def _parse(sample: list[str], separator: str, quote: str | None) -> list[list[str]]:
    """Cut lines into cells, forgiving faults, and leave out the empty rows."""
    records = read_records(sample, "The file", separator, quote, strict=False)
    return [cells for _, cells in records if any(map(str.strip, cells))]


def _parses(lines: Iterable[str], separator: str, quote: str | None) -> bool:
    """Say whether every quote that opens a cell also closes it."""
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
    record: list[str] = []  # the lines since a quote was opened
    quotes = 0
    length = 0
    doubtful_line = 0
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
        are_whole_rows = all(0 < part.count("\t") == usual_tabs[0][0] for part in record)
        if len(record) > 1 and are_whole_rows and not doubtful_line:
            doubtful_line = number + 1 - len(record)
        record = []
        quotes = 0
        length = 0
    if doubtful_line and not record:
        raise InputError(
            f"{name}, line {doubtful_line} opens a quote that takes in what look like whole rows; "
            "pass --quote none if quotes are ordinary text, or --quote '\"' if they are syntax."
        )
    return not record

"""Open a path as a table, whatever its format."""

import re
import shutil
import sys
import tempfile
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import islice
from pathlib import Path
from typing import IO

from crepe_kim.datasets.files import binary, folders
from crepe_kim.datasets.files.cells import printable
from crepe_kim.datasets.files.exports import recognise_export
from crepe_kim.datasets.files.grid import open_delimited, split_names
from crepe_kim.datasets.files.labels import LabelList
from crepe_kim.datasets.files.options import ReadOptions, TrainedOn
from crepe_kim.datasets.files.records import add_nested_columns, open_json
from crepe_kim.datasets.files.table import Lines, Row, Table, name_key
from crepe_kim.datasets.streams import read_lines
from crepe_kim.datasets.zhang import stream_zhang
from crepe_kim.errors import InputError
from crepe_kim.storage import StrPath

FASTTEXT_LABEL = re.compile(r"(?<!\S)__label__(\S*)\s?")
_QUOTED_LINE = re.compile(r'"(__label__.*)"\s*')  # saved as a CSV of one column


def _by_suffix(meanings: dict[str, str]) -> dict[str, str]:
    return {
        suffix: meaning for suffixes, meaning in meanings.items() for suffix in suffixes.split()
    }


_FORMATS = _by_suffix(
    {
        ".csv": "csv",
        ".tsv .tab": "tsv",
        ".json": "json",
        ".jsonl .ndjson": "jsonl",
        ".parquet .pq": "parquet",
        ".xlsx .xlsm": "xlsx",
    }
)
_UNREADABLE = _by_suffix(
    {
        ".xls .xlsb": "a binary Excel workbook, which is not read; save it as CSV or xlsx",
        ".ods": "an ODS spreadsheet, which is not read; save it as CSV or xlsx",
        ".numbers": "a Numbers spreadsheet, which is not read; save it as CSV or xlsx",
        ".arff": "in Weka's ARFF format, which is not read; save it as CSV in Weka's Explorer",
        ".arrow .arrows .feather .ipc": (
            "in the Arrow format, which is not read; save it as Parquet, with to_parquet() in "
            "datasets or pandas"
        ),
        ".yaml .yml": "YAML, which is not read; save it as CSV, or as a JSON array of objects",
        ".spacy": "a spaCy DocBin, which is not read; save each text and its cats as JSON Lines",
        ".zip .tar .tgz .bz2 .xz .zst .7z": "an archive, which is not read; unpack it",
    }
)
# No CSV begins like this: the label is followed by a space and not by a separator.
_FASTTEXT_LINE = re.compile(r'\s*"?__label__[^\s,;|"]+ +[^\s,;|]')


@contextmanager
def open_table(
    source: StrPath, options: ReadOptions, trained_on: TrainedOn, labelled: bool
) -> Iterator[Table]:
    """`source` is a file, a folder, or "-" for standard input."""
    path, name, wanted = Path(source), printable(source), options.column_names(trained_on)
    with ExitStack() as stack:
        if str(source) == "-":
            path, name = _spool(sys.stdin.buffer, stack), "Standard input"
        elif not path.exists():
            raise InputError(f"{name} does not exist; check the path.")
        elif path.is_fifo():
            path = _spool(stack.enter_context(path.open("rb")), stack)
        lines = partial(read_lines, path, options.encoding, name)
        format = (
            options.format
            or _format_by_name(name, Path(source), lines, options)
            or _format_by_content(lines, options, wanted, labelled)
        )
        if format in ("parquet", "xlsx") and path.suffix.lower() == ".gz":
            raise InputError(f"{name} is {format} inside gzip; expand it with gunzip first.")
        match format:
            case "folder":
                skipped = options.after_training(trained_on).skip_labels if labelled else ()
                table = folders.open_folder(name, path, options.encoding, skipped)
            case "parquet":
                table = binary.open_parquet(name, path)
            case "xlsx":
                table = binary.open_xlsx(name, path, options, wanted, labelled, stack)
            case "json" | "jsonl":
                table = open_json(name, lines, format)
            case "fasttext":
                table = open_fasttext(name, lines, labelled)
            case "zhang":
                table = open_zhang(name, lines)
            case "lines":
                table = open_lines(name, lines)
            case _:
                table = open_delimited(name, lines, format, options, wanted)
        if format in ("json", "jsonl", "parquet"):
            add_nested_columns(table, wanted)
        recognise_export(table)
        yield table


def _format_by_name(name: str, path: Path, lines: Lines, options: ReadOptions) -> str | None:
    if path.is_dir():
        return folders.format_of_folder(name, path)
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    if suffix in _UNREADABLE:
        raise InputError(f"{name} is {_UNREADABLE[suffix]}.")
    format = _FORMATS.get(suffix)
    may_be_misnamed = format in ("csv", "tsv") and not options.separator
    if may_be_misnamed and _FASTTEXT_LINE.match(next(filter(str.strip, lines()), "")):
        return "fasttext"
    return format


def _format_by_content(
    lines: Lines, options: ReadOptions, wanted: Collection[str], labelled: bool
) -> str:
    sample = [line for line in islice(lines(in_pieces=True), 100) if line.strip()]
    first = sample[0].strip() if sample else ""
    if re.match(r'\[\s*\{\s*"[^"]*"\s*:', "".join(sample[:3]).lstrip()):
        return "json"
    if FASTTEXT_LABEL.search(first):
        return "fasttext"
    if re.fullmatch(r'\{\s*"[^"]*"\s*:.*\}', first):
        return "jsonl"
    if labelled or options.separator or options.text or options.header:
        return "csv"
    # Texts to predict are plain lines, unless they clearly are a table.
    cells = set(split_names(first))
    names_a_column = len(cells) > 1 and cells & {"text", *map(name_key, wanted)}
    all_tabbed = len(sample) > 1 and all("\t" in line.strip() for line in sample)
    return "csv" if names_a_column or all_tabbed else "lines"


def _spool(stream: IO[bytes], stack: ExitStack) -> Path:
    """A pipe can be read only once, and finding a table takes more than one look."""
    copy = Path(stack.enter_context(tempfile.TemporaryDirectory())) / "input"
    with copy.open("wb") as file:
        shutil.copyfileobj(stream, file)
    return copy


def open_fasttext(name: str, lines: Lines, labelled: bool) -> Table:
    def rows() -> Iterator[Row]:
        for number, line in enumerate(lines(), 1):
            if quoted := _QUOTED_LINE.fullmatch(line):
                line = quoted[1].replace('""', '"')
            labels = LabelList(dict.fromkeys(FASTTEXT_LABEL.findall(line)))
            if labelled and any("__label__" in label for label in labels):
                raise InputError(
                    f"{name}, line {number} has two labels with no space between them; "
                    "put a space, and nothing else, before each __label__."
                )
            text = FASTTEXT_LABEL.sub("", line).strip()
            yield number, [text, labels if labels[1:] else "".join(labels)]

    return Table(name=name, format="fasttext", columns=["text", "label"], rows=rows)


def open_zhang(name: str, lines: Lines) -> Table:
    def rows() -> Iterator[Row]:
        return ((number, [text, label]) for number, text, label in stream_zhang(lines(), name))

    return Table(name=name, format="zhang", columns=["text", "label"], rows=rows)


def open_lines(name: str, lines: Lines) -> Table:
    def rows() -> Iterator[Row]:
        return ((number, [line.rstrip("\r\n")]) for number, line in enumerate(lines(), 1))

    return Table(name=name, format="lines", columns=["text"], rows=rows)

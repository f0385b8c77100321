"""Open a path as a table, whatever its format."""

import os
import re
import shutil
import sys
import tempfile
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path

from crepe_kim.datasets.files import binary, folders
from crepe_kim.datasets.files.delimited import open_delimited, split_names
from crepe_kim.datasets.files.exports import recognise_export
from crepe_kim.datasets.files.labels import LabelList
from crepe_kim.datasets.files.nested import add_nested_columns
from crepe_kim.datasets.files.options import ReadOptions, TrainedOn
from crepe_kim.datasets.files.records import open_records
from crepe_kim.datasets.files.table import Lines, Row, Table, UnreadableLabelsError, name_key
from crepe_kim.datasets.streams import encoding_of, read_lines, refuse_lfs_pointer
from crepe_kim.datasets.zhang import stream_zhang
from crepe_kim.errors import InputError
from crepe_kim.storage import StrPath
from crepe_kim.wording import printable

_FORMATS = {
    ".csv": "csv", ".tsv": "tsv", ".tab": "tsv",
    ".json": "json", ".jsonl": "jsonl", ".ndjson": "jsonl", ".yaml": "yaml", ".yml": "yaml",
    ".parquet": "parquet", ".pq": "parquet", ".xlsx": "xlsx", ".xlsm": "xlsx",
}  # fmt: skip
_UNREADABLE = {
    ".xls .xlsb": "a binary Excel workbook, which is not read; save it as CSV or xlsx",
    ".ods": "an ODS spreadsheet, which is not read; save it as CSV or xlsx",
    ".numbers": "a Numbers spreadsheet, which is not read; save it as CSV or xlsx",
    ".arff": "in Weka's ARFF format, which is not read; save it as CSV in Weka's Explorer",
    ".arrow .arrows .feather .ipc": (
        "in the Arrow format, which is not read; save it as Parquet, with to_parquet() in "
        "datasets or pandas"
    ),
    ".spacy": "a spaCy DocBin, which is not read; save each text and its cats as JSON Lines",
    ".pkl .pickle .joblib": (
        "a pickle, which is not read because it can run code; load it in Python, and save it "
        "with to_parquet() or to_csv()"
    ),
    ".pdf .doc .docx .rtf": "a document, not a table; save its texts and labels as CSV",
    ".zip .tar .tgz .bz2 .xz .zst .7z": "an archive, which is not read; unpack it",
}
# A comma after a fastText label is no part of it. Only some files let one end the label unspaced.
_FASTTEXT_LABEL = re.compile(r"(?<!\S)__label__(\S*?)(?: ?,)?(?:\s|$)")
_LABEL_AND_COMMA = re.compile(r"^(\s*__label__[^\s,]+),(?!__label__)")
_QUOTED_LINE = re.compile(r'"(__label__.*)"\s*')  # saved as a CSV of one column
# No CSV begins like this: the label is followed by a space or by another label.
_FASTTEXT_LINE = re.compile(r'\s*"?__label__[^\s,;|"]+( +[^\s,;|]|\t__label__)')


@contextmanager
def open_table(
    source: StrPath, options: ReadOptions, trained_on: TrainedOn, labelled: bool
) -> Iterator[Table]:
    """Open a file, a folder, or "-" for standard input, as a table."""
    wanted = options.column_names(trained_on)
    with ExitStack() as stack:
        source = stack.enter_context(rereadable(source))
        path = Path(source)
        name = printable(source)
        if not path.exists():
            raise InputError(f"{name} does not exist; check the path.")
        refuse_lfs_pointer(path, name)

        lines = partial(read_lines, path, options.encoding, name)
        format = options.format
        if format is None:
            format = _format_by_name(name, path, lines, options, labelled)
        if format is None:
            format = _format_by_content(lines, options, wanted, labelled)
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
            case "json" | "jsonl" | "yaml":
                table = open_records(name, lines, format, wanted)
            case "fasttext" | "zhang" | "lines":
                columns = ["text"] if format == "lines" else ["text", "label"]
                rows = partial(_line_rows, name, lines, format, labelled)
                table = Table(name=name, format=format, columns=columns, rows=rows)
            case _:
                table = open_delimited(name, lines, format, options, wanted, labelled)
        if format in ("json", "jsonl", "yaml", "parquet"):
            texts = options.text_names(trained_on)
            add_nested_columns(table, wanted, texts, options.label_names(trained_on))
        table.encoding = encoding_of(path, options.encoding)
        recognise_export(table, labelled)
        yield table


def _format_by_name(
    name: str, path: Path, lines: Lines, options: ReadOptions, labelled: bool
) -> str | None:
    """Return the format that a folder or a suffix shows, or None if the suffix says nothing."""
    if path.is_dir():
        return folders.format_of_folder(name, path)
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    for suffixes, cause in _UNREADABLE.items():
        if suffix in suffixes.split():
            raise InputError(f"{name} is {cause}.")
    if labelled and suffix in (".md", ".markdown"):
        raise UnreadableLabelsError(
            f"{name} is Markdown, not a table; save it as CSV, or if it is in Rasa's old format, "
            "convert it to YAML with rasa data convert nlu."
        )
    format = _FORMATS.get(suffix)
    may_be_misnamed = format in ("csv", "tsv") and not options.separator
    if may_be_misnamed and _FASTTEXT_LINE.match(next(filter(str.strip, lines()), "")):
        return "fasttext"
    return format


def _format_by_content(
    lines: Lines, options: ReadOptions, wanted: Collection[str], labelled: bool
) -> str:
    """Return the format that a text file's first lines show."""
    sample = [line for line in islice(lines(in_pieces=True), 100) if line.strip()]
    first = sample[0].strip() if sample else ""
    if re.match(r'\[\s*\{\s*"[^"]*"\s*:', "".join(sample[:3]).lstrip()):
        return "json"
    if _FASTTEXT_LABEL.search(first):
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


@dataclass(frozen=True)
class _SpooledPipe(os.PathLike[str]):
    """Stand for a pipe: it is opened as its copy, and messages call it by its own name."""

    copy: Path
    name: str

    def __fspath__(self) -> str:
        return str(self.copy)

    def __str__(self) -> str:
        return self.name


@contextmanager
def rereadable(source: StrPath) -> Iterator[StrPath]:
    """Copy standard input or a pipe to a file, because finding a table takes more than one look."""
    is_standard_input = str(source) == "-"
    if not is_standard_input and not Path(source).is_fifo():
        yield source
        return
    with ExitStack() as stack:
        if is_standard_input:
            stream = sys.stdin.buffer
            name = "Standard input"
        else:
            stream = stack.enter_context(Path(source).open("rb"))
            name = str(source)
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        copy = Path(folder, Path(source).name)  # a named pipe's suffix gives its format
        with copy.open("wb") as file:
            shutil.copyfileobj(stream, file)
        yield _SpooledPipe(copy, name)


def _line_rows(name: str, lines: Lines, format: str, labelled: bool) -> Iterator[Row]:
    """Yield the rows of a format that has a text on each line."""
    if format == "zhang":
        return ((number, [text, label]) for number, text, label in stream_zhang(lines(), name))
    if format == "lines":
        return ((number, [line.rstrip("\r\n")]) for number, line in enumerate(lines(), 1))
    return _fasttext_rows(name, lines, labelled)


def _fasttext_rows(name: str, lines: Lines, labelled: bool) -> Iterator[Row]:
    """Yield each line's text, and its label or its list of them."""
    comma_ends_label = all(_LABEL_AND_COMMA.match(line) for line in lines() if "__label__" in line)
    for number, line in enumerate(lines(), 1):
        quoted = _QUOTED_LINE.fullmatch(line)
        if quoted:
            line = quoted[1].replace('""', '"')
        if comma_ends_label:
            line = _LABEL_AND_COMMA.sub(r"\1 ", line)
        labels = LabelList(dict.fromkeys(_FASTTEXT_LABEL.findall(line)))
        if labelled and any("__label__" in label for label in labels):
            raise InputError(
                f"{name}, line {number} has two labels with no space between them; "
                "put a space before each __label__."
            )
        text = _FASTTEXT_LABEL.sub("", line).strip()
        yield number, [text, labels if len(labels) > 1 else "".join(labels)]

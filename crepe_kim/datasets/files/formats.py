"""From a path to a table, whatever the format."""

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

from crepe_kim.datasets.files import binary, plain
from crepe_kim.datasets.files.cells import inert
from crepe_kim.datasets.files.delimited import Lines, open_delimited, split_names
from crepe_kim.datasets.files.options import ReadOptions
from crepe_kim.datasets.files.table import Table, name_key
from crepe_kim.datasets.streams import read_lines
from crepe_kim.errors import InputError
from crepe_kim.storage import StrPath

_BY_SUFFIX = {
    ".csv": "csv",
    ".tsv": "tsv",
    ".tab": "tsv",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".json": "jsonl",
    ".parquet": "parquet",
    ".pq": "parquet",
    ".xlsx": "xlsx",
    ".xlsm": "xlsx",
}
_UNREADABLE = {".xls", ".ods", ".numbers", ".zip", ".tar", ".tgz", ".bz2", ".xz", ".zst", ".7z"}
_LINE_FORMATS = {
    "jsonl": plain.open_jsonl,
    "fasttext": plain.open_fasttext,
    "zhang": plain.open_zhang,
    "lines": plain.open_lines,
}


@contextmanager
def open_table(
    source: StrPath, options: ReadOptions, wanted: Collection[str], labelled: bool
) -> Iterator[Table]:
    """`source` is a file, a folder, or "-" for standard input."""
    path, name = Path(source), inert(source)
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
            or _format_by_name(name, Path(source))
            or _format_by_content(lines, options, wanted, labelled)
        )
        if format in ("parquet", "xlsx") and path.suffix.lower() == ".gz":
            raise InputError(f"{name} is {format} inside gzip; expand it with gunzip first.")
        if format == "folder":
            yield plain.open_folder(name, path, options.encoding)
        elif format == "parquet":
            yield binary.open_parquet(name, path, stack)
        elif format == "xlsx":
            yield binary.open_xlsx(name, path, options, wanted, labelled, stack)
        elif format in _LINE_FORMATS:
            yield _LINE_FORMATS[format](name, lines)
        else:
            yield open_delimited(name, lines, format, options, wanted)


def _format_by_name(name: str, path: Path) -> str | None:
    if path.is_dir():
        return "folder"
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    if suffix in _UNREADABLE:
        raise InputError(f"{name}: {suffix} files are not read; unpack it, or save it as CSV.")
    return _BY_SUFFIX.get(suffix)


def _format_by_content(
    lines: Lines, options: ReadOptions, wanted: Collection[str], labelled: bool
) -> str:
    sample = [line for line in islice(lines(), 100) if line.strip()]
    first = sample[0].strip() if sample else ""
    if plain.FASTTEXT_LABEL.search(first):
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

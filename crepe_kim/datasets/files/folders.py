"""Read a folder that holds a folder for each class, or the parts of one Parquet table."""

import re
from collections.abc import Collection, Iterator
from itertools import chain
from pathlib import Path

from crepe_kim.datasets import limits
from crepe_kim.datasets.files.labels import clean_label
from crepe_kim.datasets.files.table import Row, Table
from crepe_kim.datasets.streams import read_lines
from crepe_kim.errors import InputError
from crepe_kim.wording import counted, listing, printable

_SYSTEM_FILES = {"thumbs.db", "desktop.ini", "__macosx"}
_TABLE = re.compile(r".*\.(csv|tsv|tab|jsonl?|ndjson|parquet|pq|xlsx|arrow)(\.gz)?", re.IGNORECASE)
_SPLIT = re.compile(r"(?<![a-z])(train|test|validation|valid|val|dev|unsupervised)(?![a-z])")


def open_folder(name: str, folder: Path, encoding: str, skipped: Collection[str]) -> Table:
    """Read each file as a text, labelled by its folder. With no folders, there are no labels."""
    entries = _entries(folder)
    classes = [entry for entry in entries if entry.is_dir()]

    def rows() -> Iterator[Row]:
        files = chain.from_iterable(map(_entries, classes)) if classes else _entries(folder)
        for number, file in enumerate(files, 1):
            label = file.parent.name if classes else ""
            text = "" if clean_label(label) in skipped else _read_text(file, encoding)
            yield number, [file.relative_to(folder).as_posix(), text, label]

    table = Table(
        name=name, format="folder", columns=["file", "text", "label"], rows=rows, unit="file"
    )
    loose = [entry.name for entry in entries if not entry.is_dir()]
    if classes and loose:
        table.notes.append(
            f"Skipped {counted(len(loose), 'file')} outside the class folders: {listing(loose)}."
        )
    return table


def format_of_folder(name: str, folder: Path) -> str:
    """Return "parquet" or "folder", or refuse tables that would each be taken for one text."""
    inner = [entry for entry in _entries(folder) if entry.is_dir()]
    if not inner and _parts(folder) and 2 * len(_parts(folder)) >= len(_data_files(folder)):
        return "parquet"

    parents = inner if inner else [folder]
    contents = [files for files in map(_data_files, parents) if files]
    if not contents:
        return "folder"
    if all(2 * len(_tables(files)) >= len(files) for files in contents):
        what = "tables, not texts"
    elif len(inner) > 1 and all(_SPLIT.fullmatch(entry.name.lower()) for entry in inner):
        what = "splits of the data, not classes"
    else:
        return "folder"

    # Suggest the training file, or its folder if it is one of several Parquet parts.
    choices = _tables(list(chain.from_iterable(contents)))
    if not choices:
        choices = inner
    example = min(choices, key=lambda file: "train" not in file.relative_to(folder).as_posix())
    if inner and len(_parts(example.parent)) > 1:
        example = example.parent
    holders = f"{name} holds"
    if inner:
        holders = f"In {name}, {listing([entry.name for entry in inner])} hold"
    raise InputError(
        f"{holders} {what}; give one, such as {printable(example)}, "
        "or pass --format folder if each file is one text."
    )


def parquet_parts(name: str, folder: Path) -> tuple[list[Path], list[str]]:
    """Return a folder's Parquet files, and a note on any others."""
    parts = _parts(folder)
    if not parts:
        raise InputError(f"{name} holds no Parquet file; give the folder that does.")
    splits = set()
    for part in parts:
        splits.update(_SPLIT.findall(part.name.lower())[-1:])  # the last, as in "dev-set-train"
    if len(splits) > 1:
        raise InputError(
            f"{name} holds the splits {listing(sorted(splits))}, which must not be mixed; "
            "give one file, or put the parts of each split in a folder of their own."
        )
    others = [file.name for file in _data_files(folder) if file not in parts]
    note = f"Skipped {counted(len(others), 'file')} beside the Parquet parts: {listing(others)}."
    return parts, [note] if others else []


def _tables(files: list[Path]) -> list[Path]:
    return [file for file in files if _TABLE.fullmatch(file.name)]


def _parts(folder: Path) -> list[Path]:
    return [file for file in _data_files(folder) if file.suffix.lower() in (".parquet", ".pq")]


def _data_files(folder: Path) -> list[Path]:
    """List a folder without the records that Spark and Dask keep there, such as `_SUCCESS`."""
    return [entry for entry in _entries(folder) if not entry.name.startswith("_")]


def _entries(folder: Path) -> list[Path]:
    """List a folder in order, without hidden files and those that the system keeps there."""
    try:
        entries = sorted(folder.iterdir())
    except OSError as error:
        raise InputError(
            f"{printable(folder)} cannot be read as a folder: {error.strerror}."
        ) from None
    return [
        entry
        for entry in entries
        if not entry.name.startswith(".") and entry.name.lower() not in _SYSTEM_FILES
    ]


def _read_text(file: Path, encoding: str) -> str:
    if not file.is_file():
        raise InputError(
            f"{printable(file)} is not a file; name the folder that holds one folder for "
            "each class, with one file for each text."
        )
    parts = []
    length = 0
    for line in read_lines(file, encoding, printable(file)):
        parts.append(line.rstrip("\r\n"))
        length += len(line)
        if length > limits.MAX_CELL_CHARACTERS:
            raise limits.too_long(printable(file))
    return "\n".join(parts)

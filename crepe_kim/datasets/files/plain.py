"""Text formats whose columns need no finding: JSON Lines, fastText, Zhang, lines, folders."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from crepe_kim.datasets import limits
from crepe_kim.datasets.files.cells import counted, inert, listing
from crepe_kim.datasets.files.delimited import Lines
from crepe_kim.datasets.files.table import Row, Table
from crepe_kim.datasets.streams import read_lines
from crepe_kim.datasets.zhang import stream_zhang
from crepe_kim.errors import InputError

FASTTEXT_LABEL = re.compile(r"(?<!\S)__label__(\S*)\s?")

_SYSTEM_FILES = {"thumbs.db", "desktop.ini", "__macosx"}


def open_jsonl(name: str, lines: Lines) -> Table:
    def objects() -> Iterator[tuple[int, dict[str, Any]]]:
        for number, line in enumerate(lines(), 1):
            if not line.strip():
                continue
            try:
                value = json.loads(line)
            except (ValueError, RecursionError):
                value = None
            if not isinstance(value, dict):
                raise InputError(
                    f"{name}, line {number} is not a whole JSON object; JSON Lines has one on "
                    "each line, with no array around them."
                )
            yield number, value

    keys: dict[str, None] = {}
    for _, value in objects():  # a key may first appear on the last line
        keys.update(dict.fromkeys(value))
        if len(keys) > limits.MAX_COLUMNS:
            raise InputError(
                f"{name} has over {limits.MAX_COLUMNS:,} different keys; "
                "use the same keys on every line."
            )
    if not keys:
        raise InputError(f"{name} is empty.")
    return Table(
        name=name,
        format="jsonl",
        columns=list(keys),
        rows=lambda: ((number, [value.get(key) for key in keys]) for number, value in objects()),
    )


def open_fasttext(name: str, lines: Lines) -> Table:
    def rows() -> Iterator[Row]:
        for number, line in enumerate(lines(), 1):
            labels = list(dict.fromkeys(FASTTEXT_LABEL.findall(line)))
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


def open_folder(name: str, folder: Path, encoding: str) -> Table:
    """A folder for each class, a file for each text. With no folders, the files have no label."""
    entries = _entries(folder)
    classes = [entry for entry in entries if entry.is_dir()]

    def rows() -> Iterator[Row]:
        files = (file for parent in classes or [folder] for file in _entries(parent))
        for number, file in enumerate(files, 1):
            if not file.is_file():
                raise InputError(
                    f"{inert(file)} is not a file; name the folder that holds one folder for "
                    "each class, with one file for each text."
                )
            label = file.parent.name if classes else ""
            yield number, [file.relative_to(folder).as_posix(), _read_text(file, encoding), label]

    table = Table(
        name=name, format="folder", columns=["file", "text", "label"], rows=rows, unit="file"
    )
    if classes and (loose := [entry.name for entry in entries if not entry.is_dir()]):
        table.notes.append(
            f"Skipped {counted(len(loose), 'file')} outside the class folders: {listing(loose)}."
        )
    return table


def _entries(folder: Path) -> list[Path]:
    try:
        entries = sorted(folder.iterdir())
    except OSError as error:
        raise InputError(f"{inert(folder)} cannot be read as a folder: {error.strerror}.") from None
    return [
        entry
        for entry in entries
        if not entry.name.startswith(".") and entry.name.lower() not in _SYSTEM_FILES
    ]


def _read_text(file: Path, encoding: str) -> str:
    parts, length = [], 0
    for line in read_lines(file, encoding, inert(file)):
        parts.append(line.rstrip("\r\n"))
        length += len(line)
        if length > limits.MAX_CELL_CHARACTERS:
            raise limits.too_long(inert(file))
    return "\n".join(parts)

"""The CSV files of Zhang, Zhao and LeCun (2015): a class counted from 1, then text fields."""

import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

from crepe_kim.datasets.streams import read_lines, read_records
from crepe_kim.errors import InputError
from crepe_kim.storage import StrPath


def read_zhang(path: StrPath) -> tuple[list[str], list[str]]:
    """Return the texts and their labels, which stay strings: "1", "2", ..."""
    texts = []
    labels = []
    for _, text, label in stream_zhang(read_lines(Path(path)), str(path)):
        texts.append(text)
        labels.append(label)
    return texts, labels


def stream_zhang(lines: Iterable[str], name: str) -> Iterator[tuple[int, str, str]]:
    """Yield line number, text and label. As in Crepe, the fields are joined last to first."""
    for line, cells in read_records(lines, name):
        if not cells:
            continue
        label, *fields = cells
        if not (fields and label.isdecimal()):
            raise InputError(
                f"{name}, line {line} is not in Zhang's format (a class number, then text fields, "
                "with no header); read it without --format zhang."
            )
        yield line, " ".join(reversed(fields)).replace("\\n", "\n"), sys.intern(label)

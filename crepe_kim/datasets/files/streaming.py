"""Opening a file for evaluation or prediction, which hold only a chunk of it at a time."""

from collections.abc import Iterator
from contextlib import contextmanager

from crepe_kim.datasets.files.formats import open_table
from crepe_kim.datasets.files.options import ReadOptions, TrainedOn
from crepe_kim.datasets.files.reader import NotOneLabelError, Reader
from crepe_kim.storage import StrPath


@contextmanager
def open_labelled(
    path: StrPath, options: ReadOptions | None = None, *, trained_on: TrainedOn = None
) -> Iterator[Reader]:
    """Stream texts and labels. Rows that lack either are left out and counted.

    Args:
        path: A file, a folder, or "-" for standard input.
        options: What cannot be found from the file.
        trained_on: A model's `columns_`, to read the file as its training file was read. Without
            it, the file is first searched for a row with several labels.

    Yields:
        The reader, as a context manager.
    """
    options = options or ReadOptions()
    with open_table(path, options, trained_on, labelled=True) as table:
        multi_label = not trained_on and _has_several(Reader(table, options, None, True))
        yield Reader(table, options, trained_on, True, multi_label=multi_label)


@contextmanager
def open_texts(
    path: StrPath, options: ReadOptions | None = None, *, trained_on: TrainedOn = None
) -> Iterator[Reader]:
    """Stream every row, with or without text, with all its cells.

    Args:
        path: A file, a folder, or "-" for standard input.
        options: What cannot be found from the file.
        trained_on: A model's `columns_`, whose text columns are looked for first.

    Yields:
        The reader, as a context manager.
    """
    options = options or ReadOptions()
    with open_table(path, options, trained_on, labelled=False) as table:
        yield Reader(table, options, trained_on, False)


def _has_several(reader: Reader) -> bool:
    try:
        for _ in reader.examples():
            pass
    except NotOneLabelError:
        return True
    return False

"""Read whole files into memory, for training."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Any

from crepe_kim.datasets import limits
from crepe_kim.datasets.files.formats import open_table
from crepe_kim.datasets.files.labels import is_quantity, shortest_spellings
from crepe_kim.datasets.files.options import ReadOptions, TrainedOn
from crepe_kim.datasets.files.reader import NotOneLabelError, Reader, Reading, open_texts
from crepe_kim.datasets.files.times import read_times
from crepe_kim.errors import InputError
from crepe_kim.storage import StrPath
from crepe_kim.wording import listing


@dataclass
class Labelled:
    """Hold the labelled rows of one file or of several.

    Attributes:
        texts: The text of each row.
        labels: A string for each row, or a list of them if `reading.multi_label`.
        reading: How the first file was read.
        readings: The same for each file.
        unlabelled: The texts of the rows that were left out for having no label.
        columns: With `keep_rows`, the columns of all the files.
        rows: With `keep_rows`, each row's cells, with None under a column that its file lacks.
        row_numbers: With `keep_rows`, each row's number. The count starts at 1, includes the rows
            that were left out, and runs on from file to file.
        groups: With `ReadOptions.group`, each row's group, which is "" where the cell is empty.
            It is None if the column is optional and no file has it.
        unlabelled_groups: The same for the rows in `unlabelled`.
        times: With `ReadOptions.time`, a number for each row that is larger for later rows.
    """

    texts: list[str]
    labels: list[Any]
    reading: Reading
    readings: list[Reading] = field(default_factory=list)
    unlabelled: list[str] = field(default_factory=list)
    columns: list[str] = field(default_factory=list)
    rows: list[list[Any]] = field(default_factory=list)
    row_numbers: list[int] = field(default_factory=list)
    groups: list[str] | None = None
    times: list[float] | None = None
    unlabelled_groups: list[str] | None = None

    def __post_init__(self) -> None:
        if not self.readings:
            self.readings = [self.reading]

    @property
    def has_suggested_rows(self) -> bool:
        """Say whether any of the files holds rows that `suggest` chose, and not at random."""
        return any(reading.has_suggested_rows for reading in self.readings)

    @property
    def classes(self) -> list[str]:
        """List the different labels, in the order in which they first occur."""
        labels = chain.from_iterable(self.labels) if self.reading.multi_label else self.labels
        return list(dict.fromkeys(labels))


def read_labelled(
    path: StrPath,
    options: ReadOptions | None = None,
    *,
    trained_on: TrainedOn = None,
    keep_rows: bool = False,
) -> Labelled:
    """Read a file's texts and labels. Rows that lack either are left out and counted.

    Args:
        path: A file, a folder, or "-" for standard input.
        options: What cannot be found from the file.
        trained_on: The training file's `reading.trained_on`, to read this file in the same way.
        keep_rows: Whether to keep every cell of the rows too.

    Returns:
        The texts, the labels, and the record of how they were read.

    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "tickets.csv")
    ...     _ = path.write_text("text,team\\nIt came late,delivery\\nI paid twice,billing\\n")
    ...     read_labelled(path).labels
    ['delivery', 'billing']
    """
    return read_labelled_files([path], options, trained_on=trained_on, keep_rows=keep_rows)


def read_labelled_files(
    paths: Sequence[StrPath],
    options: ReadOptions | None = None,
    *,
    trained_on: TrainedOn = None,
    keep_rows: bool = False,
) -> Labelled:
    """Read several files as one, each by its own format and header.

    Args:
        paths: The files. If any has several labels on a row, all give lists of labels.
        options: What cannot be found from the files. It holds for each.
        trained_on: As for `read_labelled`.
        keep_rows: As for `read_labelled`.

    Returns:
        The rows of all the files, in order.
    """
    if not paths:
        raise InputError("There is no file to read; give at least one.")
    if options is None:
        options = ReadOptions()
    with ExitStack() as stack:
        tables = []
        for path in paths:
            tables.append(stack.enter_context(open_table(path, options, trained_on, labelled=True)))

        def read(multi_label: bool) -> Labelled:
            readers = [
                Reader(table, options, trained_on, labelled=True, multi_label=multi_label)
                for table in tables
            ]
            data = _collect(readers, options, keep_rows)
            if not trained_on:  # a file to score a model on may be of one day, or be very small
                _refuse_equal_times(data)
                _refuse_a_quantity(data)
            return data

        # The first row with several labels makes the reading start again, with a list on each row.
        try:
            return read(multi_label=False)
        except NotOneLabelError:
            if trained_on:
                raise
        return read(multi_label=True)


def read_texts(
    path: StrPath, options: ReadOptions | None = None, trained_on: TrainedOn = None
) -> list[str]:
    """Read a file's texts, whether or not it has labels.

    Args:
        path: A file, a folder, or "-" for standard input.
        options: What cannot be found from the file. Those about labels are ignored.
        trained_on: The training file's `reading.trained_on`. Its text columns take the place of
            `options.text`, and are used if this file has them.

    Returns:
        The texts that are not blank.
    """
    texts, _ = read_unlabelled(path, options, trained_on)
    return texts


def read_unlabelled(
    path: StrPath, options: ReadOptions | None = None, trained_on: TrainedOn = None
) -> tuple[list[str], list[str] | None]:
    """Read a file's texts with their groups, whether or not it has labels.

    Args:
        path: A file, a folder, or "-" for standard input.
        options: As for `read_texts`. The column of groups is looked for by its name.
        trained_on: As for `read_texts`.

    Returns:
        The texts that are not blank, and the group of each. A group is "" where its cell is
        empty, and the groups are None if the file has no such column.
    """
    if options is None:
        options = ReadOptions()
    options = replace(options, label=None, text=() if trained_on else options.text)
    texts = []
    groups = []
    with open_texts(path, options, trained_on=trained_on) as reader:
        for example in reader.examples():
            if example.text.strip():
                texts.append(example.text)
                groups.append(example.group)
    return texts, groups if reader.has_groups else None


def _collect(readers: list[Reader], options: ReadOptions, keep_rows: bool) -> Labelled:
    """Gather the rows of every reader."""
    readings = [reader.reading for reader in readers]
    data = Labelled([], [], readings[0], readings)
    number = 0
    if keep_rows:
        data.columns = list(dict.fromkeys(chain.from_iterable(r.columns for r in readings)))
    groups = []
    unlabelled_groups = []
    times = []
    places: dict[str, str] = {}  # where each time first occurs
    for reader in readers:
        for cells, text, label, left_out, group, time, line in reader.examples():
            number += 1
            if left_out == "no_label":
                data.unlabelled.append(text)
                unlabelled_groups.append(group)
            if left_out:
                continue
            data.texts.append(text)
            data.labels.append(label)
            groups.append(group)
            if options.time is not None:
                times.append(time)
                places.setdefault(time, reader.where(line))
            if keep_rows:
                by_name = dict(zip(reader.reading.columns, cells, strict=True))
                data.rows.append([by_name.get(name) for name in data.columns])
                data.row_numbers.append(number)
    if times:
        numbers, notes = read_times(places)
        data.times = [numbers[time] for time in times]
        data.reading.notes += notes
    if any(reader.has_groups for reader in readers):
        data.groups = groups
        data.unlabelled_groups = unlabelled_groups
    _merge_spellings(data)
    return data


def _refuse_equal_times(data: Labelled) -> None:
    if data.times is not None and len(data.times) > 1 and len(set(data.times)) == 1:
        raise InputError(
            f"Every row of {data.reading.name} has the same time under --time, so none is the "
            "latest; name a column whose times differ, or leave out --time."
        )


def _refuse_a_quantity(data: Labelled) -> None:
    if data.reading.multi_label or data.reading.label_separator == "none":
        return
    classes = data.classes
    if is_quantity(classes, len(data.labels)):
        raise InputError(
            f"The labels in {data.reading.name} are a measured quantity, with {len(classes):,} "
            f"values such as {listing(classes[:3])}. A classifier needs classes; bin them. If "
            "they are codes, pass --label-separator none to keep them as they are."
        )


def _merge_spellings(data: Labelled) -> None:
    """Make one class of `1` and `1.0` where the files have both, spelled the shorter way."""
    merged = shortest_spellings(data.classes)
    if len(set(merged.values())) > limits.MAX_CLASSES:
        raise InputError(
            f"Together the files have more than {limits.MAX_CLASSES:,} labels, the limit for "
            "classes; name the right column with --label."
        )
    changed = [label for label in merged if merged[label] != label]
    if changed:
        if data.reading.multi_label:
            data.labels = [list(dict.fromkeys(map(merged.get, row))) for row in data.labels]
        else:
            data.labels = [merged[label] for label in data.labels]
        kept = [merged[label] for label in changed]
        data.reading.notes.append(f"Read the label {listing(changed)} as {listing(kept)}.")

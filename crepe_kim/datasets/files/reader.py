"""Stream a table's rows as texts and labels, and record how they were read."""

from collections.abc import Iterator
from contextlib import contextmanager
from copy import copy
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, NamedTuple

from crepe_kim.datasets import limits
from crepe_kim.datasets.files import suggested
from crepe_kim.datasets.files.cells import cell_text, count_words
from crepe_kim.datasets.files.columns import Choice, choose_columns
from crepe_kim.datasets.files.formats import open_table
from crepe_kim.datasets.files.label_columns import IndicatorColumns, NameColumns, hold_names
from crepe_kim.datasets.files.labels import (
    FASTTEXT_PREFIX,
    ClassName,
    clean_label,
    plain_form,
)
from crepe_kim.datasets.files.options import ReadOptions, TrainedOn
from crepe_kim.datasets.files.output import unguarded
from crepe_kim.datasets.files.table import (
    SAMPLE_ROWS,
    NoLabelsError,
    Table,
    is_positional,
    name_key,
    without_number,
)
from crepe_kim.errors import InputError
from crepe_kim.storage import StrPath
from crepe_kim.wording import counted, listing

_LEFT_OUT = {
    "no_text": "with no text",
    "no_label": "with no label",
    "skipped_label": "under --skip-label",
    "rejected": "marked as rejected, ignored or cancelled",
    "too_short": "under --min-words",
    "repeated_header": "repeating the header",
}

CHUNK_ROWS = 4_096
CHUNK_CHARACTERS = 4_000_000
_FEW_SHORT_ROWS = 10  # more, if also a fifth of the rows, show a file that is wrongly cut up

LabelSource = NameColumns | IndicatorColumns


@dataclass(kw_only=True)
class Reading:
    """Record how a file was read, as plain data. The counts grow while it streams.

    Attributes:
        columns: The file's own columns.
        nested_columns: The values inside them that `--text` and `--label` can name too.
        label_column: The column of labels, or None if there are `label_columns`.
        label_columns: The columns of labels, where there are several with different names.
        multi_label: Whether each row has a list of labels.
        rows: How many rows were kept.
        left_out: How many were not, for each reason.
    """

    name: str
    format: str
    encoding: str
    separator: str | None
    quote: str | None
    header: bool | None
    columns: list[str]
    text_columns: list[str]
    label_column: str | None
    notes: list[str]
    nested_columns: list[str] = field(default_factory=list)
    label_columns: list[str] = field(default_factory=list)
    multi_label: bool = False
    label_separator: str | None = None
    skip_labels: list[str] = field(default_factory=list)
    empty_labels: str | None = None
    rows: int = 0
    left_out: dict[str, int] = field(default_factory=lambda: dict.fromkeys(_LEFT_OUT, 0))
    rows_with_stray_cells: int = 0

    @property
    def trained_on(self) -> dict[str, Any]:
        """Return what a model keeps, so that other files can be read in the same way."""
        optional = [
            "multi_label",
            "label_columns",
            "label_separator",
            "skip_labels",
            "empty_labels",
        ]
        given = {name: getattr(self, name) for name in optional if getattr(self, name)}
        return {"text": self.text_columns, "label": self.label_column, **given}

    @property
    def has_suggested_rows(self) -> bool:
        """Say whether `suggest` chose the file's rows, and not at random."""
        return suggested.has_column(self.columns, suggested.STANDS_FOR)

    @property
    def score_warnings(self) -> list[str]:
        """Give a sentence for any reason that a score on the file's rows would mislead."""
        if not self.has_suggested_rows:
            return []
        return [
            f"{self.name} holds suggested rows, which are unlike other texts, so a score on them "
            "is no estimate; for a fair one, label the rows that suggest --random draws."
        ]

    def describe(self) -> str:
        """Name the format and the columns, in one sentence."""
        how = [self.format]
        if self.separator:
            how.append(f"separator {self.separator!r}")
            how.append(f"quote {self.quote if self.quote else 'none'}")
        if self.header is not None:
            how.append("with a header" if self.header else "no header")
        columns = [self.label_column] if self.label_column else self.label_columns
        what = "several labels" if self.multi_label else "label"
        label = f", {what} from {listing(columns)}" if columns else ""
        return f"{self.name} ({', '.join(how)}): text from {listing(self.text_columns)}{label}."

    @property
    def warnings(self) -> list[str]:
        """Give a sentence for each thing that was left out, changed or is in doubt."""
        warnings = self.notes + [
            f"Left out {counted(number, 'row')} {_LEFT_OUT[reason]}."
            for reason, number in self.left_out.items()
            if number
        ]
        if self.rows_with_stray_cells:
            warnings.append(
                f"Cells to the right of the named columns, on "
                f"{counted(self.rows_with_stray_cells, 'row')}, were not read as text; "
                "a separator may have cut those texts short."
            )
        return warnings


class NotOneLabelError(InputError):
    """Report a row with several labels, in a file that was being read as having one a row."""


class Example(NamedTuple):
    """Hold one row as it was read."""

    cells: list[Any]
    text: str
    label: Any = None  # a string, or a list of them
    left_out: str | None = None  # the reason
    group: str = ""
    time: str = ""
    number: int = 0  # of its line or row


@dataclass
class Chunk:
    """Hold some rows of a file.

    Attributes:
        texts: The text of each row.
        labels: From `open_labelled`, a string for each row, or a list if there are several labels.
        rows: From `open_texts`, all the cells of each row.
        groups: Each row's group, which is "" where the cell is empty. It is None unless the file
            has the column that `ReadOptions.group` names.
    """

    texts: list[str] = field(default_factory=list)
    labels: list[Any] = field(default_factory=list)
    rows: list[list[Any]] = field(default_factory=list)
    groups: list[str] | None = None


class Reader:
    """Stream the rows of a file that `open_labelled` or `open_texts` has opened.

    Attributes:
        reading: How the file is read. Its counts are complete after the last chunk.
        schema: A Parquet file's column types, for `write_predictions`; otherwise None.
    """

    def __init__(
        self,
        table: Table,
        options: ReadOptions,
        trained_on: TrainedOn,
        labelled: bool,
        *,
        multi_label: bool = False,
    ) -> None:
        table = copy(table)  # spreading lists changes its rows
        self._table = table
        self._options = options.after_training(trained_on)
        self._has_model = bool(trained_on)
        if trained_on is None:
            trained_on = {}

        choice = choose_columns(table, options, trained_on, labelled)
        _spread_lists_of_texts(choice)
        self._texts = choice.texts
        self._labels = choice.labels
        self._splitting = choice.splitting
        self._heading = " ".join(table.columns[index] for index in self._texts)

        self._is_guarded = bool(table.separator) and suggested.is_from_suggest(table.columns)

        self._skipped = {}
        for label in self._options.skip_labels:
            self._skipped[plain_form(label)] = label
            self._skipped[plain_form(label.removeprefix(FASTTEXT_PREFIX))] = label
        self._never_skipped = list(self._options.skip_labels)
        self._empty_lists = 0
        self.schema = table.schema
        self.where = table.where

        names = _label_names(choice)
        self.reading = Reading(
            name=table.name,
            format=table.format,
            encoding=table.encoding,
            separator=table.separator,
            quote=table.quote,
            header=table.header,
            columns=table.columns[: table.width],
            nested_columns=table.columns[table.width :],
            text_columns=[table.columns[index] for index in self._texts],
            label_column=names[0] if len(names) == 1 else None,
            label_columns=names if len(names) > 1 else [],
            multi_label=labelled and (multi_label or bool(trained_on.get("multi_label"))),
            label_separator=self._options.label_separator,
            skip_labels=list(self._options.skip_labels),
            empty_labels=self._options.empty_labels,
            notes=table.notes + choice.notes,
        )

    @property
    def has_groups(self) -> bool:
        """Say whether the file has the column that `ReadOptions.group` names."""
        return "group" in self._splitting

    def chunks(self, size: int = CHUNK_ROWS) -> Iterator[Chunk]:
        """Go through the file once.

        Args:
            size: The most rows in a chunk. There are fewer where texts are long.

        Yields:
            The rows that are kept, in order.
        """
        chunk = self._empty_chunk()
        characters = 0
        for example in self.examples():
            if example.left_out:
                continue
            chunk.texts.append(example.text)
            if self._labels:
                chunk.labels.append(example.label)
            else:
                chunk.rows.append(example.cells)
            if chunk.groups is not None:
                chunk.groups.append(example.group)
            characters += len(example.text)
            if len(chunk.texts) >= size or characters >= CHUNK_CHARACTERS:
                yield chunk
                chunk = self._empty_chunk()
                characters = 0
        if chunk.texts:
            yield chunk

    def examples(self) -> Iterator[Example]:
        """Yield every row, with the reason if it is left out, and count it in `reading`."""
        table = self._table
        reading = self.reading
        source = self._label_source()
        named_width = self._named_width()
        short_rows = 0
        first_short = 0
        for number, cells in table.rows():
            text = self._text(number, cells)
            label = None
            reason = None
            if source is not None:
                label, reason = self._label(source, number, cells, text)

            if table.separator and cells[named_width - 1] is None:
                if not short_rows:
                    first_short = number
                short_rows += 1
                self._check_short_row(number, cells, reason, short_rows)

            if reason:
                reading.left_out[reason] += 1
            else:
                reading.rows += 1
                if any(cells[named_width : table.width]):
                    reading.rows_with_stray_cells += 1

            group = plain_form(self._splitting_cell("group", cells))
            time = self._splitting_cell("time", cells)
            yield Example(cells[: table.width], text, label, reason, group, time, number)

        if short_rows:
            reading.notes.append(
                f"Found {counted(short_rows, 'row')} with too few cells, first on line "
                f"{first_short}; if a text has a line break there, put quotes around it."
            )
        if source is not None:
            self._conclude(source)

    def _check_short_row(
        self, number: int, cells: list[Any], left_out: str | None, short_rows: int
    ) -> None:
        """Refuse a row with too few cells, unless it is harmless and there are few like it."""
        fields = cells.index(None)
        # It may have lost any of its cells, so none of them is trusted as a label.
        is_harmless = left_out is not None if self._labels else fields > max(self._texts)
        if not is_harmless or short_rows > max(_FEW_SHORT_ROWS, self.reading.rows / 4):
            raise self._table.misaligned(number, fields)

    def _splitting_cell(self, role: str, cells: list[Any]) -> str:
        """Return a row's "group" or "time", which is "" if the file has no such column."""
        if role not in self._splitting:
            return ""
        return clean_label(cells[self._splitting[role]])

    def _empty_chunk(self) -> Chunk:
        return Chunk(groups=[] if self.has_groups else None)

    def _label_source(self) -> LabelSource | None:
        """Return what reads the labels from a row's cells, or None for a file without labels."""
        table = self._table
        indices = self._labels
        options = self._options
        if not indices:
            return None
        names = self.reading.label_columns
        if len(names) == len(indices) and not hold_names(table, indices):
            return IndicatorColumns(table, dict(zip(indices, names, strict=True)))
        source = NameColumns(table, indices, options.label_separator, options.skip_labels)
        if self.reading.multi_label and not self._has_model:
            source.refuse_pairs_of_bits()
        return source

    def _named_width(self) -> int:
        """Count the columns up to the last one that has a name or is in use."""
        if not self._table.header:
            return self._table.width
        named = [i for i, name in enumerate(self._table.columns) if not is_positional(name)]
        used = [*named, *self._texts, *self._labels, *self._splitting.values()]
        return min(max(used) + 1, self._table.width)

    def _text(self, number: int, cells: list[Any]) -> str:
        parts = [cell_text(cells[index]) for index in self._texts]
        if self._is_guarded:
            parts = list(map(unguarded, parts))
        text = " ".join(filter(None, parts))
        if len(text) > limits.MAX_CELL_CHARACTERS:
            raise limits.too_long(self._table.where(number))
        return text

    def _label(
        self, source: LabelSource, number: int, cells: list[Any], text: str
    ) -> tuple[str | list[str] | None, str | None]:
        """Return the row's label or labels, or else the reason to leave it out."""
        first = self._labels[0]
        if self._table.is_rejected(cells) and self._table.verdict != first:
            return None, "rejected"
        if text == self._heading and clean_label(cells[first]) == self._table.columns[first]:
            return None, "repeated_header"
        labels = source.read(number, cells)
        if labels and self._skipped:
            labels = [label for label in labels if not self._is_skipped(label)]
            if not labels:
                return None, "skipped_label"
        if not text or text.isspace():
            return None, "no_text"
        says_none = source.has_every_label or self._options.empty_labels == "none"
        if labels is None or (not labels and not self._keeps_empty_lists(says_none)):
            return None, "no_label"
        if self._options.min_words > 1 and count_words(text) < self._options.min_words:
            return None, "too_short"
        if self.reading.multi_label:
            if not labels and not says_none:
                self._empty_lists += 1
            return labels, None
        if len(labels) != 1:
            raise NotOneLabelError(
                f"{self._table.where(number)} has several labels ({listing(labels)}), but the "
                "model is for one label a text; keep one, or train on a file with several."
            )
        return labels[0], None

    def _keeps_empty_lists(self, says_none: bool) -> bool:
        """Say whether a row with an empty list of labels is an example, and not unlabelled."""
        if self._options.empty_labels == "unlabelled":
            return False
        if self.reading.multi_label:
            return True
        # An empty list alone leaves a file at one label a row, but a row of zeros does not.
        return says_none and not self._has_model

    def _is_skipped(self, label: str) -> bool:
        """Say whether --skip-label names a label, and note that the label has been met."""
        forms = [plain_form(label)]
        if isinstance(label, ClassName):
            forms.append(str(label.number))
        named = [self._skipped[form] for form in forms if form in self._skipped]
        if named:
            self._never_skipped = [label for label in self._never_skipped if label not in named]
        return bool(named)

    def _conclude(self, source: LabelSource) -> None:
        """Refuse the file, or add notes, for what shows only once every row has been read."""
        reading = self.reading
        if not reading.rows:
            reasons = " ".join(reading.warnings)
            error = NoLabelsError if reading.left_out["no_label"] else InputError
            raise error(
                f"{reading.name} has no row with both a text and a label. {reasons}".strip()
            )
        reading.notes += source.doubts()
        if self._empty_lists:
            doubt = (
                f"In {reading.name}, {self._empty_lists:,} of {reading.rows:,} rows have an empty "
                "list of labels, which may mean that no label applies or that the row is not yet "
                "labelled; say which with --empty-labels none or --empty-labels unlabelled."
            )
            is_doubtful = self._table.has_unread_rows or 2 * self._empty_lists > reading.rows
            if is_doubtful and not self._has_model:
                raise InputError(doubt)
            reading.notes.append(f"{doubt} They were read as none.")
        if self._has_model:
            return
        absent = self._never_skipped
        if absent:
            reading.notes.append(f"No row has {listing(absent, 'or')}, which --skip-label names.")
        if source.has_every_label and not reading.multi_label:
            reading.notes.append("Every row marks exactly one label, so each text has one class.")


@contextmanager
def open_labelled(
    path: StrPath, options: ReadOptions | None = None, *, trained_on: TrainedOn = None
) -> Iterator[Reader]:
    """Stream texts and labels. Rows that lack either are left out and counted.

    Args:
        path: A file, a folder, or "-" for standard input.
        options: What cannot be found from the file.
        trained_on: The training file's `reading.trained_on`, to read this file in the same way.
            Without it, the file is first searched for a row with several labels.

    Yields:
        The reader, as a context manager.
    """
    if options is None:
        options = ReadOptions()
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
        trained_on: The training file's `reading.trained_on`. Its text columns are looked for first.

    Yields:
        The reader, as a context manager.
    """
    if options is None:
        options = ReadOptions()
    with open_table(path, options, trained_on, labelled=False) as table:
        yield Reader(table, options, trained_on, False)


def _spread_lists_of_texts(choice: Choice) -> None:
    """Make a row of each text that is listed under a label."""
    if len(choice.texts) != 1 or len(choice.labels) != 1:
        return
    if choice.columns[choice.labels[0]].repeats:
        return  # each list is the tokens of one text
    column = choice.columns[choice.texts[0]]
    if 2 * column.lists > column.filled:
        table = choice.table
        _refuse_parallel_lists(table, column.index, choice.labels[0])
        table.spread(column.index)
        table.notes = [*table.notes, f"Each text listed under {listing([column.name])} is a row."]


def _refuse_parallel_lists(table: Table, text: int, label: int) -> None:
    """Refuse lists of texts beside equally long lists of labels, lest each text get every label."""
    longest = 0
    for _, cells in islice(table.rows(), SAMPLE_ROWS):
        if not isinstance(cells[text], list) or not isinstance(cells[label], list):
            return
        if len(cells[text]) != len(cells[label]):
            return
        longest = max(longest, len(cells[text]))
    if longest > 1:
        names = listing([table.columns[text], table.columns[label]])
        raise InputError(
            f"In {table.name}, {names} hold lists of equal length, so a label may belong to one "
            "text or to all; give each text a record of its own."
        )


def _label_names(choice: Choice) -> list[str]:
    """Name the label columns. Those that are labels keep the letter case of the training file."""
    as_trained = {name_key(name): name for name in choice.trained_on.get("label_columns", ())}
    names = [choice.table.columns[index] for index in choice.labels]
    names = [as_trained.get(name_key(name), name) for name in names]
    if set(map(without_number, names)) == set(names[:1]):
        return names[:1]  # another file may repeat the name more often, or less
    return names


def _has_several(reader: Reader) -> bool:
    """Say whether any row of a file has several labels."""
    try:
        for _ in reader.examples():
            pass
    except NotOneLabelError:
        return True
    return False

"""Hold what a user can say about a file."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

from crepe_kim.datasets.files.labels import clean_label
from crepe_kim.errors import InputError, require_choice

FORMATS = (
    "csv", "tsv", "json", "jsonl", "yaml", "parquet", "xlsx", "fasttext", "folder", "lines", "zhang"
)  # fmt: skip

TrainedOn = Mapping[str, Any] | None  # see `Reading.trained_on`

_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "comma": ",", "semicolon": ";", "pipe": "|"}
_LABEL_SEPARATOR_NAMES = _SEPARATOR_NAMES | {"space": " ", "\\n": "\n", "none": "none", "": "none"}


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """Say how to read a file. What is left unset is found from the file.

    Args:
        text: The column of texts, or several to join. A column is a name, a dotted path to a
            nested key, or a position from 1.
        label: The column of labels, or several columns that hold names, or mark a label with 1.
        label_separator: What joins the labels in a cell, or "none" to keep cells whole.
        skip_labels: Labels to leave out, with the rows that have no other.
        empty_labels: What an empty list of labels means: that "none" applies, or "unlabelled".
        encoding: The text encoding, which is never guessed. A byte-order mark can name UTF-16.
        separator: The character between cells.
        quote: The character around cells, or "none" where quotes are ordinary text.
        header: Whether the first row names the columns.
        format: One of `FORMATS`.
        sheet: The name of a sheet in an xlsx file.
        min_words: Labelled texts with fewer words are left out.
        group: The column that says which rows belong together, such as an author's.
        group_is_optional: Whether a file that has no column of that name is read without groups.
        time: The column of dates or numbers that puts the rows in order.

    >>> ReadOptions(text="body", separator="tab").separator
    '\\t'
    """

    text: Sequence[str | int] = ()
    label: str | int | Sequence[str | int] | None = None
    label_separator: str | None = None
    skip_labels: Sequence[str] = ()
    empty_labels: str | None = None
    encoding: str = "utf-8"
    separator: str | None = None
    quote: str | None = None
    header: bool | None = None
    format: str | None = None
    sheet: str | None = None
    min_words: int = 0
    group: str | int | None = None
    group_is_optional: bool = False
    time: str | int | None = None

    def __post_init__(self) -> None:
        self._settle("text", _as_tuple(self.text))
        labels = self.label_columns
        if len(labels) > 1:
            self._settle("label", labels)
        else:
            self._settle("label", labels[0] if labels else None)
        skipped = filter(None, map(clean_label, _as_tuple(self.skip_labels)))
        self._settle("skip_labels", tuple(dict.fromkeys(skipped)))

        if self.label_separator is not None:
            given = self.label_separator
            self._settle("label_separator", _LABEL_SEPARATOR_NAMES.get(given.lower(), given))
        if self.separator is not None:
            separator = _SEPARATOR_NAMES.get(self.separator.lower(), self.separator)
            self._settle("separator", separator)
            quote = self.quote if self.quote else '"'
            if len(separator) != 1 or separator in ("\r", "\n", quote):
                raise InputError(f"--separator cannot be {separator!r}; give one character or tab.")
        if self.quote == "":
            self._settle("quote", "none")

        if self.quote not in (None, "none", '"', "'", "`"):
            raise InputError(f"--quote cannot be {self.quote!r}; give \", ', ` or none.")
        if self.format is not None:
            require_choice("--format", self.format, FORMATS)
        if self.empty_labels is not None:
            require_choice("--empty-labels", self.empty_labels, ("none", "unlabelled"))
        if self.min_words < 0:
            raise InputError(f"--min-words cannot be {self.min_words}; give 0 or more.")

    def _settle(self, name: str, value: object) -> None:
        """Replace a field with its one canonical form, although the class is frozen."""
        object.__setattr__(self, name, value)

    @property
    def label_columns(self) -> tuple[str | int, ...]:
        """Return `label` as a tuple."""
        return _as_tuple(self.label)

    def after_training(self, trained_on: TrainedOn) -> Self:
        """Return these options, with labels split and skipped as in the file `trained_on`."""
        if trained_on is None:
            return self
        changes: dict[str, Any] = {}
        for name in ("label_separator", "empty_labels"):
            if getattr(self, name) is None:
                changes[name] = trained_on.get(name)
        changes["skip_labels"] = (*self.skip_labels, *trained_on.get("skip_labels", ()))
        return replace(self, **changes)

    def text_names(self, trained_on: TrainedOn) -> list[str]:
        """Return the names of the text columns that these options or `trained_on` ask for."""
        asked = list(self.text)
        if trained_on is not None:
            asked += _as_tuple(trained_on.get("text"))
        return _names(asked)

    def label_names(self, trained_on: TrainedOn) -> list[str]:
        """Return the names of the label columns that these options or `trained_on` ask for."""
        asked = list(self.label_columns)
        if trained_on is not None:
            asked += _as_tuple(trained_on.get("label"))
            asked += _as_tuple(trained_on.get("label_columns"))
        return _names(asked)

    def column_names(self, trained_on: TrainedOn) -> list[str]:
        """Return every name that these options or `trained_on` ask for, to find a header by."""
        splitting = _names([self.group, self.time])
        return self.text_names(trained_on) + self.label_names(trained_on) + splitting


def _names(columns: Sequence[str | int | None]) -> list[str]:
    """Keep the columns that are given by name, and not by position."""
    return [name for name in columns if isinstance(name, str) and not name.isdecimal()]


def _as_tuple(given: str | int | Sequence[str | int] | None) -> tuple[str | int, ...]:
    if given is None:
        return ()
    return (given,) if isinstance(given, str | int) else tuple(given)

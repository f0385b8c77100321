"""Tally what each column's cells look like, to tell texts from labels and ids."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field

from crepe_kim.datasets.files.cells import cell_text, count_words
from crepe_kim.datasets.files.table import (
    Row,
    Table,
    is_positional,
    name_key,
    repeats,
    without_number,
)
from crepe_kim.datasets.limits import MAX_CLASSES

_ID_NAME = re.compile(r"(.*[ _.])?(id|key)|idx|index|unnamed: 0|__index_level_0__")
_WORD_WITH_DIGIT = re.compile(r"(?<![!-~])[!-~]*\d[!-~]*")  # of ASCII, which Chinese parts
WORDS_IN_A_SENTENCE = 3  # on average; names of people and places have fewer
_LETTERS = re.compile(r"[^\W\d_]{2}")


@dataclass
class Column:
    """Hold the counts for one column."""

    index: int
    name: str
    is_nested: bool
    rows: int = 0
    lists: int = 0
    objects: int = 0
    filled: int = 0
    lettered: int = 0  # cells with two letters in a row
    codes: int = 0  # cells with no letter, or of one word with a digit, such as T-1001
    words: int = 0
    plain_words: int = 0  # those with no digit
    length: int = 0  # in characters, of all the cells
    hashes: set[int] = field(default_factory=set)  # of the different values

    def add(self, cell: object) -> None:
        """Count one more cell."""
        self.rows += 1
        if isinstance(cell, list):
            self.lists += 1
        if isinstance(cell, dict):
            self.objects += 1
        value = cell_text(cell).strip()
        if not value:
            return
        self.filled += 1
        if _LETTERS.search(value):
            self.lettered += 1
        start = value[:200]
        words = count_words(start)
        self.words += words
        self.plain_words += count_words(_WORD_WITH_DIGIT.sub(" ", start))
        if not any(map(str.isalpha, start)) or (words == 1 and any(map(str.isdigit, start))):
            self.codes += 1
        self.length += len(value)
        if len(self.hashes) <= MAX_CLASSES:
            self.hashes.add(hash(value))

    @property
    def key(self) -> str:
        """Return the name in the form for comparing, which two columns of one name share."""
        return name_key(without_number(self.name))

    @property
    def has_id_name(self) -> bool:
        """Say whether the column is named as ids and row numbers are."""
        return _ID_NAME.fullmatch(self.key) is not None

    @property
    def holds_ids(self) -> bool:
        """Say whether the values are ids, numbers or dates, by their look or the column's name."""
        if not self.filled:
            return False
        if self.has_id_name:
            return not self.has_sentences
        return 2 * self.codes > self.filled and not self.is_prose

    @property
    def has_sentences(self) -> bool:
        """Say whether the values have several words, and more of them than a date or an id has."""
        is_long = self.words >= WORDS_IN_A_SENTENCE * self.filled
        return self.is_prose and is_long and 2 * self.plain_words > self.words

    @property
    def has_letters(self) -> bool:
        """Say whether most of the values hold letters."""
        return 2 * self.lettered > self.filled

    @property
    def is_prose(self) -> bool:
        """Say whether the values are mostly letters, and often more than one word."""
        return self.has_letters and self.words >= 1.5 * self.filled

    @property
    def repeats(self) -> bool:
        """Say whether the values come again, as labels do."""
        return len(self.hashes) <= MAX_CLASSES and repeats(len(self.hashes), self.filled)

    @property
    def is_stray(self) -> bool:
        """Say whether the column is empty, or has no name and hardly any values."""
        return not self.filled or (is_positional(self.name) and 10 * self.filled < self.rows)


def profile_columns(table: Table, rows: Iterable[Row]) -> list[Column]:
    """Return the counts for each of a table's columns, over some of its rows."""
    columns = []
    for index, name in enumerate(table.columns):
        columns.append(Column(index, name, is_nested=index >= table.width))
    for _, cells in rows:
        for column, cell in zip(columns, cells, strict=True):
            column.add(cell)
    return columns

"""What a user can say about a file."""

from collections.abc import Sequence
from dataclasses import dataclass

from crepe_kim.errors import InputError, require_choice

FORMATS = ("csv", "tsv", "jsonl", "parquet", "xlsx", "fasttext", "folder", "lines", "zhang")

_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "comma": ",", "semicolon": ";", "pipe": "|"}


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """What is left unset is found from the file. A column is a name or a position from 1."""

    text: Sequence[str | int] = ()
    label: str | int | None = None
    encoding: str = "utf-8"
    separator: str | None = None
    quote: str | None = None  # one character, or "none" where quotes are ordinary text
    header: bool | None = None
    format: str | None = None
    sheet: str | None = None
    min_words: int = 0

    def __post_init__(self) -> None:
        text = [self.text] if isinstance(self.text, str | int) else self.text or ()
        object.__setattr__(self, "text", tuple(text))
        if self.separator is not None:
            separator = _SEPARATOR_NAMES.get(self.separator.lower(), self.separator)
            object.__setattr__(self, "separator", separator)
            if len(separator) != 1 or separator in ("\r", "\n", self.quote or '"'):
                raise InputError(f"--separator cannot be {separator!r}; give one character or tab.")
        if self.quote == "":
            object.__setattr__(self, "quote", "none")
        if self.quote not in (None, "none", '"', "'", "`"):
            raise InputError(f"--quote cannot be {self.quote!r}; give \", ', ` or none.")
        if self.format is not None:
            require_choice("--format", self.format, FORMATS)
        if self.min_words < 0:
            raise InputError(f"--min-words cannot be {self.min_words}; give 0 or more.")

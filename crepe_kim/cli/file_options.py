"""The options that say how a file is read."""

from dataclasses import asdict, dataclass
from typing import Annotated

from typer import Option

from crepe_kim.datasets.files import FORMATS, ReadOptions


@dataclass(frozen=True, kw_only=True)
class FileOptions:
    text: Annotated[
        list[str] | None,
        Option(metavar="COLUMN", help="A name, or a position from 1. Repeat it to join columns."),
    ] = None
    label: Annotated[
        list[str] | None,
        Option("--label", metavar="COLUMN", help="The labels. Repeat it for columns of 0 and 1."),
    ] = None
    label_separator: Annotated[
        str | None, Option(metavar="SEP", help="What joins several labels in a cell, or none.")
    ] = None
    skip_labels: Annotated[
        list[str] | None,
        Option("--skip-label", metavar="LABEL", help="Leave out this label. Repeatable."),
    ] = None
    encoding: Annotated[str, Option(metavar="NAME", help="Such as windows-1252.")] = "utf-8"
    separator: Annotated[str | None, Option(metavar="CHAR", help="One character, or tab.")] = None
    quote: Annotated[str | None, Option(metavar="CHAR", help="One character, or none.")] = None
    header: Annotated[
        bool | None, Option("--header/--no-header", help="Whether the first row names the columns.")
    ] = None
    format: Annotated[str | None, Option(metavar="NAME", help=f"{', '.join(FORMATS)}.")] = None
    sheet: Annotated[str | None, Option(metavar="NAME", help="A sheet of an xlsx file.")] = None
    min_words: Annotated[
        int, Option(metavar="N", help="Leave out labelled texts that are shorter.")
    ] = 0

    def for_reader(self) -> ReadOptions:
        return ReadOptions(**asdict(self))

"""The record of how a file was read."""

from dataclasses import dataclass, field
from typing import Any

from crepe_kim.datasets.files.cells import counted, listing

_LEFT_OUT = {
    "no_text": "with no text",
    "no_label": "with no label",
    "too_short": "under --min-words",
    "repeated_header": "repeating the header",
}


@dataclass(kw_only=True)
class Reading:
    """How a file was read, as plain data. The counts grow while it streams."""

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
    rows: int = 0  # those that were kept
    left_out: dict[str, int] = field(default_factory=lambda: dict.fromkeys(_LEFT_OUT, 0))
    rows_with_stray_cells: int = 0

    @property
    def trained_on(self) -> dict[str, Any]:
        return {"text": self.text_columns, "label": self.label_column}

    def describe(self) -> str:
        how = [self.format]
        if self.separator:
            how.append(f"separator {self.separator!r}")
            how.append(f"quote {self.quote or 'none'}")
        if self.header is not None:
            how.append("with a header" if self.header else "no header")
        label = f", label from {listing([self.label_column])}" if self.label_column else ""
        return f"{self.name} ({', '.join(how)}): text from {listing(self.text_columns)}{label}."

    @property
    def warnings(self) -> list[str]:
        found = self.notes + [
            f"Left out {counted(number, 'row')} {_LEFT_OUT[reason]}."
            for reason, number in self.left_out.items()
            if number
        ]
        if self.rows_with_stray_cells:
            found.append(
                f"Cells to the right of the named columns, on "
                f"{counted(self.rows_with_stray_cells, 'row')}, were not read as text; "
                "a separator may have cut those texts short."
            )
        return found

"""The record of how a file was read."""

from dataclasses import dataclass, field
from typing import Any

from crepe_kim.datasets.files.cells import counted, listing

_LEFT_OUT = {
    "no_text": "with no text",
    "no_label": "with no label",
    "skipped_label": "under --skip-label",
    "rejected": "marked as rejected, ignored or cancelled",
    "too_short": "under --min-words",
    "repeated_header": "repeating the header",
}


@dataclass(kw_only=True)
class Reading:
    """How a file was read, as plain data. The counts grow while it streams.

    Attributes:
        columns: The file's own columns.
        nested_columns: The values inside them that `--text` and `--label` can name too.
        label_column: The column of labels, or None if there are `label_columns`.
        label_columns: The columns that each mark one label with 0 or 1.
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
    rows: int = 0
    left_out: dict[str, int] = field(default_factory=lambda: dict.fromkeys(_LEFT_OUT, 0))
    rows_with_stray_cells: int = 0

    @property
    def trained_on(self) -> dict[str, Any]:
        """What a model keeps, so that other files can be read in the same way."""
        optional = ["multi_label", "label_columns", "label_separator", "skip_labels"]
        given = {name: value for name in optional if (value := getattr(self, name))}
        return {"text": self.text_columns, "label": self.label_column, **given}

    def describe(self) -> str:
        """One sentence that names the format and the columns."""
        how = [self.format]
        if self.separator:
            how.append(f"separator {self.separator!r}")
            how.append(f"quote {self.quote or 'none'}")
        if self.header is not None:
            how.append("with a header" if self.header else "no header")
        columns = [self.label_column] if self.label_column else self.label_columns
        what = "several labels" if self.multi_label else "label"
        label = f", {what} from {listing(columns)}" if columns else ""
        return f"{self.name} ({', '.join(how)}): text from {listing(self.text_columns)}{label}."

    @property
    def warnings(self) -> list[str]:
        """A sentence for each thing that was left out, changed or is in doubt."""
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

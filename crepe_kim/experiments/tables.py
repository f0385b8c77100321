"""Tables of results, in Markdown and LaTeX. Whatever a cell holds is shown as text."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from crepe_kim.datasets.files import printable
from crepe_kim.errors import require_choice

# An underscore inside a word starts no emphasis in Markdown.
_MARKDOWN_SPECIAL = re.compile(r"[\\`*\[\]<>|&$~]|(?<![^\W_])_|_(?![^\W_])")
_LATEX_ESCAPES = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {character: f"{{{character}}}" for character in "[]*"}  # they would modify the \\ before
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "±": r"$\pm$",
    }
)


class Table(NamedTuple):
    """A header and rows. The first `left` columns hold text, and the others numbers."""

    header: Sequence[str]
    rows: Sequence[Sequence[object]]
    left: int = 1

    def render(self, format: str = "markdown") -> str:
        """Write the table out.

        Args:
            format: "markdown", or "latex" for a `tabular` that needs no package.

        Returns:
            The table's source, with every cell escaped.

        >>> print(Table(["Data", "Ours"], [["a|b", 76.1]]).render(), end="")
        | Data | Ours |
        | --- | --- |
        | a\\|b | 76.1 |
        """
        require_choice("The table's format", format, TABLE_FORMATS)
        return "".join(f"{line}\n" for line in TABLE_FORMATS[format](self))


def _markdown(table: Table) -> list[str]:
    def line(cells: Sequence[object]) -> str:
        escaped = (_MARKDOWN_SPECIAL.sub(r"\\\g<0>", printable(cell)) for cell in cells)
        return f"| {' | '.join(escaped)} |"

    return [line(table.header), line(["---"] * len(table.header)), *map(line, table.rows)]


def _latex(table: Table) -> list[str]:
    def line(cells: Sequence[object]) -> str:
        return " & ".join(printable(cell).translate(_LATEX_ESCAPES) for cell in cells) + r" \\"

    columns = ("l" * table.left).ljust(len(table.header), "r")
    body = [line(table.header), r"\hline", *map(line, table.rows)]
    return [rf"\begin{{tabular}}{{{columns}}}", r"\hline", *body, r"\hline", r"\end{tabular}"]


TABLE_FORMATS = {"markdown": _markdown, "latex": _latex}

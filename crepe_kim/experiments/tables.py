"""Tables of results, in Markdown and LaTeX. Whatever a cell holds is shown as text."""

import json
import re
from collections.abc import Mapping, Sequence
from html.entities import html5
from typing import NamedTuple

from crepe_kim.datasets.files import printable
from crepe_kim.errors import require_choice

# An underscore inside a word starts no emphasis in Markdown.
_MARKDOWN_SPECIAL = re.compile(r"[\\`*\[\]<>|&$~]|(?<![^\W_])_|_(?![^\W_])")
_MINUS = re.compile(r"(?<!\S)-(?=\d)")  # LaTeX would set it as a hyphen
_GREEK = (  # the letters that LaTeX has a command for
    "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau "
    "upsilon phi chi psi omega Gamma Delta Theta Lambda Xi Pi Sigma Phi Psi Omega"
)
_LATEX_ESCAPES = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {character: f"{{{character}}}" for character in "[]*"}  # they would modify the \\ before
    | {html5[f"{letter};"]: f"$\\{letter}$" for letter in _GREEK.split()}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "±": r"$\pm$",
        "≤": r"$\leq$",
        "≥": r"$\geq$",
    }
)
_LATEX_LINE = 72  # characters, with two between columns, that fit across an article's page

ALONE = "Alone is the score of the CNN, or of a model's only part, with no blend or threshold."
ONE_SEED = "With one seed, the test ignores the spread between seeds, so p may be too small."
DIFFERENCE_COLUMNS = "Difference", "95% interval", "p"


class Table(NamedTuple):
    """A header, rows and a caption. The first `left` columns hold text, and the others numbers."""

    header: Sequence[str]
    rows: Sequence[Sequence[object]]
    left: int = 1
    caption: str = ""

    def render(self, format: str = "markdown") -> str:
        """Write the table out.

        Args:
            format: "markdown", or "latex" for a `tabular` and a paragraph that need no package.

        Returns:
            The table's source, with every cell escaped.

        >>> print(Table(["Data", "Ours"], [["a|b", 76.1]]).render(), end="")
        | Data | Ours |
        | --- | --- |
        | a\\|b | 76.1 |
        """
        require_choice("The table's format", format, TABLE_FORMATS)
        lines_of, escape = TABLE_FORMATS[format]
        lines = lines_of(self)
        if self.caption:
            lines += ["", escape(self.caption)]
        return "".join(f"{line}\n" for line in lines)


def _in_markdown(text: object) -> str:
    return _MARKDOWN_SPECIAL.sub(r"\\\g<0>", printable(text))


def _in_latex(text: object) -> str:
    return _MINUS.sub("$-$", printable(text).translate(_LATEX_ESCAPES))


def _markdown(table: Table) -> list[str]:
    def line(cells: Sequence[object]) -> str:
        return f"| {' | '.join(map(_in_markdown, cells))} |"

    return [line(table.header), line(["---"] * len(table.header)), *map(line, table.rows)]


def _latex(table: Table) -> list[str]:
    def line(cells: Sequence[object]) -> str:
        return " & ".join(map(_in_latex, cells)) + r" \\"

    columns = ("l" * table.left).ljust(len(table.header), "r")
    body = [line(table.header), r"\hline", *map(line, table.rows)]
    lines = [rf"\begin{{tabular}}{{{columns}}}", r"\hline", *body, r"\hline", r"\end{tabular}"]
    if _width(table) <= _LATEX_LINE:
        return lines
    return [r"{\footnotesize\setlength{\tabcolsep}{2.5pt}\noindent", *lines, "}"]


def _width(table: Table) -> int:
    columns = zip(table.header, *table.rows, strict=True)
    return sum(2 + max(len(str(cell)) for cell in column) for column in columns)


TABLE_FORMATS = {"markdown": (_markdown, _in_markdown), "latex": (_latex, _in_latex)}


def difference_cells(value: float, interval: Sequence[float], p_value: float) -> list[str]:
    """Return a difference in points, with its test, for the `DIFFERENCE_COLUMNS`."""
    low, high = interval
    p_shown = "<0.001" if p_value < 0.001 else f"{p_value:.2g}"
    return [f"{100 * value:+z.1f}", f"{100 * low:+.1f} to {100 * high:+.1f}", p_shown]


def shown(value: object) -> str:
    """Return a setting's `value` as a table shows it. A long list, such as of words, is cut."""
    if value is None:
        return "none"
    text = value if isinstance(value, str) else json.dumps(value, default=repr)
    return printable(text, 80 if isinstance(value, list) else None)


def listed(settings: Mapping[str, object]) -> list[str]:
    """Return each of the `settings` as NAME=VALUE."""
    return [f"{name}={shown(value)}" for name, value in settings.items()]

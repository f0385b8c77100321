import pytest

from crepe_kim import InputError
from crepe_kim.experiments.tables import Table

TABLE = Table(["max_norm", "Ours"], [["<b>[a](b)|*c*\n_d_", "76.1 ± 1.2"], ["\\x{5%}&$#~^", -1]])


def test_markdown_shows_every_name_as_text():
    from markdown_it import MarkdownIt

    tokens = MarkdownIt("commonmark").enable("table").parse(TABLE.render("markdown"))
    cells = [token.children for token in tokens if token.type == "inline"]
    assert {part.type for parts in cells for part in parts} == {"text"}
    shown = ["".join(part.content for part in parts) for parts in cells]
    assert shown[:2] + shown[3:] == ["max_norm", "Ours", "76.1 ± 1.2", "\\x{5%}&$#~^", "-1"]
    assert shown[2].startswith("<b>[a](b)|*c*")


def test_latex_escapes_its_special_characters():
    lines = TABLE.render("latex").splitlines()
    assert lines[:3] == [r"\begin{tabular}{lr}", r"\hline", r"max\_norm & Ours \\"]
    assert lines[4].endswith(r"\_d\_ & 76.1 $\pm$ 1.2 \\")
    assert lines[5] == (
        r"\textbackslash{}x\{5\%\}\&\$\#\textasciitilde{}\textasciicircum{} & $-$1 \\"
    )


def test_latex_sets_greek_letters_as_maths_and_a_wide_table_smaller():
    assert r"$\lambda$ $\geq$ $\Delta$" in Table(["λ ≥ Δ"], []).render("latex")
    assert Table(["Difference"] * 8, []).render("latex").startswith(r"{\footnotesize")


def test_another_format_is_refused():
    with pytest.raises(InputError, match="markdown"):
        TABLE.render("html")

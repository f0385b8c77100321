import re
from importlib import import_module
from pathlib import Path

import pytest
import tables

import crepe_kim

ROOT = Path(__file__).parents[1]
each_page = pytest.mark.parametrize("page", tables.PAGES, ids=lambda page: page.name)


@each_page
def test_the_tables_are_those_of_the_results(page):
    assert page.read_text("utf-8") == tables.refreshed(page), "run benchmarks/tables.py"


def test_every_table_is_on_a_page():
    text = "".join(page.read_text("utf-8") for page in tables.PAGES)
    assert {block[2] for block in tables.BLOCK.finditer(text)} == set(tables.TABLES)


def test_the_scripts_behind_the_figures_still_import():
    need_other_libraries = {"glove_subset", "torch_peers"}
    scripts = {path.stem for path in ROOT.glob("benchmarks/*.py")} - need_other_libraries
    assert all(import_module(script).__doc__ for script in sorted(scripts))


def prose_of(page):
    return re.sub(r"```.*?```", "", page.read_text("utf-8"), flags=re.DOTALL)


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", prose_of(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@each_page
def test_links_lead_to_files_and_headings(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)", prose_of(page)):
        target = page.parent / file if file else page
        assert target.exists()
        assert not anchor or anchor in anchors_of(target), f"{file}#{anchor}"


def test_the_readmes_figures_are_those_of_the_pages_that_they_link_to():
    section = prose_of(ROOT / "README.md").partition("## Figures")[2].partition("\n## ")[0]
    rows = re.findall(r"^\| \[.*?\]\(([^)#]+).*?\|(.*)", section, re.MULTILINE)
    figure = re.compile(r"\d+[.,]\d+")
    assert rows
    for page, cells in rows:
        assert set(figure.findall(cells)) <= set(figure.findall(prose_of(ROOT / page))), cells


def test_every_setting_is_documented():
    text = (ROOT / "docs" / "settings.md").read_text("utf-8")
    names = crepe_kim.KimClassifier().get_params() | crepe_kim.CrepeClassifier().get_params()
    assert [name for name in names if f"`{name}`" not in text] == []

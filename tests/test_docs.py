import re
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


@each_page
def test_links_lead_to_files(page):
    prose = re.sub(r"```.*?```", "", page.read_text("utf-8"), flags=re.DOTALL)
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_every_setting_is_documented():
    text = (ROOT / "docs" / "settings.md").read_text("utf-8")
    names = crepe_kim.KimClassifier().get_params() | crepe_kim.CrepeClassifier().get_params()
    assert [name for name in names if f"`{name}`" not in text] == []

"""A pytest plugin that keeps tests and docstring examples out of the user's cache and checkout."""

import os
import shutil
import tempfile
from pathlib import Path

import pytest

TESTS = Path(__file__).parent


def pytest_configure(config):
    cache = tempfile.TemporaryDirectory(prefix="crepe-kim-cache-", ignore_cleanup_errors=True)
    config.add_cleanup(cache.cleanup)
    os.environ["CREPE_KIM_CACHE"] = cache.name
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")


def pytest_ignore_collect(collection_path):
    """Looking for examples in the tests' helpers would import them a second time."""
    is_helper = collection_path.suffix == ".py" and not collection_path.name.startswith("test_")
    return True if is_helper and collection_path.is_relative_to(TESTS) else None


@pytest.fixture(autouse=True)
def folder_for_examples(request):
    """An example reads data/example.csv as from the repository's root, and may write anywhere."""
    if isinstance(request.node, pytest.DoctestItem):
        folder = request.getfixturevalue("tmp_path")
        (folder / "data").mkdir()
        shutil.copy(TESTS.parent / "data" / "example.csv", folder / "data")
        request.getfixturevalue("monkeypatch").chdir(folder)

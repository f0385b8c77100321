"""A pytest plugin that keeps tests and examples quick, offline and out of the user's files."""

import gc
import os
import shutil
import tempfile
from pathlib import Path

import pytest
from offline import sitecustomize  # importing it guards this process's sockets

TESTS = Path(__file__).parent


def pytest_configure(config):
    cache = tempfile.TemporaryDirectory(prefix="crepe-kim-cache-", ignore_cleanup_errors=True)
    config.add_cleanup(cache.cleanup)
    os.environ["CREPE_KIM_CACHE"] = cache.name
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    # The tests' models are too small to share among threads, which would only spin.
    for name in "TF_NUM_INTRAOP_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS":
        os.environ.setdefault(name, "1")
    # Each Python that a test starts finds the guard there, and runs it first.
    folders = [str(Path(sitecustomize.__file__).parent), os.environ.get("PYTHONPATH")]
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, folders))
    os.environ["no_proxy"] = "*"  # a proxy on loopback would lead out again
    gc.set_threshold(50_000)


@pytest.fixture(autouse=True, scope="module")
def quick_collections():
    """Each fold ends with a collection, which need not walk through all of TensorFlow again."""
    gc.collect()
    gc.freeze()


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

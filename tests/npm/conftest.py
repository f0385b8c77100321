import shutil
from pathlib import Path

import pytest

from crepe_kim.runtime.folder import read_description

RELEASED = Path(__file__).parents[1] / "released" / "formats" / "4"


@pytest.fixture(scope="session")
def node():
    return shutil.which("node") or pytest.skip("needs Node")


@pytest.fixture(scope="session")
def released():
    """Gives the description of a tiny trained model, by its folder's name."""
    return lambda name: read_description(RELEASED / name)

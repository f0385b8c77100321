import os

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")  # before anything imports TensorFlow

import pytest
import tiny
from hypothesis import HealthCheck, settings

import crepe_kim

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=HealthCheck
)
settings.load_profile("seeded")


def pytest_configure(config):
    # Tiny models draw these by design. The tests of the warnings ask for them with pytest.warns.
    for start in (
        "Crepe needs tens of thousands",
        "After two epochs",
        ".* lacks most",
        ".* (was|were) used to train",
        ".* depend on how far a text is padded",
    ):
        config.addinivalue_line("filterwarnings", f"ignore:{start}")


@pytest.fixture(scope="session")
def fitted_kim():
    """Shared: a test that changes it works on a copy."""
    return tiny.kim(mark_padding=True, unknown_words="vector").fit(*tiny.rows())


@pytest.fixture(scope="session")
def fitted_crepe():
    """Trained until it knows its rows by heart, on labels that are numbers."""
    texts, labels = tiny.rows()
    return tiny.crepe(epochs=40, dropout=0.0).fit(texts, [tiny.NUMBERS[name] for name in labels])


@pytest.fixture(scope="session")
def fitted_default():
    """With its n-gram part, and all else that a fit on few rows does by default."""
    return crepe_kim.KimClassifier(epochs=6).fit(*tiny.rows())


@pytest.fixture(params=["kim", "crepe", "default"])
def fitted(request):
    return request.getfixturevalue(f"fitted_{request.param}")

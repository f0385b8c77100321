import os
from pathlib import Path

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
        ".* does not carry out these settings",
        ".* were used to train",
        ".* among those that trained",
        ".* depend on how far a text is padded",
    ):
        config.addinivalue_line("filterwarnings", f"ignore:{start}")


@pytest.fixture
def real():
    """Gives the path of a real corpus's file, and skips the test if no file fits the pattern."""

    def find(pattern):
        folder = os.environ.get("CREPE_KIM_DATA")
        if not folder or not any(Path(folder).glob(pattern)):
            pytest.skip(f"CREPE_KIM_DATA does not hold {pattern}")
        return Path(folder, pattern)

    return find


def shared(classifier):
    """Fails the run if a test changed the classifier, as taking its `model_` does."""
    trained = classifier.trained_
    yield classifier
    assert classifier.trained_ is trained, "A test changed a shared classifier."


@pytest.fixture(scope="session")
def fitted_kim():
    yield from shared(tiny.kim(mark_padding=True, unknown_words="vector").fit(*tiny.rows()))


@pytest.fixture(scope="session")
def fitted_crepe():
    """Trained until it knows its rows by heart, on labels that are numbers."""
    texts, labels = tiny.rows()
    numbers = [tiny.NUMBERS[name] for name in labels]
    yield from shared(tiny.crepe(epochs=40, dropout=0.0).fit(texts, numbers))


@pytest.fixture(scope="session")
def fitted_default():
    """With its n-gram part, and all else that a fit on few rows does by default."""
    yield from shared(crepe_kim.KimClassifier(epochs=6).fit(*tiny.rows()))


@pytest.fixture(params=["kim", "crepe", "default"])
def fitted(request):
    return request.getfixturevalue(f"fitted_{request.param}")

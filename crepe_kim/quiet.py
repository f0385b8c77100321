"""Hiding, for a while, lines of a log that would mislead our users."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

from crepe_kim.errors import DataWarning

RETRACING = "tf.function retracing"  # each fold or trial is a new model, so that is no mistake
ASSETS_WRITTEN = "Assets written to"  # it names a draft, which is then renamed


@contextmanager
def not_logging(logger: logging.Logger, phrase: str) -> Iterator[None]:
    """Hide the lines of a `logger` that hold the `phrase`."""

    def lacks_phrase(record: logging.LogRecord) -> bool:
        return phrase not in record.getMessage()

    logger.addFilter(lacks_phrase)
    try:
        yield
    finally:
        logger.removeFilter(lacks_phrase)


@contextmanager
def silenced() -> Iterator[None]:
    """Hide our own notes and warnings, for work that would only repeat them."""
    ours = logging.getLogger("crepe_kim")
    level = ours.level
    ours.setLevel(logging.ERROR)
    try:
        with (
            warnings.catch_warnings(action="ignore", category=DataWarning),
            not_logging(logging.getLogger("tensorflow"), RETRACING),
        ):
            yield
    finally:
        ours.setLevel(level)

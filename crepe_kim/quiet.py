"""Hiding, for a while, lines of a library's log that would mislead our users."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

RETRACING = "tf.function retracing"  # each fold or trial is a new model, so that is no mistake
ASSETS_WRITTEN = "Assets written to"  # it names a draft, which is then renamed


@contextmanager
def not_logging(logger: logging.Logger, phrase: str) -> Iterator[None]:
    def lacks_phrase(record: logging.LogRecord) -> bool:
        return phrase not in record.getMessage()

    logger.addFilter(lacks_phrase)
    try:
        yield
    finally:
        logger.removeFilter(lacks_phrase)

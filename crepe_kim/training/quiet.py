"""Hiding, for a while, a line of TensorFlow's log that would mislead our users."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

import tensorflow as tf

RETRACING = "tf.function retracing"  # each fold or trial is a new model, so that is no mistake
ASSETS_WRITTEN = "Assets written to"  # it names a draft, which is then renamed


@contextmanager
def not_logging(phrase: str) -> Iterator[None]:
    def lacks_phrase(record: logging.LogRecord) -> bool:
        return phrase not in record.getMessage()

    tf.get_logger().addFilter(lacks_phrase)
    try:
        yield
    finally:
        tf.get_logger().removeFilter(lacks_phrase)

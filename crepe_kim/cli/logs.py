"""Our notes and warnings reach the user as plain lines, and the libraries' do not."""

import logging
import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

from crepe_kim.cli.onednn_notice import NoticeFilter
from crepe_kim.cli.terminal import note, warn
from crepe_kim.errors import DataWarning

_NOTICE_FILTER = NoticeFilter()


class _Lines(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        note(record.getMessage())


def start_plain_logs(level: int = logging.INFO) -> None:
    """For the rest of the process. Call it before TensorFlow is imported."""
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    sys.meta_path.insert(0, _NOTICE_FILTER)
    # TensorFlow and absl add handlers of their own only if the root logger has none.
    logging.root.addHandler(logging.NullHandler())
    ours = logging.getLogger("crepe_kim")
    ours.setLevel(level)
    ours.addHandler(_Lines())

    shown: set[str] = set()  # every fold would repeat them

    def show(message: Warning | str, category: type[Warning], *_: object, **__: object) -> None:
        if issubclass(category, DataWarning) and str(message) not in shown:
            shown.add(str(message))
            warn(str(message))

    warnings.showwarning = show
    warnings.simplefilter("always", DataWarning)


@contextmanager
def plain_logs() -> Iterator[None]:
    ours = logging.getLogger("crepe_kim")
    before = ours.level, ours.handlers[:], logging.root.handlers[:]
    with warnings.catch_warnings():
        start_plain_logs()
        try:
            yield
        finally:
            level, ours.handlers, logging.root.handlers = before
            ours.setLevel(level)
            sys.meta_path.remove(_NOTICE_FILTER)

"""Our notes and warnings reach the user as plain lines, and the libraries' do not.

TensorFlow writes its notice about oneDNN straight to standard error as it loads. So, during that
import, standard error passes through a process that filters it, and that outlives an abort.
"""

import logging
import os
import subprocess
import sys
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from importlib.abc import MetaPathFinder
from importlib.machinery import ModuleSpec, PathFinder

from crepe_kim.cli.terminal import note, warn
from crepe_kim.errors import DataWarning

SHOWN: set[str] = set()  # the warnings, which every fold would repeat
_FILTER = """
import sys
notice = b"All log messages before absl::InitializeLog", b"oneDNN custom operations are on"
for line in sys.stdin.buffer:
    if not any(phrase in line for phrase in notice):
        sys.stderr.buffer.write(line)
        sys.stderr.buffer.flush()
"""


class NoticeFilter(MetaPathFinder):
    """Waits at the front of `sys.meta_path` until something imports TensorFlow."""

    def find_spec(self, name: str, *_: object, **__: object) -> ModuleSpec | None:
        if name != "tensorflow" or os.environ.get("TF_CPP_MIN_LOG_LEVEL", "0") == "0":
            return None
        spec = PathFinder.find_spec(name)
        if spec and spec.loader:
            execute = _filtered()(spec.loader.exec_module)
            spec.loader.exec_module = execute  # type: ignore[method-assign]
        return spec


@contextmanager
def _filtered() -> Iterator[None]:
    """Pass standard error through the filtering process while the block runs."""
    with ExitStack() as stack:
        with suppress(OSError):  # with no standard error or no room for a process, do without
            usual = os.dup(2)
            stack.callback(os.close, usual)
            command = [sys.executable, "-I", "-S", "-c", _FILTER]
            # A session of its own keeps Ctrl-C from reaching it.
            process = subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True)
            stack.callback(_finish, process)
            stack.callback(os.dup2, usual, 2)
            os.dup2(process.stdin.fileno(), 2)  # type: ignore[union-attr]
        yield


def _finish(process: subprocess.Popen[bytes]) -> None:
    with suppress(subprocess.TimeoutExpired):  # a child born meanwhile may hold the pipe open
        process.communicate(timeout=5)


_NOTICE_FILTER = NoticeFilter()


class _Lines(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        note(record.getMessage())


def start_plain_logs(level: int = logging.INFO) -> None:
    """Make logs plain for the rest of the process. Call it before TensorFlow is imported."""
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    sys.meta_path.insert(0, _NOTICE_FILTER)
    # TensorFlow and absl add handlers of their own only if the root logger has none.
    logging.root.addHandler(logging.NullHandler())
    ours = logging.getLogger("crepe_kim")
    ours.setLevel(level)
    ours.addHandler(_Lines())

    SHOWN.clear()

    def show(message: Warning | str, category: type[Warning], *_: object, **__: object) -> None:
        if issubclass(category, DataWarning) and str(message) not in SHOWN:
            SHOWN.add(str(message))
            warn(str(message))

    warnings.showwarning = show
    warnings.simplefilter("always", DataWarning)


@contextmanager
def plain_logs() -> Iterator[None]:
    """Make logs plain while the block runs, and then put all back as it was."""
    ours = logging.getLogger("crepe_kim")
    level = ours.level
    our_handlers = list(ours.handlers)
    root_handlers = list(logging.root.handlers)
    with warnings.catch_warnings():
        start_plain_logs()
        try:
            yield
        finally:
            ours.handlers = our_handlers
            logging.root.handlers = root_handlers
            ours.setLevel(level)
            sys.meta_path.remove(_NOTICE_FILTER)
            SHOWN.clear()

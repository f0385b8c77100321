"""Makes TensorFlow's notice about oneDNN obey TF_CPP_MIN_LOG_LEVEL.

Its libraries write the notice straight to standard error as they load, before they read that
variable. So, while TensorFlow is being imported, standard error passes through a filter. The filter
is a process of its own, which still delivers the last words of an import that ends in an abort.
"""

import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from importlib.abc import MetaPathFinder
from importlib.machinery import ModuleSpec, PathFinder

_FILTER = """
import sys
notice = b"All log messages before absl::InitializeLog", b"oneDNN custom operations are on"
for line in sys.stdin.buffer:
    if not any(phrase in line for phrase in notice):
        sys.stderr.buffer.write(line)
        sys.stderr.buffer.flush()
"""


class NoticeFilter(MetaPathFinder):
    """At the front of `sys.meta_path`, it waits until something imports TensorFlow."""

    def find_spec(self, name: str, *_: object, **__: object) -> ModuleSpec | None:
        if name != "tensorflow" or os.environ.get("TF_CPP_MIN_LOG_LEVEL", "0") == "0":
            return None
        if (spec := PathFinder.find_spec(name)) and spec.loader:
            execute = _filtered()(spec.loader.exec_module)
            spec.loader.exec_module = execute  # type: ignore[method-assign]
        return spec


@contextmanager
def _filtered() -> Iterator[None]:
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

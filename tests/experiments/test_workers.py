import subprocess
import sys

import pytest

CALLER = """
import time
from crepe_kim.experiments.parallel import Workers

def fit():
    print("started", flush=True)
    time.sleep(120)

list(Workers(2).as_finished([fit, fit]))
"""


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGTERM")
def test_workers_end_when_their_caller_is_terminated():
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([sys.executable, "-c", CALLER], **pipes) as caller:
        assert [caller.stdout.readline() for _ in range(2)] == 2 * [b"started\n"]
        caller.terminate()
        caller.communicate(timeout=30)  # the pipe stays open while any worker lives

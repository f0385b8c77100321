import os
import subprocess
import sys

import pytest

NOTICE = (
    "WARNING: All log messages before absl::InitializeLog() is called are written to STDERR\n"
    "I0000 00:00:1.5 7 port.cc:153] oneDNN custom operations are on. You may see slightly\n"
)
VERB = """
import sys
from crepe_kim.cli.logs import plain_logs
with plain_logs():
    assert "tensorflow" not in sys.modules
    import tensorflow
    print("ours", file=sys.stderr)
"""


def errors_of(code, folder, **variables):
    kept = {name: value for name, value in os.environ.items() if name != "TF_CPP_MIN_LOG_LEVEL"}
    command = [sys.executable, "-c", code]
    return subprocess.run(
        command, cwd=folder, env=kept | variables, capture_output=True, text=True
    ).stderr


def imitate_tensorflow(folder, then=""):
    code = f"import os\nos.write(2, {NOTICE.encode()!r})\n{then}"
    (folder / "tensorflow.py").write_text(code)


def test_the_real_notice_is_hidden_in_a_worker(tmp_path):
    code = """
from joblib import Parallel, delayed
from crepe_kim.cli.options import WorkerOptions
from crepe_kim.cli.logs import plain_logs
def fold():
    import os, tensorflow as tf
    tf.matmul([[1.0]], [[1.0]])
    os.write(2, f"oneDNN={os.environ['TF_ENABLE_ONEDNN_OPTS']}".encode())
with plain_logs(), WorkerOptions(jobs=2).running(None):
    Parallel(2)([delayed(fold)()])
"""
    assert errors_of(code, tmp_path, TF_ENABLE_ONEDNN_OPTS="1") == "oneDNN=1"


def test_the_notice_shows_only_when_asked_for(tmp_path):
    imitate_tensorflow(tmp_path)
    assert errors_of(VERB, tmp_path) == "ours\n"
    assert errors_of(VERB, tmp_path, TF_CPP_MIN_LOG_LEVEL="0") == NOTICE + "ours\n"


@pytest.mark.parametrize(
    "failure", ["raise ImportError('no AVX')", "os.write(2, b'no AVX'); os._exit(134)"]
)
def test_a_failure_to_start_still_shows(tmp_path, failure):
    imitate_tensorflow(tmp_path, failure)
    errors = errors_of(VERB, tmp_path)
    assert errors.rstrip().endswith("no AVX")
    assert "oneDNN" not in errors

"""Where a fit runs: on which devices and threads, and in which process."""

import gc
import os
import sys
import warnings
from contextlib import AbstractContextManager, nullcontext
from functools import cache
from typing import Any

from joblib import cpu_count

from crepe_kim.errors import DataWarning


def placement(*, mirrored: bool) -> AbstractContextManager[Any]:
    """Return a scope to build in. If `mirrored`, the model shares each batch among the GPUs."""
    import tensorflow as tf

    if not mirrored:
        return nullcontext()
    if not tf.config.list_logical_devices("GPU"):
        message = (
            "mirrored=True found no GPU, so the CPU trains; on Linux, install "
            "tensorflow[and-cuda], and set TF_CPP_MIN_LOG_LEVEL=0 to see why a GPU is passed over."
        )
        warnings.warn(message, DataWarning, stacklevel=2)
    return _mirrored_strategy().scope()


def usable_threads() -> int:
    """Return how many threads TensorFlow may use, a limit that parallel fits set for each other."""
    tf = sys.modules.get("tensorflow")  # a fit with no CNN does not import it
    limit = tf.config.threading.get_intra_op_parallelism_threads() if tf else 0
    if limit:
        return limit
    asked = os.environ.get("TF_NUM_INTRAOP_THREADS", "")
    if asked.isdecimal() and int(asked) > 0:
        return int(asked)
    return cpu_count()


def free_memory() -> None:
    """Give back what finished fits hold. Their graphs refer to one another, and to the weights."""
    keras = sys.modules.get("keras")
    if keras:
        keras.backend.clear_session(free_memory=False)
    gc.collect()


def refuse_forked_child() -> None:
    """Raise if this process was forked after TensorFlow ran, whose threads a fork loses."""
    if _first_process() != os.getpid():
        raise RuntimeError(
            "TensorFlow would hang in this process, which was forked after it had run; start "
            'workers with multiprocessing.get_context("spawn"), or use crepe_kim.runtime.load.'
        )


@cache
def _first_process() -> int:
    """Return the id of the first process that asked. A forked child inherits the answer."""
    return os.getpid()


@cache
def _mirrored_strategy() -> Any:
    import tensorflow as tf

    devices = tf.config.list_logical_devices("GPU") or tf.config.list_logical_devices("CPU")
    return tf.distribute.MirroredStrategy(devices)

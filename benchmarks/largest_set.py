"""The memory and CPU time of the paper's small Crepe on as many rows as Zhang's largest set has.

    TF_NUM_INTRAOP_THREADS=1 TF_NUM_INTEROP_THREADS=1 python benchmarks/largest_set.py

Amazon's polarity set has 3,600,000 training rows. A file of made-up rows stands in for them, at a
tenth of that number and at all of it. `replicate` runs a few steps on each, so the time of the
whole schedule is an estimate from their rate. It needs Linux or macOS, and 2 GB of disk.
"""

import multiprocessing
import os
import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")

import keras
import numpy as np
from corpora import options, recorder

from crepe_kim import Benchmark, CrepeClassifier, replicate
from crepe_kim.datasets.zhang import read_zhang
from crepe_kim.experiments.protocols import cell_settings
from crepe_kim.training.devices import usable_threads

CHARACTERS = 440  # in each row
TEST_ROWS = 400_000  # of Amazon's polarity set
ROWS_TO_PREDICT = 512
WARM_UP_STEPS = 2  # the first trace the graph


class TimedCrepe(CrepeClassifier):
    """Keeps the CPU time at which each step ended, and the clone that `replicate` fitted."""

    def fit_rows(self, data, **arguments):
        TimedCrepe.fitted = self
        TimedCrepe.step_ends = []
        clock = keras.callbacks.LambdaCallback(
            on_train_batch_end=lambda batch, logs: self.step_ends.append(time.process_time())
        )
        return super().fit_rows(data, [clock], **arguments)


def write_rows(path, count):
    """Write distinct texts in Zhang's format. They are windows on one stream of random words."""
    rng = np.random.default_rng(0)
    symbols = np.frombuffer(b"abcdefghijklmnopqrstuvwxyz      ", np.uint8)
    stream = rng.choice(symbols, count + CHARACTERS).tobytes().decode()
    with path.open("w", encoding="utf-8") as file:
        for start, label in enumerate(rng.integers(1, 3, count)):
            file.write(f'"{label}","{stream[start : start + CHARACTERS]}"\n')


def peak_megabytes():
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return round(peak / 1e6 if sys.platform == "darwin" else peak * 1024 / 1e6)


def seconds_to_predict(crepe, texts):
    """Return the CPU time for one text."""
    crepe.predict(texts)  # the first call traces the graph
    start = time.process_time()
    crepe.predict(texts)
    return (time.process_time() - start) / len(texts)


def measure(path, steps):
    start = time.process_time()
    texts, labels = read_zhang(path)
    test = texts[:ROWS_TO_PREDICT], labels[:ROWS_TO_PREDICT]
    benchmark = Benchmark.from_rows("made-up", (texts, labels), test)
    replicate(TimedCrepe, benchmark, ["small"], epochs=1, steps_per_epoch=WARM_UP_STEPS + steps)
    seconds = time.process_time() - start

    ends = TimedCrepe.step_ends
    step_seconds = (ends[-1] - ends[WARM_UP_STEPS - 1]) / steps
    other_seconds = seconds - len(ends) * step_seconds
    test_seconds = TEST_ROWS * seconds_to_predict(TimedCrepe.fitted, test[0])

    settings = cell_settings("crepe", "amazon_review_polarity", "small")
    whole = CrepeClassifier.from_preset("paper", **settings)
    all_steps = whole.epochs * whole.steps_per_epoch
    all_seconds = other_seconds + all_steps * step_seconds + test_seconds
    return {
        "rows": len(texts),
        "steps": steps,
        "threads": usable_threads(),
        "peak_mb": peak_megabytes(),
        "cpu_seconds_outside_steps": round(other_seconds, 1),
        "cpu_seconds_a_step": round(step_seconds, 3),
        "estimated_cpu_hours": round(all_seconds / 3600, 1),
    }


def in_own_process(rows, steps):
    """Measure where no other size has raised the peak of memory."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "train.csv")
        write_rows(path, rows)
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            return pool.submit(measure, path, steps).result()


if __name__ == "__main__":
    parser = options(__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[360_000, 3_600_000])
    parser.add_argument("--steps", type=int, default=15, help="how many are timed")
    given = parser.parse_args()
    record = recorder("largest_set.json", given)
    for rows in given.rows:
        record(f"{rows} rows", partial(in_own_process, rows, given.steps))

"""Independent fits through joblib: in turn, in local processes, or on a Dask cluster."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TypeVar

from joblib import Parallel, cpu_count, delayed, effective_n_jobs, parallel_config
from sklearn.base import clone

from crepe_kim.classifiers.base import TextClassifier
from crepe_kim.errors import InputError, require_extra

Result = TypeVar("Result")
SECONDS_TO_CONNECT = 10


def check_workers(jobs: int, scheduler: str | None) -> None:
    if jobs == 0:
        raise InputError("jobs cannot be 0; use 1 or more, or -1 for every core.")
    if scheduler is not None and jobs != 1:
        raise InputError("A scheduler uses all its workers; give jobs or scheduler, not both.")


def as_finished(
    tasks: Iterable[Callable[[], Result]], jobs: int = 1, scheduler: str | None = None
) -> Iterator[tuple[int, Result]]:
    """Each task's position and result, as soon as it is there."""
    with _backend(jobs, scheduler) as (workers, threads):
        # A task holds its data, which Dask can then send again if a worker dies. An argument
        # would be scattered, and lost with the worker.
        calls = (
            delayed(partial(_run, position, task, threads, os.getpid()))()
            for position, task in enumerate(tasks)
        )
        yield from Parallel(workers, batch_size=1, return_as="generator_unordered")(calls)


def for_workers(classifier: TextClassifier) -> TextClassifier:
    """A clone whose files are found from any working folder."""
    settings = classifier.get_params()
    files = {name: settings.get(name) for name in ("vectors", "thesaurus")}
    return clone(classifier).set_params(
        **{
            name: Path(file).absolute()
            for name, file in files.items()
            if isinstance(file, str | os.PathLike) and Path(file).is_file()
        }
    )


def _run(
    position: int, task: Callable[[], Result], threads: int | None, caller: int
) -> tuple[int, Result]:
    if threads and os.getpid() != caller:  # TensorFlow reads it at its first op
        os.environ.setdefault("TF_NUM_INTRAOP_THREADS", str(threads))
    return position, task()


@contextmanager
def _backend(jobs: int, scheduler: str | None) -> Iterator[tuple[int, int | None]]:
    """Yields joblib's `n_jobs`, and each local process's share of the cores."""
    if scheduler is None:
        yield jobs, max(cpu_count() // effective_n_jobs(jobs), 1)
        return
    require_extra("dask", "A scheduler", "distributed")
    from distributed import Client

    try:
        client = Client(scheduler, timeout=SECONDS_TO_CONNECT, set_as_default=False)
    except (OSError, ValueError):
        raise InputError(
            f"No Dask scheduler answers at {scheduler}; start one, and give an address such as "
            "tcp://HOST:8786."
        ) from None
    with client, parallel_config("dask", client=client):
        try:
            client.wait_for_workers(1, timeout=SECONDS_TO_CONNECT)
        except TimeoutError:
            raise InputError(f"The scheduler at {scheduler} has no workers; start some.") from None
        yield -1, None

"""Independent fits: in turn, in local processes, or on a Dask cluster."""

import multiprocessing
import os
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import TYPE_CHECKING, TypeVar

from joblib import Parallel, cpu_count, delayed, effective_n_jobs
from joblib.parallel import get_active_backend

from crepe_kim.errors import InputError, require_extra

if TYPE_CHECKING:
    from distributed import Client, Future

Result = TypeVar("Result")
SECONDS_TO_CONNECT = 10
SECONDS_FOR_A_RESTART = 60


@dataclass(frozen=True)
class Workers:
    """Where fits run: in `jobs` local processes, or on the Dask cluster at `scheduler`."""

    jobs: int = 1
    scheduler: str | None = None

    def __post_init__(self) -> None:
        if self.jobs == 0:
            raise InputError("jobs cannot be 0; use 1 or more, or -1 for every core.")
        if self.scheduler is not None and self.jobs != 1:
            raise InputError("A scheduler uses all its workers; give jobs or scheduler, not both.")
        if self.jobs != 1:  # this process may use TensorFlow before its workers do
            share_gpus()

    def as_finished(self, tasks: Iterable[Callable[[], Result]]) -> Iterator[tuple[int, Result]]:
        """Yield each task's position and result, as soon as it is there."""
        if self.scheduler is not None:
            return _on_cluster(_numbered(tasks, threads=None), self.scheduler)
        if self.jobs == 1:
            return enumerate(task() for task in tasks)
        threads = max(cpu_count() // effective_n_jobs(self.jobs), 1)
        return _in_processes(_numbered(tasks, threads), self.jobs)


def share_gpus() -> None:
    """Keep TensorFlow from taking all of a GPU's memory at its first op."""
    os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")


def _numbered(
    tasks: Iterable[Callable[[], Result]], threads: int | None
) -> Iterator[Callable[[], tuple[int, Result]]]:
    """Yield for each task a call that a worker can make, which returns its position and result."""
    for position, task in enumerate(tasks):
        yield partial(_run, position, task, threads, os.getpid())


def _run(
    position: int, task: Callable[[], Result], threads: int | None, caller: int
) -> tuple[int, Result]:
    if os.getpid() != caller:
        share_gpus()
        if threads:
            os.environ.setdefault("TF_NUM_INTRAOP_THREADS", str(threads))
    return position, task()


def _end_with(caller: int) -> None:
    """Make this worker exit once `caller` has, which a signal may give no time to stop it."""

    def watch() -> None:
        parent = multiprocessing.parent_process()
        if os.name == "nt" and parent is not None:
            parent.join()  # on Windows an orphan keeps its parent's id
        else:
            while os.getppid() == caller:
                time.sleep(0.2)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def _start_worker(caller: int, initializer: Callable[..., object] | None, arguments: tuple) -> None:
    _end_with(caller)
    if initializer:
        initializer(*arguments)


def _in_processes(calls: Iterator[Callable[[], Result]], jobs: int) -> Iterator[Result]:
    # A pool has one initializer, so ours calls any that `joblib.parallel_config` has set.
    configured = get_active_backend()[0].backend_kwargs
    parallel = Parallel(
        jobs,
        batch_size=1,
        return_as="generator_unordered",
        initializer=_start_worker,
        initargs=(os.getpid(), configured.get("initializer"), configured.get("initargs", ())),
    )
    try:
        yield from parallel(delayed(call)() for call in calls)
    except BrokenExecutor as error:
        raise InputError(
            "A job died or could not start, most often for lack of memory; use fewer jobs."
        ) from error


def _on_cluster(calls: Iterator[Callable[[], Result]], scheduler: str) -> Iterator[Result]:
    """Run the `calls` on Dask. Each holds its data, which is sent again if a worker dies."""
    require_extra("dask", "A scheduler", "distributed")
    from distributed import Client, KilledWorker

    try:
        client = Client(scheduler, timeout=SECONDS_TO_CONNECT, set_as_default=False)
    except (OSError, ValueError):
        raise InputError(
            f"No Dask scheduler answers at {scheduler}; start one, and give an address such as "
            "tcp://HOST:8786."
        ) from None
    with client:
        if not _has_workers(client, SECONDS_TO_CONNECT):
            raise InputError(f"The scheduler at {scheduler} has no workers; start some.")
        running: set[Future] = set()
        while True:
            # Two calls for each thread keep the workers busy, and few folds in memory.
            wanted = max(2 * sum(client.nthreads().values()), 1)
            room = max(wanted - len(running), 0)
            running |= {client.submit(call, pure=False) for call in islice(calls, room)}
            if not running:
                return
            finished = _next_finished(client, running)
            running.remove(finished)
            try:
                yield finished.result()
            except KilledWorker:
                raise _workers_died(client) from None


def _next_finished(client: "Client", running: set["Future"]) -> "Future":
    """Wait for a result, but not, as Dask would, for ever after the last worker has died."""
    from distributed import wait

    while True:
        with client.as_current(), suppress(TimeoutError):
            return wait(running, timeout=1, return_when="FIRST_COMPLETED").done.pop()
        if not _has_workers(client, SECONDS_FOR_A_RESTART):
            raise _workers_died(client)


def _has_workers(client: "Client", seconds: float) -> bool:
    try:
        client.wait_for_workers(1, timeout=seconds)
    except TimeoutError:
        return False
    return True


def _workers_died(client: "Client") -> InputError:
    return InputError(
        f"The workers of {client.scheduler.address} died during a fold, most often for lack of "
        "memory; see their logs, and start them again with more."
    )

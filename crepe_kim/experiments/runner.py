"""The runner of `cv`, `sweep`, `replicate` and `tune`, which never makes a finished run again."""

import logging
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Generic, TypeVar

from crepe_kim.experiments.parallel import Workers
from crepe_kim.experiments.store import Store

log = logging.getLogger(__name__)

Result = TypeVar("Result")


class Run(ABC, Generic[Result]):
    """Training whose result is worth keeping: a fit on a fold, or a trial of a search."""

    @abstractmethod
    def find(self, store: Store) -> Result | None:
        """Return the result that the `store` has of this run, if it has one."""

    @abstractmethod
    def task(self, store: Store, workers: Workers) -> Callable[[], Result]:
        """Return the call that makes the result, on one of the `workers`."""

    @abstractmethod
    def keep(self, store: Store, result: Result) -> None:
        """Put the `result` into the `store`, and drop any checkpoint that is no longer needed."""

    @abstractmethod
    def describe(self, result: Result) -> str:
        """Return a line for the log, which names the run and says how it did."""


@dataclass(frozen=True)
class Runner:
    """Makes runs on the `workers`, and keeps each result in the `store` as soon as it is there."""

    store: Store
    workers: Workers = field(default_factory=Workers)

    def run(self, run: Run[Result]) -> Result:
        """Return the result of one `run`, from the store if it is there."""
        result = run.find(self.store)
        if result is None:
            [(_, result)] = self._make([run])
            log.info(run.describe(result))
        return result

    def run_all(self, runs: Sequence[Run[Result]]) -> list[Result]:
        """Return the results of the `runs` in their order, from the store where they are there."""
        results: dict[Run[Result], Result] = {}
        for run in runs:
            kept = run.find(self.store)
            if kept is not None:
                results[run] = kept
        if results:
            log.info(f"Keeping the {len(results)} finished run(s) in {self.store.folder}.")

        pending = [run for run in runs if run not in results]
        for run, result in self._make(pending):
            results[run] = result
            log.info(f"{run.describe(result)} ({len(results)}/{len(runs)})")
        return [results[run] for run in runs]

    def _make(self, runs: Sequence[Run[Result]]) -> Iterator[tuple[Run[Result], Result]]:
        """Yield each of the `runs` with its result, in the order in which they end."""
        if not runs:  # no cluster need answer
            return
        tasks = (run.task(self.store, self.workers) for run in runs)
        for position, result in self.workers.as_finished(tasks):
            runs[position].keep(self.store, result)
            yield runs[position], result

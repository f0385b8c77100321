"""The options that say where folds run."""

import logging
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Annotated, Any

from typer import Option

from crepe_kim.cli.logs import start_plain_logs


@dataclass(frozen=True, kw_only=True)
class WorkerOptions:
    jobs: Annotated[int, Option(metavar="N", help="Folds at a time; -1 for every core.")] = 1
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="Run the folds on this Dask cluster.")
    ] = None

    @property
    def verbose(self) -> int:
        return int(self.jobs == 1 and self.scheduler is None)  # bars cannot share a line

    def quiet(self) -> AbstractContextManager[Any]:
        """Local workers print as little as we do."""
        from joblib import parallel_config

        return parallel_config("loky", initializer=start_plain_logs, initargs=(logging.WARNING,))

"""The options that the verbs of many fits share."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from typer import Option

from crepe_kim.cli.logs import start_plain_logs
from crepe_kim.cli.options import AsJson
from crepe_kim.cli.terminal import note, say, say_table
from crepe_kim.cli.verbs import on_interrupt
from crepe_kim.errors import InputError, require_choice
from crepe_kim.experiments.tables import TABLE_FORMATS, Table

Seeds = Annotated[int, Option(min=1, metavar="N", help="Fit each fold with so many seeds.")]
RunFolder = Annotated[
    Path | None, Option(metavar="DIR", help="Keep each fit's result here, and never make it twice.")
]


@dataclass(frozen=True, kw_only=True)
class TableOptions:
    table: Annotated[
        str | None, Option(metavar="FORMAT", help="Print only the table, as markdown or latex.")
    ] = None
    as_json: AsJson = False

    def __post_init__(self) -> None:
        if self.table is not None:
            require_choice("--table", self.table, TABLE_FORMATS)
            if self.as_json:
                raise InputError("--table and --json both say what to print; keep one.")

    def show(self, heading: str, table: Table, remarks: list[str]) -> None:
        """With --table, standard output holds nothing else."""
        tell = say if self.table is None else note
        tell(heading)
        if self.table is None:
            say_table(table.header, table.rows, left=table.left)
        else:
            print(table.render(self.table), end="")
        for remark in ["", *remarks] if remarks else []:
            tell(remark)


@dataclass(frozen=True, kw_only=True)
class WorkerOptions:
    jobs: Annotated[int, Option(metavar="N", help="Folds at a time; -1 for every core.")] = 1
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="Run the folds on this Dask cluster.")
    ] = None

    @property
    def verbose(self) -> int:
        return int(self.jobs == 1 and self.scheduler is None)  # bars cannot share a line

    @contextmanager
    def running(self, out: Path | None) -> Iterator[None]:
        """Local workers print as little as we do."""
        from joblib import parallel_config

        advice = "Run the same command to go on." if out else "With --out DIR, folds are kept."
        quiet = parallel_config("loky", initializer=start_plain_logs, initargs=(logging.WARNING,))
        with on_interrupt(advice), quiet:
            yield

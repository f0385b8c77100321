"""The one progress bar, on standard error."""

import sys
import time
from typing import Any, Self

SECONDS_BETWEEN_LINES = 30  # where there is no terminal to draw a bar on


class Progress:
    """Shows one stage of the work at a time: as a bar on a terminal, and else as a rare line."""

    def __init__(self, verbose: int) -> None:
        self.verbose = verbose
        self._last_line = time.monotonic()
        self._bar: Any = None
        self._title = ""
        self._done = 0
        self._total = 0

    def __enter__(self) -> Self:
        if self.verbose and sys.stderr and sys.stderr.isatty():
            from rich import console, progress  # only here, so that a script's verb starts sooner

            self._bar = progress.Progress(
                progress.TextColumn("{task.description}", markup=False),
                progress.BarColumn(),
                progress.TaskProgressColumn(text_format_no_percentage="{task.completed:,}"),
                progress.TimeElapsedColumn(),
                console=console.Console(stderr=True),
                transient=True,
                redirect_stdout=False,
            )
            self._stage = self._bar.add_task("Starting", total=None)
            self._bar.start()
        return self

    def __exit__(self, *error: object) -> None:
        if self._bar:
            self._bar.stop()

    def begin(self, title: str, total: int | None = None) -> None:
        """Start the stage of this `title`, which takes a `total` of steps if that is known."""
        self._title = title
        self._done = 0
        self._total = total or 0
        if self._bar:
            self._bar.remove_task(self._stage)
            self._stage = self._bar.add_task(title, total=total)
        self.say(title)

    def advance(self, steps: int = 0, **changes: Any) -> None:
        """Count so many `steps`, or change the stage's `completed` steps or `description`."""
        self._done += steps
        if self._bar:
            self._bar.update(self._stage, advance=steps, **changes)
        elif steps and self._total and time.monotonic() - self._last_line > SECONDS_BETWEEN_LINES:
            self.say(f"{self._title}: {self._done / self._total:.0%}")

    def say(self, line: str) -> None:
        """Print a `line` if all are asked for, or if there is no bar and one is due."""
        is_due = not self._bar and time.monotonic() - self._last_line > SECONDS_BETWEEN_LINES
        if self.verbose > 1 or (self.verbose and is_due):
            print(line, file=sys.stderr)
            self._last_line = time.monotonic()

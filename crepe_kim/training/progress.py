"""One progress bar for a whole fit, on standard error."""

import time
from typing import Self

import keras
from rich import progress
from rich.console import Console

from crepe_kim.training.callbacks import Logs

SECONDS_BETWEEN_LINES = 30  # where there is no terminal to draw a bar on


class Progress:
    def __init__(self, verbose: int) -> None:
        self.verbose = verbose
        self.console = Console(stderr=True, highlight=False, markup=False)
        self.bar = progress.Progress(
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(),
            progress.TaskProgressColumn(),
            progress.TimeElapsedColumn(),
            console=self.console,
            transient=True,
            redirect_stdout=False,
            disable=not (verbose and self.console.is_terminal),
        )
        self.stage = self.bar.add_task("Starting", total=None)
        self.last_line = time.monotonic()

    def __enter__(self) -> Self:
        self.bar.start()
        return self

    def __exit__(self, *error: object) -> None:
        if not self.bar.disable:
            self.bar.stop()

    def begin(self, title: str, total: int | None = None) -> None:
        self.bar.remove_task(self.stage)
        self.stage = self.bar.add_task(title, total=total)
        self.say(title)

    def advance(self, steps: int) -> None:
        self.bar.advance(self.stage, steps)

    def say(self, line: str) -> None:
        is_due = self.bar.disable and time.monotonic() - self.last_line > SECONDS_BETWEEN_LINES
        if self.verbose > 1 or (self.verbose and is_due):
            self.console.print(line, soft_wrap=True)
            self.last_line = time.monotonic()


class ShowEpochs(keras.callbacks.Callback):
    def __init__(self, shown: Progress, title: str | None = None) -> None:
        super().__init__()
        self.shown, self.title = shown, title

    def on_train_begin(self, logs: Logs | None = None) -> None:
        self.shown.begin(
            self.title or "Training the CNN", self.params["epochs"] * self.params["steps"]
        )

    def on_epoch_begin(self, epoch: int, logs: Logs | None = None) -> None:
        self.steps_before = epoch * self.params["steps"]

    def on_train_batch_end(self, batch: int, logs: Logs | None = None) -> None:
        self.shown.bar.update(self.shown.stage, completed=self.steps_before + batch + 1)

    def on_epoch_end(self, epoch: int, logs: Logs) -> None:
        if self.title:
            return
        title = f"Epoch {epoch + 1}/{self.params['epochs']}"
        scores = [f"{name} {value:.3f}" for name, value in logs.items() if name != "learning_rate"]
        watched = [score for score in scores if "accuracy" in score][-1:]
        self.shown.bar.update(self.shown.stage, description="  ".join([title, *watched]))
        self.shown.say("  ".join([title, *scores]))

"""A progress bar for each epoch, and a line with its scores, on standard error."""

import keras
from rich.console import Console
from rich.progress import Progress

from crepe_kim.training.callbacks import Logs


class ProgressBar(keras.callbacks.Callback):
    def __init__(self) -> None:
        super().__init__()
        console = Console(stderr=True, highlight=False)
        self.bar = Progress(
            console=console, transient=True, redirect_stdout=False, disable=not console.is_terminal
        )

    def on_epoch_begin(self, epoch: int, logs: Logs | None = None) -> None:
        self.title = f"Epoch {epoch + 1}/{self.params['epochs']}"
        self.task = self.bar.add_task(self.title, total=self.params["steps"])
        self.bar.start()

    def on_train_batch_end(self, batch: int, logs: Logs | None = None) -> None:
        self.bar.update(self.task, completed=batch + 1)

    def on_epoch_end(self, epoch: int, logs: Logs) -> None:
        self.close()
        self.bar.remove_task(self.task)
        scores = (f"{name} {value:.3f}" for name, value in logs.items() if name != "learning_rate")
        self.bar.console.print(self.title, *scores, sep="  ", soft_wrap=True)

    def close(self) -> None:
        """Gives the terminal its cursor back; also needed after an error."""
        if not self.bar.disable:
            self.bar.stop()

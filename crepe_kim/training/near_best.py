"""Choosing an epoch on validation rows that are too few to tell good epochs apart."""

import math

from crepe_kim.training.callbacks import BestModel, Logs, mode_of

STANDARD_ERRORS = 2


class LatestNearBest(BestModel):
    """Keeps the latest epoch whose score on so many `rows` is within chance of the best."""

    def __init__(self, monitor: str, rows: int) -> None:
        super().__init__(monitor)
        self.rows = rows

    def on_epoch_end(self, epoch: int, logs: Logs) -> None:
        if self.best is not None and mode_of(self.monitor) == "max":
            margin = STANDARD_ERRORS * math.sqrt(max(self.best * (1 - self.best), 0) / self.rows)
            if self.best - margin <= logs[self.monitor] < self.best:
                logs = logs | {self.monitor: self.best}  # and a later epoch wins a tie
        super().on_epoch_end(epoch, logs)

"""The places where a threshold can part the held-out rows."""

from dataclasses import dataclass
from typing import Self

import numpy as np

LEAST_GAP = 1e-5  # closer confidences may change places in float32, so no threshold parts them
BELOW_ALL = 0.98  # the last cut's gap reaches down to this share of the lowest confidence


@dataclass(frozen=True)
class Cuts:
    """Each way to answer only the most confident rows, from the highest threshold to the lowest.

    Attributes:
        low: The highest confidence that each cut refuses, [cuts].
        high: The lowest confidence that it answers.
        answered: The summed weight of the rows that it answers.
        right: The summed weight of those of them that are right.
    """

    low: np.ndarray
    high: np.ndarray
    answered: np.ndarray
    right: np.ndarray

    @classmethod
    def between(cls, confidence: np.ndarray, weights: np.ndarray, is_right: np.ndarray) -> Self:
        """Return a cut after each row that is clearly more confident than the next one."""
        order = np.argsort(-confidence)
        high = confidence[order]
        low = np.append(high[1:], BELOW_ALL * high[-1:])
        answered = weights[order].cumsum()
        right = (weights * is_right)[order].cumsum()
        is_clear = high - low > LEAST_GAP * high
        return cls(low[is_clear], high[is_clear], answered[is_clear], right[is_clear])

    def __len__(self) -> int:
        return len(self.high)

    @property
    def accuracy(self) -> np.ndarray:
        """The share of each cut's answers that are right, rounded so that equal ones tie."""
        return (self.right / self.answered.clip(1e-9)).round(9)

    def last_from(self, threshold: float) -> int:
        """Return the last cut whose answers all reach the `threshold`, or -1 if there is none."""
        return int((self.high >= threshold).sum()) - 1

    def threshold(self, cut: int) -> float:
        """Return the shortest decimal in the middle half of a cut's gap."""
        middle = float(self.low[cut] + self.high[cut]) / 2
        gap = self.high[cut] - self.low[cut]
        rounded = (float(f"{middle:.{digits}g}") for digits in range(1, 18))
        return next(value for value in rounded if abs(value - middle) <= gap / 4)

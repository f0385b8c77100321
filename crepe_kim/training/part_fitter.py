"""What a fit asks of each kind of part."""

from abc import ABC, abstractmethod
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from crepe_kim.progress import Progress
from crepe_kim.runtime.parts import Part
from crepe_kim.training.rows.data import TrainingData


class PartFitter(ABC):
    """Fits one part of a model, to each split of one fit in turn.

    Attributes:
        name: The part's name in the model.
        is_quick: Whether the part is worth fitting again on all rows, after a single holdout.
    """

    name: str
    is_quick: bool = True

    @abstractmethod
    def fit(self, data: TrainingData, progress: Progress, *, is_fold: bool = False) -> Part:
        """Fit the part.

        Args:
            data: The rows to train on, and any to validate on.
            progress: Where to show it.
            is_fold: Whether this part only scores held-out rows, and is then thrown away.

        Returns:
            The part.
        """

    def fit_in_background(self, splits: list[TrainingData]) -> AbstractContextManager[None]:
        """Return a block in which work on the `splits` may begin before `fit` is called."""
        return nullcontext()

    def record(self, part: Part) -> dict[str, Any]:
        """Return the fields of the model's `Record` that tell how the `part` was fitted."""
        return {}

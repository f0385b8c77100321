"""What a model asks of each of its parts, and a part as plain data."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .arrays import Arrays
from .explanation import Terms
from .steps import Step
from .tokens import Batch


@dataclass(frozen=True, eq=False)
class PartDescription:
    """All that it takes to make a part again.

    Attributes:
        kind: Its name in `KINDS`.
        steps: What is done to a text before the part reads it.
        config: Whatever else its kind needs, as JSON holds it.
        arrays: Its weights, by name.
        files: The contents of any files of its own, by name.
    """

    kind: str
    steps: list[Step]
    config: dict[str, Any]
    arrays: Arrays
    files: dict[str, bytes] = field(default_factory=dict)


class Part(ABC):
    """One source of scores, such as a CNN or the linear model on n-grams."""

    @property
    def builder(self) -> str | None:
        """The name of a user's own code that made it, if any did."""
        return None

    @property
    def kind(self) -> str:
        """Its name in `KINDS`."""
        return self.describe().kind

    @abstractmethod
    def describe(self) -> PartDescription:
        """Return the part as plain data."""

    @abstractmethod
    def scores(self, batch: Batch) -> tuple[np.ndarray, np.ndarray]:
        """Return the scores, [texts, classes], and whether each text has a known token."""

    def terms(self, batch: Batch, contrast: np.ndarray) -> Terms | None:
        """Divide one text's scores times `contrast` among its words, if that can be exact."""
        return None

    def check_loadable(self) -> None:
        """Raise an `InputError` if another process could not open the part once it is saved."""
        return

    def is_quicker_in_tensorflow(self, characters: int, *, has_started: bool) -> bool:
        """Say whether TensorFlow scores so many `characters` sooner, if it `has_started` or not."""
        return False


class NumpyPart(Part):
    """A part that NumPy runs, made from its `description` for a model of so many `classes`."""

    def __init__(self, description: PartDescription, classes: int) -> None:
        self.description = description

    def describe(self) -> PartDescription:
        return self.description

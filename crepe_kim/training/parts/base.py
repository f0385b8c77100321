"""What a part must say."""

from pathlib import Path
from typing import Any, Protocol, Self

import numpy as np
import tensorflow as tf

from crepe_kim.runtime.explanation import Term


class Part(Protocol):
    """One source of scores. A model's blend weighs its parts."""

    def __call__(self, texts: tf.Tensor) -> dict[str, tf.Tensor]:
        """Return the scores of the `texts`, [batch, classes], under the part's name."""

    def exact_terms(self, text: str, contrast: np.ndarray) -> tuple[list[str], list[Term]] | None:
        """Return the words of `text` and terms that add up to scores times `contrast`, or None."""

    def write(self, folder: Path) -> None:
        """Write the part's files into `folder`."""

    def for_export(self) -> tuple[Self, list[Any]]:
        """Return the part as a SavedModel can hold it, and what that must track."""

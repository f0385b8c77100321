"""What a part must say."""

from pathlib import Path
from typing import Any, Protocol, Self

import numpy as np
import tensorflow as tf

from crepe_kim.runtime.explanation import Term


class Part(Protocol):
    def __call__(self, texts: tf.Tensor) -> dict[str, tf.Tensor]:
        """[batch] strings -> [batch, classes] scores, under the part's name."""

    def exact_terms(self, text: str, contrast: np.ndarray) -> tuple[list[str], list[Term]] | None:
        """The text's words, and terms that add up to its scores times the contrast."""

    def write(self, folder: Path) -> None: ...

    def for_export(self) -> tuple[Self, list[Any]]:
        """The part as a SavedModel can hold it, and what that must track."""

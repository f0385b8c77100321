"""A user's rows, split for training."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from crepe_kim.errors import InputError
from crepe_kim.runtime.texts import Texts, as_texts
from crepe_kim.training.examples import Examples
from crepe_kim.training.tasks import Labels, TrainableTask, labelled_rows, read_labels
from crepe_kim.training.tasks.base import ClassWeight


@dataclass(frozen=True)
class TrainingData:
    task: TrainableTask
    train: Examples
    validation: Examples | None
    held_out_of_training: bool = False  # or else the validation rows were given apart
    seed: int = 0  # of the split, and of all that is trained on it

    @classmethod
    def split(
        cls,
        texts: Texts,
        labels: Labels,
        *,
        validation_data: tuple[Texts, Labels] | None,
        validation_fraction: float,
        seed: int,
        weights: Any = None,
    ) -> Self:
        if not (texts := as_texts(texts)):
            raise InputError("There are no rows; give some texts and their labels.")
        task, examples, _ = read_labels(texts, labels, weights=weights)
        if validation_data is not None:
            if not isinstance(validation_data, tuple | list) or len(validation_data) != 2:
                raise InputError("validation_data must be a pair; pass (texts, labels).")
            held_texts, held_labels = labelled_rows(task, *validation_data)
            if not held_texts:
                raise InputError("There are no rows in validation_data; give some, or None.")
            return cls(
                task, examples, Examples(held_texts, task.targets_of(held_labels)), seed=seed
            )
        if validation_fraction:
            kept, held = task.hold_out(examples.targets, validation_fraction, seed)
            if len(held):
                return cls(task, examples.take(kept), examples.take(held), True, seed)
        return cls(task, examples, None, seed=seed)

    @property
    def classes(self) -> np.ndarray:
        return self.task.classes

    @property
    def majority_share(self) -> float:
        """Of the rows on which epochs are judged."""
        judged = self.validation or self.train
        return float(self.task.counts(judged.targets).max() / len(judged.texts))

    def class_weights(self, class_weight: ClassWeight) -> np.ndarray | None:
        return self.task.class_weights(class_weight, self.train.targets)

    def identity(self) -> dict[str, Any]:
        return {
            "random_state": self.seed,
            "labels": self.classes.tolist(),
            "training rows": self.train.checksum(),
            "validation rows": self.validation and self.validation.checksum(),
        }

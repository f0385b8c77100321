"""Texts with their class numbers, split for training."""

import hashlib
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from crepe_kim.datasets.files import LabelMatcher
from crepe_kim.datasets.limits import MAX_CLASSES
from crepe_kim.errors import InputError
from crepe_kim.text.strings import as_texts
from crepe_kim.training.sampling import hold_out


class Rows(NamedTuple):
    texts: list[str]
    targets: np.ndarray  # [rows], positions in the classes

    def take(self, rows: np.ndarray) -> "Rows":
        return Rows([self.texts[row] for row in rows], self.targets[rows])

    def followed_by(self, other: "Rows") -> "Rows":
        return Rows(self.texts + other.texts, np.concatenate([self.targets, other.targets]))

    def checksum(self) -> str:
        digest = hashlib.sha256(self.targets.astype("<i4").tobytes())
        for text in self.texts:
            digest.update(text.encode(errors="surrogatepass") + b"\xff")
        return digest.hexdigest()


@dataclass(frozen=True)
class TrainingData:
    classes: np.ndarray
    train: Rows
    validation: Rows | None
    held_out_of_training: bool = False  # or else the validation rows were given apart
    seed: int = 0  # of the split, and of all that is trained on it

    @classmethod
    def split(
        cls,
        texts: Any,
        labels: Any,
        *,
        validation_data: tuple[Any, Any] | None,
        validation_fraction: float,
        seed: int,
    ) -> Self:
        rows, classes = number_classes(texts, labels)
        if validation_data is not None:
            if not isinstance(validation_data, tuple | list) or len(validation_data) != 2:
                raise InputError("validation_data must be a pair; pass (texts, labels).")
            held, held_classes = _numbered(*validation_data)
            positions = pd.Index(classes).get_indexer(held_classes)
            if (positions < 0).any():
                raise InputError(
                    f"The validation rows have labels that no training row has: "
                    f"{held_classes[positions < 0][:5].tolist()}; remove those rows."
                )
            given = Rows(held.texts, positions[held.targets].astype(np.int32))
            return cls(classes, rows, given, seed=seed)
        if not validation_fraction:
            return cls(classes, rows, None, seed=seed)
        kept, held_out = hold_out(rows.targets, classes.tolist(), validation_fraction, seed)
        return cls(
            classes, rows.take(kept), rows.take(held_out), held_out_of_training=True, seed=seed
        )

    @property
    def majority_share(self) -> float:
        """Of the rows on which epochs are judged."""
        targets = (self.validation or self.train).targets
        return float(np.bincount(targets).max() / len(targets))

    def class_weights(self, class_weight: str | dict[Any, float] | None) -> np.ndarray | None:
        if class_weight is None:
            return None
        if isinstance(class_weight, str):
            counts = np.bincount(self.train.targets)
            return counts.mean() / counts
        # Labels are matched by their string form, as they come from JSON or a command line.
        matcher = LabelMatcher(self.classes)
        positions = matcher.indices(map(str, class_weight))
        if matcher.unseen:
            names = [str(label) for label in self.classes[:20]]
            raise InputError(
                f"class_weight names {list(matcher.unseen)}, but the classes are {names}."
            )
        weights = np.ones(len(self.classes))
        weights[positions] = list(class_weight.values())
        return weights


def number_classes(texts: Any, labels: Any) -> tuple[Rows, np.ndarray]:
    """The rows, and the sorted classes in the labels' own type."""
    rows, classes = _numbered(texts, labels)
    if len(classes) < 2:
        raise InputError(
            f"Every row has the label {classes.tolist()[0]!r}; give two classes or more."
        )
    if len(classes) > MAX_CLASSES:
        raise InputError(f"There are {len(classes):,} classes; the limit is {MAX_CLASSES:,}.")
    return rows, classes


def _numbered(texts: Any, labels: Any) -> tuple[Rows, np.ndarray]:
    texts = as_texts(texts)
    if not texts:
        raise InputError("There are no rows; give some texts and their labels.")
    if getattr(labels, "shape", None) == (len(texts), 1):
        labels = np.asarray(labels)[:, 0]
    if (
        not pd.api.types.is_list_like(labels)
        or getattr(labels, "ndim", 1) != 1
        or len(labels) != len(texts)
    ):
        raise InputError(f"There are {len(texts):,} texts; give a list with one label for each.")
    if isinstance(labels, list | tuple):
        labels = np.fromiter(labels, object, len(labels))
    kind = pd.api.types.infer_dtype(np.asarray(labels), skipna=True)
    if kind not in ("string", "integer", "floating", "mixed-integer-float", "boolean"):
        raise InputError("Give each text one label, and make them all strings or all numbers.")
    targets, classes = pd.factorize(np.asarray(labels), sort=True)
    if (targets < 0).any():
        raise InputError(f"Text {np.argmin(targets)} has no label; drop it or give it one.")
    if classes.dtype == object and kind != "string":
        classes = np.array(classes.tolist())
    return Rows(texts, targets.astype(np.int32)), classes

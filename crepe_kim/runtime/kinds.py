"""The one table of the kinds of part. Fitting, loading and exporting know a part through it."""

import math
from typing import NamedTuple


class DefaultWeight(NamedTuple):
    """What a part counts for in a blend, before held-out rows move it.

    Attributes:
        weight: With one label a text, beside other parts.
        per_log_classes: What is added to that for each step in the logarithm of the classes.
        several_labels: With several labels, the weight and the offset of a part that stands alone.
        is_log_odds: Whether the part's scores are log odds, so that alone it has the weight 1.
    """

    weight: float
    per_log_classes: float = 0.0
    several_labels: tuple[float, float] = (1.0, 0.0)
    is_log_odds: bool = False

    def for_one_label(self, classes: int, *, is_alone: bool) -> float:
        """Return the weight among so many `classes`, for a part that `is_alone` or not."""
        if is_alone and self.is_log_odds:
            return 1.0
        return self.weight + self.per_log_classes * math.log(classes)

    def scaled(self, factor: float) -> "DefaultWeight":
        """Return this with its weight for one label multiplied by a `factor`."""
        return self._replace(
            weight=factor * self.weight, per_log_classes=factor * self.per_log_classes
        )


class PartKind(NamedTuple):
    default_weight: DefaultWeight


CNN_WEIGHT = DefaultWeight(0.4, is_log_odds=True)
# An SVM's margins stay near ±1, so they need more weight to stand out among more classes.
SVM_WEIGHT = DefaultWeight(0.3, per_log_classes=0.8, several_labels=(5.0, 0.7))

KINDS = {"cnn": PartKind(CNN_WEIGHT), "ngrams": PartKind(SVM_WEIGHT)}

"""What scoring a model on labelled rows gives."""

from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any, TypedDict

from crepe_kim.reports.measures import CalibrationBin, ClassScores, Interval, interval_text
from crepe_kim.wording import counted

LARGEST_SAVED_MATRIX = 200  # labels
NO_ANSWER = "(below threshold)"  # what stands for the label of a text that got none


class Coverage(TypedDict):
    """What the model would answer at one threshold."""

    min_confidence: float
    answered: float  # the share of rows that this threshold lets through
    accuracy: float | None  # on those rows; None if there are none


@dataclass(frozen=True)
class Mistake:
    """A text whose likeliest label is not its true `label`."""

    text: str
    label: str
    predicted: str
    confidence: float


@dataclass(frozen=True)
class LabelMistake:
    """One of several labels, which a text was wrongly given or denied."""

    text: str
    label: str
    probability: float
    true_labels: list[str]


# JSON leaves out the keys on the right where the key on the left does not apply.
_OPTIONAL_KEYS = {
    "seen_rows": ["unseen_accuracy", "unseen_accuracy_interval"],
    "are_latest": ["are_latest"],
    "are_suggested": ["are_suggested"],
    "unseen_answered": ["unseen_answered", "unseen_answered_accuracy"],
    "unseen_micro_f1": ["unseen_micro_f1"],
    "micro_f1": ["micro_f1", "micro_precision", "micro_recall", "precision_at_1"],
    "accuracy_without_threshold": ["accuracy_without_threshold"],
    "answered": ["min_confidence", "answered", "answered_accuracy"],
    "out_of_scope_rows": ["out_of_scope_rows", "in_scope_accuracy", "out_of_scope_recall", "auroc"],
}


@dataclass(frozen=True, kw_only=True)
class Evaluation:
    """A model's scores on some labelled rows.

    Scores are fractions, and one that does not apply is None. Intervals are Wilson's, at 95%,
    and are wider where rows are copies or of one group.
    Scores describe the answers that the model gives: a row below its threshold is wrong, and lowers
    its label's recall but no label's precision.
    Out-of-scope rows count in `rows`, `coverage` and the threshold's scores, and in no others.

    Attributes:
        rows: How many rows were scored.
        accuracy: The share that get the right label or, with several, exactly the right ones.
        macro_f1: The mean F1 of the labels that occur or are predicted.
        per_class: Each label's precision, recall, F1 and number of rows (`support`).
        never_predicted: The labels that no row was given, whose precision of 0 measures nothing.
        labels: The model's classes, the `unseen_labels` and, if any row got no answer,
            "(below threshold)".
        unseen_labels: True labels that the model never saw. They count as errors.
        confusion_cells: The cells of `confusion` that hold rows, as (true, predicted, rows).
        majority_baseline: How often the commonest label, `majority_label`, is right.
        parts: How often the likeliest label of each part of the model is right.
        loss: The mean cross-entropy over the labels that the model knows.
        calibration_error: The mean gap between a probability and how often it comes true.
        coverage: The share answered, and the accuracy on it, at each of some thresholds.
        curves: Pairs of recall and precision, for each of two classes or those with a target.
        mistakes: The most confident ones. Several labels give `misses` and `false_alarms`.
        used_for_selection: Whether the rows chose an epoch, a weight or a setting, or most of
            them have a copy or a relative in training, and are not the latest.
        are_latest: True if the rows were held out for being later than the training rows.
        are_suggested: True if `suggest` chose some of the rows, which makes the scores no estimate.
        seen_rows: How many rows have a copy or a relative among the training or validation rows.
        unseen_accuracy: If there are such rows, the accuracy on the others.
        unseen_answered: With a threshold too, the share of the others that pass it.
        unseen_answered_accuracy: The share of those answers that are right.
        micro_f1: With several labels, the F1 of all labels' decisions together.
        precision_at_1: With several labels, the share of rows whose likeliest label is true.
        accuracy_without_threshold: With one, the share whose likeliest label is right.
        answered: The share of rows that pass the threshold `min_confidence`.
        answered_accuracy: The share of those answers that are right.
        in_scope_accuracy: The share of rows with a class that are answered, and rightly.
        out_of_scope_recall: The share of the `out_of_scope_rows` that are refused.
        auroc: The chance that a row with a class gets more confidence than a row with none.
    """

    rows: int
    accuracy: float
    accuracy_interval: Interval
    macro_f1: float
    weighted_precision: float
    weighted_recall: float
    weighted_f1: float
    per_class: dict[str, ClassScores] = field(repr=False)
    labels: list[str] = field(repr=False)
    never_predicted: list[str] | None = field(default=None, repr=False)  # older scores lack it
    confusion_cells: list[tuple[int, int, int]] = field(default_factory=list, repr=False)
    majority_label: str
    majority_baseline: float
    unseen_labels: list[str]
    used_for_selection: bool = False
    are_latest: bool | None = None
    are_suggested: bool | None = None

    parts: dict[str, float] = field(default_factory=dict)
    loss: float | None = None
    calibration_error: float | None = None
    calibration_bins: list[CalibrationBin] = field(default_factory=list, repr=False)
    coverage: list[Coverage] = field(default_factory=list, repr=False)
    curves: dict[str, list[Interval]] = field(default_factory=dict, repr=False, compare=False)
    mistakes: list[Mistake] = field(default_factory=list, repr=False)

    seen_rows: int = 0
    unseen_accuracy: float | None = None
    unseen_accuracy_interval: Interval | None = None
    unseen_micro_f1: float | None = None
    unseen_answered: float | None = None
    unseen_answered_accuracy: float | None = None

    micro_f1: float | None = None
    micro_precision: float | None = None
    micro_recall: float | None = None
    precision_at_1: float | None = None
    misses: list[LabelMistake] = field(default_factory=list, repr=False)
    false_alarms: list[LabelMistake] = field(default_factory=list, repr=False)

    min_confidence: float | None = None
    accuracy_without_threshold: float | None = None
    answered: float | None = None
    answered_accuracy: float | None = None
    out_of_scope_rows: int | None = None
    in_scope_accuracy: float | None = None
    out_of_scope_recall: float | None = None
    auroc: float | None = None

    @cached_property
    def confusion(self) -> list[list[int]]:
        """Counts [true, predicted] in the order of `labels`; empty with several labels."""
        if not self.confusion_cells:
            return []
        counts = [[0] * len(self.labels) for _ in self.labels]
        for true, predicted, rows in self.confusion_cells:
            counts[true][predicted] = rows
        return counts

    @property
    def headline(self) -> tuple[str, float]:
        """The name and value of the main score: accuracy, or micro-F1 with several labels."""
        if self.micro_f1 is None:
            return "accuracy", self.accuracy
        return "micro-F1", self.micro_f1

    @property
    def overlap_note(self) -> str | None:
        """A sentence on the rows with relatives in training, and the score on the others."""
        if not self.seen_rows:
            return None
        has = "has" if self.seen_rows == 1 else "have"
        some = f"{self.seen_rows:,} of the {counted(self.rows, 'row')} {has}"
        if self.are_latest:
            overlap = f"{some} a relative among the earlier rows, as texts to come will"
        else:
            overlap = f"{some} a copy or a relative among those that trained or validated the model"
        if self.unseen_accuracy_interval is None:
            if self.are_latest:
                return f"{overlap}."
            return f"{overlap}, so these scores say nothing about new texts."
        if self.unseen_micro_f1 is not None:
            return f"{overlap}; on the others, micro-F1 is {self.unseen_micro_f1:.1%}."
        if self.unseen_answered_accuracy is not None:
            return (
                f"{overlap}; of the others, it answers {self.unseen_answered:.1%}, and "
                f"{self.unseen_answered_accuracy:.1%} of those rightly."
            )
        interval = interval_text(self.unseen_accuracy_interval)
        return f"{overlap}; on the others, accuracy is {self.unseen_accuracy:.1%} ({interval})."

    def to_dict(self, *, compact: bool = False) -> dict[str, Any]:
        """Give the scores as JSON holds them.

        Args:
            compact: Whether a large `confusion`, which grows as the classes squared, gives way
                to `confusion_cells`.

        Returns:
            The attributes that apply, except the curves and the mistakes: this is saved with a
            model, and users' texts must not be.
        """
        left_out = {"curves", "mistakes", "misses", "false_alarms"}
        for needed, keys in _OPTIONAL_KEYS.items():
            if getattr(self, needed) is None or (needed == "seen_rows" and not self.seen_rows):
                left_out.update(keys)
        values = {
            key: list(value) if isinstance(value, tuple) else value
            for key, value in asdict(self).items()
            if key not in left_out
        }
        if not (compact and len(self.labels) > LARGEST_SAVED_MATRIX):
            del values["confusion_cells"]
            values["confusion"] = [row.copy() for row in self.confusion]
        return values

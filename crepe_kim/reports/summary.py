"""Which scores are shown, and in what words. The terminal and the report both show these."""

from typing import NamedTuple

from crepe_kim.datasets.files.cells import counted
from crepe_kim.reports.measures import ClassScores, interval_text
from crepe_kim.reports.result import Evaluation
from crepe_kim.runtime.predictor import Record

HELD_OUT = "held out"
USED_FOR_SELECTION = "used for selection"
PART_NAMES = {"cnn": "CNN alone", "ngrams": "n-grams alone"}
CONFUSIONS_LISTED = 10
MOST_LABELS_IN_FULL = 100
COMMONEST_LABELS = 30  # what is listed of more labels than that


class Score(NamedTuple):
    name: str
    value: str
    note: str = ""


def standing(evaluation: Evaluation) -> str:
    """What the rows had to do with the model."""
    if evaluation.seen_rows:
        return f"{evaluation.seen_rows:,} of the {counted(evaluation.rows, 'row')} trained on"
    return USED_FOR_SELECTION if evaluation.used_for_selection else HELD_OUT


def rows_in_scope(evaluation: Evaluation) -> int:
    return evaluation.rows - (evaluation.out_of_scope_rows or 0)


def likeliest_label_score(evaluation: Evaluation) -> tuple[str, float]:
    """The measure by which the parts and the majority baseline are scored."""
    if evaluation.accuracy_without_threshold is not None:
        return "Top-1 accuracy", evaluation.accuracy_without_threshold
    if evaluation.precision_at_1 is None:
        return "Accuracy", evaluation.accuracy
    return "Precision at 1", evaluation.precision_at_1


def main_scores(evaluation: Evaluation, record: Record | None = None) -> list[Score]:
    """The headline first. Give the model's `record` with its validation rows, for its teacher."""
    own, teacher = evaluation, record.teacher if record and record.teacher else {}
    # On rows that were used for selection, an interval would promise what they cannot.
    interval = "" if own.used_for_selection else interval_text(own.accuracy_interval)
    labels_given = own.micro_f1 is not None and (
        f"precision {own.micro_precision:.1%}, recall {own.micro_recall:.1%}"
    )
    refuses = own.accuracy_without_threshold is not None
    caveats = "; ".join(filter(None, [interval, "a refusal counts as wrong" * refuses]))
    of_classes = [
        ("Micro-F1", own.micro_f1, labels_given or ""),
        ("Accuracy", None if labels_given else own.accuracy, caveats),
        (
            "Top-1 accuracy",
            own.accuracy_without_threshold,
            "without the threshold",
        ),
        ("Teacher", teacher.get("score"), f"the {own.headline[0]} of {teacher.get('name')}"),
        ("Macro-F1", own.macro_f1, ""),
        ("Precision at 1", own.precision_at_1, ""),
        ("Exact match", own.accuracy if labels_given else None, interval),
    ]
    of_threshold = [
        ("Answered", own.answered, f"from a confidence of {own.min_confidence or 0:g}"),
        ("Answers right", own.answered_accuracy, ""),
        ("Refused", own.out_of_scope_recall, f"of {_out_of_scope(own)}"),
    ]
    numbers = [
        ("AUROC", own.auroc),
        ("Calibration error", own.calibration_error),
        ("Loss", own.loss),
    ]
    shares = (of_classes if rows_in_scope(own) else []) + of_threshold
    return [
        *(Score(name, f"{value:.1%}", note) for name, value, note in shares if value is not None),
        *(Score(name, f"{value:.3f}") for name, value in numbers if value is not None),
    ]


def scope_note(evaluation: Evaluation) -> str | None:
    if not evaluation.out_of_scope_rows:
        return None
    return (
        f"Accuracy, precision, F1, calibration and loss leave out the {_out_of_scope(evaluation)}."
    )


def listed_labels(evaluation: Evaluation) -> dict[str, ClassScores]:
    """All of them or, where there are too many to read, the commonest."""
    if len(evaluation.per_class) <= MOST_LABELS_IN_FULL:
        return evaluation.per_class
    by_rows = sorted(evaluation.per_class.items(), key=lambda item: -item[1].support)
    return dict(by_rows[:COMMONEST_LABELS])


def commonest_confusions(evaluation: Evaluation) -> list[tuple[str, str, int]]:
    """The true label, the predicted one, and the number of rows."""
    labels = evaluation.labels
    pairs = [(labels[i], labels[j], rows) for i, j, rows in evaluation.confusion_cells if i != j]
    return sorted(pairs, key=lambda pair: -pair[2])[:CONFUSIONS_LISTED]


def _out_of_scope(evaluation: Evaluation) -> str:
    return counted(evaluation.out_of_scope_rows or 0, "out-of-scope row")

"""Which scores are shown, and in what words. The terminal and the report both show these."""

from typing import NamedTuple

from crepe_kim.reports.measures import ClassScores, interval_text
from crepe_kim.reports.result import NO_ANSWER, Evaluation
from crepe_kim.runtime.predictor import Record
from crepe_kim.wording import counted, printable

HELD_OUT = "held out"
LATEST = "the latest, held out"
USED_FOR_SELECTION = "used for selection"
SUGGESTED = "suggested, so no estimate"
PART_NAMES = {"cnn": "CNN alone", "ngrams": "n-grams alone"}
CONFUSIONS_LISTED = 10
MOST_LABELS_IN_FULL = 100
COMMONEST_LABELS = 30  # what is listed of more labels than that


class Score(NamedTuple):
    """One line of scores, as it is shown."""

    name: str
    value: str
    note: str = ""


def standing(evaluation: Evaluation) -> str:
    """Say what the rows had to do with the model."""
    if evaluation.are_suggested:
        return SUGGESTED
    if evaluation.are_latest:
        return LATEST
    if evaluation.seen_rows:
        return f"{evaluation.seen_rows:,} with a copy or a relative in training"
    return USED_FOR_SELECTION if evaluation.used_for_selection else HELD_OUT


def rows_in_scope(evaluation: Evaluation) -> int:
    """Count the rows that have a class."""
    return evaluation.rows - (evaluation.out_of_scope_rows or 0)


def likeliest_label_score(evaluation: Evaluation) -> tuple[str, float]:
    """Return the measure by which the parts and the majority baseline are scored."""
    if evaluation.accuracy_without_threshold is not None:
        return "Top-1 accuracy", evaluation.accuracy_without_threshold
    if evaluation.precision_at_1 is None:
        return "Accuracy", evaluation.accuracy
    return "Precision at 1", evaluation.precision_at_1


def main_scores(scores: Evaluation) -> list[Score]:
    """List the few scores that decide whether a model is good enough, the headline first."""
    refused = ("Refused", scores.out_of_scope_recall, f"of {_out_of_scope(scores)}")
    of_threshold = [
        ("Answered", scores.answered, f"from a confidence of {scores.min_confidence or 0:g}"),
        ("Answers right", scores.answered_accuracy, ""),
        refused,
    ]
    if not rows_in_scope(scores):
        return _as_percentages(of_threshold)
    macro_f1 = ("Macro-F1", scores.macro_f1, "")
    if scores.micro_f1 is not None:
        micro_f1 = ("Micro-F1", scores.micro_f1, _precision_and_recall(scores))
        exact_match = ("Exact match", scores.accuracy, _interval(scores))
        return _as_percentages([micro_f1, macro_f1, exact_match])
    if scores.answered is not None:
        return [*_as_percentages([*of_threshold, macro_f1]), majority_score(scores)]
    accuracy = ("Accuracy", scores.accuracy, _interval(scores))
    return [*_as_percentages([accuracy, refused, macro_f1]), majority_score(scores)]


def further_scores(scores: Evaluation) -> list[Score]:
    """List the scores that `main_scores` leaves out, except each part's."""
    lines = []
    if scores.answered is not None and rows_in_scope(scores):
        caveat = "; ".join(filter(None, [_interval(scores), "a refusal counts as wrong"]))
        accuracy = ("Accuracy", scores.accuracy, caveat)
        top_1 = ("Top-1 accuracy", scores.accuracy_without_threshold, "without the threshold")
        lines += _as_percentages([accuracy, top_1])
    lines += _as_percentages([("Precision at 1", scores.precision_at_1, "")])
    numbers = [
        ("AUROC", scores.auroc),
        ("Calibration error", scores.calibration_error),
        ("Loss", scores.loss),
    ]
    return lines + [Score(name, f"{value:.3f}") for name, value in numbers if value is not None]


def majority_score(scores: Evaluation) -> Score:
    """Give the score of always answering with the commonest label."""
    always = f"always '{printable(scores.majority_label, 40)}'"
    return Score("Majority baseline", f"{scores.majority_baseline:.1%}", always)


def teacher_scores(scores: Evaluation, record: Record | None) -> list[Score]:
    """List the score of the `record`'s teacher, if any, to stand beside the validation `scores`."""
    if record is None or not record.teacher:
        return []
    note = f"the {scores.headline[0]} of {record.teacher['name']}"
    return _as_percentages([("Teacher", record.teacher.get("score"), note)])


def _as_percentages(shares: list[tuple[str, float | None, str]]) -> list[Score]:
    return [Score(name, f"{value:.1%}", note) for name, value, note in shares if value is not None]


def _interval(scores: Evaluation) -> str:
    # On rows that were used for selection or suggested, an interval would promise what they cannot.
    if scores.used_for_selection or scores.are_suggested:
        return ""
    return interval_text(scores.accuracy_interval)


def _precision_and_recall(scores: Evaluation) -> str:
    if not gives_labels(scores):
        return "no label was given"
    return f"precision {scores.micro_precision:.1%}, recall {scores.micro_recall:.1%}"


def scope_note(evaluation: Evaluation) -> str | None:
    """Say which scores leave out the out-of-scope rows, if there are any."""
    if not evaluation.out_of_scope_rows:
        return None
    return (
        f"Accuracy, precision, F1, calibration and loss leave out the {_out_of_scope(evaluation)}."
    )


def listed_labels(evaluation: Evaluation) -> dict[str, ClassScores]:
    """Return all labels' scores or, where there are too many to read, the commonest's."""
    if len(evaluation.per_class) <= MOST_LABELS_IN_FULL:
        return evaluation.per_class
    by_rows = sorted(evaluation.per_class.items(), key=lambda item: -item[1].support)
    return dict(by_rows[:COMMONEST_LABELS])


def weakest_labels(evaluation: Evaluation, most: int) -> dict[str, ClassScores]:
    """Return all labels' scores if there are at `most` so many, or else those of the lowest F1."""
    if len(evaluation.per_class) <= most:
        return evaluation.per_class
    occurring = [item for item in evaluation.per_class.items() if item[1].support]
    occurring.sort(key=lambda item: (item[1].f1, -item[1].support))
    return dict(occurring[:most])


def measured(evaluation: Evaluation) -> dict[str, tuple[float | None, float | None, float | None]]:
    """Return each label's precision, recall and F1, with None for any that no row measured."""
    never_predicted = set(evaluation.never_predicted or ())
    shares = {}
    for label, scores in evaluation.per_class.items():
        is_true = scores.support > 0
        is_given = is_true if evaluation.never_predicted is None else label not in never_predicted
        shares[label] = (
            scores.precision if is_given else None,
            scores.recall if is_true else None,
            scores.f1 if is_given or is_true else None,
        )
    return shares


def gives_labels(evaluation: Evaluation) -> bool:
    """Tell whether any row was given a label, without which there is no precision."""
    return len(evaluation.never_predicted or ()) < len(evaluation.per_class)


def commonest_confusions(evaluation: Evaluation) -> list[tuple[str, str, int]]:
    """List the commonest wrong answers as the true label, the predicted one, and the rows."""
    labels = evaluation.labels
    confusions = [
        (labels[true], labels[given], rows)
        for true, given, rows in evaluation.confusion_cells
        if given != true and labels[given] != NO_ANSWER
    ]
    confusions.sort(key=lambda confusion: -confusion[2])
    return confusions[:CONFUSIONS_LISTED]


def reach(shown: Evaluation) -> str:
    """Say in a sentence, to a tenth of a point, how much the model answers and how well."""
    if shown.micro_f1 is not None:
        if not gives_labels(shown):
            return "It gives no label to any of these rows."
        return (
            f"Of the labels that it gives, {shown.micro_precision:.1%} are right, and it finds "
            f"{shown.micro_recall:.1%} of the true ones."
        )
    if shown.answered is None:
        return "It answers every text."
    sentence = (
        f"At its threshold of {shown.min_confidence:g}, it answers {shown.answered:.1%} "
        f"of all {counted(shown.rows, 'row')}"
    )
    if shown.answered_accuracy is not None:
        sentence += f" with an accuracy of {shown.answered_accuracy:.1%}"
    if shown.out_of_scope_recall is not None:
        sentence += f", and refuses {shown.out_of_scope_recall:.1%} of those that are out of scope"
    return f"{sentence}."


def _out_of_scope(evaluation: Evaluation) -> str:
    return counted(evaluation.out_of_scope_rows or 0, "out-of-scope row")

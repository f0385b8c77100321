"""Which scores are shown, and in what words. The terminal and the report both show these."""

from collections.abc import Mapping
from datetime import datetime
from typing import NamedTuple

from crepe_kim.datasets.files.cells import counted
from crepe_kim.reports.measures import ClassScores, interval_text
from crepe_kim.reports.result import NO_ANSWER, Evaluation
from crepe_kim.runtime.predictor import Predictor, Record
from crepe_kim.runtime.tasks import OneLabel, SeveralLabels

HELD_OUT = "held out"
USED_FOR_SELECTION = "used for selection"
PART_NAMES = {"cnn": "CNN alone", "ngrams": "n-grams alone"}
CONFUSIONS_LISTED = 10
MOST_LABELS_IN_FULL = 100
COMMONEST_LABELS = 30  # what is listed of more labels than that
MODEL_NAMES = {
    "kim": "Kim's word CNN",
    "crepe": "Crepe's character CNN",
    "ngrams": "A linear model on n-grams",
}
CLASS_WORDS = {OneLabel.name: "classes", SeveralLabels.name: "labels"}
PURPOSES = {OneLabel.name: "one of", SeveralLabels.name: "any number of"}

# A model with no threshold is described at the highest of these that answers enough rows.
EXAMPLE_THRESHOLDS = (0.9, 0.8, 0.7, 0.6, 0.5)
ENOUGH_ANSWERED = 0.25


class Score(NamedTuple):
    """One line of scores, as it is shown."""

    name: str
    value: str
    note: str = ""


def standing(evaluation: Evaluation) -> str:
    """Say what the rows had to do with the model."""
    if evaluation.seen_rows:
        rows = counted(evaluation.rows, "row")
        return f"{evaluation.seen_rows:,} of the {rows} trained on, or related"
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


def main_scores(scores: Evaluation, record: Record | None = None) -> list[Score]:
    """List the scores to show, the headline first. A `record` adds the teacher's own."""
    teacher = record.teacher if record and record.teacher else {}
    # On rows that were used for selection, an interval would promise what they cannot.
    interval = "" if scores.used_for_selection else interval_text(scores.accuracy_interval)
    labels_given = ""
    if scores.micro_f1 is not None:
        labels_given = "no label was given"
        if gives_labels(scores):
            labels_given = (
                f"precision {scores.micro_precision:.1%}, recall {scores.micro_recall:.1%}"
            )
    caveats = [interval] if interval else []
    if scores.accuracy_without_threshold is not None:
        caveats.append("a refusal counts as wrong")
    of_classes = [
        ("Micro-F1", scores.micro_f1, labels_given),
        ("Accuracy", None if labels_given else scores.accuracy, "; ".join(caveats)),
        ("Top-1 accuracy", scores.accuracy_without_threshold, "without the threshold"),
        ("Teacher", teacher.get("score"), f"the {scores.headline[0]} of {teacher.get('name')}"),
        ("Macro-F1", scores.macro_f1, ""),
        ("Precision at 1", scores.precision_at_1, ""),
        ("Exact match", scores.accuracy if labels_given else None, interval),
    ]
    of_threshold = [
        ("Answered", scores.answered, f"from a confidence of {scores.min_confidence or 0:g}"),
        ("Answers right", scores.answered_accuracy, ""),
        ("Refused", scores.out_of_scope_recall, f"of {_out_of_scope(scores)}"),
    ]
    numbers = [
        ("AUROC", scores.auroc),
        ("Calibration error", scores.calibration_error),
        ("Loss", scores.loss),
    ]
    shares = of_classes + of_threshold if rows_in_scope(scores) else of_threshold
    lines = [Score(name, f"{value:.1%}", note) for name, value, note in shares if value is not None]
    lines += [Score(name, f"{value:.3f}") for name, value in numbers if value is not None]
    return lines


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


def _out_of_scope(evaluation: Evaluation) -> str:
    return counted(evaluation.out_of_scope_rows or 0, "out-of-scope row")


def title(model: Predictor) -> str:
    """Name the model's network and its number of classes."""
    return f"{_network(model)}: {_classes(model)}"


def opening(model: Predictor, evaluations: Mapping[str, Evaluation]) -> list[str]:
    """Write the report's first sentences: what was trained, how good it is, what it answers."""
    if not evaluations:
        return [_origin(model), "No rows were held out, so how good it is has not been measured."]
    name, shown = next(iter(evaluations.items()))
    return [_origin(model), _quality(name, shown), reach(shown)]


def _network(model: Predictor) -> str:
    record = model.record
    network = f"The network {record.network}" if record.network else MODEL_NAMES[record.model]
    return f"{network} with n-grams" if len(model.parts) > 1 else network


def _classes(model: Predictor) -> str:
    return f"{len(model.classes_):,} {CLASS_WORDS[model.task.name]}"


def _origin(model: Predictor) -> str:
    """Say in a sentence what was trained, when, and from what."""
    record = model.record
    words = [_network(model), "was trained"]
    if record.finished:
        day = datetime.fromisoformat(record.finished)
        words.append(f"on {day.day} {day:%B %Y}")
    words.append(f"to give each text {PURPOSES[model.task.name]} {_classes(model)}")

    labelled = []
    if "training" in record.rows:
        labelled.append(counted(record.rows["training"], "row"))
    if record.source:
        labelled.append(record.source)
    sources = [" of ".join(labelled)] if labelled else []
    if record.rows.get("unlabelled"):
        sources.append(counted(record.rows["unlabelled"], "unlabelled text"))

    clauses = [" ".join(words)]
    if sources:
        clauses.append(f"from {' and '.join(sources)}")
    if record.teacher:
        clauses.append(f"with {record.teacher['name']} as its teacher")
    return f"{', '.join(clauses)}."


def _quality(name: str, shown: Evaluation) -> str:
    """Give the headline score in a sentence, with what limits its worth."""
    if not rows_in_scope(shown):
        return f"Every {name} row is out of scope, so its accuracy was not measured."
    measure, value = shown.headline
    scope = " with a class" if shown.out_of_scope_rows else ""
    rows = counted(rows_in_scope(shown), f"{name} row")
    if shown.accuracy_without_threshold is not None:
        measure += ", with a refusal counted as wrong,"
    score = f"Its {measure} is {value:.1%} on {rows}{scope}"
    if shown.overlap_note:
        return f"{score}, but {shown.overlap_note}"
    if shown.used_for_selection:
        return f"{score}, which were {USED_FOR_SELECTION}, so expect less on new texts."
    interval = f" ({interval_text(shown.accuracy_interval)})" if shown.micro_f1 is None else ""
    return f"{score} that it was not trained on{interval}."


def reach(shown: Evaluation) -> str:
    """Say in a sentence how much the model answers on these rows, and how well."""
    if shown.micro_f1 is not None:
        if not gives_labels(shown):
            return "It gives no label to any of these rows."
        return (
            f"Of the labels that it gives, {shown.micro_precision:.1%} are right, and it finds "
            f"{shown.micro_recall:.1%} of the true ones."
        )
    if shown.answered is None:
        return _reach_with_a_threshold(shown)
    sentence = (
        f"At its threshold of {shown.min_confidence:g}, it answers {shown.answered:.1%} "
        f"of all {counted(shown.rows, 'row')}"
    )
    if shown.answered_accuracy is not None:
        sentence += f" with an accuracy of {shown.answered_accuracy:.1%}"
    if shown.out_of_scope_recall is not None:
        sentence += f", and refuses {shown.out_of_scope_recall:.1%} of those that are out of scope"
    return f"{sentence}."


def _reach_with_a_threshold(shown: Evaluation) -> str:
    """Say what a model that has no threshold would answer if it had one."""
    by_threshold = {point["min_confidence"]: point for point in shown.coverage if point["answered"]}
    points = [by_threshold[least] for least in EXAMPLE_THRESHOLDS if least in by_threshold]
    if not points:
        return "It answers every text, but its confidence is under 0.5 on all of these rows."
    enough = [point for point in points if point["answered"] >= ENOUGH_ANSWERED]
    point = enough[0] if enough else points[-1]
    return (
        f"It answers every text; with a threshold of {point['min_confidence']:g}, it would answer "
        f"{point['answered']:.1%} of all {counted(shown.rows, 'row')} with an accuracy of "
        f"{point['accuracy']:.1%}."
    )

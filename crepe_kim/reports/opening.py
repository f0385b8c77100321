"""The report's first three sentences, for a reader who goes no further."""

from collections.abc import Mapping
from datetime import datetime

from crepe_kim.datasets.files.cells import counted
from crepe_kim.reports.measures import interval_text
from crepe_kim.reports.result import Evaluation
from crepe_kim.reports.summary import USED_FOR_SELECTION, rows_in_scope
from crepe_kim.runtime.predictor import Predictor
from crepe_kim.runtime.tasks import OneLabel, SeveralLabels

NETWORKS = {"kim": "Kim's word CNN", "crepe": "Crepe's character CNN"}
CLASS_WORDS = {OneLabel.name: "classes", SeveralLabels.name: "labels"}
PURPOSES = {OneLabel.name: "one of", SeveralLabels.name: "any number of"}

# A model with no threshold is described at the highest of these that answers enough rows.
EXAMPLE_THRESHOLDS = (0.9, 0.8, 0.7, 0.6, 0.5)
ENOUGH_ANSWERED = 0.25


def title(model: Predictor) -> str:
    return f"{_network(model)}: {_classes(model)}"


def opening(model: Predictor, evaluations: Mapping[str, Evaluation]) -> list[str]:
    """What was trained on what and when; how good it is; and how much it can answer, how well."""
    if not evaluations:
        return [_origin(model), "No rows were held out, so how good it is has not been measured."]
    name, shown = next(iter(evaluations.items()))
    return [_origin(model), _quality(name, shown), reach(shown)]


def _network(model: Predictor) -> str:
    record = model.record
    network = f"The network {record.network}" if record.network else NETWORKS[record.model]
    return f"{network} with n-grams" if "ngrams" in model.blend.weights else network


def _classes(model: Predictor) -> str:
    return f"{len(model.classes_):,} {CLASS_WORDS[model.task.name]}"


def _origin(model: Predictor) -> str:
    record, words = model.record, [_network(model), "was trained"]
    if record.finished:
        day = datetime.fromisoformat(record.finished)
        words.append(f"on {day.day} {day:%B %Y}")
    words.append(f"to give each text {PURPOSES[model.task.name]} {_classes(model)}")
    rows = counted(record.rows["training"], "row") if "training" in record.rows else None
    sources = [" of ".join(filter(None, [rows, record.source]))]
    if unlabelled := record.rows.get("unlabelled"):
        sources.append(counted(unlabelled, "unlabelled text"))
    clauses = [" ".join(words)]
    if any(sources):
        clauses.append(f"from {' and '.join(filter(None, sources))}")
    if record.teacher:
        clauses.append(f"with {record.teacher['name']} as its teacher")
    return f"{', '.join(clauses)}."


def _quality(name: str, shown: Evaluation) -> str:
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
    by_threshold = {point["min_confidence"]: point for point in shown.coverage if point["answered"]}
    points = [by_threshold[least] for least in EXAMPLE_THRESHOLDS if least in by_threshold]
    if not points:
        return "It answers every text, but its confidence is under 0.5 on all of these rows."
    point = next((found for found in points if found["answered"] >= ENOUGH_ANSWERED), points[-1])
    return (
        f"It answers every text; with a threshold of {point['min_confidence']:g}, it would answer "
        f"{point['answered']:.1%} of all {counted(shown.rows, 'row')} with an accuracy of "
        f"{point['accuracy']:.1%}."
    )

"""The sentences that open the report: how good a model is, on which rows, and what it is."""

from collections.abc import Mapping
from datetime import datetime
from typing import NamedTuple

from crepe_kim.reports.result import Evaluation
from crepe_kim.reports.summary import USED_FOR_SELECTION, gives_labels, measured, rows_in_scope
from crepe_kim.runtime.predictor import Predictor
from crepe_kim.runtime.tasks import OneLabel, SeveralLabels
from crepe_kim.wording import counted, printable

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


class Opening(NamedTuple):
    """The one sentence for a reader who reads no more, and those that stand under it."""

    lead: str
    sentences: list[str]


def title(model: Predictor) -> str:
    """Name the model's network and its number of classes."""
    return f"{_network(model)}: {_classes(model)}"


def opening(model: Predictor, evaluations: Mapping[str, Evaluation]) -> Opening:
    """Say how good a `model` is by the first of its `evaluations`, and where it came from."""
    if not evaluations:
        unmeasured = "No rows were held out, so how good it is has not been measured."
        return Opening(unmeasured, [_origin(model)])
    name, shown = next(iter(evaluations.items()))
    sentences = [_basis(name, shown), _refusals(shown), _origin(model)]
    return Opening(lead(model, shown), list(filter(None, sentences)))


def lead(model: Predictor, shown: Evaluation) -> str:
    """Say in one plain sentence how well the `model` does what it was asked to."""
    if shown.are_suggested:
        return "It was scored on suggested rows, so its score is no estimate for new texts."
    if shown.micro_precision is not None and shown.micro_recall is not None:
        if not gives_labels(shown):
            return "It gives no label to any of these texts."
        return (
            f"It finds {_roughly(shown.micro_recall)} of the true labels, and "
            f"{_roughly(shown.micro_precision)} of the labels that it gives are right."
        )
    if shown.answered is not None:
        if shown.answered_accuracy is None:
            return "It answers none of these texts."
        return (
            f"It answers {_roughly(shown.answered)} of texts, and "
            f"{_roughly(shown.answered_accuracy)} of those rightly."
        )
    if not rows_in_scope(shown):
        return "It answers every text, though none of these has a class."
    if len(model.task.targeted) == 1:
        label = str(model.classes_[model.task.targeted[0]])
        precision, recall, _ = measured(shown)[label]
        if precision is not None and recall is not None:
            return (
                f"It finds {_roughly(recall)} of the '{printable(label, 40)}' texts, and "
                f"{_roughly(precision)} of those that it calls so are right."
            )
    scope = "those that have a class" if shown.out_of_scope_rows else "them"
    return f"It answers every text, and {_roughly(shown.accuracy)} of {scope} rightly."


def _roughly(share: float) -> str:
    """Write a whole percentage, which is 0% or 100% only if that is exact."""
    percentage = f"{share:.0%}"
    if percentage == "100%" and share < 1:
        return "over 99%"
    if percentage == "0%" and share > 0:
        return "under 1%"
    return percentage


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


def _basis(name: str, shown: Evaluation) -> str:
    """Say which rows the lead was measured on, and what limits its worth."""
    rows = counted(shown.rows, f"{name} row")
    if shown.are_suggested:
        return (
            f"Its {rows} were chosen for what they teach, and are unlike other texts. For a fair "
            "score, label the rows that suggest --random draws."
        )
    if shown.are_latest:
        return f"That is on {rows}, the latest, which it was not trained on."
    if shown.seen_rows:
        return (
            f"That is on {rows}, {shown.seen_rows:,} of them with a copy or a relative in "
            "training, so it may do worse on new texts."
        )
    if shown.used_for_selection:
        return f"That is on {rows}, which were {USED_FOR_SELECTION}, so expect less on new texts."
    return f"That is on {rows} that it was not trained on."


def _refusals(shown: Evaluation) -> str | None:
    """Say what the model's threshold does with texts of no class, or what a threshold would do."""
    if shown.are_suggested:
        return None
    if shown.answered is None:
        return _reach_with_a_threshold(shown) if shown.coverage else None
    if shown.out_of_scope_recall is None:
        return None
    return f"It refuses {_roughly(shown.out_of_scope_recall)} of the texts that are out of scope."


def _reach_with_a_threshold(shown: Evaluation) -> str:
    """Say what a model that has no threshold would answer if it had one."""
    by_threshold = {point["min_confidence"]: point for point in shown.coverage if point["answered"]}
    points = [by_threshold[least] for least in EXAMPLE_THRESHOLDS if least in by_threshold]
    if not points:
        return "Its confidence is under 0.5 on all of these rows."
    enough = [point for point in points if point["answered"] >= ENOUGH_ANSWERED]
    point = enough[0] if enough else points[-1]
    return (
        f"With a threshold of {point['min_confidence']:g}, it would answer "
        f"{_roughly(point['answered'])} of texts, and {_roughly(point['accuracy'] or 0)} of those "
        "rightly."
    )

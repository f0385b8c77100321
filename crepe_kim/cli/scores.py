"""An evaluation as lines and tables, and as a page."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from crepe_kim.cli.logs import SHOWN
from crepe_kim.cli.terminal import note, percent, say, say_table
from crepe_kim.datasets.files.cells import counted, printable
from crepe_kim.reports import summary
from crepe_kim.reports.result import Evaluation, LabelMistake
from crepe_kim.runtime.manifest import REPORT
from crepe_kim.runtime.predictor import Predictor, Record
from crepe_kim.storage import atomic_file

LARGEST_MATRIX = 10
MISTAKES_LISTED = 5


def say_evaluation(title: str, evaluation: Evaluation, record: Record | None = None) -> None:
    """Print all scores. A model's `record` adds its teacher's."""
    standing, rows = summary.standing(evaluation), counted(evaluation.rows, "row")
    say(f"{title}: {rows}" + (f", {standing}" if standing == summary.USED_FOR_SELECTION else ""))
    measure, _ = summary.likeliest_label_score(evaluation)
    for score in summary.main_scores(evaluation, record):
        _say_score(*score)
        if score.name == measure:
            for part, value in evaluation.parts.items():
                _say_score(f"  {summary.PART_NAMES.get(part, part)}", percent(value))
            always = f"always '{printable(evaluation.majority_label, 40)}'"
            _say_score("  Majority baseline", percent(evaluation.majority_baseline), always)
    for sentence in filter(None, [summary.scope_note(evaluation), evaluation.overlap_note]):
        say(f"  {sentence}")
    if summary.rows_in_scope(evaluation):
        _say_labels(evaluation)
        _say_confusion(evaluation)
    _say_mistakes("Missed", evaluation.misses)
    _say_mistakes("Wrongly given", evaluation.false_alarms)
    if points := [
        (f"{point['min_confidence']:.2f}", percent(point["answered"]), percent(point["accuracy"]))
        for point in evaluation.coverage
    ]:
        say_table(["Confidence from", "Rows answered", "Accuracy"], points)


def say_held_out(evaluations: Mapping[str, Evaluation], model: Predictor | None = None) -> None:
    """Print the "test" scores in full, or else the "validation" ones, and any threshold."""
    record = model.record if model else None
    if test := evaluations.get("test"):
        say_evaluation("Test", test)
    elif validation := evaluations.get("validation"):
        say_evaluation("Validation", validation, record)
    if record and record.threshold and record.threshold["summary"] not in SHOWN:
        say()
        say(record.threshold["summary"])
    if not test:
        note("For a score on rows that chose nothing, use --test or --test-fraction.")


def add_report(folder: Path, model: Predictor, evaluations: Mapping[str, Evaluation]) -> None:
    """Give a model's `folder` its report, if it has none. It is handed on, so it quotes no text."""
    scores = {
        name: replace(evaluation, mistakes=[], misses=[], false_alarms=[])
        for name, evaluation in evaluations.items()
    }
    if not (folder / REPORT).exists():  # it does if the run had already finished
        write_report(folder / REPORT, model, scores, overwrite=False)


def write_report(
    path: Path, model: Predictor, evaluations: Mapping[str, Evaluation], *, overwrite: bool
) -> None:
    from crepe_kim.reports.report import render_report  # Matplotlib is slow to import

    page = render_report(model, evaluations)
    with atomic_file(path, overwrite=overwrite) as draft:
        draft.write_text(page, encoding="utf-8")
    note(f"Wrote {path}.")


def _say_score(name: str, value: str, remark: str = "") -> None:
    say(f"  {name:<20} {value}" + (f"  ({remark})" if remark else ""))


def _say_labels(evaluation: Evaluation) -> None:
    listed = summary.listed_labels(evaluation)
    rows = [
        (
            printable(label, 40),
            *map(percent, (value.precision, value.recall, value.f1)),
            f"{value.support:,}",
        )
        for label, value in listed.items()
    ]
    weighted = evaluation.weighted_precision, evaluation.weighted_recall, evaluation.weighted_f1
    support = sum(value.support for value in evaluation.per_class.values())
    rows.append(("(weighted mean)", *map(percent, weighted), f"{support:,}"))
    say_table(["Label", "Precision", "Recall", "F1", "Rows"], rows)
    if len(listed) < (labels := len(evaluation.per_class)):
        say(f"These are the {len(listed)} commonest of {labels:,} labels; --json gives them all.")


def _say_confusion(evaluation: Evaluation) -> None:
    if not evaluation.confusion_cells:
        return
    if (classes := len(evaluation.per_class)) <= LARGEST_MATRIX:
        # Refusals have a column, after the classes, but no row.
        rows = enumerate(zip(evaluation.per_class, evaluation.confusion, strict=False), 1)
        say_table(
            [
                "True \\ predicted",
                *(f"({n + 1})" for n in range(classes)),
                *evaluation.labels[classes:],
            ],
            [(f"({number}) {printable(label, 40)}", *counts) for number, (label, counts) in rows],
        )
    elif commonest := summary.commonest_confusions(evaluation):
        pairs = [
            (printable(true, 40), printable(given, 40), count) for true, given, count in commonest
        ]
        say_table(["Most confused: true", "Predicted", "Rows"], pairs, left=2)


def _say_mistakes(heading: str, mistakes: list[LabelMistake]) -> None:
    if rows := [
        (printable(mistake.label, 40), printable(mistake.text, 70), percent(mistake.probability))
        for mistake in mistakes[:MISTAKES_LISTED]
    ]:
        say_table([heading, "Text", "Probability"], rows, left=2)

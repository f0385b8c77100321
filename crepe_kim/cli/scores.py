"""An evaluation as lines and tables, and as a page."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from crepe_kim.cli.logs import SHOWN
from crepe_kim.cli.terminal import note, percent, say, say_table
from crepe_kim.datasets.files.cells import counted, printable
from crepe_kim.reports import summary
from crepe_kim.reports.result import Evaluation, LabelMistake
from crepe_kim.runtime.folder import REPORT
from crepe_kim.runtime.predictor import Predictor, Record
from crepe_kim.storage import atomic_file

LARGEST_MATRIX = 10
MISTAKES_LISTED = 5


def say_evaluation(title: str, evaluation: Evaluation, record: Record | None = None) -> None:
    """Print all scores. A model's `record` adds its teacher's."""
    overlap = evaluation.overlap_note
    heading = f"{title}: {counted(evaluation.rows, 'row')}"
    if overlap in SHOWN:  # as a warning; saved output still has to show that there was one
        heading += f", {evaluation.seen_rows:,} of them trained on"
        overlap = None
    elif summary.standing(evaluation) == summary.USED_FOR_SELECTION:
        heading += f", {summary.USED_FOR_SELECTION}"
    say(heading)

    measure, _ = summary.likeliest_label_score(evaluation)
    for score in summary.main_scores(evaluation, record):
        _say_score(*score)
        if score.name == measure:
            _say_baselines(evaluation)
    for sentence in summary.scope_note(evaluation), overlap:
        if sentence:
            say(f"  {sentence}")

    if summary.rows_in_scope(evaluation):
        _say_labels(evaluation)
        _say_confusion(evaluation)
    _say_mistakes("Missed", evaluation.misses)
    _say_mistakes("Wrongly given", evaluation.false_alarms)
    _say_coverage(evaluation)


def say_held_out(evaluations: Mapping[str, Evaluation], model: Predictor | None = None) -> None:
    """Print the "test" scores in full, or else the "validation" ones, and any threshold."""
    record = model.record if model else None
    test = evaluations.get("test")
    validation = evaluations.get("validation")
    if test:
        say_evaluation("Test", test)
    elif validation:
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
    """Write the HTML report to `path`, whole or not at all."""
    from crepe_kim.reports.report import render_report  # Matplotlib is slow to import

    page = render_report(model, evaluations)
    with atomic_file(path, overwrite=overwrite) as draft:
        draft.write_text(page, encoding="utf-8")
    note(f"Wrote {path}.")


def _say_score(name: str, value: str, remark: str = "") -> None:
    say(f"  {name:<20} {value}" + (f"  ({remark})" if remark else ""))


def _say_baselines(evaluation: Evaluation) -> None:
    """Print the score of each part alone, and that of always giving the commonest label."""
    for part, value in evaluation.parts.items():
        _say_score(f"  {summary.PART_NAMES.get(part, part)}", percent(value))
    always = f"always '{printable(evaluation.majority_label, 40)}'"
    _say_score("  Majority baseline", percent(evaluation.majority_baseline), always)


def _say_coverage(evaluation: Evaluation) -> None:
    rows = [
        (f"{point['min_confidence']:.2f}", percent(point["answered"]), percent(point["accuracy"]))
        for point in evaluation.coverage
    ]
    if rows:
        say_table(["Confidence from", "Rows answered", "Accuracy"], rows)


def _say_labels(evaluation: Evaluation) -> None:
    listed = summary.listed_labels(evaluation)
    shares = summary.measured(evaluation)
    rows = [
        (printable(label, 40), *map(percent, shares[label]), f"{scores.support:,}")
        for label, scores in listed.items()
    ]
    precision = evaluation.weighted_precision if summary.gives_labels(evaluation) else None
    weighted = precision, evaluation.weighted_recall, evaluation.weighted_f1
    support = sum(scores.support for scores in evaluation.per_class.values())
    rows.append(("(weighted mean)", *map(percent, weighted), f"{support:,}"))
    say_table(["Label", "Precision", "Recall", "F1", "Rows"], rows)
    labels = len(evaluation.per_class)
    if len(listed) < labels:
        say(f"These are the {len(listed)} commonest of {labels:,} labels; --json gives them all.")


def _say_confusion(evaluation: Evaluation) -> None:
    """Print the confusion matrix or, if it is too large to read, the commonest confusions."""
    if not evaluation.confusion_cells:
        return
    if len(evaluation.per_class) <= LARGEST_MATRIX:
        _say_matrix(evaluation)
        return
    rows = [
        (printable(true, 40), printable(given, 40), count)
        for true, given, count in summary.commonest_confusions(evaluation)
    ]
    if rows:
        say_table(["Most confused: true", "Predicted", "Rows"], rows, left=2)


def _say_matrix(evaluation: Evaluation) -> None:
    numbers = []
    rows = []
    for position, label in enumerate(evaluation.per_class):
        number = f"({position + 1})"
        numbers.append(number)
        rows.append((f"{number} {printable(label, 40)}", *evaluation.confusion[position]))
    refusals = evaluation.labels[len(numbers) :]  # they have a column, but no row
    say_table(["True \\ predicted", *numbers, *refusals], rows)


def _say_mistakes(heading: str, mistakes: list[LabelMistake]) -> None:
    rows = [
        (printable(mistake.label, 40), printable(mistake.text, 70), percent(mistake.probability))
        for mistake in mistakes[:MISTAKES_LISTED]
    ]
    if rows:
        say_table([heading, "Text", "Probability"], rows, left=2)

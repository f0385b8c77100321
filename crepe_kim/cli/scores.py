"""An evaluation as lines and tables, and as a page."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from crepe_kim.cli.logs import SHOWN
from crepe_kim.cli.terminal import note, percent, say, say_table
from crepe_kim.reports import summary
from crepe_kim.reports.measures import ClassScores
from crepe_kim.reports.opening import lead
from crepe_kim.reports.result import Evaluation, LabelMistake
from crepe_kim.runtime.folder import REPORT
from crepe_kim.runtime.predictor import Predictor, Record
from crepe_kim.storage import atomic_file
from crepe_kim.wording import counted, printable

LARGEST_MATRIX = 10
MISTAKES_LISTED = 5
WEAKEST_LISTED = 6
LABEL_COLUMNS = "Precision", "Recall", "F1", "Rows"


def say_evaluation(title: str, evaluation: Evaluation) -> None:
    """Print all scores, the main ones first."""
    _say_main_scores(title, evaluation)
    if summary.rows_in_scope(evaluation):
        _say_labels(evaluation)
        _say_confusion(evaluation)
    _say_mistakes("Missed", evaluation.misses)
    _say_mistakes("Wrongly given", evaluation.false_alarms)
    _say_coverage(evaluation)
    _say_further_scores(evaluation)


def say_held_out(evaluations: Mapping[str, Evaluation], model: Predictor) -> None:
    """Print one screen on the "test" scores, or else the "validation" ones, and any threshold."""
    test = evaluations.get("test")
    validation = evaluations.get("validation")
    if test:
        _say_main_scores("Test", test)
    elif validation:
        _say_main_scores("Validation", validation, model.record)
    shown = test or validation
    if shown:
        _say_weakest_labels(shown)
        say()
        say(lead(model, shown))
    threshold = model.record.threshold
    if threshold and threshold["summary"] not in SHOWN:
        say(threshold["summary"])
    if shown and shown.are_suggested:
        note(
            "For a fair score, label the rows that suggest --random draws, and pass them to --test."
        )
    elif not test:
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


def _say_main_scores(title: str, evaluation: Evaluation, record: Record | None = None) -> None:
    """Print a heading, the main scores and what limits them. A `record` adds its teacher's."""
    heading = f"{title}: {counted(evaluation.rows, 'row')}"
    standing = summary.standing(evaluation)
    say(heading if standing == summary.HELD_OUT else f"{heading}, {standing}")
    for score in summary.main_scores(evaluation) + summary.teacher_scores(evaluation, record):
        _say_score(*score)
    for sentence in summary.scope_note(evaluation), evaluation.overlap_note:
        if sentence and sentence not in SHOWN:
            say(f"  {sentence}")


def _say_further_scores(evaluation: Evaluation) -> None:
    """Print the scores that are not main ones, and that of each part alone."""
    say()
    say("Further scores")
    for score in summary.further_scores(evaluation):
        _say_score(*score)
    measure, _ = summary.likeliest_label_score(evaluation)
    if summary.rows_in_scope(evaluation):
        for part, value in evaluation.parts.items():
            _say_score(summary.PART_NAMES.get(part, part), percent(value), measure.lower())
    if evaluation.micro_f1 is not None:  # with one label, it is a main score
        _say_score(*summary.majority_score(evaluation))


def _say_coverage(evaluation: Evaluation) -> None:
    rows = [
        (f"{point['min_confidence']:.2f}", percent(point["answered"]), percent(point["accuracy"]))
        for point in evaluation.coverage
    ]
    if rows:
        say_table(["Confidence from", "Rows answered", "Accuracy"], rows)


def _label_rows(evaluation: Evaluation, listed: Mapping[str, ClassScores]) -> list[tuple[str, ...]]:
    shares = summary.measured(evaluation)
    return [
        (printable(label, 40), *map(percent, shares[label]), f"{scores.support:,}")
        for label, scores in listed.items()
    ]


def _say_weakest_labels(evaluation: Evaluation) -> None:
    if not summary.rows_in_scope(evaluation):
        return
    listed = summary.weakest_labels(evaluation, WEAKEST_LISTED)
    labels = len(evaluation.per_class)
    heading = "Label" if len(listed) == labels else f"Weakest of {labels:,} labels"
    say_table([heading, *LABEL_COLUMNS], _label_rows(evaluation, listed))


def _say_labels(evaluation: Evaluation) -> None:
    listed = summary.listed_labels(evaluation)
    rows = _label_rows(evaluation, listed)
    precision = evaluation.weighted_precision if summary.gives_labels(evaluation) else None
    weighted = precision, evaluation.weighted_recall, evaluation.weighted_f1
    support = sum(scores.support for scores in evaluation.per_class.values())
    rows.append(("(weighted mean)", *map(percent, weighted), f"{support:,}"))
    say_table(["Label", *LABEL_COLUMNS], rows)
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

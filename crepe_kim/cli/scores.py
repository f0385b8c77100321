"""An assessment as lines and tables, and as a page."""

from pathlib import Path
from typing import TYPE_CHECKING

from crepe_kim.cli.terminal import note, percent, say, say_table
from crepe_kim.datasets.files.cells import counted, inert
from crepe_kim.storage import atomic_file

if TYPE_CHECKING:
    from crepe_kim.classifiers.base import TextClassifier
    from crepe_kim.reports.assessment import Assessment
    from crepe_kim.reports.metrics import Evaluation

LARGEST_MATRIX = 10
TOP_CONFUSIONS = 10
PART_NAMES = {"cnn": "CNN alone", "ngrams": "n-grams alone"}


def say_summary(title: str, assessment: "Assessment") -> None:
    scores = assessment.evaluation
    accuracy = percent(scores.accuracy)
    if scores.used_for_selection:  # an interval would promise what these rows cannot
        say(f"{title}: {counted(scores.rows, 'row')}, used for selection or training")
    else:
        say(f"{title}: {counted(scores.rows, 'row')}")
        accuracy += "  (95% interval {} to {})".format(*map(percent, scores.accuracy_interval))
    parts = assessment.parts.items()
    lines = {
        "Accuracy": accuracy,
        **{f"  {PART_NAMES.get(name, name)}": percent(share) for name, share in parts},
        "Majority baseline": (
            f"{percent(scores.majority_baseline)}  (always '{inert(scores.majority_label, 40)}')"
        ),
        "Macro-F1": percent(scores.macro_f1),
        "Calibration error": f"{assessment.calibration_error:.3f}",
    }
    for name, value in lines.items():
        say(f"  {name:<19}{value}")


def say_assessment(title: str, assessment: "Assessment") -> None:
    say_summary(title, assessment)
    _say_classes(assessment.evaluation)
    _say_confusion(assessment.evaluation)
    say_table(
        ["Confidence from", "Rows answered", "Accuracy"],
        [
            (f"{row['min_confidence']:.2f}", percent(row["answered"]), percent(row["accuracy"]))
            for row in assessment.coverage
        ],
    )


def say_held_out(assessments: dict[str, "Assessment"]) -> None:
    if "test" not in assessments:
        if "validation" in assessments:
            say_assessment("Validation", assessments["validation"])
        note("For a score on rows that chose nothing, use --test or --test-fraction.")
        return
    if "validation" in assessments:
        say_summary("Validation", assessments["validation"])
        say()
    say_assessment("Test", assessments["test"])


def write_report(
    path: Path,
    classifier: "TextClassifier",
    assessments: dict[str, "Assessment"],
    *,
    overwrite: bool,
) -> None:
    from crepe_kim.reports.report import render_report

    page = render_report(classifier, assessments)
    with atomic_file(path, overwrite=overwrite) as draft:
        draft.write_text(page, encoding="utf-8")
    note(f"Wrote {path}.")


def _say_classes(scores: "Evaluation") -> None:
    rows = [
        (inert(label, 40), *map(percent, (own.precision, own.recall, own.f1)), f"{own.support:,}")
        for label, own in scores.per_class.items()
    ]
    weighted = scores.weighted_precision, scores.weighted_recall, scores.weighted_f1
    rows.append(("(weighted mean)", *map(percent, weighted), f"{scores.rows:,}"))
    say_table(["Label", "Precision", "Recall", "F1", "Rows"], rows)


def _say_confusion(scores: "Evaluation") -> None:
    names = [inert(label, 40) for label in scores.labels]
    rows = list(zip(names, scores.confusion, strict=True))
    if len(names) <= LARGEST_MATRIX:
        say_table(
            ["True \\ predicted", *(f"({number})" for number in range(1, len(names) + 1))],
            [(f"({number}) {name}", *counts) for number, (name, counts) in enumerate(rows, 1)],
        )
        return
    mistakes = [
        (name, names[predicted], count)
        for true, (name, counts) in enumerate(rows)
        for predicted, count in enumerate(counts)
        if count and predicted != true
    ]
    if commonest := sorted(mistakes, key=lambda mistake: -mistake[2])[:TOP_CONFUSIONS]:
        say_table(["Most confused: true", "Predicted", "Rows"], commonest, left=2)

"""crepe-kim train"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from crepe_kim.cli import data, runs
from crepe_kim.cli.file_options import FileOptions
from crepe_kim.cli.options import (
    AsJson,
    HeldOutOptions,
    LabelledFiles,
    ModelOptions,
    Overwrite,
    Unlabelled,
)
from crepe_kim.cli.scores import add_report, say_held_out, write_report
from crepe_kim.cli.terminal import say_json
from crepe_kim.cli.verbs import on_interrupt
from crepe_kim.reports.evaluation import score_test_rows
from crepe_kim.reports.result import Evaluation
from crepe_kim.storage import check_file, locked

if TYPE_CHECKING:
    from crepe_kim.classifiers.base import TextClassifier


def train(
    files: LabelledFiles,
    *,
    out: Annotated[Path, Option(metavar="DIR", help="Where the model and its report go.")],
    report: Annotated[
        Path | None, Option(metavar="FILE", help="Also write a report that quotes the mistakes.")
    ] = None,
    held_out: HeldOutOptions,
    unlabelled_files: Unlabelled = None,
    resume: Annotated[bool, Option("--resume", help="Go on with a run that was stopped.")] = False,
    overwrite: Overwrite = False,
    model_options: ModelOptions,
    file_options: FileOptions,
    as_json: AsJson = False,
) -> None:
    """Train a classifier, score it and save it."""
    if report is not None:
        check_file(report, overwrite=overwrite)
    with on_interrupt("To go on, run the same command with --resume."), locked(out):
        runs.check_folder(out, resume=resume, overwrite=overwrite)
        classifier, split, unlabelled = data.read_for_training(
            files, held_out, unlabelled_files, file_options.for_reader(), model_options
        )
        classifier = runs.fit_and_save(
            classifier, split, unlabelled, out, resume=resume, overwrite=overwrite
        )
        evaluations = _evaluations(classifier, split)
        try:
            add_report(out, classifier.trained_, evaluations)
            if report is not None:
                write_report(report, classifier.trained_, evaluations, overwrite=overwrite)
        finally:
            if as_json:
                say_json(_as_json(classifier, model_options.preset, evaluations))
            else:
                say_held_out(evaluations, classifier.trained_)


def _evaluations(classifier: "TextClassifier", split: data.Split) -> dict[str, Evaluation]:
    found = {}
    if (test := split.test) is not None:
        found["test"] = score_test_rows(
            classifier.trained_, test.texts, test.labels, split.training.texts, test.groups
        )
    if classifier.validation_ is not None:
        found["validation"] = classifier.validation_
    return found


def _as_json(
    classifier: "TextClassifier", preset: str, evaluations: dict[str, Evaluation]
) -> dict[str, Any]:
    return {
        "model": classifier.kind,
        "preset": preset,
        "variant": classifier.variant_in_use,
        "best_epoch": classifier.best_epoch_,
        "teacher": classifier.trained_.record.teacher,
        "threshold": classifier.trained_.record.threshold,
        "validation": None,
        **{name: evaluation.to_dict() for name, evaluation in evaluations.items()},
    }

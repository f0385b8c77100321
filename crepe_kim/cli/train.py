"""crepe-kim train"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from crepe_kim.classifiers import folders
from crepe_kim.cli import data, runs
from crepe_kim.cli.evaluate import assess
from crepe_kim.cli.options import (
    AsJson,
    FileOptions,
    LabelledFile,
    ModelOptions,
    Overwrite,
    variant_of,
)
from crepe_kim.cli.scores import say_assessment, say_summary, write_report
from crepe_kim.cli.terminal import note, say, say_json
from crepe_kim.cli.verbs import on_interrupt
from crepe_kim.datasets.files import Labelled
from crepe_kim.datasets.files.reader import CHUNK_ROWS
from crepe_kim.errors import InputError
from crepe_kim.storage import locked

if TYPE_CHECKING:
    from crepe_kim.classifiers.base import TextClassifier
    from crepe_kim.reports.assessment import Assessment


def train(
    file: LabelledFile,
    *,
    out: Annotated[Path, Option(metavar="DIR", help="Where the model and its report go.")],
    validation_file: Annotated[
        Path | None,
        Option("--validation", metavar="FILE", help="Rows that choose the epoch, not FILE's."),
    ] = None,
    test_file: Annotated[
        Path | None, Option("--test", metavar="FILE", help="Rows to score the finished model on.")
    ] = None,
    test_fraction: Annotated[
        float | None, Option(metavar="F", help="Hold out this share of FILE as the test.")
    ] = None,
    resume: Annotated[bool, Option("--resume", help="Go on with a run that was stopped.")] = False,
    overwrite: Overwrite = False,
    model_options: ModelOptions,
    file_options: FileOptions,
    as_json: AsJson = False,
) -> None:
    """Train a classifier, score it and save it."""
    if test_file is not None and test_fraction is not None:
        raise InputError("--test and --test-fraction both name test rows; keep one.")
    if test_fraction is not None and not 0 < test_fraction < 1:
        raise InputError(f"--test-fraction cannot be {test_fraction}; give a share such as 0.2.")
    options = file_options.for_reader()

    with on_interrupt("To go on, run the same command with --resume."), locked(out):
        runs.check_folder(out, resume=resume, overwrite=overwrite)
        training = data.read_training_file(file, options)
        validation, test = (
            None if path is None else data.read_held_out_file(path, options, training)
            for path in (validation_file, test_file)
        )
        classifier = model_options.classifier()
        if test_fraction is not None:
            seed = classifier.random_state or 0
            training, test = data.split_off_test(training, test_fraction, seed)
        data.warn_of_overlap([("training", training), ("validation", validation), ("test", test)])

        classifier = runs.fit_and_save(
            classifier, training, validation, out, resume=resume, overwrite=overwrite
        )
        assessments = _assessments(classifier, test)
        try:
            if not (out / folders.REPORT).exists():  # it does if the run had already finished
                write_report(out / folders.REPORT, classifier, assessments, overwrite=False)
        finally:
            if as_json:
                say_json(_as_json(classifier, model_options.preset, assessments))
            else:
                _say(assessments)


def _assessments(classifier: "TextClassifier", test: Labelled | None) -> dict[str, "Assessment"]:
    found = {}
    if test is not None:
        chunks = (
            (test.texts[start : start + CHUNK_ROWS], test.labels[start : start + CHUNK_ROWS])
            for start in range(0, len(test.texts), CHUNK_ROWS)
        )
        found["test"] = assess(classifier, chunks)
    if classifier.validation_ is not None:
        found["validation"] = classifier.validation_
    return found


def _as_json(
    classifier: "TextClassifier", preset: str, assessments: dict[str, "Assessment"]
) -> dict[str, Any]:
    return {
        "model": classifier.kind,
        "preset": preset,
        "variant": variant_of(classifier),
        "best_epoch": classifier.best_epoch_,
        "validation": None,
        **{name: assessment.to_dict() for name, assessment in assessments.items()},
    }


def _say(assessments: dict[str, "Assessment"]) -> None:
    if "test" not in assessments:
        if "validation" in assessments:
            say_assessment("Validation", assessments["validation"])
        note("For a score on rows that chose nothing, use --test or --test-fraction.")
        return
    if "validation" in assessments:
        say_summary("Validation", assessments["validation"])
        say()
    say_assessment("Test", assessments["test"])

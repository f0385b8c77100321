"""crepe-kim train"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from crepe_kim.cli import data, runs
from crepe_kim.cli.evaluate import assess
from crepe_kim.cli.file_options import FileOptions
from crepe_kim.cli.options import (
    AsJson,
    HeldOutOptions,
    LabelledFile,
    ModelOptions,
    Overwrite,
    variant_of,
)
from crepe_kim.cli.scores import say_held_out, write_report
from crepe_kim.cli.terminal import say_json
from crepe_kim.cli.verbs import on_interrupt
from crepe_kim.datasets.files import Labelled
from crepe_kim.datasets.files.reader import CHUNK_ROWS
from crepe_kim.runtime.manifest import REPORT
from crepe_kim.storage import locked

if TYPE_CHECKING:
    from crepe_kim.classifiers.base import TextClassifier
    from crepe_kim.reports.assessment import Assessment


def train(
    file: LabelledFile,
    *,
    out: Annotated[Path, Option(metavar="DIR", help="Where the model and its report go.")],
    held_out: HeldOutOptions,
    resume: Annotated[bool, Option("--resume", help="Go on with a run that was stopped.")] = False,
    overwrite: Overwrite = False,
    model_options: ModelOptions,
    file_options: FileOptions,
    as_json: AsJson = False,
) -> None:
    """Train a classifier, score it and save it."""
    with on_interrupt("To go on, run the same command with --resume."), locked(out):
        runs.check_folder(out, resume=resume, overwrite=overwrite)
        parts = data.read_parts(file, held_out, file_options.for_reader())
        classifier = model_options.classifier()
        training, validation, test = data.settle(parts, held_out, classifier.random_state)
        classifier = runs.fit_and_save(
            classifier, training, validation, out, resume=resume, overwrite=overwrite
        )
        assessments = _assessments(classifier, test)
        try:
            if not (out / REPORT).exists():  # it does if the run had already finished
                write_report(out / REPORT, classifier, assessments, overwrite=False)
        finally:
            if as_json:
                say_json(_as_json(classifier, model_options.preset, assessments))
            else:
                say_held_out(assessments)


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

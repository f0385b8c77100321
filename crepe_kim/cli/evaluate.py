"""crepe-kim evaluate"""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

import crepe_kim
from crepe_kim.cli.file_options import FileOptions
from crepe_kim.cli.options import AsJson, LabelledFile, ModelFolder, Overwrite
from crepe_kim.cli.scores import say_assessment, write_report
from crepe_kim.cli.terminal import counting_rows, note, say_json, warn
from crepe_kim.datasets.files import LabelMatcher, open_labelled
from crepe_kim.runtime.manifest import read_manifest
from crepe_kim.storage import check_file

if TYPE_CHECKING:
    from crepe_kim.classifiers.base import TextClassifier
    from crepe_kim.reports.assessment import Assessment

Chunks = Iterable[tuple[list[str], list[Any]]]


def evaluate(
    folder: ModelFolder,
    file: LabelledFile,
    *,
    report: Annotated[Path | None, Option(metavar="FILE", help="Also write an HTML page.")] = None,
    overwrite: Overwrite = False,
    file_options: FileOptions,
    as_json: AsJson = False,
) -> None:
    """Score a trained model on a labelled file."""
    manifest = read_manifest(folder)
    if report is not None:
        check_file(report, overwrite=overwrite)
    matcher = LabelMatcher(manifest["labels"])
    with open_labelled(file, file_options.for_reader(), trained_on=manifest["columns"]) as reader:
        note(reader.reading.describe())
        classifier = crepe_kim.load(folder)
        chunks = ((chunk.texts, matcher.match(chunk.labels)) for chunk in reader.chunks())
        assessment = assess(classifier, chunks)
    warn(*reader.reading.warnings, *matcher.warnings)
    if as_json:
        say_json(assessment.to_dict())
    else:
        say_assessment(reader.reading.name, assessment)
    if report is not None:
        write_report(report, classifier, {"test": assessment}, overwrite=overwrite)


def assess(classifier: "TextClassifier", chunks: Chunks) -> "Assessment":
    """`classifier.assess`, with a progress bar."""
    with counting_rows("Scoring") as advance:

        def counted() -> Iterator[tuple[list[str], list[Any]]]:
            for texts, labels in chunks:
                yield texts, labels
                advance(len(texts))

        return classifier.assess(counted())

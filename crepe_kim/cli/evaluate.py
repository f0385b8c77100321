"""crepe-kim evaluate"""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Option

from crepe_kim.cli.models import NetworkFile, open_model, trained_on
from crepe_kim.cli.options import AsJson, FileOptions, LabelledFile, ModelFolder, Overwrite
from crepe_kim.cli.scores import say_evaluation, write_report
from crepe_kim.cli.terminal import note, say_json, warn
from crepe_kim.datasets.files import LabelMatcher, open_labelled
from crepe_kim.datasets.files.labels import clean_label
from crepe_kim.errors import InputError
from crepe_kim.progress import Progress
from crepe_kim.runtime.folder import read_description
from crepe_kim.runtime.predictor import Predictor
from crepe_kim.runtime.tasks import OneLabel
from crepe_kim.storage import check_file
from crepe_kim.training.rows import scoring


def evaluate(
    folder: ModelFolder,
    file: LabelledFile,
    *,
    report: Annotated[Path | None, Option(metavar="FILE", help="Also write an HTML page.")] = None,
    min_confidence: Annotated[
        float | None, Option(metavar="P", help="Score with this threshold, not the model's.")
    ] = None,
    out_of_scope: Annotated[
        str | None, Option(metavar="LABEL", help="The label of rows that belong to no class.")
    ] = None,
    group: Annotated[
        str | None, Option(metavar="COLUMN", help="Rows with one value here widen the interval.")
    ] = None,
    network: NetworkFile = None,
    overwrite: Overwrite = False,
    file_options: FileOptions,
    as_json: AsJson = False,
) -> None:
    """Score a trained model on a labelled file."""
    saved = read_description(folder)
    if report is not None:
        check_file(report, overwrite=overwrite)
    options = replace(file_options.for_reader(), group=group)
    with open_labelled(file, options, trained_on=trained_on(saved)) as reader:
        note(reader.reading.describe())
        model = open_model(saved, network, file).with_min_confidence(min_confidence)
        if out_of_scope is not None:
            model = _with_out_of_scope(model, clean_label(out_of_scope))
        matcher = LabelMatcher(model.task.known_labels)

        def chunks() -> Iterator[scoring.Chunk]:
            with Progress(1) as progress:
                progress.begin("Scoring")
                for chunk in reader.chunks():
                    yield chunk.texts, matcher.match(chunk.labels), chunk.groups
                    progress.advance(len(chunk.texts))

        evaluation = scoring.evaluate(model, chunks())
    warn(*reader.reading.warnings, *reader.reading.score_warnings, *matcher.warnings)
    if out_of_scope is not None and not evaluation.out_of_scope_rows:
        warn(f"No row has the label '{out_of_scope}', which --out-of-scope names.")
    note(scoring.unchecked_note(has_groups=group is not None))
    if as_json:
        say_json(evaluation.to_dict())
    else:
        say_evaluation(reader.reading.name, evaluation)
    if report is not None:
        write_report(report, model, {"test": evaluation}, overwrite=overwrite)


def _with_out_of_scope(model: Predictor, label: str) -> Predictor:
    if not isinstance(model.task, OneLabel):
        raise InputError(
            "--out-of-scope is for models of one label a text; with several labels, give such "
            "rows no label."
        )
    if LabelMatcher(model.classes_.tolist()).indices([label]) != [-1]:
        raise InputError(
            f"'{label}' is one of this model's classes, so it cannot be out of scope; leave "
            "--out-of-scope out, or train again with it."
        )
    return replace(model, task=replace(model.task, out_of_scope=label))

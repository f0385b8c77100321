"""crepe-kim export"""

import warnings
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, NamedTuple

from typer import Argument, Option

from crepe_kim.cli.models import MinConfidence, NetworkFile, open_model, register_layers, trained_on
from crepe_kim.cli.options import AsJson, ModelFolder, Overwrite
from crepe_kim.cli.terminal import note, percent, say, say_json, warn
from crepe_kim.datasets.files import LabelMatcher, read_labelled
from crepe_kim.datasets.files.loading import Labelled
from crepe_kim.errors import DataWarning, InputError, require_choice
from crepe_kim.formats import exports
from crepe_kim.formats.exports import FORMATS, PACKAGES, FolderFormat, PackageFormat
from crepe_kim.formats.shipping import Shipment
from crepe_kim.formats.shrinking import agreement
from crepe_kim.reports.evaluation import evaluation_from_dict
from crepe_kim.reports.summary import likeliest_label_score, reach
from crepe_kim.runtime.description import Description
from crepe_kim.runtime.folder import read_description
from crepe_kim.runtime.predictor import Predictor
from crepe_kim.storage import check_target, locked
from crepe_kim.training.rows.scoring import evaluate
from crepe_kim.wording import listing


class Report(NamedTuple):
    """What an export has to say: `facts` for --json, and `lines` for reading."""

    facts: dict[str, Any]
    lines: list[str]


def export(
    folder: ModelFolder,
    out: Annotated[Path, Argument(metavar="OUT", help="The folder to write.")],
    *,
    format: Annotated[
        str, Option(metavar="NAME", help=f"One of {', '.join(FORMATS)}.")
    ] = "savedmodel",
    name: Annotated[
        str | None, Option("--name", metavar="NAME", help="A package: the name to import.")
    ] = None,
    max_size: Annotated[
        float | None, Option(metavar="MB", help="A package: shrink the model to fit this size.")
    ] = None,
    test: Annotated[
        Path | None, Option(metavar="FILE", help="A package: labelled rows to compare it on.")
    ] = None,
    min_confidence: MinConfidence = None,
    cnn_only: Annotated[
        bool, Option("--cnn-only", help="Leave the n-grams out. ONNX then takes ids.")
    ] = False,
    network: NetworkFile = None,
    overwrite: Overwrite = False,
    as_json: AsJson = False,
) -> None:
    """Write a package for pip or npm, a SavedModel or an ONNX model. Each takes raw text."""
    require_choice("--format", format, FORMATS)
    saved = read_description(folder)
    task = saved.task
    chosen = exports.choose_format(format, saved.parts, cnn_only=cnn_only)
    drops_parts = cnn_only and len(saved.parts) > 1 and not isinstance(chosen, PackageFormat)
    if drops_parts:
        task = exports.task_for_cnn(task, min_confidence)  # it refuses before TensorFlow loads
    elif min_confidence is not None:
        task = task.with_min_confidence(min_confidence)

    if isinstance(chosen, PackageFormat):
        if cnn_only:
            raise InputError(
                f"A {chosen.noun} holds the whole model; make it smaller with --max-size."
            )
        model = replace(saved, task=task)
        report = _write_package(
            chosen, model, out, test, name=name, max_size=max_size, overwrite=overwrite
        )
    else:
        _refuse_package_flags({"--name": name, "--max-size": max_size, "--test": test})
        with locked(out):
            check_target(out, overwrite=overwrite, is_ours=chosen.is_ours)
            exports.export_model(
                _open(saved, network, in_keras=chosen.needs_keras),
                out,
                format,
                cnn_only=cnn_only,
                min_confidence=min_confidence,
                overwrite=overwrite,
            )
        report = _cnn_alone(saved) if drops_parts else Report({}, [])
        summary = chosen.summary.format(out=out, answer=task.answer_key)
        report.lines.insert(0, f"Exported {summary}.")

    if as_json:
        facts = {
            "out": str(out),
            "format": format,
            "classes": [str(label) for label in task.classes.tolist()],
            "min_confidence": task.min_confidence,
            "cnn_only": False,
            "cnn_validation_accuracy": None,
        }
        say_json(facts | report.facts)
        return
    for line in report.lines:
        say(line)
    columns = saved.record.text_columns
    if len(columns) > 1:
        say(f"Give it {listing(columns)} as one text, in that order, with a space between them.")
    is_left_to_client = isinstance(chosen, FolderFormat) and not chosen.applies_threshold
    if task.min_confidence and not is_left_to_client:
        say(f"It gives no label below a confidence of {task.min_confidence:.3g}.")


def _open(saved: Description, network: str | None, *, in_keras: bool) -> Predictor:
    if not in_keras:
        return open_model(saved, network)
    register_layers(network)
    from crepe_kim.formats.saving import restore

    return restore(saved)


def _refuse_package_flags(flags: dict[str, Any]) -> None:
    choices = " or ".join(PACKAGES)
    for flag, value in flags.items():
        if value is not None:
            raise InputError(f"{flag} is for a package; add --format {choices}, or leave it out.")


def _cnn_alone(saved: Description) -> Report:
    lines = ["The n-gram part is left out, and the probabilities are not calibrated."]
    if not saved.validation:
        lines.append("It had no validation rows; evaluate shows the CNN's own score on a file.")
        return Report({"cnn_only": True}, lines)
    scores = evaluation_from_dict(saved.validation)
    measure, whole = likeliest_label_score(scores)
    alone = scores.parts["cnn"]
    lines.append(
        f"Validation {measure.lower()} (used for selection): the CNN alone {percent(alone)}, "
        f"the whole model {percent(whole)}."
    )
    return Report({"cnn_only": True, "cnn_validation_accuracy": alone}, lines)


def _write_package(
    format: PackageFormat,
    saved: Description,
    out: Path,
    test: Path | None,
    *,
    name: str | None,
    max_size: float | None,
    overwrite: bool,
) -> Report:
    rows = None if test is None else _read(test, saved)
    package = format.write(saved, out, name=name, max_size=max_size, overwrite=overwrite)
    model = package.model
    megabytes = package.size / 1e6
    facts = {format.noun: str(package.path), "megabytes": megabytes, "agreement": model.agreement}
    lines = [f"Exported {package.path}, {megabytes:.2f} MB. {format.usage.format(name=name)}"]

    if model.is_shrunk:
        lines.append(model.changes)
    elif max_size is not None:
        lines.append("The whole model fits, so its agreement with the full model is 100%.")
    elif megabytes > 10:
        lines.append("For a smaller one, add --max-size MB.")

    if rows is not None:
        comparison = _compare(model, rows, format.noun)
        return Report(facts | comparison.facts, lines + comparison.lines)
    if model.is_shrunk:
        remedy = "Add --test FILE to measure it, and the accuracy, on real texts."
        lines.append(f"{model.agreement_note} {remedy}")
    if model.threshold_note:
        lines.append(model.threshold_note)
    return Report(facts, lines)


def _read(test: Path, saved: Description) -> Labelled:
    rows = read_labelled(test, trained_on=trained_on(saved))
    note(rows.reading.describe())
    warn(*rows.reading.warnings)
    return rows


def _compare(model: Shipment, rows: Labelled, noun: str) -> Report:
    matcher = LabelMatcher(model.whole.task.known_labels)
    chunks = [(rows.texts, matcher.match(rows.labels))]
    warn(*matcher.warnings)
    whole = evaluate(model.whole, chunks)
    with warnings.catch_warnings(action="ignore", category=DataWarning):  # it has just been said
        shipped = evaluate(model.shipped, chunks)
    agreed = agreement(model.whole, model.shipped, rows.texts)
    facts = {"agreement": agreed, "test": shipped.to_dict(), "full_model_test": whole.to_dict()}
    measure, before = whole.headline
    _, after = shipped.headline
    lines = [
        f"Agreement with the full model: {percent(agreed)} of {len(rows.texts):,} test rows.",
        f"Test {measure}: the {noun} {after:.2%}, the full model {before:.2%}.",
    ]
    if shipped.answered is not None or shipped.micro_f1 is not None:
        lines += [f"The {noun}: {reach(shipped)}", f"The full model: {reach(whole)}"]
    if shipped.overlap_note:
        lines.append(f"For the {noun}: {shipped.overlap_note}")
    return Report(facts, lines)

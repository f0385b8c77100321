"""crepe-kim export"""

import warnings
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from crepe_kim.cli.models import MinConfidence, NetworkFile, register_layers, trained_on
from crepe_kim.cli.options import AsJson, ModelFolder, Overwrite
from crepe_kim.cli.terminal import note, percent, say, say_json, warn
from crepe_kim.datasets.files import LabelMatcher, read_labelled
from crepe_kim.datasets.files.loading import Labelled
from crepe_kim.errors import DataWarning, InputError, require_choice
from crepe_kim.formats import folders
from crepe_kim.formats.shipping import Shipment
from crepe_kim.formats.shrinking import agreement
from crepe_kim.formats.wheel import export_wheel
from crepe_kim.reports.evaluation import evaluation_from_dict
from crepe_kim.reports.summary import likeliest_label_score, reach
from crepe_kim.runtime.description import Description
from crepe_kim.runtime.folder import read_description
from crepe_kim.storage import check_target, locked
from crepe_kim.training.rows.scoring import evaluate

IS_OURS = {"savedmodel": folders.is_our_saved_model, "onnx": folders.is_onnx_export}
DESCRIPTIONS = {
    "savedmodel": "a SavedModel to {out}: text in; {answer}, probabilities and confidence out",
    "onnx": "an ONNX model to {out}: ids in, probabilities out; tokenizer.json explains the ids",
}
Report = tuple[dict[str, Any], list[str]]  # for --json, and for reading


def export(
    folder: ModelFolder,
    out: Annotated[Path, Argument(metavar="OUT", help="The folder to write.")],
    *,
    format: Annotated[
        str, Option(metavar="NAME", help="savedmodel, wheel or onnx.")
    ] = "savedmodel",
    name: Annotated[
        str | None, Option("--name", metavar="NAME", help="Wheel: the package to import.")
    ] = None,
    max_size: Annotated[
        float | None, Option(metavar="MB", help="Wheel: shrink the model to fit this size.")
    ] = None,
    test: Annotated[
        Path | None, Option(metavar="FILE", help="Wheel: labelled rows to compare it on.")
    ] = None,
    min_confidence: MinConfidence = None,
    cnn_only: Annotated[bool, Option("--cnn-only", help="Leave the n-gram part out.")] = False,
    network: NetworkFile = None,
    overwrite: Overwrite = False,
    as_json: AsJson = False,
) -> None:
    """Write a wheel for pip, a SavedModel that takes raw strings, or the CNN in ONNX."""
    require_choice("--format", format, [*IS_OURS, "wheel"])
    saved = read_description(folder)
    task = saved.task
    if min_confidence is not None:
        task = task.with_min_confidence(min_confidence)
    written = {
        "out": str(out),
        "format": format,
        "classes": [str(label) for label in task.classes.tolist()],
        "min_confidence": task.min_confidence,
        "cnn_only": False,
        "cnn_validation_accuracy": None,
    }

    folders.check_export(format, saved.parts, cnn_only=cnn_only)
    if format == "wheel":
        if cnn_only:
            raise InputError("A wheel holds the whole model; make it smaller with --max-size.")
        options = {"name": name, "max_size": max_size, "overwrite": overwrite}
        facts, lines = _export_as_wheel(replace(saved, task=task), out, test, **options)
    else:
        for flag, value in {"--name": name, "--max-size": max_size, "--test": test}.items():
            if value is not None:
                raise InputError(f"{flag} is for a wheel; add --format wheel, or leave it out.")
        drops_parts = cnn_only and len(saved.parts) > 1
        if drops_parts:
            folders.task_for_cnn(task, min_confidence)  # it refuses before TensorFlow loads
        with locked(out):
            check_target(out, overwrite=overwrite, is_ours=IS_OURS[format])
            register_layers(network)
            from crepe_kim.classifiers.loading import classifier_of

            classifier_of(saved).export(
                out,
                format=format,
                cnn_only=cnn_only,
                min_confidence=min_confidence,
                overwrite=overwrite,
            )
        facts, lines = _cnn_alone(saved) if drops_parts else ({}, [])
        lines.insert(0, f"Exported {DESCRIPTIONS[format].format(out=out, answer=task.answer_key)}.")

    if as_json:
        say_json(written | facts)
        return
    if task.min_confidence and format != "onnx":
        lines.append(f"It gives no label below a confidence of {task.min_confidence:.3g}.")
    for line in lines:
        say(line)


def _cnn_alone(saved: Description) -> tuple[dict[str, Any], list[str]]:
    lines = ["The n-gram part is left out, and the probabilities are not calibrated."]
    if not saved.validation:
        lines.append("It had no validation rows; evaluate shows the CNN's own score on a file.")
        return {"cnn_only": True}, lines
    scores = evaluation_from_dict(saved.validation)
    measure, whole = likeliest_label_score(scores)
    alone = scores.parts["cnn"]
    lines.append(
        f"Validation {measure.lower()} (used for selection): the CNN alone {percent(alone)}, "
        f"the whole model {percent(whole)}."
    )
    return {"cnn_only": True, "cnn_validation_accuracy": alone}, lines


def _export_as_wheel(saved: Description, out: Path, test: Path | None, **options: Any) -> Report:
    rows = None if test is None else _read(test, saved)
    wheel = export_wheel(saved, out, **options)
    model = wheel.model
    facts = {"wheel": str(wheel.path), "megabytes": wheel.size / 1e6, "agreement": model.agreement}
    lines = [
        f"Exported {wheel.path}, {wheel.size / 1e6:.2f} MB. After pip install: "
        f"import {options['name']}; {options['name']}.load().predict([text])."
    ]
    if not model.is_shrunk:
        if options["max_size"] is not None:
            lines.append("The whole model fits, so its agreement with the full model is 100%.")
        elif wheel.size > 10e6:
            lines.append("For a smaller one, add --max-size MB.")
    else:
        lines.append(model.changes)
        if rows is None:
            remedy = "Add --test FILE to measure it, and the accuracy, on real texts."
            lines.append(f"{model.agreement_note} {remedy}")
            lines += filter(None, [model.threshold_note])
    if rows is None:
        return facts, lines
    more_facts, more_lines = _compare(model, rows)
    return facts | more_facts, lines + more_lines


def _read(test: Path, saved: Description) -> Labelled:
    rows = read_labelled(test, trained_on=trained_on(saved))
    note(rows.reading.describe())
    warn(*rows.reading.warnings)
    return rows


def _compare(model: Shipment, rows: Labelled) -> Report:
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
        f"Test {measure}: the wheel {after:.2%}, the full model {before:.2%}.",
    ]
    if shipped.answered is not None or shipped.micro_f1 is not None:
        lines += [f"The wheel: {reach(shipped)}", f"The full model: {reach(whole)}"]
    if shipped.overlap_note:
        lines.append(f"For the wheel: {shipped.overlap_note}")
    return facts, lines

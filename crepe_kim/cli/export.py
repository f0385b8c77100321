"""crepe-kim export"""

import warnings
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import crepe_kim
from crepe_kim.cli.models import MinConfidence, NetworkFile, register_layers, trained_on
from crepe_kim.cli.options import AsJson, ModelFolder, Overwrite
from crepe_kim.cli.terminal import note, percent, say, say_json, warn
from crepe_kim.datasets.files import LabelMatcher, read_labelled
from crepe_kim.datasets.files.loading import Labelled
from crepe_kim.errors import DataWarning, InputError, require_choice
from crepe_kim.formats import folders
from crepe_kim.formats.shrinking import agreement
from crepe_kim.formats.wheel import Wheel, export_wheel
from crepe_kim.reports.evaluation import evaluation_from_dict
from crepe_kim.reports.summary import likeliest_label_score, reach
from crepe_kim.runtime.manifest import NGRAMS, model_folder, predictor_fields, read_manifest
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
    manifest = read_manifest(folder)
    task = predictor_fields(model_folder(folder), manifest)["task"]
    if min_confidence is not None:
        task = task.with_min_confidence(min_confidence)
    written = {
        "out": str(out),
        "format": format,
        "classes": [str(label) for label in manifest["labels"]],
        "min_confidence": task.min_confidence,
        "cnn_only": False,
        "cnn_validation_accuracy": None,
    }

    folders.check_export(format, manifest["part_weights"], cnn_only=cnn_only)
    if format == "wheel":
        if cnn_only:
            raise InputError("A wheel holds the whole model; make it smaller with --max-size.")
        options = {"name": name, "max_size": max_size, "min_confidence": min_confidence}
        facts, lines = _export_as_wheel(folder, out, manifest, test, overwrite=overwrite, **options)
    else:
        for flag, value in {"--name": name, "--max-size": max_size, "--test": test}.items():
            if value is not None:
                raise InputError(f"{flag} is for a wheel; add --format wheel, or leave it out.")
        has_ngrams = NGRAMS in manifest["files"]
        if has_ngrams and cnn_only:
            folders.task_for_cnn(task, min_confidence)  # it refuses before TensorFlow loads
        with locked(out):
            check_target(out, overwrite=overwrite, is_ours=IS_OURS[format])
            register_layers(network)
            crepe_kim.load(folder).export(
                out,
                format=format,
                cnn_only=cnn_only,
                min_confidence=min_confidence,
                overwrite=overwrite,
            )
        facts, lines = _cnn_alone(manifest) if has_ngrams and cnn_only else ({}, [])
        lines.insert(0, f"Exported {DESCRIPTIONS[format].format(out=out, answer=task.answer_key)}.")

    if as_json:
        say_json(written | facts)
        return
    if task.min_confidence and format != "onnx":
        lines.append(f"It gives no label below a confidence of {task.min_confidence:.3g}.")
    for line in lines:
        say(line)


def _cnn_alone(manifest: dict[str, Any]) -> tuple[dict[str, Any], list[str]]:
    lines = ["The n-gram part is left out, and the probabilities are not calibrated."]
    if not manifest["validation"]:
        lines.append("It had no validation rows; evaluate shows the CNN's own score on a file.")
        return {"cnn_only": True}, lines
    scores = evaluation_from_dict(manifest["validation"])
    (measure, whole), alone = likeliest_label_score(scores), scores.parts["cnn"]
    lines.append(
        f"Validation {measure.lower()} (used for selection): the CNN alone {percent(alone)}, "
        f"the whole model {percent(whole)}."
    )
    return {"cnn_only": True, "cnn_validation_accuracy": alone}, lines


def _export_as_wheel(
    folder: Path, out: Path, manifest: dict[str, Any], test: Path | None, **options: Any
) -> Report:
    rows = None if test is None else _read(test, manifest)
    wheel = export_wheel(folder, out, **options)
    facts = {"wheel": str(wheel.path), "megabytes": wheel.size / 1e6, "agreement": wheel.agreement}
    lines = [
        f"Exported {wheel.path}, {wheel.size / 1e6:.2f} MB. After pip install: "
        f"import {options['name']}; {options['name']}.load().predict([text])."
    ]
    if wheel.shipped is wheel.whole:
        if options["max_size"] is not None:
            lines.append("The whole model fits, so its agreement with the full model is 100%.")
        elif wheel.size > 10e6:
            lines.append("For a smaller one, add --max-size MB.")
    else:
        lines.append(wheel.changes)
        if rows is None:
            remedy = "Add --test FILE to measure it, and the accuracy, on real texts."
            lines.append(f"{wheel.agreement_note} {remedy}")
            lines += filter(None, [wheel.threshold_note])
    if rows is None:
        return facts, lines
    more_facts, more_lines = _compare(wheel, rows)
    return facts | more_facts, lines + more_lines


def _read(test: Path, manifest: dict[str, Any]) -> Labelled:
    rows = read_labelled(test, trained_on=trained_on(manifest))
    note(rows.reading.describe())
    warn(*rows.reading.warnings)
    return rows


def _compare(wheel: Wheel, rows: Labelled) -> Report:
    matcher = LabelMatcher(wheel.whole.task.known_labels)
    chunks = [(rows.texts, matcher.match(rows.labels))]
    warn(*matcher.warnings)
    whole = evaluate(wheel.whole, chunks)
    with warnings.catch_warnings(action="ignore", category=DataWarning):  # it has just been said
        shipped = evaluate(wheel.shipped, chunks)
    agreed = agreement(wheel.whole, wheel.shipped, rows.texts)
    facts = {"agreement": agreed, "test": shipped.to_dict(), "full_model_test": whole.to_dict()}
    (measure, before), (_, after) = whole.headline, shipped.headline
    lines = [
        f"Agreement with the full model: {percent(agreed)} of {len(rows.texts):,} test rows.",
        f"Test {measure}: the wheel {after:.2%}, the full model {before:.2%}.",
    ]
    if shipped.answered is not None or shipped.micro_f1 is not None:
        lines += [f"The wheel: {reach(shipped)}", f"The full model: {reach(whole)}"]
    if shipped.overlap_note:
        lines.append(f"For the wheel: {shipped.overlap_note}")
    return facts, lines

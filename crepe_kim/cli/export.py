"""crepe-kim export"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import crepe_kim
from crepe_kim.cli.options import AsJson, ModelFolder, Overwrite
from crepe_kim.cli.terminal import percent, say, say_json
from crepe_kim.errors import InputError, require_choice
from crepe_kim.formats import folders
from crepe_kim.runtime.manifest import NGRAMS, read_manifest
from crepe_kim.storage import check_target, locked

GRAPH_FILES = {"savedmodel": "saved_model.pb", "onnx": "model.onnx"}
DESCRIPTIONS = {
    "savedmodel": "a SavedModel to {}: text in; label, probabilities and classes out",
    "onnx": "an ONNX model to {}: ids in, probabilities out; tokenizer.json says how to make ids",
}


def export(
    folder: ModelFolder,
    out: Annotated[Path, Argument(metavar="OUT", help="The folder to write.")],
    *,
    format: Annotated[str, Option(metavar="NAME", help="savedmodel or onnx.")] = "savedmodel",
    cnn_only: Annotated[bool, Option("--cnn-only", help="Leave the n-gram part out.")] = False,
    overwrite: Overwrite = False,
    as_json: AsJson = False,
) -> None:
    """Write a SavedModel that takes raw strings, or the CNN in ONNX."""
    require_choice("--format", format, folders.EXPORT_FORMATS)
    manifest = read_manifest(folder)
    has_ngrams = NGRAMS in manifest["files"]
    folders.check_export(format, has_ngrams=has_ngrams, cnn_only=cnn_only)
    if out.resolve().is_relative_to(folder.resolve()):
        raise InputError(f"{out} is in the model's own folder; name a folder outside it.")
    with locked(out):
        # The export itself looks closer at what it would replace.
        graph = GRAPH_FILES[format]
        check_target(out, overwrite=overwrite, is_ours=lambda at: (at / graph).exists())
        crepe_kim.load(folder).export(out, format=format, cnn_only=cnn_only, overwrite=overwrite)

    is_part, scores = has_ngrams and cnn_only, manifest["validation"]
    alone = scores["parts"]["cnn"] if is_part and scores else None
    if as_json:
        classes = [str(label) for label in manifest["labels"]]
        written = {"out": str(out), "format": format, "classes": classes}
        say_json(written | {"cnn_only": is_part, "cnn_validation_accuracy": alone})
        return
    say(f"Exported {DESCRIPTIONS[format].format(out)}.")
    if is_part:
        say("The n-gram part is left out, and the probabilities are not calibrated.")
        say(
            f"Validation accuracy (used for selection): the CNN alone {percent(alone)}, "
            f"the whole model {percent(scores['accuracy'])}."
            if scores
            else "It had no validation rows; evaluate shows the CNN's own score on a file."
        )

"""crepe-kim export"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import crepe_kim
from crepe_kim.classifiers.folders import read_manifest
from crepe_kim.cli.options import AsJson, ModelFolder, Overwrite
from crepe_kim.cli.terminal import say, say_json
from crepe_kim.errors import InputError, require_choice
from crepe_kim.storage import check_target, locked

FORMATS = ("savedmodel",)


def export(
    folder: ModelFolder,
    out: Annotated[Path, Argument(metavar="OUT", help="The folder to write.")],
    *,
    format: Annotated[str, Option(metavar="NAME", help=f"{', '.join(FORMATS)}.")] = "savedmodel",
    overwrite: Overwrite = False,
    as_json: AsJson = False,
) -> None:
    """Write a SavedModel that takes raw strings."""
    require_choice("--format", format, FORMATS)
    classes = [str(label) for label in read_manifest(folder)["labels"]]
    if out.resolve().is_relative_to(folder.resolve()):
        raise InputError(f"{out} is in the model's own folder; name a folder outside it.")
    with locked(out):
        # The export itself looks closer at what it would replace.
        check_target(out, overwrite=overwrite, is_ours=lambda at: (at / "saved_model.pb").exists())
        import tensorflow as tf

        classifier = crepe_kim.load(folder)
        try:
            classifier.export(out, overwrite=overwrite)
        except (tf.errors.ResourceExhaustedError, tf.errors.PermissionDeniedError) as error:
            raise OSError(f"{out} could not be written ({error.message[-200:]})") from error
    if as_json:
        say_json({"out": str(out), "format": format, "classes": classes})
    else:
        say(f"Exported a SavedModel to {out}: text in; label, probabilities and classes out.")

"""A training run in its folder, which `--resume` can finish whenever it was killed.

The caller holds the folder's lock. A checkpoint covers a kill up to the save. After the save there
is none, and the model's record of its run tells whether it is the one that the command asks for.
"""

from pathlib import Path
from typing import TYPE_CHECKING

import crepe_kim
from crepe_kim.cli.terminal import note
from crepe_kim.datasets.files import Labelled
from crepe_kim.errors import InputError
from crepe_kim.formats import folders
from crepe_kim.runtime.manifest import CHECKPOINT, MANIFEST, entries

if TYPE_CHECKING:
    from crepe_kim.classifiers.base import TextClassifier


def check_folder(out: Path, *, resume: bool, overwrite: bool) -> None:
    folders.check_run_folder(out, resume=resume, overwrite=overwrite or (resume and _is_saved(out)))


def fit_and_save(
    classifier: "TextClassifier",
    training: Labelled,
    validation: Labelled | None,
    out: Path,
    *,
    resume: bool,
    overwrite: bool,
) -> "TextClassifier":
    rows = training.texts, training.labels
    held_out = None if validation is None else (validation.texts, validation.labels)
    if resume and _is_saved(out):
        if folders.holds_run(out, classifier.identity(classifier.prepare(*rows, held_out))):
            note(f"The run in {out} has already finished.")
            return crepe_kim.load(out)
        if not overwrite:
            raise InputError(
                f"{out} holds a finished model of other data or settings; choose another "
                "folder, or pass --overwrite to replace it."
            )
    classifier.fit(*rows, held_out, run_dir=out, resume=resume, overwrite=overwrite)
    classifier.columns_ = training.reading.trained_on
    classifier.source_ = ", ".join(reading.name for reading in training.readings)
    # An earlier model is only still there if this run, or the one it resumes, had --overwrite.
    classifier.save(out, overwrite=True)
    note(f"Saved the model, as it was after epoch {classifier.best_epoch_}, in {out}.")
    return classifier


def _is_saved(out: Path) -> bool:
    return entries(out) & {MANIFEST, CHECKPOINT} == {MANIFEST}

"""A training run in its folder, which `--resume` can finish whenever it was killed.

The caller holds the folder's lock. A checkpoint covers a kill up to the save. After the save there
is none, and the model's record of its run tells whether it is the one that the command asks for.
"""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import crepe_kim
from crepe_kim.cli.data import Split, record_files
from crepe_kim.cli.terminal import note
from crepe_kim.errors import InputError
from crepe_kim.formats import folders
from crepe_kim.runtime.manifest import CHECKPOINT, MANIFEST, entries

if TYPE_CHECKING:
    from crepe_kim.classifiers.base import TextClassifier


def check_folder(out: Path, *, resume: bool, overwrite: bool) -> None:
    folders.check_run_folder(out, resume=resume, overwrite=overwrite or (resume and _is_saved(out)))


def fit_and_save(
    classifier: "TextClassifier",
    split: Split,
    unlabelled: list[str] | None,
    out: Path,
    *,
    resume: bool,
    overwrite: bool,
) -> "TextClassifier":
    from crepe_kim.training.data import without

    training, validation, test = split
    if unlabelled and test:
        unlabelled = without(unlabelled, test.texts, "test")
    rows = training.texts, training.labels
    held_out = None if validation is None else (validation.texts, validation.labels)
    extras: dict[str, Any] = {
        "unlabelled": unlabelled,
        "groups": training.groups,
        "times": training.times,
    }
    if resume and _is_saved(out):
        data = classifier.prepare(*rows, held_out, **extras)
        if folders.holds_run(out, classifier.identity(data)):
            note(f"The run in {out} has already finished.")
            return crepe_kim.load(out)
        if not overwrite:
            raise InputError(
                f"{out} holds a finished model of other data or settings; choose another "
                "folder, or pass --overwrite to replace it."
            )
    classifier.fit(*rows, held_out, run_dir=out, resume=resume, overwrite=overwrite, **extras)
    record_files(classifier, training)
    # An earlier model is only still there if this run, or the one it resumes, had --overwrite.
    classifier.save(out, overwrite=True)
    note(f"Kept epoch {classifier.best_epoch_}, and saved the model in {out}.")
    return classifier


def _is_saved(out: Path) -> bool:
    return entries(out) & {MANIFEST, CHECKPOINT} == {MANIFEST}

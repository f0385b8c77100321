"""crepe-kim train"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from crepe_kim.cli import data
from crepe_kim.cli.options import (
    AsJson,
    FileOptions,
    HeldOutOptions,
    LabelledFiles,
    ModelOptions,
    Overwrite,
    Unlabelled,
)
from crepe_kim.cli.scores import add_report, say_held_out, write_report
from crepe_kim.cli.terminal import note, say_json
from crepe_kim.cli.verbs import on_interrupt
from crepe_kim.datasets.files.loading import Labelled
from crepe_kim.errors import InputError
from crepe_kim.formats.folders import check_run_folder
from crepe_kim.runtime.folder import CHECKPOINT, entries, holds_model
from crepe_kim.storage import check_file, locked
from crepe_kim.training.rows.scoring import score_test_rows

if TYPE_CHECKING:
    from crepe_kim.classifiers.base import TextClassifier
    from crepe_kim.training.fit import TrainedModel
    from crepe_kim.training.rows.data import TrainingData


def train(
    files: LabelledFiles,
    *,
    out: Annotated[Path, Option(metavar="DIR", help="Where the model and its report go.")],
    report: Annotated[
        Path | None, Option(metavar="FILE", help="Also write a report that quotes the mistakes.")
    ] = None,
    held_out: HeldOutOptions,
    unlabelled_files: Unlabelled = None,
    resume: Annotated[bool, Option("--resume", help="Go on with a run that was stopped.")] = False,
    overwrite: Overwrite = False,
    model_options: ModelOptions,
    file_options: FileOptions,
    as_json: AsJson = False,
) -> None:
    """Train a classifier, score it and save it.

    \b
    Example:
      crepe-kim train tickets.csv --out runs/tickets --test-fraction 0.2
    """
    if report is not None:
        check_file(report, overwrite=overwrite)
    with on_interrupt("To go on, run the same command with --resume."), locked(out):
        # After the save there is no checkpoint, and the model's record says which run it was.
        is_saved = resume and holds_model(out) and CHECKPOINT not in entries(out)
        check_run_folder(out, resume=resume, overwrite=overwrite or is_saved)
        classifier, rows, training = data.read_for_training(
            files, held_out, unlabelled_files, file_options.for_reader(), model_options
        )
        model = _fit_and_save(classifier, rows, training, out, resume, overwrite, is_saved)
        scores = {}
        if rows.test:
            scores["test"] = score_test_rows(model, rows)
        if model.validation:
            scores["validation"] = model.validation
        try:
            add_report(out, model, scores)
            if report is not None:
                write_report(report, model, scores, overwrite=overwrite)
        finally:
            if as_json:
                chosen = "best_epoch", "teacher", "threshold"
                summary: dict[str, Any] = {"model": classifier.kind, "preset": model_options.preset}
                variant = model.record.resolved.get("variant", classifier.variant_in_use)
                summary |= {"variant": variant, "validation": None}
                summary |= {name: getattr(model.record, name) for name in chosen}
                say_json(summary | {name: scored.to_dict() for name, scored in scores.items()})
            else:
                say_held_out(scores, model)


def _fit_and_save(
    classifier: "TextClassifier",
    rows: "TrainingData",
    training: Labelled,
    out: Path,
    resume: bool,
    overwrite: bool,
    is_saved: bool,
) -> "TrainedModel":
    from crepe_kim.formats.saving import read_model, save_model
    from crepe_kim.training.rows.preparation import prepare_fit
    from crepe_kim.training.settings.identity import holds_run, identity

    if is_saved:
        if holds_run(out, identity(classifier) | prepare_fit(classifier, rows).identity()):
            note(f"The run in {out} has already finished.")
            return read_model(out)
        if not overwrite:
            raise InputError(
                f"{out} holds a finished model of other data, settings or another version; choose "
                "another folder, or pass --overwrite to replace it."
            )
    classifier.fit_rows(rows, run_dir=out, resume=resume, overwrite=overwrite)
    model = data.with_source(classifier.trained_, training)
    # An earlier model is only still there if this run, or the one it resumes, had --overwrite.
    save_model(model, out, overwrite=True)
    epoch = model.record.best_epoch
    note(f"{f'Kept epoch {epoch}, and saved' if epoch else 'Saved'} the model in {out}.")
    return model

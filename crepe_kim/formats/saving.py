"""A trained model to a folder, and back. TensorFlow is imported only for a part that needs it."""

from collections.abc import Mapping
from dataclasses import fields, replace
from pathlib import Path
from pkgutil import resolve_name

from crepe_kim import __version__
from crepe_kim.formats.folders import is_ours
from crepe_kim.reports.evaluation import evaluation_from_dict
from crepe_kim.runtime.description import Description, Files, refusing_nonsense
from crepe_kim.runtime.folder import read_description
from crepe_kim.runtime.kinds import KINDS
from crepe_kim.runtime.parts import Part, PartDescription
from crepe_kim.storage import atomic_folder, locked
from crepe_kim.training.fit import TrainedModel
from crepe_kim.training.rows.tasks import TASKS


def describe(model: TrainedModel) -> Description:
    """Return a `model` as plain data."""
    validation = model.validation.to_dict(compact=True) if model.validation else None
    return Description.of(model, validation)


def to_files(model: TrainedModel) -> Files:
    """Return the contents of the files that hold a `model`, by name."""
    return describe(model).to_files(__version__)


def save_model(model: TrainedModel, folder: Path, *, overwrite: bool) -> None:
    """Write `model` to `folder`, whole or not at all. Only `overwrite` replaces another."""
    for part in model.parts.values():
        part.check_loadable()
    with locked(folder), atomic_folder(folder, overwrite=overwrite, is_ours=is_ours) as draft:
        for name, contents in to_files(model).items():
            (draft / name).write_bytes(contents)


def read_model(folder: Path) -> TrainedModel:
    """Read the model in a saved `folder`. Nothing that the folder names is imported or run."""
    return restore(read_description(folder))


def restore(
    description: Description, custom_layers: Mapping[str, type] | None = None
) -> TrainedModel:
    """Make a model again as a fit returns it, with any network in Keras.

    Args:
        description: The model.
        custom_layers: A user's layer classes by name, beside those that Keras has registered.

    Returns:
        The model.
    """

    def restore_part(part: PartDescription) -> Part:
        restorer = KINDS[part.kind].restorer
        if restorer is None:
            return description.numpy_form(part)
        return resolve_name(restorer)(part, description, custom_layers or {})

    parts = description.make_parts(restore_part)
    builders = [part.builder for part in parts.values() if part.builder]
    record = replace(description.record, network=builders[0] if builders else None)
    task = description.task
    decision = {entry.name: getattr(task, entry.name) for entry in fields(task)}
    validation = None
    if description.validation:
        with refusing_nonsense(description.origin):
            validation = evaluation_from_dict(description.validation)
    return TrainedModel(
        task=TASKS[task.name](**decision),
        parts=parts,
        blend=description.blend,
        record=record,
        fingerprints=description.fingerprints,
        validation=validation,
    )

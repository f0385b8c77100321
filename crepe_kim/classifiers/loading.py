"""Finding the right class for a name or a saved folder."""

from importlib import import_module

from crepe_kim.classifiers.base import TextClassifier
from crepe_kim.errors import require_choice
from crepe_kim.formats.saving import restore
from crepe_kim.runtime.description import Description, too_new
from crepe_kim.runtime.folder import read_description
from crepe_kim.storage import StrPath
from crepe_kim.training.settings.declaration import declared

CLASSIFIERS = {"kim": "KimClassifier", "crepe": "CrepeClassifier", "ngrams": "NgramClassifier"}


def classifier_class(model: str) -> type[TextClassifier]:
    """Return the class of a `model`, by its name. Only one with a CNN imports TensorFlow."""
    require_choice("model", model, CLASSIFIERS)
    return getattr(import_module(f"{__package__}.{model}"), CLASSIFIERS[model])


def load(folder: StrPath) -> TextClassifier:
    """Open a saved model. No code from the folder is run.

    Args:
        folder: What `save`, `crepe-kim train` or a search wrote.

    Returns:
        A fitted classifier of the class that was saved, with any network of your own.
    """
    return classifier_of(read_description(folder))


def classifier_of(description: Description) -> TextClassifier:
    """Return the fitted classifier of a model's `description`."""
    if description.record.model not in CLASSIFIERS:
        raise too_new(description.origin)
    trained = restore(description)
    record = trained.record
    kind = classifier_class(record.model)
    settings = {name: value for name, value in record.settings.items() if name in declared(kind)}
    if record.network is None and len(settings) < len(record.settings):  # a subclass may add some
        raise too_new(description.origin)
    if record.network:  # only its name is kept, so that a new fit asks for it and imports nothing
        settings["network"] = f"<{record.network}>"
    classifier = kind(**kind.if_unrecorded | settings)
    classifier._hold(trained)
    return classifier

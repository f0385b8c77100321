"""Finding the right class for a name or a saved folder."""

from pathlib import Path

from crepe_kim.classifiers.base import TextClassifier
from crepe_kim.classifiers.crepe import CrepeClassifier
from crepe_kim.classifiers.kim import KimClassifier
from crepe_kim.formats.saving import read_model
from crepe_kim.runtime.manifest import too_new
from crepe_kim.storage import StrPath
from crepe_kim.training.declaration import declared

CLASSIFIERS: dict[str, type[TextClassifier]] = {"kim": KimClassifier, "crepe": CrepeClassifier}


def load(folder: StrPath) -> TextClassifier:
    """Open a saved model. No code from the folder is run.

    Args:
        folder: What `save`, `crepe-kim train` or a search wrote.

    Returns:
        A fitted `KimClassifier` or `CrepeClassifier`, with the network that was saved.
    """
    trained = read_model(Path(folder))
    record = trained.record
    kind = CLASSIFIERS[record.model]
    settings = {name: value for name, value in record.settings.items() if name in declared(kind)}
    if record.network is None and len(settings) < len(record.settings):  # a subclass may add some
        raise too_new(Path(folder))
    # Only the name of the builder is kept, so that a new fit asks for it and imports nothing.
    settings["network"] = record.network and f"<{record.network}>"
    classifier = kind(**settings)
    classifier._hold(trained)
    return classifier

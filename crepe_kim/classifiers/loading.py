"""Finding the right class for a name or a saved folder."""

from pathlib import Path

from crepe_kim.classifiers import saving
from crepe_kim.classifiers.base import TextClassifier
from crepe_kim.classifiers.crepe import CrepeClassifier
from crepe_kim.classifiers.kim import KimClassifier
from crepe_kim.errors import InputError
from crepe_kim.runtime.manifest import model_folder, read_manifest
from crepe_kim.storage import StrPath

CLASSIFIERS: dict[str, type[TextClassifier]] = {"kim": KimClassifier, "crepe": CrepeClassifier}


def load(folder: StrPath) -> TextClassifier:
    manifest = read_manifest(Path(folder))
    kind = CLASSIFIERS.get(manifest["model"])
    if kind is None or manifest["settings"].keys() - kind().get_params().keys():
        raise InputError(
            f"{folder} was saved by crepe_kim {manifest['crepe_kim']}, with a model or settings "
            "that this version lacks; upgrade crepe_kim."
        )
    classifier = kind(**manifest["settings"])
    saving.restore(classifier, model_folder(Path(folder)), manifest)
    return classifier

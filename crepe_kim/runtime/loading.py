"""Opening a saved folder without TensorFlow."""

import json
from pathlib import Path

from ..errors import InputError
from ..storage import StrPath
from .arrays import read_npz, read_placed
from .manifest import (
    ENCODER,
    MODEL,
    NGRAMS,
    model_folder,
    predictor_fields,
    read_manifest,
    refusing_nonsense,
)
from .model import Contents, NumpyModel


class NeedsTensorFlow(InputError):
    """The folder is whole, but holds a model that only `crepe_kim.load` can run."""


def load(folder: StrPath) -> NumpyModel:
    """Open a saved classifier, to predict with NumPy alone.

    Args:
        folder: What `train`, `tune` or `save` wrote.

    Returns:
        A model with `predict`, `predict_proba`, `score_texts`, `explain` and `classes_`.

    Raises:
        NeedsTensorFlow: If the network is your own, or the first release saved the folder.
        InputError: If the folder is missing or damaged.

    >>> from crepe_kim import KimClassifier
    >>> texts, labels = 8 * ["a fine film", "a dull film"], 8 * ["good", "bad"]
    >>> _ = KimClassifier(epochs=1, validation_fraction=0).fit(texts, labels).save("reviews")
    >>> load("reviews").predict(["so dull"]).tolist()
    ['bad']
    """
    return assemble(read_contents(Path(folder)), Path(folder))


def read_contents(folder: Path) -> Contents:
    manifest, files = read_manifest(folder), model_folder(folder)
    if not manifest.get("runtime"):
        if manifest["format_version"] < 2:
            raise _from_first_release(folder)
        cause = (
            "its own network" if manifest.get("network") else "an unusual precision or activation"
        )
        raise NeedsTensorFlow(
            f"{folder} has {cause}, which only TensorFlow runs, so the runtime and a wheel "
            "cannot; open it with crepe_kim.load, or export a SavedModel."
        )
    with refusing_nonsense(folder):
        ngrams = read_npz(files / NGRAMS) if NGRAMS in manifest["files"] else None
        if ngrams is not None and str(ngrams.get("word_hash")) != "letters":
            raise _from_first_release(folder)
        description = dict(manifest["runtime"])
        network = read_placed(files / MODEL, description.pop("arrays"))
        encoder = json.loads((files / ENCODER).read_bytes())
        return Contents(predictor_fields(files, manifest), description, encoder, network, ngrams)


def assemble(contents: Contents, folder: Path) -> NumpyModel:
    with refusing_nonsense(folder):
        model = NumpyModel.of(contents)
        model.predict([""])  # the pieces fit one another
        return model


def _from_first_release(folder: Path) -> NeedsTensorFlow:
    return NeedsTensorFlow(
        f"{folder} was trained by crepe_kim 0.1, whose models only TensorFlow runs; open it with "
        "crepe_kim.load, or train it again."
    )

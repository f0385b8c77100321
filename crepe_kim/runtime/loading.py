"""Opening a saved folder, or the model in a wheel, without TensorFlow."""

import json
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..errors import InputError
from ..storage import StrPath
from .arrays import Arrays, read_npz, read_placed
from .crepe import CrepeNetwork
from .kim import KimNetwork
from .manifest import (
    ENCODER,
    MANIFEST,
    MODEL,
    NGRAMS,
    model_folder,
    predictor_fields,
    read_manifest,
    refusing_nonsense,
)
from .ngrams import NgramPart
from .predictor import Part, Predictor
from .residual import ResidualNetwork

NETWORKS: dict[str, Callable[..., Part]] = {
    "kim": KimNetwork,
    "crepe": CrepeNetwork,
    "residual": ResidualNetwork,
}
PACKED_NETWORK = "network.npz"
# A wheel stores an array as it is, or as small whole numbers with scales, or as its differences.
CODES, SCALES, GAPS = ".codes", ".scales", ".gaps"


class Contents(NamedTuple):
    """A model as plain data: what a saved folder and a wheel each hold in their own way."""

    fields: dict[str, Any]  # those of a `Predictor`, except its parts
    description: dict[str, Any]  # of the network, apart from its arrays; empty if there is none
    encoder: dict[str, Any]
    network: Arrays
    ngrams: Arrays | None

    def predictor(self) -> Predictor:
        """Return the model that these contents describe."""
        classes, parts = len(self.fields["task"].classes), dict[str, Part]()
        if self.description:
            form = NETWORKS[self.description["network"]]
            parts["cnn"] = form(self.description, self.encoder, self.network, classes)
        if self.ngrams is not None:
            parts["ngrams"] = NgramPart(self.ngrams, classes)
        return Predictor(**self.fields, parts=parts)


class NeedsTensorFlow(InputError):
    """The folder is whole, but holds a model that only `crepe_kim.load` can run."""


def load(folder: StrPath) -> Predictor:
    """Open a saved classifier, to predict with NumPy alone.

    Args:
        folder: What `train`, `tune` or `save` wrote.

    Returns:
        A model with `predict`, `predict_proba`, `score_texts`, `explain` and `classes_`.

    Raises:
        NeedsTensorFlow: If the network is your own, or the first release saved the folder.
        InputError: If the folder is missing or damaged.

    >>> from crepe_kim import KimClassifier, read_labelled
    >>> data = read_labelled("data/example.csv")
    >>> KimClassifier(epochs=1, validation_fraction=0).fit(data.texts, data.labels).save("support")
    >>> load("support").predict(["I was charged twice"]).tolist()
    ['billing']
    """
    return assemble(read_contents(Path(folder)), Path(folder))


def read_contents(folder: Path) -> Contents:
    """Read a saved `folder`, or raise `NeedsTensorFlow` if NumPy cannot run its model."""
    manifest, files = read_manifest(folder), model_folder(folder)
    if manifest.get("runtime") is None:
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
        encoder, network = {}, {}
        if description := dict(manifest["runtime"]):
            network = read_placed(files / MODEL, description.pop("arrays"))
            encoder = json.loads((files / ENCODER).read_bytes())
        return Contents(predictor_fields(files, manifest), description, encoder, network, ngrams)


def assemble(contents: Contents, folder: Path) -> Predictor:
    """Return the model of the `contents`, or raise an error that names their `folder`."""
    with refusing_nonsense(folder):
        model = contents.predictor()
        model.predict([""])  # the pieces fit one another
        return model


def load_packed(folder: Path) -> Predictor:
    """Return the model that an installed wheel holds in `folder`."""

    def arrays(name: str) -> Arrays:
        with np.load(folder / name, allow_pickle=False) as stored:
            return unpack(stored)

    manifest, encoder = (json.loads((folder / name).read_bytes()) for name in (MANIFEST, ENCODER))
    fields, ngrams = predictor_fields(folder, manifest), None
    if (folder / NGRAMS).exists():
        ngrams = arrays(NGRAMS)
    return Contents(
        fields, manifest["runtime"], encoder, arrays(PACKED_NETWORK), ngrams
    ).predictor()


def unpack(stored: Mapping[str, np.ndarray]) -> Arrays:
    """Return the arrays that a wheel has `stored`, at their full size."""
    arrays = {}
    for name in stored:
        if name.endswith(CODES):
            base = name.removesuffix(CODES)
            arrays[base] = np.multiply(stored[name], stored[base + SCALES], dtype=np.float32)
        elif name.endswith(GAPS):
            arrays[name.removesuffix(GAPS)] = stored[name].cumsum()
        elif not name.endswith(SCALES):
            arrays[name] = stored[name]
    return arrays


def _from_first_release(folder: Path) -> NeedsTensorFlow:
    return NeedsTensorFlow(
        f"{folder} was trained by crepe_kim 0.1, whose models only TensorFlow runs; open it with "
        "crepe_kim.load, or train it again."
    )

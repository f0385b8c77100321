"""The form in which a wheel holds its model."""

import json
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from .arrays import Arrays
from .manifest import ENCODER, MANIFEST, predictor_fields
from .model import Contents, NumpyModel

NETWORK_ARRAYS = "network.npz"
NGRAM_ARRAYS = "ngrams.npz"
# An array is stored as it is, or as small whole numbers with their scales, or as its differences.
CODES, SCALES, GAPS = ".codes", ".scales", ".gaps"


def load_packed(folder: Path) -> NumpyModel:
    manifest = json.loads((folder / MANIFEST).read_bytes())
    contents = Contents(
        predictor_fields(folder, manifest),
        manifest["runtime"],
        json.loads((folder / ENCODER).read_bytes()),
        _read(folder / NETWORK_ARRAYS),
        _read(folder / NGRAM_ARRAYS) if (folder / NGRAM_ARRAYS).exists() else None,
    )
    return NumpyModel.of(contents)


def unpack(stored: Mapping[str, np.ndarray]) -> Arrays:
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


def _read(path: Path) -> Arrays:
    with np.load(path, allow_pickle=False) as stored:
        return unpack(stored)

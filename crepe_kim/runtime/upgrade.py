"""Folders of formats 1 to 3, as today's description. No other code knows of those formats."""

import hashlib
import io
import json
import math
import zipfile
from typing import Any

import numpy as np
from numpy.lib import format as npy

from . import former_steps
from .arrays import Arrays
from .description import (
    FINGERPRINTS,
    Description,
    Files,
    damaged,
    refusing_nonsense,
    too_new,
    unsealed,
)
from .kinds import KERAS_FILE
from .parts import PartDescription

MANIFEST = "classifier.json"
ENCODER = "encoder.json"
NGRAMS = "ngrams.npz"
SEEN = "seen.npz"
FORMER_FILES = {MANIFEST, KERAS_FILE, ENCODER, NGRAMS, SEEN}
FINGERPRINT_SPELLINGS = {1: "exact", 2: "composed", 3: "plain"}


def upgrade(files: Files, origin: str) -> Description:
    """Read the `files` of a folder of format 1, 2 or 3, or raise an error that names `origin`."""
    manifest = unsealed(files, MANIFEST, origin)
    for name, checksum in manifest["files"].items():
        if name not in files or checksum not in _checksums(name, files[name]):
            raise damaged(origin, name)
    if manifest.get("model") not in ("kim", "crepe", "ngrams"):
        raise too_new(origin)

    with refusing_nonsense(origin):
        parts = {}
        if manifest["model"] != "ngrams":
            parts["cnn"] = _cnn(manifest, files)
        if NGRAMS in manifest["files"]:
            parts["ngrams"] = _ngrams(_read_npz(files[NGRAMS]))
        if parts.keys() != manifest["part_weights"].keys():
            raise ValueError("its parts are not those that it weighs")

        arrays = {FINGERPRINTS: _read_npz(files[SEEN])["fingerprints"]}
        entries = []
        for number, (name, part) in enumerate(parts.items()):
            arrays |= {f"{name}/{key}": array for key, array in part.arrays.items()}
            entry = {"name": name, "kind": part.kind, "config": part.config, "files": part.files}
            entries.append(entry | {"weight": manifest["part_weights"][name], "reads": number})
        # Format 1 had only one label a text, no threshold and no offsets.
        decision = manifest.get("task", {"name": "one label"}) | {
            "classes": manifest["labels"],
            "dtype": manifest["label_dtype"],
            "offsets": manifest.get("offsets", 0.0),
        }
        document = {
            "decision": decision,
            "record": manifest,
            "validation": manifest["validation"],
            "fingerprints": FINGERPRINT_SPELLINGS[manifest["format_version"]],
            "text_steps": [part.steps for part in parts.values()],
            "parts": entries,
        }
        return Description.from_document(document, arrays, files, origin)


def _cnn(manifest: dict[str, Any], files: Files) -> PartDescription:
    architecture = manifest["architecture"]
    stock = architecture.get("layout", manifest["model"])
    encoder = json.loads(files[ENCODER])
    if stock == "kim":
        steps = former_steps.word_steps(encoder["tokenizer"])
    elif stock == "residual":
        steps = former_steps.byte_steps(encoder)
    else:
        steps = former_steps.character_steps(encoder)
    config = {"architecture": architecture, "encoder": encoder}

    # From format 2, the manifest said where in the Keras file a stock network's weights lay.
    if manifest.get("runtime") is None:
        config |= {"stock": stock, "builder": manifest.get("network")}
        return PartDescription("keras", steps, config, {}, {KERAS_FILE: files[KERAS_FILE]})
    layers = dict(manifest["runtime"])
    kind = layers.pop("network")
    arrays = _read_placed(files[KERAS_FILE], layers.pop("arrays"))
    return PartDescription(kind, steps, layers | config, arrays)


def _ngrams(arrays: Arrays) -> PartDescription:
    steps = former_steps.word_steps(json.loads(str(arrays.pop("tokenizer"))))
    has_todays_keys = str(arrays.pop("word_hash", "")) == "letters"
    return PartDescription("ngrams" if has_todays_keys else "farmhash_ngrams", steps, {}, arrays)


def _checksums(name: str, contents: bytes) -> list[str]:
    """List the checksums that a file may have had. Git and Windows may change JSON's line ends."""
    forms = [contents]
    if name.endswith(".json"):
        lines = contents.replace(b"\r\n", b"\n").split(b"\n")
        forms = [b"\n".join(lines), b"\r\n".join(lines)]
    return [hashlib.sha256(form).hexdigest() for form in forms]


def _read_npz(file: bytes) -> Arrays:
    """Read an archive's arrays in no more memory than its size, whatever its headers say."""
    if not zipfile.is_zipfile(io.BytesIO(file)):
        raise ValueError("its arrays are in no archive")
    arrays = {}
    room = len(file)
    with zipfile.ZipFile(io.BytesIO(file)) as archive:
        for name in archive.namelist():
            with archive.open(name) as member:
                npy.read_magic(member)
                shape, _, dtype = npy.read_array_header_1_0(member)
                room -= abs(math.prod(shape)) * max(dtype.itemsize, 1)
                if room < 0:
                    raise ValueError(f"{name} is larger than its file")
                member.seek(0)
                arrays[name.removesuffix(".npy")] = npy.read_array(member, allow_pickle=False)
    return arrays


def _read_placed(file: bytes, places: dict[str, Any]) -> Arrays:
    """Read arrays of float32 that lie in a `file`, each at an `offset` and with a `shape`."""
    arrays = {}
    room = len(file)
    for name, place in places.items():
        count = math.prod(map(int, place["shape"]))
        room -= 4 * count
        if room < 0 or count < 1:
            raise ValueError(f"{name} does not fit in its file")
        flat = np.frombuffer(file, "<f4", count, place["offset"])
        arrays[name] = flat.reshape(place["shape"]).copy()  # which aligns it
    return arrays

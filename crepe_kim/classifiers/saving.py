"""A fitted classifier to a folder, and back."""

import json
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from crepe_kim import __version__
from crepe_kim.formats import folders
from crepe_kim.reports.assessment import Assessment
from crepe_kim.runtime.manifest import (
    ENCODER,
    MANIFEST,
    MODEL,
    NGRAMS,
    SEEN,
    entries,
    read_manifest,
    write_manifest,
)
from crepe_kim.storage import atomic_folder, locked
from crepe_kim.training.ngram_part import LinearPart

if TYPE_CHECKING:
    from crepe_kim.classifiers.base import TextClassifier

# Fitted attributes that JSON holds as they are; each key is the name without its underscore.
PLAIN_STATE = (
    "settings",
    "architecture",
    "seed",
    "columns",
    "vectors",
    "history",
    "best_epoch",
    "part_weights",
    "run",
)


def save(classifier: "TextClassifier", folder: Path, *, overwrite: bool) -> None:
    with locked(folder):
        is_own_run = getattr(classifier, "run_dir_", None) == folder.resolve()
        replace = overwrite or (is_own_run and MANIFEST not in entries(folder))
        with atomic_folder(folder, overwrite=replace, is_ours=folders.is_ours) as draft:
            write(classifier, draft)


def write(classifier: "TextClassifier", folder: Path) -> None:
    classifier.model_.save(folder / MODEL)
    encoder = json.dumps(classifier.encoder_.get_config(), indent=1)
    (folder / ENCODER).write_bytes(encoder.encode())
    np.savez(folder / SEEN, fingerprints=classifier.seen_)
    if classifier.linear_ is not None:
        classifier.linear_.save(folder / NGRAMS)
    manifest = {
        "crepe_kim": __version__,
        "model": classifier.kind,
        "labels": classifier.classes_.tolist(),
        "label_dtype": classifier.classes_.dtype.str,
        **{name: getattr(classifier, f"{name}_") for name in PLAIN_STATE},
        "validation": classifier.validation_ and classifier.validation_.to_dict(),
    }
    write_manifest(folder, manifest)


def restore(classifier: "TextClassifier", folder: Path, manifest: dict[str, Any]) -> None:
    for name in PLAIN_STATE:
        setattr(classifier, f"{name}_", manifest[name])
    classifier.classes_ = np.array(manifest["labels"], manifest["label_dtype"])
    classifier.validation_ = manifest["validation"] and Assessment.from_dict(manifest["validation"])
    encoder = json.loads((folder / ENCODER).read_bytes())
    classifier.encoder_ = classifier.encoder_class.from_config(encoder)
    # Only numbers are read from model.keras. Its layer list could name any code, so it is not used.
    classifier.model_ = classifier.build_network(manifest["architecture"])
    classifier.model_.load_weights(folder / MODEL)
    with np.load(folder / SEEN, allow_pickle=False) as saved:
        classifier.seen_ = saved["fingerprints"]
    has_ngrams = NGRAMS in manifest["files"]
    classifier.linear_ = LinearPart.load(folder / NGRAMS) if has_ngrams else None
    classifier._scorer = None


def to_bytes(classifier: "TextClassifier") -> dict[str, bytes]:
    with tempfile.TemporaryDirectory() as folder:
        write(classifier, Path(folder))
        return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


def restore_from_bytes(classifier: "TextClassifier", files: dict[str, bytes]) -> None:
    with tempfile.TemporaryDirectory() as folder:
        for name, contents in files.items():
            Path(folder, name).write_bytes(contents)
        restore(classifier, Path(folder), read_manifest(Path(folder)))

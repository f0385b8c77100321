"""A model and the runtime as a package that pip installs. TensorFlow is not needed."""

import hashlib
import io
import json
import math
import re
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

import numpy as np

from crepe_kim.errors import InputError
from crepe_kim.formats import packaging
from crepe_kim.formats.packaging import Files
from crepe_kim.formats.shrinking import PROBES, agreement, made_up_texts, shrink_to
from crepe_kim.runtime.arrays import Arrays
from crepe_kim.runtime.loading import PACKED_NETWORK, Contents, assemble, read_contents, unpack
from crepe_kim.runtime.manifest import ENCODER, MANIFEST, NGRAMS, SEEN
from crepe_kim.runtime.predictor import Predictor
from crepe_kim.runtime.tasks import SeveralLabels
from crepe_kim.storage import StrPath, atomic_file

LONGEST_VERSION = "9999.12.31.235959.99999.4294967295"  # a package is measured with this one


@dataclass(frozen=True)
class Wheel:
    path: Path
    size: int  # in bytes, unpacked; the file is a little smaller
    whole: Predictor
    shipped: Predictor  # the same object, unless it was shrunk
    kept: dict[str, tuple[int, int]]  # if it was shrunk, how many of how many words and weights
    agreement: float | None  # of the two, on made-up texts, if the model has words to make them of

    @property
    def changes(self) -> str:
        """A sentence on what shrinking did."""
        kept = [
            f"all {total:,} {what}" if count == total else f"{count:,} of {total:,} {what}"
            for what, (count, total) in self.kept.items()
        ]
        keeps = f", and it keeps {' and '.join(kept)}" if kept else ""
        return f"The wheel's weights are rounded{keeps}."

    @property
    def agreement_note(self) -> str:
        """A sentence on how often a shrunken model answers as the full one does."""
        if self.agreement is None:
            return "Its agreement with the full model is not measured."
        return f"Agreement with the full model: {self.agreement:.1%} of {PROBES:,} made-up texts."

    @property
    def threshold_note(self) -> str | None:
        """A sentence on what is unknown of a shrunken model's thresholds, if it has any."""
        task = self.whole.task
        if self.shipped is self.whole or not (
            task.min_confidence or task.targeted or isinstance(task, SeveralLabels)
        ):
            return None
        return (
            "What was measured or promised for the full model's threshold does not carry over; "
            "export --test FILE shows what it gives in the wheel."
        )


def export_wheel(
    model_folder: StrPath,
    out: StrPath,
    *,
    name: str | None,
    max_size: float | None = None,
    min_confidence: float | None = None,
    overwrite: bool = False,
) -> Wheel:
    """Write a wheel that depends on NumPy and `regex` alone.

    Args:
        model_folder: A saved classifier.
        out: The folder to put the wheel in. Other files there are left alone.
        name: The package's name, for pip and for `import`.
        max_size: The most megabytes that the package may take. The model is shrunk to fit.
        min_confidence: A threshold to build in, in place of the model's own.
        overwrite: Whether to replace a wheel of the very same version. Others are always kept.

    Returns:
        The wheel's path and size, and what shrinking changed.
    """
    name = packaging.check_name(name)
    if max_size is not None and not 0 < max_size < math.inf:
        raise InputError(f"--max-size cannot be {max_size:g}; give megabytes, such as 5.")
    if Path(out).is_file() or Path(out).suffix == ".whl":
        raise InputError(
            f"{out} is a file's name; name a folder, since pip dictates the name of a wheel."
        )
    contents = read_contents(Path(model_folder))
    whole = shipped = assemble(contents, Path(model_folder)).with_min_confidence(min_confidence)
    contents.fields.update(task=whole.task, record=whole.record)

    def size_of(model: Files) -> int:
        return _size(packaging.package_files(name, LONGEST_VERSION, model))

    model, kept = _model_files(contents, compressed=False), {}
    agreed: float | None = 1.0
    if max_size is not None and size_of(model) > max_size * 1e6:
        stored = shrink_to(contents, max_size * 1e6, lambda tried: size_of(_model_files(tried)))
        ngrams = stored.ngrams and unpack(stored.ngrams)
        small = stored._replace(network=unpack(stored.network), ngrams=ngrams)
        model, shipped = _model_files(stored), small.predictor()
        before = _counts(contents)
        kept = {what: (count, before[what]) for what, count in _counts(small).items()}
        probes = contents.encoder and made_up_texts(whole, contents.encoder)
        agreed = agreement(whole, shipped, probes) if probes else None

    version = _version(name, model, whole.record.finished, Path(out))
    files = packaging.package_files(name, version, model)
    path = Path(out) / f"{packaging.distribution(name)}-{version}-{packaging.TAG}.whl"
    with atomic_file(path, overwrite=overwrite) as draft:
        packaging.write_zip(draft, files)
    return Wheel(path, _size(files), whole, shipped, kept, agreed)


def _version(name: str, model: Files, finished: str | None, out: Path) -> str:
    """Join the time of training, the export's number among those in `out`, and a checksum.

    So wheels that differ never share a version, and pip takes the later one for an upgrade.
    """
    at = datetime.fromisoformat(finished) if finished else datetime.min
    trained = f"{at.year}.{at.month}.{at.day}.{int(f'{at:%H%M%S}')}"
    *_, record = packaging.package_files(name, trained, model).values()  # every file's checksum
    checksum = int.from_bytes(hashlib.sha256(record).digest()[:4])
    pattern = re.escape(f"{packaging.distribution(name)}-{trained}.") + r"(\d+)\.(\d+)-"
    matches = filter(None, (re.match(pattern, path.name) for path in out.glob("*.whl")))
    number, latest = max(((int(match[1]), int(match[2])) for match in matches), default=(0, None))
    return f"{trained}.{number + (latest != checksum)}.{checksum}"


def _model_files(contents: Contents, *, compressed: bool = True) -> Files:
    """Return a model's files without file names, settings or fingerprints of texts."""
    task, blend, record = (contents.fields[name] for name in ("task", "blend", "record"))
    manifest = {
        "labels": task.classes.tolist(),
        "label_dtype": task.classes.dtype.str,
        "task": task.to_dict(),
        "part_weights": blend.weights,
        "offsets": blend.offsets,
        "runtime": contents.description,
        "settings": {},
        **{name: getattr(record, name) for name in ("model", "architecture", "seed", "finished")},
    }
    files = {
        MANIFEST: json.dumps(manifest, indent=1).encode(),
        ENCODER: json.dumps(contents.encoder, separators=(",", ":")).encode(),
        SEEN: _npz({"fingerprints": np.zeros(0, np.uint64)}, compressed=False),
        PACKED_NETWORK: _npz(contents.network, compressed=compressed),
    }
    if contents.ngrams is not None:
        files[NGRAMS] = _npz(contents.ngrams, compressed=compressed)
    return files


def _npz(arrays: Arrays, *, compressed: bool) -> bytes:
    file = io.BytesIO()
    (np.savez_compressed if compressed else np.savez)(file, **arrays)  # type: ignore[arg-type]
    return file.getvalue()


def _size(files: Files) -> int:
    return sum(map(len, files.values()))


def _counts(contents: Contents) -> dict[str, int]:
    counts = {}
    if "vocabulary" in contents.encoder:
        counts["words"] = len(contents.encoder["vocabulary"])
    if contents.ngrams is not None:
        counts["n-gram weights"] = int(np.count_nonzero(contents.ngrams["kernel"]))
    return counts

"""A model as it is handed on in a package: with nothing private, and within any limit of size."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from crepe_kim import __version__
from crepe_kim.errors import InputError
from crepe_kim.formats.shrinking import PROBES, agreement, count_contents, made_up_texts, shrink_to
from crepe_kim.runtime.description import Description, Files
from crepe_kim.runtime.fingerprints import Fingerprints
from crepe_kim.runtime.predictor import Predictor, Record


@dataclass(frozen=True)
class Shipment:
    """A model's files for a package, and what shrinking changed.

    Attributes:
        files: model.json and weights.safetensors.
        whole: The model as it was given.
        shipped: The model in the `files`. It is the same object, unless it was shrunk.
        kept: If it was shrunk, how many of how many words and weights it has.
        agreement: Of the two, on made-up texts, if the model has words to make them of.
    """

    files: Files
    whole: Predictor
    shipped: Predictor
    kept: dict[str, tuple[int, int]]
    agreement: float | None

    @property
    def is_shrunk(self) -> bool:
        """Whether the files hold less than the whole model."""
        return self.shipped is not self.whole

    @property
    def changes(self) -> str:
        """A sentence on what shrinking did."""
        kept = [
            f"all {total:,} {what}" if count == total else f"{count:,} of {total:,} {what}"
            for what, (count, total) in self.kept.items()
        ]
        keeps = f", and it keeps {' and '.join(kept)}" if kept else ""
        return f"The package's weights are rounded{keeps}."

    @property
    def agreement_note(self) -> str:
        """A sentence on how often a shrunken model answers as the full one does."""
        if self.agreement is None:
            return "Its agreement with the full model is not measured."
        return f"Agreement with the full model: {self.agreement:.1%} of {PROBES:,} made-up texts."

    @property
    def threshold_note(self) -> str | None:
        """A sentence on what is unknown of a shrunken model's thresholds, if it has any."""
        if not (self.is_shrunk and self.whole.task.has_thresholds):
            return None
        return (
            "What was measured or promised for the full model's threshold does not carry over; "
            "export --test FILE shows what it gives in the package."
        )


class Package(NamedTuple):
    """A package that has been written: its file, its bytes when unpacked, and its model."""

    path: Path
    size: int
    model: Shipment


def unpacked_size(files: Files) -> int:
    """Return the bytes that some `files` take together."""
    return sum(map(len, files.values()))


def without_private(model: Description) -> Description:
    """Return a `model` without its files' names, its settings, its scores and its fingerprints."""
    record = model.record
    public = Record(
        model=record.model,
        settings={},
        seed=record.seed,
        architecture=record.architecture,
        finished=record.finished,
    )
    return replace(model, record=public, validation=None, fingerprints=Fingerprints())


def ship(model: Description, max_size: float | None, size_of: Callable[[Files], int]) -> Shipment:
    """Ready a model for a package.

    Args:
        model: One that NumPy can run.
        max_size: The most megabytes that the package may take. The model is shrunk to fit.
        size_of: Gives the bytes of the whole package, with some files as its model.

    Returns:
        The model's files.
    """
    if max_size is not None and not 0 < max_size < math.inf:
        raise InputError(f"--max-size cannot be {max_size:g}; give megabytes, such as 5.")
    whole = model.predictor()
    public = without_private(model)
    files = public.to_files(__version__, compact=True)
    if max_size is None or size_of(files) <= max_size * 1e6:
        return Shipment(files, whole, whole, kept={}, agreement=1.0)

    def compressed(candidate: Description) -> Files:
        return candidate.to_files(__version__, compact=True, compress=True)

    small = shrink_to(public, max_size * 1e6, lambda candidate: size_of(compressed(candidate)))
    shipped = replace(small, fingerprints=model.fingerprints).predictor()  # for its test scores
    before = count_contents(model)
    kept = {what: (count, before[what]) for what, count in count_contents(small).items()}
    probes = made_up_texts(whole)
    agreed = agreement(whole, shipped, probes) if probes else None
    return Shipment(compressed(small), whole, shipped, kept, agreed)

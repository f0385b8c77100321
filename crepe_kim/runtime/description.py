"""A model as one plain description, which is the files model.json and weights.safetensors.

docs/format.md describes both for other readers.
"""

import hashlib
import json
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass, fields, replace
from typing import Any, Self

import numpy as np
import regex

from ..errors import InputError
from .arrays import expand, read_arrays, write_arrays
from .fingerprints import Fingerprints
from .kinds import KINDS
from .parts import Part, PartDescription
from .predictor import Blend, Predictor, Record
from .steps import STEP_KINDS
from .tasks import TASKS, Task

FORMAT_VERSION = 4
DESCRIPTION = "model.json"
WEIGHTS = "weights.safetensors"
FINGERPRINTS = "fingerprints"  # the one array that belongs to no part
LARGEST_LABELS = 2**28  # bytes

Files = dict[str, bytes]  # contents, by name


class NeedsTensorFlow(InputError):
    """The model is whole, but only `crepe_kim.load` can run it."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Description:
    """A trained model as plain data. Every loader and every export starts from this.

    Attributes:
        parts: By name, in order.
        blend: What each part counts for.
        task: How the blended scores become answers.
        record: Where the model came from.
        fingerprints: Of the texts that it was fitted or validated on.
        validation: Its scores on the validation rows, as JSON holds them.
        origin: What to call it in a message.
    """

    parts: dict[str, PartDescription]
    blend: Blend
    task: Task
    record: Record
    fingerprints: Fingerprints
    validation: dict[str, Any] | None = None
    origin: str = "This model"

    @classmethod
    def of(cls, model: Predictor, validation: dict[str, Any] | None = None) -> Self:
        """Describe a `model`, with any `validation` scores."""
        return cls(
            parts={name: part.describe() for name, part in model.parts.items()},
            blend=model.blend,
            task=model.task,
            record=model.record,
            fingerprints=model.fingerprints,
            validation=validation,
        )

    def predictor(self) -> Predictor:
        """Return the model in NumPy, or raise `NeedsTensorFlow`."""
        model = Predictor(
            task=self.task,
            parts=self.make_parts(self.numpy_form),
            blend=self.blend,
            record=self.record,
            fingerprints=self.fingerprints,
        )
        with refusing_nonsense(self.origin):
            model.predict([""])  # the pieces fit one another
        return model

    def make_parts(self, make: Callable[[PartDescription], Part]) -> dict[str, Part]:
        """Return what `make` makes of each part, or raise an `InputError` if one is senseless."""
        with refusing_nonsense(self.origin):
            return {name: make(part) for name, part in self.parts.items()}

    def numpy_form(self, part: PartDescription) -> Part:
        """Return one `part` of the model in NumPy, or raise `NeedsTensorFlow`."""
        kind = KINDS[part.kind]
        is_mixed = part.config.get("precision", "float32") != "float32"
        if kind.numpy_form is None or is_mixed:
            cause = "mixed precision" if is_mixed else kind.title
            raise NeedsTensorFlow(
                f"{self.origin} has {cause}, which only TensorFlow runs, so the runtime and a "
                "package cannot; open it with crepe_kim.load, or export a SavedModel or ONNX."
            )
        return kind.numpy_form(replace(part, arrays=expand(part.arrays)), len(self.task.classes))

    def to_files(self, version: str, *, compact: bool = False, compress: bool = False) -> Files:
        """Write the description out.

        Args:
            version: That of crepe_kim.
            compact: Whether the JSON leaves out its line breaks.
            compress: Whether the weights are compressed.

        Returns:
            The two files, and any that the parts have.
        """
        arrays = {FINGERPRINTS: self.fingerprints.hashes}
        files: Files = {}
        text_steps = []  # a list for each way of reading, which parts may share
        parts = []
        for name, part in self.parts.items():
            arrays |= {f"{name}/{key}": array for key, array in part.arrays.items()}
            files |= part.files
            if part.steps not in text_steps:
                text_steps.append(part.steps)
            parts.append(
                {
                    "name": name,
                    "kind": part.kind,
                    "weight": self.blend.weights[name],
                    "reads": text_steps.index(part.steps),
                    "files": list(part.files),
                    "config": part.config,
                }
            )
        files[WEIGHTS] = write_arrays(arrays, compress=compress)

        classes = {"classes": self.task.classes.tolist(), "dtype": self.task.classes.dtype.str}
        document = {
            "format_version": FORMAT_VERSION,
            "crepe_kim": version,
            "decision": classes | self.task.to_dict() | {"offsets": self.blend.offsets},
            "record": asdict(self.record),
            "validation": self.validation,
            "fingerprints": self.fingerprints.spelling,
            "text_steps": text_steps,
            "parts": parts,
        }
        return files | {DESCRIPTION: sealed(document, files, compact=compact)}

    @classmethod
    def from_files(cls, files: Files, origin: str) -> Self:
        """Read what `to_files` gave, or raise an `InputError` that names their `origin`."""
        document = unsealed(files, DESCRIPTION, origin)
        for name, checksum in document["files"].items():
            if name not in files or hashlib.sha256(files[name]).hexdigest() != checksum:
                raise damaged(origin, name)
        with refusing_nonsense(origin):
            return cls.from_document(document, read_arrays(files[WEIGHTS]), files, origin)

    @classmethod
    def from_document(
        cls, document: dict[str, Any], arrays: Mapping[str, np.ndarray], files: Files, origin: str
    ) -> Self:
        """Read the `document` of model.json, beside its `arrays` and its parts' `files`."""
        decision = dict(document["decision"])
        steps = [step for steps in document["text_steps"] for step in steps]
        if (
            decision["name"] not in TASKS
            or any(entry["kind"] not in KINDS for entry in document["parts"])
            or any(step["step"] not in STEP_KINDS for step in steps)
        ):
            raise too_new(origin)

        parts = {}
        weights = {}
        for entry in document["parts"]:
            prefix = f"{entry['name']}/"
            own = {
                key.removeprefix(prefix): arrays[key] for key in arrays if key.startswith(prefix)
            }
            parts[entry["name"]] = PartDescription(
                entry["kind"],
                document["text_steps"][entry["reads"]],
                entry["config"],
                own,
                {name: files[name] for name in entry["files"]},
            )
            weights[entry["name"]] = entry["weight"]
        blend = Blend(weights, decision.pop("offsets"))
        task = _read_task(decision)
        _check_numbers(task, blend)

        recorded = {entry.name for entry in fields(Record)} & document["record"].keys()
        return cls(
            parts=parts,
            blend=blend,
            task=task,
            record=Record(**{name: document["record"][name] for name in recorded}),
            fingerprints=Fingerprints(arrays[FINGERPRINTS], document["fingerprints"]),
            validation=document["validation"],
            origin=origin,
        )


def _read_task(decision: dict[str, Any]) -> Task:
    labels = decision.pop("classes")
    dtype = np.dtype(decision.pop("dtype"))
    is_too_large = dtype.itemsize * len(labels) > LARGEST_LABELS
    if dtype.kind not in "biufUO" or is_too_large or np.ndim(labels) != 1:
        raise ValueError("its labels have an impossible type")
    kind = TASKS[decision.pop("name")]
    return kind(np.array(labels, dtype), **decision)


def _check_numbers(task: Task, blend: Blend) -> None:
    if not blend.weights:
        raise ValueError("it has no part")
    for numbers in (*blend.weights.values(), blend.offsets, task.thresholds):
        if not np.isfinite(np.broadcast_to(numbers, len(task.classes))).all():
            raise ValueError("a weight is not a number")
    if not set(task.targeted) <= set(range(len(task.classes))):
        raise ValueError("a threshold is for no class")


def sealed(document: dict[str, Any], files: Files, *, compact: bool = False) -> bytes:
    """Return a `document` as JSON, with a checksum of each of the `files`, and one of itself."""
    checksums = {name: hashlib.sha256(files[name]).hexdigest() for name in sorted(files)}
    document = json.loads(json.dumps(document | {"files": checksums}))  # as it will be read
    document["checksum"] = _checksum(document)
    text = (
        json.dumps(document, separators=(",", ":")) if compact else json.dumps(document, indent=1)
    )
    return f"{text}\n".encode()


def unsealed(files: Files, name: str, origin: str) -> dict[str, Any]:
    """Return the document of this `name` among the `files`, unless it is edited or too new."""
    try:
        document = json.loads(files[name])
        is_newer = document["format_version"] > FORMAT_VERSION
    except (ValueError, KeyError, TypeError, RecursionError):
        raise damaged(origin, name) from None
    if is_newer:
        raise InputError(
            f"{origin} has format version {document['format_version']}, and this crepe_kim reads "
            f"up to {FORMAT_VERSION}; upgrade crepe_kim."
        )
    is_unedited = document.pop("checksum", None) == _checksum(document)
    if not is_unedited or not isinstance(document.get("files"), dict):
        raise damaged(origin, name)
    return document


def _checksum(document: dict[str, Any]) -> str:
    """Hash what a `document` says, and not its bytes, whose line ends Git or Windows may change."""
    return hashlib.sha256(json.dumps(document, sort_keys=True).encode()).hexdigest()


def damaged(origin: str, name: str) -> InputError:
    """Return the error for the file of this `name` in the model at `origin`."""
    return InputError(
        f"{name} in {origin} is missing, cut short or edited; restore it, or train again."
    )


def too_new(origin: str) -> InputError:
    """Return the error for a model at `origin` that names something unknown."""
    return InputError(
        f"{origin} has a model or settings that this version lacks; upgrade crepe_kim."
    )


@contextmanager
def refusing_nonsense(origin: str) -> Iterator[None]:
    """Turn the errors of reading a whole but senseless model into an `InputError`."""
    try:
        yield
    except InputError:
        raise
    except (
        ValueError,
        TypeError,
        LookupError,
        AttributeError,
        ArithmeticError,
        MemoryError,
        EOFError,
        regex.error,
        zlib.error,
    ) as error:
        cause = str(error).partition("\n")[0][:200].rstrip(".")
        raise InputError(
            f"{origin} does not hold a model that makes sense ({cause}); "
            "restore it, or train again."
        ) from error

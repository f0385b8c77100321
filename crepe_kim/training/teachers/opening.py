"""From what a user names as the teacher to a `Teacher`, once a process."""

import functools
import os
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from crepe_kim.datasets.downloads import cache_folder
from crepe_kim.errors import InputError, require_extra
from crepe_kim.storage import StrPath, sha256
from crepe_kim.training.teachers.cache import EmbeddingCache
from crepe_kim.training.teachers.encoders import (
    Encodes,
    ObjectEncoder,
    OnnxEncoder,
    sentence_transformer,
)
from crepe_kim.training.teachers.model_files import EXAMPLE, ModelFiles
from crepe_kim.training.teachers.teacher import Teacher

TeacherSource = StrPath | Encodes | Teacher

VERSION = 2  # raise it when the cache's layout changes, or the same files give other embeddings
OBJECTS_KEPT = 4

_of_object: dict[tuple[int, str], Teacher] = {}  # by the object's id and its fingerprint


@dataclass(frozen=True, eq=False)
class _TeacherOfFiles(Teacher):
    """A teacher that is pickled as the name or path that opens it again."""

    _source: str = field(repr=False)

    def __reduce__(self) -> tuple[Callable[[str], Teacher], tuple[str]]:
        return open_teacher, (self._source,)  # a worker opens the same files, once


def open_teacher(source: TeacherSource) -> Teacher:
    """Open a sentence encoder. Asking again gives the same `Teacher`, so folds share it.

    Args:
        source: A Hugging Face name, which may end in `@revision`; a model's folder, or the ONNX
            file in it; or any object whose `encode(texts)` gives a row of numbers for each text.
            A name or a path needs the `teacher` extra and, if the model has no ONNX file,
            sentence-transformers.

    Returns:
        The teacher, which can be pickled for a worker.

    >>> class Vowels:
    ...     def encode(self, texts):
    ...         return [[text.count("a"), text.count("o")] for text in texts]
    >>> open_teacher(Vowels()).embed(["banana", "coco"]).tolist()
    [[1.0, 0.0], [0.0, 1.0]]
    """
    if isinstance(source, Teacher):
        return source
    if not isinstance(source, str | os.PathLike):
        return _from_object(source)
    if isinstance(source, str) and source.startswith("<"):
        raise InputError(f"A saved model does not hold its teacher; set teacher to {source}.")
    require_extra("teacher", "A teacher", "onnxruntime", "tokenizers", "huggingface_hub")
    named = os.fspath(source)
    path = os.path.expanduser(named)  # noqa: PTH111 (pathlib raises on an impossible name)
    if os.path.exists(path):  # noqa: PTH110
        return _from_path(Path(os.path.abspath(path)), named)  # noqa: PTH100 (links keep names)
    if not isinstance(source, str) or named.startswith((".", "/", "~")):
        raise InputError(
            f"There is no folder {named}; give the teacher's folder, "
            f"or a Hugging Face name such as {EXAMPLE}."
        )
    return _from_hub(named)


def recorded_name(source: TeacherSource | None) -> str | None:
    """Return the name that a saved model records: Hugging Face's, or else one within <>."""
    if isinstance(source, _TeacherOfFiles) and source._source.startswith(f"{source.name}@"):
        return source.name
    is_path = isinstance(source, str) and os.path.exists(os.path.expanduser(source))  # noqa: PTH110, PTH111
    if source is None or (isinstance(source, str) and not is_path):
        return source
    return f"<{open_teacher(source).name}>"


def _from_object(source: Encodes) -> Teacher:
    if isinstance(source, type) or not callable(getattr(source, "encode", None)):
        raise InputError(
            f"teacher cannot be {source!r:.60}; give a Hugging Face name such as {EXAMPLE}, "
            "a model's folder, or an object with encode(texts)."
        )
    encoder = ObjectEncoder(source)
    key = id(source), encoder.fingerprint
    if key not in _of_object:
        if len(_of_object) == OBJECTS_KEPT:  # each may hold gigabytes
            del _of_object[next(iter(_of_object))]
        identity = {"class": encoder.name, "fingerprint": encoder.fingerprint}
        _of_object[key] = Teacher(encoder.name, None, identity, encoder, EmbeddingCache())
    return _of_object[key]


def _from_path(path: Path, named: str) -> Teacher:
    files = ModelFiles.find(path, named)
    changed = tuple((file.stat().st_size, file.stat().st_mtime_ns) for file in files.present())
    return _from_files(files, files.folder.name, None, str(path), changed)


@functools.cache
def _from_hub(named: str) -> Teacher:
    from crepe_kim.training.teachers.hub import fetch  # it needs the extra

    name, _, revision = named.partition("@")
    files = fetch(name, revision or None)
    commit = files.folder.name
    return _from_files(files, name, commit, f"{name}@{commit}", ())


@functools.cache
def _from_files(
    files: ModelFiles, name: str, commit: str | None, source: str, changed: object
) -> Teacher:
    """Open the `files`. `changed` only keys the cache, so that edited files are opened anew."""
    try:
        encoder = OnnxEncoder(files, name) if files.graph else sentence_transformer(files, name)
    except InputError:
        raise
    except Exception as error:  # none of the libraries has a class for its errors
        cause = " ".join(str(error).split())
        raise InputError(
            f"The teacher {name} does not run as a sentence encoder ({cause:.300}); "
            f"fetch it again if it is damaged, or name another, such as {EXAMPLE}."
        ) from error
    digest = files.digest()
    kept = cache_folder() / "teachers" / f"{digest}.{VERSION}.sqlite"
    revision = commit or (sha256(files.folder / files.graph) if files.graph else digest)
    return _TeacherOfFiles(name, revision, {"files": digest}, encoder, EmbeddingCache(kept), source)

"""The check, before every verb, that nothing it writes would land on its input or in a model."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from crepe_kim.errors import InputError
from crepe_kim.formats.folders import check_outside_models

OUTPUTS = ("out", "report", "predictions")  # any other parameter that is a Path is read
# Strings that may be paths. Where most values are plain words, only a file counts.
PATHS = ("file", "vectors", "teacher", "network")
MAYBE_FILES = ("datasets", "assignments", "vary")
ADDING_VERBS = ("cv", "sweep", "replicate")  # their folder keeps what it holds
ADDING_FORMATS = ("wheel", "npm")  # and so does a package's
SAVING_VERBS = ("train", "tune")  # they check what their own folder holds


def check_outputs(verb: str, given: Mapping[str, Any]) -> None:
    """Refuse an output that is an input, lies in one, or would replace the folder around one.

    An output in the folder of a model, or of a fit, is refused too.

    Args:
        verb: The command's name.
        given: Its arguments and options, by the names of their parameters.
    """
    outputs = {name: given[name] for name in OUTPUTS if given.get(name) is not None}
    only_adds = verb in ADDING_VERBS or given.get("format") in ADDING_FORMATS
    for output in outputs.values():
        for source in _inputs(given):
            if _lies_in(output, source):
                place = "is also" if _lies_in(source, output) else "lies in"
                raise InputError(
                    f"The output {output} {place} the input {source}; write it somewhere else."
                )
            if not only_adds and _lies_in(source, output):
                raise InputError(
                    f"The output {output} holds the input {source}; choose a new or empty folder."
                )
    if {"report", "out"} <= outputs.keys() and _lies_in(outputs["report"], outputs["out"]):
        raise InputError(
            f"--report quotes texts, so it cannot be in the model's folder {outputs['out']}; "
            "name a file outside it."
        )
    for name, output in outputs.items():
        check_outside_models(output, is_own_folder=name == "out" and verb in SAVING_VERBS)


def _inputs(given: Mapping[str, Any]) -> Iterator[Path]:
    """Yield each file or folder that a verb which is `given` these parameters may read."""
    for name, values in given.items():
        if name in OUTPUTS:
            continue
        if not isinstance(values, list | tuple):
            values = [values]
        for value in values:
            if value is not None:
                yield from _paths_named(name, value)


def _paths_named(name: str, value: Any) -> list[Path]:
    """Return the existing paths that one `value` of the parameter `name` may stand for."""
    if isinstance(value, Path) or name in PATHS:
        paths = [str(value)]
        exists = os.path.exists
    elif name in MAYBE_FILES:
        paths = [value, value.partition("=")[2]]  # it may be NAME=FILE
        exists = os.path.isfile
    else:
        return []
    paths += [path.rpartition(":")[0] for path in paths if ".py:" in path]  # a builder
    paths = ["/dev/stdin" if path == "-" else path for path in paths]
    return [Path(path) for path in map(os.path.expanduser, paths) if exists(path)]


def _lies_in(path: Path, other: Path) -> bool:
    """Tell whether `path` is `other` or below it, through any link or spelling of either."""
    path = Path(os.path.realpath(path))
    other = Path(os.path.realpath(other))
    if not other.exists():
        return path.is_relative_to(other)
    return any(place.exists() and place.samefile(other) for place in (path, *path.parents))

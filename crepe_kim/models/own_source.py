"""The user's code that a network rests on, so that an edit anywhere in it can be noticed."""

import inspect
import site
import sysconfig
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from types import CodeType
from typing import Any

INSTALLED: tuple[str | Path, ...] = (
    sysconfig.get_path("stdlib"),
    *site.getsitepackages(),
    site.getusersitepackages(),
    Path(__file__).parents[1],
)


def own_source(roots: list[Any]) -> str:
    """Return the source of the `roots`, and of the user's code and constants that they name."""
    pieces, waiting, visited = [], list(roots), {}
    for found in waiting:
        if isinstance(found, int | float | str):
            pieces.append(repr(found))
        elif id(found) not in visited:
            visited[id(found)] = found  # held, so that its id is not used again
            is_code = inspect.isfunction(found) or inspect.isclass(found) or inspect.ismodule(found)
            if is_code and _is_installed(found):
                continue
            with suppress(OSError, TypeError):  # typed at a prompt, or no code
                pieces.append(inspect.getsource(found))
            waiting += _named_by(found)
    return "\n".join(pieces)


def _is_installed(code: Any) -> bool:
    with suppress(OSError, TypeError):
        return any(map(Path(inspect.getfile(code)).is_relative_to, INSTALLED))
    return getattr(code, "__module__", None) != "__main__"


def _named_by(found: Any) -> list[Any]:
    if isinstance(found, partial):
        return [found.func, found.args, [*found.keywords.values()]]
    if isinstance(found, list | tuple):
        return list(found)
    if inspect.ismethod(found) or isinstance(found, staticmethod | classmethod):
        return [found.__func__]
    if inspect.isclass(found):
        return [*found.__bases__, *(own for own in vars(found).values() if callable(own))]
    if not inspect.isfunction(found):
        return []
    enclosed = inspect.getclosurevars(found).nonlocals.values()
    return [*enclosed, *map(found.__globals__.get, _names_in(found.__code__))]


def _names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names_in(constant)

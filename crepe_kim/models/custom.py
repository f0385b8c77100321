"""A user's own builder: finding it, calling it, and telling one network from another."""

from __future__ import annotations

import hashlib
import inspect
import json
import re
import site
import sys
import sysconfig
import traceback
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from types import CodeType, ModuleType
from typing import TYPE_CHECKING, Any

from crepe_kim.errors import InputError
from crepe_kim.storage import sha256

if TYPE_CHECKING:  # an experiment with no CNN reads this file too
    import keras

Builder = Callable[..., "keras.Model"]
INSTALLED: tuple[str | Path, ...] = (
    sysconfig.get_path("stdlib"),
    *site.getsitepackages(),
    site.getusersitepackages(),
    Path(__file__).parents[1],
)


def split_spec(spec: str) -> tuple[Path, str | None]:
    """Return the file that `spec`, FILE.py or FILE.py:FUNCTION, names, and the function's name."""
    file, colon, function = spec.rpartition(":")
    if colon and function.isidentifier():
        return Path(file).expanduser(), function
    return Path(spec).expanduser(), None


def import_network(spec: str) -> Builder | None:
    """Run the file of `spec`, FILE.py or FILE.py:FUNCTION, and return the function or None."""
    path, name = split_spec(spec)
    if path.suffix != ".py" or not path.is_file():
        raise InputError(f"The network {spec!r} names no Python file; write FILE.py:FUNCTION.")
    module = _run_file(path.resolve(), sha256(path))
    if name is not None and not callable(getattr(module, name, None)):
        raise InputError(f"{path} has no function {name!r}; write FILE.py:FUNCTION.")
    return None if name is None else getattr(module, name)


@cache
def _run_file(path: Path, checksum: str) -> ModuleType:
    """Run a Python file as a module, once for each `checksum` of its contents."""
    name = f"crepe_kim_network_{checksum[:8]}"
    module = ModuleType(name)
    sys.modules[name] = module
    module.__file__ = str(path)
    sys.path.insert(0, str(path.parent))  # as for a script, so that it finds its neighbours
    try:
        exec(compile(path.read_bytes(), path, "exec"), vars(module))
    except Exception as error:
        lines = [
            frame.lineno
            for frame in traceback.extract_tb(error.__traceback__)
            if frame.filename == str(path)
        ]
        where = f", line {lines[-1]}" if lines else ""  # a SyntaxError names its own
        raise InputError(f"{path.name}{where}: {type(error).__name__}: {error}") from error
    finally:
        sys.path.remove(str(path.parent))
    return module


def with_defaults(builder: Builder, settings: dict[str, Any]) -> dict[str, Any]:
    """Fill in a stock `builder`'s defaults, and refuse any of the `settings` that it lacks."""
    try:
        arguments = inspect.signature(builder).bind_partial(**settings)
    except TypeError as error:
        remedy = f"give it the settings of {builder.__name__}"
        raise InputError(f"The network's output {error}; {remedy}.") from None
    arguments.apply_defaults()
    return arguments.arguments


def call_builder(
    builder: Builder, leading: tuple[str, ...], arguments: dict[str, Any]
) -> keras.Model:
    """Call a user's builder with what it takes.

    Args:
        builder: The function.
        leading: The arguments that come first, which it may name as it likes.
        arguments: All of the stock builder's. It may leave out any that is not leading.

    Returns:
        What the builder returns.
    """
    parameters = inspect.signature(builder).parameters
    kinds = {parameter.kind for parameter in parameters.values()}
    only_takes_keywords = kinds <= {inspect.Parameter.VAR_KEYWORD}
    renames_leading = not only_takes_keywords and set(leading).isdisjoint(parameters)
    starts_as_stock = list(parameters)[:1] == [leading[0]]
    named = dict(arguments)
    placed = []
    if renames_leading or starts_as_stock:
        placed = [named.pop(name) for name in leading]
    if inspect.Parameter.VAR_KEYWORD not in kinds:
        named = {name: value for name, value in named.items() if name in parameters}
    try:
        inspect.signature(builder).bind(*placed, **named)
    except TypeError as error:
        wanted = ", ".join(leading)
        raise InputError(
            f"The network's builder must take ({wanted}, **settings): {error}."
        ) from None
    return builder(*placed, **named)


def fingerprint(model: keras.Model, builder: Builder | None) -> str:
    """Return a checksum of the layers and wiring of `model`, and its and `builder`'s code."""
    described = json.dumps(model.get_config(), sort_keys=True, default=lambda v: type(v).__name__)
    described = re.sub(r'"shared_object_id": \d+|crepe_kim_network_\w+', "", described)
    # Keras numbers its default names through the whole process.
    names = dict.fromkeys(re.findall(r'"name": "([^"]+)"', described))
    numbers = {f'"{name}"': str(number) for number, name in enumerate(names)}
    json_string = r'"(?:[^"\\]|\\.)*"'
    described = re.sub(json_string, lambda found: numbers.get(found[0], found[0]), described)
    activations = [getattr(layer, "activation", None) for layer in model.layers]
    described += user_source([builder, *_custom_classes(model), *activations])
    return hashlib.sha256(described.encode()).hexdigest()


def custom_layers(model: keras.Model) -> dict[str, type]:
    """Return the layer classes in `model` that are not Keras's, by their saved names."""
    import keras

    return {keras.saving.get_registered_name(kind): kind for kind in _custom_classes(model)}


def _custom_classes(model: keras.Model) -> Iterator[type]:
    for layer in model.layers:
        if not type(layer).__module__.startswith("keras."):
            yield type(layer)
        if hasattr(layer, "layers"):
            yield from _custom_classes(layer)


def user_source(roots: list[Any]) -> str:
    """Return the source of the `roots`, and of the user's code and constants that they name."""
    pieces = []
    visited = {}
    waiting = list(roots)
    for item in waiting:  # it grows as it is read
        if isinstance(item, int | float | str):
            pieces.append(repr(item))
        elif id(item) not in visited:
            visited[id(item)] = item  # held, so that its id is not used again
            is_code = inspect.isfunction(item) or inspect.isclass(item) or inspect.ismodule(item)
            if is_code and _is_installed(item):
                continue
            with suppress(OSError, TypeError):  # typed at a prompt, or no code
                pieces.append(inspect.getsource(item))
            waiting += _named_by(item)
    return "\n".join(pieces)


def _is_installed(code: Any) -> bool:
    """Return whether some `code` is Python's or a library's, and not the user's own."""
    with suppress(OSError, TypeError):
        return any(map(Path(inspect.getfile(code)).is_relative_to, INSTALLED))
    return getattr(code, "__module__", None) != "__main__"


def _named_by(item: Any) -> list[Any]:
    """Return the functions, classes and constants that an `item` refers to."""
    if isinstance(item, partial):
        return [item.func, item.args, [*item.keywords.values()]]
    if isinstance(item, list | tuple):
        return list(item)
    if inspect.ismethod(item) or isinstance(item, staticmethod | classmethod):
        return [item.__func__]
    if inspect.isclass(item):
        return [*item.__bases__, *(member for member in vars(item).values() if callable(member))]
    if not inspect.isfunction(item):
        return []
    enclosed = inspect.getclosurevars(item).nonlocals.values()
    return [*enclosed, *map(item.__globals__.get, _names_in(item.__code__))]


def _names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names_in(constant)

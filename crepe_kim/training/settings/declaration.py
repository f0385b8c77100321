"""A setting is declared once: its type, its default, its meaning and its role."""

import os
from dataclasses import dataclass, field, fields
from enum import Enum, auto
from functools import cache, cached_property
from typing import Annotated, Any, TypeVar, get_type_hints

import numpy as np
from pydantic import ConfigDict, Field, TypeAdapter, ValidationError

from crepe_kim.errors import InputError

Share = Annotated[float, Field(ge=0, lt=1)]
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]
NonNegative = Annotated[float, Field(ge=0, allow_inf_nan=False)]
FilePath = str | os.PathLike
OWN_ARGUMENT = "network__"  # before the name of an argument that only a user's builder has
Kind = TypeVar("Kind", bound=type)


class Role(Enum):
    """What a setting changes."""

    NETWORK = auto()  # an argument of the builder
    RESULT = auto()  # changes what is learned in another way
    PROTOCOL = auto()  # changes it too, but the trials of a search must share it
    DISPLAY = auto()  # says how a run is shown or where it is computed


@dataclass(frozen=True)
class Setting:
    """One setting's declaration."""

    name: str
    annotation: Any
    default: Any
    meaning: str = ""
    role: Role = Role.RESULT
    external: bool = False  # a file, function or model, which is recorded by name and checksum

    @cached_property
    def _adapter(self) -> TypeAdapter:
        return TypeAdapter(self.annotation, config=ConfigDict(arbitrary_types_allowed=True))

    def check(self, value: Any) -> None:
        """Raise an `InputError` if the setting cannot have this `value`."""
        try:
            self._adapter.validate_python(builtin(value), strict=True)
        except ValidationError as error:
            reasons = (entry["msg"].removeprefix("Input should be ") for entry in error.errors())
            expected = ", or ".join(dict.fromkeys(reasons))
            raise InputError(
                f"{self.name} cannot be {value!r:.60}; it must be {expected}."
            ) from None

    def portable(self, value: Any) -> Any:
        """Return `value` as JSON holds it, with no path of this machine."""
        if isinstance(value, np.random.RandomState):
            return None
        if not self.external or value is None:
            return builtin(value)
        if isinstance(value, FilePath):
            return os.path.basename(os.path.normpath(value))  # noqa: PTH119
        value = getattr(value, "func", value)  # a partial is named after its function
        return getattr(value, "name", None) or getattr(value, "__name__", type(value).__name__)


def setting(default: Any, meaning: str, role: Role = Role.RESULT, *, external: bool = False) -> Any:
    """Declare a dataclass's field as a setting. The arguments are those of `Setting`."""
    return field(default=default, metadata={"meaning": meaning, "role": role, "external": external})


def declared(settings: Any) -> dict[str, Setting]:
    """Return the settings of a classifier or its class, which may restate one's default."""
    return _declared(settings if isinstance(settings, type) else type(settings))


@cache
def _declared(kind: type) -> dict[str, Setting]:
    hints = get_type_hints(kind, include_extras=True)
    # A subclass that only restates a default keeps the meaning and role that its base declared.
    about = {}
    for base in reversed(kind.__mro__):
        for entry in vars(base).get("__dataclass_fields__", {}).values():
            if entry.metadata:
                about[entry.name] = entry.metadata
    return {
        entry.name: Setting(
            entry.name, hints[entry.name], entry.default, **about.get(entry.name, {})
        )
        for entry in fields(kind)
    }


def with_settings_in_docstring(kind: Kind) -> Kind:
    """Add each setting's meaning to the docstring of a classifier's class."""
    lines = (f"        {name}: {entry.meaning}" for name, entry in declared(kind).items())
    kind.__doc__ = "\n".join([kind.__doc__ or "", "    Args:", *lines])
    return kind


def builtin(value: Any) -> Any:
    """Return `value` in Python's own types: searches hand out NumPy's, and JSON has no tuples."""
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    if isinstance(value, dict):
        return {builtin(key): builtin(item) for key, item in value.items()}
    if isinstance(value, list | tuple | range):
        return [builtin(item) for item in value]
    return value

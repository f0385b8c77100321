"""The errors and warnings that are meant for users."""

import difflib
from collections.abc import Collection
from importlib.util import find_spec

MOST_LISTED = 20


class InputError(ValueError):
    """A mistake in a file, a setting or an argument. The message gives the cause and the remedy."""


class DataWarning(UserWarning):
    """Something about the data or the run that makes a result less trustworthy."""


def require_choice(name: str, value: object, choices: Collection[object]) -> None:
    """Raise an `InputError` unless the `value` of what is called `name` is among the `choices`."""
    if value not in list(choices):
        allowed = ", ".join(map(repr, choices))
        if len(choices) > MOST_LISTED:
            close = difflib.get_close_matches(str(value), list(map(str, choices)), 5, cutoff=0)
            allowed = f"the {len(choices):,} that there are, such as {', '.join(map(repr, close))}"
        raise InputError(f"{name} cannot be {value!r}; choose from {allowed}.")


def require_extra(extra: str, purpose: str, *modules: str) -> None:
    """Raise an `InputError` that names the `extra`, if a `purpose` lacks any of its `modules`."""
    missing = [module for module in modules if find_spec(module) is None]
    if missing:
        raise InputError(
            f"{purpose} needs {', '.join(missing)}; in a clone, run pip install '.[{extra}]'."
        )

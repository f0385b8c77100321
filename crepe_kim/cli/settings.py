"""`--set NAME=VALUE`: a value means the first thing that the setting's annotation allows."""

import json
import shlex
from contextlib import suppress
from typing import Any

from crepe_kim.datasets.files.labels import clean_label
from crepe_kim.errors import InputError

_WORDS = {"none": None, "null": None, "true": True, "false": False, "yes": True, "no": False}
_UNDECLARED = float | bool | list[float] | None  # what a builder's own argument is tried as


def split_assignment(assignment: str) -> tuple[str, str]:
    """Return the name and the value of a `NAME=VALUE`."""
    name, equals, value = assignment.partition("=")
    if not (name.strip() and equals):
        raise InputError(f"--set cannot be {assignment!r}; write NAME=VALUE, as in dropout=0.3.")
    return name.strip().replace("-", "_"), value


def shares_by_label(name: str, assignments: list[str] | None) -> str | None:
    """Return a repeated option's `LABEL=P` `assignments` as --set takes the setting `name`."""
    shares: dict[str, float] = {}
    for assignment in assignments or []:
        label, _, text = assignment.rpartition("=")
        label = clean_label(label)
        share = _literal(text)
        is_share = isinstance(share, float) and 0 < share < 1
        if not label or not is_share or label in shares:
            raise InputError(
                f"--{name.replace('_', '-')} cannot be {assignment!r}; name each label once, with "
                "a share between 0 and 1, as in spam=0.95."
            )
        shares[label] = share
    return json.dumps(shares) if shares else None


def read_settings(classifier_class: Any, typed: dict[str, str]) -> dict[str, Any]:
    """Turn settings as they were `typed` into the values that the `classifier_class` takes."""
    from crepe_kim.training.settings.declaration import OWN_ARGUMENT, declared

    classifier_class().set_params(**typed)  # refuses an unknown name, and suggests a near one
    known = declared(classifier_class)
    settings = {}
    for name, text in typed.items():
        annotation = _UNDECLARED if name.startswith(OWN_ARGUMENT) else known[name].annotation
        settings[name] = read_value(text, annotation)
    return settings


def read_value(text: str, annotation: Any) -> Any:
    """Read `text` as the `annotation` allows, or pass it on for the estimator to refuse."""
    from pydantic import ConfigDict, TypeAdapter, ValidationError

    if annotation is Any:  # it can only be a file's name
        return None if text.lower() == "none" else text
    adapter = TypeAdapter(annotation, config=ConfigDict(arbitrary_types_allowed=True))
    items = [item.strip(" '\"") for item in text.strip("[]() ").split(",") if item.strip()]
    readings = [_literal(text), text, [_literal(item) for item in items], items]
    for reading in readings:
        with suppress(ValidationError):
            adapter.validate_python(reading, strict=True)
            return reading
    return readings[0]


def as_typed(value: Any) -> str:
    """Return what to write after `--set NAME=` to get `value`."""
    if isinstance(value, list):
        return ",".join(map(as_typed, value))
    if isinstance(value, dict | str):
        return shlex.quote(value if isinstance(value, str) else json.dumps(value))
    return str(value).lower()


def _literal(text: str) -> Any:
    """Read `text` as a number, a JSON list or object, or a word such as true; else keep it."""
    for read in (int, _number, _collection):
        with suppress(ValueError):
            return read(text)
    return _WORDS.get(text.strip().lower(), text)


def _number(text: str) -> float:
    number = float(text)
    return int(number) if number.is_integer() and "e" in text.lower() else number  # 5e4 words


def _collection(text: str) -> Any:
    if not text.lstrip().startswith(("[", "{")):
        raise ValueError(f"{text!r} is no JSON list or object")
    return json.loads(text)

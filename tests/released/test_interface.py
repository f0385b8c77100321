"""A program that was written against the first release keeps working.

In interface.json, `=name` is an argument that is given by keyword only.
"""

import json
import pkgutil
from inspect import Parameter, signature
from pathlib import Path

import typer

from crepe_kim.cli import app

RELEASED = json.loads((Path(__file__).parent / "interface.json").read_bytes())


def accepts(function, arguments):
    """Whether the arguments bind, and those that had a position still have it."""
    now = signature(function).parameters
    names = [name for name in now if name != "self"]
    placed = [name for name in arguments if name[0] not in "=*"]
    named = {name.lstrip("=") for name in arguments if name[0] != "*"}
    is_open = any(found.kind == Parameter.VAR_KEYWORD for found in now.values())
    required = {
        name
        for name in names
        if now[name].default is Parameter.empty
        and now[name].kind not in (Parameter.VAR_KEYWORD, Parameter.VAR_POSITIONAL)
    }
    return names[: len(placed)] == placed and (is_open or named <= set(names)) and required <= named


def test_every_name_takes_the_arguments_that_it_took():
    broken = []
    for name, arguments in RELEASED["names"].items():
        try:
            found = pkgutil.resolve_name(name)
        except (AttributeError, ImportError):
            broken.append(name)
            continue
        if arguments is not None and not accepts(found, arguments.split()):
            broken.append(name)
    assert broken == []


def test_every_verb_takes_the_flags_that_it_took():
    verbs = typer.main.get_command(app).commands
    for verb, flags in RELEASED["flags"].items():
        now = {flag for found in verbs[verb].params for flag in found.opts + found.secondary_opts}
        assert {flag for flag in flags.split() if flag.startswith("-")} - now == set()


def test_a_fitted_classifier_has_the_attributes_that_it_had(fitted):
    assert [name for name in RELEASED["fitted"] if not hasattr(fitted, name)] == []

"""What turns a function into a verb: groups of options, log lines and exit codes."""

import dataclasses
import functools
import inspect
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import typer
from typer.core import TyperCommand

from crepe_kim.cli.logs import plain_logs
from crepe_kim.cli.outputs import check_outputs
from crepe_kim.cli.terminal import note
from crepe_kim.errors import InputError

# Exit codes. The last two are those that a shell gives for SIGINT and SIGPIPE.
MISTAKE = 2
INTERRUPTED = 130
CLOSED_PIPE = 141
# These are listed with a verb's own options, and not under their group's heading.
COMMON = {"text", "label", "test_file", "test_fraction", "vectors", "teacher", "as_json"}


class GroupedHelp(TyperCommand):
    """A verb whose help lists its own and the common options, and then each group's others."""

    def format_options(self, ctx: Any, formatter: Any) -> None:
        sections: dict[str, list[Any]] = {"Arguments": [], "Options": []}
        for parameter in self.get_params(ctx):
            line = parameter.get_help_record(ctx)  # None for a hidden one
            lines = sections.setdefault(self._heading_of(parameter), [])
            if line:
                lines.append(line)
        for heading, lines in sections.items():
            if lines:
                with formatter.section(heading):
                    formatter.write_dl(lines)

    def _heading_of(self, parameter: Any) -> str:
        if parameter.param_type_name == "argument":
            return "Arguments"
        own_heading = getattr(parameter, "rich_help_panel", None)
        return own_heading or vars(self.callback)["headings"].get(parameter.name, "Options")


def as_verb(function: Callable[..., None]) -> Callable[..., None]:
    """Make a verb of a `function`, in which a dataclass parameter stands for several options."""
    groups: dict[str, Any] = {}
    parameters: list[inspect.Parameter] = []
    for name, parameter in inspect.signature(function).parameters.items():
        if dataclasses.is_dataclass(parameter.annotation):
            groups[name] = parameter.annotation
            parameters += inspect.signature(groups[name]).parameters.values()
        else:
            parameters.append(parameter.replace(kind=parameter.KEYWORD_ONLY))

    @functools.wraps(function)
    def verb(**given: Any) -> None:
        with _exit_codes(), plain_logs():
            check_outputs(function.__name__, given)
            for name, group in groups.items():
                fields = dataclasses.fields(group)
                given[name] = group(**{field.name: given.pop(field.name) for field in fields})
            function(**given)
            sys.stdout.flush()

    verb.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    vars(verb)["headings"] = {
        field.name: getattr(group, "heading", "Options")
        for group in groups.values()
        for field in dataclasses.fields(group)
        if field.name not in COMMON
    }
    verb.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return verb


@contextmanager
def on_interrupt(advice: str) -> Iterator[None]:
    """Print the `advice` if Ctrl-C stops the block."""
    try:
        yield
    except KeyboardInterrupt:
        note(f"Stopped. {advice}")
        raise


@contextmanager
def _exit_codes() -> Iterator[None]:
    """End with a message and an exit code, in place of a traceback, where no bug is to blame."""
    try:
        yield
    except KeyboardInterrupt:
        raise typer.Exit(INTERRUPTED) from None
    except BrokenPipeError:
        raise typer.Exit(CLOSED_PIPE) from None
    except InputError as error:
        note(f"Error: {error}")
        raise typer.Exit(MISTAKE) from None
    except OSError as error:
        where = f"{error.filename}: " if error.filename else ""
        remedy = "check the path, its permissions and the free space"
        note(f"Error: {where}{error.strerror or error}; {remedy}.")
        raise typer.Exit(MISTAKE) from None

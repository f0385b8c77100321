"""The `crepe-kim` command. A verb imports TensorFlow only after checking its files."""

import io
import os
import sys
from importlib import import_module
from typing import Annotated

import typer

from crepe_kim import __version__

# Each is the function of that name in the module of that name.
VERBS: tuple[str, ...] = ("inspect", "train", "evaluate", "predict", "explain", "export", "serve")
VERBS += ("suggest", "cv", "compare", "tune", "sweep", "replicate")


def make_app(asked: str | None = None) -> typer.Typer:
    """Make the command with all verbs, or only the `asked` one, which then starts sooner."""
    from crepe_kim.cli.verbs import GroupedHelp, as_verb

    app = typer.Typer(
        add_completion=False,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    app.callback()(_about)
    names = [str(asked)] if asked in VERBS else VERBS
    for name in names:
        module = import_module(f"{__name__}.{name}")
        verb = as_verb(getattr(module, name))
        first_line = str(verb.__doc__).partition("\n")[0]
        app.command(cls=GroupedHelp, short_help=first_line)(verb)
    return app


def _show_version(asked: bool) -> None:
    if asked:
        print(f"crepe-kim {__version__}")
        raise typer.Exit


def _about(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Classify text with Kim's word CNN or Zhang and LeCun's character CNN."""


def main() -> None:
    """Run the command. What goes to a file or a pipe is UTF-8, whatever the locale."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        encoding = None if sys.stdout.isatty() else "utf-8"
        sys.stdout.reconfigure(encoding=encoding, errors="backslashreplace")
    try:
        app = make_app(sys.argv[1] if len(sys.argv) > 1 else None)
        app(prog_name="crepe-kim", windows_expand_args=False)
    finally:
        try:
            sys.stdout.flush()
        except OSError:  # the verb has dealt with it, and Python would complain again at exit
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())

"""The `crepe-kim` command. A verb imports TensorFlow only after checking its files."""

import io
import os
import sys
from typing import Annotated

import typer

from crepe_kim import __version__
from crepe_kim.cli import experiments
from crepe_kim.cli.evaluate import evaluate
from crepe_kim.cli.explain import explain
from crepe_kim.cli.export import export
from crepe_kim.cli.inspect import inspect
from crepe_kim.cli.predict import predict
from crepe_kim.cli.train import train
from crepe_kim.cli.verbs import as_verb

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for function in (inspect, train, evaluate, predict, explain, export, *experiments.VERBS):
    app.command()(as_verb(function))


def _show_version(asked: bool) -> None:
    if asked:
        print(f"crepe-kim {__version__}")
        raise typer.Exit


@app.callback()
def _about(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Classify text with Kim's word CNN or Zhang and LeCun's character CNN."""


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        encoding = None if sys.stdout.isatty() else "utf-8"
        sys.stdout.reconfigure(encoding=encoding, errors="backslashreplace")
    try:
        app(prog_name="crepe-kim")
    finally:
        try:
            sys.stdout.flush()
        except OSError:  # the verb has dealt with it, and Python would complain again at exit
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())

import csv
import os
import subprocess
import sys
from unittest import mock

import pytest
import tiny
from typer.testing import CliRunner

from crepe_kim.cli import make_app


class Cli:
    TINY = (
        *("--set", "filters=4", "--set", "embedding_dim=8", "--set", "filter_widths=1"),
        *("--set", "batch_size=8", "--set", "learning_rate=0.05"),
    )
    CNN_ONLY = (*TINY, "--set", "ngrams=false")
    PLAIN_CNN = (*CNN_ONLY, "--set", "engine=plain")  # see `tiny.plain_kim`

    def run(self, *arguments, stdin=None):
        return CliRunner().invoke(
            make_app(arguments[0]), list(map(str, arguments)), stdin, catch_exceptions=False
        )

    def ok(self, *arguments, stdin=None):
        result = self.run(*arguments, stdin=stdin)
        assert result.exit_code == 0, result.stderr
        return result

    def refusal(self, *arguments):
        """The one line with which a mistake ends."""
        with mock.patch("crepe_kim.progress.SECONDS_BETWEEN_LINES", -1):  # show any epoch
            result = self.run(*arguments)
        assert (result.exit_code, result.stdout) == (2, "")
        assert "Epoch" not in result.stderr
        assert result.stderr.count("Error: ") == 1
        *_, last = result.stderr.splitlines()
        assert last.startswith("Error: ")
        return last

    def start(self, *arguments, python=(), stdout=subprocess.PIPE, **variables):
        """A real process, which has to silence TensorFlow by itself."""
        unset = ("TF_CPP_MIN_LOG_LEVEL", "PYTHONUNBUFFERED")
        kept = {name: value for name, value in os.environ.items() if name not in unset}
        return subprocess.Popen(
            [sys.executable, *python, "-m", "crepe_kim", *map(str, arguments)],
            env=kept | variables,
            stdout=stdout,
            stderr=subprocess.PIPE,
            encoding="utf-8",
        )

    def noise(self, errors, ours):
        """The lines of a process's standard error that start with none of `ours`."""
        return [line for line in errors.splitlines() if not line.startswith(ours)]


@pytest.fixture(scope="session")
def cli():
    return Cli()


@pytest.fixture(scope="session")
def write_csv(tmp_path_factory):
    def write(rows, header=("text", "label")):
        path = tmp_path_factory.mktemp("data") / "rows.csv"
        with path.open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows([header, *rows])
        return path

    return write


@pytest.fixture(scope="session")
def rows_file(write_csv):
    return write_csv(zip(*tiny.rows(), strict=True))

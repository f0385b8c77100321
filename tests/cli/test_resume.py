"""Whenever train is stopped, --resume finishes it and the earlier model still loads."""

import errno
import json
import os
import shutil
import signal
import time
from types import SimpleNamespace

import pytest
import tiny

import crepe_kim
from crepe_kim.runtime.folder import CHECKPOINT, REPORT


def weights(folder):
    return crepe_kim.load(folder).model_.get_weights()


def raising(error):
    def fail(*arguments, **options):
        raise error

    return fail


@pytest.fixture(scope="module")
def command(cli, rows_file):
    options = "--test-fraction", 0.25, "--epochs", 30, "--set", "verbose=2", "--json"
    return "train", rows_file, *options, *cli.CNN_ONLY


@pytest.fixture(scope="module")
def unbroken(cli, command, tmp_path_factory):
    out = tmp_path_factory.mktemp("runs") / "unbroken"
    return SimpleNamespace(out=out, scores=json.loads(cli.ok(*command, "--out", out).stdout))


@pytest.fixture
def earlier(tmp_path):
    """A folder that holds another model."""
    tiny.untrained(tiny.kim(), tiny.rows(4)[0], ["old", "older"] * 2).save(tmp_path / "model")
    return tmp_path / "model"


@pytest.mark.skipif(os.name != "posix", reason="needs SIGKILL")
def test_sigkill_in_the_middle(cli, command, unbroken, earlier):
    with cli.start(*command, "--out", earlier, "--overwrite") as process:
        try:
            while process.poll() is None and not (earlier / CHECKPOINT).exists():
                time.sleep(0.005)
        finally:
            process.kill()
        errors = process.communicate()[1]
    assert process.returncode == -signal.SIGKILL
    assert crepe_kim.load(earlier).classes_.tolist() == ["old", "older"]
    ours = (
        str(command[1]),
        "48 rows",
        "1 of the",
        "The vocabulary",
        "Warning: ",
        "Model kim",
        "Held out 11",
        "Training",
        "Epoch",
    )
    assert cli.noise(errors, ours) == []

    assert "other random_state" in cli.refusal(*command, "--out", earlier, "--resume", "--seed", 1)
    resumed = cli.ok(*command, "--out", earlier, "--resume")
    assert "Epoch 1/30" not in resumed.stderr
    assert "Epoch 30/30" in resumed.stderr
    assert tiny.same_weights(weights(earlier), weights(unbroken.out))
    assert json.loads(resumed.stdout) == unbroken.scores


def test_ctrl_c_between_the_last_epoch_and_the_save(cli, command, unbroken, tmp_path, monkeypatch):
    command = *command, "--out", tmp_path / "model"
    with monkeypatch.context() as patch:
        patch.setattr("crepe_kim.formats.saving.save_model", raising(KeyboardInterrupt))
        stopped = cli.run(*command)
    assert stopped.exit_code == 130
    assert "--resume" in stopped.stderr.splitlines()[-1]
    assert "unfinished run" in cli.refusal(*command)

    assert "Epoch" not in cli.ok(*command, "--resume").stderr
    assert tiny.same_weights(weights(tmp_path / "model"), weights(unbroken.out))


def test_a_stop_between_the_save_and_the_report(cli, command, unbroken, tmp_path, monkeypatch):
    out = shutil.copytree(unbroken.out, tmp_path / "model")
    (out / REPORT).unlink()
    command = *command, "--out", out, "--resume"
    with monkeypatch.context() as patch:
        full = OSError(errno.ENOSPC, "No space left on device")
        patch.setattr("crepe_kim.reports.report.render_report", raising(full))
        failed = cli.run(*command)
    assert (failed.exit_code, json.loads(failed.stdout)) == (2, unbroken.scores)

    assert "already finished" in cli.ok(*command).stderr
    assert (out / REPORT).exists()
    assert tiny.same_weights(weights(out), weights(unbroken.out))

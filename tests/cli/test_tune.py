import json
import re
import shlex
import socket

import pytest

from crepe_kim.runtime import load


@pytest.fixture
def cluster():
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    return {"KERASTUNER_ORACLE_IP": "127.0.0.1", "KERASTUNER_ORACLE_PORT": str(port)}


def test_a_chief_and_two_workers_share_a_grid(cli, rows_file, tmp_path, cluster):
    (tmp_path / "space.toml").write_text("dropout = [0.0, 0.1, 0.2]\nfilter_widths = [[1], [1, 1]]")
    out = tmp_path / "search"
    command = (
        *("tune", rows_file, "--out", out, "--tuner", "grid", "--space", tmp_path / "space.toml"),
        *("--epochs", 2, "--test-fraction", 0.25, *cli.CNN_ONLY),
    )
    processes = []
    try:
        for name in ("worker0", "worker1"):
            processes.append(cli.start(*command, **cluster, KERASTUNER_TUNER_ID=name))
        for worker in processes:  # so that both get trials
            assert any("Waiting for the chief" in line for line in worker.stderr)
        processes.append(cli.start(*command, "--json", **cluster, KERASTUNER_TUNER_ID="chief"))
        *workers, chief = [process.communicate(timeout=300) for process in processes]
    finally:
        for process in processes:
            process.kill()
    assert [process.returncode for process in processes] == [0, 0, 0], (workers, chief)
    trials_run = [errors.count("Trial ") for _, errors in workers]
    assert (sum(trials_run), chief[1].count("Trial ")) == (7, 0)
    assert min(trials_run) > 0
    result = json.loads(chief[0])
    # Two rows are copies, and stay together, so the test rows are one short of a quarter.
    assert (len(result["trials"]), result["test"]["rows"]) == (7, 11)

    alone = cli.ok(*command)
    assert "Trial " not in alone.stderr
    assert re.search(r"1 defaults.* \d+\.\d% ", alone.stdout)
    assert alone.stdout.count("failed: filter_widths cannot be [1, 1]") == 3
    assert ("did not beat" in alone.stdout) != result["beat_defaults"]
    assert "<article>" not in (out / "best/report.html").read_text(encoding="utf-8")  # no quote
    assert json.loads(cli.ok("evaluate", out, rows_file, "--json").stdout)["rows"] == 48
    assert cli.ok("predict", out, "--input", "cat").stdout.count("\n") == 2
    cli.ok("export", out, tmp_path / "serving")
    assert "differs in its space" in cli.refusal(*command[:6], *command[8:])


def test_a_worker_that_cannot_reach_a_chief_says_so(cli, rows_file, tmp_path, cluster, monkeypatch):
    for name, value in (cluster | {"KERASTUNER_TUNER_ID": "worker0"}).items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr("crepe_kim.experiments.search.tuners.CHIEF_TIMEOUT_MINUTES", 0)
    error = cli.refusal("tune", rows_file, "--out", tmp_path / "search", *cli.CNN_ONLY)
    assert f"No chief answered at 127.0.0.1:{cluster['KERASTUNER_ORACLE_PORT']}" in error
    assert not (tmp_path / "search").exists()
    monkeypatch.setenv("KERASTUNER_ORACLE_PORT", "80a")
    assert "not '80a'" in cli.refusal("tune", rows_file, "--out", tmp_path / "search")


def test_workers_and_a_chief_that_start_after_the_end_do_not_wait(
    cli, rows_file, tmp_path, cluster, monkeypatch
):
    command = "tune", rows_file, "--out", tmp_path / "search", "--epochs", 1, *cli.PLAIN_CNN
    first = cli.ok(*command, "--max-trials", 1, "--json").stdout
    for name, value in (cluster | {"KERASTUNER_TUNER_ID": "worker0"}).items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr("crepe_kim.experiments.search.tuners.CHIEF_TIMEOUT_MINUTES", 0)
    assert "its trials have ended" in cli.ok(*command, "--max-trials", 1).stderr
    assert "No chief answered" in cli.refusal(*command, "--max-trials", 2)  # this one goes on
    monkeypatch.setenv("KERASTUNER_TUNER_ID", "chief")
    monkeypatch.delattr("crepe_kim.experiments.search.tuning.run_trials")  # it would never return
    again = cli.ok(*command, "--max-trials", 1, "--json").stdout
    assert json.loads(again)["trials"] == json.loads(first)["trials"]


def test_typed_settings_are_not_searched_and_the_best_can_be_typed_again(cli, rows_file, tmp_path):
    options = rows_file, "--epochs", 1, *cli.PLAIN_CNN
    output = cli.ok("tune", *options, "--out", tmp_path / "search", "--max-trials", 2).stdout
    space = json.loads((tmp_path / "search/search.json").read_bytes())["identity"]["space"]
    assert set(space) == {"dropout", "activation", "max_norm"}
    best = shlex.split(re.search("Best settings.*?: (.*)", output)[1])
    cli.ok("train", *options, *best, "--out", tmp_path / "again")
    tuned, again = (load(tmp_path / name).record for name in ("search", "again"))
    assert (tuned.history, tuned.columns) == (again.history, again.columns)
    assert tuned.source == again.source == rows_file.name

"""A real Dask scheduler and two worker processes, on loopback."""

import logging
import os
import socket
import subprocess
import sys
import time
from functools import partial

import pytest
import tiny
from distributed import Client, LocalCluster

from crepe_kim import InputError, cross_validate, replicate
from crepe_kim.experiments import parallel

LOOPBACK = "127.0.0.1"


@pytest.fixture(scope="module")
def client():
    options = {
        "host": LOOPBACK,
        "dashboard_address": f"{LOOPBACK}:0",
        "silence_logs": logging.FATAL,
    }
    with LocalCluster(n_workers=0, processes=True, **options) as cluster, Client(cluster) as client:
        yield client


@pytest.fixture
def workers(client, tmp_path):
    command = [
        *(sys.executable, "-m", "distributed.cli.dask_worker", client.scheduler.address),
        *("--host", LOOPBACK, "--dashboard-address", f"{LOOPBACK}:0", "--no-dashboard"),
        *("--nthreads", "1", "--no-nanny"),
    ]
    started = [subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.DEVNULL) for _ in range(2)]
    try:
        client.wait_for_workers(2, timeout=120)
        yield {worker.pid: worker for worker in started}
    finally:
        for worker in started:
            worker.kill()
            worker.wait()


def test_a_scheduler_without_workers_or_an_address_without_one(client, monkeypatch):
    monkeypatch.setattr(parallel, "SECONDS_TO_CONNECT", 1)
    with pytest.raises(InputError, match="has no workers"):
        cross_validate(tiny.kim(), *tiny.rows(), 2, scheduler=client.scheduler.address)
    with socket.socket() as deaf, pytest.raises(InputError, match="No Dask scheduler answers"):
        deaf.bind((LOOPBACK, 0))
        address = f"tcp://{LOOPBACK}:{deaf.getsockname()[1]}"
        cross_validate(tiny.kim(), *tiny.rows(), 2, scheduler=address)


def test_a_fold_that_kills_every_worker_ends_in_an_error(client, workers, monkeypatch):
    monkeypatch.setattr(parallel, "SECONDS_FOR_A_RESTART", 1)
    cluster = parallel.Workers(scheduler=client.scheduler.address)
    growth = partial(os.getenv, "TF_FORCE_GPU_ALLOW_GROWTH")
    assert list(cluster.as_finished([growth])) == [(0, os.getenv(*growth.args, "true"))]
    with pytest.raises(InputError, match="died during a fold"):
        list(cluster.as_finished([partial(os._exit, 1)]))
    assert [worker.wait(10) for worker in workers.values()] == [1, 1]


def test_results_equal_the_serial_ones_though_a_worker_is_killed(
    client, workers, tmp_path, monkeypatch
):
    (tmp_path / "here/mine").mkdir(parents=True)
    monkeypatch.chdir(tmp_path / "here")  # not the workers' folder
    texts, _ = tiny.rows(40)
    (tmp_path / "here/mine/rt-polarity.pos").write_text("\n".join(texts[:20]))
    (tmp_path / "here/mine/rt-polarity.neg").write_text("\n".join(texts[20:]))
    tiny.write_vectors(tmp_path / "here/vectors.txt", tiny.FILLERS)
    address, pids, killed = client.scheduler.address, client.run(os.getpid), []

    as_finished = parallel.Workers.as_finished

    def tasks_then_a_kill(where, tasks):
        monkeypatch.setattr(parallel.Workers, "as_finished", as_finished)
        finished = as_finished(where, tasks)
        yield next(finished)
        while not (busy := [name for name, held in client.processing().items() if held]):
            time.sleep(0.01)
        killed.append(workers[pids[busy[0]]].kill())
        yield from finished

    def folds(**options):
        settings = {"vectors": "vectors.txt", "epochs": 1, "filter_widths": (1,), "max_folds": 3}
        (cell,) = replicate("kim", "mr", "static", train_file="mine", **settings | options)
        return [(fold["fold"], fold["confusion"], fold["history"]) for fold in cell.folds]

    serial = folds()
    monkeypatch.setattr(parallel.Workers, "as_finished", tasks_then_a_kill)
    assert folds(scheduler=address, out=tmp_path / "results") == serial
    assert (len(serial), len(killed), len(client.nthreads())) == (3, 1, 1)

"""keras-tuner's part: its oracles propose the trials, and its chief shares them among workers.

An oracle's own files are thrown away. To resume, the same seed proposes the same trials again,
and the ledger answers for those that have run.
"""

import logging
import os
import socket
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Literal

import keras_tuner
from keras_tuner import oracles

from crepe_kim.errors import InputError
from crepe_kim.experiments.search.spaces import Space
from crepe_kim.experiments.search.trials import OutOfTime, TrialRunner
from crepe_kim.training.cnn.callbacks import mode_of

log = logging.getLogger(__name__)

ORACLES = {
    "hyperband": oracles.HyperbandOracle,
    "bayesian": oracles.BayesianOptimizationOracle,
    "random": oracles.RandomSearchOracle,
    "grid": oracles.GridSearchOracle,
}
CLUSTER_VARIABLES = ("KERASTUNER_ORACLE_IP", "KERASTUNER_ORACLE_PORT", "KERASTUNER_TUNER_ID")
CHIEF_TIMEOUT_MINUTES = 60


def role() -> Literal["alone", "chief", "worker"]:
    """Return this process's role in a search, as keras-tuner reads it from the environment."""
    if "KERASTUNER_ORACLE_IP" not in os.environ:
        return "alone"
    if missing := [name for name in CLUSTER_VARIABLES if name not in os.environ]:
        raise InputError(f"KERASTUNER_ORACLE_IP is set; set {' and '.join(missing)} too.")
    if not (port := os.environ["KERASTUNER_ORACLE_PORT"]).isdecimal() or not 0 < int(port) < 2**16:
        raise InputError(f"KERASTUNER_ORACLE_PORT must be from 1 to 65535, not {port!r}.")
    return "chief" if "chief" in os.environ["KERASTUNER_TUNER_ID"] else "worker"


def run_trials(
    tuner: str, space: Space, runner: TrialRunner, max_trials: float, join: Callable[[], object]
) -> None:
    """Run the trials that the `tuner` proposes. A worker calls `join` once its chief is there."""
    with tempfile.TemporaryDirectory() as folder:
        oracle = _make_oracle(tuner, space, runner, max_trials - 1)  # the defaults are one
        try:
            _Tuner(oracle, directory=folder).search(space, runner, join)
        except keras_tuner.errors.FatalError as wrapper:
            raise wrapper.__cause__ or wrapper from None


def _make_oracle(tuner: str, space: Space, runner: TrialRunner, limit: float) -> keras_tuner.Oracle:
    options: dict[str, Any] = {"max_trials": None}
    if tuner == "hyperband":
        options = {"max_epochs": runner.base.epochs, "hyperband_iterations": None}
    elif tuner == "bayesian":
        options["num_initial_points"] = len(space.dimensions) + 3
        limit = min(limit, 3 * space.size)  # it may repeat itself, and would do so for ever

    class Bounded(ORACLES[tuner]):  # type: ignore[valid-type, misc]
        def populate_space(self, trial_id: str) -> dict[str, Any]:
            if len(self.trials) >= limit or runner.is_late():
                return {"status": "STOPPED"}
            return super().populate_space(trial_id)

    space.draw(hp := keras_tuner.HyperParameters())
    oracle = Bounded(
        objective=keras_tuner.Objective("score", mode_of(runner.objective)),
        hyperparameters=hp,
        seed=runner.splits[0].seed + 1,  # it takes 0 for no seed
        **options,
    )
    oracle.verbose = 0
    return oracle


def _wait_for_chief() -> None:
    # gRPC would wait too, but its pauses grow to two minutes, in which a search may begin and end.
    host, port = os.environ["KERASTUNER_ORACLE_IP"], os.environ["KERASTUNER_ORACLE_PORT"]
    log.info(f"Waiting for the chief at {host}:{port}.")
    address = host.strip("[]"), int(port)  # gRPC takes an IPv6 address in brackets
    deadline = time.monotonic() + 60 * CHIEF_TIMEOUT_MINUTES
    while time.monotonic() < deadline:
        with suppress(OSError, UnicodeError), socket.create_connection(address, timeout=5):
            return
        time.sleep(0.2)
    raise InputError(
        f"No chief answered at {host}:{port} in {CHIEF_TIMEOUT_MINUTES} minutes; "
        "start one there, or unset KERASTUNER_ORACLE_IP to search alone."
    )


class _Tuner(keras_tuner.Tuner):
    def search(self, space: Space, runner: TrialRunner, join: Callable[[], object]) -> None:
        if role() == "worker":
            _wait_for_chief()
            self.oracle.get_space()  # only a chief answers, and it has made the folder by then
            join()
        super().search(space, runner)

    def pre_create_trial(self) -> None:
        if role() == "worker":  # an idle one would ask without pause
            time.sleep(0.2)

    def run_trial(self, trial: Any, space: Space, runner: TrialRunner) -> dict[str, float]:
        hp, score = trial.hyperparameters, None
        try:
            if int(trial.trial_id) == 0:
                runner.run({})
            with suppress(OutOfTime):
                score = runner.run(space.draw(hp), hp.values.get("tuner/epochs")).score
        except Exception as error:  # keras-tuner would swallow it, and go on
            raise keras_tuner.errors.FatalError from error
        return {"score": runner.poor_score if score is None else score}

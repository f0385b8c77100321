"""keras-tuner's part: its oracles propose the trials, and its chief shares them among workers.

An oracle's own files are thrown away. To resume, the same seed proposes the same trials again,
and the search's folder has the scores of those that have run.
"""

import logging
import math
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
from crepe_kim.experiments.search.plan import SearchPlan
from crepe_kim.experiments.search.trials import OutOfTime, Search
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
    missing = [name for name in CLUSTER_VARIABLES if name not in os.environ]
    if missing:
        raise InputError(f"KERASTUNER_ORACLE_IP is set; set {' and '.join(missing)} too.")
    port = os.environ["KERASTUNER_ORACLE_PORT"]
    if not port.isdecimal() or not 0 < int(port) < 2**16:
        raise InputError(f"KERASTUNER_ORACLE_PORT must be from 1 to 65535, not {port!r}.")
    return "chief" if "chief" in os.environ["KERASTUNER_TUNER_ID"] else "worker"


def run_trials(search: Search, on_joining: Callable[[], object] | None = None) -> None:
    """Run the trials that the tuner proposes, or as a chief hand them out, until the budget ends.

    Args:
        search: It runs each trial, and keeps it.
        on_joining: What a worker calls once its chief has answered, before its first trial.
    """
    options = search.plan.options
    limit = options.trial_limit
    if options.tuner == "grid" and math.isfinite(limit) and limit <= search.plan.space.size:
        log.info(f"The search ends after {limit} trials, before the grid does.")
    if role() == "chief":
        log.info("Handing out trials to the workers.")
    with tempfile.TemporaryDirectory() as folder:
        tuner = _Tuner(_make_oracle(search), directory=folder)
        if on_joining is not None:
            tuner.oracle.get_space()  # only a chief answers, and it has made the folder by then
            on_joining()
        try:
            tuner.search(search)
        except keras_tuner.errors.FatalError as wrapper:
            raise wrapper.__cause__ or wrapper from None


def _make_oracle(search: Search) -> keras_tuner.Oracle:
    """Return the oracle of the `search`'s tuner, which stops when the trials or minutes run out."""
    plan = search.plan
    tuner = plan.options.tuner
    limit = plan.options.trial_limit - 1  # the defaults are a trial, which no oracle proposes
    options: dict[str, Any] = {"max_trials": None}
    if tuner == "hyperband":
        options = {"max_epochs": plan.base.epochs, "hyperband_iterations": None}
    elif tuner == "bayesian":
        options["num_initial_points"] = len(plan.space.dimensions) + 3
        limit = min(limit, 3 * plan.space.size)  # it may repeat itself, and would do so for ever

    class Bounded(ORACLES[tuner]):  # type: ignore[valid-type, misc]
        def populate_space(self, trial_id: str) -> dict[str, Any]:
            if len(self.trials) >= limit or search.is_late():
                return {"status": "STOPPED"}
            return super().populate_space(trial_id)

    hp = keras_tuner.HyperParameters()
    plan.space.draw(hp)
    oracle = Bounded(
        objective=keras_tuner.Objective("score", mode_of(plan.objective)),
        hyperparameters=hp,
        seed=plan.data.seed + 1,  # it takes 0 for no seed
        **options,
    )
    oracle.verbose = 0
    return oracle


def _poor_score(plan: SearchPlan) -> float:
    """Return what an oracle is told of a failure. Hyperband stalls on trials that have no score."""
    if plan.objective == "loss":
        return 2 * math.log(len(plan.data.task.classes))  # twice that of an even guess
    return 0.0


def wait_for_chief(*, unless: Callable[[], bool]) -> bool:
    """Wait until the chief listens, `unless` the search has ended. Say whether it listens."""
    # gRPC would wait too, but its pauses grow to two minutes, in which a search may begin and end.
    host = os.environ["KERASTUNER_ORACLE_IP"]
    port = os.environ["KERASTUNER_ORACLE_PORT"]
    log.info(f"Waiting for the chief at {host}:{port}.")
    address = host.strip("[]"), int(port)  # gRPC takes an IPv6 address in brackets
    deadline = time.monotonic() + 60 * CHIEF_TIMEOUT_MINUTES
    while not unless():
        if time.monotonic() >= deadline:
            raise InputError(
                f"No chief answered at {host}:{port} in {CHIEF_TIMEOUT_MINUTES} minutes; "
                "start one there, or unset KERASTUNER_ORACLE_IP to search alone."
            )
        with suppress(OSError, UnicodeError), socket.create_connection(address, timeout=5):
            return True
        time.sleep(0.2)
    log.info("The search's folder shows that its trials have ended.")
    return False


class _Tuner(keras_tuner.Tuner):
    """Passes each trial that its oracle proposes to the `Search` that `search` is given."""

    def pre_create_trial(self) -> None:
        if role() == "worker":  # an idle one would ask without pause
            time.sleep(0.2)

    def run_trial(self, trial: Any, search: Search) -> dict[str, float]:
        hp = trial.hyperparameters
        score = None
        try:
            if int(trial.trial_id) == 0:  # whoever gets the first trial runs the defaults too
                search.run({})
            params = search.plan.space.draw(hp)
            with suppress(OutOfTime):
                score = search.run(params, hp.values.get("tuner/epochs"), may_stop=True).score
        except Exception as error:  # keras-tuner would swallow it, and go on
            raise keras_tuner.errors.FatalError from error
        return {"score": _poor_score(search.plan) if score is None else score}

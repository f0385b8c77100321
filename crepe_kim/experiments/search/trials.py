"""A search's trials. Each trains the CNN with some settings, up to some epoch, on every split."""

import statistics
import time
import warnings
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import keras

from crepe_kim.errors import DataWarning, InputError
from crepe_kim.experiments.parallel import Workers
from crepe_kim.experiments.runner import Run, Runner
from crepe_kim.experiments.search.plan import SearchPlan
from crepe_kim.experiments.search.spaces import Params
from crepe_kim.experiments.search.trial_cnn import TrialCnn, rows_for_trials
from crepe_kim.experiments.store import Json, Store
from crepe_kim.training.cnn.callbacks import mode_of
from crepe_kim.training.devices import free_memory
from crepe_kim.training.rows.data import TrainingData
from crepe_kim.training.settings.identity import key_of


class OutOfTime(Exception):
    """A search's minutes are spent."""


@dataclass(frozen=True)
class Trial:
    """One set of settings that a search tried.

    Attributes:
        params: The settings in place of the classifier's own; none in the first trial.
        epochs: How far it was allowed to train.
        score: The objective at its best epoch, averaged over any folds; None if it failed.
        error: Why it failed, or None.
        seconds: How long it took.
        finished: How many seconds into the search it ended.
    """

    params: dict[str, Any]
    epochs: int
    score: float | None
    error: str | None
    seconds: float
    finished: float

    @classmethod
    def from_record(cls, record: Json) -> "Trial":
        """Return the trial whose file holds the `record`."""
        return cls(**record)


class Search:
    """A search under way: its `plan`, its clock, and a `folder` of trials that workers share."""

    def __init__(self, plan: SearchPlan, folder: Path) -> None:
        self.plan = plan
        self.folder = folder
        self.store = Store(folder)
        self._start = time.monotonic()

    @cached_property
    def splits(self) -> list[TrainingData]:
        """The plan's splits with the teacher's labels, which a finished search never asks for."""
        return [rows_for_trials(self.plan.base, split) for split in self.plan.splits]

    def start_clock(self) -> None:
        """Count the search's time on from its last finished trial."""
        spent = max((trial.finished for trial in self.trials()), default=0.0)
        self._start = time.monotonic() - spent

    def seconds_spent(self) -> float:
        """Return how long the search has run, over all its resumes."""
        return time.monotonic() - self._start

    def is_late(self) -> bool:
        """Return whether the search's minutes are spent."""
        minutes = self.plan.options.minutes
        return minutes is not None and self.seconds_spent() > 60 * minutes

    def trials(self) -> list[Trial]:
        """Return the finished trials: that of the defaults, and then the others as they ended."""
        trials = self.store.read_all("trials/[!.]*", Trial.from_record)
        return sorted(trials, key=lambda trial: (bool(trial.params), trial.finished))

    def run(self, params: Params, epochs: int | None = None, *, may_stop: bool = False) -> Trial:
        """Run a trial, unless the folder has it.

        Args:
            params: Its settings in place of the defaults.
            epochs: How far it trains, if not to the end.
            may_stop: Whether `OutOfTime` ends it between two epochs, once the minutes are spent.

        Returns:
            The trial, which may have failed.
        """
        if epochs is None:
            epochs = int(params.get("epochs") or self.plan.base.epochs or 0)
        return Runner(self.store).run(TrialRun(self, params, epochs, may_stop))

    def finish_contenders(self) -> None:
        """Give the defaults and their best rival all the epochs, whatever the tuner gave them."""
        self.run({})
        while True:
            rival = self._best_of(trial for trial in self.trials() if trial.params)
            if rival is None:
                return
            finished = self.run(rival.params)
            if finished.error is None:  # otherwise the next best is the rival
                return

    def winner_of(self, trials: list[Trial]) -> Trial:
        """Return the best of the finished `trials`, or raise if all have failed."""
        best = self._best_of(trials)
        if best is None:
            raise InputError(f"Every trial failed. The defaults' error: {trials[0].error}")
        return best

    def _best_of(self, trials: Iterable[Trial]) -> Trial | None:
        """Return the best trial whose settings never failed. The first wins a tie."""
        trials = list(trials)
        failed = [trial.params for trial in trials if trial.error]  # perhaps only once promoted
        first_with_score: dict[float, Trial] = {}
        for trial in trials:
            if trial.score is not None and trial.params not in failed:
                first_with_score.setdefault(trial.score, trial)
        if not first_with_score:
            return None
        return first_with_score[_best_score(first_with_score, self.plan.objective)]


@dataclass(frozen=True, eq=False)
class TrialRun(Run[Trial]):
    """A trial that the `search` is to make. `Search.run` explains the other attributes."""

    search: Search
    params: Params
    epochs: int
    may_stop: bool

    @property
    def key(self) -> str:
        """The key of its record. The folder's own record holds the other settings and the rows."""
        return f"trials/{key_of(self.params, 12)}-{self.epochs}"

    def find(self, store: Store) -> Trial | None:
        return store.read(self.key, Trial.from_record)

    def task(self, store: Store, workers: Workers) -> Callable[[], Trial]:
        return self._try

    def keep(self, store: Store, result: Trial) -> None:
        store.write(self.key, asdict(result))
        has_all_epochs = self.epochs == self.search.plan.candidate(self.params).epochs
        if result.error or has_all_epochs:  # it cannot be promoted
            for split in range(len(self.search.plan.splits)):
                store.drop_checkpoint(self._checkpoint_name(split))

    def describe(self, result: Trial) -> str:
        number = len(self.search.trials())
        settings = ", ".join(f"{name}={value}" for name, value in self.params.items())
        if result.error:
            outcome = f"failed: {result.error}"
        else:
            outcome = f"{self.search.plan.objective} {result.score:.4f}"
        return f"Trial {number} ({settings or 'defaults'}) to epoch {self.epochs}: {outcome}"

    def _try(self) -> Trial:
        """Score the settings on every split. If they fail, the trial says why."""
        splits = self.search.plan.splits
        began = self.search.seconds_spent()
        score = None
        error = None
        try:
            scores = [self._score(split) for split in range(len(splits))]
            score = statistics.fmean(scores, [len(split.validation) for split in splits])
        except (OutOfTime, OSError):  # not the settings' fault
            raise
        except InputError as failure:
            error = str(failure)
        except Exception as failure:
            error = f"{type(failure).__name__}: {failure}"
        finally:
            free_memory()
        ended = self.search.seconds_spent()
        return Trial(self.params, self.epochs, score, error, round(ended - began, 1), ended)

    def _score(self, split: int) -> float:
        """Train on the split with this number, and return the objective at the best epoch."""
        plan = self.search.plan
        data = self.search.splits[split]
        candidate = plan.candidate(self.params).set_params(verbose=0)
        name = self._checkpoint_name(split)
        watch = keras.callbacks.LambdaCallback(on_epoch_begin=self._stop_if_late)
        with warnings.catch_warnings():
            if self.params:  # the defaults have warned about the data already
                warnings.simplefilter("ignore", DataWarning)
            cnn = TrialCnn(candidate, data, name)
            run_dir = self.search.store.checkpoint_dir(name)
            history = cnn.train((0, self.epochs), [watch], run_dir=run_dir)
        # The checkpoint may have had more epochs, from another of Hyperband's brackets.
        scores = history[f"val_{plan.objective}"][: self.epochs]
        return _best_score(scores, plan.objective)

    def _stop_if_late(self, epoch: int, logs: object) -> None:
        if self.may_stop and self.search.is_late():
            raise OutOfTime

    def _checkpoint_name(self, split: int) -> str:
        """Name the checkpoint that trials of equal settings share, so a promoted one goes on."""
        return f"{key_of(self.params, 12)}-{split}"


def _best_score(scores: Iterable[float], objective: str) -> float:
    return min(scores) if mode_of(objective) == "min" else max(scores)

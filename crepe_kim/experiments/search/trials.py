"""Running one trial: the CNN with some settings, up to some epoch, on every split."""

import logging
import math
import shutil
import statistics
import time
import warnings
from collections.abc import Iterable
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import keras
from sklearn.base import clone

from crepe_kim.classifiers.cnn import CnnClassifier
from crepe_kim.errors import DataWarning, InputError
from crepe_kim.experiments.runs import portable_clone
from crepe_kim.experiments.search.spaces import Settings
from crepe_kim.experiments.store import Store
from crepe_kim.progress import Progress
from crepe_kim.training.cnn.callbacks import mode_of
from crepe_kim.training.cnn.checkpoint import Checkpoint
from crepe_kim.training.cnn.fitter import CnnFitter
from crepe_kim.training.cnn.part import build_cnn
from crepe_kim.training.devices import free_memory
from crepe_kim.training.pseudo_labels import teach
from crepe_kim.training.rows.data import TrainingData
from crepe_kim.training.settings.identity import identity, key_of

log = logging.getLogger(__name__)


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


def read_trials(folder: Path) -> list[Trial]:
    """Return the trials of the search in `folder`: the defaults', then the others as they ended."""
    store = Store(folder / "trials")
    trials = filter(None, (store.read(key, lambda record: Trial(**record)) for key in store.keys()))  # noqa: SIM118
    return sorted(trials, key=lambda trial: (bool(trial.params), trial.finished))


def best_trial(trials: Iterable[Trial], objective: str) -> Trial | None:
    """Return the best trial that never failed. The earliest wins a tie, so the defaults do."""
    trials = list(trials)
    failed = [trial.params for trial in trials if trial.error]  # perhaps only once promoted
    scored = {
        trial.score: trial
        for trial in reversed(trials)
        if trial.score is not None and trial.params not in failed
    }
    return scored[_best(scored, objective)] if scored else None


def _best(scores: Iterable[float], objective: str) -> float:
    return (min if mode_of(objective) == "min" else max)(scores)


@dataclass
class TrialRunner:
    """Runs the trials of the search in `folder`, which workers may share, and none twice."""

    base: CnnClassifier  # its epochs are the most that a trial gets, and span every schedule
    splits: list[TrainingData]
    objective: str
    folder: Path
    minutes: float | None
    start: float = 0.0

    def start_clock(self) -> None:
        """Count the search's time on from its last finished trial."""
        spent = max((trial.finished for trial in read_trials(self.folder)), default=0.0)
        self.start = time.monotonic() - spent

    def candidate(self, params: Settings) -> CnnClassifier:
        """Return the classifier of a trial's `params`."""
        return clone(self.base).set_params(**params)

    def is_late(self) -> bool:
        """Return whether the search's minutes are spent."""
        return self.minutes is not None and time.monotonic() - self.start > 60 * self.minutes

    @property
    def poor_score(self) -> float:
        """What keras-tuner is told of a failure. Hyperband stalls on trials that have no score."""
        return 2 * math.log(len(self.splits[0].task.classes)) if self.objective == "loss" else 0.0

    def run(self, params: Settings, epochs: int | None = None) -> Trial:
        """Run a trial. Unless it is the defaults', `OutOfTime` may end it between two epochs."""
        epochs = epochs or int(params.get("epochs") or self.base.epochs or 0)
        store, key = Store(self.folder / "trials"), f"{key_of(params, 12)}-{epochs}"
        if done := store.read(key, lambda record: Trial(**record)):
            return done
        start, score, error = time.monotonic(), None, None
        try:
            scores = [self._score(params, epochs, split) for split in range(len(self.splits))]
            score = statistics.fmean(scores, [len(split.validation) for split in self.splits])
        except (OutOfTime, OSError):  # not the settings' fault
            raise
        except Exception as failure:
            kind = "" if isinstance(failure, InputError) else f"{type(failure).__name__}: "
            error = f"{kind}{failure}"
        finally:
            free_memory()
        now = time.monotonic()
        trial = Trial(params, epochs, score, error, round(now - start, 1), now - self.start)
        store.write(key, asdict(trial))
        if error or epochs == self.candidate(params).epochs:  # it cannot be promoted
            for split in range(len(self.splits)):
                shutil.rmtree(self._run_dir(params, split), ignore_errors=True)
        self._report(trial)
        return trial

    def finish_challenger(self) -> None:
        """Give the best other trial all the epochs that the defaults had, as Hyperband may not."""
        while best := best_trial((t for t in read_trials(self.folder) if t.params), self.objective):
            if not replace(self, minutes=None).run(best.params).error:
                return

    def _score(self, params: Settings, epochs: int, split: int) -> float:
        def stop_if_late(epoch: int, logs: object) -> None:
            if params and self.is_late():
                raise OutOfTime

        # The teacher labels any unlabelled texts once, for all trials.
        [data] = self.splits[split : split + 1] = teach(
            self.base, [self.splits[split]], Progress(0)
        )
        run_dir = self._run_dir(params, split)
        settings = portable_clone(self.candidate(params), run_dir.name).set_params(verbose=0)
        spec = settings.network_spec()
        with warnings.catch_warnings():
            if params:  # about the data, the defaults have warned; a poor trial needs no warning
                warnings.simplefilter("ignore", DataWarning)
            fitter = CnnFitter(
                spec,
                settings,
                spec.epochs(settings, data),
                callbacks=[keras.callbacks.LambdaCallback(on_epoch_begin=stop_if_late)],
                checkpoint=Checkpoint(run_dir, identity(settings) | data.identity(), resume=True),
            )
            cnn = fitter.train(build_cnn(spec, settings, data), data, Progress(0), span=(0, epochs))
        return _best(cnn.record["history"][f"val_{self.objective}"][:epochs], self.objective)

    def _run_dir(self, params: Settings, split: int) -> Path:
        """Return the folder that trials of equal settings share, so that a promoted one goes on."""
        return self.folder / "checkpoints" / f"{key_of(params, 12)}-{split}"

    def _report(self, trial: Trial) -> None:
        outcome = f"failed: {trial.error}" if trial.error else f"{self.objective} {trial.score:.4f}"
        settings = ", ".join(f"{name}={value}" for name, value in trial.params.items())
        number = len(read_trials(self.folder))
        log.info(f"Trial {number} ({settings or 'defaults'}) to epoch {trial.epochs}: {outcome}")

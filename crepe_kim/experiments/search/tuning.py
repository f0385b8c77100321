"""`tune`: the defaults and other candidates are tried, and the best becomes a whole classifier."""

import logging
import math
import shutil
import tempfile
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import asdict, dataclass, replace
from functools import partial
from numbers import Integral
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure
from sklearn.base import clone

from crepe_kim.classifiers.cnn import CnnClassifier, require_cnn
from crepe_kim.classifiers.loading import load
from crepe_kim.errors import InputError, require_choice
from crepe_kim.experiments.parallel import share_gpus
from crepe_kim.experiments.search.spaces import Space
from crepe_kim.experiments.search.trials import Trial, TrialRunner, best_trial, read_trials
from crepe_kim.experiments.search.tuners import ORACLES, role, run_trials
from crepe_kim.experiments.store import Store
from crepe_kim.reports.evaluation import Labels
from crepe_kim.reports.plots import plot_trials
from crepe_kim.reports.result import Evaluation
from crepe_kim.runtime.folder import BEST, entries
from crepe_kim.runtime.tasks import OneLabel, SeveralLabels
from crepe_kim.runtime.texts import Texts
from crepe_kim.storage import StrPath, atomic_file, locked
from crepe_kim.training.rows.data import TrainingData
from crepe_kim.training.rows.preparation import prepare_fit
from crepe_kim.training.rows.reading import Column, HeldOutData, read_rows
from crepe_kim.training.rows.scoring import score_test_rows
from crepe_kim.training.settings.identity import differences, holds_run, identity, key_of

log = logging.getLogger(__name__)

OBJECTIVES = ("accuracy", "macro_f1", "micro_f1", "loss")
DEFAULT_OBJECTIVES = {OneLabel.name: "accuracy", SeveralLabels.name: "micro_f1"}
DEFAULT_TRIALS = 30
SEARCH_VERSION = 4


@dataclass(frozen=True)
class SearchResult:
    """What a search found. A trial's score is the CNN's alone, on rows used for selection.

    Attributes:
        objective: The name of that score.
        trials: The trial of the classifier's own settings, and then the others as they ended.
        winner: The best of them.
        best_classifier: The winner, finished with its other parts and fitted.
        test: Its scores on the test rows, if there were any.
    """

    objective: str
    trials: list[Trial]
    winner: Trial
    best_classifier: CnnClassifier
    test: Evaluation | None

    @property
    def best_params(self) -> dict[str, Any]:
        """With these set, the searched classifier's `fit` gives `best_classifier` again."""
        shared = ("epochs", "checkpoint_monitor")
        return {name: getattr(self.best_classifier, name) for name in shared} | self.winner.params

    @property
    def beat_defaults(self) -> bool:
        """Whether another trial beat the classifier's own settings."""
        return bool(self.winner.params)

    def plot(self) -> Figure:
        """Return a figure of each trial's score."""
        scores, epochs = zip(*((trial.score, trial.epochs) for trial in self.trials), strict=True)
        return plot_trials(scores, epochs, self.trials.index(self.winner), self.objective)

    def to_dict(self) -> dict[str, Any]:
        """Return the result as JSON holds it."""
        validation = self.best_classifier.validation_
        return {
            "objective": self.objective,
            "best_params": self.best_params,
            "best_score": self.winner.score,
            "default_score": self.trials[0].score,
            "beat_defaults": self.beat_defaults,
            "trials": [asdict(trial) for trial in self.trials],
            "validation": validation and validation.to_dict(),
            "test": self.test and self.test.to_dict(),
        }


def tune(
    classifier: CnnClassifier,
    texts: Texts,
    labels: Labels,
    *,
    out: StrPath | None = None,
    tuner: str = "hyperband",
    space: Mapping[str, Any] | StrPath | None = None,
    objective: str | None = None,
    folds: int | None = None,
    max_trials: int | None = None,
    minutes: float | None = None,
    validation_data: HeldOutData | None = None,
    test_data: HeldOutData | None = None,
    unlabelled: Texts | None = None,
    groups: Column | None = None,
    times: Column | None = None,
) -> SearchResult | None:
    """Try other settings than a classifier's own, and fit the best.

    Args:
        classifier: Its own settings, "the defaults", are the first trial.
        texts: A list, array or Series of strings.
        labels: Their labels, in any form that `fit` takes.
        out: A folder for the trials and the best model. A search that is there goes on.
        tuner: What proposes the trials: "hyperband", "bayesian", "random" or "grid".
        space: For each setting a list of values or a range, as a dict or a TOML file. By default,
            `default_space(classifier)`.
        objective: The validation score to compare: "accuracy", "macro_f1", "micro_f1" or "loss".
            By default the accuracy, or micro-F1 with several labels.
        folds: Average each trial over so many folds, in place of one split.
        max_trials: 30, unless `minutes` is given.
        minutes: Stop trying after so long.
        validation_data: The texts, labels and perhaps groups that score the trials.
        test_data: The same, on which the best model is scored, once.
        unlabelled: More texts for the classifier's teacher. The test texts are removed.
        groups: A value for each row. Rows of one value stay on one side of every split.
        times: A number or date for each row. The latest rows then score the trials.

    Returns:
        The trials and the best classifier. In a worker of a shared search, None.

    >>> from crepe_kim import KimClassifier, read_labelled
    >>> data = read_labelled("data/example.csv")
    >>> quick = KimClassifier(epochs=1, ngrams=False)
    >>> result = tune(quick, data.texts, data.labels, tuner="grid", space={"filters": [32]})
    >>> [trial.params for trial in result.trials]
    [{}, {'filters': 32}]
    """
    require_cnn(classifier)
    classifier.check_settings()
    rows = read_rows(
        classifier,
        texts,
        labels,
        validation_data,
        test_data=test_data,
        unlabelled=unlabelled,
        groups=groups,
        times=times,
    )
    return tune_rows(
        classifier,
        rows,
        out=out,
        tuner=tuner,
        space=space,
        objective=objective,
        folds=folds,
        max_trials=max_trials,
        minutes=minutes,
    )


def tune_rows(
    classifier: CnnClassifier,
    rows: TrainingData,
    *,
    out: StrPath | None,
    tuner: str,
    space: Mapping[str, Any] | StrPath | None,
    objective: str | None,
    folds: int | None,
    max_trials: int | None,
    minutes: float | None,
) -> SearchResult | None:
    """Do what `tune` does, with the `rows` that `read_rows` has made of its arguments."""
    require_cnn(classifier)
    require_choice("tuner", tuner, ORACLES)
    if objective is not None:
        require_choice("objective", objective, OBJECTIVES)
    _check_bounds(max_trials, minutes)
    if out is None and role() != "alone":
        raise InputError("A chief and its workers share a folder; name it with out=.")
    if not isinstance(classifier.random_state, Integral):
        raise InputError("Trials are compared under one seed; give random_state a number.")
    if folds is not None and (rows.validation or rows.is_ordered):
        raise InputError("Folds and validation rows or times both say what to score on; keep one.")
    if role() != "alone":
        share_gpus()

    out = out and Path(out).expanduser()
    base = clone(classifier)
    data = prepare_fit(base, rows)
    objective = objective or DEFAULT_OBJECTIVES[data.task.name]
    base.set_params(
        checkpoint_monitor=f"val_{objective}", epochs=base.network_spec().epochs(base, data)
    )
    checked = Space(base, space)
    if tuner == "hyperband" and "epochs" in checked.given:
        raise InputError("Hyperband shares out the epochs; give their most with --epochs instead.")
    splits = [data] if folds is None else _folds(base, rows, folds, data.seed)
    if not splits[0].validation:
        raise InputError("Trials need rows to score on; set validation_fraction, or use folds.")
    search = {"tuner": tuner, "objective": objective, "space": checked.given, "folds": folds}
    search["files in the space"] = checked.checksums or None
    limit = max_trials or (math.inf if minutes else DEFAULT_TRIALS)
    if tuner == "grid" and checked.size >= limit < math.inf:
        log.info(f"The search ends after {limit} trials, before the grid does.")

    with ExitStack() as stack:
        folder = Path(out or stack.enter_context(tempfile.TemporaryDirectory()) + "/search")
        runner = TrialRunner(base, splits, objective, folder, minutes)
        open_search = partial(_open_search, runner, identity(base) | data.identity() | search)
        if role() == "worker":
            return run_trials(tuner, checked, runner, limit, open_search)
        stack.enter_context(locked(folder))
        open_search()
        if role() == "chief":
            log.info("Handing out trials to the workers.")
        run_trials(tuner, checked, runner, limit, open_search)
        runner.run({})
        runner.finish_challenger()
        trials = read_trials(folder)
        if (winner := best_trial(trials, objective)) is None:
            raise InputError(f"Every trial failed. The defaults' error: {trials[0].error}")

        best = runner.candidate(winner.params)
        if holds_run(folder / BEST, identity(best) | data.identity()):
            best = load(folder / BEST).set_params(**best.get_params())
        else:
            log.info("Fitting the best trial's model.")
            run_dir = folder / "checkpoints" / key_of(winner.params)
            best.fit_rows(rows, run_dir=run_dir, resume=True)
            if out is not None:
                best.save(folder / BEST, overwrite=True)
        shutil.rmtree(folder / "checkpoints", ignore_errors=True)

        test = score_test_rows(best.trained_, rows) if rows.test else None
        result = SearchResult(objective, trials, winner, best, test)
        Store(folder).write("result", result.to_dict())
        with atomic_file(folder / "trials.png") as draft:
            result.plot().savefig(draft, dpi=150)
        return result


def _open_search(runner: TrialRunner, asked: dict[str, Any]) -> None:
    """Begin the `runner`'s search, or check that its folder holds the one that is `asked` for."""
    folder = runner.folder
    store = Store(folder)
    record = store.read("search", dict)
    if record is None:
        if folder.is_file() or entries(folder):
            raise InputError(f"{folder} holds other files; choose a new or empty folder.")
        record = {"version": SEARCH_VERSION, "identity": asked}
        store.write("search", record)
    if record["version"] != SEARCH_VERSION:
        remedy = "go on with that version, or start again in another folder"
        if (folder / "result.json").exists():
            remedy = "it is finished, so load its model, or start again in another folder"
        raise InputError(f"{folder} holds a search of another version of crepe_kim; {remedy}.")
    changed = differences(record["identity"], asked)
    if changed:
        raise InputError(
            f"The search in {folder} differs in its {', '.join(changed)}; go on with what its "
            "search.json records, or choose another folder."
        )
    trials = read_trials(folder)
    if trials:
        log.info(f"Keeping the {len(trials)} finished trial(s) in {folder}.")
    runner.start_clock()


def _folds(base: CnnClassifier, rows: TrainingData, folds: int, seed: int) -> list[TrainingData]:
    """Split the `rows` into folds, whose test rows are the trials' validation rows."""
    parts = rows.k_folds(folds, seed)
    return [prepare_fit(base, replace(fold, validation=fold.test)) for fold in parts]


def _check_bounds(max_trials: int | None, minutes: float | None) -> None:
    if max_trials is not None and max_trials < 1:
        raise InputError(f"max_trials cannot be {max_trials}; use one or more.")
    if minutes is not None and not 0 < minutes < math.inf:
        raise InputError(f"minutes cannot be {minutes}; give a number above zero.")

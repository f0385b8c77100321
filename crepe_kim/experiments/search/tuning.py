"""`tune`: the defaults and other candidates are tried, and the best becomes a whole classifier."""

import logging
import math
import shutil
import tempfile
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import asdict, dataclass, replace
from functools import partial
from numbers import Integral
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from sklearn.base import clone

from crepe_kim.classifiers.cnn import CnnClassifier, require_cnn
from crepe_kim.classifiers.loading import load
from crepe_kim.datasets.copies import have_copies
from crepe_kim.datasets.files.cells import counted
from crepe_kim.errors import InputError, require_choice
from crepe_kim.experiments.folds import Rows, with_unlabelled
from crepe_kim.experiments.parallel import share_gpus
from crepe_kim.experiments.search.spaces import Space
from crepe_kim.experiments.search.trials import Trial, TrialRunner, best_trial, read_trials
from crepe_kim.experiments.search.tuners import ORACLES, role, run_trials
from crepe_kim.experiments.store import Store
from crepe_kim.quiet import silenced
from crepe_kim.reports.evaluation import Labels, score_test_rows
from crepe_kim.reports.plots import plot_trials
from crepe_kim.reports.result import Evaluation
from crepe_kim.runtime.manifest import BEST, entries
from crepe_kim.runtime.tasks import OneLabel, SeveralLabels
from crepe_kim.runtime.texts import Texts, as_texts
from crepe_kim.storage import StrPath, atomic_file, locked
from crepe_kim.training.data import TrainingData, prepare_data, without
from crepe_kim.training.identity import differences, holds_run, identity, key_of
from crepe_kim.training.labels import labelled_rows
from crepe_kim.training.splitting import Column

log = logging.getLogger(__name__)

OBJECTIVES = ("accuracy", "macro_f1", "micro_f1", "loss")
DEFAULT_OBJECTIVES = {OneLabel.name: "accuracy", SeveralLabels.name: "micro_f1"}
DEFAULT_TRIALS = 30
SEARCH_VERSION = 3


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
    validation_data: tuple[Texts, Labels] | None = None,
    test_data: tuple[Texts, Labels] | None = None,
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
        validation_data: The texts and labels that score the trials.
        test_data: Texts and labels on which the best model is scored, once.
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
    require_choice("tuner", tuner, ORACLES)
    if objective is not None:
        require_choice("objective", objective, OBJECTIVES)
    _check_bounds(max_trials, minutes)
    if out is None and role() != "alone":
        raise InputError("A chief and its workers share a folder; name it with out=.")
    if not isinstance(classifier.random_state, Integral):
        raise InputError("Trials are compared under one seed; give random_state a number.")
    if folds is not None and (validation_data is not None or times is not None):
        raise InputError("Folds and validation rows or times both say what to score on; keep one.")
    if role() != "alone":
        share_gpus()

    out = out and Path(out).expanduser()
    base = clone(classifier)
    texts, test_texts = as_texts(texts), [] if test_data is None else as_texts(test_data[0])
    unlabelled = None if unlabelled is None else without(as_texts(unlabelled), test_texts, "test")
    extras: dict[str, Any] = {"unlabelled": unlabelled, "groups": groups, "times": times}
    if base.teacher is not None and test_texts:  # a row with no label may be a test text too
        has_label = np.isin(np.arange(len(texts)), Rows.read(texts, labels, base).positions)
        if (is_tested := ~has_label & have_copies(texts, test_texts)).any():
            log.info(
                f"Removed {counted(int(is_tested.sum()), 'test text')} from the unlabelled ones."
            )
            texts = ["" if drop else text for text, drop in zip(texts, is_tested, strict=True)]
    data = prepare_data(base, texts, labels, validation_data, **extras)
    objective = objective or DEFAULT_OBJECTIVES[data.task.name]
    base.set_params(
        checkpoint_monitor=f"val_{objective}", epochs=base.network_spec().epochs(base, data)
    )
    checked = Space(base, space)
    if tuner == "hyperband" and "epochs" in checked.given:
        raise InputError("Hyperband shares out the epochs; give their most with --epochs instead.")
    splits = (
        [data]
        if folds is None
        else _folds(
            base, Rows.read(texts, labels, base, groups=groups), unlabelled, folds, data.seed
        )
    )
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
        plain = clone(base).set_params(group_copies=False)
        ungrouped = partial(prepare_data, plain, texts, labels, validation_data, **extras)
        asked = identity(base) | data.identity() | search
        open_search = partial(_open_search, runner, asked, ungrouped)
        if role() == "worker":
            return run_trials(tuner, checked, runner, limit, open_search)
        stack.enter_context(locked(folder))
        if is_current := open_search():
            if role() == "chief":
                log.info("Handing out trials to the workers.")
            run_trials(tuner, checked, runner, limit, open_search)
            runner.run({})
            runner.finish_challenger()
        trials = read_trials(folder)
        if (winner := best_trial(trials, objective)) is None:
            raise InputError(f"Every trial failed. The defaults' error: {trials[0].error}")

        best = runner.candidate(winner.params)
        if not is_current or holds_run(folder / BEST, identity(best) | data.identity()):
            best = load(folder / BEST).set_params(**best.get_params())
        else:
            log.info("Fitting the best trial's model.")
            run_dir = folder / "checkpoints" / key_of(winner.params)
            best.fit(texts, labels, validation_data, run_dir=run_dir, resume=True, **extras)
            if out is not None:
                best.save(folder / BEST, overwrite=True)
        shutil.rmtree(folder / "checkpoints", ignore_errors=True)

        test = test_data and score_test_rows(
            best.trained_, *labelled_rows(best.trained_.task, *test_data), texts
        )
        result = SearchResult(objective, trials, winner, best, test)
        if is_current:
            Store(folder).write("result", result.to_dict())
            with atomic_file(folder / "trials.png") as draft:
                result.plot().savefig(draft, dpi=150)
        return result


def _open_search(
    runner: TrialRunner, asked: dict[str, Any], ungrouped: Callable[[], TrainingData]
) -> bool:
    """Begin or check the runner's search, and return False if an earlier version finished it."""
    folder, store = runner.folder, Store(runner.folder)
    if (record := store.read("search", dict)) is None:
        if folder.is_file() or entries(folder):
            raise InputError(f"{folder} holds other files; choose a new or empty folder.")
        store.write("search", record := {"version": SEARCH_VERSION, "identity": asked})
    changed = differences(record["identity"], asked)
    if record["version"] != SEARCH_VERSION:
        if record["version"] > SEARCH_VERSION or not (folder / "result.json").exists():
            raise InputError(
                f"{folder} holds a search of another version of crepe_kim; go on with that "
                "version, or start again in another folder."
            )
        # It had other defaults, and grouped no copies.
        with silenced():
            rows = _ungrouped_checksums(ungrouped())
        defaults = identity(type(runner.base)()) | runner.splits[0].identity()
        changed = [x for x in changed if x not in defaults or defaults[x] != asked[x]]
        if any(record["identity"].get(name) != value for name, value in rows.items()):
            raise InputError(
                f"{folder} holds an earlier version's finished search, of other rows or another "
                "split of them; use its model as it is, or choose another folder."
            )
    if changed:
        raise InputError(
            f"The search in {folder} differs in its {', '.join(changed)}; go on with what its "
            "search.json records, or choose another folder."
        )
    if trials := read_trials(folder):
        log.info(f"Keeping the {len(trials)} finished trial(s) in {folder}.")
    runner.start_clock()
    return record["version"] == SEARCH_VERSION


def _ungrouped_checksums(data: TrainingData) -> dict[str, Any]:
    """Return the identity that earlier versions gave the `data`."""
    rows = {"training rows": data.train, "validation rows": data.validation}
    rows["unlabelled texts"] = replace(data.unlabelled, targets=np.zeros(0))
    if data.out_of_scope:  # those rows were among the validation rows, in another order
        del rows["validation rows"]
    sums = {name: replace(x, kinship=None).checksum() if x else None for name, x in rows.items()}
    return sums | {"random_state": data.seed, "labels": data.task.classes.tolist()}


def _folds(
    base: CnnClassifier, rows: Rows, unlabelled: list[str] | None, folds: int, seed: int
) -> list[TrainingData]:
    """Deal the `rows` into folds, whose test rows are the trials' validation rows."""
    parts = rows.folds(folds, seed, group_copies=base.group_copies)
    parts = with_unlabelled(parts, rows.without_label, unlabelled)
    return [
        prepare_data(base, *x.train, x.test, unlabelled=x.unlabelled, groups=x.groups)
        for x in parts
    ]


def _check_bounds(max_trials: int | None, minutes: float | None) -> None:
    if max_trials is not None and max_trials < 1:
        raise InputError(f"max_trials cannot be {max_trials}; use one or more.")
    if minutes is not None and not 0 < minutes < math.inf:
        raise InputError(f"minutes cannot be {minutes}; give a number above zero.")

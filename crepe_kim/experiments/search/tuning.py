"""`tune`: the defaults and other candidates are tried, and the best becomes a whole classifier."""

import logging
import math
import shutil
import tempfile
from collections.abc import Mapping
from contextlib import ExitStack
from numbers import Integral
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from crepe_kim.classifiers.base import TextClassifier
from crepe_kim.classifiers.loading import load
from crepe_kim.datasets.copies import have_copies
from crepe_kim.datasets.files.cells import counted
from crepe_kim.errors import InputError, require_choice
from crepe_kim.experiments.folds import Rows
from crepe_kim.experiments.parallel import share_gpus
from crepe_kim.experiments.search.ledger import Ledger, as_started, first_release, write_json
from crepe_kim.experiments.search.result import SearchResult
from crepe_kim.experiments.search.spaces import Space
from crepe_kim.experiments.search.trials import TrialRunner, best_trial
from crepe_kim.experiments.search.tuners import ORACLES, role, run_trials
from crepe_kim.experiments.teaching import with_unlabelled
from crepe_kim.formats import folders
from crepe_kim.quiet import RETRACING, not_logging
from crepe_kim.reports.evaluation import Labels, score_test_rows
from crepe_kim.runtime.manifest import BEST
from crepe_kim.runtime.tasks import OneLabel, SeveralLabels
from crepe_kim.runtime.texts import Texts, as_texts
from crepe_kim.storage import StrPath, atomic_file, locked
from crepe_kim.training.checkpoint import recorded_identity
from crepe_kim.training.data import TrainingData, without
from crepe_kim.training.splitting import Column
from crepe_kim.training.tasks import labelled_rows

log = logging.getLogger(__name__)

OBJECTIVES = ("accuracy", "macro_f1", "micro_f1", "loss")
DEFAULT_OBJECTIVES = {OneLabel.name: "accuracy", SeveralLabels.name: "micro_f1"}
DEFAULT_TRIALS = 30


def tune(
    classifier: TextClassifier,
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
    >>> found = tune(quick, data.texts, data.labels, tuner="grid", space={"filters": [32]})
    >>> [trial.params for trial in found.trials]
    [{}, {'filters': 32}]
    """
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
    base = as_started(classifier, out)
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
    data = base.prepare(texts, labels, validation_data, **extras)
    objective = objective or DEFAULT_OBJECTIVES[data.task.name]
    epochs_by_rule = base.epochs is None
    base.set_params(checkpoint_monitor=f"val_{objective}", epochs=base.epochs_for(data))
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
    if splits[0].validation is None:
        raise InputError("Trials need rows to score on; set validation_fraction, or use folds.")
    search = {"tuner": tuner, "objective": objective, "space": checked.given, "folds": folds}
    search["files in the space"] = checked.checksums or None
    limit = max_trials or (math.inf if minutes else DEFAULT_TRIALS)
    if tuner == "grid" and checked.size >= limit < math.inf:
        log.info(f"The search ends after {limit} trials, before the grid does.")

    with ExitStack() as stack, not_logging(tf.get_logger(), RETRACING):
        folder = Path(out or stack.enter_context(tempfile.TemporaryDirectory()) + "/search")
        if role() != "worker":
            stack.enter_context(locked(folder))
        ledger = Ledger(folder, base.identity(data) | search, first_release(base))
        if role() != "worker":
            ledger.create()
            if recorded := len(ledger.trials()):
                log.info(f"Keeping the {recorded} finished trial(s) in {folder}.")
        if role() == "chief":
            log.info("Handing out trials to the workers.")
        runner = TrialRunner(base, splits, objective, ledger, minutes, epochs_by_rule)
        run_trials(tuner, checked, runner, limit)
        if role() == "worker":
            return None

        defaults = runner.run({})
        runner.finish_best_rival()
        trials = ledger.trials()
        if (winner := best_trial(trials, objective)) is None:
            raise InputError(f"Every trial failed. The defaults' error: {defaults.error}")
        # The winner goes on from its checkpoint, unless a whole fit trains its CNN in another way.
        starts_again = base.teacher is not None or (data.is_small and bool(base.ngrams))
        run_dir = ledger.run_dir(winner.params, folds or int(starts_again))
        best = runner.candidate(winner.params)
        # Version 0.1 always fixed the epochs, and what it began or saved is kept.
        is_begun = starts_again and recorded_identity(run_dir).get("epochs") == best.epochs
        is_kept = is_begun or folders.holds_run(folder / BEST, best.identity(data))
        if starts_again and not is_kept:
            best = runner.finalist(winner.params, data)
        if folders.holds_run(folder / BEST, best.identity(data)):
            best = load(folder / BEST).set_params(**best.get_params())
        else:
            log.info("Finishing the best trial's model.")
            best.fit(texts, labels, validation_data, run_dir=run_dir, resume=True, **extras)
            if out is not None:
                best.save(folder / BEST, overwrite=True)
        shutil.rmtree(ledger.checkpoints, ignore_errors=True)

        test = test_data and score_test_rows(
            best.trained_, *labelled_rows(best.trained_.task, *test_data), texts
        )
        result = SearchResult(objective, trials, winner, best, test)
        write_json(folder / "result.json", result.to_dict())
        with atomic_file(folder / "trials.png") as draft:
            result.plot().savefig(draft, dpi=150)
        return result


def _folds(
    base: TextClassifier, rows: Rows, unlabelled: list[str] | None, folds: int, seed: int
) -> list[TrainingData]:
    """A fold's test rows are its trials' validation rows."""
    parts = rows.deal(folds, seed, group_copies=base.group_copies).folds()
    parts = with_unlabelled(parts, rows.without_label, unlabelled)
    return [base.prepare(*fold.train, fold.test, **fold.extras) for fold in parts]


def _check_bounds(max_trials: int | None, minutes: float | None) -> None:
    if max_trials is not None and max_trials < 1:
        raise InputError(f"max_trials cannot be {max_trials}; use one or more.")
    if minutes is not None and not 0 < minutes < math.inf:
        raise InputError(f"minutes cannot be {minutes}; give a number above zero.")

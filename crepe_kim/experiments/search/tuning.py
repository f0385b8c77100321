"""`tune`: the defaults and other candidates are tried, and the best becomes a whole classifier."""

import logging
from collections.abc import Mapping
from functools import partial
from typing import Any

from crepe_kim.classifiers.cnn import CnnClassifier, require_cnn
from crepe_kim.errors import InputError
from crepe_kim.experiments.parallel import share_gpus
from crepe_kim.experiments.search.folder import (
    end_trials,
    have_trials_ended,
    load_best,
    open_search,
    save_best,
    search_folder,
    write_result,
)
from crepe_kim.experiments.search.plan import SearchOptions, plan_search
from crepe_kim.experiments.search.result import SearchResult
from crepe_kim.experiments.search.trials import Search, Trial
from crepe_kim.experiments.search.tuners import role, run_trials, wait_for_chief
from crepe_kim.reports.evaluation import Labels
from crepe_kim.runtime.texts import Texts
from crepe_kim.storage import StrPath, locked
from crepe_kim.training.rows.data import TrainingData
from crepe_kim.training.rows.reading import Column, HeldOutData, read_rows
from crepe_kim.training.rows.scoring import score_test_rows
from crepe_kim.training.settings.identity import key_of

log = logging.getLogger(__name__)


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
        unlabelled: More texts, as for `fit`. The test texts are removed.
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
    options = SearchOptions(
        tuner=tuner,
        space=space,
        objective=objective,
        folds=folds,
        max_trials=max_trials,
        minutes=minutes,
    )
    return tune_rows(classifier, rows, options, out)


def tune_rows(
    classifier: CnnClassifier, rows: TrainingData, options: SearchOptions, out: StrPath | None
) -> SearchResult | None:
    """Do what `tune` does, with the `rows` that `read_rows` has made of its arguments."""
    require_cnn(classifier)
    if role() != "alone":
        if out is None:
            raise InputError("A chief and its workers share a folder; name it with out=.")
        share_gpus()
    plan = plan_search(classifier, rows, options)

    with search_folder(out) as folder:
        search = Search(plan, folder)
        if role() == "worker":
            if wait_for_chief(unless=partial(have_trials_ended, folder, plan)):
                run_trials(search, on_joining=partial(_begin, search))
            return None
        with locked(folder):
            _begin(search)
            # The workers of a search that has ended do not come, so a chief must not wait for them.
            if role() == "alone" or not have_trials_ended(folder, plan):
                run_trials(search)
                end_trials(folder, plan)
            search.finish_contenders()
            trials = search.trials()
            winner = search.winner_of(trials)
            best = _fit_winner(search, winner, rows, save=out is not None)
            test = score_test_rows(best.trained_, rows) if rows.test else None
            result = SearchResult(plan.objective, trials, winner, best, test)
            write_result(folder, result)
    return result


def _begin(search: Search) -> None:
    """Begin a `search`, or go on from the trials that its folder has."""
    open_search(search.folder, search.plan)
    finished = search.trials()
    if finished:
        log.info(f"Keeping the {len(finished)} finished trial(s) in {search.folder}.")
    search.start_clock()


def _fit_winner(search: Search, winner: Trial, rows: TrainingData, *, save: bool) -> CnnClassifier:
    """Give the `winner`'s settings an ordinary fit with all parts, unless the folder has that."""
    candidate = search.plan.candidate(winner.params)
    best = load_best(search.folder, candidate, search.plan)
    if best is None:
        log.info("Fitting the best trial's model.")
        run_dir = search.store.checkpoint_dir(key_of(winner.params))
        best = candidate.fit_rows(rows, run_dir=run_dir, resume=True)
        if save:
            save_best(search.folder, best)
    search.store.drop_checkpoint()
    return best

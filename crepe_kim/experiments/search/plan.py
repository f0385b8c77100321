"""What a search is asked to do, checked against its classifier and its rows."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

from sklearn.base import clone

from crepe_kim.classifiers.cnn import CnnClassifier
from crepe_kim.errors import InputError, require_choice
from crepe_kim.experiments.search.spaces import Params, Space
from crepe_kim.runtime.tasks import OneLabel, SeveralLabels
from crepe_kim.storage import StrPath
from crepe_kim.training.rows.data import TrainingData
from crepe_kim.training.rows.preparation import prepare_fit
from crepe_kim.training.settings.identity import identity

TUNERS = ("hyperband", "bayesian", "random", "grid")
OBJECTIVES = ("accuracy", "macro_f1", "micro_f1", "loss")
DEFAULT_OBJECTIVES = {OneLabel.name: "accuracy", SeveralLabels.name: "micro_f1"}
DEFAULT_TRIALS = 30


@dataclass(frozen=True, kw_only=True)
class SearchOptions:
    """The arguments of `tune` that say how to search. Its docstring explains them."""

    tuner: str
    space: Mapping[str, Any] | StrPath | None
    objective: str | None
    folds: int | None
    max_trials: int | None
    minutes: float | None

    def __post_init__(self) -> None:
        require_choice("tuner", self.tuner, TUNERS)
        if self.objective is not None:
            require_choice("objective", self.objective, OBJECTIVES)
        if self.max_trials is not None and self.max_trials < 1:
            raise InputError(f"max_trials cannot be {self.max_trials}; use one or more.")
        if self.minutes is not None and not 0 < self.minutes < math.inf:
            raise InputError(f"minutes cannot be {self.minutes}; give a number above zero.")

    @property
    def trial_limit(self) -> float:
        """The most trials to run, which is infinite if only the minutes bound them."""
        if self.max_trials is not None:
            return self.max_trials
        return DEFAULT_TRIALS if self.minutes is None else math.inf


@dataclass(frozen=True, kw_only=True)
class SearchPlan:
    """All that is settled before the first trial.

    Attributes:
        options: What the user asked for.
        base: The settings that trials change. Its epochs are the most that a trial gets.
        objective: The validation score that trials are compared by.
        space: The settings to try.
        data: The rows as an ordinary fit of the `base` would use them.
        splits: What each trial is trained and scored on: that `data`, or folds.
    """

    options: SearchOptions
    base: CnnClassifier
    objective: str
    space: Space
    data: TrainingData
    splits: list[TrainingData]

    def candidate(self, params: Params) -> CnnClassifier:
        """Return the classifier of a trial's `params`."""
        return clone(self.base).set_params(**params)

    def identity(self) -> dict[str, Any]:
        """Return what tells this search from others. Its budget does not, so that it can grow."""
        search = {
            "tuner": self.options.tuner,
            "objective": self.objective,
            "space": self.space.given,
            "folds": self.options.folds,
            "files in the space": self.space.checksums or None,
        }
        return identity(self.base) | self.data.identity() | search


def plan_search(
    classifier: CnnClassifier, rows: TrainingData, options: SearchOptions
) -> SearchPlan:
    """Return the plan of a search from the `classifier`'s settings, or raise if it cannot run."""
    if not isinstance(classifier.random_state, Integral):
        raise InputError("Trials are compared under one seed; give random_state a number.")
    if options.folds is not None and (rows.validation or rows.is_ordered):
        raise InputError("Folds and validation rows or times both say what to score on; keep one.")

    base = clone(classifier)
    data = prepare_fit(base, rows)
    objective = options.objective or DEFAULT_OBJECTIVES[data.task.name]
    epochs = base.network_spec().epochs(base, data)
    base.set_params(checkpoint_monitor=f"val_{objective}", epochs=epochs)

    space = Space(base, options.space)
    if options.tuner == "hyperband" and "epochs" in space.given:
        raise InputError("Hyperband shares out the epochs; give their most with --epochs instead.")

    splits = [data]
    if options.folds is not None:  # a fold's test rows are the trials' validation rows
        folds = rows.k_folds(options.folds, data.seed)
        splits = [prepare_fit(base, replace(fold, validation=fold.test)) for fold in folds]
    if not splits[0].validation:
        raise InputError("Trials need rows to score on; set validation_fraction, or use folds.")
    return SearchPlan(
        options=options, base=base, objective=objective, space=space, data=data, splits=splits
    )

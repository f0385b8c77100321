"""How one value of a swept setting did, and how that differs from the first value."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import chain
from typing import Any

from crepe_kim.experiments.candidates import Candidate
from crepe_kim.experiments.fold_runs import FoldResult, Grid
from crepe_kim.experiments.significance import (
    Answers,
    mean_and_std,
    overlap_note,
    overlap_of,
    paired_difference,
)


@dataclass(frozen=True)
class SweptValue:
    """How one value of the setting did.

    Attributes:
        value: As JSON holds it, with a file or function reduced to its name.
        mean: Of its runs' scores, each of which counts by its test rows.
        std: Their standard deviation, or None for a single run.
        runs: How many there were: the folds times the seeds.
        p_value: Of the paired test against the first value, for which it is None.
        scores: Each run's, seed after seed.
        overlap_note: A sentence on the test rows that were also trained on, if any were.
        scores_alone: Each run's for the CNN, or the only part, without any blend or thresholds.
        mean_alone: The mean of those, or None if there are none.
        std_alone: Their standard deviation, or None if there are fewer than two.
        difference: From the first value, in the mean score that was tested.
        interval: The lower and upper bound of that difference, at 95%.
        name: What the table and the figure call it.
        overlap: The counts and the score that the `overlap_note` gives.
        lacking: The settings that a network of your own does not carry out.
    """

    value: Any
    mean: float
    std: float | None
    runs: int
    p_value: float | None
    scores: list[float]
    overlap_note: str | None
    scores_alone: list[float]
    mean_alone: float | None
    std_alone: float | None
    difference: float | None
    interval: list[float] | None
    name: str
    overlap: dict[str, Any]
    lacking: list[str]


def summarise(candidate: Candidate, grid: Grid, first: Grid, *, alone: bool) -> SweptValue:
    """Summarise a value's runs, and test them, or `alone` their CNNs, against the `first`."""
    runs = list(chain(*grid))
    answers = [run.answers for run in runs]
    answers_alone = [run.answers_alone for run in runs if run.answers_alone is not None]
    mean, std = _pooled(answers)
    mean_alone, std_alone = _pooled(answers_alone) if answers_alone else (None, None)

    tested = None
    if grid is not first:
        old = _tested_answers(first, alone=alone)
        tested = paired_difference(old, _tested_answers(grid, alone=alone))

    by_fold = []  # [folds, seeds]
    for fold in zip(*grid, strict=True):
        by_fold.append([run.test.to_dict(compact=True) for run in fold])
    overlap = overlap_of(by_fold)
    return SweptValue(
        value=candidate.value,
        mean=mean,
        std=std,
        runs=len(runs),
        p_value=tested.p_value if tested else None,
        scores=[run.score for run in answers],
        overlap_note=overlap_note(overlap),
        scores_alone=[run.score for run in answers_alone],
        mean_alone=mean_alone,
        std_alone=std_alone,
        difference=tested.value if tested else None,
        interval=list(tested.interval) if tested else None,
        name=candidate.name,
        overlap=overlap,
        lacking=runs[0].lacking,
    )


def _tested_answers(grid: Grid, *, alone: bool) -> list[list[Answers]]:
    """Return each run's answers [seeds, folds]. If `alone`, those with no blend or threshold."""

    def answers_of(run: FoldResult) -> Answers:
        if alone and run.answers_alone is not None:
            return run.answers_alone
        return run.answers

    return [list(map(answers_of, folds)) for folds in grid]


def _pooled(runs: Iterable[Answers]) -> tuple[float, float | None]:
    """Return the mean of the `runs`' scores by their rows, and the deviation of two or more."""
    runs = list(runs)
    scores = [run.score for run in runs]
    rows = [len(run.true) for run in runs]
    mean, std = mean_and_std(scores, rows)
    return mean, std if len(runs) > 1 else None

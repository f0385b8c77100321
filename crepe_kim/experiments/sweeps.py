"""One setting varied over seeds on the same folds, as in Zhang and Wallace's sensitivity study."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter
from sklearn.base import BaseEstimator

from crepe_kim.classifiers.base import TextClassifier
from crepe_kim.datasets.files import printable
from crepe_kim.errors import InputError
from crepe_kim.experiments.candidates import candidates_of, is_whole_model, model_name
from crepe_kim.experiments.estimators import as_classifier
from crepe_kim.experiments.fold_runs import FoldResult, Grid, run_grid, seed_range
from crepe_kim.experiments.parallel import Workers
from crepe_kim.experiments.runner import Runner
from crepe_kim.experiments.significance import (
    Answers,
    mean_and_std,
    overlap_note,
    overlap_of,
    paired_p_value,
)
from crepe_kim.experiments.store import Store
from crepe_kim.experiments.tables import ALONE, Table, shown
from crepe_kim.formats.folders import check_outside_models
from crepe_kim.reports.evaluation import Labels
from crepe_kim.runtime.texts import Texts
from crepe_kim.storage import StrPath, atomic_file
from crepe_kim.training.rows.reading import Column, HeldOutData, read_rows
from crepe_kim.training.settings import KimSettings, Settings
from crepe_kim.training.settings.declaration import Role, declared

# The n-grams would hide what these settings change, so the CNN is tested alone.
TESTED_ALONE = ("network", "model")
DEFAULT_FOLDS = 10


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


@dataclass(frozen=True)
class Sweep:
    """What a sweep found.

    Attributes:
        setting: The name of the setting that was varied.
        score: "accuracy", or "micro-F1" with several labels.
        test: The name of the paired test.
        results: One for each value, in the order given.
        caption: Says which model was scored, and what was tested.
    """

    setting: str
    score: str
    test: str
    results: list[SweptValue]
    caption: str

    def table(self) -> Table:
        """Return the results in percent, as a table whose `render` gives Markdown or LaTeX."""
        shows_alone = any(result.scores_alone for result in self.results)
        header = [self.setting, f"Test {self.score}"]
        if shows_alone:
            header.append("Alone")
        header += ["Difference", "p", "Runs"]

        rows = []
        for result in self.results:
            row: list[object] = [shown(result.value), _percent(result.mean, result.std)]
            if shows_alone:
                row.append(_percent(result.mean_alone, result.std_alone))
            if result.difference is None:
                row += ["-", "-"]
            else:
                row += [f"{100 * result.difference:+.1f}", f"{result.p_value:.2g}"]
            rows.append([*row, result.runs])
        return Table(header, rows, caption=self.caption)

    def remarks(self) -> list[str]:
        """Return the sentences that belong under the table's caption."""
        return [
            f"With {self.setting}={shown(result.value)}: {result.overlap_note}"
            for result in self.results
            if result.overlap_note
        ]

    def plot(self) -> Figure:
        """Return a figure of each run's score, with each value's mean and standard deviation."""
        figure = Figure(figsize=(7, 1.2 + 0.45 * len(self.results)), layout="constrained")
        axes = figure.add_subplot(xlabel=f"Test {self.score}", ylabel=self.setting)
        for position, result in enumerate(self.results):
            axes.plot(result.scores, [position + 0.2] * result.runs, ".", color="grey", alpha=0.5)
            axes.errorbar(result.mean, position, xerr=result.std, fmt="o", color="C0", capsize=4)
            if result.scores_alone:
                heights = [position - 0.2] * len(result.scores_alone)
                axes.plot(result.scores_alone, heights, "x", color="C1")
                axes.legend(axes.lines[-1:], ["Alone"])
        names = [printable(shown(result.value), 40) for result in self.results]
        axes.set_yticks(range(len(names)), names, parse_math=False, usetex=False)
        axes.set_ylim(len(names) - 0.4, -0.5)
        axes.xaxis.set_major_formatter(PercentFormatter(1))
        axes.grid(axis="x", alpha=0.3)
        return figure

    def to_dict(self) -> dict[str, Any]:
        """Return the attributes as JSON holds them."""
        return asdict(self)


def sweep(
    classifier: BaseEstimator,
    texts: Texts,
    labels: Labels,
    vary: Mapping[str, Sequence[Any]],
    *,
    groups: Column | None = None,
    seeds: int = 3,
    folds: int | None = None,
    test_data: HeldOutData | None = None,
    validation_data: HeldOutData | None = None,
    unlabelled: Texts | None = None,
    out: StrPath | None = None,
    jobs: int = 1,
    scheduler: str | None = None,
) -> Sweep:
    """Score each value of one setting on the same folds and seeds, and test it against the first.

    Args:
        classifier: It holds the other settings, as for `cross_validate`.
        texts: A list, array or Series of strings.
        labels: Their labels, in any form that `fit` takes.
        vary: The setting and its values, such as `{"network": [None, my_builder]}`. The values of
            "model" are estimators, or "kim", "crepe" and "ngrams". Networks and models are
            tested without any n-gram part.
        groups: A value for each row, such as its author. Rows of one value share a fold, as the
            copies of a text always do.
        seeds: How many times to fit each fold, each time with the next seed for the weights.
        folds: How many folds to make; ten, unless there is `test_data`.
        test_data: Texts and their labels, to score on in place of folds.
        validation_data: With `test_data`, the texts and labels that choose the epoch.
        unlabelled: More texts, as for `fit`. A fold's test texts are removed.
        out: A folder for the table, the plot and each finished fit, which is never made twice.
        jobs: How many processes fit at once; -1 for every core.
        scheduler: The address of a Dask cluster to fit on.

    Returns:
        Each value's mean, spread and p-value.

    >>> from crepe_kim import KimClassifier, read_labelled
    >>> data = read_labelled("data/example.csv")
    >>> quick, vary = KimClassifier(epochs=1, ngrams=False), {"learning_rate": [1e-6, 0.02]}
    >>> slow, fast = sweep(quick, data.texts, data.labels, vary, folds=2, seeds=1).results
    >>> fast.mean > slow.mean, fast.runs
    (True, 2)
    """
    check_outside_models(out)
    runner = Runner(Store(out), Workers(jobs, scheduler))
    classifier = as_classifier(classifier)
    name, given = _varied_setting(classifier, vary)
    candidates, values = candidates_of(classifier, name, given)
    seed_list = seed_range(classifier, seeds, must_repeat=out is not None)
    has_test_set = test_data is not None
    if (has_test_set and folds is not None) or (validation_data is not None and not has_test_set):
        raise InputError(
            "A sweep scores on folds or on test_data, and validation_data goes with test_data; "
            "keep one of the two ways."
        )

    data = read_rows(
        _reading_settings(classifier, list(candidates.values())),
        texts,
        labels,
        validation_data,
        test_data=test_data,
        unlabelled=unlabelled,
        groups=groups,
    )
    if has_test_set:
        parts = [data]
        test = "t-test over rows and seeds"
    else:
        parts = data.k_folds(DEFAULT_FOLDS if folds is None else folds, seed_list[0])
        test = "corrected resampled t-test"
    grids = run_grid(runner, candidates, parts, seed_list)

    first = next(iter(grids.values()))
    alone = name in TESTED_ALONE
    results = [_summary(values[title], grids[title], first, alone=alone) for title in grids]
    score, _ = first[0][0].test.headline
    caption = _caption(classifier, name, list(candidates.values()), results, test)
    swept = Sweep(name, score, test, results, caption)
    if out is not None:
        _write(swept, Path(out).expanduser())
    return swept


def _varied_setting(
    classifier: TextClassifier, vary: Mapping[str, Sequence[Any]]
) -> tuple[str, Sequence[Any]]:
    """Return the name of the one setting in `vary` and its values, if a sweep can compare them."""
    if len(vary) != 1:
        raise InputError("A sweep varies one setting; name one, or use tune to search several.")
    [(name, given)] = vary.items()
    if isinstance(given, str) or not isinstance(given, Sequence | np.ndarray) or len(given) < 2:
        raise InputError(f"A sweep compares values; give two or more for {name}.")
    entry = declared(classifier).get(name)
    if name == "random_state" or (entry and entry.role is Role.DISPLAY):
        raise InputError(f"{name} does not change the model; vary another setting.")
    return name, given


def _reading_settings(classifier: TextClassifier, candidates: list[TextClassifier]) -> Settings:
    """Return the settings under which the rows are read once, for all `candidates`."""
    # Unlabelled texts are read if any candidate can use them.
    teachers = [candidate.teacher for candidate in candidates if candidate.teacher is not None]
    return KimSettings(
        teacher=teachers[0] if teachers else None,
        word2vec=any(candidate.uses_unlabelled for candidate in candidates),
        out_of_scope=candidates[0].out_of_scope,
        group_copies=classifier.group_copies,
    )


def _caption(
    classifier: TextClassifier,
    name: str,
    candidates: list[TextClassifier],
    results: list[SweptValue],
    test: str,
) -> str:
    """Say which model was scored in the sweep of the setting `name`, and what was tested."""
    sentences = []
    if not is_whole_model(classifier, name):
        sentences.append(f"Model: {model_name(classifier, without=name)}.")
    if any(result.scores_alone for result in results):
        tested = "the score alone" if name in TESTED_ALONE else "the test score"
        sentences += [ALONE, f"The difference and p are of {tested}."]
    networks = [getattr(candidate, "stock_network", None) for candidate in candidates]
    if name == "network" and "residual" in networks:
        sentences.append("A builder reads the paper's frames, and none is the residual layout.")
    sentences.append(f"p is against the first value ({test}).")
    return " ".join(sentences)


def _summary(value: Any, grid: Grid, first: Grid, *, alone: bool) -> SweptValue:
    """Summarise a value's runs, and test them, or `alone` their CNNs, against the `first`."""
    runs = list(chain(*grid))
    answers = [run.answers for run in runs]
    answers_alone = [run.answers_alone for run in runs if run.answers_alone is not None]
    mean, std = _pooled(answers)
    mean_alone, std_alone = _pooled(answers_alone) if answers_alone else (None, None)

    p_value = None
    difference = None
    if grid is not first:
        old = _tested_answers(first, alone=alone)
        new = _tested_answers(grid, alone=alone)
        p_value = paired_p_value(old, new)
        old_mean, _ = _pooled(chain(*old))
        new_mean, _ = _pooled(chain(*new))
        difference = new_mean - old_mean

    by_fold = []  # [folds, seeds]
    for fold in zip(*grid, strict=True):
        by_fold.append([run.test.to_dict(compact=True) for run in fold])
    return SweptValue(
        value=value,
        mean=mean,
        std=std,
        runs=len(runs),
        p_value=p_value,
        scores=[run.score for run in answers],
        overlap_note=overlap_note(overlap_of(by_fold)),
        scores_alone=[run.score for run in answers_alone],
        mean_alone=mean_alone,
        std_alone=std_alone,
        difference=difference,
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


def _percent(mean: float | None, std: float | None) -> str:
    if mean is None:
        return "-"
    if std is None:
        return f"{100 * mean:.1f}"
    return f"{100 * mean:.1f} ± {100 * std:.1f}"


def _write(swept: Sweep, folder: Path) -> None:
    table = swept.table()
    texts = {
        "md": table.render("markdown"),
        "tex": table.render("latex"),
        "json": json.dumps(swept.to_dict(), indent=1) + "\n",
    }
    for suffix, text in texts.items():
        with atomic_file(folder / f"sweep-{swept.setting}.{suffix}") as draft:
            draft.write_text(text, "utf-8")
    with atomic_file(folder / f"sweep-{swept.setting}.png") as draft:
        swept.plot().savefig(draft, dpi=150)

"""One setting varied over seeds on the same folds, as in Zhang and Wallace's sensitivity study."""

import json
import statistics
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter
from sklearn.base import clone

from crepe_kim.classifiers.base import TextClassifier
from crepe_kim.datasets.files import printable
from crepe_kim.errors import InputError
from crepe_kim.experiments.folds import Rows, with_unlabelled
from crepe_kim.experiments.parallel import Workers
from crepe_kim.experiments.runs import FoldResult, run_grid, seed_range
from crepe_kim.experiments.significance import overlap_note, overlap_of, paired_p_value
from crepe_kim.experiments.tables import Table
from crepe_kim.reports.evaluation import Labels
from crepe_kim.runtime.texts import Texts, as_texts
from crepe_kim.storage import StrPath, atomic_file
from crepe_kim.training.declaration import Role, declared
from crepe_kim.training.splitting import Column


@dataclass(frozen=True)
class SweptValue:
    """How one value of the setting did.

    Attributes:
        value: As JSON holds it, with a file or function reduced to its name.
        mean: Of its runs' scores.
        std: Their standard deviation, or None for a single run.
        runs: How many there were: the folds times the seeds.
        p_value: Of the paired test against the first value, for which it is None.
        scores: Each run's, seed after seed.
        overlap_note: A sentence on the test rows that were also trained on, if any were.
    """

    value: Any
    mean: float
    std: float | None
    runs: int
    p_value: float | None
    scores: list[float]
    overlap_note: str | None


@dataclass(frozen=True)
class Sweep:
    """What a sweep result.

    Attributes:
        setting: The name of the setting that was varied.
        score: "accuracy", or "micro-F1" with several labels.
        test: The name of the paired test.
        results: One for each value, in the order given.
    """

    setting: str
    score: str
    test: str
    results: list[SweptValue]

    def table(self) -> Table:
        """Return the results in percent, as a table whose `render` gives Markdown or LaTeX."""

        def row(result: SweptValue) -> list[object]:
            spread = "" if result.std is None else f" ± {100 * result.std:.1f}"
            tested = ["-", "-"]
            if result.p_value is not None:
                tested = [
                    f"{100 * (result.mean - self.results[0].mean):+.1f}",
                    f"{result.p_value:.2g}",
                ]
            return [_shown(result.value), f"{100 * result.mean:.1f}{spread}", *tested, result.runs]

        header = [self.setting, f"Test {self.score}", "Difference", "p", "Runs"]
        return Table(header, list(map(row, self.results)))

    def remarks(self) -> list[str]:
        """Return the sentences that belong under the table."""
        noted = (result for result in self.results if result.overlap_note)
        return [
            f"p is against the first value ({self.test}).",
            *(f"With {self.setting}={_shown(f.value)}: {f.overlap_note}" for f in noted),
        ]

    def plot(self) -> Figure:
        """Return a figure of each run's score, with each value's mean and standard deviation."""
        figure = Figure(figsize=(7, 1.2 + 0.45 * len(self.results)), layout="constrained")
        axes = figure.add_subplot(xlabel=f"Test {self.score}", ylabel=self.setting)
        for position, result in enumerate(self.results):
            axes.plot(result.scores, [position + 0.2] * result.runs, ".", color="grey", alpha=0.5)
            axes.errorbar(result.mean, position, xerr=result.std, fmt="o", color="C0", capsize=4)
        names = [printable(_shown(result.value), 40) for result in self.results]
        axes.set_yticks(range(len(names)), names, parse_math=False, usetex=False)
        axes.set_ylim(len(names) - 0.4, -0.5)
        axes.xaxis.set_major_formatter(PercentFormatter(1))
        axes.grid(axis="x", alpha=0.3)
        return figure

    def to_dict(self) -> dict[str, Any]:
        """Return the attributes as JSON holds them."""
        return asdict(self)


def sweep(
    classifier: TextClassifier,
    texts: Texts,
    labels: Labels,
    vary: Mapping[str, Sequence[Any]],
    *,
    groups: Column | None = None,
    seeds: int = 3,
    folds: int | None = None,
    test_data: tuple[Texts, Labels] | None = None,
    validation_data: tuple[Texts, Labels] | None = None,
    unlabelled: Texts | None = None,
    out: StrPath | None = None,
    jobs: int = 1,
    scheduler: str | None = None,
) -> Sweep:
    """Score each value of one setting on the same folds and seeds, and test it against the first.

    Args:
        classifier: It holds the other settings. Its `random_state` also deals the folds.
        texts: A list, array or Series of strings.
        labels: Their labels, in any form that `fit` takes.
        vary: The setting and its values, such as `{"network": [None, my_builder]}`.
        groups: A value for each row, such as its author. Rows of one value share a fold, as the
            copies of a text always do.
        seeds: How many times to fit each fold, each time with the next seed for the weights.
        folds: How many folds to make; ten, unless there is `test_data`.
        test_data: Texts and their labels, to score on in place of folds.
        validation_data: With `test_data`, the texts and labels that choose the epoch.
        unlabelled: More texts for the classifier's teacher. A fold's test texts are removed.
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
    workers, texts = Workers(jobs, scheduler), as_texts(texts)
    name, candidates = _candidates(classifier, vary)
    seed_list = seed_range(classifier, seeds, must_repeat=out is not None)
    rows = Rows.read(texts, labels, *candidates.values(), groups=groups)
    if test_data is None and validation_data is None:
        count = 10 if folds is None else folds
        parts = rows.folds(count, seed_list[0], group_copies=classifier.group_copies)
    elif test_data is not None and folds is None:
        parts = [rows.against(test_data, validation_data)]
    else:
        raise InputError(
            "A sweep scores on folds or on test_data, and validation_data goes with test_data; "
            "keep one of the two ways."
        )
    parts = with_unlabelled(parts, rows.without_label, unlabelled)
    runs = run_grid(candidates, parts, seed_list, workers, out)

    first = next(iter(runs.values()))
    swept = Sweep(
        setting=name,
        score=first[0][0].test.headline[0],
        test="corrected resampled t-test" if len(parts) > 1 else "t-test over rows and seeds",
        results=[
            _summary(candidates[title].portable_settings()[name], runs_of_value, first)
            for title, runs_of_value in runs.items()
        ],
    )
    if out is not None:
        _write(swept, Path(out).expanduser())
    return swept


def _candidates(
    classifier: TextClassifier, vary: Mapping[str, Sequence[Any]]
) -> tuple[str, dict[str, TextClassifier]]:
    if len(vary) != 1:
        raise InputError("A sweep varies one setting; name one, or use tune to search several.")
    [(name, values)] = vary.items()
    if isinstance(values, str) or not isinstance(values, Sequence | np.ndarray) or len(values) < 2:
        raise InputError(f"A sweep compares values; give two or more for {name}.")
    candidates = {}
    for value in values:
        candidate = clone(classifier).set_params(**{name: value})
        if name == "random_state" or declared(classifier)[name].role is Role.DISPLAY:
            raise InputError(f"{name} does not change the model; vary another setting.")
        candidate.check_settings()
        candidate.checksums()  # every file is found before the first fit
        title = f"{name}={_shown(candidate.portable_settings()[name]):.60}"
        while title in candidates:  # two files or functions may have one name
            title += "+"
        candidates[title] = candidate
    return name, candidates


def _summary(
    value: Any, runs_of_value: list[list[FoldResult]], first: list[list[FoldResult]]
) -> SweptValue:
    before, after = (
        [[fold.answers for fold in folds] for folds in runs] for runs in (first, runs_of_value)
    )
    scores = [answers.score for folds in after for answers in folds]
    spread = statistics.stdev(scores) if len(scores) > 1 else None
    p_value = None if runs_of_value is first else paired_p_value(before, after)
    overlap = overlap_of(
        [
            [run.test.to_dict(compact=True) for run in fold]
            for fold in zip(*runs_of_value, strict=True)
        ]
    )
    mean = statistics.fmean(scores)
    return SweptValue(value, mean, spread, len(scores), p_value, scores, overlap_note(overlap))


def _shown(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value).replace("null", "none")


def _write(swept: Sweep, folder: Path) -> None:
    texts = {"md": swept.table().render(), "tex": swept.table().render("latex")}
    for suffix, text in (texts | {"json": json.dumps(swept.to_dict(), indent=1) + "\n"}).items():
        with atomic_file(folder / f"sweep-{swept.setting}.{suffix}") as draft:
            draft.write_text(text, "utf-8")
    with atomic_file(folder / f"sweep-{swept.setting}.png") as draft:
        swept.plot().savefig(draft, dpi=150)

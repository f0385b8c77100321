"""One setting varied over seeds on the same folds, as in Zhang and Wallace's sensitivity study."""

import json
import statistics
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter
from sklearn.base import BaseEstimator, clone

from crepe_kim.classifiers.base import TextClassifier
from crepe_kim.classifiers.loading import classifier_class
from crepe_kim.classifiers.presets import PRESETS
from crepe_kim.datasets.files import printable
from crepe_kim.errors import InputError
from crepe_kim.experiments.cross_validation import mean_and_std
from crepe_kim.experiments.estimators import as_classifier
from crepe_kim.experiments.parallel import Workers
from crepe_kim.experiments.runs import FoldResult, run_grid, seed_range
from crepe_kim.experiments.significance import Answers, overlap_note, overlap_of, paired_p_value
from crepe_kim.experiments.tables import ALONE, Table, listed, shown
from crepe_kim.reports.evaluation import Labels
from crepe_kim.runtime.texts import Texts, as_texts
from crepe_kim.storage import StrPath, atomic_file
from crepe_kim.training.rows.reading import Column, HeldOutData, read_rows
from crepe_kim.training.settings import Settings
from crepe_kim.training.settings.declaration import Role, builtin, declared

BY_NETWORK = "network", "model"  # n-grams would hide what these change, so the CNN alone is tested
Grid = list[list[FoldResult]]  # [seeds, folds]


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
        scores_alone: Each run's for the CNN, or the only part, without any blend or thresholds.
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

        def row(result: SweptValue) -> list[object]:
            scores = [_percent(result.scores), *[_percent(result.scores_alone)] * shows_alone]
            tested = ["-", "-"]
            if result.difference is not None:
                tested = [f"{100 * result.difference:+.1f}", f"{result.p_value:.2g}"]
            return [shown(result.value), *scores, *tested, result.runs]

        header = [self.setting, f"Test {self.score}", *["Alone"] * shows_alone]
        rows = list(map(row, self.results))
        return Table([*header, "Difference", "p", "Runs"], rows, caption=self.caption)

    def remarks(self) -> list[str]:
        """Return the sentences that belong under the table's caption."""
        noted = (result for result in self.results if result.overlap_note)
        return [f"With {self.setting}={shown(x.value)}: {x.overlap_note}" for x in noted]

    def plot(self) -> Figure:
        """Return a figure of each run's score, with each value's mean and standard deviation."""
        figure = Figure(figsize=(7, 1.2 + 0.45 * len(self.results)), layout="constrained")
        axes = figure.add_subplot(xlabel=f"Test {self.score}", ylabel=self.setting)
        for position, result in enumerate(self.results):
            axes.plot(result.scores, [position + 0.2] * result.runs, ".", color="grey", alpha=0.5)
            axes.errorbar(result.mean, position, xerr=result.std, fmt="o", color="C0", capsize=4)
            if alone := result.scores_alone:
                axes.plot(alone, [position - 0.2] * result.runs, "x", color="C1")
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
    classifier = as_classifier(classifier)
    name, candidates, values = _candidates(classifier, vary)
    seed_list = seed_range(classifier, seeds, must_repeat=out is not None)
    has_test_set = test_data is not None
    if (has_test_set and folds is not None) or (validation_data is not None and not has_test_set):
        raise InputError(
            "A sweep scores on folds or on test_data, and validation_data goes with test_data; "
            "keep one of the two ways."
        )
    # Unlabelled texts are read if any candidate can use them.
    teachers = [x.teacher for x in candidates.values() if x.teacher is not None]
    reading = Settings(
        teacher=teachers[0] if teachers else None,
        out_of_scope=next(iter(candidates.values())).out_of_scope,
        group_copies=classifier.group_copies,
    )
    extras: dict[str, Any] = {"test_data": test_data, "unlabelled": unlabelled, "groups": groups}
    data = read_rows(reading, texts, labels, validation_data, **extras)
    parts = [data] if has_test_set else data.k_folds(10 if folds is None else folds, seed_list[0])
    runs = run_grid(candidates, parts, seed_list, workers, out)

    first, fits = next(iter(runs.values())), candidates.values()
    test = "corrected resampled t-test" if len(parts) > 1 else "t-test over rows and seeds"
    results = [_summary(values[x], runs[x], first, alone=name in BY_NETWORK) for x in runs]
    caption = [f"Model: {_label(classifier, without=name)}."] * (not _is_model(classifier, name))
    if any(result.scores_alone for result in results):
        tested = "the score alone" if name in BY_NETWORK else "the test score"
        caption += [ALONE, f"The difference and p are of {tested}."]
    if name == "network" and "residual" in [getattr(x, "stock_network", "") for x in fits]:
        caption.append("A builder reads the paper's frames, and none is the residual layout.")
    caption.append(f"p is against the first value ({test}).")
    swept = Sweep(name, first[0][0].test.headline[0], test, results, " ".join(caption))
    if out is not None:
        _write(swept, Path(out).expanduser())
    return swept


def _candidates(
    classifier: TextClassifier, vary: Mapping[str, Sequence[Any]]
) -> tuple[str, dict[str, TextClassifier], dict[str, Any]]:
    """Return the setting's name, and by each run's title its classifier and its value as shown."""
    if len(vary) != 1:
        raise InputError("A sweep varies one setting; name one, or use tune to search several.")
    [(name, given)] = vary.items()
    if isinstance(given, str) or not isinstance(given, Sequence | np.ndarray) or len(given) < 2:
        raise InputError(f"A sweep compares values; give two or more for {name}.")
    entry = declared(classifier).get(name)
    if name == "random_state" or (entry and entry.role is Role.DISPLAY):
        raise InputError(f"{name} does not change the model; vary another setting.")
    candidates, values = {}, {}
    for value in given:
        if _is_model(classifier, name):
            candidate = _model(classifier, value)
            value = _label(candidate)
        else:
            candidate = clone(classifier).set_params(**{name: value})
            value = json.loads(json.dumps(builtin(value), default=repr))
            value = candidate.portable_settings().get(name, value)
        candidate.check_settings()
        candidate.checksums()  # every file is found before the first fit
        while (title := f"{name}={shown(value)}") in candidates:
            value = f"{shown(value)}+"  # two files or functions may have one name
        candidates[title], values[title] = candidate, value
    return name, candidates, values


def _is_model(classifier: TextClassifier, name: str) -> bool:
    """Return whether `name` stands for the whole model, and not for a pipeline's step."""
    return name == "model" and "estimator__model" not in classifier.get_params()


def _model(classifier: TextClassifier, model: str | BaseEstimator) -> TextClassifier:
    """Return a `model`. One that is named takes those of the `classifier`'s changes that it has."""
    if not isinstance(model, str) or model == classifier.kind:
        return as_classifier(classifier if isinstance(model, str) else model)
    preset, changes = _nearest_preset(classifier) if classifier.kind in PRESETS else ("", {})
    kind = classifier_class(model)
    shared = {name: getattr(classifier, name) for name in changes.keys() & declared(kind)}
    return kind.from_preset(preset if preset in PRESETS[model] else "default", **shared)


def _nearest_preset(classifier: TextClassifier) -> tuple[str, dict[str, Any]]:
    """Return the preset that the `classifier` is most like, and what it changes in that."""
    found = ((x, _changes(classifier, classifier.from_preset(x))) for x in PRESETS[classifier.kind])
    return min(found, key=lambda pair: len(pair[1]))


def _changes(classifier: TextClassifier, start: TextClassifier) -> dict[str, Any]:
    """Return the settings that shape the `classifier`'s results and are not those of `start`."""
    usual, known = start.portable_settings(), declared(classifier)
    settings = classifier.portable_settings().items()
    return {k: v for k, v in settings if v != usual[k] and known[k].role is not Role.DISPLAY}


def _label(classifier: TextClassifier, without: str = "") -> str:
    """Name a `classifier` by its nearest preset and its changes, except that of `without`."""
    if classifier.kind not in PRESETS:
        return classifier.portable_settings()["estimator"]
    preset, changes = _nearest_preset(classifier)
    changes.pop(without, None)
    is_stock = type(classifier) is classifier_class(classifier.kind)
    name = classifier.kind if is_stock else type(classifier).__name__
    return ", ".join([name, *[f"preset {preset}"] * (preset != "default"), *listed(changes)])


def _summary(value: Any, runs: Grid, first: Grid, *, alone: bool) -> SweptValue:
    """Summarise a value's `runs`, and test them, or `alone` their CNNs, against the `first`."""

    rows = [run.test.rows for run in chain(*runs)]

    def tested(grid: Grid) -> list[list[Answers]]:
        return [[(run.answers_alone if alone else None) or run.answers for run in x] for x in grid]

    def mean(grid: Grid) -> float:
        return statistics.fmean([answers.score for answers in chain(*tested(grid))], rows)

    scores = [run.answers.score for run in chain(*runs)]
    by_fold = [[run.test.to_dict(compact=True) for run in x] for x in zip(*runs, strict=True)]
    pooled, std = mean_and_std(scores, rows)
    return SweptValue(
        value=value,
        mean=pooled,
        std=std if len(scores) > 1 else None,
        runs=len(scores),
        p_value=None if runs is first else paired_p_value(tested(first), tested(runs)),
        scores=scores,
        overlap_note=overlap_note(overlap_of(by_fold)),
        scores_alone=[run.answers_alone.score for run in chain(*runs) if run.answers_alone],
        difference=None if runs is first else mean(runs) - mean(first),
    )


def _percent(scores: list[float]) -> str:
    spread = f" ± {100 * statistics.stdev(scores):.1f}" if len(scores) > 1 else ""
    return f"{100 * statistics.fmean(scores):.1f}{spread}" if scores else "-"


def _write(swept: Sweep, folder: Path) -> None:
    texts = {"md": swept.table().render(), "tex": swept.table().render("latex")}
    for suffix, text in (texts | {"json": json.dumps(swept.to_dict(), indent=1) + "\n"}).items():
        with atomic_file(folder / f"sweep-{swept.setting}.{suffix}") as draft:
            draft.write_text(text, "utf-8")
    with atomic_file(folder / f"sweep-{swept.setting}.png") as draft:
        swept.plot().savefig(draft, dpi=150)

"""One setting varied over seeds on the same folds, as in Zhang and Wallace's sensitivity study."""

import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from sklearn.base import BaseEstimator

from crepe_kim.classifiers.base import TextClassifier
from crepe_kim.errors import InputError
from crepe_kim.experiments.candidates import (
    Values,
    candidates_of,
    is_whole_model,
    model_name,
)
from crepe_kim.experiments.estimators import as_classifier
from crepe_kim.experiments.fold_runs import run_grid, seed_range
from crepe_kim.experiments.learning_curves import ROWS, check_sizes
from crepe_kim.experiments.parallel import Workers
from crepe_kim.experiments.runner import Runner
from crepe_kim.experiments.significance import overlap_notes
from crepe_kim.experiments.store import Store
from crepe_kim.experiments.sweep_plots import sweep_figure, write_figure
from crepe_kim.experiments.swept_values import SweptValue, summarise
from crepe_kim.experiments.tables import (
    ALONE,
    DIFFERENCE_COLUMNS,
    ONE_SEED,
    Table,
    difference_cells,
)
from crepe_kim.formats.folders import check_outside_models
from crepe_kim.reports.evaluation import Labels
from crepe_kim.runtime.texts import Texts
from crepe_kim.storage import StrPath, atomic_file
from crepe_kim.training.rows.reading import Column, HeldOutData, read_rows
from crepe_kim.training.settings import KimSettings, Settings
from crepe_kim.training.settings.declaration import OWN_ARGUMENT, Role, declared

DEFAULT_FOLDS = 10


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
        header += [*DIFFERENCE_COLUMNS, "Runs"]

        rows = []
        for result in self.results:
            row: list[object] = [result.name, _percent(result.mean, result.std)]
            if shows_alone:
                row.append(_percent(result.mean_alone, result.std_alone))
            if result.difference is None or result.interval is None or result.p_value is None:
                row += ["-"] * len(DIFFERENCE_COLUMNS)
            else:
                row += difference_cells(result.difference, result.interval, result.p_value)
            rows.append([*row, result.runs])
        return Table(header, rows, caption=self.caption)

    def remarks(self) -> list[str]:
        """Return the sentences that belong under the table's caption."""
        if self.setting == ROWS:  # each size has another count, and the largest has the highest
            most = max(self.results, key=lambda result: result.value)
            return [f"With {most.value:,} rows: {most.overlap_note}"] if most.overlap_note else []
        return overlap_notes({result.name: result.overlap for result in self.results})

    def plot(self) -> Figure:
        """Return a figure of each value's mean and standard deviation: for numbers, a curve."""
        return plot_sweeps({"": self})

    def to_dict(self) -> dict[str, Any]:
        """Return the attributes as JSON holds them."""
        return asdict(self)


def plot_sweeps(sweeps: Mapping[str, Sweep]) -> Figure:
    """Draw one setting's sweeps on several data sets, as Zhang and Wallace do.

    Args:
        sweeps: By the name of their data set.

    Returns:
        For numbers, each data set's change from its first value, within its 95% interval. A lone
        sweep or a learning curve shows the score, within the runs' standard deviation. Other
        values get a panel for each data set.
    """
    subjects = {(swept.setting, swept.score) for swept in sweeps.values()}
    if len(subjects) != 1:
        raise InputError("A figure shows one setting and one score; give sweeps that share both.")
    [(setting, score)] = subjects
    return sweep_figure(setting, score, {name: swept.results for name, swept in sweeps.items()})


def sweep(
    classifier: BaseEstimator,
    texts: Texts,
    labels: Labels,
    vary: Mapping[str, Values],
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
        vary: The setting and its values, such as `{"network": [None, my_builder]}`. A dict in
            place of the list names the values. Those of "model" are estimators, or "kim", "crepe"
            and "ngrams". Those of "rows" are numbers of training rows, for a learning curve.
            "network__NAME" is a builder's own argument. Networks and models are tested without
            any n-gram part.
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
        Each value's mean and spread, and its difference with an interval and a p-value.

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
    candidates = candidates_of(classifier, name, given)
    classifiers = {f"{name}={one.name}": one.classifier for one in candidates}
    seed_list = seed_range(classifier, seeds, must_repeat=out is not None)
    has_test_set = test_data is not None
    if (has_test_set and folds is not None) or (validation_data is not None and not has_test_set):
        raise InputError(
            "A sweep scores on folds or on test_data, and validation_data goes with test_data; "
            "keep one of the two ways."
        )

    data = read_rows(
        _reading_settings(classifier, list(classifiers.values())),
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
    sizes = None
    if name == ROWS:
        sizes = {title: one.value for title, one in zip(classifiers, candidates, strict=True)}
        check_sizes(list(sizes.values()), parts)
    grids = run_grid(runner, classifiers, parts, seed_list, sizes=sizes)

    first = next(iter(grids.values()))
    results = [
        summarise(candidate, grid, first, alone=_is_tested_alone(name))
        for candidate, grid in zip(candidates, grids.values(), strict=True)
    ]
    score, _ = first[0][0].test.headline
    caption = _caption(classifier, name, list(classifiers.values()), results, test)
    if seeds == 1:
        caption += f" {ONE_SEED}"
    swept = Sweep(name, score, test, results, caption)
    if out is not None:
        _write(swept, Path(out).expanduser())
    return swept


def _varied_setting(classifier: TextClassifier, vary: Mapping[str, Values]) -> tuple[str, Values]:
    """Return the name of the one setting in `vary` and its values, if a sweep can compare them."""
    if len(vary) != 1:
        raise InputError("A sweep varies one setting; name one, or use tune to search several.")
    [(name, given)] = vary.items()
    is_listed = isinstance(given, Sequence | Mapping | np.ndarray) and not isinstance(given, str)
    if not is_listed or len(given) < 2:
        raise InputError(f"A sweep compares values; give two or more for {name}.")
    entry = declared(classifier).get(name)
    if name == "random_state" or (entry and entry.role is Role.DISPLAY):
        raise InputError(f"{name} does not change the model; vary another setting.")
    return name, given


def _is_tested_alone(setting: str) -> bool:
    """Return whether the n-grams would hide what a `setting` changes, so that the CNN is tested."""
    return setting in ("network", "network_arguments", "model") or setting.startswith(OWN_ARGUMENT)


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
    if is_whole_model(classifier, name):
        sentences += [f"{one.name}: {one.value}." for one in results if one.name != one.value]
    else:
        sentences.append(f"Model: {model_name(classifier, without=name)}.")
    if results[0].std is not None:
        sentences.append("± is the standard deviation between runs.")
    if any(result.scores_alone for result in results):
        tested = "the score alone" if _is_tested_alone(name) else "the test score"
        sentences += [ALONE, f"The difference and p are of {tested}."]
    networks = [getattr(candidate, "stock_network", None) for candidate in candidates]
    if name == "network" and "residual" in networks:
        sentences.append("The stock network is residual, but a builder reads the paper's frames.")
    names_by_lack = defaultdict(list)
    for result in results:
        if result.lacking:
            names_by_lack[", ".join(result.lacking)].append(result.name)
    for lacking, names in names_by_lack.items():
        sentences.append(f"With {', '.join(names)}, the network does not carry out {lacking}.")
    sentences.append(f"Each value is tested against the first ({test}).")
    return " ".join(sentences)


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
    write_figure(swept.plot(), folder / f"sweep-{swept.setting}")

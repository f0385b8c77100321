"""Figures of sweeps: curves over a number, and else a line of dots for each value."""

import textwrap
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from crepe_kim.datasets.files import printable
from crepe_kim.experiments.learning_curves import ROWS
from crepe_kim.experiments.swept_values import SweptValue
from crepe_kim.experiments.tables import shown
from crepe_kim.storage import atomic_file

LABEL_WIDTH = 36  # characters in a line of a value's name

Sweeps = Mapping[str, Sequence[SweptValue]]  # by the name of their data set


def sweep_figure(setting: str, score: str, sweeps: Sweeps) -> Figure:
    """Draw the `score` of each value of a `setting`, on one data set or several."""
    has_numbers = all(_is_number(result) for results in sweeps.values() for result in results)
    draw = _curves if has_numbers else _panels
    # Whatever a user's names hold is shown as text.
    with matplotlib.rc_context({"text.parse_math": False, "text.usetex": False}):
        return draw(setting, score, sweeps)


def write_figure(figure: Figure, stem: Path) -> None:
    """Write a `figure` beside its table: as PNG to look at, and as PDF to print."""
    with matplotlib.rc_context({"pdf.fonttype": 42}):  # TrueType, since publishers refuse Type 3
        for suffix in "png", "pdf":
            with atomic_file(stem.with_name(f"{stem.name}.{suffix}")) as draft:
                figure.savefig(draft, format=suffix, dpi=150)


def _is_number(result: SweptValue) -> bool:
    """Return whether a value is a number that was given no name."""
    return type(result.value) in (int, float) and result.name == shown(result.value)


def _curves(setting: str, score: str, sweeps: Sweeps) -> Figure:
    """Draw a line for each data set, within its band."""
    figure = Figure(figsize=(6, 3.8), layout="constrained")
    axes = figure.add_subplot(xlabel="Training rows" if setting == ROWS else setting)
    shows_change = len(sweeps) > 1 and setting != ROWS
    names = []
    for name, swept in sweeps.items():
        results = sorted(swept, key=lambda result: result.value)
        names.append(printable(name))
        if shows_change:
            _draw_change(axes, results)
        else:
            _draw_score(axes, results)
    lines = list(axes.lines)

    if len(sweeps) > 1:
        axes.legend(lines, names)
    elif all(result.mean_alone is not None for result in results):
        values = [result.value for result in results]
        alone = np.array([result.mean_alone for result in results], float)
        _draw_band(axes, values, alone, [result.std_alone for result in results])
        axes.legend(axes.lines, ["Whole model", "Alone"])

    if shows_change:
        axes.axhline(0, color="grey", linewidth=0.8)
        axes.set_ylabel(f"Change in test {score}, points (95% interval)")
    else:
        has_band = results[0].std is not None
        axes.set_ylabel(f"Test {score}" + (" (mean ± standard deviation)" if has_band else ""))
        axes.yaxis.set_major_formatter(PercentFormatter(1))
    ticks = {result.value for swept in sweeps.values() for result in swept}
    _number_axis(axes, sorted(ticks))
    axes.grid(alpha=0.3)
    return figure


def _draw_score(axes: Axes, results: Sequence[SweptValue]) -> None:
    values = [result.value for result in results]
    means = np.array([result.mean for result in results])
    _draw_band(axes, values, means, [result.std for result in results])


def _draw_band(
    axes: Axes, values: list[float], means: np.ndarray, stds: list[float | None]
) -> None:
    spread = np.array([std or 0.0 for std in stds])
    [line] = axes.plot(values, means, "o-")
    axes.fill_between(values, means - spread, means + spread, facecolor=line.get_color(), alpha=0.2)


def _draw_change(axes: Axes, results: Sequence[SweptValue]) -> None:
    values = [result.value for result in results]
    changes = 100 * np.array([result.difference or 0.0 for result in results])
    low, high = 100 * np.transpose([result.interval or (0.0, 0.0) for result in results])
    [line] = axes.plot(values, changes, "o-")
    axes.fill_between(values, low, high, facecolor=line.get_color(), alpha=0.15)


def _number_axis(axes: Axes, values: list[float]) -> None:
    """Put a tick at each of the sorted `values`, on the scale that spaces them more evenly."""
    positive = [value for value in values if value > 0]
    if values[0] >= 0 and len(positive) > 1:
        logs = np.log10(positive)
        if values[0] == 0:  # it stands a decade before the next value
            logs = np.append(logs[0] - 1, logs)
        if _evenness(logs) > _evenness(np.array(values)):
            if values[0] == 0:
                axes.set_xscale("symlog", linthresh=positive[0])
            else:
                axes.set_xscale("log")
    axes.set_xticks(values, [f"{value:,.10g}" for value in values])
    axes.minorticks_off()


def _evenness(positions: np.ndarray) -> float:
    gaps = np.diff(positions)
    return gaps.min() / gaps.max()


def _panels(setting: str, score: str, sweeps: Sweeps) -> Figure:
    """Draw each run's score, with each value's mean and standard deviation."""
    labels = {}  # each value's, by its name
    for swept in sweeps.values():
        for result in swept:
            labels[result.name] = textwrap.fill(printable(result.name), LABEL_WIDTH)
    lines = max(label.count("\n") + 1 for label in labels.values())
    size = 4 + 3 * len(sweeps), 1.5 + len(labels) * (0.3 + 0.17 * lines)
    figure = Figure(figsize=size, layout="constrained")
    [panels] = figure.subplots(1, len(sweeps), sharey=True, squeeze=False)

    marks: dict[str, Any] = {}  # one of each kind, by its entry in the legend
    for axes, (name, swept) in zip(panels, sweeps.items(), strict=True):
        for result in swept:
            position = list(labels).index(result.name)
            mean = "Mean" if result.std is None else "Mean ± standard deviation"
            marks[mean] = axes.errorbar(
                result.mean, position, xerr=result.std, fmt="o", color="C0", capsize=4
            )
            heights = [position + 0.2] * result.runs
            [marks["Run"]] = axes.plot(result.scores, heights, ".", color="grey", alpha=0.5)
            if result.scores_alone:
                heights = [position - 0.2] * len(result.scores_alone)
                [marks["Alone"]] = axes.plot(result.scores_alone, heights, "x", color="C1")
        axes.set(xlabel=f"Test {score}", title=printable(name))
        axes.xaxis.set_major_formatter(PercentFormatter(1))
        axes.locator_params(axis="x", nbins=5)
        axes.grid(axis="x", alpha=0.3)
    figure.legend(marks.values(), marks, loc="outside upper right", ncols=len(marks))
    panels[0].set_yticks(range(len(labels)), list(labels.values()))
    panels[0].set(ylabel=setting, ylim=(len(labels) - 0.4, -0.5))
    return figure

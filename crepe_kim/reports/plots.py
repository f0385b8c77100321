"""Pictures of training and its results, as figures that belong to no pyplot window."""

import math
import textwrap
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import PowerNorm
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter
from numpy.typing import ArrayLike

from crepe_kim.errors import InputError
from crepe_kim.reports.layout import shorten
from crepe_kim.reports.result import Evaluation
from crepe_kim.reports.summary import USED_FOR_SELECTION, measured, rows_in_scope

_MAX_CLASSES_WITH_COUNTS = 20
_MAX_CLASSES_WITH_NAMES = 150
_MAX_NAME_LENGTH = 40


def plot_learning_curves(history: Mapping[str, Sequence[float]]) -> Figure:
    """Draw the loss and the accuracy of each epoch.

    Args:
        history: A classifier's `history_`. Its `val_loss` and `val_accuracy` are drawn too.

    Returns:
        A Matplotlib figure.

    >>> figure = plot_learning_curves({"loss": [0.9, 0.5], "val_loss": [1.0, 0.7]})
    >>> figure.savefig("curves.png")
    """
    quantities = [name for name in ("loss", "accuracy") if name in history]
    if not quantities:
        raise InputError("The history has neither 'loss' nor 'accuracy'; give one from training.")
    figure = Figure(figsize=(4.5 * len(quantities), 3.4), layout="constrained")
    for position, quantity in enumerate(quantities, 1):
        axes = figure.add_subplot(1, len(quantities), position)
        for key, label in ((quantity, "training"), (f"val_{quantity}", "validation")):
            values = history.get(key, ())
            if len(values):
                axes.plot(range(1, len(values) + 1), values, marker=".", label=label)
        axes.set(xlabel="Epoch", ylabel=quantity.capitalize())
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        if quantity == "accuracy":
            axes.yaxis.set_major_formatter(PercentFormatter(1))
        axes.grid(alpha=0.3)
        axes.legend()
    return figure


def plot_confusion(evaluation: Evaluation) -> Figure:
    """Draw the confusion matrix.

    Colour is the share of the true class, so that a small class shows as well as a large one.

    Args:
        evaluation: What `evaluate` gave for a model of one label a text.

    Returns:
        A Matplotlib figure.
    """
    if not evaluation.confusion:
        raise InputError("Several labels a text have no confusion matrix; see `per_class`.")
    counts = np.array(evaluation.confusion)
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    classes = len(counts)
    step = math.ceil(classes / _MAX_CLASSES_WITH_NAMES)
    named = range(0, classes, step)
    names = [_tick_name(evaluation.labels[index]) for index in named]
    with_counts = classes <= _MAX_CLASSES_WITH_COUNTS
    cell = 0.55 if with_counts else 0.14  # inches
    font_size = 9 if with_counts else 7  # points
    side = max(2.8, cell * len(names)) + 0.008 * font_size * max(map(len, names))

    title_height = 1.6 if evaluation.seen_rows else 0.9
    figure = Figure(figsize=(side + 1.8, side + title_height), layout="compressed")
    axes = figure.add_subplot()
    # The square root brings out rare confusions.
    image = axes.imshow(shares, cmap="Blues", norm=PowerNorm(0.5, 0, 1), interpolation="nearest")
    style: dict[str, Any] = {"fontsize": font_size, "parse_math": False, "usetex": False}
    axes.set_xticks(named, names, rotation=90, **style)
    axes.set_yticks(named, names, **style)
    title = f"Accuracy {evaluation.accuracy:.1%} on {rows_in_scope(evaluation):,} rows"
    if evaluation.overlap_note:
        title += "\n" + textwrap.fill(evaluation.overlap_note, 44)
    elif evaluation.used_for_selection:
        title += f"\n({USED_FOR_SELECTION})"
    axes.set_title(title, fontsize=10)
    axes.set(xlabel="Predicted", ylabel="True")
    if with_counts:
        for (row, column), count in np.ndenumerate(counts):
            colour = "white" if shares[row, column] > 0.35 else "black"
            axes.text(column, row, str(count), ha="center", va="center", color=colour, size=9)
    figure.colorbar(
        image, label="Share of the true class", format=PercentFormatter(1, 0), shrink=0.7
    )
    return figure


def plot_calibration(evaluation: Evaluation) -> Figure:
    """Draw accuracy against confidence. A dot is a bin, and its area grows with its rows."""
    bins = evaluation.calibration_bins
    figure, axes = _shares_figure("Confidence", "Accuracy")
    axes.plot([0, 1], [0, 1], color="grey", linestyle="--", linewidth=1, label="calibrated")
    rows = sum(bin_.rows for bin_ in bins)
    areas = [12 + 300 * bin_.rows / rows for bin_ in bins]
    confidences = [bin_.confidence for bin_ in bins]
    accuracies = [bin_.accuracy for bin_ in bins]
    axes.scatter(confidences, accuracies, areas, alpha=0.8, linewidths=0, clip_on=False, zorder=3)
    axes.set(xlim=(0, 1), ylim=(0, 1))
    axes.legend(loc="upper left")
    return figure


def plot_coverage(evaluation: Evaluation) -> Figure:
    """Draw the accuracy on the rows that are answered, as the model abstains on more of them."""
    points = [(p["answered"], p["accuracy"]) for p in evaluation.coverage if p["answered"]]
    chosen = evaluation.answered, evaluation.answered_accuracy
    return _trade_off("Rows answered", "Accuracy on them", points, chosen, marker="o")


def plot_precision_recall(evaluation: Evaluation, label: str) -> Figure:
    """Draw one of the `evaluation`'s `curves`, and mark the model's own point for that `label`."""
    precision, recall, _ = measured(evaluation)[label]
    return _trade_off("Recall", "Precision", evaluation.curves[label], (recall, precision))


def _trade_off(xlabel: str, ylabel: str, points: Any, chosen: Any, marker: str = "") -> Figure:
    """Draw a curve through the `points`, and mark the `chosen` one if it was measured."""
    figure, axes = _shares_figure(xlabel, ylabel)
    axes.plot(*np.transpose(points), marker=marker, markersize=5, clip_on=False, zorder=3)
    if None not in chosen:
        axes.plot(*chosen, "D", label="this model", clip_on=False, zorder=4)
        axes.legend(loc="lower left")
    bottom = float(np.clip(axes.get_ylim()[0], 0, 0.95))
    axes.set(xlim=(0, 1), ylim=(bottom, 1))
    return figure


def plot_frame(frame: ArrayLike, alphabet: str) -> Figure:
    """Draw a text as Crepe sees it, up to its last character.

    Args:
        frame: One-hot rows [length, alphabet].
        alphabet: The character of each column.

    Returns:
        A Matplotlib figure.
    """
    frame = np.asarray(frame)
    if frame.ndim != 2 or frame.shape[1] != len(alphabet):
        raise InputError(
            f"The frame has shape {frame.shape}; give one of shape (length, {len(alphabet)})."
        )
    used = np.flatnonzero(frame.any(axis=1))
    shown = used[-1] + 1 if len(used) else len(frame)
    figure = Figure(figsize=(11, 1 + 0.11 * len(alphabet)), layout="constrained")
    axes = figure.add_subplot()
    axes.imshow(
        frame[:shown].T, cmap="Greys", vmin=0, vmax=1, aspect="auto", interpolation="nearest"
    )
    names = [_tick_name(character) for character in alphabet]
    axes.set_yticks(range(len(names)), names, size=7, family="monospace", usetex=False)
    axes.set(xlabel=f"Position (the first {shown:,} of {len(frame):,})", ylabel="Character")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    return figure


def plot_trials(
    scores: Sequence[float | None], epochs: Sequence[int], best: int, objective: str
) -> Figure:
    """Draw a search's trials, the defaults' first. One that failed is marked on the axis."""
    figure = Figure(figsize=(8, 3.8), layout="constrained")
    axes = figure.add_subplot(xlabel="Trial", ylabel=f"Validation {objective} (used for selection)")
    numbers = np.arange(1, len(scores) + 1)
    values = np.array(scores, float)  # NaN where a trial failed
    for most in sorted(set(epochs)):
        chosen = np.equal(epochs, most) & ~np.isnan(values)
        if chosen.any():
            axes.scatter(numbers[chosen], values[chosen], label=f"to epoch {most}", zorder=3)
    axes.scatter(best + 1, values[best], 200, "none", edgecolors="black", label="best", zorder=3)
    if scores[0] is not None:
        axes.axhline(scores[0], color="grey", linestyle="--", linewidth=1, label="defaults")
    failed = numbers[np.isnan(values)]
    if len(failed):
        on_axis = axes.get_xaxis_transform()
        heights = np.zeros(len(failed))
        axes.plot(failed, heights, "rx", transform=on_axis, clip_on=False, label="failed")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    if objective != "loss":
        axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.grid(alpha=0.3)
    figure.legend(loc="outside right center")
    return figure


def _shares_figure(xlabel: str, ylabel: str) -> tuple[Figure, Axes]:
    """Make a small figure whose two axes are in percent."""
    figure = Figure(figsize=(3.8, 2.7), layout="constrained")
    axes = figure.add_subplot(xlabel=xlabel, ylabel=ylabel)
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
        axis.set_major_formatter(PercentFormatter(1, 0))
    axes.grid(alpha=0.3)
    return figure, axes


def _tick_name(name: str) -> str:
    """Spell out a name's unprintable characters, and shorten it."""
    visible = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in name)
    return shorten(visible, _MAX_NAME_LENGTH)

"""The report: one HTML page with no scripts and no outside resources."""

import base64
import io
import re
from collections.abc import Callable, Mapping
from typing import Any

import matplotlib.style
from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib.figure import Figure

from crepe_kim import __version__
from crepe_kim.reports import plots, summary
from crepe_kim.reports.layout import highlight, lay_out_matrix, shorten
from crepe_kim.reports.opening import opening, title
from crepe_kim.reports.result import Evaluation
from crepe_kim.runtime.predictor import Predictor, Record
from crepe_kim.runtime.tasks import SeveralLabels, Task

# Control characters other than spacing, lone surrogates, and marks that reverse what follows.
_UNPRINTABLE = re.compile(r"[\0-\x08\v\f\x0e-\x1f\x7f-\x9f\ud800-\udfff\u202a-\u202e\u2066-\u2069]")
_PLOT_STYLE = {
    "axes.prop_cycle": "cycler(color=['#2563a8', '#d9662b'])",
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.edgecolor": "#aab2bd",
    "legend.frameon": False,
    "font.size": 9,
    "svg.hashsalt": "crepe_kim",  # the same scores give the same bytes
}


def render_report(model: Predictor, evaluations: Mapping[str, Evaluation]) -> str:
    """Describe a model and its scores on one page.

    Args:
        model: Any trained model.
        evaluations: Its scores, by the name of their rows, such as "test" or "validation". The
            first is shown in full, with its worst mistakes explained.

    Returns:
        The page's HTML.
    """
    environment = Environment(
        loader=PackageLoader("crepe_kim.reports"),
        autoescape=True,
        finalize=_printable,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        percent="{:.1%}".format, thousands="{:,}".format, setting=_setting, shorten=shorten
    )
    return environment.get_template("page.html.jinja").render(
        version=__version__,
        title=title(model),
        opening=opening(model, evaluations),
        evaluations=evaluations,
        record=model.record,
        settings=_settings_as_used(model.record),
        limits=_label_thresholds(model.task),
        targeted=model.task.targeted,
        explain=model.explain,
        summary=summary,
        plots=plots,
        picture=_picture,
        highlight=highlight,
        lay_out_matrix=lay_out_matrix,
    )


def _label_thresholds(task: Task) -> dict[str, float]:
    if not isinstance(task, SeveralLabels):
        return {}
    return dict(zip(map(str, task.classes), task.limits.tolist(), strict=True))


def _settings_as_used(record: Record) -> dict[str, Any]:
    """Return the settings, with the value that a rule chose for each that was left to one."""
    # A folder of format 1 has nothing `resolved`, but shows some values in other ways.
    epochs = len(record.history.get("loss", ()))
    known = record.architecture | {
        "epochs": epochs if epochs else None,
        "random_state": record.seed,
    }
    settings = dict(record.settings)
    for name, value in record.settings.items():
        if value in (None, "auto"):
            settings[name] = known.get(name, value)
    settings |= record.resolved
    for name in record.lacking:
        settings[name] = f"{_setting(settings.get(name))}, but the network does not carry it out"
    return settings


def _setting(value: object) -> str:
    """Write a setting's value as a reader would."""
    if value is None or isinstance(value, bool):
        return "on" if value else "off"
    if isinstance(value, Mapping):
        return ", ".join(f"{key}: {_setting(item)}" for key, item in value.items())
    if isinstance(value, list | tuple):
        return ", ".join(map(_setting, value))
    return f"{value:g}" if isinstance(value, float) else str(value)


def _printable(value: Any) -> Any:
    """Spell out the control characters of any value on its way into the page."""
    if isinstance(value, str) and not hasattr(value, "__html__"):
        return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], value)
    return value


def _picture(plot: Callable[..., Figure], *arguments: Any) -> str:
    """Draw a plot in the report's style, and return it as a data URL."""
    svg = io.BytesIO()
    with matplotlib.style.context(["default", _PLOT_STYLE]):
        plot(*arguments).savefig(svg, format="svg", metadata={"Date": None})
    return f"data:image/svg+xml;base64,{base64.b64encode(svg.getvalue()).decode()}"

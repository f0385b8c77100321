"""The report: one HTML page with no scripts and no outside resources."""

import base64
import io
import json
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import matplotlib.style
import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib.figure import Figure

from crepe_kim import __version__
from crepe_kim.reports import plots
from crepe_kim.reports.assessment import Assessment
from crepe_kim.reports.highlights import highlight
from crepe_kim.reports.metrics import Evaluation
from crepe_kim.runtime.explanation import Explanation

MAX_CLASSES_IN_MATRIX = 100
CONFUSIONS_LISTED = 10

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


@dataclass(frozen=True, kw_only=True)
class Report:
    title: str
    assessments: Mapping[str, Assessment]  # by the name of their rows; the first is shown in full
    explanations: Sequence[Explanation] = ()  # of the wrong label, for each of its mistakes
    history: Mapping[str, Sequence[float]] = field(default_factory=dict)
    best_epoch: int | None = None
    settings: Mapping[str, Any] = field(default_factory=dict)
    vectors: Mapping[str, Any] | None = None  # name, covered, words

    def to_html(self) -> str:
        environment = Environment(
            loader=PackageLoader("crepe_kim.reports"),
            autoescape=True,
            finalize=_printable,
            undefined=StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        environment.filters.update(
            percent="{:.1%}".format,
            thousands="{:,}".format,
            setting=lambda v: v if isinstance(v, str) else json.dumps(v, ensure_ascii=False),
        )
        return environment.get_template("page.html.jinja").render(
            vars(self),
            version=__version__,
            plots=plots,
            picture=_picture,
            highlight=highlight,
            classes_in_matrix=_classes_in_matrix,
            commonest_confusions=_commonest_confusions,
        )


def _printable(value: Any) -> Any:
    """Every value on its way into the page passes through here, and is then escaped."""
    if isinstance(value, str) and not hasattr(value, "__html__"):
        return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], value)
    return value


def _picture(plot: Callable[..., Figure], *arguments: Any) -> str:
    svg = io.BytesIO()
    with matplotlib.style.context(["default", _PLOT_STYLE]):
        plot(*arguments).savefig(svg, format="svg", metadata={"Date": None})
    return f"data:image/svg+xml;base64,{base64.b64encode(svg.getvalue()).decode()}"


def _errors(evaluation: Evaluation) -> np.ndarray:
    errors = np.array(evaluation.confusion)
    np.fill_diagonal(errors, 0)
    return errors


def _classes_in_matrix(evaluation: Evaluation) -> list[int]:
    """All of them or, where there are too many to read, those with a part in the most errors."""
    errors = _errors(evaluation)
    worst_first = np.argsort(-errors.sum(axis=0) - errors.sum(axis=1), kind="stable")
    return sorted(worst_first[:MAX_CLASSES_IN_MATRIX].tolist())


def _commonest_confusions(evaluation: Evaluation) -> list[tuple[str, str, int]]:
    errors, labels = _errors(evaluation), evaluation.labels
    pairs = [(labels[i], labels[j], int(errors[i, j])) for i, j in np.argwhere(errors)]
    return sorted(pairs, key=lambda pair: -pair[2])[:CONFUSIONS_LISTED]

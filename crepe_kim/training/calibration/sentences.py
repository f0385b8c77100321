"""What a user is told of the thresholds. Nothing here takes part in choosing one."""

from typing import Any

from crepe_kim.reports.measures import interval_text
from crepe_kim.training.calibration.proof import CONFIDENCE_LEVEL, ClassChoice, Shortfall
from crepe_kim.training.rows.tasks import ClassTarget

COSTLY = 0.05  # a promise whose margin for chance costs a greater share of the rows says so


def doubt_of_min_confidence(record: dict[str, Any], shortfall: Shortfall | None) -> str | None:
    """Return why the threshold of this `record` is not what was asked for, if it is not."""
    if shortfall:
        return _why_unproven(shortfall)
    if record["rule"] == "given" and record["target_accuracy"]:
        return "The target accuracy is unused, since min_confidence is set"
    if record["rule"] == "none":
        return "No validation row is out of scope, so no threshold could be chosen"
    return None


def of_min_confidence(record: dict[str, Any], doubt: str | None, cost: float) -> str:
    """Tell from which confidence a model answers, after any `doubt`, and what is promised."""
    if not record["min_confidence"]:
        return f"{doubt}; the model answers every text."

    summary = f"{doubt}; the" if doubt else "The"
    summary += f" model answers from a confidence of {record['min_confidence']:g}"
    if record["rows"]:
        summary += (
            f", which covers about {record['answered']:.1%} of texts like its validation rows "
            f"({interval_text(record['answered_interval'])})"
        )
    if record["confidence_level"]:
        summary += (
            f", and it is {record['confidence_level']:.0%} certain that at least "
            f"{100 * record['target_accuracy']:g}% of its answers are right"
        )
    elif record["answered_accuracy"] is not None:
        summary += f"; on those rows, {record['answered_accuracy']:.1%} of its answers were right"
    return f"{summary}.{_cost_of_margin(cost, 'coverage')}"


def of_class_threshold(label: str, target: ClassTarget, choice: ClassChoice) -> str:
    """Tell from which probability the `label` is given, and whether its `target` is promised."""
    other = "precision" if target.measure == "recall" else "recall"
    if choice.threshold is None:
        given = f"The label {label!r} is given as it would be with no target"
    else:
        given = (
            f"The label {label!r} is given from a probability of {choice.threshold:g}, "
            f"at a {other} of about {choice.traded:.1%}"
        )

    if choice.shortfall is None:
        return (
            f"{given}, and it is {CONFIDENCE_LEVEL:.0%} certain that its {target.measure} "
            f"reaches {100 * target.share:g}%.{_cost_of_margin(choice.cost, other)}"
        )
    if choice.threshold is not None:
        given += f" and a {target.measure} of {choice.aimed:.1%}"
    return f"{given}. {_why_unproven(choice.shortfall)}."


def _why_unproven(shortfall: Shortfall) -> str:
    goal = f"{100 * shortfall.target:g}% {shortfall.measure}"
    needed = f"{shortfall.rows_needed:,}"
    best = shortfall.best
    if best is None:
        return f"The validation rows are too few to promise {goal} (it takes {needed} or more)"
    if best < shortfall.target:
        return f"{goal} is out of reach (the best on {needed} answers or more was {best:.1%})"
    return f"The validation rows are too few to promise {goal} for this model"


def _cost_of_margin(cost: float, measure: str) -> str:
    if cost <= COSTLY:
        return ""
    return (
        f" The margin for chance costs {100 * cost:.0f} points of {measure}, which more validation "
        "rows would buy back."
    )

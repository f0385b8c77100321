"""Test rows that were also trained on, over all the runs of an experiment."""

import statistics
from collections.abc import Mapping, Sequence
from typing import Any

SCORE_NAMES = {"micro_f1": "micro-F1", "accuracy": "accuracy"}


def overlap_of(folds: Sequence[Sequence[Mapping[str, Any]]]) -> dict[str, Any]:
    """From scores [folds, seeds] as `Evaluation.to_dict` gives them. Empty if there is none."""
    runs = [run for fold in folds for run in fold]
    if not any(run.get("seen_rows") for run in runs) or not all("rows" in run for run in runs):
        return {}
    found = {name: sum(fold[0][name] for fold in folds) for name in ("rows", "seen_rows")}
    for name in SCORE_NAMES:
        pairs = [
            (score, run["rows"] - run["seen_rows"])
            for run in runs
            if (score := run.get(f"unseen_{name}" if run["seen_rows"] else name)) is not None
        ]
        if pairs:
            found[f"unseen_{name}"] = statistics.fmean(*zip(*pairs, strict=True))
    return found


def overlap_note(overlap: Mapping[str, Any]) -> str | None:
    if not overlap:
        return None
    note = "{seen_rows:,} of the {rows:,} rows had a copy that was trained on".format(**overlap)
    for key, name in SCORE_NAMES.items():
        if (score := overlap.get(f"unseen_{key}")) is not None:
            return f"{note}; on the others, {name} is {score:.1%}."
    return f"{note}, so these scores say nothing about new texts."

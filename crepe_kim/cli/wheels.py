"""`export --format wheel`, and what it says of a shrunken model."""

import warnings
from pathlib import Path
from typing import Any

from crepe_kim.cli.models import trained_on
from crepe_kim.cli.terminal import note, percent, warn
from crepe_kim.datasets.files import Labelled, LabelMatcher, read_labelled
from crepe_kim.errors import DataWarning
from crepe_kim.formats.agreement import PROBES, agreement
from crepe_kim.formats.wheel import Wheel, export_wheel
from crepe_kim.reports.evaluation import evaluate
from crepe_kim.reports.opening import reach

Report = tuple[dict[str, Any], list[str]]  # for --json, and for reading


def export_as_wheel(
    folder: Path, out: Path, manifest: dict[str, Any], test: Path | None, **options: Any
) -> Report:
    rows = None if test is None else _read(test, manifest)
    wheel = export_wheel(folder, out, **options)
    facts = {"wheel": str(wheel.path), "megabytes": wheel.size / 1e6, "agreement": wheel.agreement}
    lines = [
        f"Exported {wheel.path}, {wheel.size / 1e6:.2f} MB. After pip install: "
        f"import {options['name']}; {options['name']}.load().predict([text])."
    ]
    if wheel.shipped is wheel.whole:
        if options["max_size"] is not None:
            lines.append("The whole model fits, so its agreement with the full model is 100%.")
        elif wheel.size > 10e6:
            lines.append("For a smaller one, add --max-size MB.")
    else:
        lines.append(wheel.changes)
        if rows is None:
            lines.append(
                f"Agreement with the full model: {percent(wheel.agreement)} of {PROBES:,} made-up "
                "texts. Add --test FILE to measure it, and the accuracy, on real ones."
            )
            lines += filter(None, [wheel.threshold_note])
    if rows is None:
        return facts, lines
    more_facts, more_lines = _compare(wheel, rows)
    return facts | more_facts, lines + more_lines


def _read(test: Path, manifest: dict[str, Any]) -> Labelled:
    rows = read_labelled(test, trained_on=trained_on(manifest))
    note(rows.reading.describe())
    warn(*rows.reading.warnings)
    return rows


def _compare(wheel: Wheel, rows: Labelled) -> Report:
    matcher = LabelMatcher(wheel.whole.task.known_labels)
    chunks = [(rows.texts, matcher.match(rows.labels))]
    warn(*matcher.warnings)
    whole = evaluate(wheel.whole, chunks)
    with warnings.catch_warnings(action="ignore", category=DataWarning):  # it has just been said
        shipped = evaluate(wheel.shipped, chunks)
    agreed = agreement(wheel.whole, wheel.shipped, rows.texts)
    facts = {"agreement": agreed, "test": shipped.to_dict(), "full_model_test": whole.to_dict()}
    (measure, before), (_, after) = whole.headline, shipped.headline
    lines = [
        f"Agreement with the full model: {percent(agreed)} of {len(rows.texts):,} test rows.",
        f"Test {measure}: the wheel {after:.2%}, the full model {before:.2%}.",
    ]
    if shipped.answered is not None or shipped.micro_f1 is not None:
        lines += [f"The wheel: {reach(shipped)}", f"The full model: {reach(whole)}"]
    if shipped.overlap_note:
        lines.append(f"For the wheel: {shipped.overlap_note}")
    return facts, lines

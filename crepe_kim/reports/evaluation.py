"""From predictions and true labels to an `Evaluation`."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import fields
from typing import Any

import numpy as np

from crepe_kim.reports.measures import CalibrationBin, ClassScores, wilson_interval
from crepe_kim.reports.result import Evaluation
from crepe_kim.reports.scorers import (
    LabelNames,
    OneLabelScorer,
    Scorer,
    SeveralLabelsScorer,
    confusion_scores,
    require_rows,
    require_same_length,
)
from crepe_kim.runtime.predictor import Predictions
from crepe_kim.runtime.tasks import Label, OneLabel, SeveralLabels
from crepe_kim.runtime.texts import Texts, as_texts

Labels = Iterable[Label] | Iterable[Iterable[Label]]  # a label, or a list of them, for each text

SCORERS: dict[str, Callable[[Any], Scorer]] = {
    OneLabel.name: OneLabelScorer,
    SeveralLabels.name: SeveralLabelsScorer,
}


def evaluate_predictions(
    predictions: Predictions,
    texts: Texts,
    labels: Labels,
    *,
    used_for_selection: bool = False,
    was_trained_on: np.ndarray | None = None,
    groups: np.ndarray | None = None,
) -> Evaluation:
    """Score predictions that have been made already.

    Args:
        predictions: What `score_texts` gave for the texts.
        texts: The texts, of which the result keeps the worst mistakes.
        labels: Their true labels.
        used_for_selection: Whether these rows chose an epoch, a weight or a setting.
        was_trained_on: Whether the model was trained on each text. By default, it was on none.
        groups: A number for each row. The rows of a group count for less in the interval.

    Returns:
        The scores.
    """
    scorer = SCORERS[predictions.task.name](predictions.task)
    texts = as_texts(texts)
    scorer.add(
        predictions,
        texts,
        labels,
        np.zeros(len(texts), bool) if was_trained_on is None else was_trained_on,
        groups,
    )
    return scorer.result(used_for_selection)


def evaluate_labels(
    true_labels: Iterable[Hashable],
    predicted_labels: Iterable[Hashable],
    classes: Iterable[Hashable],
    *,
    used_for_selection: bool = False,
) -> Evaluation:
    """Score one predicted label for each row, where there are no probabilities.

    Args:
        true_labels: A label for each row.
        predicted_labels: The model's label for each row.
        classes: The labels that the model knows.
        used_for_selection: Whether these rows chose an epoch, a weight or a setting.

    Returns:
        The scores, without loss, calibration or coverage.

    >>> evaluate_labels(["a", "b", "b", "b"], ["a", "a", "b", "b"], ["a", "b"]).headline
    ('accuracy', 0.75)
    """
    classes = list(classes)
    named = LabelNames(classes)
    true = named(true_labels)
    predicted = named(predicted_labels)
    require_same_length(len(true), len(predicted))
    require_rows(len(true))
    pairs = Counter(zip(true, predicted, strict=True))
    right = sum(rows for (label, answer), rows in pairs.items() if label == answer)
    return Evaluation(
        rows=len(true),
        accuracy=right / len(true),
        accuracy_interval=wilson_interval(right, len(true)),
        used_for_selection=used_for_selection,
        **confusion_scores(pairs, named(classes)),
    )


def evaluation_from_dict(saved: Mapping[str, Any]) -> Evaluation:
    """Read scores back from JSON.

    Args:
        saved: What `Evaluation.to_dict` gave, in this version or an earlier one.

    Returns:
        The same scores, with no mistakes.
    """
    values = {field.name: saved[field.name] for field in fields(Evaluation) if field.name in saved}
    values["per_class"] = {
        label: ClassScores(**entry) for label, entry in saved["per_class"].items()
    }
    values["calibration_bins"] = [
        CalibrationBin(**entry) for entry in saved.get("calibration_bins", ())
    ]
    for name in "accuracy_interval", "unseen_accuracy_interval":
        values[name] = saved.get(name) and tuple(saved[name])
    cells = saved.get("confusion_cells") or (
        (true, predicted, rows)
        for true, counts in enumerate(saved.get("confusion", ()))
        for predicted, rows in enumerate(counts)
        if rows
    )
    values["confusion_cells"] = list(map(tuple, cells))
    return Evaluation(**values)

"""Scores where each text has one class, or none."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from crepe_kim.reports.measures import auroc, label_scores, share
from crepe_kim.reports.result import NO_ANSWER, Coverage, Mistake
from crepe_kim.reports.scorers.base import MISTAKES_KEPT, LabelNames, Scorer, highest
from crepe_kim.runtime.predictor import Predictions
from crepe_kim.runtime.tasks import OneLabel

THRESHOLDS = (0.0, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)


def confusion_scores(pairs: Counter[tuple[str, str]], classes: list[str]) -> dict[str, Any]:
    """The fields of an `Evaluation` that follow from the count of each (true, predicted) pair."""
    occurring = {label for pair in pairs for label in pair}
    others = sorted(occurring.difference(classes, [NO_ANSWER]))
    scored = [label for label in dict.fromkeys([*classes, *others]) if label != NO_ANSWER]
    labels = [*scored, *occurring & {NO_ANSWER}]
    position = {label: index for index, label in enumerate(labels)}
    cells = sorted(
        (position[true], position[given], int(n)) for (true, given), n in pairs.items() if n
    )
    counts = np.zeros((3, len(labels)), np.int64)  # rows that are right, predicted and true
    for true, predicted, rows in cells:
        counts[[0, 1, 2], [true, predicted, true]] += rows * (true == predicted), rows, rows
    return label_scores(scored, counts[:, : len(scored)], pairs.total()) | {
        "labels": labels,
        "confusion_cells": cells,
        "unseen_labels": [label for label in others if counts[2, position[label]]],
    }


class OneLabelScorer(Scorer):
    task: OneLabel

    def __init__(self, task: OneLabel) -> None:
        super().__init__(task)
        self._no_class = [] if task.out_of_scope is None else [task.out_of_scope]
        self.named = LabelNames([*task.classes, *self._no_class])
        self._pairs: Counter[tuple[str, str]] = Counter()
        self._mistakes: list[Mistake] = []
        # For each threshold: the rows answered, the right ones, and those of no class.
        thresholds = (*THRESHOLDS, task.min_confidence or 0.0)
        self._answers = {least: np.zeros(3, np.int64) for least in thresholds}
        self._confidence_inside: list[np.ndarray] = []
        self._confidence_outside: list[np.ndarray] = []

    def count(
        self,
        predictions: Predictions,
        texts: list[str],
        labels: Sequence[Any],
        was_trained_on: np.ndarray,
    ) -> None:
        true = np.array(self.named(labels), object)
        predicted = np.array(self.classes, object)[predictions.scores.argmax(axis=1)]
        inside, right = ~np.isin(true, self.named(self._no_class)), true == predicted
        targets = np.array([self.positions.get(name, -1) for name in true])
        truth = targets[:, None] == np.arange(len(self.classes))
        confidence = predictions.confidence

        given = np.where(predictions.answered, predicted, NO_ANSWER)
        self._pairs.update(zip(true[inside], given[inside], strict=True))
        self.count_rows(true == given, was_trained_on, inside)
        self.count_parts(predictions, truth)
        self.count_losses(-np.log(predictions.probabilities[truth].clip(np.finfo(float).tiny)))
        self.calibration.add(predictions.probabilities.max(axis=1)[inside], right[inside])

        for least, counts in self._answers.items():
            answered = self.task.with_min_confidence(least).answered(confidence, predictions.blank)
            counts += answered.sum(), (answered & right).sum(), (answered & ~inside).sum()
        if self._no_class:
            self._confidence_inside.append(confidence[inside])
            self._confidence_outside.append(confidence[~inside])

        self._mistakes += [
            Mistake(str(texts[row]), true[row], predicted[row], float(confidence[row]))
            for (row,) in highest(confidence, ~right & predictions.answered)
        ]
        self._mistakes.sort(key=lambda mistake: -mistake.confidence)
        del self._mistakes[MISTAKES_KEPT:]

    def scores(self) -> dict[str, Any]:
        scores = confusion_scores(self._pairs, self.classes) | {
            "coverage": [self._coverage(least) for least in THRESHOLDS],
            "mistakes": list(self._mistakes),
        }
        if least := self.task.min_confidence:
            own = self._coverage(least)
            scores.update(
                min_confidence=least, answered=own["answered"], answered_accuracy=own["accuracy"]
            )
            scores["accuracy_without_threshold"] = share(self._answers[0][1], self._pairs.total())
        return scores | (self._scope_scores() if self._no_class else {})

    def _coverage(self, least: float) -> Coverage:
        answered, right, _ = self._answers[least].tolist()
        accuracy = right / answered if answered else None
        return Coverage(min_confidence=least, answered=answered / self.rows, accuracy=accuracy)

    def _scope_scores(self) -> dict[str, Any]:
        _, right, let_through = self._answers[self.task.min_confidence or 0.0].tolist()
        inside, outside = map(np.concatenate, (self._confidence_inside, self._confidence_outside))
        refused = len(outside) - let_through
        return {
            "out_of_scope_rows": len(outside),
            "in_scope_accuracy": share(right, len(inside)) if len(inside) else None,
            "out_of_scope_recall": share(refused, len(outside)) if len(outside) else None,
            "auroc": auroc(inside, outside),
        }

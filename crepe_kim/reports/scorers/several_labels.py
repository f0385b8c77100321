"""Scores where each text has any number of labels."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from crepe_kim.reports.measures import class_scores, label_scores
from crepe_kim.reports.result import LabelMistake
from crepe_kim.reports.scorers.base import MISTAKES_KEPT, Scorer, highest, likeliest_is_true
from crepe_kim.runtime.predictor import Predictions
from crepe_kim.runtime.tasks import SeveralLabels

# Nearly all of many labels' probabilities are rightly close to 0, and would hide any error.
# So calibration takes each row's likeliest label, and the others from this probability up.
LEAST_CALIBRATED = 0.1


class SeveralLabelsScorer(Scorer):
    def __init__(self, task: SeveralLabels) -> None:
        super().__init__(task)
        self._log_odds = task.log_odds
        self._counts = np.zeros((3, len(self.classes)), np.int64)  # rightly given, given, true
        self._unseen_counts = np.zeros(3, np.int64)  # their sums, on rows not trained on
        self._other_labels: Counter[str] = Counter()
        self._right_at_1 = 0
        self._misses: list[LabelMistake] = []
        self._false_alarms: list[LabelMistake] = []

    def count(
        self,
        predictions: Predictions,
        texts: list[str],
        labels: Sequence[Any],
        was_trained_on: np.ndarray,
    ) -> None:
        true = [sorted(set(self.named(_as_several(row)))) for row in labels]
        sizes = np.array([len(names) for names in true])  # with labels that the model never saw
        truth = np.zeros(predictions.scores.shape, bool)
        for row, names in enumerate(true):
            truth[row, [self.positions[name] for name in names if name in self.positions]] = True
            self._other_labels.update(name for name in names if name not in self.positions)
        scores, probabilities = predictions.scores, predictions.probabilities
        given = self.task.chosen(scores)
        right = given & truth

        self._counts += right.sum(axis=0), given.sum(axis=0), truth.sum(axis=0)
        self._unseen_counts += (
            right[~was_trained_on].sum(),
            given[~was_trained_on].sum(),
            sizes[~was_trained_on].sum(),
        )
        self._right_at_1 += int(likeliest_is_true(scores, truth).sum())
        self.count_rows((given == truth).all(axis=1) & (truth.sum(axis=1) == sizes), was_trained_on)
        self.count_parts(predictions, truth)
        odds = self._log_odds(scores)
        self.count_losses(np.logaddexp(0, np.where(truth, -odds, odds), dtype=float))
        likely = probabilities >= np.minimum(predictions.confidence, LEAST_CALIBRATED)[:, None]
        self.calibration.add(probabilities[likely], truth[likely])

        for kept, wrong, sign in (self._misses, truth, -1), (self._false_alarms, given, 1):
            kept += [
                LabelMistake(texts[row], self.classes[at], float(probabilities[row, at]), true[row])
                for row, at in highest(sign * probabilities, wrong & ~right)
            ]
            kept.sort(key=lambda mistake: mistake.probability, reverse=sign > 0)
            del kept[MISTAKES_KEPT:]

    def scores(self) -> dict[str, Any]:
        others = sorted(self._other_labels)
        missed = np.outer([0, 0, 1], [self._other_labels[name] for name in others]).astype(int)
        counts = np.hstack([self._counts, missed])
        micro, unseen = (class_scores(*n.tolist()) for n in (counts.sum(1), self._unseen_counts))
        return label_scores(self.classes + others, counts, self.rows) | {
            "unseen_labels": others,
            "micro_f1": micro.f1,
            "micro_precision": micro.precision,
            "micro_recall": micro.recall,
            "unseen_micro_f1": unseen.f1 if 0 < self.seen_rows < self.rows else None,
            "precision_at_1": self._right_at_1 / self.rows,
            "misses": list(self._misses),
            "false_alarms": list(self._false_alarms),
        }


def _as_several(labels: Any) -> Iterable[Any]:
    """A file with one label in every row gives no lists."""
    return [labels] if isinstance(labels, str) or not isinstance(labels, Iterable) else labels

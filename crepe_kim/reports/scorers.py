"""Scoring a stream of predictions, with one label a text and with several."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from crepe_kim.datasets.files import LabelMatcher
from crepe_kim.errors import InputError
from crepe_kim.reports.measures import (
    Calibration,
    Interval,
    auroc,
    class_scores,
    design_effect,
    label_scores,
    precision_recall,
    share,
    wilson_interval,
)
from crepe_kim.reports.result import NO_ANSWER, Coverage, Evaluation, LabelMistake, Mistake
from crepe_kim.runtime.fingerprints import digests
from crepe_kim.runtime.predictor import Predictions
from crepe_kim.runtime.tasks import OneLabel, SeveralLabels, Task, sigmoid

MISTAKES_KEPT = 20
THRESHOLDS = (0.0, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)
# Nearly all of many labels' probabilities are rightly close to 0, and would hide any error.
# So calibration takes each row's likeliest label, and the others from this probability up.
LEAST_CALIBRATED = 0.1
CURVE_STEPS = sigmoid(np.linspace(-15, 15, 301))  # the thresholds along a precision-recall curve


class LabelNames:
    """A label is a class if it equals it (1.0 and 1) or is spelled like it ("1" or "1.0")."""

    def __init__(self, classes: Iterable[Hashable]) -> None:
        self._names = {label: str(label) for label in classes}
        self._matcher = LabelMatcher(self._names.values())

    def __call__(self, labels: Iterable[Hashable]) -> list[str]:
        """Return each label's class by name, or its own spelling if it is no class."""
        try:
            return list(map(self._name, labels))
        except TypeError:
            raise InputError(
                "Expected a label, not a list of labels; only a model that was trained on "
                "several labels a text can be scored on them."
            ) from None

    def _name(self, label: Hashable) -> str:
        if label in self._names:
            return self._names[label]
        [name] = self._matcher.match([str(label)])
        return name


def require_rows(rows: int) -> None:
    if not rows:
        raise InputError("There are no rows to score; give at least one labelled text.")


def require_same_length(labels: int, predictions: int) -> None:
    if labels != predictions:
        raise InputError(
            f"There are {labels:,} labels for {predictions:,} predictions; "
            "give one label for each text."
        )


class Scorer(ABC):
    """Scores a stream of chunks. It keeps ten bytes a row, and no texts but the worst mistakes."""

    def __init__(self, task: Task) -> None:
        self.task = task
        self.named = LabelNames(task.classes)
        self.classes = self.named(task.classes)
        self.positions = {name: position for position, name in enumerate(self.classes)}
        self.calibration = Calibration()
        self.rows = 0
        self.seen_rows = 0
        self._judged: list[tuple[np.ndarray, ...]] = []  # rows' rightness, being seen, and groups
        self._right_by_part: Counter[str] = Counter()
        self._loss = np.zeros(2)  # its sum, and the number of terms
        traced = task.targeted
        if not traced and len(self.classes) == 2:
            traced = (0, 1)
        # For each traced class, [steps, 2]: the rows without it and with it at each probability.
        self._curves = {position: np.zeros((len(CURVE_STEPS) + 1, 2)) for position in traced}

    @abstractmethod
    def count(
        self,
        predictions: Predictions,
        texts: list[str],
        labels: Sequence[Any],
        was_trained_on: np.ndarray,
    ) -> None:
        """Count a chunk, and pass it on to `count_rows`, `count_parts` and `count_losses`."""

    @abstractmethod
    def scores(self) -> dict[str, Any]:
        """Return the fields of an `Evaluation` that are particular to the task."""

    def add(
        self,
        predictions: Predictions,
        texts: list[str],
        labels: Iterable[Any],
        was_trained_on: np.ndarray,
        groups: np.ndarray | None = None,
    ) -> None:
        """Count a chunk. Rows of one of the `groups`, or else copies, widen the intervals."""
        self._groups = digests(texts) if groups is None else groups
        labels = list(labels)
        require_same_length(len(labels), len(predictions.scores))
        if labels:
            self.rows += len(labels)
            self.seen_rows += int(was_trained_on.sum())
            self.count(predictions, texts, labels, was_trained_on)

    def count_rows(self, right: np.ndarray, was_trained_on: np.ndarray, rows: Any = ...) -> None:
        """Keep whether each of the chunk's `rows` was `right`, for the accuracy."""
        self._judged.append((right[rows], was_trained_on[rows], self._groups[rows]))

    def count_parts(self, predictions: Predictions, truth: np.ndarray) -> None:
        """Count how often each part's likeliest label is in the `truth`, [texts, classes]."""
        for name, scores in predictions.parts.items():
            self._right_by_part[name] += int(likeliest_is_true(scores, truth).sum())

    def count_curves(self, probabilities: np.ndarray, truth: np.ndarray) -> None:
        """Count the rows for the precision-recall curves. Both arrays are [texts, classes]."""
        for position, counts in self._curves.items():
            steps = CURVE_STEPS.searchsorted(probabilities[:, position])
            np.add.at(counts, (steps, truth[:, position].astype(int)), 1)

    def count_losses(self, losses: np.ndarray) -> None:
        """Add some terms to the mean cross-entropy."""
        self._loss += losses.sum(), losses.size

    def result(self, used_for_selection: bool) -> Evaluation:
        """Return the scores of all rows that were added."""
        require_rows(self.rows)
        right, is_seen, groups = map(np.concatenate, zip(*self._judged, strict=True))
        rows = len(right)
        unseen = right[~is_seen]
        has_others = self.seen_rows > 0 and len(unseen) > 0
        curves = {
            self.classes[n]: counts for n, counts in self._curves.items() if counts[:, 1].any()
        }
        return Evaluation(
            rows=self.rows,
            accuracy=share(int(right.sum()), rows),
            accuracy_interval=_interval(right, groups),
            used_for_selection=used_for_selection or self.seen_rows > self.rows / 2,
            parts={name: share(hits, rows) for name, hits in self._right_by_part.items()},
            loss=share(*self._loss) if self._loss[1] else None,
            seen_rows=self.seen_rows,
            unseen_accuracy=float(unseen.mean()) if has_others else None,
            unseen_accuracy_interval=_interval(unseen, groups[~is_seen]) if has_others else None,
            curves={name: precision_recall(counts) for name, counts in curves.items()},
            **self.calibration.scores(),
            **self.scores(),
        )


def _interval(right: np.ndarray, groups: np.ndarray) -> Interval:
    rows_worth_one = design_effect(right, groups)
    return wilson_interval(right.sum() / rows_worth_one, len(right) / rows_worth_one)


def likeliest_is_true(scores: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """Tell for each text whether its highest score is that of a true label."""
    return truth[np.arange(len(truth)), np.argmax(scores, axis=1)]


def highest(values: np.ndarray, among: np.ndarray) -> np.ndarray:
    """Return the indices of the highest `values` where `among` is true."""
    order = np.argsort(-values[among], kind="stable")
    return np.argwhere(among)[order[:MISTAKES_KEPT]]


def confusion_scores(pairs: Counter[tuple[str, str]], classes: list[str]) -> dict[str, Any]:
    """Return the fields of an `Evaluation` that follow from counts of (true, predicted)."""
    occurring = {label for pair in pairs for label in pair}
    others = sorted(occurring.difference(classes, [NO_ANSWER]))
    scored = [label for label in dict.fromkeys([*classes, *others]) if label != NO_ANSWER]
    labels = [*scored, NO_ANSWER] if NO_ANSWER in occurring else list(scored)
    position = {label: index for index, label in enumerate(labels)}
    cells = sorted(
        (position[true], position[given], int(n)) for (true, given), n in pairs.items() if n
    )
    counts = np.zeros((3, len(labels)), np.int64)  # rows that are right, predicted and true
    for true, predicted, rows in cells:
        if true == predicted:
            counts[0, true] += rows
        counts[1, predicted] += rows
        counts[2, true] += rows
    return label_scores(scored, counts[:, : len(scored)], pairs.total()) | {
        "labels": labels,
        "confusion_cells": cells,
        "unseen_labels": [label for label in others if counts[2, position[label]]],
    }


class OneLabelScorer(Scorer):
    """Scores a model that gives each text one class, or no answer."""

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
        self._unseen_answers = np.zeros(2, np.int64)  # given and right, on rows not trained on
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
        best = self.task.best(predictions.scores)
        predicted = np.array(self.classes, object)[best]
        inside = ~np.isin(true, self.named(self._no_class))
        right = true == predicted
        targets = np.array([self.positions.get(name, -1) for name in true])
        truth = targets[:, None] == np.arange(len(self.classes))  # [texts, classes]
        confidence = predictions.confidence

        given = np.where(predictions.answered, predicted, NO_ANSWER)
        self._pairs.update(zip(true[inside], given[inside], strict=True))
        self.count_rows(true == given, was_trained_on, inside)
        self.count_parts(predictions, truth)
        self.count_curves(predictions.probabilities[inside], truth[inside])
        of_true_class = predictions.probabilities[truth].clip(np.finfo(float).tiny)
        self.count_losses(-np.log(of_true_class))
        self.calibration.add(predictions.probabilities[inside, best[inside]], right[inside])

        for least, counts in self._answers.items():
            task = replace(self.task, min_confidence=least)
            answered = task.answered(confidence, predictions.unreadable)
            counts += answered.sum(), (answered & right).sum(), (answered & ~inside).sum()
        is_unseen_answer = predictions.answered & ~was_trained_on
        self._unseen_answers += is_unseen_answer.sum(), (is_unseen_answer & right).sum()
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
        least = self.task.min_confidence
        if least:
            point = self._coverage(least)
            scores.update(
                min_confidence=least,
                answered=point["answered"],
                answered_accuracy=point["accuracy"],
            )
            scores["accuracy_without_threshold"] = share(self._answers[0][1], self._pairs.total())
            if 0 < self.seen_rows < self.rows:
                answered, right = self._unseen_answers.tolist()
                scores["unseen_answered"] = answered / (self.rows - self.seen_rows)
                scores["unseen_answered_accuracy"] = right / answered if answered else None
        if self._no_class:
            scores |= self._scope_scores()
        return scores

    def _coverage(self, least: float) -> Coverage:
        answered, right, _ = self._answers[least].tolist()
        accuracy = right / answered if answered else None
        return Coverage(min_confidence=least, answered=answered / self.rows, accuracy=accuracy)

    def _scope_scores(self) -> dict[str, Any]:
        _, right, let_through = self._answers[self.task.min_confidence or 0.0].tolist()
        inside = np.concatenate(self._confidence_inside)
        outside = np.concatenate(self._confidence_outside)
        refused = len(outside) - let_through
        return {
            "out_of_scope_rows": len(outside),
            "in_scope_accuracy": share(right, len(inside)) if len(inside) else None,
            "out_of_scope_recall": share(refused, len(outside)) if len(outside) else None,
            "auroc": auroc(inside, outside),
        }


class SeveralLabelsScorer(Scorer):
    """Scores a model that gives each text any number of labels."""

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
        scores = predictions.scores
        probabilities = predictions.probabilities
        given = self.task.chosen(scores)
        right = given & truth

        self._counts += right.sum(axis=0), given.sum(axis=0), truth.sum(axis=0)
        self._unseen_counts += (
            right[~was_trained_on].sum(),
            given[~was_trained_on].sum(),
            sizes[~was_trained_on].sum(),
        )
        self._right_at_1 += int(likeliest_is_true(scores, truth).sum())
        has_only_known_labels = truth.sum(axis=1) == sizes
        self.count_rows((given == truth).all(axis=1) & has_only_known_labels, was_trained_on)
        self.count_parts(predictions, truth)
        self.count_curves(probabilities, truth)
        odds = self._log_odds(scores)
        self.count_losses(np.logaddexp(0, np.where(truth, -odds, odds), dtype=float))
        likely = probabilities >= np.minimum(predictions.confidence, LEAST_CALIBRATED)[:, None]
        self.calibration.add(probabilities[likely], truth[likely])

        def mistakes(cells: np.ndarray) -> list[LabelMistake]:
            return [
                LabelMistake(texts[row], self.classes[at], float(probabilities[row, at]), true[row])
                for row, at in cells
            ]

        self._misses += mistakes(highest(-probabilities, truth & ~given))
        self._misses.sort(key=lambda mistake: mistake.probability)
        del self._misses[MISTAKES_KEPT:]
        self._false_alarms += mistakes(highest(probabilities, given & ~truth))
        self._false_alarms.sort(key=lambda mistake: -mistake.probability)
        del self._false_alarms[MISTAKES_KEPT:]

    def scores(self) -> dict[str, Any]:
        others = sorted(self._other_labels)
        missed = np.zeros((3, len(others)), np.int64)  # such a label is true, and never given
        missed[2] = [self._other_labels[name] for name in others]
        counts = np.hstack([self._counts, missed])
        micro = class_scores(*counts.sum(axis=1).tolist())
        unseen = class_scores(*self._unseen_counts.tolist())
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
    """Make a list of a single label, which is what a file with one in every row gives."""
    if isinstance(labels, str) or not isinstance(labels, Iterable):
        return [labels]
    return labels

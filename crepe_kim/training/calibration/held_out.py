"""From the parts' scores of held-out rows to the blend, the thresholds and the validation score."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any, NamedTuple, Self

import numpy as np

from crepe_kim.reports.drift import Certainty
from crepe_kim.reports.evaluation import evaluate_predictions
from crepe_kim.reports.result import Evaluation
from crepe_kim.runtime.kinds import KINDS, DefaultWeight
from crepe_kim.runtime.parts import Part
from crepe_kim.runtime.predictor import Blend, Predictions, score_parts
from crepe_kim.runtime.tasks import OneLabel, SeveralLabels
from crepe_kim.training.calibration.blend import (
    calibrated_curve,
    one_label_blend,
    several_label_blend,
    with_safe_offsets,
)
from crepe_kim.training.calibration.class_thresholds import meet_targets
from crepe_kim.training.calibration.f1_thresholds import f1_thresholds
from crepe_kim.training.calibration.min_confidence import choose_threshold
from crepe_kim.training.rows.data import TrainingData
from crepe_kim.training.rows.table import Rows
from crepe_kim.training.rows.tasks import ClassWeight, TrainableTask
from crepe_kim.training.settings import Settings


@dataclass(frozen=True, eq=False)
class ScoredRows:
    """Some rows, and what some parts make of them. Each mapping is by the part's name."""

    rows: Rows
    scores: dict[str, np.ndarray]  # [rows, classes]
    known: dict[str, np.ndarray]  # [rows]: whether the part knows any of the text
    default_weights: dict[str, DefaultWeight]

    @classmethod
    def by(cls, parts: Mapping[str, Part], rows: Rows, task: TrainableTask) -> Self:
        """Return what the `parts` of a model for this `task` make of the `rows`."""
        scores, known = score_parts(parts, rows.texts, len(task.classes))
        defaults = {name: KINDS[part.kind].default_weight for name, part in parts.items()}
        return cls(rows, scores, known, defaults)

    @classmethod
    def pooled(cls, folds: list[Self]) -> Self:
        """Return the rows and scores of all the `folds` together."""
        names = folds[0].scores
        scores = {name: np.vstack([fold.scores[name] for fold in folds]) for name in names}
        known = {name: np.hstack([fold.known[name] for fold in folds]) for name in names}
        rows = reduce(Rows.concat, (fold.rows for fold in folds))
        return cls(rows, scores, known, folds[0].default_weights)

    def take(self, rows: np.ndarray) -> Self:
        """Return the `rows` of these numbers."""
        scores = {name: values[rows] for name, values in self.scores.items()}
        known = {name: values[rows] for name, values in self.known.items()}
        return replace(self, rows=self.rows.take(rows), scores=scores, known=known)

    def predictions(self, task: TrainableTask, blend: Blend) -> Predictions:
        """Return the answers of a model with this `task` and `blend`."""
        return Predictions.of(task, blend, self.rows.texts, self.scores, self.known)


class Calibration(NamedTuple):
    """A task with its thresholds, the blend, a record of the threshold's choice, and the score."""

    task: TrainableTask
    blend: Blend
    threshold: dict[str, Any] | None
    validation: Evaluation | None
    certainty: Certainty | None = None


def calibrate(
    settings: Settings, data: TrainingData, held: ScoredRows, trained: ScoredRows | None = None
) -> Calibration:
    """Choose the blend and the thresholds on held-out rows, and score them there.

    Args:
        settings: They give any targets and class weights.
        data: The rows of the fit.
        held: Rows that were scored by parts that did not train on them.
        trained: Some training rows, scored by the final parts, which limit the blend's offsets.

    Returns:
        All that was chosen.
    """
    task: Any = data.task
    inside = task.rows_in_scope(held.rows.targets)
    weights, fair_sample = _in_proportion(held.rows, inside, data.out_of_scope_ratio)
    targets = data.class_targets(settings)
    no_class = task.out_of_scope if isinstance(task, OneLabel) else None
    may_refuse = bool(task.min_confidence or settings.target_accuracy) or no_class is not None

    needs_calibrating = may_refuse or bool(targets) or not task.is_exclusive
    if _is_lone_network(held) and not needs_calibrating:  # it keeps its paper's probabilities
        blend = Blend(dict.fromkeys(held.scores, 1.0))
    else:
        blend = fit_blend(data, held.take(inside), settings.class_weight)
    if trained is not None and task.is_exclusive:
        blend = with_safe_offsets(blend, trained.scores, trained.rows.targets)

    answers = held.predictions(task, blend)
    threshold = None
    if isinstance(task, SeveralLabels):
        truth = data.task.members(held.rows.targets).toarray()
        task = replace(task, score_curve=calibrated_curve(answers.scores, truth, weights))
        limits = f1_thresholds(task.probabilities(answers.scores), truth, weights)
        task = replace(task, thresholds=tuple(limits.tolist()))
    elif may_refuse:
        task, threshold = choose_threshold(
            task,
            answers,
            held.rows.targets,
            target_accuracy=settings.target_accuracy,
            weights=weights,
            groups=held.rows.group_ids,
            shown=fair_sample,
        )
    if targets:
        task, threshold = meet_targets(task, targets, answers.scores, held.rows)

    if not len(inside):
        return Calibration(task, blend, threshold, None)
    shown = held.take(fair_sample)
    validation = _validation_scores(task, blend, shown)
    if "validation" in data.suggested:
        validation = replace(validation, are_suggested=True)
    return Calibration(task, blend, threshold, validation, _certainty(task, blend, shown))


def _in_proportion(rows: Rows, inside: np.ndarray, ratio: float) -> tuple[np.ndarray, np.ndarray]:
    """Return each held-out row's weight, and the numbers of a sample of them that is like traffic.

    All rows of no class are held out, but only `ratio` are expected for each row `inside` a class.
    """
    outside = np.setdiff1d(np.arange(len(rows)), inside)
    expected = ratio * len(inside)
    weights = rows.copy_weights
    weights[outside] *= min(expected / max(len(outside), 1), 1)
    # `prepare_fit` puts any that were given as validation rows last, and those are shown first.
    shown = outside[::-1][: max(round(expected), 1)]
    return weights, np.append(inside, shown)


def _is_lone_network(held: ScoredRows) -> bool:
    first, *others = held.default_weights.values()
    return first.is_log_odds and not others


def _validation_scores(task: TrainableTask, blend: Blend, held: ScoredRows) -> Evaluation:
    return evaluate_predictions(
        held.predictions(task, blend),
        held.rows.texts,
        task.labels_of(held.rows.targets),
        used_for_selection=True,
        groups=held.rows.group_ids,
    )


def _certainty(task: TrainableTask, blend: Blend, held: ScoredRows) -> Certainty:
    _, first_copies = np.unique(held.rows.copy_ids, return_index=True)
    distinct = held.take(first_copies)
    answers = distinct.predictions(task, blend)
    groups = distinct.rows.group_ids
    return Certainty.of(answers.confidence, answers.answered, groups, task.min_confidence)


def fit_blend(data: TrainingData, held: ScoredRows, class_weight: ClassWeight) -> Blend:
    """Weigh the parts on the `held` rows of `data`, among which the copies of a text count once."""
    task = data.task
    class_weights = task.class_weights(class_weight, data.train.targets)
    if task.is_exclusive and class_weights is not None and class_weight == "balanced":
        # In full, balanced weights would bury a rare class in false alarms. Their root serves F1.
        class_weights = np.sqrt(class_weights)
    rows = task.weighted(held.rows, class_weights)
    members = task.members(rows.targets)
    weights = rows.weights_or_ones * rows.copy_weights
    if task.is_exclusive:
        return one_label_blend(held.scores, held.default_weights, members, weights, class_weights)
    counts = task.counts(data.train.targets)
    return several_label_blend(held.scores, held.default_weights, members, weights, counts)

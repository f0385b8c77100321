"""What held-out rows decide: the blend, the thresholds and the validation score."""

from dataclasses import dataclass, field, replace
from functools import reduce
from typing import Any, NamedTuple, Self

import numpy as np

from crepe_kim.reports.evaluation import evaluate_predictions
from crepe_kim.reports.result import Evaluation
from crepe_kim.runtime.predictor import Blend, Predictions
from crepe_kim.runtime.tasks import SeveralLabels
from crepe_kim.training.blending import TILT, calibrated_curve, with_safe_offsets
from crepe_kim.training.rows.data import TrainingData
from crepe_kim.training.rows.table import Rows
from crepe_kim.training.rows.tasks import ClassWeight, TrainableTask
from crepe_kim.training.settings import Settings
from crepe_kim.training.thresholds import (
    choose_threshold,
    f1_thresholds,
    meet_targets,
)


@dataclass(frozen=True, eq=False)
class HeldOut:
    """What some parts make of rows that they did not train on."""

    rows: Rows
    scores: dict[str, np.ndarray]  # by the part's name, [rows, classes]
    history: dict[str, list[float]] = field(default_factory=dict)  # the CNN's, on these rows
    known: dict[str, np.ndarray] = field(default_factory=dict)  # by part; by default, every row

    @classmethod
    def pooled(cls, folds: list[Self]) -> Self:
        """Join the `folds`' rows and scores, and keep the first one's validation curves."""
        scores = {
            name: np.vstack([fold.scores[name] for fold in folds]) for name in folds[0].scores
        }
        curves = {name: x for name, x in folds[0].history.items() if name.startswith("val_")}
        known = {name: np.hstack([fold.known[name] for fold in folds]) for name in folds[0].known}
        rows = reduce(Rows.concat, (fold.rows for fold in folds))
        return cls(rows, scores, curves, known)

    def take(self, rows: np.ndarray) -> "HeldOut":
        """Return the `rows` of these numbers."""
        scores = {name: x[rows] for name, x in self.scores.items()}
        known = {name: x[rows] for name, x in self.known.items()}
        return HeldOut(self.rows.take(rows), scores, known=known)

    def predictions(self, task: TrainableTask, blend: Blend) -> Predictions:
        """Return the answers of a model with this `task` and `blend`."""
        known = self.known or dict.fromkeys(self.scores, np.ones(len(self.rows), bool))
        return Predictions.of(task, blend, self.rows.texts, self.scores, known)


class Calibration(NamedTuple):
    """A task with its thresholds, the blend, a record of the threshold's choice, and the score."""

    task: TrainableTask
    blend: Blend
    threshold: dict[str, Any] | None
    validation: Evaluation | None


def calibrate(
    settings: Settings, data: TrainingData, held: HeldOut, trained: HeldOut | None = None
) -> Calibration:
    """Choose the blend and the thresholds on the `held` rows of `data`, and score them there.

    What the parts make of some rows that they `trained` on, if given, limits the blend's offsets.
    """
    task: Any = data.task
    inside = task.rows_in_scope(held.rows.targets)
    outside = np.setdiff1d(np.arange(len(held.rows)), inside)
    # All rows of no class are evidence, but they count, and are scored, only in their proportion.
    expected, weights = data.out_of_scope_ratio * len(inside), held.rows.copy_weights
    weights[outside] *= min(expected / max(len(outside), 1), 1)
    shown = np.append(inside, outside[::-1][: max(round(expected), 1)])

    no_class = getattr(task, "out_of_scope", None)
    has_threshold = bool(task.min_confidence or settings.target_accuracy) or no_class is not None
    blend, threshold = Blend(), None  # a lone CNN keeps the probabilities that its paper gives it
    targets = data.class_targets(settings)
    if [*held.scores] != ["cnn"] or has_threshold or targets or not task.is_exclusive:
        blend = fit_blend(data, held.take(inside), settings.class_weight)
    if trained is not None and task.is_exclusive:
        blend = with_safe_offsets(blend, trained.scores, trained.rows.targets)
    answers = held.predictions(task, blend)
    if isinstance(task, SeveralLabels):
        truth = data.task.members(held.rows.targets).toarray()
        task = replace(task, score_curve=calibrated_curve(answers.scores, truth, weights))
        limits = f1_thresholds(task.probabilities(answers.scores), truth, weights)
        task = replace(task, thresholds=tuple(limits.tolist()))
    elif has_threshold:
        task, threshold = choose_threshold(
            task,
            answers,
            held.rows.targets,
            target_accuracy=settings.target_accuracy,
            weights=weights,
            groups=held.rows.group_ids,
            shown=shown,
        )
    if targets:
        task, threshold = meet_targets(task, targets, answers.scores, held.rows)
    if not len(inside):
        return Calibration(task, blend, threshold, None)
    rows = (scored := held.take(shown)).rows
    validation = evaluate_predictions(
        scored.predictions(task, blend),
        rows.texts,
        task.labels_of(rows.targets),
        used_for_selection=True,
        groups=rows.group_ids,
    )
    return Calibration(task, blend, threshold, validation)


def fit_blend(data: TrainingData, held: HeldOut, class_weight: ClassWeight) -> Blend:
    """Weigh the parts on the `held` rows, among which the copies of a text count once.

    Parts that fit their few rare rows exactly hardly feel a class weight, so offsets restore it.
    """
    task, parts = data.task, held.scores
    by_class = task.class_weights(class_weight, data.train.targets)
    if by_class is not None and task.is_exclusive:
        # In full, balanced weights would bury a rare class in false alarms. Their root serves F1.
        by_class **= 0.5 if class_weight == "balanced" else 1
        tilt = np.log(by_class.clip(1e-3))
        parts = parts | {TILT: np.broadcast_to(tilt, (len(held.rows), len(tilt)))}
    rows = task.weighted(held.rows, by_class)
    members, counts = task.members(rows.targets), task.counts(data.train.targets)
    blend = type(task).fit_blend(parts, members, rows.weights_or_ones * rows.copy_weights, counts)
    if TILT not in parts:
        return blend
    return replace(blend, offsets=(tilt * blend.weights.pop(TILT)).tolist())

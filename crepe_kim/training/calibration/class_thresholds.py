"""A threshold for each class that has a target of precision or recall, chosen on held-out rows."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np

from crepe_kim.errors import DataWarning
from crepe_kim.reports.measures import design_effect, share
from crepe_kim.training.calibration import proof, sentences
from crepe_kim.training.calibration.cuts import Cuts
from crepe_kim.training.calibration.proof import ClassChoice
from crepe_kim.training.rows.table import Rows
from crepe_kim.training.rows.tasks import ClassTarget, TrainableTask


def meet_targets(
    task: TrainableTask, targets: list[ClassTarget], scores: np.ndarray, rows: Rows
) -> tuple[TrainableTask, dict[str, Any]]:
    """Give each class that has a target its threshold. The first of these rules that applies wins.

    1. Of the thresholds that reach the target with 90% confidence, the best by the other measure.
    2. Of those that do better by the target's measure than no target does, the one that the rows'
       own precision and recall favour. A `DataWarning` says why nothing is promised.
    3. The class is given as it would be with no target, with the same warning.

    Args:
        task: The model's task.
        targets: The classes' targets. With one label a text, an earlier class claims rows first.
        scores: The model's scores of the `rows`, [rows, classes].
        rows: Rows that it was not fitted on.

    Returns:
        The task with its thresholds, and a record of each choice with a `summary` of them all.
    """
    is_free = np.ones(len(rows), bool)  # the rows that no earlier class has claimed
    records = {}
    told = []
    for target in targets:
        position = target.position
        probabilities = task.probabilities(scores)[:, position].clip(1e-30)
        has_label = task.members(rows.targets)[:, position].toarray()[:, 0] > 0
        is_given_anyway = task.chosen(scores)[:, position]
        weights = _evidence_weights(target, probabilities, has_label, rows)
        cuts = Cuts.between(probabilities, weights * is_free, has_label)
        choice = _choose(target, cuts, weights, has_label, is_given_anyway)

        label = str(task.classes[position])
        level = None if choice.shortfall else proof.CONFIDENCE_LEVEL
        records[label] = {"threshold": choice.threshold, "confidence_level": level}
        told.append(sentences.of_class_threshold(label, target, choice))
        if choice.threshold is None:
            continue

        limits = task.limits
        limits[position] = choice.threshold
        task = replace(task, thresholds=tuple(limits.tolist()), targeted=(*task.targeted, position))
        if task.is_exclusive:
            is_free &= probabilities < choice.threshold

    summary = " ".join(told)
    if not all(record["confidence_level"] for record in records.values()):
        warnings.warn(summary, DataWarning, stacklevel=2)
    return task, {"rule": "targets", "targets": records, "summary": summary}


def _evidence_weights(
    target: ClassTarget, probabilities: np.ndarray, has_label: np.ndarray, rows: Rows
) -> np.ndarray:
    """Return what each row counts for: less if it is a copy, or if a group's rows fare alike."""
    # No threshold is chosen yet, so this one gives the label to as many rows as have it.
    is_given = probabilities >= np.sort(probabilities)[-has_label.sum()]
    if target.measure == "recall":
        counted = has_label
        is_right = is_given[counted]
    else:
        counted = is_given
        is_right = has_label[counted]
    effect = design_effect(is_right, rows.group_ids[counted], rows.copy_weights[counted])
    return rows.copy_weights / effect


def _choose(
    target: ClassTarget,
    cuts: Cuts,
    weights: np.ndarray,
    has_label: np.ndarray,
    is_given_anyway: np.ndarray,
) -> ClassChoice:
    """Choose one class's threshold. `is_given_anyway` marks the rows that get it with no target."""
    positives = weights @ has_label
    precision = cuts.accuracy  # [cuts]
    recall = (cuts.right / positives).round(9)
    given_anyway = weights @ is_given_anyway
    right_anyway = weights @ (is_given_anyway & has_label)

    # `aimed` is the target's measure, and `traded` is the other one, which pays for it.
    if target.measure == "recall":
        aimed = recall
        traded = precision
        counted = np.full(len(cuts), positives)
        is_proven = proof.proven_recall(cuts, target.share, positives)
        with_no_target = round(share(right_anyway, positives), 9)
        helps = recall > with_no_target
    else:
        aimed = precision
        traded = recall
        counted = cuts.answered.clip(1e-9)
        is_proven = proof.proven_accuracy(cuts, target.share, positives)
        with_no_target = round(share(right_anyway, given_anyway), 9)
        # With no proof, precision is never sought by giving the label more often.
        helps = (precision > with_no_target) & (cuts.answered < given_anyway)

    def best_of(is_allowed: np.ndarray) -> int:
        """Return the allowed cut that is best by the traded measure, and then by the aimed one."""
        return np.lexsort([aimed, traded, is_allowed])[-1]

    if is_proven.any():
        cut = best_of(is_proven)
        cost = proof.cost_of_margin(traded, cut, aimed >= target.share)
        return ClassChoice(cuts.threshold(cut), aimed[cut], traded[cut], cost=cost)

    shortfall = proof.shortfall(target.measure, target.share, cuts.right, counted, positives)
    if with_no_target >= target.share or not helps.any():
        return ClassChoice(None, shortfall=shortfall)

    within_reach = min(target.share, aimed[helps].max())
    cut = best_of(helps & (aimed >= within_reach))
    return ClassChoice(cuts.threshold(cut), aimed[cut], traded[cut], shortfall)

"""From a model's scores to its answers, as `runtime/tasks.py` goes."""

from itertools import pairwise

import numpy as np

from crepe_kim.formats.onnx.graph import Tensor, constant, op
from crepe_kim.formats.onnx.vectors import column
from crepe_kim.runtime.tasks import KNOTS, OneLabel, SeveralLabels, Task


def decide(task: Task, scores: Tensor, unreadable: Tensor) -> dict[str, Tensor]:
    """Return the graph's outputs, given the `scores` and which texts are `unreadable`."""
    names = [str(label) for label in task.classes]
    everywhere = op.Expand(True, op.Shape(scores, end=1))
    if isinstance(task, SeveralLabels):
        return _several_labels(task, scores, names) | {"answered": everywhere}
    assert isinstance(task, OneLabel)

    probabilities, best, confidence = _one_label(task, scores)
    answered = everywhere
    if task.min_confidence:
        answered = (confidence >= np.float64(task.min_confidence)) & ~unreadable
    return {
        "label": op.Where(answered, constant(names)[best], ""),
        "probabilities": probabilities.astype(np.float32),
        "confidence": confidence.astype(np.float32),
        "answered": answered,
    }


def _one_label(task: OneLabel, scores: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Return the probabilities, the answer's position and the confidence."""
    probabilities = op.Softmax(scores.astype(np.float64))  # float32 is too coarse near 1

    # The answer is the first targeted class that reaches its limit, or else the best of the others.
    is_targeted = np.isin(np.arange(len(task.classes)), task.targeted)
    best = op.ArgMax(op.Where(is_targeted, -np.inf, scores), axis=1, keepdims=0)
    for position in reversed(task.targeted):
        reached = op.Gather(probabilities, position, axis=1) >= np.float64(task.limits[position])
        best = op.Where(reached, position, best)

    if task.score_curve is None:
        confidence = op.GatherElements(probabilities, column(best), axis=1)
        return probabilities, best, op.Reshape(confidence, [-1])
    slope, intercept = map(float, task.score_curve)
    top = op.ReduceMax(scores, [1], keepdims=0)
    if task.is_centred:
        top = top - op.ReduceMean(scores, [1], keepdims=0)
    return probabilities, best, _sigmoid(top * slope + intercept)


def _several_labels(task: SeveralLabels, scores: Tensor, names: list[str]) -> dict[str, Tensor]:
    log_odds = scores
    if task.score_curve is not None:
        at_zero, *slopes = map(float, task.score_curve)
        log_odds = constant(at_zero)
        for slope, (low, high) in zip(slopes, pairwise(KNOTS), strict=True):
            nearest_zero = min(max(0.0, low), high)
            log_odds = log_odds + (op.Clip(scores, low, high) - nearest_zero) * slope
    probabilities = _sigmoid(log_odds)
    chosen = probabilities >= task.limits.astype(np.float64)
    rounded = probabilities.astype(np.float32)
    return {
        "labels": op.Where(chosen, names, ""),  # an output cannot be ragged
        "chosen": chosen,
        "probabilities": rounded,
        "confidence": op.ReduceMax(rounded, [1], keepdims=0),
    }


def _sigmoid(log_odds: Tensor) -> Tensor:
    """Return probabilities in float64, for which not every runtime has the operator Sigmoid."""
    one = constant(np.float64(1))
    return one / (one + op.Exp(op.Neg(log_odds).astype(np.float64)))

"""From the parts' scores on held-out rows to probabilities and thresholds, for several labels."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from crepe_kim.runtime.predictor import Blend

# The weight and offset that make a part's scores log odds when it stands alone.
ALONE = {"cnn": (1.0, 0.0), "teacher": (1.0, 0.0), "ngrams": (4.0, 0.0)}
LEAST_ROWS_FOR_THRESHOLD = 10


def calibrated_blend(
    parts: dict[str, np.ndarray], truth: np.ndarray, weights: np.ndarray, counts: np.ndarray
) -> Blend:
    """`truth` is [rows, labels], and `counts` are each label's training rows."""
    prior = np.array([*(ALONE[name][0] / len(parts) for name in parts), 0.0])
    stacked = np.stack([*parts.values(), np.ones_like(truth)], axis=-1).astype(np.float64)

    def cost(found: np.ndarray) -> tuple[float, np.ndarray]:
        scores = stacked @ found
        loss = weights @ (np.logaddexp(0, scores) - truth * scores).sum(axis=1)
        errors = weights[:, None] * (expit(scores) - truth)
        return loss + np.sum((found - prior) ** 2), np.tensordot(errors, stacked) + 2 * (
            found - prior
        )

    *found, offset = minimize(cost, prior, jac=True, method="L-BFGS-B").x.tolist()
    return Blend(dict(zip(parts, found, strict=True)), offset)


def f1_thresholds(probabilities: np.ndarray, truth: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """[labels]: the thresholds at which micro-F1 and macro-F1 have their highest sum."""
    grid = np.linspace(0.5, 0.05, 46)
    scores = [
        (weights @ (given * truth)).sum() / max((weights @ (given + truth)).sum(), 1e-9)
        for given in (probabilities >= threshold for threshold in grid)
    ]
    return np.full(truth.shape[1], grid[np.argmax(scores)])

"""The two weights that add the CNN's and the n-gram part's scores, and so calibrate them."""

import math
from typing import Any

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

# How far a weight is expected to lie from its default, as a share of the default.
PRIOR_SPREAD = 0.4


def default_weights(num_classes: int) -> dict[str, float]:
    """An SVM's margins stay near ±1, so they need more weight to stand out among more classes."""
    return {"cnn": 0.4, "ngrams": 0.3 + 0.8 * math.log(num_classes)}


def join(parts: dict[str, Any], weights: dict[str, float]) -> Any:
    return sum(weights[name] * scores for name, scores in parts.items())


def fit_weights(
    parts: dict[str, np.ndarray], targets: np.ndarray, class_weights: np.ndarray | None = None
) -> dict[str, float]:
    """The most probable non-negative weights, given the rows and a prior around the defaults."""
    defaults = default_weights(parts["cnn"].shape[1])
    prior = np.array(list(defaults.values()))
    stacked = np.stack([parts[name] for name in defaults], axis=-1).astype(np.float64)
    row_weights = 1.0 if class_weights is None else class_weights[targets]

    def cost(weights: np.ndarray) -> float:
        chosen = log_softmax(stacked @ weights, axis=1)[np.arange(len(targets)), targets]
        return (
            -np.sum(row_weights * chosen) + np.sum(((weights / prior - 1) / PRIOR_SPREAD) ** 2) / 2
        )

    best = minimize(cost, prior, method="L-BFGS-B", bounds=[(0, None)] * len(prior))
    return dict(zip(defaults, best.x.tolist(), strict=True))

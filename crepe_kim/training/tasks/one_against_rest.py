"""Linear models for several labels: each label stands against the rows that lack it."""

from collections.abc import Iterable

import numpy as np
from scipy.optimize import minimize
from scipy.sparse import csr_matrix
from scipy.special import expit, logit
from sklearn.svm import LinearSVC

from crepe_kim.training.tasks.base import Linear
from crepe_kim.training.tasks.one_label import stochastic_svm

COST = 0.25
PROBE_COST = 20.0


def fit_svms(features: csr_matrix, members: csr_matrix, weights: np.ndarray, seed: int) -> Linear:
    kernel = np.zeros((features.shape[1], members.shape[1]), np.float32)
    bias, by_label = np.zeros(members.shape[1]), members.T.tocsr()
    features = features.astype(np.float64)
    for label, column in enumerate(by_label):
        has = column.toarray()[0] > 0
        if len(np.unique(has[weights > 0])) < 2:
            bias[label] = 1 if has[weights > 0].any() else -1
            continue
        svm = LinearSVC(C=COST, dual=True, tol=0.05, random_state=seed).fit(features, has, weights)
        kernel[:, label], bias[label] = svm.coef_[0], svm.intercept_[0]
    return kernel, bias


def fit_svms_in_batches(
    batches: Iterable[tuple[csr_matrix, csr_matrix, np.ndarray | None]],
    labels: int,
    rows: int,
    seed: int,
) -> Linear:
    """A batch is its features, its rows' labels and their weights."""
    svms = [stochastic_svm(COST, rows, seed) for _ in range(labels)]
    for features, members, weights in batches:
        for svm, has in zip(svms, members.T.toarray(), strict=True):
            svm.partial_fit(features, has, [0, 1], weights)
    return np.vstack([svm.coef_ for svm in svms]).T, np.hstack([svm.intercept_ for svm in svms])


def fit_logistic(features: np.ndarray, members: csr_matrix, weights: np.ndarray) -> Linear:
    """All labels' regressions at once, since dense features then need two products a step."""
    truth, centre = members.toarray(), features.mean(axis=0)
    inputs = np.column_stack([features - centre, np.ones(len(features))]).astype(np.float32)
    start = np.zeros((inputs.shape[1], truth.shape[1]))
    start[-1] = logit((weights @ truth + 0.5) / (weights.sum() + 1))
    row_weights = weights.astype(np.float32)[:, None]

    def cost(flat: np.ndarray) -> tuple[float, np.ndarray]:
        moved = flat.reshape(start.shape)
        scores = inputs @ (start + moved).astype(np.float32)
        losses = row_weights * (np.logaddexp(0, scores) - truth * scores)
        gradient = inputs.T @ (row_weights * (expit(scores) - truth)) + moved / PROBE_COST
        return losses.sum(dtype=float) + np.sum(moved**2) / (2 * PROBE_COST), gradient.ravel()

    best = minimize(
        cost, np.zeros(start.size), jac=True, method="L-BFGS-B", options={"maxiter": 100}
    )
    found = start + best.x.reshape(start.shape)
    return found[:-1], found[-1] - centre @ found[:-1]

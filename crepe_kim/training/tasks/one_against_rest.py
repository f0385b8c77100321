"""Linear models for several labels: each label stands against the rows that lack it."""

from collections.abc import Iterable

import numpy as np
from scipy.optimize import minimize
from scipy.sparse import csr_matrix
from scipy.special import expit, logit
from sklearn.svm import LinearSVC
from sklearn.utils.sparsefuncs import inplace_column_scale

from crepe_kim.models.seeds import Stream, generator
from crepe_kim.training.tasks.base import Linear
from crepe_kim.training.tasks.one_label import PROBE_COST, stochastic_svm

LEAST_RIVALS = 600


def fit_svms(features: csr_matrix, members: csr_matrix, weights: np.ndarray, seed: int) -> Linear:
    """An SVM for each label, on features that are scaled by how well they tell that label."""
    rng, cost = generator(seed, Stream.NGRAMS, 1), _cost(features.shape[0])
    kernel = np.zeros((features.shape[1], members.shape[1]), np.float32)
    bias, texts_with = np.zeros(members.shape[1]), features.getnnz(axis=0)
    for label, column in enumerate(members.T.tocsr()):
        has = column.toarray()[0] > 0
        holders, others = (np.flatnonzero(side & (weights > 0)) for side in (has, ~has))
        if not (len(holders) and len(others)):
            bias[label] = 1 if len(holders) else -1
            continue
        own = features[holders]
        scale = _scale(own, texts_with)
        likeness = features @ (np.ravel(own.sum(axis=0)) * scale**2).astype(features.dtype)
        rivals, stands_for = _rivals(others[np.argsort(-likeness[others])], len(holders), rng)
        rows = np.append(holders, rivals)
        scaled = features[rows].astype(np.float64)
        inplace_column_scale(scaled, scale)
        svm = LinearSVC(C=cost, dual=True, tol=0.1, random_state=seed)
        svm.fit(scaled, has[rows], weights[rows] * np.append(np.ones(len(holders)), stands_for))
        kernel[:, label], bias[label] = svm.coef_[0] * scale, svm.intercept_[0]
    return kernel, bias


def _cost(rows: int) -> float:
    return min(10 / rows**0.5, 1.0)


def _scale(own: csr_matrix, texts_with: np.ndarray) -> np.ndarray:
    """The root of the naive Bayes log ratio (Wang and Manning 2012), from the label's own rows."""
    inside = own.getnnz(axis=0)
    outside = texts_with - inside
    expected = outside * inside.sum() / max(outside.sum(), 1)
    scale = np.sqrt(np.abs(np.log((inside + 1) / (expected + 1))))
    # The label's rows keep their mean squared length of two.
    mean_square = (own.power(2) @ scale**2).mean()
    return scale * np.sqrt(2 / mean_square) if mean_square else np.ones_like(scale)


def _rivals(
    likest_first: np.ndarray, holders: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Of the rows that lack a label, the likest and a sample, and how many rows each stands for.

    Rows far from the label hardly move its SVM, so a rare label costs little.
    """
    near, far = np.split(likest_first, [LEAST_RIVALS + 4 * holders])
    sample = rng.permutation(far)[: LEAST_RIVALS + holders]
    stands_for = np.repeat([1, len(far) / max(len(sample), 1)], [len(near), len(sample)])
    return np.append(near, sample), stands_for


def fit_svms_in_batches(
    batches: Iterable[tuple[csr_matrix, csr_matrix, np.ndarray | None]],
    labels: int,
    rows: int,
    seed: int,
) -> Linear:
    """A batch is its features, its rows' labels and their weights."""
    svms = [stochastic_svm(_cost(rows), rows, seed) for _ in range(labels)]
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

"""The linear solvers: SVMs on n-grams, and logistic regression on a teacher's embeddings.

Each takes features [rows, features], members [rows, classes] that are 1 where a row has a label,
and the rows' weights.
"""

import warnings
from collections.abc import Iterable

import numpy as np
from scipy.optimize import minimize
from scipy.sparse import csr_matrix
from scipy.special import expit, logit
from sklearn.linear_model import LogisticRegression, SGDClassifier
from sklearn.svm import LinearSVC
from sklearn.utils.sparsefuncs import inplace_column_scale

from crepe_kim.models.seeds import Stream, generator
from crepe_kim.training.linear import many_classes
from crepe_kim.training.linear.many_classes import Linear

MANY_CLASSES = 16  # for fewer, liblinear is about as quick
LEAST_NEGATIVES = 600  # a label's SVM reads at least so many near rows, and as many far ones
PROBE_COST = 20.0  # the logistic regressions' `C`


def one_label_svms(
    features: csr_matrix, members: csr_matrix, weights: np.ndarray, seed: int
) -> Linear:
    """Fit an SVM for each class against the rest."""
    rows, classes = members.shape
    cost = _cost(rows, classes, exclusive=True)
    if classes >= MANY_CLASSES and weights.max() <= many_classes.HEAVIEST_ROW:
        return many_classes.fit_svms(features, members, cost * weights, seed)
    svm = LinearSVC(C=cost, dual=True, tol=0.05, random_state=seed)
    return _both_sides(svm.fit(features, members.indices, weights))


def _both_sides(model: LinearSVC | LogisticRegression, share: float = 1.0) -> Linear:
    """Return a column for every class. Each of two classes gets this `share` of the score."""
    kernel = model.coef_.T
    bias = model.intercept_
    if len(bias) == 1:  # of two classes, scikit-learn keeps the second one's side alone
        return share * np.hstack([-kernel, kernel]), share * np.hstack([-bias, bias])
    return kernel, bias


def several_label_svms(
    features: csr_matrix, members: csr_matrix, weights: np.ndarray, seed: int
) -> Linear:
    """Fit an SVM for each label, on features that are scaled by how well they tell that label."""
    rng = generator(seed, Stream.NGRAMS, 1)
    row_count, label_count = members.shape
    cost = _cost(row_count, label_count, exclusive=False)
    kernel = np.zeros((features.shape[1], label_count), np.float32)
    bias = np.zeros(label_count)
    texts_with = features.getnnz(axis=0)  # [features]
    for label, column in enumerate(members.T.tocsr()):
        has_label = column.toarray()[0] > 0
        positives = np.flatnonzero(has_label & (weights > 0))
        others = np.flatnonzero(~has_label & (weights > 0))
        if not (len(positives) and len(others)):  # one answer fits every row
            bias[label] = 1 if len(positives) else -1
            continue

        with_label = features[positives]
        scale = _label_scale(with_label, texts_with)
        centroid = np.ravel(with_label.sum(axis=0)) * scale**2  # scaled for both sides of a product
        likeness = features @ centroid.astype(features.dtype)
        likest_first = others[np.argsort(-likeness[others])]
        negatives, stands_for = _hard_negatives(likest_first, len(positives), rng)

        rows = np.append(positives, negatives)
        row_weights = weights[rows] * np.append(np.ones(len(positives)), stands_for)
        scaled = features[rows].astype(np.float64)
        inplace_column_scale(scaled, scale)
        svm = LinearSVC(C=cost, dual=True, tol=0.1, random_state=seed)
        svm.fit(scaled, has_label[rows], row_weights)
        kernel[:, label] = svm.coef_[0] * scale  # so that it reads the features as they are
        bias[label] = svm.intercept_[0]
    return kernel, bias


def _cost(rows: int, classes: int, *, exclusive: bool) -> float:
    """Return the SVM's `C`. More classes that exclude each other mean fewer positives for each."""
    cost = classes / 8 if exclusive else 10 / rows**0.5
    return min(cost, 1.0)


def _label_scale(with_label: csr_matrix, texts_with: np.ndarray) -> np.ndarray:
    """Return the root of each feature's naive Bayes log ratio, from one label's rows."""
    inside = with_label.getnnz(axis=0)
    outside = texts_with - inside
    expected = outside * inside.sum() / max(outside.sum(), 1)
    scale = np.sqrt(np.abs(np.log((inside + 1) / (expected + 1))))
    # The label's rows keep their mean squared length of two.
    mean_square = (with_label.power(2) @ scale**2).mean()
    return scale * np.sqrt(2 / mean_square) if mean_square else np.ones_like(scale)


def _hard_negatives(
    likest_first: np.ndarray, positives: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Choose the likest rows that lack a label and a sample, and say how many each stands for.

    Rows far from the label hardly move its SVM, so a rare label costs little.
    """
    near, far = np.split(likest_first, [LEAST_NEGATIVES + 4 * positives])
    sample = rng.permutation(far)[: LEAST_NEGATIVES + positives]
    stands_for = np.repeat([1, len(far) / max(len(sample), 1)], [len(near), len(sample)])
    return np.append(near, sample), stands_for


def svms_in_batches(
    batches: Iterable[tuple[csr_matrix, csr_matrix, np.ndarray]],
    shape: tuple[int, int],
    seed: int,
    *,
    exclusive: bool,
) -> Linear:
    """Fit an SVM for each label by stochastic descent, where `shape` is all rows' and classes'."""
    # The modified Huber loss is the squared hinge, made safe against outliers.
    recipe = {"loss": "modified_huber", "learning_rate": "constant", "eta0": 0.05, "average": True}
    penalty = 1 / (_cost(*shape, exclusive=exclusive) * shape[0])
    svms = [SGDClassifier(**recipe, alpha=penalty, random_state=seed) for _ in range(shape[1])]
    for features, members, weights in batches:
        for svm, has in zip(svms, members.T.toarray(), strict=True):
            svm.partial_fit(features, has, [0, 1], weights)
    kernel = np.vstack([svm.coef_ for svm in svms]).T
    bias = np.hstack([svm.intercept_ for svm in svms])
    return kernel, bias


def one_label_probe(features: np.ndarray, members: csr_matrix, weights: np.ndarray) -> Linear:
    """Fit a multinomial logistic regression. Two classes share the log odds between them."""
    probe = LogisticRegression(C=PROBE_COST, max_iter=300)
    with warnings.catch_warnings():  # with a row or two a class, it takes labels for a quantity
        warnings.filterwarnings("ignore", "The number of unique classes")
        probe.fit(features, members.indices, weights)
    return _both_sides(probe, share=0.5)


def several_label_probe(features: np.ndarray, members: csr_matrix, weights: np.ndarray) -> Linear:
    """Fit all labels' logistic regressions at once, which takes two dense products a step."""
    truth = members.toarray()
    centre = features.mean(axis=0)
    inputs = np.column_stack([features - centre, np.ones(len(features))]).astype(np.float32)
    # The last row is the bias, which starts at each label's log odds.
    start = np.zeros((inputs.shape[1], truth.shape[1]))  # [features + 1, labels]
    start[-1] = logit((weights @ truth + 0.5) / (weights.sum() + 1))
    row_weights = weights.astype(np.float32)[:, None]

    def cost(flat: np.ndarray) -> tuple[float, np.ndarray]:
        moved = flat.reshape(start.shape)
        scores = inputs @ (start + moved).astype(np.float32)
        losses = row_weights * (np.logaddexp(0, scores) - truth * scores)
        gradient = inputs.T @ (row_weights * (expit(scores) - truth)) + moved / PROBE_COST
        penalty = np.sum(moved**2) / (2 * PROBE_COST)
        return losses.sum(dtype=float) + penalty, gradient.ravel()

    best = minimize(
        cost, np.zeros(start.size), jac=True, method="L-BFGS-B", options={"maxiter": 100}
    )
    fitted = start + best.x.reshape(start.shape)
    kernel = fitted[:-1]
    bias = fitted[-1] - centre @ kernel  # for features that are not centred
    return kernel, bias

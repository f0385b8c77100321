"""The SVMs of many classes at once: the model of `LinearSVC`, in a fraction of its time.

Like liblinear, this is coordinate descent on the dual problem (Hsieh et al. 2008). But liblinear
reads all rows again for each class. Here a block of rows is read once for a group of classes.
"""

import math
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple, Self

import numpy as np
from scipy.sparse import csr_matrix

from crepe_kim.models.seeds import Stream, generator
from crepe_kim.training.devices import usable_threads

Linear = tuple[np.ndarray, np.ndarray]  # a kernel [features, classes] and a bias [classes]

ROWS_IN_BLOCK = 64  # so few that BLAS starts no threads of its own
CLASSES_IN_GROUP = 40  # the groups, and so the result, do not depend on the number of threads
STEPS_IN_BLOCK = 6
TOLERANCE = 0.05  # the last pass moves the dual variables by less than this share of their size
MOST_PASSES = 50
HEAVIEST_ROW = 3.0  # rows of more weight that contradict each other need hundreds of passes
# A bias that followed the dual variables at once would tie all of a block's rows together.
BIAS_RATE = 0.05


class Block(NamedTuple):
    """Some rows, and all that the classes share of them."""

    targets: np.ndarray  # [rows, 1]
    columns: np.ndarray  # the features that these rows have
    features: csr_matrix  # [rows, columns]
    slack: np.ndarray  # [rows, 1]: the squared hinge's term in the dual
    curvature: np.ndarray  # [rows, rows]: the dual's second derivatives, none of them negative

    @classmethod
    def of(cls, features: csr_matrix, targets: np.ndarray, costs: np.ndarray) -> Self:
        """Return the block of rows with these `features`, `targets` and `costs` of an error."""
        columns, places = np.unique(features.indices, return_inverse=True)
        rows = csr_matrix((features.data, places, features.indptr), (len(targets), len(columns)))
        slack = (0.5 / np.maximum(costs, 1e-9)).astype(np.float32)
        curvature = (rows @ rows.T).toarray() + np.diag(slack) + BIAS_RATE
        return cls(targets[:, None], columns, rows, slack[:, None], curvature)


def fit_svms(features: csr_matrix, members: csr_matrix, costs: np.ndarray, seed: int) -> Linear:
    """Fit an SVM with a squared hinge for each class against the rest.

    Args:
        features: [rows, features] in float32, none of them negative.
        members: [rows, classes], with a single 1 in each row.
        costs: For each row, scikit-learn's `C` times its weight.
        seed: Of the order in which the rows are read.

    Returns:
        The kernel and the bias.
    """
    targets = members.indices
    classes = members.shape[1]
    order = generator(seed, Stream.NGRAMS, 2).permutation(len(targets))
    rows_of_blocks = np.array_split(order, math.ceil(len(order) / ROWS_IN_BLOCK))
    groups = np.array_split(np.arange(classes), math.ceil(classes / CLASSES_IN_GROUP))

    def block_of(rows: np.ndarray) -> Block:
        return Block.of(features[rows], targets[rows], costs[rows])

    with ThreadPoolExecutor(usable_threads()) as pool:
        blocks = list(pool.map(block_of, rows_of_blocks))
        fits = pool.map(lambda group: _fit_group(blocks, group, features.shape[1], seed), groups)
        kernels, biases = zip(*fits, strict=True)
    return np.hstack(kernels), np.hstack(biases)


def _fit_group(blocks: list[Block], group: np.ndarray, features: int, seed: int) -> Linear:
    """Fit a group of classes. The kernel is the rows times their signed duals."""
    rng = generator(seed, Stream.NGRAMS, 3)
    duals = [np.zeros((len(block.targets), len(group)), np.float32) for block in blocks]
    kernel = np.zeros((features, len(group)), np.float32)
    bias = np.full(len(group), -1, np.float32)  # at which no other class's row is an error
    dual_sum = np.zeros_like(bias)
    for _ in range(MOST_PASSES):
        changes = []
        biases = []
        for number in rng.permutation(len(blocks)):
            block = blocks[number]
            dual = duals[number]  # [rows, classes]
            weights = kernel.take(block.columns, axis=0)  # [columns, classes]
            scores = block.features @ weights + bias
            change = _best_change(block, dual, block.targets == group, scores)
            weights += block.features.T @ change
            kernel[block.columns] = weights
            dual += change

            # At the optimum the bias is the sum of all duals. It moves there slowly.
            pull = change.sum(axis=0)
            dual_sum += pull
            bias = bias + BIAS_RATE * (pull + (dual_sum - bias) / len(blocks))
            changes.append((block, change))
            biases.append(bias)
        moved = sum(np.square(change).sum() for _, change in changes)
        size = sum(np.square(dual).sum() for dual in duals)
        if moved <= TOLERANCE**2 * size:
            break
    # Each block pulls the common features its own way, so the last pass's mean beats its end.
    for before, (block, change) in enumerate(changes):
        kernel[block.columns] -= block.features.T @ (change * (before / len(blocks)))
    return kernel, np.mean(biases, axis=0)


def _best_change(
    block: Block, dual: np.ndarray, is_member: np.ndarray, scores: np.ndarray
) -> np.ndarray:
    """Move one block's duals by Nesterov's projected descent. All are [rows, classes]."""
    signs = np.where(is_member, np.float32(1), np.float32(-1))
    step = 1 / block.curvature.sum(axis=1, keepdims=True)  # never too long, by Gershgorin's circles
    descend = np.eye(len(step), dtype=np.float32) - step * block.curvature
    offset = dual + step * (signs - scores - block.slack * dual)
    change = np.zeros_like(dual)
    ahead = change  # where momentum would carry it
    for number in range(STEPS_IN_BLOCK):
        last = change
        stepped = descend @ ahead + offset  # the duals after a step down the gradient
        projected = np.maximum(stepped * signs, 0) * signs  # a dual keeps its row's sign
        change = projected - dual
        ahead = change + number / (number + 3) * (change - last)
    return change

import warnings

import numpy as np
import pytest
import tensorflow as tf
from scipy.sparse import csr_matrix
from sklearn.exceptions import ConvergenceWarning
from sklearn.preprocessing import normalize
from sklearn.svm import LinearSVC

from crepe_kim.training import devices
from crepe_kim.training.linear import many_classes, solvers

CLASSES = 45  # two groups


def rows(count):
    """Features of each class's own, hidden among common ones. The first row has none."""
    rng, targets = np.random.default_rng(0), np.arange(count) % CLASSES
    chances = np.hstack([np.eye(CLASSES).repeat(3, axis=1)[targets] / 2, np.full((count, 40), 0.2)])
    features = rng.random(chances.shape) < chances + 0.02
    features[0] = False
    features = csr_matrix(normalize(features) * 2**0.5, dtype=np.float32)
    return features, targets


def members(targets):
    return csr_matrix(np.eye(CLASSES)[targets])


@pytest.mark.parametrize(("count", "weights"), [(CLASSES, [1]), (400, [1]), (400, [0, 0.3, 1, 4])])
@pytest.mark.parametrize(("tolerance", "error"), [(many_classes.TOLERANCE, 0.07), (1e-4, 0.002)])
@pytest.mark.filterwarnings("ignore:The number of unique classes")  # scikit-learn's, of the peer
def test_it_finds_liblinears_model(count, weights, tolerance, error, monkeypatch):
    monkeypatch.setattr(many_classes, "TOLERANCE", tolerance)
    monkeypatch.setattr(many_classes, "MOST_PASSES", 100)
    (features, targets), weights = rows(count), np.resize(weights, count)
    kernel, bias = many_classes.fit_svms(features, members(targets), weights, seed=0)
    peer = LinearSVC(dual=False, tol=1e-6).fit(features, targets, weights)
    assert np.abs(features @ kernel + bias - peer.decision_function(features)).mean() < error


def test_the_threads_change_nothing_and_liblinear_is_not_called(monkeypatch):
    monkeypatch.setattr(solvers, "LinearSVC", None)
    (features, targets), kernels = rows(400), []
    for threads in (1, 3):
        monkeypatch.setattr(many_classes, "usable_threads", lambda threads=threads: threads)
        kernels.append(solvers.one_label_svms(features, members(targets), np.ones(400), 0)[0])
    np.testing.assert_array_equal(*kernels)


def test_of_heavy_rows_that_contradict_each_other_the_heaviest_wins():
    features, once = rows(90)
    targets = np.concatenate([(once + shift) % CLASSES for shift in range(4)])
    repeated, weights = features[np.tile(np.arange(90), 4)], np.repeat([120.0, 40, 30, 10], 90)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        kernel, bias = solvers.one_label_svms(repeated, members(targets), weights, 0)
    assert np.mean((features @ kernel + bias).argmax(axis=1) == once) > 0.95


@pytest.mark.parametrize(("asked", "threads"), [("3", 3), ("0", 7), ("", 7)])
def test_the_threads_keep_to_the_limit_of_a_parallel_fit(asked, threads, monkeypatch):
    monkeypatch.setenv("TF_NUM_INTRAOP_THREADS", asked)
    monkeypatch.setattr(tf.config.threading, "get_intra_op_parallelism_threads", lambda: 0)
    monkeypatch.setattr(devices, "cpu_count", lambda: 7)
    assert devices.usable_threads() == threads

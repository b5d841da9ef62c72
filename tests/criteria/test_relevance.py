import numpy as np
import pytest
from sklearn.metrics.pairwise import linear_kernel, rbf_kernel

from robustkernel._kernels.stack import Stack
from robustkernel.criteria._relevance import RelevanceTest


def stack_of(X):
    kernels = [kernel(part) for part in np.hsplit(X, 2) for kernel in (linear_kernel, rbf_kernel)]
    return Stack.of(np.stack(kernels, axis=-1))


@pytest.mark.parametrize("classes", [2, 4])
def test_signal_passes_and_shuffled_labels_rarely_do(classes):
    rng = np.random.default_rng(0)
    y, ones = np.arange(120) % classes, np.ones(120)
    X = rng.normal(size=(120, 16)) + 1.5 * np.eye(16)[y]
    evidence, targets = RelevanceTest(stack_of(X), list("aabb"), ones), np.eye(classes)[:, y]
    assert evidence.informative(targets, ones).tolist() == [True, True, False, False]
    passed = [evidence.informative(rng.permutation(targets, axis=1), ones) for _ in range(500)]
    assert 0.005 < np.mean(passed) < 0.05


def test_weights_count_as_copies():
    rng = np.random.default_rng(0)
    X, counts = rng.normal(size=(60, 8)), rng.integers(0, 3, 60)
    rows, ones = np.repeat(np.arange(60), counts), np.ones(counts.sum())
    weighted = RelevanceTest(stack_of(X), list("abcd"), counts)
    repeated = RelevanceTest(stack_of(X[rows]), list("abcd"), ones)
    draws = rng.choice([-1.0, 1.0], (100, 1, 60))
    results = [weighted.informative(targets, counts) for targets in draws]
    assert 0 < np.mean(results) < 1
    np.testing.assert_array_equal(results, [repeated.informative(t[:, rows], ones) for t in draws])

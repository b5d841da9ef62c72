import numpy as np
import pytest
from scipy import sparse
from sklearn.metrics.pairwise import pairwise_kernels

from robustkernel._kernels.functions import KernelFunction, PrecomputedKernel
from robustkernel._kernels.thin import thin_features

ROWS = np.arange(900)


def points(n_columns):
    return np.random.default_rng(0).normal(size=(len(ROWS), n_columns))


@pytest.mark.parametrize("negligible", [1e-4, 1e-7, 1e-10, 0])
def test_every_value_is_reproduced_even_those_of_far_rows(negligible):
    X = points(2)
    X[[3, 500, 501]] += [[40, 0], [0, -25], [0, -25.5]]
    features = thin_features(KernelFunction("rbf", 0.05), X, ROWS, negligible)
    errors = features.T @ features - pairwise_kernels(X, metric="rbf", gamma=0.05)
    assert abs(errors).max() <= max(negligible, 1e-12) and len(features) < 150


@pytest.mark.parametrize(("kind", "rank"), [("linear", 4), ("cosine", 4), ("poly", 35)])
@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
def test_a_kernel_of_finite_rank_gets_that_many_features(kind, rank, layout):
    X, rows = points(4), ROWS[ROWS % 7 > 0]
    features = thin_features(KernelFunction(kind, 0.3, 3, 1.0), layout(X), rows, 1e-9)
    K = pairwise_kernels(X[rows], metric=kind, filter_params=True, gamma=0.3, coef0=1.0)
    assert len(features) == rank
    np.testing.assert_allclose(features.T @ features, K, atol=1e-9)


@pytest.mark.parametrize("n_columns", [3, 20])
def test_a_high_rank_is_given_up_after_few_kernel_values(n_columns):
    evaluated = []

    def rbf(X, Y):
        evaluated.append(len(X) * len(Y))
        return pairwise_kernels(X, Y, metric="rbf", gamma=1 / n_columns)

    assert thin_features(KernelFunction(rbf), points(n_columns), ROWS, 1e-9) is None
    assert sum(evaluated) < len(ROWS) ** 2 / 5


def test_a_matrix_that_is_not_quite_semidefinite_is_left_whole():
    X = points(3)
    K = X @ X.T
    assert len(thin_features(PrecomputedKernel(), K, ROWS, 1e-8)) == 3
    K[7, 7] -= 1e-3
    assert thin_features(PrecomputedKernel(), K, ROWS, 1e-8) is None


def test_a_kernel_of_zeros_is_left_whole():
    assert thin_features(KernelFunction("linear"), 0 * points(2), ROWS, 1e-8) is None

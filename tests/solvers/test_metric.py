import numpy as np
from scipy.optimize import approx_fprime
from scipy.spatial.distance import cdist

from robustkernel._solvers.metric import Examples, Prior, column_weights, leave_one_out
from robustkernel._solvers.stopping import Stopping


def learn(examples, groups):
    return column_weights(examples, groups, 0, Stopping())[0]


def small_block():
    rng = np.random.default_rng(0)
    X, values = rng.normal(size=(30, 4)), np.eye(3)[rng.integers(3, size=30)]
    return Examples.merged(X, values, rng.random(30) + 0.2)


def test_the_error_is_that_of_refitting_without_each_row():
    block, weights, ridge = small_block(), np.array([0.1, 0.5, 0.2, 0.9]), 0.3
    K = np.exp(-cdist(block.X, block.X, "minkowski", p=1, w=weights))
    Y, errors = block.values - np.average(block.values, 0, block.weights), []
    for row, rest in enumerate(~np.eye(30, dtype=bool)):
        duals = np.linalg.solve(K[rest][:, rest] + np.diag(ridge / block.weights[rest]), Y[rest])
        errors.append(np.sum((K[row, rest] @ duals - Y[row]) ** 2))
    expected = 15 * np.log(np.average(errors, weights=block.weights))
    np.testing.assert_allclose(leave_one_out(block, weights, ridge)[0], expected)


def test_the_gradients_match_finite_differences():
    block, x = small_block(), np.array([-1.0, 0.3, -2.0, -0.4, -0.7])
    _, by_column, by_ridge = leave_one_out(block, np.exp(x[:4]), np.exp(x[4]))
    expected = approx_fprime(
        x, lambda x: leave_one_out(block, np.exp(x[:4]), np.exp(x[4]))[0], 1e-7
    )
    np.testing.assert_allclose([*by_column, by_ridge], expected, atol=1e-4)
    prior = Prior.of(block, np.array([7, 2, 7, 5]))
    expected = approx_fprime(x, lambda x: prior.penalty(x)[0], 1e-7)
    np.testing.assert_allclose(prior.penalty(x)[1], expected, atol=1e-4)


def test_columns_that_matter_only_together_are_found_and_a_group_shares_its_weight():
    X = np.random.default_rng(0).normal(size=(200, 12))
    examples = Examples.merged(X, np.sign(X[:, [0]] * X[:, [1]]), np.ones(200))
    weights = learn(examples, np.r_[np.arange(11), 10])
    assert weights[:2].min() > 5 * weights[2:].max()
    assert weights[10] == weights[11] != weights[9]


def test_a_weight_is_a_repeated_row_in_any_order():
    rng = np.random.default_rng(0)
    X, counts = rng.normal(size=(60, 3)), rng.integers(3, size=60)
    rows = rng.permutation(np.arange(60).repeat(counts))
    weighted = Examples.merged(X, np.sign(X[:, :1]), counts)
    repeated = Examples.merged(X[rows], np.sign(X[rows, :1]), np.ones(len(rows)))
    first, second = (learn(each, np.arange(3)) for each in (weighted, repeated))
    np.testing.assert_array_equal(first, second)


def test_one_class_leaves_the_weights_near_their_start():
    X = np.random.default_rng(0).normal(size=(20, 3))
    weights = learn(Examples.merged(X, np.zeros((20, 1)), np.ones(20)), np.arange(3))
    np.testing.assert_allclose(weights, weights.mean(), rtol=0.3)

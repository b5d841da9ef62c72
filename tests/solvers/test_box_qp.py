import numpy as np
import pytest
from sklearn.metrics.pairwise import linear_kernel, rbf_kernel

from robustkernel._solvers.dual.box_qp import BoxQP, FreeBlock, solve_box_qp


def assert_optimal(qp, solution):
    v = solution.v
    pull = qp.target - qp.K @ v - qp.ridge * v - solution.offset
    assert abs(v.sum() - qp.total) <= 1e-9 * np.abs(v).max()
    np.testing.assert_allclose(np.clip(v + pull, qp.lower, qp.upper), v, rtol=0, atol=1e-6)


@pytest.mark.parametrize("kernel", [linear_kernel, rbf_kernel])
@pytest.mark.parametrize(("C", "ridge"), [(1e-3, 0), (1, 0), (1e3, 0), (np.inf, 1), (np.inf, 1e-4)])
@pytest.mark.parametrize("n", [7, 300])
def test_optimality_conditions_hold_with_singular_kernels_and_repeated_rows(kernel, C, ridge, n):
    random = np.random.default_rng(n)
    X = random.normal(size=(n, 3)).round(1)[random.integers(n, size=n)]
    y = np.where(X[:, 0] + random.normal(size=n) > X[:, 0].mean(), 1.0, -1.0)
    K, lower, upper = kernel(X), np.minimum(C * y, 0), np.maximum(C * y, 0)
    qp = BoxQP(K, y, lower, upper, 0.0, np.full(n, ridge))
    assert_optimal(qp, solve_box_qp(qp, np.zeros(n)))


def test_a_rare_class_takes_few_factors():
    X, y = np.random.default_rng(0).normal(size=(60, 2)), np.where(np.arange(60) < 3, 1.0, -1.0)
    K, orders = rbf_kernel(X, gamma=0.05), []
    qp = BoxQP(K, y, np.minimum(y, 0), np.maximum(y, 0), 0.0, np.zeros(60), orders.append)
    assert_optimal(qp, solve_box_qp(qp, qp.upper))
    assert len(orders) < 90


def test_some_rows_may_be_fixed():
    random = np.random.default_rng(0)
    X, y = random.normal(size=(80, 2)), random.choice([-1.0, 1.0], 80)
    lower, upper = np.minimum(10 * y, 0), np.maximum(10 * y, 0)
    lower[:10] = upper[:10] = 10 * random.normal(size=10)
    qp = BoxQP(rbf_kernel(X, gamma=0.1), y, lower, upper, 2.0, np.zeros(80))
    assert_optimal(qp, solve_box_qp(qp, np.zeros(80)))


@pytest.mark.parametrize("n", [80, 200])
def test_a_kernel_that_rounding_made_indefinite_is_still_solved(n):
    random = np.random.default_rng(0)
    X, y = random.normal(size=(n, 2)), random.choice([-1.0, 1.0], n)
    K = rbf_kernel(X, gamma=0.1).round(4)
    assert np.linalg.eigvalsh(K)[0] < -1e-4
    qp = BoxQP(K, y, np.minimum(100 * y, 0), np.maximum(100 * y, 0), 0.0, np.zeros(n))
    assert_optimal(qp, solve_box_qp(qp, np.zeros(n)))


def test_an_updated_block_solves_the_same_system_as_a_new_one():
    random = np.random.default_rng(0)
    K, ridge = rbf_kernel(random.normal(size=(300, 5))), random.uniform(0.1, 1, 300)
    free, pull = np.arange(300) >= 20, random.normal(size=300)
    block = FreeBlock.factor(K, ridge, np.arange(270)).moved_to(K, ridge, free)
    assert len(block.pinned) == 20
    system = np.block([[(K + np.diag(ridge))[20:, 20:], np.ones((280, 1))], [np.ones(280), 0]])
    inverse = np.linalg.inv(system)
    expected = inverse @ np.append(pull[20:], 0.7)
    x, offset = block.step(pull, 0.7)
    np.testing.assert_allclose(np.append(x, offset), np.append(np.zeros(20), expected), atol=1e-8)
    curvature = pull[20:] @ inverse[:-1, :-1] @ pull[20:]
    assert block.curvature(pull[:, None]).item() == pytest.approx(curvature)

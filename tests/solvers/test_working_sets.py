"""Exact solves on a few rows, against CVXPY on all of them."""

import cvxpy as cp
import numpy as np
import pytest

from robustkernel._base.arrays import like, to_numpy
from robustkernel._kernels.functions import KernelFunction
from robustkernel._solvers.factors.multi import MultiFactor
from robustkernel._solvers.problems import Labels, Options, Problems
from robustkernel._solvers.weights.working_sets import WorkingSets
from robustkernel.losses import SquaredHinge

KERNELS = [KernelFunction("linear", 1.0, 1, 0.0), KernelFunction("rbf", 0.3, 1, 0.0)]
COEFFICIENTS, C = np.array([0.2, 1.5]), 4.0


def check_against_cvxpy(place):
    """Classes 0 and 1 overlap, so all of their rows matter. Class 2 lies apart."""
    rng = np.random.default_rng(0)
    codes = rng.integers(3, size=900)
    X = rng.normal(size=(900, 3)) + 3.5 * (codes == 2)[:, None]
    labels = Labels(codes, 3, rng.integers(0, 4, 900) * 1.0, np.array([1.0, 0.5, 3.0]))
    sets = np.stack([np.ones(900), rng.random(900) < 0.9]).astype(np.uint8)
    problems = Problems.grid([(C, SquaredHinge())], labels, sets, [1])
    factor = MultiFactor(KERNELS, place(X), labels, sets, Options(rank=25))
    features = factor.basis.features(X)
    start = np.zeros((3, len(features)))
    start[2] = np.linalg.lstsq(features.T, 1.5 * labels.signs()[2])[0]
    working_sets = WorkingSets(factor, COEFFICIENTS, problems)
    improved = to_numpy(working_sets.improve(like(start, factor.gram)))
    assert working_sets.improve(like(0 * start, factor.gram)) is None
    factor.close()

    w = cp.Variable(len(features))
    slack = cp.pos(1 - cp.multiply(labels.signs()[2], features.T @ w))
    norm = cp.square(w[1:]) @ (1 / np.repeat(COEFFICIENTS, [3, 25]))
    cp.Problem(cp.Minimize(norm / 2 + C * labels.costs(sets[1]) @ cp.square(slack))).solve(
        cp.CLARABEL
    )
    np.testing.assert_allclose(improved[2], w.value, atol=1e-4)
    np.testing.assert_array_equal(improved[:2], start[:2])


def test_only_a_problem_that_few_rows_decide_is_solved():
    check_against_cvxpy(np.asarray)


def test_on_tensors(torch, device):
    check_against_cvxpy(lambda X: torch.asarray(X, device=device))


@pytest.mark.usefixtures("cluster")
def test_on_a_cluster():
    import dask.array as da

    check_against_cvxpy(lambda X: da.from_array(X, (400, 3)))

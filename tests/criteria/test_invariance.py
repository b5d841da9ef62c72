import numpy as np
import pytest

from robustkernel import criteria
from robustkernel._kernels.stack import Stack
from robustkernel._solvers.stopping import Stopping

TIGHT = Stopping(tol=1e-8)
EVERY = [getattr(criteria, name)() for name in criteria.__all__]


def scores(solution, stack):
    K = stack @ (solution.kernel_weights * solution.scales)
    return K @ solution.dual_coef.T + solution.intercept


@pytest.mark.parametrize("factors", [1e-4, 1e4, np.array([1e-4, 1e4, 1])])
@pytest.mark.parametrize("criterion", [criteria.Trace(), criteria.KernelBalls(), criteria.Ball()])
def test_radius_criteria_ignore_the_scale_of_the_kernels(problem, criterion, factors):
    stack, y = problem(50)
    plain, scaled = criterion.solve(stack, y), criterion.solve(stack * factors, y)
    np.testing.assert_allclose(scaled.kernel_weights, plain.kernel_weights, atol=1e-8)
    np.testing.assert_allclose(scores(scaled, stack * factors), scores(plain, stack), atol=1e-7)


@pytest.mark.parametrize("factors", [1e-2, np.array([1e-2, 1, 1e2])])
def test_margin_depends_on_the_scale(problem, factors):
    stack, y = problem(50)
    plain, scaled = (criteria.Margin().solve(each, y) for each in (stack, stack * factors))
    assert np.abs(scaled.kernel_weights - plain.kernel_weights).max() > 0.2


@pytest.mark.parametrize("criterion", [*EVERY, criteria.Ball(cap=0.05)], ids=repr)
def test_a_weight_counts_as_repeated_rows(problem, criterion):
    stack, y = problem(30, 3)
    counts = np.random.default_rng(0).integers(0, 4, 30)
    rows = np.repeat(np.arange(30), counts)
    weighted = criterion.solve(stack, y, counts, stopping=TIGHT)
    repeated = criterion.solve(stack[rows][:, rows], y[rows], stopping=TIGHT)
    assert pytest.approx(repeated.C, rel=1e-5) == weighted.C
    np.testing.assert_allclose(scores(weighted, stack), scores(repeated, stack[:, rows]), atol=1e-5)


def test_trace_ignores_the_scale_of_small_weights_and_of_class_weights(problem):
    stack, y = problem(50)
    solve = criteria.Trace().solve
    for other in (solve(stack, y, np.full(50, 0.02)), solve(stack, y, costs=np.full(50, 7.0))):
        np.testing.assert_allclose(scores(other, stack), scores(solve(stack, y), stack), atol=1e-8)


@pytest.mark.parametrize("criterion", EVERY, ids=repr)
def test_a_fold_of_a_stack_is_solved_as_its_copy(problem, criterion):
    stack, y = problem(30)
    rows = np.random.default_rng(0).permutation(30)[:22]
    lazy = criterion.solve(Stack.of(stack).take(rows), y[rows])
    copied = criterion.solve(stack[rows][:, rows], y[rows])
    np.testing.assert_allclose(lazy.dual_coef, copied.dual_coef, atol=1e-7)


@pytest.mark.parametrize("p", [1, 2])
def test_the_start_does_not_change_the_optimum(problem, p):
    stack, y = problem(50)
    cold = criteria.Trace().solve(stack, y, p=p, stopping=TIGHT)
    warm = criteria.Trace().solve(stack, y, p=p, start=np.array([0, 0, 1.0]), stopping=TIGHT)
    np.testing.assert_allclose(warm.kernel_weights, cold.kernel_weights, atol=1e-5)


def test_a_useless_kernel_rounded_below_zero_still_gives_a_model():
    random = np.random.default_rng(0)
    x, y = random.normal(size=300), random.integers(2, size=300)
    stack = np.outer(x, x).astype(np.float32)[:, :, None]
    solution = criteria.Trace().solve(stack, y, C=1e4, p=20)
    assert solution.kernel_weights.tolist() == [1]
    assert np.isfinite(solution.dual_coef).all()

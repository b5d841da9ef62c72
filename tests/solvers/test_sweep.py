from dataclasses import replace

import cvxpy as cp
import numpy as np
import pytest
from sklearn.metrics.pairwise import rbf_kernel

from robustkernel import losses
from robustkernel._classification.labels import Labels
from robustkernel._solvers.stopping import Stopping
from robustkernel._solvers.sweeps import Sweep

N_ROWS = 90


def task(loss, batch_rows=N_ROWS):
    """Return a sweep over three classes, its kernel, and the values that it starts from."""
    rng = np.random.default_rng(0)
    R = 0.3 * rbf_kernel(rng.normal(size=(N_ROWS, 8)), gamma=0.3)
    labels = Labels.of(np.arange(N_ROWS) % 3, 3).responses
    problems = labels.problems([(1.0, loss)])
    costs = rng.choice([0, 0.5, 2], size=(3, N_ROWS))
    rows = labels.signs(), labels.margins, costs
    each = Sweep(problems, *rows, lambda which, duals: duals @ R[which], batch_rows=batch_rows)
    return each, R, labels.signs() + rng.normal(size=(3, N_ROWS))


@pytest.mark.parametrize("batch_rows", [20, N_ROWS])
@pytest.mark.parametrize(
    ("loss", "formula"),
    [
        (losses.SquaredHinge(), lambda u: cp.square(cp.pos(u))),
        (losses.LeastSquares(), cp.square),
        (losses.Hinge(), cp.pos),
        (losses.Pinball(0.5), lambda u: cp.maximum(u, -0.5 * u)),
    ],
)
def test_sweeps_converge_to_the_minimum_that_cvxpy_finds(loss, formula, batch_rows):
    each, R, start = task(loss, batch_rows)
    duals, values = np.zeros_like(start), start.copy()
    for _ in range(300):
        duals, change, *_ = each.run(values, duals, 0.0, Stopping())
        values += change
    np.testing.assert_allclose(values, start + duals @ R, atol=1e-12)
    assert not duals[each.costs == 0].any()

    root, w = np.linalg.cholesky(R), cp.Variable(start.shape)
    errors = formula(1 - cp.multiply(each.signs, start + w @ root.T))
    objective = cp.sum_squares(w) / 2 + cp.sum(cp.multiply(each.costs, errors))
    cp.Problem(cp.Minimize(objective)).solve(cp.CLARABEL)
    np.testing.assert_allclose(values, start + w.value @ root.T, atol=1e-3)


def test_a_sweep_that_promises_too_little_ends_after_one_batch():
    each, R, start = task(losses.SquaredHinge(), 30)
    batches = []

    def counted(which, duals):
        batches.append(which)
        return duals @ R[which]

    each, none = replace(each, remainder=counted), np.zeros_like(start)
    whole_objective = np.sum(each.costs * np.maximum(1 - each.signs * start, 0) ** 2)
    assert each.run(start, none, whole_objective, Stopping()) is None
    assert len(batches) == 1
    assert each.run(start, none, 0.01 * whole_objective, Stopping()).duals.any()
    assert len(batches) == 1 + 3


def test_there_is_no_sweep_without_time_or_without_slopes():
    each, _, start = task(losses.SquaredHinge())
    none = np.zeros_like(start)
    assert each.run(start, none, 0.0, Stopping(deadline=0.0)) is None
    assert each.run(2 * each.signs, none, 0.0, Stopping()) is None

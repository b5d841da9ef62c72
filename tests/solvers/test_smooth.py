"""The squared-hinge solver, against CVXPY and dense algebra on the same features."""

from dataclasses import replace

import cvxpy as cp
import numpy as np
import pytest
from scipy.optimize import brentq

from robustkernel._classification.labels import Labels
from robustkernel._kernels.functions import KernelFunction
from robustkernel._solvers.factors.low_rank import MultiFactor
from robustkernel._solvers.footprint import Footprint, Sizes
from robustkernel._solvers.plan import Request, plan_shared_factor
from robustkernel._solvers.smooth import curvature
from robustkernel._solvers.smooth.rows import (
    LineBlock,
    Position,
    WorkingRows,
    loss_derivatives,
    totals_at,
)
from robustkernel._solvers.smooth.solver import Secants, SquaredHingeSolver, best_steps
from robustkernel._solvers.stopping import Stopping
from robustkernel.losses import SquaredHinge

KERNELS = [KernelFunction("linear"), KernelFunction("rbf", 0.3), KernelFunction("laplacian", 0.3)]
COEFFICIENTS = np.array([0.2, 1.5, 0.0])


class ThreeClasses:
    """Classes 0 and 1 overlap, so all of their rows matter. Class 2 lies apart."""

    def __init__(self, C=4.0, place=np.asarray, n_rows=900, hidden=None, far=0):
        rng = np.random.default_rng(0)
        codes = rng.integers(3, size=n_rows)
        X = rng.normal(size=(n_rows, 3)) + 3.5 * (codes == 2)[:, None]
        X[:far] *= 100
        sets = np.stack([np.ones(n_rows), rng.random(n_rows) < 0.9]).astype(np.uint8)
        codes = codes if hidden is None else np.where(sets[1], codes, hidden)
        labels = Labels.of(codes, 3, rng.integers(0, 4, n_rows) * 1.0)
        labels = replace(labels, class_weight=np.array([1.0, 0.5, 3.0])).responses.on(sets)
        self.problems = labels.problems([(C, SquaredHinge())], folds=[1])
        plan = plan_shared_factor(Sizes.of(KERNELS[0], place(X), labels.weights), Request(25), 3, 3)
        self.factor = MultiFactor.of(KERNELS, place(X), labels.weights, plan)
        self.rows = WorkingRows(self.factor, labels, plan)
        self.blocks = self.factor.blocks.derive(LineBlock, *labels.by_row)
        self.features = self.factor.basis.features(X).astype(float)
        self.signs, self.costs = labels.signs(), C * labels.costs(1)
        self.squares = self.factor.by_feature(COEFFICIENTS, 0)

    def solve(self, tol=1e-12, before=lambda last: None):
        solver = SquaredHingeSolver(self.rows, Stopping(max_iter=3000))
        last = solver.solve(COEFFICIENTS, self.problems, lambda x: before(x) or x.within(tol))
        assert solver.status == "converged"
        return last

    def oracle(self):
        used, solutions, values = np.flatnonzero(self.squares), [], []
        for signs in self.signs:
            w, b = cp.Variable(len(used)), cp.Variable()
            slack = cp.pos(1 - cp.multiply(signs, self.features[used].T @ w + b))
            cost = cp.square(w) @ (0.5 / self.squares[used]) + self.costs @ cp.square(slack)
            values.append(cp.Problem(cp.Minimize(cost)).solve(cp.CLARABEL))
            solutions.append(np.concat([[b.value], w.value, np.zeros(25)]))
        return np.array(solutions), np.array(values)

    def at(self, coef):
        return Position(self.problems, coef, 0 * coef, np.zeros(len(coef)))

    def hessians(self, coef):
        bends = 2 * self.costs * (self.signs * (coef @ self.features) < 1)
        return np.array([(self.features * each) @ self.features.T for each in bends])


def check_against_cvxpy(problem):
    last, (coef, objective) = problem.solve(), problem.oracle()
    np.testing.assert_allclose(last.objective, objective, rtol=1e-6)
    np.testing.assert_allclose(last.coef, coef, atol=1e-3)


@pytest.mark.parametrize("C", [0.01, 4.0, 1e3])
@pytest.mark.parametrize("room", [0, 60, 2000], ids=["shared", "mixed", "own"])
def test_the_solution_is_that_of_cvxpy(C, room, monkeypatch):
    monkeypatch.setattr(Footprint, "curvature_rows", lambda _: room)
    check_against_cvxpy(ThreeClasses(C))


def test_on_tensors(torch, device):
    check_against_cvxpy(ThreeClasses(place=lambda X: torch.asarray(X, device=device)))


@pytest.mark.usefixtures("cluster")
def test_on_a_cluster():
    import dask.array as da

    check_against_cvxpy(ThreeClasses(place=lambda X: da.from_array(X, (400, 3))))


def test_every_gap_bounds_the_distance_from_the_minimum():
    problem, seen = ThreeClasses(), []
    problem.solve(1e-6, seen.append)
    least = problem.oracle()[1]
    assert len(seen) > 5
    assert all((each.objective - each.gap <= least * (1 + 1e-6)).all() for each in seen)


def test_blocks_that_lose_their_state_change_nothing(monkeypatch):
    expected = ThreeClasses().solve().coef
    monkeypatch.setattr(LineBlock, "state", property(lambda _: None, lambda *_: None))
    np.testing.assert_allclose(ThreeClasses().solve().coef, expected, atol=1e-5)


def test_held_out_labels_change_nothing():
    np.testing.assert_array_equal(*(ThreeClasses(hidden=code).solve(1e-2).coef for code in (0, 2)))


def test_float64_takes_over_and_then_a_solve_ends_when_round_off_hides_all_descent():
    problem = ThreeClasses(n_rows=6000)
    solver = SquaredHingeSolver(problem.rows, Stopping(max_iter=300))
    assert problem.rows.factor.basis.dtype == "float32"
    assert solver.solve(COEFFICIENTS, problem.problems, lambda _: False).within(1e-12)
    assert problem.rows.factor.basis.dtype == "float64" and solver.status == "converged"


def test_derivatives_match_finite_differences():
    problem, (origin, direction) = ThreeClasses(), np.random.default_rng(0).normal(size=(2, 3, 54))
    at, steps = problem.at(origin).turned(direction), np.array([0.1, 1.0, 3.0])

    def loss(steps):
        values = (origin + steps[:, None] * direction) @ problem.features
        return np.maximum(1 - problem.signs * values, 0) ** 2 @ problem.costs

    first, second = problem.blocks.total(loss_derivatives, replace(at, steps=steps))
    below, here, above = (loss(steps + shift) for shift in (-1e-5, 0, 1e-5))
    np.testing.assert_allclose(first, (above - below) / 2e-5, rtol=1e-6)
    np.testing.assert_allclose(second, (above - 2 * here + below) / 1e-10, rtol=1e-3)


def test_a_curvature_from_all_rows_is_the_hessian():
    coef, problem = ThreeClasses().solve().coef, ThreeClasses()
    totals, hessians = totals_at(problem.blocks, problem.at(coef)), problem.hessians(coef) / 4
    assert totals.counts.min() < 27 < totals.counts.max()  # so that both forms are tried
    estimate = curvature.Curvature(problem.rows, problem.blocks, problem.at(coef), totals, 900)
    identity, kept = np.tile(np.eye(54), (3, 1, 1)), 29
    np.testing.assert_allclose(estimate.times(identity), hessians, atol=1e-8)
    expected = np.linalg.inv(hessians[:, :kept, :kept] + np.diag([0, *1 / problem.squares[1:kept]]))
    expected = np.pad(expected, ((0, 0), (0, 54 - kept), (0, 54 - kept)))
    np.testing.assert_allclose(estimate.inverse(problem.squares)(identity), expected, atol=1e-8)


def test_a_sampled_curvature_is_near_the_hessian():
    coef, problem = ThreeClasses(n_rows=20_000).solve(1e-3).coef, ThreeClasses(n_rows=20_000)
    totals, hessian = totals_at(problem.blocks, problem.at(coef)), problem.hessians(coef)[0] / 4
    estimate = curvature.Curvature(problem.rows, problem.blocks, problem.at(coef), totals, 2000)
    error = estimate.times(np.tile(np.eye(54), (3, 1, 1)))[0] - hessian
    assert 1e-4 < np.linalg.norm(error) / np.linalg.norm(hessian) < 0.1


def test_a_sampled_curvature_includes_the_few_rows_that_make_most_of_it():
    problem, coef = ThreeClasses(n_rows=4000, far=5), np.zeros((3, 54))
    totals, hessian = totals_at(problem.blocks, problem.at(coef)), problem.hessians(coef)[0] / 4
    estimate = curvature.Curvature(problem.rows, problem.blocks, problem.at(coef), totals, 200)
    found = estimate.times(np.tile(np.eye(54), (3, 1, 1)))[0]
    np.testing.assert_allclose(found.diagonal()[:4], hessian.diagonal()[:4], rtol=0.2)


def test_secants_minimise_a_quadratic_in_as_many_steps_as_it_has_variables():
    rng = np.random.default_rng(0)
    root, target = rng.normal(size=(6, 6)), rng.normal(size=(2, 6))
    hessian, point, secants = root @ root.T + np.eye(6), np.zeros((2, 6)), Secants()
    for _ in range(6):
        secants.observe(point, gradient := point @ hessian - target)
        direction = secants.direction(np.copy)
        steps = -np.vecdot(gradient, direction) / np.vecdot(direction @ hessian, direction)
        point = point + steps[:, None] * direction
    np.testing.assert_allclose(point, np.linalg.solve(hessian, target.T).T, atol=1e-8)


def test_steps_find_minima_near_far_and_behind_a_wall():
    minima, walls = np.array([1e-4, 0.7, 300, 50]), np.array([np.inf, np.inf, np.inf, 0.02])

    def derivatives(steps):
        return np.stack(
            [steps - minima + 1e6 * np.maximum(steps - walls, 0), 1 + 1e6 * (steps > walls)]
        )

    roots = [brentq(lambda t, k=k: derivatives(np.full(4, t))[0, k], 0, 1e3) for k in range(4)]
    np.testing.assert_allclose(best_steps(derivatives, -minima), roots, rtol=0.05)
    assert not best_steps(derivatives, minima).any()

"""Squared-hinge SVMs on weighted low-rank factors, as a convex function of the weights.

With `u_p` the sums of the duals over kernel `p`'s features, minus the gradient is ``|u_p|**2 / 2``.
The solver returns those sums anyway, so a step on the weights costs no pass over the rows.
"""

from dataclasses import dataclass, replace

import numpy as np

from robustkernel._solvers.factors.low_rank import MultiFactor
from robustkernel._solvers.problems import Problems
from robustkernel._solvers.smooth.rows import WorkingRows
from robustkernel._solvers.smooth.solver import Iterate, SquaredHingeSolver
from robustkernel._solvers.stopping import Stopping
from robustkernel._solvers.weights.gauges import Gauge
from robustkernel._solvers.weights.newton import minimise_weights

_INNER_TOL = 0.2  # the share of `tol` left for the SVMs' own duality gap


@dataclass(frozen=True, eq=False)
class FeaturePoint:
    """The SVMs at one set of weights. `J` lies between `value` and `value + excess`."""

    weights: np.ndarray
    value: float
    excess: float
    coef: np.ndarray
    slopes: np.ndarray
    curvature: np.ndarray

    def gains(self) -> np.ndarray:
        return self.slopes

    def hessian(self) -> np.ndarray:
        return self.curvature


@dataclass(frozen=True, eq=False)
class Mixture:
    """What weights `d` mean.

    Kernel `p` counts ``(kernels @ d)[p]`` times, and `C` is divided by ``base + loads @ d``.
    """

    kernels: np.ndarray
    loads: np.ndarray
    base: float

    def ridge(self, weights: np.ndarray) -> float:
        return self.base + float(self.loads @ weights)

    @property
    def jacobian(self) -> np.ndarray:
        return np.vstack([self.kernels, self.loads])


def learn_weights(
    rows: WorkingRows,
    problems: Problems,
    mixture: Mixture,
    gauge: Gauge,
    start: np.ndarray,
    stopping: Stopping,
) -> tuple[FeaturePoint, float, int, str]:
    """Minimise `J`, the summed optimal values of the squared-hinge `problems`, over the weights.

    Returns the last point, its relative duality gap, the number of steps, and the status.
    """
    solver = SquaredHingeSolver(rows, stopping)
    objective = _Objective(rows.factor, solver, problems, mixture, gauge, stopping.tol)
    outer = replace(stopping, tol=(1 - _INNER_TOL) * stopping.tol)
    try:
        descent = minimise_weights(objective, gauge, start, outer)
        point, n_iter, status = descent.point, descent.n_iter, descent.status
    except _LimitReached:
        point = min(objective.visited, key=lambda each: each.value + each.excess)
        n_iter, status = len(objective.visited), solver.status
    upper_bound = point.value + point.excess
    reach = gauge(point.weights).reach
    lower_bound = max(point.value - reach(point.slopes) + point.slopes @ point.weights, 0.0)
    gap = float(max(upper_bound - lower_bound, 0.0) / (upper_bound or 1.0))
    status = "stalled" if status == "converged" else status
    return point, gap, n_iter, "converged" if gap <= stopping.tol else status


class _LimitReached(Exception):
    """The SVMs' solver was cut short, so its gradient must not guide another step."""


class _Objective:
    """Solves the SVMs only until the gradient is as accurate as the next step needs."""

    def __init__(
        self,
        factor: MultiFactor,
        solver: SquaredHingeSolver,
        problems: Problems,
        mixture: Mixture,
        gauge: Gauge,
        tol: float,
    ) -> None:
        self._solver, self._problems, self._mixture = solver, problems, mixture
        self._gauge, self._tol = gauge, tol
        self._members = np.zeros((len(factor.scatters), 1 + factor.basis.rank))
        for row, span in zip(self._members, factor.basis.spans, strict=True):
            row[span] = 1
        self.visited: list[FeaturePoint] = []

    def __call__(self, weights: np.ndarray, _: object) -> FeaturePoint:
        """Return the SVMs at `weights`. The solver goes on from wherever it was last."""
        ridge, reach = self._mixture.ridge(weights), self._gauge(weights).reach
        problems = replace(self._problems, C=self._problems.C / ridge)
        history: list[np.ndarray] = []

        def settled(last: Iterate) -> bool:
            history.append(gains := self._gains(last, ridge))
            value, noise = last.objective.sum(), last.noise.sum()
            gap = np.clip((reach(gains) - gains @ weights) / (value or 1.0), self._tol, 1)
            steady = len(history) > 1 and reach(abs(gains - history[-2])) <= 0.2 * gap * value
            return bool(steady and last.gap.sum() <= 0.05 * gap**2 * value + noise)

        last = self._solver.solve(self._mixture.kernels @ weights, problems, settled)
        excess = float(last.gap.sum())
        value = float(last.objective.sum()) - excess
        hessian = self._hessian(last, ridge)
        excess += float(last.noise.sum())
        self.visited.append(FeaturePoint(weights, value, excess, last.coef, history[-1], hessian))
        if self._solver.status != "converged":
            raise _LimitReached
        return self.visited[-1]

    def _gains(self, last: Iterate, ridge: float) -> np.ndarray:
        kernels = self._members @ (last.dual_sums**2).sum(axis=0)
        return np.append(kernels, 2 * last.loss.sum() / ridge) @ self._mixture.jacobian / 2

    def _hessian(self, last: Iterate, ridge: float) -> np.ndarray:
        """Return ``(K_p v)' inv(K + I / (2 C)) (K_q v)`` over the rows inside the margin.

        It is as exact as the solver's curvature, and the line search makes up for the rest.
        """
        sums = last.dual_sums[:, None]
        moves, on_ridge = self._members * sums, sums / (last.C * ridge)
        targets = np.concat([last.curvature.times(moves), on_ridge], axis=1)
        unmet = np.concat([moves, 0 * on_ridge], axis=1) - last.inverse(targets)
        whole = last.C * (targets @ unmet.mT).sum(axis=0)
        whole[:-1, -1] = whole[-1, :-1]
        whole[-1, -1] += 2 * last.loss.sum() / ridge**2
        jacobian = self._mixture.jacobian
        values, vectors = np.linalg.eigh(jacobian.T @ whole @ jacobian)
        return (vectors * np.abs(values)) @ vectors.T

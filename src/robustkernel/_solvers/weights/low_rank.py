"""Squared-hinge SVMs on weighted low-rank factors, as a convex function of the weights.

With `u_p` the sums of the duals over kernel `p`'s features, minus the gradient is ``|u_p|**2 / 2``.
ADMM returns those sums anyway, so a step on the weights costs no pass over the rows.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from robustkernel._base.arrays import Array, like, namespace, to_numpy
from robustkernel._solvers.factors.multi import MultiFactor
from robustkernel._solvers.problems import Options, Problems
from robustkernel._solvers.weights.gauges import Gauge
from robustkernel._solvers.weights.newton import minimise_weights
from robustkernel._solvers.weights.shrinking import Iterate, ShrinkingADMM

_INNER_TOL = 0.2  # the share of `tol` left for the SVMs' own duality gap


@dataclass(frozen=True, eq=False)
class FeaturePoint:
    """The SVMs at one set of weights. `J` lies between `value` and `value + excess`."""

    weights: np.ndarray
    value: float
    excess: float
    coef: Array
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
    factor: MultiFactor,
    problems: Problems,
    mixture: Mixture,
    gauge: Gauge,
    start: np.ndarray,
    options: Options,
) -> tuple[FeaturePoint, float, int, str]:
    """Minimise `J`, the summed optimal values of the squared-hinge `problems`, over the weights.

    Returns the last point, its relative duality gap, the number of steps, and the status.
    """
    with ShrinkingADMM(factor, options) as admm:
        objective = partial(_Objective, factor, admm, problems, mixture, gauge, options.tol)
        point, gap, n_iter, status = _descend(objective(), admm, gauge, start, options)
        if status == "stalled" and admm.use_float64():
            point, gap, more, status = _descend(objective(), admm, gauge, point.weights, options)
            n_iter += more
    return point, gap, n_iter, status


def _descend(
    objective: "_Objective", admm: ShrinkingADMM, gauge: Gauge, start: np.ndarray, options: Options
) -> tuple[FeaturePoint, float, int, str]:
    outer = replace(options, tol=(1 - _INNER_TOL) * options.tol)
    try:
        descent = minimise_weights(objective, gauge, start, outer)
        point, n_iter, status = descent.point, descent.n_iter, descent.status
    except _LimitReached:
        point = min(objective.visited, key=lambda each: each.value + each.excess)
        n_iter, status = len(objective.visited), admm.status
    upper_bound = point.value + point.excess
    reach = gauge(point.weights).reach
    lower_bound = max(point.value - reach(point.slopes) + point.slopes @ point.weights, 0.0)
    gap = float(max(upper_bound - lower_bound, 0.0) / (upper_bound or 1.0))
    status = "stalled" if status == "converged" else status
    return point, gap, n_iter, "converged" if gap <= options.tol else status


class _LimitReached(Exception):
    """ADMM was cut short, so its gradient must not guide another step."""


class _Objective:
    """Runs ADMM only until the gradient is as accurate as the next step needs."""

    def __init__(
        self,
        factor: MultiFactor,
        admm: ShrinkingADMM,
        problems: Problems,
        mixture: Mixture,
        gauge: Gauge,
        tol: float,
    ) -> None:
        self._admm, self._problems, self._mixture = admm, problems, mixture
        self._gauge, self._tol = gauge, tol
        members = np.zeros((len(factor.scatters), 1 + factor.basis.rank))
        for row, span in zip(members, factor.basis.spans, strict=True):
            row[span] = 1
        self._members = like(members, factor.gram)
        self.visited: list[FeaturePoint] = []

    def __call__(self, weights: np.ndarray, start: Array | None) -> FeaturePoint:
        ridge, reach = self._mixture.ridge(weights), self._gauge(weights).reach
        problems = replace(self._problems, C=self._problems.C / ridge)
        history: list[np.ndarray] = []

        def settled(last: Iterate) -> bool:
            history.append(gains := self._gains(last, ridge))
            value, noise = last.progress.objective.sum(), last.progress.noise.sum()
            gap = np.clip((reach(gains) - gains @ weights) / (value or 1.0), self._tol, 1)
            steady = len(history) > 1 and reach(abs(gains - history[-2])) <= 0.2 * gap * value
            return bool(steady and last.progress.gap.sum() <= 0.05 * gap**2 * value + noise)

        last = self._admm.solve(self._mixture.kernels @ weights, problems, start, settled)
        excess = max(float(last.progress.gap.sum()), 0.0)
        value = float(last.progress.objective.sum()) - excess
        hessian = self._hessian(last, ridge, float(problems.C[0]))
        excess += float(last.progress.noise.sum())
        self.visited.append(FeaturePoint(weights, value, excess, last.coef, history[-1], hessian))
        if self._admm.status != "converged":
            raise _LimitReached
        return self.visited[-1]

    def _gains(self, last: Iterate, ridge: float) -> np.ndarray:
        kernels = to_numpy(self._members @ (_centred_sums(last) ** 2).sum(axis=0))
        return np.append(kernels, last.progress.work.sum() / ridge) @ self._mixture.jacobian / 2

    def _hessian(self, last: Iterate, ridge: float, C: float) -> np.ndarray:
        """Estimate ``(K_p v)' inv(K + I / (2 C)) (K_q v)`` over the rows inside the margin.

        All rows at ``I / rho`` stand in for those, since ADMM has that factorised. The two agree
        when every row is inside, and the line search makes up for the rest.
        """
        xp, total = namespace(last.gram), 0.0
        f_step = last.ridge.step(np.full(len(self._members) + 1, last.rho))
        for sums in _centred_sums(last):
            moves, on_ridge = self._members * sums, sums[None] / (2 * C * ridge)
            targets = xp.concat([moves @ last.gram, on_ridge])
            total += targets @ (xp.concat([moves, 0 * on_ridge]) - f_step(targets)).T
        whole = to_numpy(total)
        whole[:-1, -1] = whole[-1, :-1]
        whole[-1, -1] += last.progress.work.sum() / (2 * C * ridge**2)
        jacobian = self._mixture.jacobian
        values, vectors = np.linalg.eigh(last.rho * jacobian.T @ whole @ jacobian)
        return (vectors * np.abs(values)) @ vectors.T


def _centred_sums(last: Iterate) -> Array:
    return last.dual_sums - last.dual_sums[:, :1] * (last.gram[0] / last.gram[0, 0])

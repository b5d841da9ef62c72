"""Newton's method on kernel weights: minimise a convex `J(d)` over `d >= 0` of size 1.

A step minimises the quadratic model of the Lagrangian on the gauge's tangent plane, which is a
small box QP, and is scaled back to size 1. Convexity gives the stopping rule: no weights do better
than `J(d) - (reach(gains) - gains @ d)`, where `gains` is minus the gradient.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Protocol

import numpy as np

from robustkernel._base.blas import product
from robustkernel._solvers.dual.box_qp import BoxQP, solve_box_qp
from robustkernel._solvers.stopping import Stopping
from robustkernel._solvers.weights.gauges import Boundary, Gauge


class Point(Protocol):
    """The SVMs at one set of weights, as in `DualPoint`."""

    @property
    def weights(self) -> np.ndarray: ...

    @property
    def value(self) -> float: ...

    @property
    def excess(self) -> float: ...

    @property
    def coef(self) -> Any: ...

    def gains(self) -> np.ndarray: ...

    def hessian(self) -> np.ndarray: ...


Objective = Callable[[np.ndarray, Any], Point]

_BACKTRACKS = 12
_LEAST_CAUTION = 1e-3
_ROUNDING = 1e-12


@dataclass(frozen=True)
class Descent:
    """The last point, a lower bound on the minimum, and how the solver ended.

    `status` is "converged", "max_iter", "max_time", or "stalled" if rounding hid any descent.
    """

    point: Any  # what the objective returns
    boundary: Boundary
    lower_bound: float
    n_iter: int
    status: str


def minimise_weights(
    objective: Objective, gauge: Gauge, weights: np.ndarray, stopping: Stopping
) -> Descent:
    """Descend from `weights` until the relative gap is at most `stopping.tol`.

    The starting point counts as the first iteration.
    """
    boundary = gauge(weights)
    point = objective(boundary.weights, None)
    n_iter, caution = 1, 1.0
    while True:
        gap = relative_gap(point, boundary)
        stopping.report("kernel weights", _share_done(gap, stopping.tol))
        if _status(gap, n_iter, stopping):
            break
        search = partial(_search_line, objective, gauge, point, gap, stopping)
        found = None
        if n_iter == 1 and gap > 0.1 and point.weights.all():
            found = search(_proportional_weights(point, boundary))
        found = found or search(_newton_weights(point, boundary, caution))
        if found is None:
            break
        point, boundary, step = found
        n_iter += 1
        caution = max(caution / 4, _LEAST_CAUTION) if step == 1 else 3 * caution / step
    status = _status(gap, n_iter, stopping) or "stalled"
    if status == "converged" and not stopping.out_of_time():
        point, boundary = _pruned(objective, gauge, point, boundary, stopping.tol)
        gap = relative_gap(point, boundary)
    return Descent(point, boundary, point.value * (1 - gap), n_iter, status)


def relative_gap(point: Point, boundary: Boundary) -> float:
    """Return the largest share of `J` that other weights could save."""
    gains = point.gains()
    return max(float(boundary.reach(gains) - gains @ point.weights) / (point.value or 1.0), 0.0)


def _status(gap: float, n_iter: int, stopping: Stopping) -> str | None:
    if gap <= stopping.tol:
        return "converged"
    if n_iter >= stopping.max_iter:
        return "max_iter"
    return "max_time" if stopping.out_of_time() else None


def _share_done(gap: float, tol: float) -> float:
    """Return how many of the digits that `tol` asks for are settled."""
    return 1.0 if gap <= tol else float(np.log(min(gap, 1.0)) / np.log(np.clip(tol, 1e-16, 0.5)))


def _proportional_weights(point: Point, boundary: Boundary) -> np.ndarray:
    """Return each weight times its gain, on the tangent plane.

    Far from the minimum `J` behaves like 1 / d, where Newton's step is short upwards and
    overshoots downwards. Taking this step first saves about one iteration in five.
    """
    earned = point.weights * np.maximum(point.gains(), 1e-300)
    weights = earned / earned.sum() / boundary.normal
    return np.clip(weights, boundary.lower, boundary.upper)


def _newton_weights(point: Point, boundary: Boundary, caution: float) -> np.ndarray:
    """Return the minimiser of the quadratic model on the tangent plane.

    The model is damped in proportion to the gap and to `caution`, which short steps raise.
    """
    gains, normal, d = point.gains(), boundary.normal, point.weights
    saving = relative_gap(point, boundary) * point.value
    # The gains of kernels that cannot help are zero, or just below it after rounding.
    multiplier = max(gains @ d, 1e-6 * saving)
    hessian = point.hessian() + multiplier * boundary.curvature()
    # In the variables `normal * d` the plane is the simplex's, and the gains are of order 1.
    hessian /= np.outer(normal, normal) * multiplier
    shares, gains = normal * d, gains / (normal * multiplier)
    # Where the model is flat (duplicate kernels, all duals at a bound), stay near the last point.
    damping = np.full(len(d), caution * np.clip(saving / multiplier, 1e-9, 1.0))
    target = gains + product(hessian, shares) + damping * shares
    lower, upper = normal * boundary.lower, normal * boundary.upper
    qp = BoxQP(hessian, target, lower, upper, shares.sum(), damping)
    return solve_box_qp(qp, shares).v / normal


def _pruned(
    objective: Objective, gauge: Gauge, point: Point, boundary: Boundary, tol: float
) -> tuple[Point, Boundary]:
    """Take one more step if it sets weights to zero, so that prediction can skip their kernels."""
    droppable = (point.weights > 0) & (boundary.lower == 0)
    if point.gains() @ point.weights <= 0 or np.count_nonzero(droppable) < 2:
        return point, boundary
    weights = _newton_weights(point, boundary, _LEAST_CAUTION)
    if weights[droppable].all():
        return point, boundary
    moved = gauge(weights)
    trial = objective(moved.weights, point.coef)
    return (trial, moved) if relative_gap(trial, moved) <= tol else (point, boundary)


def _search_line(
    objective: Objective,
    gauge: Gauge,
    point: Point,
    gap: float,
    stopping: Stopping,
    target: np.ndarray,
) -> tuple[Point, Boundary, float] | None:
    """Backtrack from `target` until `J` falls enough; None if it never does."""
    direction = target - point.weights
    slope, step = point.gains() @ direction, 1.0
    for _ in range(_BACKTRACKS):
        moved = gauge(np.maximum(point.weights + step * direction, 0.0))
        trial = objective(moved.weights, point.coef)
        rise = trial.value - point.value
        # Near the minimum `J` changes by the square of the gap, which rounding can hide.
        if abs(rise) <= _ROUNDING * point.value + point.excess + trial.excess:
            if relative_gap(trial, moved) < gap:
                return trial, moved, step
        elif rise <= -0.01 * step * max(slope, 0.0):
            return trial, moved, step
        if stopping.out_of_time() or slope <= 0:
            break
        step *= np.clip(0.5 * step * slope / max(rise + step * slope, 1e-300), 0.1, 0.5)
    return None

"""The quadratic programme behind the exact SVM, the enclosing ball and a step on kernel weights.

    minimise  0.5 v'(K + diag(ridge)) v - target'v   over  lower <= v <= upper,  sum(v) = total

`K` is positive semidefinite and may be singular. At the solution, with `offset` the multiplier of
the sum, `K v + ridge v + offset = target` on the rows strictly inside their bounds (the free rows).

Guessing the free rows and correcting every wrong guess at once (block pivoting) takes a few
Cholesky factors, and one or two from a good start, but can cycle. When it does, proximal-point
steps give better guesses. They always converge, but may need a hundred factors.
"""

from bisect import bisect
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from robustkernel._base.blas import product
from robustkernel._solvers.dual.free_block import JITTER, FreeBlock

_TOLERANCE = 1e-9
_PROXIMAL_ROUNDS = 30
_NEWTON_STEPS = 25


@dataclass(frozen=True)
class BoxQP:
    """The problem: `K` is `(n, n)`, `total` a number and the other arrays `(n,)`.

    `watch` is told the order of each linear solve, and may raise to end the work.
    """

    K: np.ndarray
    target: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    total: float
    ridge: np.ndarray
    watch: Callable[[int], None] | None = None

    def report_solve(self, order: int) -> None:
        if self.watch is not None:
            self.watch(order)


@dataclass(frozen=True)
class QPSolution:
    """The minimiser over the free rows of `block`, with the other rows fixed."""

    v: np.ndarray
    offset: float
    Kv: np.ndarray
    block: FreeBlock


def solve_box_qp(qp: BoxQP, start: np.ndarray) -> QPSolution:
    """Return the solution, starting from the rows on which `start` is inside its bounds.

    Stops when the optimality conditions hold to a relative 1e-9, or as near as rounding allows.
    """
    v = np.clip(start, qp.lower, qp.upper)
    solution, optimal = _pivot(qp, v, patience=2)
    if optimal:
        return solution
    offset, stiffness = _first_proximal_step(qp, v)
    for _ in range(_PROXIMAL_ROUNDS):
        nearby = replace(qp, ridge=qp.ridge + stiffness, target=qp.target + stiffness * v)
        proximal = _descend(nearby, v, offset)
        if proximal is None:
            stiffness *= 30
            continue
        v, offset = np.clip(proximal.v, qp.lower, qp.upper), proximal.offset
        solution, optimal = _pivot(qp, v, patience=0)
        if optimal:
            return solution
        if stiffness < 1e2 * JITTER * qp.K.diagonal().max():
            break
        stiffness /= 10
    return replace(solution, v=v, offset=offset, Kv=product(qp.K, v))


def _first_proximal_step(qp: BoxQP, v: np.ndarray) -> tuple[float, float]:
    """Return an offset, and a stiffness at which a step is about as long as `v` itself."""
    pull = _pull(qp, v)
    free = (qp.lower < v) & (v < qp.upper)
    offset = float(pull[free].mean() if free.any() else pull[_marginal_row(qp, v)])
    pull -= offset
    movable = np.where(pull > 0, v < qp.upper, v > qp.lower)
    # If no row wants to move, it is the sum that is wrong.
    force = np.linalg.norm(pull[movable]) or np.linalg.norm(pull)
    stiffness = 0.3 * force / (np.linalg.norm(v) or 1.0)
    return offset, max(float(stiffness), 1e2 * JITTER * qp.K.diagonal().max(), 1e-300)


def _pivot(qp: BoxQP, v: np.ndarray, patience: int) -> tuple[QPSolution, bool]:
    """Correct the free rows until none is wrong, or more than `patience` rounds fail to help."""
    free = (qp.lower < v) & (v < qp.upper)
    fewest, slack = len(v) + 1, _TOLERANCE * np.abs(qp.target).max()
    block = None
    while True:
        if not free.any():
            free[_marginal_row(qp, v)] = True
        if block is None:
            block = FreeBlock.factor(qp.K, qp.ridge, np.flatnonzero(free))
        else:
            block = block.moved_to(qp.K, qp.ridge, free)
        solution = _solve_free(qp, v, block)
        v = np.clip(solution.v, qp.lower, qp.upper)
        pull = qp.target - solution.Kv - qp.ridge * v - solution.offset
        leaving = np.abs(v - solution.v) > 1e-13 * np.abs(v).max()
        entering = ~free & (((pull > slack) & (v < qp.upper)) | ((pull < -slack) & (v > qp.lower)))
        # The jitter of an indefinite block holds its rows back, so one solve may not settle them.
        unsettled = free & (np.abs(pull) > slack + _TOLERANCE * np.abs(v * qp.K.diagonal()).max())
        wrong = int(np.count_nonzero(leaving | entering) or np.count_nonzero(unsettled))
        patience -= wrong >= fewest
        if wrong == 0 or patience < 0:
            return replace(solution, v=v), wrong == 0
        fewest = min(fewest, wrong)
        free = (free & ~leaving) | entering


def _marginal_row(qp: BoxQP, v: np.ndarray) -> int:
    """Return the row that would leave its bound first. The offset needs one free row."""
    pull = _pull(qp, v)
    can_rise = v < qp.upper
    if v.sum() <= qp.total and can_rise.any():
        return int(np.argmax(np.where(can_rise, pull, -np.inf)))
    return int(np.argmin(np.where(v > qp.lower, pull, np.inf)))


def _solve_free(qp: BoxQP, v: np.ndarray, block: FreeBlock) -> QPSolution:
    """Minimise over the free rows without their bounds, the others staying as in `v`."""
    qp.report_solve(len(block.rows))
    # Solving for the change from `v` makes the block's jitter a proximal term, without bias.
    change, offset = block.step(_pull(qp, v), qp.total - v.sum())
    v = v.copy()
    v[block.rows] += change
    return QPSolution(v, offset, product(qp.K, v), block)


def _pull(qp: BoxQP, v: np.ndarray) -> np.ndarray:
    """Return minus the gradient."""
    return qp.target - product(qp.K, v) - qp.ridge * v


def _descend(qp: BoxQP, coef: np.ndarray, offset: float) -> QPSolution | None:
    """Solve a problem with a positive ridge by Newton steps on its primal, searching each line.

    The primal is piecewise quadratic in the scores `K coef + offset` (Keerthi and DeCoste, 2005).
    """
    scores = product(qp.K, coef)
    for _ in range(_NEWTON_STEPS):
        pull = qp.target - scores - offset
        offset += _line_minimum(qp, pull, np.ones(len(coef)), qp.total, 0.0)
        wanted = (qp.target - scores - offset) / qp.ridge
        v = np.clip(wanted, qp.lower, qp.upper)
        free = (qp.lower < v) & (v < qp.upper)
        if not free.any():
            free[np.argmin(np.where(qp.lower < qp.upper, np.abs(v - wanted), np.inf))] = True
        newton = _solve_free(qp, v, FreeBlock.factor(qp.K, qp.ridge, np.flatnonzero(free)))
        implied = np.clip((qp.target - newton.Kv - newton.offset) / qp.ridge, qp.lower, qp.upper)
        if np.abs(implied - newton.v).max() <= 1e-6 * np.abs(newton.v).max():
            return newton
        move, change, shift = newton.v - coef, newton.Kv - scores, newton.offset - offset
        slope = move @ scores + shift * qp.total
        step = _line_minimum(qp, wanted * qp.ridge, change + shift, slope, move @ change)
        if step <= 1e-12:
            break
        coef, scores, offset = coef + step * move, scores + step * change, offset + step * shift
    return None


def _line_minimum(
    qp: BoxQP, pull: np.ndarray, change: np.ndarray, slope: float, curvature: float
) -> float:
    """Return the root of `slope + t curvature - change'clip((pull - t change) / ridge)`.

    The function rises and is linear between the points at which a row meets a bound.
    """

    def derivative(step: float) -> float:
        v = np.minimum(np.maximum((pull - step * change) / qp.ridge, qp.lower), qp.upper)
        return slope + step * curvature - change @ v

    with np.errstate(divide="ignore", invalid="ignore"):
        knots = (pull - qp.ridge * np.array([qp.lower, qp.upper])) / change
    knots = np.sort(np.append(knots[np.abs(knots) < 1e12], [0.0, 1.0]))
    knots = np.concatenate([[2 * knots[0] - 1], knots, [2 * knots[-1]]])
    after = bisect(knots, 0.0, lo=1, hi=len(knots) - 1, key=derivative)
    left, right = knots[after - 1], knots[after]
    low, high = derivative(left), derivative(right)
    return float(left - low * (right - left) / (high - low) if high > low else left)

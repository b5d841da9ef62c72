"""Squared-hinge SVMs on a weighted sum of low-rank kernels, by preconditioned L-BFGS.

    minimise  sum_j w_j**2 / (2 squares_j) + sum_i cost_i max(margin_i - sign_i f_i, 0)**2

`squares` repeats each kernel's coefficient for its features. ADMM would tie the rows beyond the
margin to their last values, which takes hundreds of iterations when those are most rows. Here the
preconditioner is the Hessian, to which they add nothing. A fresh one makes this Newton's method.
"""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from robustkernel._solvers.inverse import Step
from robustkernel._solvers.problems import Problems
from robustkernel._solvers.rows.blocks import Blocks
from robustkernel._solvers.smooth.curvature import Curvature
from robustkernel._solvers.smooth.rows import (
    LineBlock,
    LineTotals,
    Position,
    WorkingRows,
    loss_derivatives,
    totals_at,
)
from robustkernel._solvers.stopping import Status, Stopping

# The first curvature is from a point far from the solution, and so is not worth many rows.
_FIRST_ROWS, _FEWEST_ROWS, _ROWS_PER_FEATURE = 500, 2000, 2
# Near a hard margin a step admits only a few rows, so a first solve comes up from smaller Cs.
_SOFT_C, _C_RISE, _ROUGH_TOL = 10.0, 30.0, 0.1
_FEWEST_STEPS, _FEWEST_SHARED_STEPS = 2, 10  # between curvatures
_STALL = 10  # iterations without descent, after which only round-off is left
_NEGLIGIBLE_LOSS = 1e-20  # per unit of C; a constant output has an objective of zero

_PAIRS = 10
_FLAT, _MOST_PROBES = 0.05, 30


@dataclass(frozen=True, eq=False)
class Iterate:
    """Arrays have a row, or an entry, per problem. The duals are the slopes of the rows' losses."""

    coef: np.ndarray
    dual_sums: np.ndarray  # over the centred features
    objective: np.ndarray
    loss: np.ndarray
    gap: np.ndarray  # the duality gap
    noise: np.ndarray  # how far round-off alone can move the objective
    C: float
    curvature: Curvature
    inverse: Step  # of the estimated Hessian per unit of `C`

    def within(self, tol: float) -> bool:
        return bool((self.gap <= tol * self.objective + self.noise).all())


class SquaredHingeSolver:
    """Each solve goes on from the last, and `max_iter` limits them all together."""

    def __init__(self, rows: WorkingRows, stopping: Stopping) -> None:
        self._rows, self._stopping = rows, stopping
        self._most_rows = max(_FEWEST_ROWS, _ROWS_PER_FEATURE * rows.factor.basis.rank)
        self._last: Iterate | None = None
        self._n_iter = self._curvature_age = self._idle = 0

    @property
    def status(self) -> Status:
        if self._n_iter >= self._stopping.max_iter:
            return "max_iter"
        return "max_time" if self._stopping.out_of_time() else "converged"

    def solve(
        self, coefficients: np.ndarray, problems: Problems, settled: Callable[[Iterate], bool]
    ) -> Iterate:
        """Solve problems of one `C` on the kernels times `coefficients`, until `settled`."""
        if self._last is None and problems.C[0] * self._rows.responses.weights.mean() > _SOFT_C:
            softer = replace(problems, C=problems.C / _C_RISE)
            self.solve(coefficients, softer, lambda last: last.within(_ROUGH_TOL))
        self._rows.prepare_for(problems.C[0])
        squares = self._rows.factor.by_feature(coefficients, 0)
        self._last = self._descend(squares, problems, settled)
        if self._idle > _STALL and self._rows.use_float64():
            self._last = self._descend(squares, problems, settled)
        return self._last

    def _descend(
        self, squares: np.ndarray, problems: Problems, settled: Callable[[Iterate], bool]
    ) -> Iterate:
        rows, C = self._rows, float(problems.C[0])
        blocks = rows.factor.blocks.derive(LineBlock, *rows.responses.by_row)
        penalty = 1 / np.where(squares > 0, squares, np.inf)
        coef, curvature = np.zeros((len(problems), len(squares))), None
        if self._last is not None:  # the solution, if the same rows stay inside the margin
            last, curvature = self._last, self._last.curvature
            inverse = curvature.inverse(C * squares)
            coef = inverse(curvature.times(last.coef) + last.dual_sums / last.C)
        at, secants = Position(problems, coef, 0 * coef, np.zeros(len(coef))), Secants()
        lowest = np.inf
        while True:
            totals, coef = totals_at(blocks, at), at.coef
            if curvature is None:
                curvature = Curvature(rows, blocks, at, totals, _FIRST_ROWS)
                inverse = curvature.inverse(C * squares)
            sums, gap = _dual_point(totals, curvature.means, coef * penalty, squares)
            objective = coef**2 @ penalty / 2 + totals.loss
            noise = 8 * np.finfo(rows.factor.basis.dtype).eps * objective + _NEGLIGIBLE_LOSS * C
            last = Iterate(coef, sums, objective, totals.loss, gap, noise, C, curvature, inverse)
            self._n_iter, self._curvature_age = self._n_iter + 1, self._curvature_age + 1
            self._idle = 0 if objective.sum() < lowest else self._idle + 1
            lowest = min(lowest, objective.sum())
            if settled(last) or self.status != "converged" or self._idle > _STALL:
                return last
            gradient = coef * penalty - totals.sums
            secants.observe(coef, gradient / C)
            if self._curvature_age >= self._patience(curvature, totals.counts):
                curvature = Curvature(rows, blocks, at, totals, self._most_rows)
                inverse, self._curvature_age = curvature.inverse(C * squares), 0
                secants.forget(~curvature.shared)
            direction = secants.direction(inverse)
            direction[gap <= noise / 10] = 0  # a search would only chase round-off
            at = _search(blocks, at.turned(direction), gradient, penalty)

    def _patience(self, curvature: Curvature, counts: np.ndarray) -> float:
        """Return how many iterations cost about as much as a new curvature.

        Its flops run some 25 times as fast as an iteration's, which wait for memory.
        """
        size, n_rows = self._rows.factor.basis.rank, len(self._rows.responses.strata)
        sampled = min(counts.sum(), n_rows, self._most_rows)
        order = min(sampled, size)
        flops = sampled * order * size + 2 * order**3
        iteration = (1 + len(counts) / 8) * (n_rows * size + 4e6)
        fewest = _FEWEST_SHARED_STEPS if curvature.shared.any() else _FEWEST_STEPS
        return max(flops / (25 * iteration), fewest)


def _search(blocks: Blocks, at: Position, gradient: np.ndarray, penalty: np.ndarray) -> Position:
    slopes, bends = (at.origin * at.direction) @ penalty, at.direction**2 @ penalty

    def derivatives(steps: np.ndarray) -> np.ndarray:
        of_loss = blocks.total(loss_derivatives, replace(at, steps=steps))
        return of_loss + np.stack([slopes + steps * bends, bends])

    return replace(at, steps=best_steps(derivatives, np.vecdot(gradient, at.direction)))


def _dual_point(
    totals: LineTotals, means: np.ndarray, pull: np.ndarray, squares: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the duals' sums once a shift of the intercept has balanced them, and their gap.

    `pull` is the penalty's gradient, which those sums equal at the solution.
    """
    imbalance = totals.sums[:, 0]
    sums = totals.sums - imbalance[:, None] * means
    return sums, ((pull - sums) ** 2 @ squares + imbalance**2 / totals.bends.clip(1e-100)) / 2


class Secants:
    """The last moves, and how each changed the gradient (Nocedal, 1980)."""

    def __init__(self) -> None:
        self._pairs: deque[tuple[np.ndarray, np.ndarray, np.ndarray]] = deque(maxlen=_PAIRS)
        self._here: list[np.ndarray] = []

    def observe(self, point: np.ndarray, gradient: np.ndarray) -> None:
        if self._here:
            move, change = point - self._here[0], gradient - self._here[1]
            bend = np.vecdot(move, change)[:, None]
            self._pairs.append((move, change, 1 / np.where(bend > 1e-300, bend, np.inf)))
        self._here = [point, gradient]

    def forget(self, problems: np.ndarray) -> None:
        for _, _, weight in self._pairs:
            weight[problems] = 0

    def direction(self, inverse: Step) -> np.ndarray:
        """Return Newton's direction, with the moves correcting a rough `inverse` of the Hessian."""
        rest, shares = -self._here[1], []
        for move, change, weight in reversed(self._pairs):
            shares.append(weight * np.vecdot(move, rest)[:, None])
            rest -= shares[-1] * change
        direction = inverse(rest)
        for move, change, weight in self._pairs:
            direction += (shares.pop() - weight * np.vecdot(change, direction)[:, None]) * move
        return direction


def best_steps(derivatives: Callable[[np.ndarray], np.ndarray], slopes: np.ndarray) -> np.ndarray:
    """Return steps near the minima of convex functions, which have these `slopes` at zero.

    `derivatives` gives the first and the second at some steps. The functions are piecewise
    quadratic, so Newton's method takes few probes. Bisection takes over where it would go astray.
    """
    steps = np.where(slopes < 0, 1.0, 0.0)
    low, high = np.zeros(len(slopes)), np.full(len(slopes), np.inf)
    for _ in range(_MOST_PROBES):
        first, second = derivatives(steps)
        flat = (abs(first) <= -_FLAT * slopes) | (slopes >= 0)
        if flat.all():
            return steps
        low, high = np.where(first < 0, steps, low), np.where(first > 0, steps, high)
        newton = steps - first / np.maximum(second, 1e-300)
        wanted = np.where((low < newton) & (newton < high), newton, (low + high) / 2)
        steps = np.where(flat, steps, wanted)
    return np.where(flat, steps, low)

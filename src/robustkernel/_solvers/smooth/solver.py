"""Squared-hinge SVMs on a weighted sum of low-rank kernels, by preconditioned L-BFGS.

    minimise  sum_j w_j**2 / (2 squares_j) + sum_i cost_i max(1 - y_i f_i, 0)**2

`squares` repeats each kernel's coefficient for its features. ADMM would tie the rows beyond the
margin to their last values, which takes hundreds of iterations when those are most rows. Here the
preconditioner is the Hessian, to which they add nothing. A fresh one makes this Newton's method.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from robustkernel._solvers.inverse import Step
from robustkernel._solvers.problems import Problems
from robustkernel._solvers.rows.local import Blocks
from robustkernel._solvers.smooth import residuals
from robustkernel._solvers.smooth.curvature import Curvature
from robustkernel._solvers.smooth.residuals import LineBlock, Position, Totals
from robustkernel._solvers.smooth.rows import WorkingRows
from robustkernel._solvers.smooth.steps import Secants, best_steps
from robustkernel._solvers.stopping import Status, Stopping

# The first curvature is from a point far from the solution, and so is not worth many rows.
_FIRST_ROWS, _FEWEST_ROWS, _ROWS_PER_FEATURE = 500, 2000, 2
# Near a hard margin a step admits only a few rows, so a first solve comes up from smaller Cs.
_SOFT_C, _C_RISE, _ROUGH_TOL = 10.0, 30.0, 0.1
_FEWEST_STEPS, _FEWEST_SHARED_STEPS = 2, 10  # between curvatures
_STALL = 10  # iterations without descent, after which only round-off is left
_NEGLIGIBLE_LOSS = 1e-20  # per unit of C; a class without rows has an objective of zero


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
        if self._last is None and problems.C[0] * self._rows.targets.weights.mean() > _SOFT_C:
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
        blocks = rows.factor.blocks.derive(LineBlock, rows.targets.codes, rows.targets.sets)
        penalty = 1 / np.where(squares > 0, squares, np.inf)
        coef, curvature = np.zeros((len(problems), len(squares))), None
        if self._last is not None:  # the solution, if the same rows stay inside the margin
            last, curvature = self._last, self._last.curvature
            inverse = curvature.inverse(C * squares)
            coef = inverse(curvature.times(last.coef) + last.dual_sums / last.C)
        at, secants = Position(problems, coef, 0 * coef, np.zeros(len(coef))), Secants()
        lowest = np.inf
        while True:
            totals, coef = residuals.totals(blocks, at), at.coef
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
        size, n_rows = self._rows.factor.basis.rank, len(self._rows.targets.codes)
        sampled = min(counts.sum(), n_rows, self._most_rows)
        order = min(sampled, size)
        flops = sampled * order * size + 2 * order**3
        iteration = (1 + len(counts) / 8) * (n_rows * size + 4e6)
        fewest = _FEWEST_SHARED_STEPS if curvature.shared.any() else _FEWEST_STEPS
        return max(flops / (25 * iteration), fewest)


def _search(blocks: Blocks, at: Position, gradient: np.ndarray, penalty: np.ndarray) -> Position:
    slopes, bends = (at.origin * at.direction) @ penalty, at.direction**2 @ penalty

    def derivatives(steps: np.ndarray) -> np.ndarray:
        of_loss = blocks.total(residuals.derivatives, replace(at, steps=steps))
        return of_loss + np.stack([slopes + steps * bends, bends])

    return replace(at, steps=best_steps(derivatives, np.vecdot(gradient, at.direction)))


def _dual_point(
    totals: Totals, means: np.ndarray, pull: np.ndarray, squares: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the duals' sums once a shift of the intercept has balanced them, and their gap.

    `pull` is the penalty's gradient, which those sums equal at the solution.
    """
    imbalance = totals.sums[:, 0]
    sums = totals.sums - imbalance[:, None] * means
    return sums, ((pull - sums) ** 2 @ squares + imbalance**2 / totals.bends.clip(1e-100)) / 2

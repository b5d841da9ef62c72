"""Descent on the part of the kernel that the landmarks miss.

With `R` the kernel less its projection on the landmarks, and `a` the slopes of the rows' losses,
the exact objective falls fastest along ``sum_i a_i R(x_i, .)``. That function is orthogonal to the
low-rank model, so its norm is ``a' R a``, and a step needs kernel values but no factorisation.
Steps alternate with solving the low-rank part again.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import linalg

from robustkernel._base.arrays import Array, Matrix, take_rows, to_numpy
from robustkernel._kernels.expansion import Expansion, Term
from robustkernel._kernels.landmarks import Basis
from robustkernel._solvers.dca import Solution, Start, minimise
from robustkernel._solvers.factors.base import averaged
from robustkernel._solvers.problems import Labels, Options, Problems
from robustkernel._solvers.ridge import Ridge
from robustkernel._solvers.rows.blocks import FeatureBlock
from robustkernel._solvers.rows.local import Rows, decision_values

_MOST_STEPS = 3
_SAMPLE = 1024  # the rows on which a step's length is chosen
_LENGTHS = np.r_[0, 2.0 ** np.arange(-9, 0.1, 0.5)]
# As shares of the objective: the descent that is worth a larger model, and then another step.
_WORTH_KEEPING, _WORTH_REPEATING = 0.01, 0.06
_PRUNED = 0.03  # the share of the squared duals that a direction goes without
_COSTLY_ROWS = 15_000  # on fewer rows a step is cheaper, and these three shares fall in proportion


@dataclass(frozen=True, eq=False)
class Remainder:
    """A low-rank factor in this process, and problems on the training set `members`."""

    basis: Basis
    X: Matrix
    labels: Labels
    members: np.ndarray
    rows: Rows
    ridge: Ridge
    problems: Problems

    def model(
        self, solution: Solution, shares: np.ndarray, options: Options
    ) -> tuple[Expansion, np.ndarray]:
        """Descend from `solution`: the average of the settings, and the rows that it needs."""
        coef, duals = self._descend(solution, options)
        low_rank, duals = (
            self.basis.expansion(to_numpy(averaged(coef, shares))),
            averaged(duals, shares),
        )
        if not duals.any():
            return low_rank, self.basis.positions
        duals[:, self.basis.positions] += low_rank.terms[0].coef.T
        return self._expansion(duals, low_rank.intercept)

    def _descend(self, solution: Solution, options: Options) -> tuple[Array, np.ndarray]:
        """Return the low-rank coefficients, and the (problems, rows) duals to add to them."""
        problems, codes = self.problems, self.labels.codes
        signs = np.where(codes == problems.target[:, None], 1.0, -1.0)
        weights = self.labels.weights * self.members
        costs = problems.C[:, None] * problems.class_factors[:, codes] * weights
        used = np.flatnonzero(weights)
        sample = np.sort(np.random.default_rng(options.seed).permutation(used)[:_SAMPLE])
        thrift = min(1.0, len(used) / _COSTLY_ROWS)
        stake = thrift * sum(path[-1] for path in solution.paths) * len(sample) / len(used)
        taken, duals, offsets = np.zeros((3, *signs.shape))
        for step in range(_MOST_STEPS):
            u = 1 - signs * (decision_values(self.rows, solution.coef) + offsets)
            slopes = np.concat([loss.derivative(u[run]) for loss, run in problems.runs()])
            wanted = _pruned(costs * signs * slopes - taken, thrift * _PRUNED)
            if options.out_of_time() or not wanted.any():
                break
            direction = self._outside_span(wanted)
            change = self._evaluate(direction, sample)
            on_sample = (each[:, sample] for each in (u, signs, costs, wanted, taken))
            lengths, descent = self._line_search(change, *on_sample)
            if descent < _WORTH_KEEPING * stake:
                break
            taken += lengths * wanted
            duals += lengths * direction
            if descent < _WORTH_REPEATING * stake or step + 1 == _MOST_STEPS:
                break
            # Rows that have no slope, beyond the margin, are taken to stay there.
            near = np.setdiff1d(used[slopes[:, used].any(axis=0)], sample, assume_unique=True)
            offsets[:, sample] += lengths * change
            offsets[:, near] += lengths * self._evaluate(direction, near)
            solution = self._solve_beside(offsets, solution, options)
        return solution.coef, duals

    def _expansion(self, duals: np.ndarray, intercept: np.ndarray) -> tuple[Expansion, np.ndarray]:
        """Return the functions with these (outputs, rows) duals, and the rows that they need."""
        kernel, support = self.basis.kernel, np.flatnonzero(duals.any(axis=0))
        coef = duals[:, support].T.astype(self.basis.dtype, order="C")
        return Expansion((Term(kernel, kernel.centres(self.X, support), coef),), intercept), support

    def _outside_span(self, duals: np.ndarray) -> np.ndarray:
        """Return the duals of a function less its projection on the landmarks."""
        landmarks, outside = self.basis.positions, duals.copy()
        values = self._evaluate(duals, landmarks)
        factor = (self.basis.cholesky.T, False)
        outside[:, landmarks] -= linalg.cho_solve(factor, values.T, check_finite=False).T
        return outside

    def _evaluate(self, duals: np.ndarray, positions: np.ndarray) -> np.ndarray:
        expansion, _ = self._expansion(duals, np.zeros(len(duals)))
        return expansion(take_rows(self.X, positions)).T

    def _line_search(
        self,
        change: np.ndarray,
        u: np.ndarray,
        signs: np.ndarray,
        costs: np.ndarray,
        wanted: np.ndarray,
        taken: np.ndarray,
    ) -> tuple[np.ndarray, float]:
        """Return each problem's best length, and these rows' share of the total descent."""
        moved = u[:, None] - _LENGTHS[:, None] * (signs * change)[:, None]
        losses = np.concat([loss(moved[run]) for loss, run in self.problems.runs()])
        norm, overlap = np.vecdot(wanted, change).clip(0), np.vecdot(taken, change)
        totals = np.vecdot(losses, costs[:, None])
        totals += np.outer(norm, _LENGTHS**2 / 2) + np.outer(overlap, _LENGTHS)
        return _LENGTHS[totals.argmin(axis=1), None], (totals[:, 0] - totals.min(axis=1)).sum()

    def _solve_beside(self, offsets: np.ndarray, last: Solution, options: Options) -> Solution:
        """Solve the low-rank part again, with `offsets` added to its decision values."""
        self.rows.each(FeatureBlock.train_on, self.members[None], offsets)
        problems = replace(self.problems, fold=0 * self.problems.fold)
        options = replace(options, progress=None)
        return minimise(self.rows, self.ridge, problems, options, Start(last.coef, last.rho))


def _pruned(duals: np.ndarray, share: float) -> np.ndarray:
    """Drop the rows that add least. Any direction will do, and a short one makes a small model."""
    sizes = (duals**2).sum(axis=0)
    order = np.argsort(sizes)
    duals[:, order[np.cumsum(sizes[order]) < share * sizes.sum()]] = 0
    return duals

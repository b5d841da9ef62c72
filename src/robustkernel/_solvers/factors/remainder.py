"""Descent on the part of the kernel that the landmarks miss.

With `R` the kernel less its projection on the landmarks, and `a` the slopes of the rows' losses,
the exact objective falls fastest along ``sum_i a_i R(x_i, .)``. That function is orthogonal to the
low-rank model, so its norm is ``a' R a``, and a step needs kernel values but no factorisation.
Sweeps of such steps alternate with solving the low-rank part again.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from robustkernel._base.arrays import Array, Matrix, like, take_rows, to_numpy
from robustkernel._kernels.expansion import Expansion
from robustkernel._kernels.landmarks import Basis
from robustkernel._solvers.dca import Solution, Start, minimise
from robustkernel._solvers.factors.base import averaged
from robustkernel._solvers.factors.sweep import Sweep
from robustkernel._solvers.problems import Labels, Options, Problems
from robustkernel._solvers.ridge import Ridge
from robustkernel._solvers.rows.blocks import FeatureBlock
from robustkernel._solvers.rows.local import Rows, decision_values

_MOST_SWEEPS = 3
_REACH = 0.2  # rows further than this beyond the margin are taken to stay there
# As shares of the objective: the descent that is worth a larger model, and then another sweep.
_WORTH_KEEPING, _WORTH_REPEATING = 0.01, 0.06
_MANY_ROWS = 4096  # a sweep of more rows than this must gain twice as much
# Steps as long as this leave little for another sweep, and one round for the low-rank part.
_LONG_STEP, _ONE_ROUND = 0.63, 3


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
        coef, duals = (to_numpy(averaged(x, shares)) for x in self._descend(solution, options))
        support, landmarks = np.flatnonzero(duals.any(axis=0)), self.basis.positions
        if not len(support):
            return self.basis.expansion(coef), landmarks
        on_landmarks = self._sum(support, duals[:, support])(take_rows(self.X, landmarks))
        low_rank = self.basis.expansion(coef - self.basis.projection(on_landmarks))
        duals[:, landmarks] += low_rank.terms[0].coef.T
        support = np.union1d(support, landmarks)
        return replace(self._sum(support, duals[:, support]), intercept=low_rank.intercept), support

    def _descend(self, solution: Solution, options: Options) -> tuple[Array, np.ndarray]:
        """Return the low-rank coefficients, and the (problems, rows) duals on the remainder."""
        values = decision_values(self.rows, solution.coef)
        near, sweep = self._near_margin(values, options.seed)
        objective = start = _objective(solution)
        least_gain = _WORTH_KEEPING * start * (2 if len(near) > _MANY_ROWS else 1)
        duals, offsets = np.zeros((2, *values.shape))
        for _ in range(_MOST_SWEEPS):
            swept = sweep.run((values + offsets)[:, near], duals[:, near], least_gain, options)
            if swept is None:
                break
            offsets[:, near] += swept.change
            nearly_done = swept.length > _LONG_STEP
            limits = replace(options, max_iter=_ONE_ROUND) if nearly_done else options
            beside = self._solve_beside(offsets, solution, limits)
            descent = objective - _objective(beside) - np.vdot(swept.duals, offsets[:, near]) / 2
            if descent <= least_gain:
                break
            solution, duals[:, near], objective = beside, swept.duals, objective - descent
            if nearly_done or descent < _WORTH_REPEATING * start:
                break
            # The model is now large in any case, so any further descent is worth keeping.
            values, least_gain = decision_values(self.rows, solution.coef), 0.0
        return solution.coef, duals

    def _near_margin(self, values: np.ndarray, seed: int) -> tuple[np.ndarray, Sweep]:
        """Return the rows that have a slope or may get one, and the sweep over them."""
        problems, codes = self.problems, self.labels.codes
        signs = problems.signs(codes)
        weights = self.labels.weights * self.members
        reach = np.inf if any(loss.tau for loss in problems.losses) else _REACH
        near = np.flatnonzero((signs * values < 1 + reach).any(axis=0) & (weights > 0))
        np.random.default_rng(seed).shuffle(near)
        costs = problems.costs(codes[near], weights[near])
        return near, Sweep(problems, signs[:, near], costs, self._remainder_on(near))

    def _remainder_on(self, near: np.ndarray) -> Callable[[np.ndarray, np.ndarray], np.ndarray]:
        X = take_rows(self.X, np.concat([near, self.basis.positions]))

        def remainder(which: np.ndarray, duals: np.ndarray) -> np.ndarray:
            values, on_landmarks = np.split(self._sum(near[which], duals)(X), [len(near)])
            projection = like(self.basis.projection(on_landmarks), self.X)
            return values.T - decision_values(self.rows, projection)[:, near]

        return remainder

    def _sum(self, positions: np.ndarray, duals: np.ndarray) -> Expansion:
        """Return the sums of the kernels of these rows, under (outputs, rows) duals."""
        kernel, coef = self.basis.kernel, duals.T.astype(self.basis.dtype, order="C")
        return Expansion.on_rows(kernel, self.X, positions, coef, np.zeros(len(duals)))

    def _solve_beside(self, offsets: np.ndarray, last: Solution, options: Options) -> Solution:
        """Solve the low-rank part again, with `offsets` added to its decision values."""
        self.rows.each(FeatureBlock.train_on, self.members[None], offsets)
        problems = replace(self.problems, fold=0 * self.problems.fold)
        options = replace(options, progress=None)
        return minimise(self.rows, self.ridge, problems, options, Start(last.coef, last.rho))


def _objective(solution: Solution) -> float:
    return sum(path[-1] for path in solution.paths)

"""Polishing: when ADMM leaves a problem to the exact solver on a working set.

ADMM ties the rows beyond the margin to their last values. Where nearly all rows are such, as with
separable classes or a large C, it takes thousands of iterations to place the few that matter.
"""

from functools import partial

import numpy as np

from robustkernel._base.arrays import Array
from robustkernel._solvers.dual.working_set import (
    INSIDE,
    SparseSolution,
    WorkingSet,
    entry_work,
    expected_work,
    most_variables,
)
from robustkernel._solvers.factors.base import Factor
from robustkernel._solvers.plan import FitPlan
from robustkernel._solvers.problems import Problems
from robustkernel._solvers.targets import Targets

# A try may take this many times what it should save, and in any case this many nanoseconds.
_OVERRUN, _SHORTEST_TRY = 5, 5e7


class Polishing:
    """Takes slow problems from ADMM. `weights` are the rows' own, without class weights.

    A problem changes over once a working set should cost less than ADMM has so far, since ADMM is
    likely to need as much again. A failed try is repeated once ADMM has cost twice what it wasted.
    Costs are counts of operations and not readings of the clock, so that a fit is repeatable.
    """

    def __init__(
        self,
        factor: Factor,
        targets: Targets,
        weights: np.ndarray,
        problems: Problems,
        plan: FitPlan,
    ) -> None:
        self._factor, self._targets, self._problems = factor, targets, problems
        self._stopping, loss = plan.stopping, problems.losses[0]
        self._most = most_variables(plan.footprint.limit)
        self.solved: dict[int, SparseSolution] = {}  # by position among the problems
        self._wasted: dict[int, float] = {}  # on each one's last failed try
        # Whole weights count as repeated rows, so that both change solver at the same point.
        self._counts = weights if (weights == np.rint(weights)).all() else np.sign(weights)
        self._n_rows = n_rows = float(self._counts.sum())
        self._rank = n_rows if factor.rank == np.count_nonzero(weights) else factor.rank
        column_work = n_rows * entry_work(factor.kernel, factor.X)
        self._expected = partial(expected_work, column_work=column_work, loss=loss, most=self._most)

    def take(self, problems: Problems, coef: Array, support: np.ndarray, n_iter: int) -> np.ndarray:
        """Solve the problems on which that should take less time than the rest of ADMM."""
        taken, loss, stopping = np.zeros(len(problems), bool), problems.losses[0], self._stopping
        targets, counts, n_rows = self._targets, self._counts, self._n_rows
        rows = self._factor.kernel, self._factor.X
        saving = _admm_work(n_iter, n_rows, self._rank, len(problems))
        if saving < self._expected(0):
            return taken
        for index, values in enumerate(self._factor.values(coef)):
            problem = problems.take(slice(index, index + 1))
            which = int(np.searchsorted(self._problems.target, problem.target[0]))
            signs = problem.signs(targets.codes)[0]
            inside = counts @ (1 - signs * values > INSIDE)
            # Rows on the margin count too, but a rough fit has far too many small duals to tell.
            expected = self._expected(max(inside, 0 if stopping.stall else support[index] * n_rows))
            if saving < max(expected, 2 * self._wasted.get(which, 0)):
                continue
            costs, most = problem.costs(targets.codes, targets.weights)[0], _OVERRUN * saving
            solver = WorkingSet(
                *rows, signs, costs, loss, stopping, max(most, _SHORTEST_TRY), self._most
            )
            if (exact := solver.minimise(values)) is None:
                self._wasted[which] = solver.work
            else:
                self.solved[which], taken[index] = exact, True
        return taken


def _admm_work(iterations: int, n_rows: float, rank: float, n_problems: int) -> float:
    """Return roughly the nanoseconds that each problem adds to a batch, with one new factor."""
    iteration = 1e5 + 0.3 * n_rows * rank * (n_problems + 3) / 4
    return (iterations * iteration + rank**3 / 90) / n_problems

"""When ADMM leaves a problem to the working-set solver.

ADMM ties the rows beyond the margin to their last values. Where nearly all rows are such, as with
separable classes or a large C, it takes thousands of iterations to place the few that matter.
"""

from functools import partial

import numpy as np

from robustkernel._base.arrays import Array, Matrix
from robustkernel._kernels.functions import FittedKernel
from robustkernel._solvers.dual.working_set import (
    INSIDE,
    SparseSolution,
    WorkingSet,
    entry_work,
    expected_work,
)
from robustkernel._solvers.factors.base import Factor
from robustkernel._solvers.problems import Labels, Options, Problems

# ADMM is expected to go on for between these multiples of its iterations so far.
_FORESIGHT = (0.5, 4.0)
_NEW_FACTORS = 2  # for any number of classes, since they mostly share their rho
# A try may take this many times what it should save, and in any case this many nanoseconds.
_OVERRUN, _SHORTEST_TRY = 5, 5e7


class Handover:
    """The rival of ADMM in a single fit. `weights` are the rows' own, without class weights.

    The choice rests on counts of operations and not on the clock, so that a fit is repeatable.
    """

    def __init__(
        self,
        kernel: FittedKernel,
        X: Matrix,
        labels: Labels,
        weights: np.ndarray,
        factor: Factor,
        problems: Problems,
        options: Options,
    ) -> None:
        self._kernel, self._X, self._labels, self._factor = kernel, X, labels, factor
        self._problems, self._options, loss = problems, options, problems.losses[0]
        self.solved: dict[int, SparseSolution] = {}  # by position among the problems
        self._wasted: dict[int, float] = {}  # on each one's last failed try
        self._dear = 0.0  # half of the last try's work if it did not pay: classes tend to be alike
        # Whole weights count as repeated rows, so that both change solver at the same point.
        self._counts = weights if (weights == np.rint(weights)).all() else np.sign(weights)
        self._n_rows = n_rows = float(self._counts.sum())
        self._rank = n_rows if factor.rank == np.count_nonzero(weights) else factor.rank
        self._entries = n_rows * self._rank
        self._expected = partial(
            expected_work, column_work=n_rows * entry_work(kernel, X), loss=loss, options=options
        )
        least = self._expected(0) - _factor_work(self._rank)
        self.due = least / (_FORESIGHT[1] * _iteration_work(self._entries, 1))
        # An integer rank promises a model on the landmarks alone.
        if loss.tau or (isinstance(options.rank, int) and options.rank < X.shape[0]):
            self.due = np.inf

    def take(
        self, problems: Problems, coef: Array, gaps: np.ndarray, support: np.ndarray, n_iter: int
    ) -> np.ndarray:
        """Solve the problems on which that should take less time than the rest of ADMM."""
        taken, loss, options = np.zeros(len(problems), bool), problems.losses[0], self._options
        labels, counts, n_rows = self._labels, self._counts, self._n_rows
        savings = _admm_work(_iterations_left(gaps, options.tol, n_iter), self._entries, self._rank)
        if savings.max() < max(self._expected(0), self._dear):
            return taken
        for index, values in enumerate(self._factor.values(coef)):
            problem = problems.take(slice(index, index + 1))
            which = int(np.searchsorted(self._problems.target, problem.target[0]))
            signs = problem.signs(labels.codes)[0]
            inside = counts @ (1 - signs * values > INSIDE)
            # Rows on the margin count too, but a rough fit has far too many small duals to tell.
            expected = self._expected(max(inside, 0 if options.stall else support[index] * n_rows))
            if savings[index] < max(expected, self._dear, 2 * self._wasted.get(which, 0)):
                continue
            costs, most = problem.costs(labels.codes, labels.weights)[0], _OVERRUN * savings[index]
            solver = WorkingSet(
                self._kernel, self._X, signs, costs, loss, options, max(most, _SHORTEST_TRY)
            )
            if (exact := solver.minimise(values)) is None:
                self._wasted[which] = solver.work
            else:
                self.solved[which], taken[index] = exact, True
            self._dear = solver.work / 2 if solver.work > savings[index] else 0.0
        return taken


def _iterations_left(gaps: np.ndarray, tol: float, n_iter: int) -> np.ndarray:
    """Extrapolate the fall of the relative gaps, from 1 at the start. It often slows near `tol`."""
    done = np.log(gaps.clip(1e-16, 0.99)) / np.log(np.clip(tol, 1e-16, 0.99))
    return n_iter * np.clip(1 / done - 1, *_FORESIGHT)


def _admm_work(iterations: np.ndarray, entries: float, rank: float) -> np.ndarray:
    """Return roughly the nanoseconds that each problem adds to a batch, new factors included."""
    count = len(iterations)
    factors = min(count, _NEW_FACTORS) * (iterations > 10) * _factor_work(rank)
    return (iterations * _iteration_work(entries, count) + factors) / count


def _iteration_work(entries: float, n_problems: int) -> float:
    return 1e5 + 0.3 * entries * (n_problems + 3) / 4


def _factor_work(rank: float) -> float:
    return rank**3 / 90

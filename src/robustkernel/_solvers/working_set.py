"""DCA with each subproblem solved exactly on a working set, for problems that few rows decide.

    minimise  0.5 |w|**2 + sum_i cost_i (a_i r_i + q_i r_i**2),   r = max(margin - sign f, 0)

ADMM ties the rows beyond the margin to their last values. Where nearly all rows are such, as with
separable data or a large C, it takes thousands of iterations to place the few that matter.

In the dual a row has two variables on the same kernel column: a hinge's, at most `cost a`, and a
squared hinge's, with the ridge `1 / (2 cost q)`. The solution on some of the variables is the whole
problem's once no other belongs to a row inside the margin. No matrix of all the rows is made.

Work is counted from the sizes of the arrays, in rough nanoseconds.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy import sparse

from robustkernel._base.arrays import Array, Matrix, spread, stored_width, take_rows, to_numpy
from robustkernel._kernels.expansion import Expansion
from robustkernel._kernels.functions import FittedKernel, KernelFunction, is_precomputed
from robustkernel._solvers.dual.svm import Slack, solve_svm
from robustkernel._solvers.factors.base import Factor
from robustkernel._solvers.plan import FitPlan
from robustkernel._solvers.problems import Problems, Responses
from robustkernel._solvers.stopping import Stopping
from robustkernel.losses import Loss

INSIDE = 0.05  # in a rough solution, a row with a larger residual is taken to have a dual
_FEWEST_ADDED = 40
_VIOLATION = 1e-8
_NEGLIGIBLE = 1e-12  # a weight below this share of the largest
_MOST_VARIABLES, _BYTES_PER_PAIR = 2000, 160
_PRODUCT_KINDS = ("rbf", "linear", "poly", "cosine", "tanimoto")

# A try may take this many times what it should save, and in any case this many nanoseconds.
_OVERRUN, _SHORTEST_TRY = 5, 5e7


@dataclass(frozen=True, eq=False)
class SparseSolution:
    """``f = kernel(., X[support]) @ duals + intercept``, with the objective after each DCA step."""

    support: np.ndarray
    duals: np.ndarray
    intercept: float
    values: np.ndarray
    path: list[float]


class _GiveUp(Exception):
    pass


def _entry_work(kernel: FittedKernel, X: Matrix) -> float:
    """Return the work of one kernel value, which is far less per column if BLAS can do it."""
    kind = kernel.kind if isinstance(kernel, KernelFunction) and not sparse.issparse(X) else None
    per_column = 0.08 if kind in _PRODUCT_KINDS else 0.25 if kind == "laplacian" else 0.7
    return 4.5 + (0 if is_precomputed(kernel) else per_column * stored_width(X))


def _expected_work(n_support: float, column_work: float, loss: Loss, most: float) -> float:
    """Return the work on a problem with so many support rows, or infinity if they are too many.

    `column_work` is that of the kernel between one row and all, and `most` limits the variables.
    """
    if n_support * (2 if 0 < loss.mix < 1 else 1) > 0.7 * most:
        return np.inf
    size, rounds = n_support + _FEWEST_ADDED, 8 if loss._needs_dca() else 5
    return rounds * (_round_work(column_work, size) + 4 * _solve_work(size, size))


@dataclass(eq=False)
class WorkingSet:
    """One problem, under a `loss` that is zero beyond the margin."""

    kernel: FittedKernel
    X: Matrix
    signs: np.ndarray
    margins: np.ndarray
    costs: np.ndarray
    loss: Loss
    stopping: Stopping
    most_work: float
    most_variables: float = _MOST_VARIABLES
    work: float = 0.0

    def minimise(self, values: np.ndarray) -> SparseSolution | None:
        """Descend from these decision values, until a step gains at most `tol` or `stall`.

        Return None at the limit on work, size or time, or if round-off leaves a duality gap.
        """
        try:
            return self._descend(self.margins - self.signs * values)
        except _GiveUp:
            return None

    def _descend(self, u: np.ndarray) -> SparseSolution:
        stopping, slack, path = self.stopping, self._slack(u), list[float]()
        members, alpha = self._guess(slack, u)
        while True:
            last = self._solve(slack, members, alpha)
            u = self.margins - self.signs * last.values
            norm = last.duals @ (last.values[last.support] - last.intercept)
            path.append(float(norm / 2 + self.costs @ self.loss(u)))
            if slack.duality_gap(alpha.ravel(), np.tile(u, 2)) > stopping.tol * path[-1]:
                raise _GiveUp
            least_gain = max(stopping.tol, stopping.stall) * path[-1]
            if not self.loss._needs_dca() or (len(path) > 1 and path[-2] - path[-1] <= least_gain):
                return replace(last, path=path)
            slack = self._slack(u)

    def _slack(self, u: np.ndarray) -> Slack:
        """Return the subproblem at `u`: every row's hinge variable, then every squared one."""
        a, q = (self.costs * each for each in self.loss._weights(self.loss._residual(u)))
        least = _NEGLIGIBLE * (a + q).max()
        linear, squared = Slack.linear(a * (a > least)), Slack.squared(q * (q > least))
        return Slack(np.append(linear.bound, squared.bound), np.append(linear.ridge, squared.ridge))

    def _guess(self, slack: Slack, u: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return a first working set and its duals, both (2, rows)."""
        bound, ridge = slack.bound.reshape(2, -1), slack.ridge.reshape(2, -1)
        chosen = u > INSIDE
        alpha = chosen * np.stack([bound[0], u / np.where(ridge[1] > 0, ridge[1], np.inf)])
        for side in (-1, 1):
            others = np.flatnonzero((self.signs == side) & (self.costs > 0) & ~chosen)
            near = max(np.count_nonzero(u[others] > -INSIDE), _FEWEST_ADDED)
            chosen[spread(others[np.argsort(-u[others])[:near]], _FEWEST_ADDED)] = True
        return np.stack([chosen, chosen & ((u > 0) | (bound[0] == 0))]), alpha

    def _solve(self, slack: Slack, members: np.ndarray, alpha: np.ndarray) -> SparseSolution:
        """Solve a subproblem, updating `members` and `alpha` in place."""
        usable = slack.bound.reshape(2, -1) > 0
        while True:
            members &= usable
            intercept = self._solve_among(np.flatnonzero(members), slack, alpha)
            support = np.flatnonzero(alpha.any(axis=0))
            if not len(support):
                raise _GiveUp
            self._spend(
                _round_work(len(self.signs) * _entry_work(self.kernel, self.X), len(support))
            )
            duals = (self.signs * alpha.sum(axis=0))[support]
            model = Expansion.on_rows(
                self.kernel, self.X, support, duals[:, None], np.array([intercept])
            )
            values = to_numpy(model(self.X))[:, 0]
            u = self.margins - self.signs * values
            if not (usable & ~members & (u > _VIOLATION)).any():
                return SparseSolution(support, duals, intercept, values, [])
            _renew(members, usable, u, len(support))

    def _solve_among(self, chosen: np.ndarray, slack: Slack, alpha: np.ndarray) -> float:
        """Set `alpha` to the solution on the `chosen` variables, and return its intercept."""
        if not 0 < len(chosen) <= self.most_variables:
            raise _GiveUp
        rows, columns = np.unique(chosen % len(self.signs), return_inverse=True)
        K = self.kernel(take_rows(self.X, rows), self.kernel.centres(self.X, rows))
        signs = self.signs[rows[columns]]
        svm = solve_svm(
            K.take(columns, 0).take(columns, 1),
            signs,
            Slack(slack.bound[chosen], slack.ridge[chosen]),
            signs * alpha.flat[chosen],
            lambda free: self._spend(_solve_work(len(chosen), free)),
            self.margins[rows[columns]],
        )
        alpha[:] = 0
        alpha.flat[chosen] = abs(svm.v)
        return svm.offset

    def _spend(self, work: float) -> None:
        self.work += work
        if self.work > self.most_work or self.stopping.out_of_time():
            raise _GiveUp


def _renew(members: np.ndarray, usable: np.ndarray, u: np.ndarray, n_support: int) -> None:
    """Drop the rows well beyond the margin, and add some of those inside it."""
    inside, held = u > _VIOLATION, members.any(axis=0)
    new = np.flatnonzero(inside & ~held & usable.any(axis=0))
    new = spread(new[np.argsort(-u[new])], max(_FEWEST_ADDED, n_support))
    members[0] = held & (u > -INSIDE)
    members[1] = members[0] & (inside | ~usable[0])
    # Near a hard margin the squared variables stay at zero, and would only double the programme.
    soft = 4 * np.count_nonzero(held & inside) > n_support
    members[0, new], members[1, new] = True, soft | ~usable[0, new]


def _round_work(column_work: float, n_support: float) -> float:
    return 5e5 + column_work * n_support


def _solve_work(variables: float, free: float) -> float:
    return 2e5 + 4 * variables**2 + free**3 / 60


class Polishing:
    """Takes slow problems from ADMM. `weights` are the rows' own, without any other cost.

    A problem changes over once a working set should cost less than ADMM has so far, since ADMM is
    likely to need as much again. A failed try is repeated once ADMM has cost twice what it wasted.
    Costs are counts of operations and not readings of the clock, so that a fit is repeatable.
    """

    def __init__(
        self,
        factor: Factor,
        responses: Responses,
        weights: np.ndarray,
        problems: Problems,
        plan: FitPlan,
    ) -> None:
        self._factor, self._responses = factor, responses
        self._stopping, loss = plan.stopping, problems.losses[0]
        self._most = min(
            _MOST_VARIABLES, ((plan.footprint.limit or np.inf) / _BYTES_PER_PAIR) ** 0.5
        )
        self.solved: dict[int, SparseSolution] = {}  # by output
        self._wasted: dict[int, float] = {}  # on each one's last failed try
        # Whole weights count as repeated rows, so that both change solver at the same point.
        self._counts = weights if (weights == np.rint(weights)).all() else np.sign(weights)
        self._n_rows = n_rows = float(self._counts.sum())
        self._rank = n_rows if factor.rank == np.count_nonzero(weights) else factor.rank
        column_work = n_rows * _entry_work(factor.kernel, factor.X)
        self._expected = partial(
            _expected_work, column_work=column_work, loss=loss, most=self._most
        )

    def take(self, problems: Problems, coef: Array, support: np.ndarray, n_iter: int) -> np.ndarray:
        """Solve the problems on which that should take less time than the rest of ADMM."""
        taken, loss, stopping = np.zeros(len(problems), bool), problems.losses[0], self._stopping
        responses, counts, n_rows = self._responses, self._counts, self._n_rows
        rows = self._factor.kernel, self._factor.X
        saving = _admm_work(n_iter, n_rows, self._rank, len(problems))
        if saving < self._expected(0):
            return taken
        for index, values in enumerate(self._factor.values(coef)):
            problem = problems.take(slice(index, index + 1))
            which = int(problem.output[0])
            signs = problem.signs(responses.strata)[0]
            inside = counts @ (responses.margins - signs * values > INSIDE)
            # Rows on the margin count too, but a rough fit has far too many small duals to tell.
            expected = self._expected(max(inside, 0 if stopping.stall else support[index] * n_rows))
            if saving < max(expected, 2 * self._wasted.get(which, 0)):
                continue
            costs, most = problem.costs(responses.strata, responses.weights)[0], _OVERRUN * saving
            solver = WorkingSet(
                *rows,
                signs,
                responses.margins,
                costs,
                loss,
                stopping,
                max(most, _SHORTEST_TRY),
                self._most,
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

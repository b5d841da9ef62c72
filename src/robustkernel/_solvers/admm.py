"""Rounds of ADMM on a batch of convex problems, and the measures by which to stop it."""

from dataclasses import dataclass

import numpy as np

from robustkernel._base.arrays import Array, cast, namespace, to_numpy
from robustkernel._base.threads import checkpoint
from robustkernel._solvers.ridge import Ridge
from robustkernel._solvers.rows.blocks import Blocks
from robustkernel._solvers.rows.split import Round, SplitBlock, Totals
from robustkernel._solvers.stopping import Stopping

RESIDUAL_PER_TOL = 10.0
_RHO_STEP = 3.0
_SHIFT_PER_IMBALANCE = 10.0
# With less than this share of the rows in the support, rho is raised in proportion, up to a limit.
_FEW_ROWS, _MOST_RAISED = 1 / 8, 2.0


@dataclass(frozen=True)
class Progress:
    """Where each problem stands after a round."""

    objective: np.ndarray  # under the true loss
    gap: np.ndarray  # the duality gap of the convex problem
    noise: np.ndarray  # the gap that round-off alone can cause
    residual: np.ndarray  # the root mean square of f - z
    support: np.ndarray  # the share of the rows whose duals are not zero
    best_rho: np.ndarray  # an estimate

    def within(self, tol: float | np.ndarray, pending: np.ndarray | float = 0.0) -> np.ndarray:
        """Whether the gap, plus any `pending` descent, and the residual are small."""
        return (self.gap + pending <= tol * self.objective + self.noise) & (
            self.residual <= RESIDUAL_PER_TOL * tol
        )


class ADMM:
    """Minimises ``0.5 |w|**2 + sum_i a_i r_i + q_i r_i**2`` by splitting ``z = f``.

    An iteration sends coefficients, (problems, size), to the row blocks and gets sums back. Only
    the end of a round waits for a device.
    """

    def __init__(self, blocks: Blocks, ridge: Ridge, stopping: Stopping) -> None:
        self._blocks, self._ridge, self._stopping = blocks, ridge, stopping
        self._turn = 0
        self.n_iter = 0

    def run(self, round_: Round, coef: Array, iterations: int) -> tuple[Array, Progress, Array]:
        """Iterate from `coef`: the new coefficients, their progress, and the duals' sums."""
        f_step = self._ridge.step(round_.rho)
        for _ in range(iterations):
            checkpoint()
            coef = f_step(self._blocks.total(SplitBlock.step, round_, self._next_turn(), coef))
            self.n_iter += 1
            if self._stopping.out_of_time():
                break
        measured = self._blocks.total(SplitBlock.measure, round_, self._next_turn(), coef)
        count = len(Totals._fields)
        dual_sums = namespace(coef).astype(measured[:, count:], coef.dtype)
        norms = [cast(each[:, None], "float64") for each in self._ridge.norms(coef, dual_sums)]
        norm, mismatch, *sums = to_numpy(
            namespace(coef).concat([*norms, measured[:, :count]], axis=1)
        ).T
        totals = Totals(*sums)
        objective, support = norm / 2 + totals.loss, totals.support / self._ridge.total_weight
        progress = Progress(
            objective=objective,
            gap=mismatch / 2 + totals.slack + _intercept_gap(abs(totals.imbalance), objective),
            noise=np.finfo(self._ridge.dtype).eps * 4 * round_.rho * self._ridge.total_weight,
            residual=np.sqrt(totals.residual / self._ridge.total_weight),
            support=support,
            best_rho=self._best_rho(totals, support),
        )
        return coef, progress, dual_sums

    def _best_rho(self, totals: Totals, support: np.ndarray) -> np.ndarray:
        """Return half the rho at which the primal and the dual variables are of one size.

        That is near C when most rows lie inside the margin, and far below it when few do. It then
        falls too far for a close solution, though a fit that may stall is quicker that way.
        """
        balanced = np.sqrt(totals.dual_size / (totals.primal_size + 1e-300)) / 2
        if self._stopping.stall:
            return balanced
        return balanced * _FEW_ROWS / support.clip(_FEW_ROWS / _MOST_RAISED, _FEW_ROWS)

    def _next_turn(self) -> int:
        self._turn += 1
        return self._turn


def _intercept_gap(imbalance: np.ndarray, objective: np.ndarray) -> np.ndarray:
    """Estimate what a better intercept could gain, which is much if a class has very few rows.

    Duals that do not sum to zero bound the objective only at the present intercept. Their sum is
    its slope there, and the shift that is left is taken to grow with that, up to the margin.
    """
    shift = _SHIFT_PER_IMBALANCE * imbalance
    return imbalance * shift / (objective + shift + 1e-300)


def initial_rho(C: np.ndarray) -> np.ndarray:
    return C / 2


def adapted_rho(rho: np.ndarray, progress: Progress, C: np.ndarray) -> np.ndarray:
    """Move rho towards the best one, in whole steps so that few factorisations are needed."""
    wanted = np.clip(progress.best_rho, 1e-24 * C, 4 * C)
    steps = np.log(wanted / rho) / np.log(_RHO_STEP)
    return rho * _RHO_STEP ** np.clip(np.trunc(steps + 0.3 * np.sign(steps)), -2, 2)

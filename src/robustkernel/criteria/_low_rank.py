"""The trace criterion on one low-rank factor per kernel."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from robustkernel._base.arrays import Array, Matrix, to_numpy
from robustkernel._base.threads import borrow_cores
from robustkernel._kernels.expansion import Expansion
from robustkernel._kernels.functions import FittedKernel
from robustkernel._solvers.factors.low_rank import MultiFactor
from robustkernel._solvers.fit import solve_weighted
from robustkernel._solvers.footprint import Sizes, largest_offset
from robustkernel._solvers.plan import Request, plan_shared_factor, rough_stopping
from robustkernel._solvers.problems import Responses
from robustkernel._solvers.smooth.rows import WorkingRows
from robustkernel._solvers.smooth.solver import SquaredHingeSolver
from robustkernel._solvers.stopping import Status, Stopping
from robustkernel._solvers.weights.gauges import (
    IDENTITY_LIMITS,
    Boundary,
    Gauge,
    Norm,
    NormPlusIdentity,
)
from robustkernel._solvers.weights.low_rank import Mixture, learn_weights
from robustkernel.criteria._base import ALL_CONSTANT
from robustkernel.losses import Loss, SquaredHinge

# Under "auto", weights are learned at this share of the rank that predictions get.
WEIGHTS_EFFORT = 0.5
_AMPLE_IDENTITY, _IDENTITY_FALL = 5e-4, 10


@dataclass(frozen=True, eq=False)
class LowRankSolution:
    """As `Solution`, but with the SVMs as coefficients on the factors' features."""

    kernel_weights: np.ndarray
    scales: np.ndarray
    C: float
    coef: Array
    gap: float
    n_iter: int
    status: str


@dataclass(frozen=True, eq=False)
class Model:
    """Decision functions on a learned kernel."""

    expansion: Expansion
    rank: int
    status: Status


@borrow_cores()  # BLAS's idle threads would spin beside those of the row blocks
def fit_low_rank(
    kernels: Sequence[FittedKernel],
    X: Matrix,
    responses: Responses,
    groups: Sequence[slice],
    C: float | None,
    p: float,
    loss: Loss | None,
    request: Request,
) -> tuple[list[LowRankSolution], list[Model]]:
    """Learn weights for each of the `groups` of one-vs-rest problems, and fit `loss` on them."""
    trace, stopping = LowRankTrace(kernels, X, responses, request, WEIGHTS_EFFORT), request.stopping
    solutions = [trace.solve(0, outputs, C, p, stopping.within(0.6)) for outputs in groups]
    used: np.ndarray | slice = slice(None)
    if request.rank == "auto" and not trace.complete and not stopping.out_of_time():
        # The kernels that were dropped leave their features to those that were kept.
        del trace
        used = np.flatnonzero(np.sum([each.kernel_weights for each in solutions], axis=0))
        trace = LowRankTrace([kernels[k] for k in used.tolist()], X, responses, request)
    elif loss is None:
        return solutions, [trace.model(solution.coef) for solution in solutions]
    loss = loss or SquaredHinge()
    stopping = stopping if isinstance(loss, SquaredHinge) else rough_stopping(X.shape[0], request)
    pairs = zip(solutions, groups, strict=True)
    return solutions, [trace.fit(*pair, used, loss, stopping) for pair in pairs]


@dataclass(frozen=True)
class _Gradual(NormPlusIdentity):
    """Lets a step take at most two thirds of the kernels' weight, or nine tenths of the identity's.

    On many noisy rows the first is tiny, and an unlimited step overshoots it to zero. Overshooting
    the second makes a hard margin, which is slow to solve.
    """

    least_identity: float

    def __call__(self, weights: np.ndarray) -> Boundary:
        boundary = super().__call__(weights)
        boundary.upper[-1] = min(boundary.upper[-1], 1 - (1 - boundary.weights[-1]) / 3)
        boundary.lower[-1] = max(self.least_identity, boundary.weights[-1] / _IDENTITY_FALL)
        return boundary


class LowRankTrace:
    """Learns the weights of `Trace` on any of the training sets, with no array of rows by rows.

    What a kernel's features leave out lies near its diagonal, and is kept as a multiple of the
    identity with the same trace. Dropping it would move weight to the kernels of lowest rank.
    """

    def __init__(
        self,
        kernels: Sequence[FittedKernel],
        X: Matrix,
        responses: Responses,
        request: Request,
        effort: float = 1.0,
    ) -> None:
        weights = responses.weights
        sizes = replace(
            Sizes.of(kernels[0], X, weights), offset=largest_offset(kernels, X, weights)
        )
        plan = plan_shared_factor(sizes, request, len(kernels), responses.n_outputs, effort)
        request.stopping.report("Factorising", 0.0)
        self._rows = WorkingRows(MultiFactor.of(kernels, X, weights, plan), responses, plan)
        self._responses, scatters = responses, self._rows.factor.scatters
        if not scatters.any():
            raise ValueError(ALL_CONSTANT)
        self.scales = 1 / np.where(scatters > 0, scatters, np.inf)

    @property
    def complete(self) -> bool:
        """Whether the features leave nothing of any kernel out."""
        return not self._rows.factor.missed.any()

    def solve(
        self, fold: int, outputs: slice, C: float | None, p: float, stopping: Stopping
    ) -> LowRankSolution:
        """Learn the weights that some one-vs-rest problems share, on one training set."""
        unit, loads = self._identity(fold)
        # A weight on the identity raises J by no more than that share.
        least_identity = min(max(stopping.tol / 2, IDENTITY_LIMITS[0]), _AMPLE_IDENTITY)
        C = C and min(C, unit / IDENTITY_LIMITS[0])  # beyond it, round-off swamps the duals
        shares = np.eye(len(self.scales))[:, self.scales > 0]
        if p == np.inf:  # every weight rises to the same limit, which leaves one kernel
            shares, p = shares.sum(axis=1, keepdims=True), 1.0
        gauge: Gauge = Norm(p)
        start, loads = gauge(np.ones(shares.shape[1])).weights, loads @ shares
        if C is None:
            gauge, shares = _Gradual(p, least_identity), np.pad(shares, ((0, 0), (0, 1)))
            start, loads = np.append(start, 1.0), np.append(loads, 1.0)
        mixture = Mixture(shares * self.scales[:, None], loads, unit / (C or np.inf))
        problems = self._responses.problems([(unit, SquaredHinge())], outputs, [fold])
        point, gap, n_iter, status = learn_weights(
            self._rows, problems, mixture, gauge, start, stopping
        )
        if not self._responses.varies(fold, outputs):
            gap, status = 0.0, "converged"  # a constant is perfect, under any weights
        weights = shares @ point.weights
        C = float((C or unit / point.weights[-1]) * weights.sum())
        weights /= weights.sum()
        return LowRankSolution(weights, self.scales, C, point.coef, gap, n_iter, status)

    def fit(
        self,
        solution: LowRankSolution,
        outputs: slice,
        held: np.ndarray | slice,
        loss: Loss,
        stopping: Stopping,
    ) -> Model:
        """Fit `loss` on the kernel of a `solution`, among whose kernels ours are at `held`."""
        shares, (unit, loads) = solution.kernel_weights[held], self._identity(0)
        C = unit / (unit / solution.C + loads @ shares)
        problems = self._responses.problems([(C, loss)], outputs, [0])
        coefficients = shares * solution.scales[held]
        if not isinstance(loss, SquaredHinge):
            self._rows.prepare_for(C)
            factor = self._rows.factor
            fitted = solve_weighted(factor, coefficients, self._responses, problems, stopping)
            return self.model(fitted.coef, fitted.status)
        solver = SquaredHingeSolver(self._rows, stopping)
        last = solver.solve(coefficients, problems, lambda last: last.within(stopping.tol))
        return self.model(last.coef, solver.status)

    def model(self, coef: Array, status: Status = "converged") -> Model:
        return Model(
            self._rows.factor.basis.expansion(to_numpy(coef)), self._rows.factor.rank, status
        )

    def _identity(self, fold: int) -> tuple[float, np.ndarray]:
        """Return the `C` whose ridge is the normalised identity, and each kernel's part of that."""
        counts = self._responses.weights * self._responses.sets[fold]
        n_rows = np.count_nonzero(counts)
        total = max(counts.sum(), n_rows)
        unit = max(total - 1, 1) / (2 * self._responses.costs(fold).sum())
        return unit, self._rows.factor.missed * (total / n_rows)

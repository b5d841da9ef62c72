"""The trace criterion on one low-rank factor per kernel."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from robustkernel._base.arrays import Array, Matrix
from robustkernel._base.threads import borrow_cores
from robustkernel._kernels.expansion import Expansion
from robustkernel._kernels.functions import FittedKernel
from robustkernel._solvers.factors.multi import MultiFactor
from robustkernel._solvers.fit import matched_to_rank
from robustkernel._solvers.problems import Labels, Options, Problems, Status
from robustkernel._solvers.smooth.solver import SquaredHingeSolver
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
    labels: Labels,
    groups: Sequence[slice],
    C: float | None,
    p: float,
    loss: Loss | None,
    options: Options,
) -> tuple[list[LowRankSolution], list[Model]]:
    """Learn weights for each of the `groups` of one-vs-rest problems, and fit `loss` on them."""
    everything = np.ones((1, X.shape[0]), np.uint8)
    with LowRankTrace(kernels, X, labels, everything, options, WEIGHTS_EFFORT) as trace:
        solutions = [trace.solve(0, outputs, C, p, options.within(0.6)) for outputs in groups]
        pairs = list(zip(solutions, groups, strict=True))
        if options.rank != "auto" or trace.complete or options.out_of_time():
            if loss is None:
                return solutions, [trace.model(solution.coef) for solution in solutions]
            return solutions, [trace.fit(*pair, slice(None), loss, options) for pair in pairs]
    # The kernels that were dropped leave their features to those that were kept.
    used = np.flatnonzero(np.sum([each.kernel_weights for each in solutions], axis=0))
    with LowRankTrace([kernels[k] for k in used.tolist()], X, labels, everything, options) as trace:
        loss = loss or SquaredHinge()
        return solutions, [trace.fit(*pair, used, loss, options) for pair in pairs]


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
    """Learns the weights of `Trace` on any of the training `sets`, with no array of rows by rows.

    What a kernel's features leave out lies near its diagonal, and is kept as a multiple of the
    identity with the same trace. Dropping it would move weight to the kernels of lowest rank.
    """

    def __init__(
        self,
        kernels: Sequence[FittedKernel],
        X: Matrix,
        labels: Labels,
        sets: np.ndarray,
        options: Options,
        effort: float = 1.0,
    ) -> None:
        self._labels, self._sets = labels, sets
        self._factor = MultiFactor(kernels, X, labels, sets, options, effort)
        scatters = self._factor.scatters
        if not scatters.any():
            self._factor.close()
            raise ValueError(ALL_CONSTANT)
        self.scales = 1 / np.where(scatters > 0, scatters, np.inf)

    @property
    def complete(self) -> bool:
        """Whether the features leave nothing of any kernel out."""
        return not self._factor.missed.any()

    def solve(
        self, fold: int, outputs: slice, C: float | None, p: float, options: Options
    ) -> LowRankSolution:
        """Learn the weights that some one-vs-rest problems share, on one training set."""
        unit, loads = self._identity(fold)
        # A weight on the identity raises J by no more than that share.
        least_identity = min(max(options.tol / 2, IDENTITY_LIMITS[0]), _AMPLE_IDENTITY)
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
        problems = Problems.grid([(unit, SquaredHinge())], self._labels, self._sets, [fold])
        point, gap, n_iter, status = learn_weights(
            self._factor, problems.take(outputs), mixture, gauge, start, options
        )
        present = self._labels.codes[self._labels.costs(self._sets[fold]) > 0]
        if not np.isin(self._labels.targets[outputs], present).any():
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
        options: Options,
    ) -> Model:
        """Fit `loss` on the kernel of a `solution`, among whose kernels ours are at `held`."""
        shares, (unit, loads) = solution.kernel_weights[held], self._identity(0)
        C = unit / (unit / solution.C + loads @ shares)
        problems = Problems.grid([(C, loss)], self._labels, self._sets, [0]).take(outputs)
        coefficients = shares * solution.scales[held]
        if not isinstance(loss, SquaredHinge):
            options = matched_to_rank(options, self._factor.n_rows)
            fitted = self._factor.solve(coefficients, problems, options)
            return self.model(fitted.coef, fitted.status)
        solver = SquaredHingeSolver(self._factor, options)
        last = solver.solve(coefficients, problems, lambda last: last.within(options.tol))
        return self.model(last.coef, solver.status)

    def model(self, coef: Array, status: Status = "converged") -> Model:
        return Model(self._factor.expansion(coef), self._factor.rank, status)

    def _identity(self, fold: int) -> tuple[float, np.ndarray]:
        """Return the `C` whose ridge is the normalised identity, and each kernel's part of that."""
        members = self._sets[fold]
        counts = self._labels.weights * members
        n_rows = np.count_nonzero(counts)
        total = max(counts.sum(), n_rows)
        unit = max(total - 1, 1) / (2 * self._labels.costs(members).sum())
        return unit, self._factor.missed * (total / n_rows)

    def close(self) -> None:
        self._factor.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

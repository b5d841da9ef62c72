"""Kernel weights for each training set of a search, from exact matrices or low-rank factors."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Protocol, Self

import numpy as np

from robustkernel._base.arrays import Matrix, take_rows
from robustkernel._base.fences import as_counts
from robustkernel._base.memory import NotEnoughMemory
from robustkernel._kernels.functions import FittedKernel
from robustkernel._kernels.stack import Stack
from robustkernel._solvers.plan import Purpose, Request, weighs_exactly
from robustkernel._solvers.stopping import Status, Stopping, worst_status
from robustkernel._solvers.targets import Targets
from robustkernel.criteria._base import Criterion
from robustkernel.criteria._evidence import Evidence
from robustkernel.criteria._low_rank import WEIGHTS_EFFORT, LowRankTrace
from robustkernel.criteria._trace import is_plain_trace

_CHECKED_ROWS = 100


class Kernels(Protocol):
    """Training rows and the kernels on them."""

    @property
    def X(self) -> Matrix: ...

    @property
    def names(self) -> list[str]: ...

    @property
    def views(self) -> list[str]: ...

    @property
    def standardized(self) -> bool: ...

    def stack(self, n_problems: int, max_memory: int | None) -> Stack: ...

    def combined(self, coefficients: np.ndarray) -> FittedKernel: ...

    def on(self, X: Matrix) -> Self:
        """Return the same kernels on other rows."""


def single_kernels(source: Kernels) -> list[FittedKernel]:
    """Return each kernel alone, once it has passed the checks of an exact fit on a few rows."""
    if source.X.ndim == 2:
        n_rows = source.X.shape[0]
        sample = take_rows(source.X, np.arange(0, n_rows, 1 + n_rows // _CHECKED_ROWS))
        source.on(sample).stack(1, None)
    return [source.combined(unit) for unit in np.eye(len(source.names))]


def output_groups(targets: Targets, shared: bool) -> list[slice]:
    """Return each run of one-vs-rest problems that has kernel weights of its own."""
    count = len(targets.outputs)
    return [slice(0, count)] if shared else [slice(k, k + 1) for k in range(count)]


def exact_stack(
    source: Kernels, criterion: Criterion, n_problems: int, request: Request, purpose: Purpose
) -> Stack | None:
    """Return the kernel matrices, or None where `request.rank` calls for low-rank factors.

    "auto" is exact on small data, memory allowing, and always if the criterion has to be.
    """
    auto = request.rank == "auto"
    low_rank = is_plain_trace(criterion)
    lack = f"the criterion {criterion!r} has no low-rank form; only the built-in 'trace' has one."
    if not weighs_exactly(source.X.shape[0], request, purpose):
        if low_rank:
            return None
        if not auto:
            raise ValueError(f"rank={request.rank} cannot be used, because {lack} Use rank=None.")
    try:
        return source.stack(n_problems, request.max_memory)
    except NotEnoughMemory as shortage:
        if not low_rank:
            raise NotEnoughMemory(f"{shortage} That takes another criterion: {lack}") from None
        if not auto:
            raise
    return None


@dataclass(frozen=True, eq=False)
class Weights:
    """Shares of the kernels that `scales` normalise, with a row per group of outputs."""

    shares: np.ndarray
    scales: np.ndarray
    gap: float = 0.0
    status: Status = "converged"

    @classmethod
    def equal(cls, scales: np.ndarray) -> Self:
        """Return the mean of the kernels that are not constant."""
        return cls((scales > 0)[None] / np.count_nonzero(scales), scales)

    @classmethod
    def of(cls, solutions: Sequence[Any]) -> Self:
        # Weights at which rounding hid any further descent are as good as weights get.
        statuses = [each.status for each in solutions if each.status != "stalled"]
        return cls(
            np.array([each.kernel_weights for each in solutions]),
            solutions[0].scales,
            max(each.gap for each in solutions),
            worst_status(statuses),
        )

    @property
    def coefficients(self) -> np.ndarray:
        return self.shares * self.scales


class WeightSolver:
    """Learns weights on any of the training sets, from the labels of that set alone."""

    def __init__(
        self,
        source: Kernels,
        targets: Targets,
        criterion: Criterion,
        shared: bool,
        request: Request,
    ) -> None:
        self.source, self._criterion, self._request = source, criterion, request
        self._targets = replace(targets, lift_rare=False)
        self._groups = output_groups(targets, shared)
        self._kernels: Stack | LowRankTrace | None = None
        self._evidence: Evidence | None = None
        if isinstance(kernels := self._prepared(), LowRankTrace):
            self.mean = Weights.equal(kernels.scales)
            return
        kept = np.flatnonzero(targets.weights)
        counts = as_counts(targets.weights[kept])
        self.mean = Weights.equal(criterion._normalise(kernels.take(kept), counts)[1])
        if is_plain_trace(criterion) and len(set(source.views)) > 1:
            self._evidence = Evidence(kernels, source.views, as_counts(targets.weights))

    def learn(self, p: float, fold: int, stopping: Stopping) -> Weights:
        """Return the criterion's weights under the `p`-norm; infinity is the mean kernel."""
        if p == np.inf or np.count_nonzero(self.mean.scales) == 1 or self._is_blank(fold):
            return self.mean
        if isinstance(kernels := self._prepared(), LowRankTrace):
            return Weights.of([kernels.solve(fold, k, None, p, stopping) for k in self._groups])
        return Weights.of([self._solve(kernels, p, fold, k, stopping) for k in self._groups])

    @property
    def stack(self) -> Stack | None:
        """The matrices, if they are exact and memory is not limited."""
        unlimited = self._request.max_memory is None
        return self._kernels if isinstance(self._kernels, Stack) and unlimited else None

    def release(self) -> None:
        """Free all but the `stack`, to make room for the classifiers' factors."""
        self._kernels = self.stack

    def _prepared(self) -> Stack | LowRankTrace:
        if self._kernels is None:
            source, request = self.source, self._request
            stack = exact_stack(source, self._criterion, self._groups[0].stop, request, "search")
            self._kernels = stack or LowRankTrace(
                single_kernels(source), source.X, self._targets, request, WEIGHTS_EFFORT
            )
        return self._kernels

    def _solve(self, stack: Stack, p: float, fold: int, outputs: slice, stopping: Stopping) -> Any:
        targets, members = self._targets, self._targets.sets[fold]
        signs, weights = targets.signs()[outputs], targets.weights * members
        solve = partial(
            self._criterion.solve,
            y=signs,
            weights=weights,
            p=p,
            costs=targets.costs(members),
            stopping=stopping,
        )
        if self._evidence is None:
            return solve(stack)
        counts = as_counts(weights)
        varying = ~stack.constant(stack.scatters(counts))
        kept = self._evidence.informative(signs, counts) & varying
        if not kept.any() or (kept == varying).all():
            return solve(stack)
        solution = solve(stack.select(np.flatnonzero(kept)))
        # A weak view may show only in what the others leave unexplained, which is in the duals.
        residuals = solution.dual_coef / np.where(counts > 0, counts, 1.0)
        if (added := self._evidence.informative(residuals, counts) & varying & ~kept).any():
            kept |= added
            solution = solve(stack.select(np.flatnonzero(kept)))
        shares, scales = np.zeros(len(kept)), self.mean.scales.copy()
        shares[kept], scales[kept] = solution.kernel_weights, solution.scales
        return replace(solution, kernel_weights=shares, scales=scales)

    def _is_blank(self, fold: int) -> bool:
        """Whether a training set has one class or constant kernels, so that all weights tie."""
        targets, members = self._targets, self._targets.sets[fold]
        if np.count_nonzero(np.bincount(targets.codes, targets.costs(members))) < 2:
            return True
        if isinstance(stack := self._prepared(), LowRankTrace):
            return False
        return bool(stack.constant(stack.scatters(targets.weights * members)).all())

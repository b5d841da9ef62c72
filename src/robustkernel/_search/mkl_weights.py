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
from robustkernel._solvers.problems import Labels, Options, Status, worst_status
from robustkernel.criteria._base import Criterion
from robustkernel.criteria._evidence import Evidence
from robustkernel.criteria._low_rank import WEIGHTS_EFFORT, LowRankTrace
from robustkernel.criteria._trace import is_plain_trace

# A search learns weights in every fold, so it turns to low rank sooner than a single fit does.
_EXACT_ROWS = 2000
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


def output_groups(labels: Labels, shared: bool) -> list[slice]:
    """Return each run of one-vs-rest problems that has kernel weights of its own."""
    count = len(labels.targets)
    return [slice(0, count)] if shared else [slice(k, k + 1) for k in range(count)]


def exact_stack(
    source: Kernels, criterion: Criterion, n_problems: int, options: Options, most_rows: int
) -> Stack | None:
    """Return the kernel matrices, or None where `options.rank` calls for low-rank factors.

    "auto" is exact up to `most_rows`, memory allowing, and always if the criterion has to be.
    """
    n_rows, auto = source.X.shape[0], options.rank == "auto"
    low_rank = is_plain_trace(criterion)
    lack = f"the criterion {criterion!r} has no low-rank form; only the built-in 'trace' has one."
    if n_rows > (most_rows if auto else int(options.rank or n_rows)):
        if low_rank:
            return None
        if not auto:
            raise ValueError(f"rank={options.rank} cannot be used, because {lack} Use rank=None.")
    try:
        return source.stack(n_problems, options.max_memory)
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


class Learner:
    """Learns weights on any of the training `sets`, from the labels of that set alone."""

    def __init__(
        self,
        source: Kernels,
        labels: Labels,
        sets: np.ndarray,
        criterion: Criterion,
        shared: bool,
        options: Options,
    ) -> None:
        self._labels, self._sets, self._criterion = labels, sets, criterion
        self._groups = output_groups(labels, shared)
        self._evidence: Evidence | None = None
        self.stack = exact_stack(source, criterion, self._groups[0].stop, options, _EXACT_ROWS)
        if self.stack is None:
            self._low_rank = LowRankTrace(
                single_kernels(source), source.X, labels, sets, options, WEIGHTS_EFFORT
            )
            self.mean = Weights.equal(self._low_rank.scales)
        else:
            kept = np.flatnonzero(labels.weights)
            counts = as_counts(labels.weights[kept])
            self.mean = Weights.equal(criterion._normalise(self.stack.take(kept), counts)[1])
            if is_plain_trace(criterion) and len(set(source.views)) > 1:
                self._evidence = Evidence(self.stack, source.views, as_counts(labels.weights))

    def learn(self, p: float, fold: int, options: Options) -> Weights:
        """Return the criterion's weights under the `p`-norm; infinity is the mean kernel."""
        if p == np.inf or np.count_nonzero(self.mean.scales) == 1 or self._is_blank(fold):
            return self.mean
        options = replace(options, progress=None)
        return Weights.of([self._solve(p, fold, outputs, options) for outputs in self._groups])

    def _solve(self, p: float, fold: int, outputs: slice, options: Options) -> Any:
        if self.stack is None:
            return self._low_rank.solve(fold, outputs, None, p, options)
        labels, members = self._labels, self._sets[fold]
        signs, weights = labels.signs()[outputs], labels.weights * members
        solve = partial(
            self._criterion.solve,
            y=signs,
            weights=weights,
            p=p,
            costs=labels.costs(members),
            options=options,
        )
        if self._evidence is None:
            return solve(self.stack)
        counts = as_counts(weights)
        varying = ~self.stack.constant(self.stack.scatters(counts))
        kept = self._evidence.informative(signs, counts) & varying
        if not kept.any() or (kept == varying).all():
            return solve(self.stack)
        solution = solve(self.stack.select(np.flatnonzero(kept)))
        # A weak view may show only in what the others leave unexplained, which is in the duals.
        residuals = solution.dual_coef / np.where(counts > 0, counts, 1.0)
        if (added := self._evidence.informative(residuals, counts) & varying & ~kept).any():
            kept |= added
            solution = solve(self.stack.select(np.flatnonzero(kept)))
        shares, scales = np.zeros(len(kept)), self.mean.scales.copy()
        shares[kept], scales[kept] = solution.kernel_weights, solution.scales
        return replace(solution, kernel_weights=shares, scales=scales)

    def _is_blank(self, fold: int) -> bool:
        """Whether a training set has one class or constant kernels, so that all weights tie."""
        labels, members = self._labels, self._sets[fold]
        if np.count_nonzero(np.bincount(labels.codes, labels.costs(members))) < 2:
            return True
        if self.stack is None:
            return False
        return bool(self.stack.constant(self.stack.scatters(labels.weights * members)).all())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self.stack is None:
            self._low_rank.close()

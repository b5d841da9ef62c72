"""Multiple kernel learning as learners of a search, one for each norm on the weights.

Each training set gets weights of its own, from exact matrices or from low-rank factors.
"""

import numbers
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Protocol, Self

import numpy as np

from robustkernel._base.arrays import Matrix, take_rows
from robustkernel._base.memory import NotEnoughMemory
from robustkernel._base.threads import parallel_map
from robustkernel._base.weights import as_counts
from robustkernel._kernels.functions import FittedKernel
from robustkernel._kernels.stack import Stack
from robustkernel._search.grid import as_list
from robustkernel._search.learners import KernelLearner, Learned
from robustkernel._solvers.plan import Purpose, Request, rough_stopping, weighs_exactly
from robustkernel._solvers.problems import Responses
from robustkernel._solvers.stopping import Status, Stopping, worst_status
from robustkernel.criteria._base import Criterion
from robustkernel.criteria._low_rank import WEIGHTS_EFFORT, LowRankTrace
from robustkernel.criteria._relevance import RelevanceTest
from robustkernel.criteria._trace import is_plain_trace
from robustkernel.criteria._uniform import Uniform

_CHECKED_ROWS = 100

# Infinity makes the weights equal, so the mean kernel competes with the sparse weights.
PS = (1.0, np.inf)
# The standard errors by which the mean kernel starts behind, times the share of idle views.
# On noisy labels it often ties by chance, and would then report junk views as useful.
_DOUBT = 4.0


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


def output_groups(responses: Responses, shared: bool) -> list[slice]:
    """Return each run of outputs that has kernel weights of its own."""
    count = responses.n_outputs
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
    """Learns weights on any of the training sets, from the responses of that set alone."""

    def __init__(
        self,
        source: Kernels,
        responses: Responses,
        request: Request,
        criterion: Criterion,
        shared: bool,
    ) -> None:
        self.source, self._criterion, self._request = source, criterion, request
        self._responses = responses
        self._groups = output_groups(responses, shared)
        self._kernels: Stack | LowRankTrace | None = None
        self._relevance: RelevanceTest | None = None
        if isinstance(kernels := self._prepared(), LowRankTrace):
            self.mean = Weights.equal(kernels.scales)
            return
        kept = np.flatnonzero(responses.weights)
        counts = as_counts(responses.weights[kept])
        self.mean = Weights.equal(criterion._normalise(kernels.take(kept), counts)[1])
        if is_plain_trace(criterion) and len(set(source.views)) > 1:
            self._relevance = RelevanceTest(kernels, source.views, as_counts(responses.weights))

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
                single_kernels(source), source.X, self._responses, request, WEIGHTS_EFFORT
            )
        return self._kernels

    def _solve(self, stack: Stack, p: float, fold: int, outputs: slice, stopping: Stopping) -> Any:
        responses, members = self._responses, self._responses.sets[fold]
        signs, weights = responses.signs()[outputs], responses.weights * members
        solve = partial(
            self._criterion.solve,
            y=signs,
            weights=weights,
            p=p,
            costs=responses.costs(fold),
            stopping=stopping,
        )
        if self._relevance is None:
            return solve(stack)
        counts = as_counts(weights)
        varying = ~stack.constant(stack.scatters(counts))
        kept = self._relevance.informative(signs, counts) & varying
        if not kept.any() or (kept == varying).all():
            return solve(stack)
        solution = solve(stack.select(np.flatnonzero(kept)))
        # A weak view may show only in what the others leave unexplained, which is in the duals.
        residuals = solution.dual_coef / np.where(counts > 0, counts, 1.0)
        if (added := self._relevance.informative(residuals, counts) & varying & ~kept).any():
            kept |= added
            solution = solve(stack.select(np.flatnonzero(kept)))
        shares, scales = np.zeros(len(kept)), self.mean.scales.copy()
        shares[kept], scales[kept] = solution.kernel_weights, solution.scales
        return replace(solution, kernel_weights=shares, scales=scales)

    def _is_blank(self, fold: int) -> bool:
        """Whether a training set has constant responses or kernels, so that all weights tie."""
        responses, members = self._responses, self._responses.sets[fold]
        if not responses.varies(fold):
            return True
        if isinstance(stack := self._prepared(), LowRankTrace):
            return False
        return bool(stack.constant(stack.scatters(responses.weights * members)).all())


@dataclass(frozen=True, eq=False)
class Blend:
    """An average's kernel weights, on all rows and in each split."""

    weights: Weights
    by_split: np.ndarray  # (splits, groups of outputs, kernels)


class Norms:
    """The `learners` for these `ps`, and the work that they share."""

    def __init__(
        self,
        source: Kernels,
        criterion: Criterion,
        shared: bool,
        ps: Any,
        make_solver: Callable[[Kernels, Responses, Request], Any] | None = None,
    ) -> None:
        """By default, the weights are the criterion's."""
        self.source, self.criterion, self.shared = source, criterion, shared
        self.learners = [KernelWeights(self, p) for p in _norms(ps, criterion, len(source.names))]
        self._make = make_solver or partial(WeightSolver, criterion=criterion, shared=shared)
        self._last: WeightSolver | None = None

    def solver(self, X: Matrix, responses: Responses, request: Request) -> WeightSolver:
        if self._last is None or self._last.source.X is not X:
            self._last = self._make(self.source.on(X), responses, request)
        return self._last

    def idle_share(self) -> float:
        """Return the share of the views to which the sparsest weights give next to nothing."""
        views = self.source.views
        codes = np.array([views.index(view) for view in views])
        learned = min((each for each in self.learners if each.weights), key=lambda each: each.p)
        shares = learned.weights[max(learned.weights)].shares.mean(axis=0)
        totals = np.bincount(codes, shares)[np.unique(codes)]
        return float(np.mean(totals < 0.1 / len(totals)))

    def blend(self, ps: np.ndarray, weights: np.ndarray, n_outputs: int) -> Blend:
        """Average the kernel weights as the settings are, which have these `ps` and `weights`."""
        chosen = [each for each in self.learners if weights[ps == each.p].any()]
        shares = np.array([weights[ps == each.p].sum() for each in chosen])
        shape = 1 if self.shared else n_outputs, len(self.source.names)
        by_set = np.array(
            [
                [np.broadcast_to(each.weights[k].shares, shape) for k in sorted(each.weights)]
                for each in chosen
            ]
        )
        *by_split, final = np.tensordot(shares / shares.sum(), by_set, 1)
        last = [each.weights[len(by_split)] for each in chosen]
        gap = max(each.gap for each in last)
        return Blend(Weights(final, last[0].scales, gap), np.array(by_split))


class KernelWeights(KernelLearner):
    """The criterion's weights under the `p`-norm. `weights` has those of each training set."""

    def __init__(self, norms: Norms, p: float) -> None:
        self._norms, self.p, self.params = norms, p, {"p": p}
        self.weights: dict[int, Weights] = {}

    def learn(
        self, X: Matrix, responses: Responses, folds: Sequence[int], request: Request
    ) -> list[Learned]:
        solver, done = self._norms.solver(X, responses, request), list[int]()
        rough = replace(rough_stopping(X.shape[0], request), progress=None)

        def learn(fold: int) -> Weights:
            request.stopping.report("Learning kernel weights", len(done) / len(folds))
            # Only the weights that are reported, with their gap, need all the digits asked for.
            final = fold == len(responses.sets) - 1
            weights = solver.learn(self.p, fold, request.stopping.silent() if final else rough)
            done.append(fold)
            return weights

        found = parallel_map(learn, folds, serial=solver.stack is None)
        self.weights |= zip(folds, found, strict=True)
        solver.release()
        stack = solver.stack
        served: dict[Weights, list[int]] = {}  # the mean kernel is the same in every set
        for fold, weights in zip(folds, found, strict=True):
            served.setdefault(weights, []).append(fold)
        return [
            Learned(
                solver.source.combined(coefficients),
                tuple(sets),
                outputs,
                weights.status,
                None if stack is None else partial(stack.combine, coefficients),
            )
            for weights, sets in served.items()
            for coefficients, outputs in zip(
                weights.coefficients,
                output_groups(responses, len(weights.shares) == 1),
                strict=True,
            )
        ]

    def takes_samples(self, request: Request) -> bool:
        low_rank = is_plain_trace(self._norms.criterion) and request.rank is not None
        return low_rank and self._norms.source.X.ndim == 2

    def has_units(self) -> bool:
        return not self._norms.source.standardized

    def log_prior(self) -> float:
        return -_DOUBT * self._norms.idle_share() if self.p == np.inf else 0.0


def _norms(ps: Any, criterion: Criterion, n_kernels: int) -> list[float]:
    if ps is None:
        return list(PS[:1] if n_kernels == 1 or type(criterion) is Uniform else PS)
    ps = as_list(ps, "ps")
    if not all(isinstance(p, numbers.Real) and float(p) >= 1 for p in ps):
        raise ValueError(f"ps must be numbers from 1 to infinity; got {ps}.")
    return [float(p) for p in ps]

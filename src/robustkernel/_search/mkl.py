"""Multiple kernel learning as learners of a search, one for each norm on the weights."""

import numbers
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from robustkernel._base.arrays import Matrix
from robustkernel._base.threads import parallel_map
from robustkernel._search.grid import as_list
from robustkernel._search.learners import KernelLearner, Learned
from robustkernel._search.mkl_weights import Kernels, Weights, WeightSolver, output_groups
from robustkernel._solvers.plan import Request, rough_stopping
from robustkernel._solvers.targets import Targets
from robustkernel.criteria._base import Criterion
from robustkernel.criteria._trace import is_plain_trace
from robustkernel.criteria._uniform import Uniform

# Infinity makes the weights equal, so the mean kernel competes with the sparse weights.
PS = (1.0, np.inf)
# The standard errors by which the mean kernel starts behind, times the share of idle views.
# On noisy labels it often ties by chance, and would then report junk views as useful.
_DOUBT = 4.0


@dataclass(frozen=True, eq=False)
class Blend:
    """An average's kernel weights, on all rows and in each split."""

    weights: Weights
    by_split: np.ndarray  # (splits, groups of outputs, kernels)


class Norms:
    """The `learners` for these `ps`, and the work that they share."""

    def __init__(self, source: Kernels, criterion: Criterion, shared: bool, ps: Any) -> None:
        self.source, self.criterion, self.shared = source, criterion, shared
        self.learners = [KernelWeights(self, p) for p in _norms(ps, criterion, len(source.names))]
        self._last: WeightSolver | None = None

    def solver(self, X: Matrix, targets: Targets, request: Request) -> WeightSolver:
        if self._last is None or self._last.source.X is not X:
            arguments = targets, self.criterion, self.shared, request
            self._last = WeightSolver(self.source.on(X), *arguments)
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
        self, X: Matrix, targets: Targets, folds: Sequence[int], request: Request
    ) -> list[Learned]:
        solver, done = self._norms.solver(X, targets, request), list[int]()
        rough = replace(rough_stopping(X.shape[0], request), progress=None)

        def learn(fold: int) -> Weights:
            request.stopping.report("Learning kernel weights", len(done) / len(folds))
            # Only the weights that are reported, with their gap, need all the digits asked for.
            final = fold == len(targets.sets) - 1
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
                weights.coefficients, output_groups(targets, len(weights.shares) == 1), strict=True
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

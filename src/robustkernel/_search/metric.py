"""Learners of a metric: a Laplacian kernel whose columns each have a weight."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from robustkernel._base.arrays import Matrix, dense_columns, take_rows
from robustkernel._base.threads import parallel_map
from robustkernel._kernels.absence import whole_rows
from robustkernel._kernels.bank import ViewKernel
from robustkernel._kernels.combined import CombinedKernel
from robustkernel._kernels.functions import KernelFunction
from robustkernel._kernels.views import View
from robustkernel._kernels.warp import Warp
from robustkernel._search.learners import KernelLearner, Learned
from robustkernel._search.mkl import KernelWeights, output_groups
from robustkernel._solvers.metric import WIDTH, Examples, column_weights
from robustkernel._solvers.plan import Request, metric_rows
from robustkernel._solvers.problems import Responses
from robustkernel._solvers.steps import stepped_warp
from robustkernel._solvers.stopping import Status

# The metric is fitted to a squared error, near a known ridge. That loss also ranks rows better than
# a bounded one, which the plain kernels still offer. On a few heavy columns, a margin loss would
# also push the scores towards two heaps, whose gap passes for evidence of flips.
_CS, _LOSS = (0.1, 0.4, 2.0, 10.0), "squared_hinge"
_EFFORT = 2  # a few thousand rows gain from more landmarks than their residuals can prove


class Metric:
    """One view's warped and weighted columns, learned once for each training set.

    `sources` numbers the table column that each column of `X` comes from, if those differ.
    """

    kind, most_rows = "learned", 8192

    def __init__(self, name: str, columns: np.ndarray, sources: np.ndarray | None) -> None:
        self._name, self._columns, self._sources = name, columns, sources
        self._views: dict[int, View] = {}
        self.status: Status = "converged"

    def kernel(
        self, X: Matrix, responses: Responses, fold: int, request: Request, gamma: float = 1.0
    ) -> ViewKernel:
        if fold not in self._views:
            self._views[fold] = self._learn(X, responses, fold, request)
        name = f"{self._name}:{self.kind}"
        return ViewKernel(name, self._views[fold], KernelFunction("laplacian", gamma))

    def _learn(self, X: Matrix, responses: Responses, fold: int, request: Request) -> View:
        weights, columns = responses.weights * responses.sets[fold], self._columns
        rows = _sample(
            responses.strata, weights, metric_rows(len(columns), self.most_rows), request.seed
        )
        cells = dense_columns(take_rows(X, rows), columns)
        rows, cells = rows[whole := whole_rows(cells)], cells[whole]
        if not (varying := (cells != cells[:1]).any(axis=0)).any():
            return View(self._name, columns, None, np.ones(len(columns)))
        columns = columns[varying]
        examples = Examples.merged(
            cells[:, varying], responses.take(rows).values().T, weights[rows]
        )
        view, status = self._fit(examples, columns, request)
        self.status = self.status if status == "converged" else status
        return view

    def _fit(
        self, examples: Examples, columns: np.ndarray, request: Request
    ) -> tuple[View, Status]:
        warp = Warp.fit(examples.X, examples.weights)
        # The flags of one category share a weight. The parts of a date, say, do not.
        flags = (examples.X[..., None] == warp.knots[:, [0, -1]]).any(axis=2).all(axis=0)
        sources = columns if self._sources is None else self._sources[columns]
        groups = np.where(flags, -1 - sources, columns)
        examples = replace(examples, X=warp(examples.X))
        found, status = column_weights(examples, groups, request.seed, request.stopping)
        return View(self._name, columns, None, 1 / found, warp=warp), status


class Steps(Metric):
    """The columns as staircases, which rise at the thresholds where the responses change."""

    kind, most_rows = "steps", 2**15

    def _fit(
        self, examples: Examples, columns: np.ndarray, request: Request
    ) -> tuple[View, Status]:
        warp, status = stepped_warp(examples, request.seed, request.stopping)
        levels, shares = warp(examples.X), examples.weights / examples.weights.sum()
        spreads = shares @ np.abs(levels - shares @ levels)
        used = (spreads > 0) | (np.arange(len(columns)) == spreads.argmax())
        scales = np.full(used.sum(), spreads.sum() / WIDTH or 1.0)
        warp = Warp(warp.knots[used], warp.levels[used])
        return View(self._name, columns[used], None, scales, warp=warp), status


@dataclass(frozen=True, eq=False)
class ColumnWeights(KernelLearner):
    """The metric on all columns, at `factor` times its own gamma.

    `params` name the Laplacian kernel of about the same width on unweighted columns.
    """

    metric: Metric
    params: dict[str, Any]
    factor: float = 1.0
    learns_metric, Cs, loss = True, _CS, _LOSS

    def learn(
        self, X: Matrix, responses: Responses, folds: Sequence[int], request: Request
    ) -> list[Learned]:
        def learn(fold: int) -> Learned:
            request.stopping.report("Learning column weights", folds.index(fold) / len(folds))
            kernel = self.metric.kernel(X, responses, fold, request, self.factor)
            return Learned(kernel, (fold,), status=self.metric.status, effort=_EFFORT)

        return parallel_map(learn, folds, serial=request.max_memory is not None)

    @property
    def learns_steps(self) -> bool:  # type: ignore[override]
        return isinstance(self.metric, Steps)

    @property
    def identity(self) -> dict[str, Any]:
        return self.params | {"metric": self.metric.kind}

    def rescaled(self, factor: float) -> "ColumnWeights":
        params = self.params | {"gamma": self.params["gamma"] * factor}
        return ColumnWeights(self.metric, params, self.factor * factor)


class ViewMetrics(KernelLearner):
    """The view weights of `base`, with each view's whole weight on its metric, if it has one.

    `metrics` are keyed by the position in `bank` of the Laplacian kernel that they stand in for.
    """

    learns_metric, loss = True, _LOSS

    def __init__(
        self, base: KernelWeights, bank: Sequence[ViewKernel], metrics: dict[int, Metric]
    ) -> None:
        self._base, self._bank, self._metrics, self.params = base, bank, metrics, base.params
        self.learns_steps = any(isinstance(each, Steps) for each in metrics.values())

    def learn(
        self, X: Matrix, responses: Responses, folds: Sequence[int], request: Request
    ) -> list[Learned]:
        if missing := [fold for fold in folds if fold not in self._base.weights]:
            self._base.learn(X, responses, missing, request)

        def learn(fold: int) -> list[Learned]:
            request.stopping.report("Learning column weights", folds.index(fold) / len(folds))
            return self._learn(X, responses, fold, request)

        found = parallel_map(learn, folds, serial=request.max_memory is not None)
        return [each for kernels in found for each in kernels]

    def _learn(self, X: Matrix, responses: Responses, fold: int, request: Request) -> list[Learned]:
        weights, bank = self._base.weights[fold], list(self._bank)
        shares, status = weights.shares.copy(), weights.status
        for index, metric in self._metrics.items():
            own = [each.view.name == bank[index].view.name for each in bank]
            if weights.scales[index] and (total := shares[:, own].sum(axis=1)).any():
                shares[:, own], shares[:, index] = 0, total
                bank[index] = metric.kernel(X, responses, fold, request)
                status = status if metric.status == "converged" else metric.status
        return [
            Learned(CombinedKernel.of(bank, row * weights.scales), (fold,), outputs, status)
            for row, outputs in zip(shares, output_groups(responses, len(shares) == 1), strict=True)
        ]

    def takes_samples(self, request: Request) -> bool:
        return self._base.takes_samples(request)

    def has_units(self) -> bool:
        return self._base.has_units()

    def log_prior(self) -> float:
        return self._base.log_prior()


def _sample(strata: np.ndarray, weights: np.ndarray, size: int, seed: int) -> np.ndarray:
    """Return up to `size` rows that have weight. The largest strata give up theirs first."""
    rows = np.random.default_rng(seed).permutation(np.flatnonzero(weights))
    by_stratum = [rows[strata[rows] == each][:size] for each in np.unique(strata[rows])]
    turns = np.concat([np.arange(len(each)) for each in by_stratum])
    return np.sort(np.concat(by_stratum)[np.argsort(turns, kind="stable")[:size]])

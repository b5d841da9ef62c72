"""Kernel ridge regression of the responses on sets of views, in every fold, in closed form.

Each view has one kernel, as features on landmarks. They are centred and scaled to unit scatter
over the rows that have the view, and are zero in the others.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy.linalg import solve_triangular
from scipy.linalg.lapack import dposv, dpstrf

from robustkernel._base.arrays import Matrix, map_rows
from robustkernel._base.weights import as_counts
from robustkernel._kernels.expansion import Expansion, Term
from robustkernel._kernels.functions import FittedKernel
from robustkernel._kernels.landmarks import Landmarks
from robustkernel._search.trials import Sample

_RIDGES = (0.03, 0.3, 3.0)  # for each view in the model
_NEGLIGIBLE = 1e-3  # of a kernel's scatter; the least ridge is far larger

# From a training set and ridges to each view's coefficients, (features, ridges by outputs).
Solver = Callable[[int, np.ndarray], list[np.ndarray]]


@dataclass(frozen=True, eq=False)
class ViewFeatures:
    """``(inv(cholesky) @ kernel(centres, x) - mean) * scale``. A constant view has no kernel."""

    kernel: FittedKernel | None
    support: np.ndarray
    centres: Any
    cholesky: np.ndarray
    mean: np.ndarray
    scale: float

    @classmethod
    def fit(
        cls, kernel: FittedKernel | None, X: Matrix, weights: np.ndarray, rank: int, seed: int
    ) -> tuple[Self, np.ndarray]:
        """Also return the (rows, rank) features, of which only rows with weight have any."""
        if kernel is None or not weights.any():
            none = cls(None, np.empty(0, int), None, np.empty((0, 0)), np.empty(0), 0.0)
            return none, np.empty((len(weights), 0))
        positions, cholesky, features = _factorised(kernel, X, weights, rank, seed)
        features -= (mean := weights @ features / weights.sum())
        scatter = weights @ np.vecdot(features, features) / weights.sum()
        scale = scatter**-0.5 if scatter > 1e-12 else 0.0
        features *= scale * (weights[:, None] > 0)
        return cls(kernel, positions, kernel.centres(X, positions), cholesky, mean, scale), features

    def expansion(self, coef: np.ndarray) -> Expansion:
        """Return the functions that have these (rank, outputs) coefficients."""
        if self.kernel is None or not self.scale:
            return Expansion((), np.zeros(coef.shape[1]))
        duals = solve_triangular(self.cholesky, self.scale * coef, lower=True, trans="T")
        return Expansion((Term(self.kernel, self.centres, duals),), -self.scale * self.mean @ coef)


def _factorised(
    kernel: FittedKernel, X: Matrix, weights: np.ndarray, rank: int, seed: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the landmarks' positions, their Cholesky factor, and the features of the rows."""
    if len(rows := np.flatnonzero(weights)) > rank:
        basis = Landmarks(kernel, X, weights, rank, "float64", seed).grown(rank).basis
        if not basis.rank:
            return basis.positions, basis.cholesky, np.empty((len(weights), 0))
        values = np.concat(map_rows(lambda block: kernel(block, basis.centres), X, width=rank))
        features = solve_triangular(basis.cholesky, values.T, lower=True, overwrite_b=True).T
        return basis.positions, basis.cholesky, features
    matrix = kernel(X, kernel.centres(X, rows))[rows]
    negligible = max(_NEGLIGIBLE * (matrix.diagonal().mean() - matrix.mean()), 1e-12 * matrix.max())
    factor, pivots, kept, _ = dpstrf(matrix.T, negligible, 1, 1)
    order, factor = rows[pivots - 1], np.tril(factor[:, :kept])
    features = np.zeros((len(weights), kept))
    features[order] = factor
    return order[:kept], factor[:kept], features


@dataclass(frozen=True, eq=False)
class RidgeFit:
    """Each view's (rank, outputs) coefficients, and its part in the held-out scores."""

    coef: dict[int, np.ndarray]
    by_split: list[dict[int, np.ndarray]]
    held_out: np.ndarray  # (views in the model, rows, outputs)
    ridge: float


class ViewRidge:
    """Solves among the rows or among the features, whichever are fewer."""

    def __init__(self, features: Sequence[np.ndarray], sample: Sample) -> None:
        self._features, self._sample, responses = features, sample, sample.responses
        self._edges = np.cumsum([0, *(each.shape[1] for each in features)])
        self._counts, self._values = as_counts(responses.weights), responses.values().T
        self._weights = self._counts * responses.sets
        means = self._weights @ self._values / (self._weights.sum(axis=1, keepdims=True) + 1e-300)
        self._centred = self._values - means[:, None]

    def fit(self, views: Sequence[int], ridge: float | None = None) -> RidgeFit:
        """Fit on these views, at this `ridge` or else at the one whose held-out scores are best."""
        ridges, outputs = np.array(_RIDGES if ridge is None else [ridge]), self._values.shape[1]
        in_rows = self._edges[-1] > len(self._counts)
        solve = self._in_rows(views) if in_rows else self._in_features(views)
        held_out = np.zeros((len(views), len(self._counts), len(ridges) * outputs))
        splits = [dict(zip(views, solve(k, ridges), strict=True)) for k in self._sample.splits]
        for coef, test in zip(splits, self._sample.folds.tests, strict=True):
            for scores, view in zip(held_out, views, strict=True):
                scores[test] += self._features[view][test] @ coef[view]
        held_out /= np.nan_to_num(self._sample.folds.times_held_out, nan=1.0)[:, None]
        by_ridge = np.split(held_out.sum(axis=0), len(ridges), axis=1)
        best = int(np.argmax([self._correlation(each) for each in by_ridge]))
        final = dict(zip(views, solve(self._sample.everything, ridges[[best]]), strict=True))
        chosen = slice(best * outputs, (best + 1) * outputs)
        by_split = [{view: own[:, chosen] for view, own in coef.items()} for coef in splits]
        return RidgeFit(final, by_split, held_out[..., chosen], float(ridges[best]))

    def _correlation(self, scores: np.ndarray) -> float:
        agreement = self._counts @ np.vecdot(scores, self._centred[-1])
        return agreement / np.sqrt(self._counts @ np.vecdot(scores, scores) + 1e-300)

    def _in_rows(self, views: Sequence[int]) -> Solver:
        if 2 * len(views) > len(self._features):
            kernel = self._kernel - self._products(set(range(len(self._features))) - set(views))
        else:
            kernel = self._products(views)

        def solve(fold: int, ridges: np.ndarray) -> list[np.ndarray]:
            weights, rows = self._weights[fold], np.flatnonzero(self._weights[fold])
            matrix, diagonals = kernel.take(rows, 0).take(rows, 1), ridges[:, None] / weights[rows]
            duals = np.zeros((len(kernel), len(ridges) * self._values.shape[1]))
            duals[rows] = _solved(matrix, len(views) * diagonals, self._centred[fold, rows])
            return [self._features[view].T @ duals for view in views]

        return solve

    def _in_features(self, views: Sequence[int]) -> Solver:
        spans = [np.arange(*self._edges[view : view + 2]) for view in views]
        used, cuts = np.concat(spans), np.cumsum([len(span) for span in spans[:-1]], dtype=int)

        def solve(fold: int, ridges: np.ndarray) -> list[np.ndarray]:
            gram, sums = self._moments[fold]
            matrix = gram.take(used, 0).take(used, 1)
            return np.split(_solved(matrix, len(views) * ridges, sums[used]), cuts)

        return solve

    @cached_property
    def _kernel(self) -> np.ndarray:
        return self._products(range(len(self._features)))

    def _products(self, views: Iterable[int]) -> np.ndarray:
        features = (self._features[view] for view in views)
        return sum((each @ each.T for each in features), np.zeros((len(self._counts),) * 2))

    @cached_property
    def _moments(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """Each training set's Gram matrix, and its products of features and responses."""

        def gram(weights: np.ndarray) -> np.ndarray:
            rows = np.flatnonzero(weights > 0)
            block = np.hstack([each[rows] for each in self._features])
            block *= np.sqrt(weights[rows, None])
            return block.T @ block

        whole = gram(self._counts)
        return [
            (
                whole - gram(self._counts - weights) + gram(weights - self._counts),
                np.vstack([each.T @ (weights[:, None] * values) for each in self._features]),
            )
            for weights, values in zip(self._weights, self._centred, strict=True)
        ]


def _solved(matrix: np.ndarray, diagonals: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Return, side by side, the solution with each of the `diagonals` added to the matrix."""
    solutions = []
    for diagonal in diagonals:
        shifted = matrix.copy()
        shifted.flat[:: len(matrix) + 1] += diagonal
        solutions.append(dposv(shifted.T, right, 1, 1)[1] if len(right) else right)
    return np.hstack(solutions)

"""Kernel ridge regression of the responses on sets of views, in every fold, in closed form.

Each view has one kernel, as features on landmarks. They are centred and scaled to unit scatter
over the rows that have the view, and are zero in the others.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg.lapack import dposv

from robustkernel._search.folds import Folds

_RIDGES = (0.03, 0.3, 3.0)  # for each view in the model

# From a training set and ridges to each view's coefficients, (features, ridges by outputs).
Solver = Callable[[int, np.ndarray], list[np.ndarray]]


@dataclass(frozen=True, eq=False)
class RidgeFit:
    """Each view's (rank, outputs) coefficients, and its part in the held-out scores."""

    coef: dict[int, np.ndarray]
    by_split: list[dict[int, np.ndarray]]
    held_out: np.ndarray  # (views in the model, rows, outputs)
    ridge: float


class ViewRidge:
    """Solves among the rows or among the features, whichever are fewer."""

    def __init__(
        self, features: Sequence[np.ndarray], values: np.ndarray, weights: np.ndarray, folds: Folds
    ) -> None:
        """`values` are (rows, outputs). `weights` has each split's training rows, and then all."""
        self._features, self._values, self._folds = features, values, folds
        self._edges = np.cumsum([0, *(each.shape[1] for each in features)])
        self._weights, self._counts = weights, weights[-1]
        means = weights @ values / (weights.sum(axis=1, keepdims=True) + 1e-300)
        self._centred = values - means[:, None]

    def fit(self, views: Sequence[int], ridge: float | None = None) -> RidgeFit:
        """Fit on these views, at this `ridge` or else at the one whose held-out scores are best."""
        ridges, outputs = np.array(_RIDGES if ridge is None else [ridge]), self._values.shape[1]
        in_rows = self._edges[-1] > len(self._counts)
        solve = self._in_rows(views) if in_rows else self._in_features(views)
        held_out = np.zeros((len(views), len(self._counts), len(ridges) * outputs))
        splits = [
            dict(zip(views, solve(k, ridges), strict=True)) for k in range(len(self._weights) - 1)
        ]
        for coef, test in zip(splits, self._folds.tests, strict=True):
            for scores, view in zip(held_out, views, strict=True):
                scores[test] += self._features[view][test] @ coef[view]
        held_out /= np.nan_to_num(self._folds.times_held_out, nan=1.0)[:, None]
        by_ridge = np.split(held_out.sum(axis=0), len(ridges), axis=1)
        best = int(np.argmax([self._correlation(each) for each in by_ridge]))
        final = dict(zip(views, solve(-1, ridges[[best]]), strict=True))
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

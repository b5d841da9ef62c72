"""The kernel matrix of an exact fit, held whole or as a thin product.

Both stand for ``M = D C K C' D``, where `C` subtracts the weighted mean in kernel space and `D`
holds the roots of the weights, which are all positive.
"""

import numpy as np

from robustkernel._base.arrays import Array, cast, dtype_name, like, namespace, product, to_numpy
from robustkernel._solvers.inverse import ShiftedInverse, Step


class WholeMatrix:
    """Takes over `K`, and overwrites it."""

    def __init__(self, K: Array, weights: np.ndarray) -> None:
        dtype, self.order = dtype_name(K), len(weights)
        shares = like(weights / weights.sum(), K, dtype)
        self.mean = K @ shares  # each row's product with the mean
        self._halves = self.mean - (self.mean @ shares) / 2
        K -= self._halves
        K -= self._halves[:, None]
        self.distances = to_numpy(K.diagonal()).clip(0)  # squared, from the mean
        self._roots = None if weights.min() == weights.max() == 1 else like(weights**0.5, K, dtype)
        if self._roots is not None:
            K *= self._roots
            K *= self._roots[:, None]
        self._matrix, self._inverse = K, ShiftedInverse(K)

    def solver(self, shifts: np.ndarray) -> Step:
        """Return the map that applies ``inv(M + shift I)`` to rows, each with its own shift."""
        return self._inverse.solver(shifts)

    def quadratic(self, rows: Array) -> Array:
        """Return ``row M row'`` for each row."""
        return (product(rows, self._matrix) * rows).sum(axis=1)

    def raw_product(self, duals: Array) -> Array:
        """Return ``duals @ K``."""
        roots, halves = 1.0 if self._roots is None else self._roots, self._halves
        offsets = duals @ halves[:, None] + duals.sum(axis=1, keepdims=True) * halves
        return product(duals / roots, self._matrix) / roots + offsets

    def raw_block(self, positions: Array) -> Array:
        """Return `K` among some rows, which is cheaper than evaluating it again."""
        block = namespace(self._matrix).take(self._matrix[positions], positions, axis=1)
        if self._roots is not None:
            block /= self._roots[positions]
            block /= self._roots[positions, None]
        block += self._halves[positions]
        block += self._halves[positions, None]
        return block


class ThinMatrix:
    """The same operations for ``K = features' features``, with float64 (rank, rows) features."""

    def __init__(self, features: np.ndarray, weights: np.ndarray, dtype: str) -> None:
        self._features, self._dtype, self.order = features, dtype, len(features)
        centre = features @ (weights / weights.sum())
        self.mean = cast(centre @ features, dtype)
        self._scaled = features - centre[:, None]
        self.distances = np.einsum("ij,ij->j", self._scaled, self._scaled)
        self._scaled *= weights**0.5
        self._inverse = ShiftedInverse(self._scaled @ self._scaled.T)

    def solver(self, shifts: np.ndarray) -> Step:
        solve, gains = self._inverse.solver(shifts), 1 / shifts[:, None]

        def woodbury(rows: np.ndarray) -> np.ndarray:
            # The difference cancels as many digits as M has over the shift, so it needs float64.
            rows = cast(rows, "float64")
            explained = product(solve(product(rows, self._scaled.T)), self._scaled)
            return cast((rows - explained) * gains, self._dtype)

        return woodbury

    def quadratic(self, rows: np.ndarray) -> np.ndarray:
        return (product(cast(rows, "float64"), self._scaled.T) ** 2).sum(axis=1)

    def raw_product(self, duals: np.ndarray) -> np.ndarray:
        weights = product(cast(duals, "float64"), self._features.T)
        return cast(product(weights, self._features), self._dtype)

    def raw_block(self, positions: np.ndarray) -> np.ndarray:
        kept = cast(self._features[:, positions], self._dtype)
        return kept.T @ kept

"""The kernel matrix of an exact fit, centred and weighted.

It is ``M = D C K C' D``, where `C` subtracts the weighted mean in kernel space and `D`
holds the roots of the weights, which are all positive.
"""

import numpy as np

from robustkernel._base.arrays import Array, dtype_name, like, namespace, product, to_numpy
from robustkernel._solvers.inverse import ShiftedInverse, Step


class CentredMatrix:
    """Takes over `K`, and overwrites it."""

    def __init__(self, K: Array, weights: np.ndarray) -> None:
        dtype = dtype_name(K)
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

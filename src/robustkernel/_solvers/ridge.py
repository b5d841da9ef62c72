"""ADMM's f-step: ridge regression with an intercept, for many targets and penalties at once.

For each problem it minimises ``|w|**2 + rho sum_i weight_i (f_i - v_i)**2``. It sees a target `v`
only through the row blocks' sums, and knows nothing of labels or losses.
"""

from typing import Protocol

import numpy as np

from robustkernel._base.arrays import Array, cast, dtype_name, like, namespace, product, to_numpy
from robustkernel._solvers.inverse import ShiftedInverse, Step


class Ridge(Protocol):
    """Sums and coefficients have one row per problem."""

    total_weight: float
    dtype: str  # the precision of the row blocks

    def zeros(self, count: int) -> Array:
        """Return the coefficients of `count` functions that are zero everywhere."""

    def step(self, rho: np.ndarray) -> Step:
        """Return the map from the sums of the weighted targets to coefficients."""

    def norms(self, coef: Array, dual_sums: Array) -> tuple[Array, Array]:
        """Return ``|w|**2``, and the squared distance from `w` to the one that the duals imply."""


class FeatureRidge:
    """The f-step on explicit features, from their weighted Gram matrix; the first is constant."""

    def __init__(self, gram: Array, dtype: str) -> None:
        self.total_weight, self.dtype = float(gram[0, 0]), dtype
        self._mean = gram[0, 1:] / self.total_weight
        self._inverse = ShiftedInverse(gram[1:, 1:] - gram[1:, :1] * self._mean)

    def zeros(self, count: int) -> Array:
        return like(np.zeros((count, 1 + self._mean.shape[0])), self._mean)

    def step(self, rho: np.ndarray) -> Step:
        solve, xp = self._inverse.solver(1 / rho), namespace(self._mean)

        def step(sums: Array) -> Array:
            w = solve(self._centred(sums))
            return xp.concat([sums[:, :1] / self.total_weight - w @ self._mean[:, None], w], axis=1)

        return step

    def norms(self, coef: Array, dual_sums: Array) -> tuple[Array, Array]:
        w = coef[:, 1:]
        return (w**2).sum(axis=1), ((w - self._centred(dual_sums)) ** 2).sum(axis=1)

    def _centred(self, sums: Array) -> Array:
        return sums[:, 1:] - sums[:, :1] * self._mean


class WeightedRidge:
    """The f-step with the penalty ``sum_j (w_j / roots_j)**2``; a root of zero drops its feature.

    Multiplying a kernel by `d` is the same as dividing the penalty on its features by `d`, so the
    row blocks never hear of the weights.
    """

    def __init__(self, gram: Array, roots: np.ndarray, dtype: str) -> None:
        used = np.flatnonzero(roots)
        self._size, self._used, self._roots = len(roots), like(used, gram), like(roots[used], gram)
        scaled = gram[self._used[:, None], self._used]
        scaled *= self._roots
        scaled *= self._roots[:, None]
        self._plain = FeatureRidge(scaled, dtype)
        self.total_weight, self.dtype = self._plain.total_weight, dtype

    def zeros(self, count: int) -> Array:
        xp, roots = namespace(self._roots), self._roots
        return xp.zeros((count, self._size), dtype=roots.dtype, device=roots.device)

    def step(self, rho: np.ndarray) -> Step:
        plain = self._plain.step(rho)

        def step(sums: Array) -> Array:
            coef = self.zeros(sums.shape[0])
            coef[:, self._used] = plain(sums[:, self._used] * self._roots) * self._roots
            return coef

        return step

    def norms(self, coef: Array, dual_sums: Array) -> tuple[Array, Array]:
        used, roots = self._used, self._roots
        return self._plain.norms(coef[:, used] / roots, dual_sums[:, used] * roots)


class CentredMatrix:
    """The kernel matrix of an exact fit, ``M = D C K C' D``. It takes over `K`, and overwrites it.

    `C` subtracts the weighted mean in kernel space, and `D` holds the roots of positive weights.
    """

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


class KernelRidge:
    """The exact f-step, on the centred kernel matrix of rows with these weights.

    The sums are the weighted targets themselves. The coefficients are the decision values, then
    the duals, then the weighted mean of the decision values.
    """

    def __init__(self, matrix: CentredMatrix, weights: np.ndarray) -> None:
        self._matrix, self._mean, self._n = matrix, matrix.mean, len(weights)
        self.dtype, self.total_weight = dtype_name(matrix.mean), float(weights.sum())
        # As rows, so that a single problem need not broadcast.
        self._weights = like(weights[None], self._mean, self.dtype)
        self._roots, self._unweighted = self._weights**0.5, bool((weights == 1).all())
        self._to_mean = like(np.full((self._n, 1), 1 / self.total_weight), self._mean, self.dtype)

    def zeros(self, count: int) -> Array:
        return like(np.zeros((count, 2 * self._n + 1)), self._mean, self.dtype)

    def step(self, rho: np.ndarray) -> Step:
        solve, xp, roots = self._matrix.solver(1 / rho), namespace(self._mean), self._roots
        to_residuals = like(1 / rho[:, None], self._mean, self.dtype) / roots

        def step(sums: Array) -> Array:
            mean = sums @ self._to_mean
            if self._unweighted:
                targets, scaled = sums, solve(sums - mean)
                duals = scaled
            else:
                targets = sums / self._weights
                scaled = solve((targets - mean) * roots)
                duals = scaled * roots
            return xp.concat([targets - scaled * to_residuals, duals, mean], axis=1)

        return step

    def norms(self, coef: Array, dual_sums: Array) -> tuple[Array, Array]:
        values, duals = coef[:, : self._n] - coef[:, -1:], coef[:, self._n : -1]
        apart = (duals - dual_sums) / self._roots
        norms = cast(duals * values, "float64").sum(axis=1)
        return norms, self._matrix.quadratic(apart)

    def duals(self, coef: Array) -> tuple[Array, Array]:
        """Return the duals, (problems, rows), and the intercepts that go with the raw kernel."""
        duals = cast(coef[:, self._n : -1], "float64")
        weights = cast(self._weights, "float64")
        duals = duals - duals.sum(axis=1, keepdims=True) * weights / weights.sum()
        return duals, coef[:, -1] - duals @ cast(self._mean, "float64")

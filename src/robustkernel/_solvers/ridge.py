"""ADMM's f-step: ridge regression with an intercept, for many targets and penalties at once.

For each problem it minimises ``|w|**2 + rho sum_i weight_i (f_i - v_i)**2``. It sees a target `v`
only through the row blocks' sums, and knows nothing of labels or losses.
"""

from collections.abc import Callable
from typing import Protocol

import numpy as np
from scipy import linalg

from robustkernel._base.arrays import (
    Array,
    cast,
    clip_,
    dtype_name,
    is_tensor,
    like,
    namespace,
    to_numpy,
)

Step = Callable[[Array], Array]

# An eigendecomposition serves every rho, and costs about as much as this many Cholesky factors.
CHOLESKYS_PER_EIGH = 8
_CHOLESKYS_KEPT = 3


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


class KernelRidge:
    """The exact f-step, on a kernel matrix that it overwrites. All weights are positive.

    The sums are the weighted targets themselves. The coefficients are the decision values, then
    the duals, then the weighted mean of the decision values.
    """

    def __init__(self, K: Array, weights: np.ndarray) -> None:
        self._n = len(weights)
        self.dtype, self.total_weight = dtype_name(K), float(weights.sum())
        self._weights, self._roots = like(weights, K, self.dtype), like(weights**0.5, K, self.dtype)
        self._mean = K @ (self._weights / self.total_weight)
        self._halves = self._mean - (self._mean @ self._weights) / (2 * self.total_weight)
        K -= self._halves
        K -= self._halves[:, None]
        self.distances = to_numpy(K.diagonal()).clip(0)  # squared, from the mean in kernel space
        self._weighted = weights.min() != 1 or weights.max() != 1
        if self._weighted:
            K *= self._roots
            K *= self._roots[:, None]
        self._centred, self._inverse = K, ShiftedInverse(K)

    def zeros(self, count: int) -> Array:
        return like(np.zeros((count, 2 * self._n + 1)), self._mean, self.dtype)

    def step(self, rho: np.ndarray) -> Step:
        solve, xp = self._inverse.solver(1 / rho), namespace(self._centred)
        to_residuals = like(1 / rho[:, None], self._centred, self.dtype) / self._roots
        to_mean = like(np.full((self._n, 1), 1 / self.total_weight), self._centred, self.dtype)

        def step(sums: Array) -> Array:
            mean, targets = sums @ to_mean, sums / self._weights
            scaled = solve((targets - mean) * self._roots)
            return xp.concat([targets - scaled * to_residuals, scaled * self._roots, mean], axis=1)

        return step

    def norms(self, coef: Array, dual_sums: Array) -> tuple[Array, Array]:
        values, duals = coef[:, : self._n] - coef[:, -1:], coef[:, self._n : -1]
        apart = (duals - dual_sums) / self._roots
        norms = cast(duals * values, "float64").sum(axis=1)
        return norms, ((apart @ self._centred) * apart).sum(axis=1)

    def kernel_rows(self, positions: Array) -> Array:
        """Return rows of the kernel as it was given, which is cheaper than evaluating it again."""
        rows = self._centred[positions]
        if self._weighted:
            rows /= self._roots
            rows /= self._roots[positions, None]
        rows += self._halves
        rows += self._halves[positions, None]
        return rows

    def duals(self, coef: Array) -> tuple[Array, Array]:
        """Return the duals, (problems, rows), and the intercepts that go with the raw kernel."""
        duals = cast(coef[:, self._n : -1], "float64")
        weights = cast(self._weights, "float64")
        duals = duals - duals.sum(axis=1, keepdims=True) * weights / weights.sum()
        return duals, coef[:, -1] - duals @ cast(self._mean, "float64")


class ShiftedInverse:
    """Applies ``inv(M + shift I)`` to rows, each with its own shift; `M` is semidefinite."""

    def __init__(self, matrix: Array) -> None:
        self._matrix = matrix
        self._choleskys: dict[float, np.ndarray] = {}
        self._choleskys_left = 0 if is_tensor(matrix) or not len(matrix) else CHOLESKYS_PER_EIGH
        self._spectrum: tuple[Array, Array] | None = None

    def solver(self, shifts: np.ndarray) -> Step:
        if self._choleskys_left > 0 and self._factorise(set(shifts.tolist())):
            return self._cholesky_solver(shifts)
        if self._spectrum is None:
            self._choleskys_left, self._choleskys = 0, {}
            values, vectors = namespace(self._matrix).linalg.eigh(self._matrix)
            self._spectrum = clip_(values, low=0.0), vectors
        values, vectors = self._spectrum
        gains = 1 / (values + like(shifts[:, None], values, dtype_name(values)))
        return lambda rows: ((rows @ vectors) * gains) @ vectors.T

    def _factorise(self, shifts: set[float]) -> bool:
        """Hold a Cholesky factor for each shift, if they are few and all succeed."""
        if len(shifts) > _CHOLESKYS_KEPT:
            return False
        self._choleskys = {key: value for key, value in self._choleskys.items() if key in shifts}
        for shift in shifts - self._choleskys.keys():
            self._choleskys_left -= 1
            shifted = self._matrix.copy().T  # symmetric, and now in LAPACK's order
            np.einsum("ii->i", shifted)[:] += shift
            potrf = linalg.get_lapack_funcs("potrf", (shifted,))
            self._choleskys[shift], failed = potrf(shifted, lower=1, clean=0, overwrite_a=1)
            if failed:
                return False
        return True

    def _cholesky_solver(self, shifts: np.ndarray) -> Step:
        groups = [(shifts == shift, factor) for shift, factor in self._choleskys.items()]
        if len(shifts) == 1:  # several times faster than potrs, which repacks the factor
            factor, trsv = groups[0][1], linalg.get_blas_funcs("trsv", (self._matrix,))
            return lambda rows: trsv(factor, trsv(factor, rows[0], lower=1), lower=1, trans=1)[None]
        potrs = linalg.get_lapack_funcs("potrs", (self._matrix,))

        def solve(rows: np.ndarray) -> np.ndarray:
            solved = np.empty_like(rows)
            for members, factor in groups:
                solved[members] = potrs(factor, rows[members].T, lower=1)[0].T
            return solved

        return solve

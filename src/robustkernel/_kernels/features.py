"""A kernel as a few centred features of unit scatter, for small problems in closed form."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.linalg import solve_triangular
from scipy.linalg.lapack import dpstrf

from robustkernel._base.arrays import Matrix, map_rows
from robustkernel._kernels.expansion import Expansion, Term
from robustkernel._kernels.functions import FittedKernel, is_precomputed
from robustkernel._kernels.landmarks import Landmarks

_NEGLIGIBLE = 1e-3  # of a kernel's scatter; the least ridge is far larger


@dataclass(frozen=True, eq=False)
class KernelFeatures:
    """``(inv(cholesky) @ kernel(centres, x) - mean) * scale``. A constant has no kernel."""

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
    rows = np.flatnonzero(weights)
    # Precomputed values may reach only the first rows, which are then the landmarks.
    reached = rows[rows < X.shape[1]] if is_precomputed(kernel) else rows
    if len(reached) == len(rows) > rank:
        basis = Landmarks(kernel, X, weights, rank, "float64", seed).grown(rank).basis
        if not basis.rank:
            return basis.positions, basis.cholesky, np.empty((len(weights), 0))
        values = np.concat(map_rows(lambda block: kernel(block, basis.centres), X, width=rank))
        features = solve_triangular(basis.cholesky, values.T, lower=True, overwrite_b=True).T
        return basis.positions, basis.cholesky, features
    if not len(reached):
        return reached, np.empty((0, 0)), np.empty((len(weights), 0))
    values = kernel(X, kernel.centres(X, reached))
    matrix = values[reached]
    negligible = max(_NEGLIGIBLE * (matrix.diagonal().mean() - matrix.mean()), 1e-12 * matrix.max())
    factor, pivots, kept, _ = dpstrf(matrix.T, negligible, 1, 1)
    order, factor = reached[pivots - 1], np.tril(factor[:, :kept])
    features, others = (
        np.zeros((len(weights), kept)),
        np.setdiff1d(np.arange(len(weights)), reached),
    )
    features[order] = factor
    if kept and len(others):
        beyond = values[others][:, pivots[:kept] - 1].T
        features[others] = solve_triangular(factor[:kept], beyond, lower=True).T
    return order[:kept], factor[:kept], features

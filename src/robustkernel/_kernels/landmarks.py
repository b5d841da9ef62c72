"""A low-rank factor of a kernel, on landmarks chosen by randomly pivoted Cholesky.

With ``L L' = k(Z, Z)`` on landmarks `Z`, the features ``inv(L) k(Z, x)`` reproduce the kernel on
the landmarks' span. They are nested: more landmarks add features and change none.
"""

from copy import copy, deepcopy
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import linalg, sparse

from robustkernel._base.arrays import Array, Matrix, like, namespace, take_rows, to_numpy
from robustkernel._base.threads import checkpoint
from robustkernel._kernels.expansion import Expansion, Term
from robustkernel._kernels.functions import FittedKernel, is_precomputed

_PANEL = 128
_CANDIDATES_PER_LANDMARK = 2
# A draw whose panel leaves it less than this share of the mean residual is dropped.
_REDUNDANT = 0.03
_SPARES = 8  # replace the dropped draws of a full panel, for less than another panel would cost
# Pivots below this share of the kernel's diagonal would only magnify round-off.
_SMALLEST_PIVOT = {"float32": 2e-5, "float64": 1e-11}


@dataclass(frozen=True, eq=False)
class Basis:
    """Maps rows to features: a constant 1, then one roughly centred feature per landmark.

    Each panel of features is ``new @ k(Z_panel, x) + old @ (the features before it)``.
    """

    kernel: FittedKernel
    dtype: str
    positions: np.ndarray
    centres: Any
    stages: tuple[tuple[int, Any], ...]  # each growth's first feature, and the centres it added
    cholesky: np.ndarray
    mean: np.ndarray  # of each landmark's kernel values; centring keeps float32 sums accurate
    panels: tuple[tuple[np.ndarray, np.ndarray], ...]

    @property
    def rank(self) -> int:
        return len(self.positions)

    def features(self, X: Matrix, known: Array | None = None) -> Array:
        """Return (1 + rank, rows) features, of which those in `known` are not computed again."""
        xp = namespace(X)
        start = 1 if known is None else known.shape[0]
        ones = like(np.ones((1, X.shape[0])), X, self.dtype)
        features = xp.empty((1 + self.rank, X.shape[0]), dtype=ones.dtype, device=ones.device)
        features[:start] = ones if known is None else known
        stages = dict(self.stages)
        for new, old in self.panels:
            first, size = old.shape[1], len(new)
            if first < start:
                continue
            if first in stages:
                values = self.kernel(X, stages[first], self.dtype).T
            panel = features[first : first + size]
            xp.matmul(like(new, X), values[:size], out=panel)
            # NumPy would multiply by the constant feature alone without BLAS, and slowly.
            panel += like(old, X) if first == 1 else like(old, X) @ features[:first]
            values = values[size:]
        return features

    def in_float64(self) -> "Basis":
        """Return the same map, to be evaluated without float32's round-off."""
        panels = tuple((new.astype(float), old.astype(float)) for new, old in self.panels)
        return replace(self, dtype="float64", panels=panels)

    def projection(self, values: np.ndarray) -> np.ndarray:
        """Return the coefficients that take these (rank, outputs) values on the landmarks."""
        right = np.column_stack([self.mean, values])
        solved = linalg.solve_triangular(self.cholesky, right, lower=True, check_finite=False).T
        return np.column_stack([solved[1:] @ solved[0], solved[1:]])

    def duals(self, coef: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Turn (outputs, 1 + rank) coefficients into (rank, outputs) duals, and intercepts."""
        if self.rank == 0:
            return np.empty((0, len(coef))), coef[:, 0]
        duals = linalg.solve_triangular(self.cholesky, coef[:, 1:].T, lower=True, trans="T")
        return duals, coef[:, 0] - self.mean @ duals

    def expansion(self, coef: np.ndarray) -> Expansion:
        duals, intercept = self.duals(coef)
        return Expansion((Term(self.kernel, self.centres, duals),) if self.rank else (), intercept)


class Landmarks:
    """A basis that can grow to `most` landmarks. It sees the rows' weights, but no label.

    Each panel is drawn from fresh candidates in proportion to how badly the basis so far
    represents them (Chen, Epperly, Tropp and Webber), so its cost is free of the number of rows.
    """

    def __init__(
        self, kernel: FittedKernel, X: Matrix, weights: np.ndarray, most: int, dtype: str, seed: int
    ) -> None:
        self._X, self._rng = X, np.random.default_rng(seed)
        size = min(int(np.count_nonzero(weights)), 2 * _CANDIDATES_PER_LANDMARK * max(most, _PANEL))
        shares = None if weights.min() == weights.max() else weights / weights.sum()
        self._pool = self._rng.choice(len(weights), size, replace=False, p=shares)
        self._drawn = 0
        self.residual = np.inf  # the mean diagonal that the basis missed, before its last panel
        self.scale = 1.0  # the mean of the whole diagonal
        self._rows: Matrix = None  # the landmarks themselves, so that each is fetched once
        self._feature_means = none = np.empty(0)
        self.basis = Basis(kernel, dtype, none.astype(int), None, (), np.empty((0, 0)), none, ())

    def grown(self, rank: int, negligible: float = 0.0) -> "Landmarks":
        """Return a copy with up to `rank` landmarks, or enough for a `negligible` `residual`."""
        other = copy(self)
        other._rng = deepcopy(self._rng)
        other._grow(rank, negligible)
        return other

    def _grow(self, rank: int, negligible: float) -> None:
        before = self.basis.rank
        while self.basis.rank < rank and self.residual > negligible:
            checkpoint()
            # Small first panels let the residuals steer the choice on data of few dimensions.
            size = min(rank - self.basis.rank, _PANEL, max(self.basis.rank, _PANEL // 2))
            self._add_panel(size, negligible)
        if self.basis.rank > before:
            added = self._centres(self._rows[before:], self.basis.positions[before:])
            self.basis = replace(self.basis, stages=(*self.basis.stages, (1 + before, added)))

    def _add_panel(self, size: int, negligible: float) -> None:
        basis, kernel = self.basis, self.basis.kernel
        count = min(len(self._pool), _CANDIDATES_PER_LANDMARK * _PANEL)
        candidates = self._pool.take(range(self._drawn, self._drawn + count), mode="wrap")
        self._drawn += count
        rows = take_rows(self._X, candidates)
        diagonal = self._diagonal(rows, candidates)
        known = self._project(rows)
        residuals = diagonal - np.einsum("ij,ij->j", known, known)
        self.scale = float(diagonal.mean()) or 1.0
        floor = _SMALLEST_PIVOT[basis.dtype] * self.scale
        useful = np.flatnonzero(residuals > floor)
        self.residual = float(residuals[useful].sum()) / count
        if self.residual <= negligible:
            return
        race = self._rng.exponential(size=len(useful)) / residuals[useful]
        picked = useful[np.argsort(race)[: size + _SPARES * (size == _PANEL)]]
        values = kernel(rows, self._centres(rows[picked], candidates[picked]))
        schur = values[picked] - known[:, picked].T @ known[:, picked]
        # The first pivots tie, and round-off in the kernel's values must not choose among them.
        np.fill_diagonal(schur, residuals[picked])
        factor, pivots, kept, _ = linalg.lapack.dpstrf(
            schur, tol=max(floor, _REDUNDANT * self.residual), lower=True
        )
        kept = min(kept, size)
        order = pivots[:kept] - 1
        if kept == 0:
            self.residual = 0.0
            return
        picked, corner = picked[order], np.tril(factor[:kept, :kept])
        left = known[:, picked].T
        self._rows = rows[picked] if self._rows is None else _stacked(self._rows, rows[picked])
        self._append(
            candidates[picked], left, corner, values.mean(axis=0)[order] - left @ known.mean(axis=1)
        )

    def _project(self, rows: Matrix) -> np.ndarray:
        basis = self.basis
        if basis.rank == 0:
            return np.empty((0, rows.shape[0]))
        values = basis.kernel(rows, basis.centres)
        return linalg.solve_triangular(basis.cholesky, values.T, lower=True, check_finite=False)

    def _append(
        self, positions: np.ndarray, left: np.ndarray, corner: np.ndarray, unexplained: np.ndarray
    ) -> None:
        """Add a panel; `unexplained` is the mean of its kernel values less their projections."""
        basis = self.basis
        positions = np.concat([basis.positions, positions])
        new = linalg.lapack.dtrtri(corner, lower=True)[0]
        mean = left @ self._feature_means + unexplained
        self._feature_means = np.concat([self._feature_means, new @ unexplained])
        old = -new @ np.column_stack([mean, left])
        self.basis = replace(
            basis,
            positions=positions,
            centres=self._centres(self._rows, positions),
            cholesky=np.block([[basis.cholesky, np.zeros(left.shape[::-1])], [left, corner]]),
            mean=np.concat([basis.mean, mean]),
            panels=(*basis.panels, (_flushed(new, basis.dtype), _flushed(old, basis.dtype))),
        )

    def _centres(self, rows: Matrix, positions: np.ndarray) -> Any:
        kernel = self.basis.kernel
        if is_precomputed(kernel):
            return kernel.centres(self._X, positions)
        return kernel.centres(rows, np.arange(len(positions)))

    def _diagonal(self, rows: Matrix, positions: np.ndarray) -> np.ndarray:
        kernel = self.basis.kernel
        if is_precomputed(kernel):
            return to_numpy(kernel.diagonal(self._X))[positions]
        return kernel.diagonal(rows)


def _flushed(matrix: np.ndarray, dtype: str) -> np.ndarray:
    """Drop entries that count for nothing, and would make slow, denormal products."""
    return np.where(abs(matrix) > 1e-16 * abs(matrix).max(), matrix, 0).astype(dtype)


def _stacked(top: Matrix, bottom: Matrix) -> Matrix:
    if sparse.issparse(top):
        return sparse.vstack([top, bottom], format="csr")
    return np.concat([top, bottom])

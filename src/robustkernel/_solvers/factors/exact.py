"""The exact factor: the whole kernel matrix as one row block, and a model on few of its rows."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from robustkernel._base.arrays import (
    Array,
    Matrix,
    cast,
    dtype_name,
    is_dask,
    is_tensor,
    like,
    namespace,
    on_accelerator,
    row_spans,
    to_numpy,
)
from robustkernel._base.memory import require_memory
from robustkernel._base.threads import parallel_map
from robustkernel._kernels.functions import FittedKernel, some_centres
from robustkernel._solvers.factors.base import Duals
from robustkernel._solvers.inverse import ShiftedInverse
from robustkernel._solvers.plan import FitPlan
from robustkernel._solvers.ridge import CentredMatrix, KernelRidge
from robustkernel._solvers.rows.blocks import LocalBlocks
from robustkernel._solvers.rows.features import KernelBlock

_BLOCK_ENTRIES = 2**17

_JITTER = {"float32": 1e-4, "float64": 1e-9}


@dataclass(frozen=True, eq=False)
class ExactFactor:
    """Only the `rows` that have weight take part in the fit, but the others are scored too."""

    kernel: FittedKernel
    X: Matrix
    rows: np.ndarray
    weights: np.ndarray  # of those rows
    matrix: CentredMatrix
    ridge: KernelRidge
    blocks: LocalBlocks

    @classmethod
    def of(cls, kernel: FittedKernel, X: Matrix, weights: np.ndarray, plan: FitPlan) -> Self:
        what, footprint = f"An exact fit on {X.shape[0]:,} rows", plan.footprint
        require_memory(footprint.exact(), footprint.limit, what, X)
        X, rows = to_numpy(X) if is_dask(X) else X, np.flatnonzero(weights)
        weights = weights[rows]
        matrix = CentredMatrix(_kernel_matrix(kernel, X, rows, rows, plan.dtype), weights)
        blocks = LocalBlocks([KernelBlock(weights, matrix.distances)], [slice(0, len(rows))])
        return cls(kernel, X, rows, weights, matrix, KernelRidge(matrix, weights), blocks)

    @property
    def rank(self) -> int:
        return len(self.rows)

    def values(self, coef: Array) -> np.ndarray:
        n_rows, dtype = self.X.shape[0], self.ridge.dtype
        values = np.empty((coef.shape[0], n_rows), dtype)
        values[:, self.rows] = to_numpy(coef[:, : self.rank])
        if self.rank < n_rows:
            idle = np.setdiff1d(range(n_rows), self.rows)
            duals, intercept = self.ridge.duals(coef)
            K = _kernel_matrix(self.kernel, self.X, idle, self.rows, dtype)
            values[:, idle] = to_numpy(cast(duals, dtype) @ K.T + intercept[:, None])
        return values

    def duals(self, coef: Array) -> Duals:
        duals, intercept = map(to_numpy, self.ridge.duals(coef))
        return Duals(self.rows, duals.T, intercept)

    def sparse_duals(self, coef: Array, needed: np.ndarray, share: float, most: float) -> Duals:
        """Return the functions on few rows, among them those `needed`.

        No other row moves into the margin by more than `most`, nor so far that its weight times
        that distance is a `share` of the objective.
        """
        duals, intercept = self.ridge.duals(coef)
        values = to_numpy(coef[:, : self.rank])
        # Near a hard margin one row's cost outweighs the objective, which the duals' sum is like.
        objective = to_numpy(abs(duals).sum(axis=1, keepdims=True))
        allowance = (share * objective / self.weights).clip(max=most)
        kept, duals = on_support(self.matrix, self.weights, duals, values, needed, allowance)
        return Duals(self.rows[kept], to_numpy(duals).T.copy(), to_numpy(intercept))


def _kernel_matrix(
    kernel: FittedKernel, X: Matrix, rows: np.ndarray, columns: np.ndarray, dtype: str
) -> Array:
    xp, centres, symmetric = namespace(X), kernel.centres(X, columns), rows is columns
    device = X.device if is_tensor(X) else None
    matrix = xp.empty((len(rows), len(columns)), dtype=getattr(xp, dtype), device=device)

    def fill(span: slice) -> None:
        # Half of a symmetric matrix is copied.
        right = slice(span.start if symmetric else 0, None)
        matrix[span, right] = kernel(X[like(rows[span], X)], some_centres(centres, right), dtype)
        if symmetric:
            matrix[span.stop :, span] = matrix[span, span.stop :].T

    most = 4096 if on_accelerator(X) else max(256, _BLOCK_ENTRIES // len(columns))
    parallel_map(fill, row_spans(len(rows), most), serial=is_tensor(X))
    return matrix


def on_support(
    matrix: CentredMatrix,
    weights: np.ndarray,
    duals: Array,
    values: np.ndarray,
    needed: np.ndarray,
    allowance: np.ndarray,
    tries: int = 4,
) -> tuple[np.ndarray, Array]:
    """Return the rows that the model keeps, at least those `needed`, and their duals.

    ADMM's other duals only tend to zero, and dropping them would shift every decision value.
    Projecting `w` on the span of the support keeps the `values` there, (problems, rows), but not
    elsewhere: a row that it would move further than its `allowance` into the margin joins in.
    """
    dtype, sides = dtype_name(matrix.mean), np.sign(values)
    room = (abs(values) - 1).clip(0) + allowance
    for _ in range(tries):
        if needed.all() or not needed.any():
            break
        support = np.flatnonzero(needed)
        columns = like(support, duals)
        change = -cast(duals, dtype)
        change[:, columns] = 0
        lost = -matrix.raw_product(change)[:, columns]
        change[:, columns] = _interpolated(matrix.raw_block(columns), weights[support], lost)
        harmed = (sides * to_numpy(matrix.raw_product(change)) < -room).any(axis=0) & ~needed
        if not harmed.any():
            return support, duals[:, columns] + change[:, columns]
        needed = needed | harmed
    return np.arange(len(needed)), duals


def _interpolated(block: Array, weights: np.ndarray, values: Array) -> Array:
    """Return the duals that give these values under the kernel `block`, which is overwritten."""
    dtype = dtype_name(block)
    roots = like(weights**0.5, block, dtype)
    block *= roots
    block *= roots[:, None]
    jitter = _JITTER[dtype] * float(block.trace()) / weights.sum() or 1.0
    return ShiftedInverse(block).solver(np.full(values.shape[0], jitter))(values * roots) * roots

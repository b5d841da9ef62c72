"""The exact factor: the whole kernel matrix, as one row block."""

import numpy as np

from robustkernel._base.arrays import (
    Array,
    Matrix,
    cast,
    is_tensor,
    like,
    namespace,
    on_accelerator,
    row_spans,
    to_numpy,
)
from robustkernel._base.memory import require_memory
from robustkernel._base.threads import parallel_map
from robustkernel._kernels.expansion import Expansion
from robustkernel._kernels.functions import FittedKernel, some_centres
from robustkernel._solvers.admm import RESIDUAL_PER_TOL
from robustkernel._solvers.centred import CentredMatrix
from robustkernel._solvers.factors.base import STATE_ARRAYS, Factor
from robustkernel._solvers.factors.support import on_support
from robustkernel._solvers.problems import Labels, Options
from robustkernel._solvers.ridge import KernelRidge
from robustkernel._solvers.rows.blocks import KernelBlock
from robustkernel._solvers.rows.local import KernelRows

_MATRICES = 5  # the kernel, and its factors or the workspace of an eigendecomposition
_BLOCK_ENTRIES = 2**17
_BATCH_ENTRIES = 2**18


def exact_bytes(n_rows: int, dtype: str) -> int:
    return n_rows * (_MATRICES * n_rows + 2 * STATE_ARRAYS) * np.dtype(dtype).itemsize


class ExactFactor(Factor):
    """Rows of weight zero take no part in the fit, but are still scored."""

    def __init__(
        self,
        kernel: FittedKernel,
        X: Matrix,
        labels: Labels,
        sets: np.ndarray,
        dtype: str,
        options: Options,
        largest_C: float,
    ) -> None:
        n_rows = X.shape[0]
        needed = exact_bytes(n_rows, dtype)
        require_memory(needed, options.max_memory, f"An exact fit on {n_rows:,} rows", X)
        self._spare = (options.max_memory or np.inf) - needed
        self._kernel, self._X, self._kept = kernel, X, np.flatnonzero(labels.weights)
        self._centres, self._dtype = kernel.centres(X, self._kept), dtype
        self._idle = np.flatnonzero(labels.weights == 0)
        labels = labels.take(self._kept)
        self._weights, self._tol = labels.weights, options.tol
        self._costs = largest_C * labels.weights
        self._matrix = CentredMatrix(self._kernel_rows(self._kept, symmetric=True), labels.weights)
        self._ridge: KernelRidge = KernelRidge(self._matrix, labels.weights)
        self._block = KernelBlock(
            labels.codes, labels.weights, sets[:, self._kept], self._matrix.distances
        )
        self._rows = KernelRows(self._block)

    @property
    def rank(self) -> int:
        return len(self._kept)

    def train_on(self, sets: np.ndarray) -> None:
        self._block.sets = sets[:, self._kept]

    def values(self, coef: Array) -> np.ndarray:
        values = np.empty((coef.shape[0], self._X.shape[0]), self._dtype)
        values[:, self._kept] = to_numpy(coef[:, : self.rank])
        if len(self._idle):
            duals, intercept = self._ridge.duals(coef)
            idle = cast(duals, self._dtype) @ self._kernel_rows(self._idle).T + intercept[:, None]
            values[:, self._idle] = to_numpy(idle)
        return values

    def model(self, coef: Array, dual_sums: Array) -> tuple[Expansion, np.ndarray]:
        duals, intercept = self._ridge.duals(coef)
        needed = to_numpy((dual_sums != 0).any(axis=0))
        values = to_numpy(coef[:, : self.rank])
        # Near a hard margin one row's cost outweighs the objective, which the duals' sum is like.
        objective = to_numpy(abs(duals).sum(axis=1, keepdims=True))
        allowance = self._tol * (objective / self._costs).clip(max=RESIDUAL_PER_TOL)
        rows, duals = on_support(self._matrix, self._weights, duals, values, needed, allowance)
        support, duals = self._kept[rows], to_numpy(duals).T.copy()
        model = Expansion.on_rows(self._kernel, self._X, support, duals, to_numpy(intercept))
        return model, support

    def _kernel_rows(self, positions: np.ndarray, symmetric: bool = False) -> Array:
        """Return the kernel between these rows and those in the fit."""
        X, xp = self._X, namespace(self._X)
        device = X.device if is_tensor(X) else None
        matrix = xp.empty(
            (len(positions), self.rank), dtype=getattr(xp, self._dtype), device=device
        )

        def fill(span: slice) -> None:
            # The rows in the fit make a symmetric matrix, so half of it is copied.
            columns = slice(span.start if symmetric else 0, None)
            rows, centres = X[like(positions[span], X)], some_centres(self._centres, columns)
            matrix[span, columns] = self._kernel(rows, centres, self._dtype)
            if symmetric:
                matrix[span.stop :, span] = matrix[span, span.stop :].T

        most = 4096 if on_accelerator(X) else max(256, _BLOCK_ENTRIES // self.rank)
        parallel_map(fill, row_spans(len(positions), most), serial=is_tensor(X))
        return matrix

    def _batch_size(self) -> int:
        per_problem = 2 * STATE_ARRAYS * self.rank * np.dtype(self._dtype).itemsize
        return 1 + int(min(max(_BATCH_ENTRIES // self.rank, 256), self._spare / per_problem))

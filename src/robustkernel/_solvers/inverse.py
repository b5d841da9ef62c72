"""Solves with one semidefinite matrix under many shifts of its diagonal."""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy import linalg

from robustkernel._base.arrays import Array, clip_, dtype_name, is_tensor, like, namespace
from robustkernel._base.threads import beside_others

Step = Callable[[Array], Array]

# An eigendecomposition serves every shift, and costs about as much as this many Cholesky factors.
_CHOLESKYS_PER_EIGH = 8
_CHOLESKYS_KEPT = 3
# BLAS repacks a factor to solve for several rows. That costs as much as this many single solves,
# unless the factor is so small that their calls cost more.
_ROWS_PER_REPACKING, _SMALL_ORDER = 5, 400


class ShiftedInverse:
    """Applies ``inv(M + shift I)`` to rows, each with its own shift; `M` is semidefinite."""

    def __init__(self, matrix: Array) -> None:
        self._matrix = matrix
        self._choleskys: dict[float, np.ndarray] = {}
        self._choleskys_left = 0 if is_tensor(matrix) or not len(matrix) else _CHOLESKYS_PER_EIGH
        self._spectrum: tuple[Array, Array] | None = None

    def solver(self, shifts: np.ndarray) -> Step:
        if self._choleskys_left > 0 and self._factorise(set(shifts.tolist())):
            return self._cholesky_solver(shifts)
        if self._spectrum is None:
            self._choleskys_left, self._choleskys = 0, {}
            values, vectors = _eigh(self._matrix)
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
        if len(self._choleskys) == 1:
            (only,) = self._choleskys.values()
            return substitution(only, len(shifts))
        groups = [(np.flatnonzero(shifts == key), each) for key, each in self._choleskys.items()]
        steps = [(members, substitution(factor, len(members))) for members, factor in groups]

        def solve(rows: np.ndarray) -> np.ndarray:
            solved = np.empty_like(rows)
            for members, step in steps:
                solved[members] = step(rows[members])
            return solved

        return solve


def substitution(factor: np.ndarray, n_rows: int) -> Step:
    """Return the map that applies ``inv(factor factor')`` to so many rows."""
    trsv, trsm = linalg.get_blas_funcs(("trsv", "trsm"), (factor,))

    def single(row: np.ndarray) -> np.ndarray:
        return trsv(factor, trsv(factor, row, lower=1), lower=1, trans=1)

    if n_rows == 1:
        return lambda rows: single(rows[0])[None]
    if n_rows <= _ROWS_PER_REPACKING and len(factor) > _SMALL_ORDER:
        return lambda rows: np.stack([single(row) for row in rows])
    # From the right, this is up to twice as fast as LAPACK's potrs.
    half = partial(trsm, 1.0, factor, side=1, lower=1)
    return lambda rows: half(half(rows, trans_a=1), overwrite_b=1)


def _eigh(matrix: Array) -> tuple[Array, Array]:
    """NumPy would turn float32 into float64, at twice the time and memory; SciPy holds the GIL."""
    if is_tensor(matrix) or dtype_name(matrix) == "float64" or beside_others():
        return namespace(matrix).linalg.eigh(matrix)
    return linalg.eigh(matrix, driver="evd", check_finite=False)

"""Solves with one semidefinite matrix under many shifts of its diagonal."""

from collections.abc import Callable

import numpy as np
from scipy import linalg

from robustkernel._base.arrays import Array, clip_, dtype_name, is_tensor, like, namespace

Step = Callable[[Array], Array]

# An eigendecomposition serves every shift, and costs about as much as this many Cholesky factors.
CHOLESKYS_PER_EIGH = 8
_CHOLESKYS_KEPT = 3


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

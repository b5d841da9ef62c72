"""The loops that BLAS cannot run, compiled by Numba. Import this on first use: Numba loads slowly.

Each new type of argument compiles a loop again, so callers pass writable, C-ordered arrays of the
stated types. There is no `fastmath`: every processor adds the same terms in the same order.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numba
import numpy as np

STEP = 4  # columns that are summed in registers
_ROWS, _CENTRES = 8, 512  # a block of distances that stays in the first-level cache


class _Compiled:
    """A loop whose cache on disk only saves time: if that fails, it is compiled without one."""

    def __init__(self, loop: Callable[..., None]) -> None:
        self._jit = partial(numba.njit, loop, nogil=True, error_model="numpy")
        self.loop: Any = None

    def __call__(self, *args: Any) -> None:
        try:
            self.loop = self.loop or self._jit(cache=True)
            self.loop(*args)
        except Exception:  # a damaged file can raise anything, and does so before the loop starts
            self.loop = self._jit()
            self.loop(*args)


@_Compiled
def add_manhattan(X: np.ndarray, Z: np.ndarray, factor: np.floating, out: np.ndarray) -> None:
    """Add ``factor * sum_k |X[i, k] - Z[k, j]|`` to ``out[i, j]``, all of one float type.

    `X` has a multiple of `STEP` columns. The inner loop runs along `j`, so it fills the vector
    registers without reordering a sum.
    """
    n, m = out.shape
    for left in range(0, m, _CENTRES):
        # A signed index might count from the end, and checking that would prevent vectorising.
        start, stop = np.uintp(left), np.uintp(min(left + _CENTRES, m))
        for top in range(0, n, _ROWS):
            for k in range(0, X.shape[1], STEP):
                for i in range(top, min(top + _ROWS, n)):
                    a, b, c, d = X[i, k], X[i, k + 1], X[i, k + 2], X[i, k + 3]
                    for j in range(start, stop):
                        first = abs(a - Z[k, j]) + abs(b - Z[k + 1, j])
                        second = abs(c - Z[k + 2, j]) + abs(d - Z[k + 3, j])
                        out[i, j] += factor * (first + second)


@_Compiled
def add_overlaps(
    rows: tuple[np.ndarray, ...], columns: tuple[np.ndarray, ...], chi2: bool, out: np.ndarray
) -> None:
    """Add to ``out[i, j]`` what the columns that two rows share take off ``|x|_1 + |z|_1``.

    That leaves their Manhattan or chi-squared distance. `rows` are the x in CSR form and `columns`
    the z in CSC form: `uintp` pointers and indices, then float64 values, none of them zero.
    """
    row_starts, row_columns, xs = rows
    column_starts, column_rows, zs = columns
    for i in range(out.shape[0]):
        for p in range(row_starts[i], row_starts[i + 1]):
            x, k = xs[p], np.intp(row_columns[p])
            for q in range(column_starts[k], column_starts[k + 1]):
                z = zs[q]
                overlap = 4 * x * (z / (x + z)) if chi2 else abs(x) + abs(z) - abs(x - z)
                out[i, column_rows[q]] += overlap


@_Compiled
def add_weighted_gaps(X: np.ndarray, Z: np.ndarray, W: np.ndarray, out: np.ndarray) -> None:
    """Add ``sum_i W[i, j] * |X[i, k] - Z[k, j]|`` to ``out[k, j]``, all of one float type.

    `X` and `W` have a multiple of `STEP` rows.
    """
    for i in range(0, X.shape[0], STEP):
        for k in range(X.shape[1]):
            a, b, c, d = X[i, k], X[i + 1, k], X[i + 2, k], X[i + 3, k]
            for j in range(np.uintp(Z.shape[1])):
                z = Z[k, j]
                first = W[i, j] * abs(a - z) + W[i + 1, j] * abs(b - z)
                second = W[i + 2, j] * abs(c - z) + W[i + 3, j] * abs(d - z)
                out[k, j] += first + second

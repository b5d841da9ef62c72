"""Views that some rows lack. Such a row holds NaN there, and is zero in the view's kernels."""

from collections.abc import Callable

import numpy as np
from scipy import sparse

from robustkernel._base.arrays import Array, Matrix, is_dask, like, namespace, to_numpy


def has_gaps(X: Matrix) -> bool:
    """Whether a block of rows holds NaN."""
    values = X.data if sparse.issparse(X) else X
    return 0 not in values.shape and bool((least := values.min()) != least)


def whole_rows(X: Matrix) -> np.ndarray:
    """Return which rows of a block hold no NaN."""
    sums = np.asarray(to_numpy(abs(X).sum(axis=1))).ravel()
    return ~np.isnan(sums)


def zero_filled(X: Matrix) -> Matrix:
    """Return `X` with zeros in place of NaN. It is a copy only if there are any."""
    if is_dask(X):
        return X.map_blocks(zero_filled, meta=X._meta)
    if not has_gaps(X):
        return X
    if not sparse.issparse(X):
        return namespace(X).where(namespace(X).isnan(X), 0, X)
    X = X.copy()
    X.data[np.isnan(X.data)] = 0
    return X


def among_whole_rows(
    kernel: Callable[[Matrix, Matrix, str | None], Array],
    rows: Matrix,
    centres: Matrix,
    dtype: str | None,
) -> Array:
    """Return the kernel's values, with zero wherever the row or the centre holds NaN.

    That is the product of two kernels, of which one is 1 between whole rows, so it is a kernel.
    """
    values = like(np.zeros((rows.shape[0], centres.shape[0]), dtype), rows)
    down, across = (np.flatnonzero(whole_rows(each)) for each in (rows, centres))
    if len(down) and len(across):
        known = kernel(rows[like(down, rows)], centres[like(across, centres)], dtype)
        values[like(down[:, None], rows), like(across, rows)] = known
    return values

"""Matrix products with a thin side, cut into strips that BLAS multiplies where they lie.

BLAS first repacks both operands and zeroes the result, which can cost a thin product as much as
its arithmetic. On AVX-512, OpenBLAS skips both if a product is small, and one call of `matmul`
runs a whole stack of those.
"""

from functools import cache

import numpy as np

from robustkernel._base.arrays import Array, row_spans
from robustkernel._base.threads import blas_libraries

_DIRECT_ARCHITECTURES = {"SkylakeX", "Cooperlake", "SapphireRapids"}
_DIRECT_TERMS = 10**6  # OpenBLAS's limit on rows x inner x columns
_STRIP_ROWS, _STRIP_COLUMNS = 24, 64
_DOTTED_ROWS, _MOST_DOTTED_COLUMNS = 8, 64  # where both operands lie along the inner dimension
_RESULT_THAT_KEEPS_GIL = 500
_FEW = 4


def product(a: Array, b: Array) -> Array:
    """Return ``a @ b``. NumPy's operator would keep the GIL whenever the result is small."""
    if not isinstance(a, np.ndarray):
        return a @ b
    rows, columns = len(a), b.shape[1]
    if min(rows, columns) <= 1:
        return np.dot(a, b)
    large = a.size * columns > _DIRECT_TERMS and rows * columns > _RESULT_THAT_KEEPS_GIL
    if large and a.strides[1] == a.itemsize and _multiplies_directly():
        if b.strides[1] == b.itemsize:
            if rows >= columns and b.size * _STRIP_ROWS <= _DIRECT_TERMS:
                return _by_rows(a, b, _STRIP_ROWS)
            if a.size * _STRIP_COLUMNS <= _DIRECT_TERMS:
                return _by_columns(a, b, _STRIP_COLUMNS)
        elif b.strides[0] == b.itemsize and columns <= _MOST_DOTTED_COLUMNS:
            spans = row_spans(len(b), _DIRECT_TERMS // (_DOTTED_ROWS * columns))
            return sum(_by_rows(a[:, span], b[span], _DOTTED_ROWS) for span in spans)
    # Repacking a large operand costs as much as four passes over it.
    if rows <= _FEW:
        return np.stack([np.dot(row, b) for row in a])
    if columns <= _FEW:
        return np.stack([np.dot(a, column) for column in b.T]).T
    return np.dot(a, b)


@cache
def _multiplies_directly() -> bool:
    found = {getattr(each, "architecture", None) for each in blas_libraries().lib_controllers}
    return bool(found) and found <= _DIRECT_ARCHITECTURES


def _by_rows(a: np.ndarray, b: np.ndarray, height: int) -> np.ndarray:
    out = np.empty((len(a), b.shape[1]), np.result_type(a, b))
    whole = len(a) - len(a) % height
    np.matmul(_strips(a[:whole], height), b, out=_strips(out[:whole], height))
    if whole < len(a):
        out[whole:] = np.dot(a[whole:], b)
    return out


def _by_columns(a: np.ndarray, b: np.ndarray, width: int) -> np.ndarray:
    out = np.empty((len(a), b.shape[1]), np.result_type(a, b))
    whole = b.shape[1] - b.shape[1] % width
    np.matmul(a, _strips(b.T[:whole], width).mT, out=_strips(out.T[:whole], width).mT)
    if whole < b.shape[1]:
        np.matmul(a, b[:, whole:], out=out[:, whole:])
    return out


def _strips(matrix: np.ndarray, height: int) -> np.ndarray:
    return matrix.reshape(-1, height, matrix.shape[1])

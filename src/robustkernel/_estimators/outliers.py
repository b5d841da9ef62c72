"""Warnings of outliers in the training rows, and of new rows far outside their range."""

from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from robustkernel._base.arrays import (
    Matrix,
    cast,
    clip_,
    dense_columns,
    is_dask,
    like,
    map_rows,
    namespace,
    to_numpy,
)
from robustkernel._base.caller import warn_caller
from robustkernel._base.outliers import WORTH_A_WARNING, OutlierWarning
from robustkernel._kernels.columns import Columns

# Each column of a new row may be outside the training range by that range's own length, and all of
# them together by this many more. One heavy tail among many columns is then no cause for alarm.
_SPARE_RANGES = 20


def warn_of_outliers(
    X: Matrix, weights: np.ndarray, columns: Columns, names: np.ndarray | None
) -> None:
    """Name the furthest cell of the column whose scale was most at risk."""
    distorted = np.count_nonzero(columns.inflation > WORTH_A_WARNING)
    if not distorted:
        return
    worst = columns.inflation.argmax(axis=0, keepdims=True)
    cells = np.concat(map_rows(partial(dense_columns, columns=worst), X))[:, 0]
    low, high = columns.inlier_range[:, worst[0]]
    excess = np.where((weights > 0) & ~np.isnan(cells), abs(cells - cells.clip(low, high)), 0)
    row, count = excess.argmax(), np.count_nonzero(excess)
    others = f" That column has {count} such cells." if count > 1 else ""
    others += f" In all, {distorted} columns have some." if distorted > 1 else ""
    warn_caller(
        f"Row {row} of X has {cells[row]:g} in {_named(worst[0], names)}, far from the rest of "
        f"that column, which runs from {low:g} to {high:g}.{others} Such cells are kept from "
        "setting the scale. Correct them if they are typos or codes for a missing value.",
        OutlierWarning,
    )


def watched(X: Matrix, limits: np.ndarray, names: np.ndarray | None) -> Matrix:
    """Return `X`, with a warning if rows lie far outside the (low and high, columns) `limits`.

    A Dask array stays lazy, and each chunk warns when it is computed.
    """
    if is_dask(X):
        return X.map_blocks(partial(watched, limits=limits, names=names), meta=X._meta)
    if message := far_rows(X, limits, names):
        warn_caller(message, OutlierWarning)
    return X


def far_rows(X: Matrix, limits: np.ndarray, names: Any) -> str | None:
    """Return a description of the rows that lie far outside the `limits`, if there are any."""
    extent = _Extent(*limits)
    if 0 in X.shape or extent.surely_holds(X):
        return None
    blocks = map_rows(extent.far_rows, X)
    if not (count := sum(count for count, _ in blocks)):
        return None
    _, column, value = max(cell for count, cell in blocks if count)
    return (
        f"{count:,} of {X.shape[0]:,} rows lie far outside the training range, so their "
        f"predictions cannot be trusted. The worst is {_named(column, names)}, with {value:g} "
        f"where training had {limits[0, column]:g} to {limits[1, column]:g}. Check that the "
        "units and transformations are those of the training rows."
    )


class _Extent:
    """Measures how far cells lie outside their column's range, in lengths of that range."""

    def __init__(self, low: np.ndarray, high: np.ndarray) -> None:
        lengths, self._low, self._high = high - low, low, high
        used = np.isfinite(lengths)
        # A constant column has no length to judge by, so it takes the longest.
        varies = lengths > 1e-9 * np.where(used, abs(high), 0)
        self._lengths = np.where(varies, lengths, lengths[used & varies].max(initial=0) or np.inf)
        self._lengths[~used] = 1.0
        self._allowed = _SPARE_RANGES + np.count_nonzero(used)

    def surely_holds(self, X: Matrix) -> bool:
        """Whether a row would pass even with the matrix's worst values, which are quick to find."""
        ends = np.array([[float(X.min())], [float(X.max())]])
        return not np.isnan(ends).any() and bool(
            self._excess(ends).max(axis=0).sum() <= self._allowed
        )

    def far_rows(self, X: Matrix) -> tuple[int, tuple[float, int, float]]:
        """Return how many rows are far, and the excess, column and value of the worst cell."""
        if sparse.issparse(X):
            of_zeros = self._excess(np.zeros(1))
            added = self._excess(X.data, X.indices) - of_zeros[X.indices]
            stored = sparse.csr_array((added, X.indices, X.indptr), X.shape)
            totals = stored.sum(axis=1) + of_zeros.sum()
        else:
            totals = to_numpy(self._excess(X).sum(axis=1))
        row = int(totals.argmax())
        cells = dense_columns(X[row : row + 1], np.arange(X.shape[1]))[0]
        excess = self._excess(cells)
        column = int(excess.argmax())
        return int((totals > self._allowed).sum()), (excess[column], column, cells[column])

    def _excess(self, cells: Matrix, columns: np.ndarray | slice = slice(None)) -> Matrix:
        cells = cast(cells, "float64")
        low, high, lengths = (
            like(each[columns], cells) for each in (self._low, self._high, self._lengths)
        )
        excess = (clip_(low - cells, low=0.0) + clip_(cells - high, low=0.0)) / lengths
        excess[namespace(cells).isnan(excess)] = 0  # an absent view
        return excess


def _named(column: int, names: np.ndarray | None) -> str:
    return f"column {column}" if names is None else f"column {str(names[column])!r}"

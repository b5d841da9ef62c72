"""The scale and the range of each training column, as they would be without its outliers."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import sparse

from robustkernel._base import outliers as rule
from robustkernel._base.arrays import (
    Matrix,
    dense_columns,
    like,
    map_rows,
    namespace,
    row_spans,
    take_rows,
    to_numpy,
)
from robustkernel._base.outliers import Cutoffs
from robustkernel._base.weights import as_counts, even_sample
from robustkernel._kernels.moments import Moments, column_moments

_SORTED_COLUMNS = 512
_UNBOUNDED = np.array([[-np.inf], [np.inf]])


@dataclass(frozen=True, eq=False)
class Columns:
    """Arrays have an entry per column. Except in `range`, an outlier counts as the median."""

    moments: Moments
    range: np.ndarray  # (low and high, columns)
    inlier_range: np.ndarray
    inflation: np.ndarray  # the factor by which outliers would raise the standard deviation

    def limits(
        self, least_inflation: float, columns: np.ndarray | slice = slice(None)
    ) -> np.ndarray | None:
        """Return where to clip those of these columns whose inflation is above that, if any is."""
        if not (distorted := self.inflation[columns] > least_inflation).any():
            return None
        low, high = self.inlier_range[:, columns]
        return rule.limits(low, high, distorted)


def measure_columns(X: Matrix, weights: np.ndarray, used: np.ndarray | None = None) -> Columns:
    """Measure the rows that have weight. Columns not among those `used` have an infinite range."""
    used = np.arange(X.shape[1]) if used is None else used
    mean, variance = column_moments(X, weights)
    ends, inflation = _UNBOUNDED.repeat(X.shape[1], axis=1), np.ones(X.shape[1])
    ends[:, used] = _range(X, weights)[:, used]
    inlier_ends, cutoffs = ends.copy(), _cutoffs(take_rows(X, even_sample(weights)), used)
    crossed = np.flatnonzero(cutoffs.outside(ends[:, used]).any(axis=0))
    if count := len(crossed):
        suspects = used[crossed]
        trimmed = partial(_trimmed, suspects, cutoffs.take(crossed))
        inliers = column_moments(X, weights, trimmed, 3 * count)
        counts = (inliers.mean[count:].reshape(2, -1) * as_counts(weights).sum()).round(6)
        factors = rule.inflation(variance[suspects], inliers.variance[:count], *counts)
        if len(distorted := np.flatnonzero(factors > rule.WORTH_CLIPPING)):
            at = suspects[distorted]
            mean[at], variance[at] = inliers.mean[distorted], inliers.variance[distorted]
            inlier_ends[:, at] = _range(X, weights, trimmed)[:, distorted]
            inflation[at] = factors[distorted]
    return Columns(Moments(mean, variance), ends, inlier_ends, inflation)


def _range(
    X: Matrix, weights: np.ndarray, of: Callable[[Matrix], Matrix] | None = None
) -> np.ndarray:
    if sparse.issparse(X) and of is None:  # each block's answer would be as wide as the matrix
        blocks = _block_range(None, X, weights)
    else:
        blocks = np.concat(map_rows(partial(_block_range, of), X, weights))
    return np.array([blocks.min(axis=0), blocks.max(axis=0)], dtype=float)


def _block_range(
    of: Callable[[Matrix], Matrix] | None, X: Matrix, weights: np.ndarray
) -> np.ndarray:
    X = X if of is None else of(X)
    if not weights.any():
        return np.empty((0, X.shape[1]))
    X = X if weights.all() else X[like(np.flatnonzero(weights), X)]
    if sparse.issparse(X):
        return np.array([each.toarray().ravel() for each in (X.min(axis=0), X.max(axis=0))])
    xp = namespace(X)
    return to_numpy(xp.stack([xp.min(X, axis=0), xp.max(X, axis=0)]))


def _cutoffs(sample: Matrix, used: np.ndarray) -> Cutoffs:
    medians, spreads = np.zeros(len(used)), np.full(len(used), np.nan)
    filled = np.arange(len(used))
    if sparse.issparse(sample):  # most columns are too empty to have a median or a spread
        sample = sample.tocsc()
        least = min(rule.FEWEST_DEVIATIONS, sample.shape[0] / 2)
        filled = np.flatnonzero(np.diff(sample.indptr)[used] >= least)
    for span in row_spans(len(filled), _SORTED_COLUMNS):
        at = filled[span]
        medians[at], spreads[at] = rule.medians_and_spreads(dense_columns(sample, used[at]))
    return rule.cutoffs(medians, spreads)


def _trimmed(columns: np.ndarray, cutoffs: Cutoffs, X: Matrix) -> np.ndarray:
    """Return the cells with medians for outliers, then which those were, then which deviate."""
    cells = dense_columns(X, columns)
    outside = cutoffs.outside(cells)
    return np.hstack([np.where(outside, cutoffs.median, cells), outside, cells != cutoffs.median])

"""Weighted column means and variances, in one pass over row blocks."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import sparse

from robustkernel._base.arrays import Matrix, cast, like, map_rows, to_numpy


class Moments(NamedTuple):
    mean: np.ndarray
    variance: np.ndarray


def column_moments(
    X: Matrix, weights: np.ndarray, of: Callable[[Matrix], Matrix] | None = None, width: int = 0
) -> Moments:
    """Return each column's mean and variance, accurately even under a large offset.

    If given, `of` maps a block of rows to the `width` columns to measure in their place.
    """
    if sparse.issparse(X) and of is None:
        parts = [_block_moments(X, weights)]
    else:
        parts = map_rows(partial(_block_moments, of=of), X, weights, width=width)
    total, (mean, scatter) = 0.0, np.zeros((2, width or X.shape[1]))
    for weight, block_mean, block_scatter in parts:
        if weight > 0:
            shift, share = block_mean - mean, weight / (total + weight)
            scatter += block_scatter + shift**2 * (total * share)
            mean += shift * share
            total += weight
    return Moments(mean, scatter / total)


def _block_moments(
    X: Matrix, weights: np.ndarray, of: Callable[[Matrix], Matrix] | None = None
) -> tuple[float, np.ndarray, np.ndarray]:
    X, total = X if of is None else of(X), float(weights.sum())
    shares = weights / (total or 1.0)
    if sparse.issparse(X):
        mean = X.T @ shares
        stored = np.repeat(weights, np.diff(X.indptr))
        scatter = np.bincount(X.indices, stored * (X.data - mean[X.indices]) ** 2, X.shape[1])
        absent = np.maximum(total - np.bincount(X.indices, stored, X.shape[1]), 0)
        absent[absent < 1e-12 * total] = 0  # round-off, which a large mean would blow up
        return total, mean, scatter + absent * mean**2
    X = cast(X, "float64")
    # Measuring from one of the rows gives a constant column a variance of exactly zero.
    first = X[int(weights.argmax())]
    centred = X - first
    shift = like(shares, X) @ centred
    centred -= shift
    centred *= centred
    return total, to_numpy(first + shift), to_numpy(like(weights, X) @ centred)


def scale_of(mean: np.ndarray, deviation: np.ndarray, filled: np.ndarray) -> np.ndarray:
    """Return what to divide each column by, given the share of its cells that are not zero.

    A word that one row in 400 has would lie 20 standard deviations out, and rare words would rule
    every distance. So the entries of a mostly zero column get a size of at most about 2, the step
    of a standardised, evenly split indicator. At half zeros, the two rules agree.
    """
    entry = np.hypot(mean, deviation) / np.sqrt(np.where(filled > 0, filled, 1))
    return np.where(filled < 0.5, np.maximum(deviation, entry / 2), deviation)

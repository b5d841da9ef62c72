"""How much of the scores a few columns of two values, such as a category's, explain."""

import numpy as np
from scipy import sparse

from robustkernel._base.arrays import Matrix, dense_columns, spread, take_rows

_SAMPLED_ROWS, _SAMPLED_COLUMNS = 1000, 1000
_MOST_FLAGS = 6  # it takes more to make a gap that is the classes' own, as words do


def share_of_flags(X: Matrix, scores: np.ndarray, weights: np.ndarray) -> float:
    """Return the adjusted R squared of `scores` (rows, outputs) on its strongest flags in `X`."""
    rows = spread(np.flatnonzero(np.isfinite(scores[:, 0]) & (weights > 0)), _SAMPLED_ROWS)
    sample = take_rows(X, rows)
    filled = np.flatnonzero(np.asarray((sample != 0).sum(axis=0)).ravel())
    if sparse.issparse(sample):
        filled = filled[np.argsort(-np.bincount(sample.indices)[filled])[:_SAMPLED_COLUMNS]]
    cells = dense_columns(sample, filled)
    low, high = cells.min(axis=0), cells.max(axis=0)
    flags = (cells == high)[:, ((cells == low) | (cells == high)).all(axis=0) & (low < high)] * 1.0
    shares = weights[rows] / weights[rows].sum()
    flags, targets = ((a - shares @ a) * np.sqrt(shares)[:, None] for a in (flags, scores[rows]))
    if not flags.size or not targets.any():
        return 0.0
    strength = np.square(targets.T @ flags).sum(axis=0) / np.square(flags).sum(axis=0)
    flags = flags[:, np.argsort(-strength)[: min(_MOST_FLAGS, 1 + len(rows) // 10)]]
    coef, _, rank, _ = np.linalg.lstsq(flags, targets)
    unexplained = np.square(targets - flags @ coef).sum() / np.square(targets).sum()
    return float(1 - unexplained * len(rows) / max(len(rows) - rank, 1))

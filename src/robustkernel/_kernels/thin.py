"""A whole kernel matrix as a thin product, where few columns or a wide kernel allow that.

Unlike `landmarks`, this checks every row, and returns nothing rather than an approximation.
"""

import numpy as np
from scipy import linalg

from robustkernel._base.arrays import Matrix, spread, take_rows
from robustkernel._base.threads import checkpoint
from robustkernel._kernels.functions import FittedKernel

_FEWEST_ROWS = 400  # below this the whole matrix costs less than finding its rank
_ROWS_PER_FEATURE, _ROWS_PER_CANDIDATE, _MOST_CANDIDATES = 3, 8, 512
# A pivot far below some other row's residual would magnify round-off in that row.
_SMALLEST_PIVOT = 1e-4
_ROUND_OFF = 1e-13


def thin_features(
    kernel: FittedKernel, X: Matrix, rows: np.ndarray, negligible: float
) -> np.ndarray | None:
    """Return (rank, rows) features whose products are within `negligible` of the kernel's values.

    This is Cholesky's method, a panel of pivots at a time. Return None as soon as the rank looks
    too high to save work, or if the kernel is not semidefinite to that precision.
    """
    if len(rows) <= _FEWEST_ROWS:
        return None
    residuals = np.array(kernel.diagonal(X)[rows])
    negligible, scale = max(negligible, _ROUND_OFF * residuals.max()), residuals.mean()
    width = min(len(rows) // _ROWS_PER_CANDIDATE, _MOST_CANDIDATES)
    features = np.empty((0, len(rows)))
    while (largest := residuals.max()) > negligible:
        checkpoint()
        likely = _likely_rank(len(features), scale, residuals.mean(), negligible)
        if likely * _ROWS_PER_FEATURE > len(rows):
            return None
        least = max(_SMALLEST_PIVOT * largest, negligible / 4)
        pending = np.flatnonzero(residuals > least)
        picked = spread(pending[np.argsort(-residuals[pending])], width)
        known = features[:, picked]
        schur = kernel(take_rows(X, rows[picked]), kernel.centres(X, rows[picked]))
        corner, order, count, _ = linalg.lapack.dpstrf(schur - known.T @ known, least, lower=1)
        if count == 0 or (not len(features) and 3 * count > 2 * width):
            return None
        order = order[:count] - 1
        values = kernel(X, kernel.centres(X, rows[picked[order]]))[rows].T
        values -= known[:, order].T @ features
        panel = np.tril(linalg.lapack.dtrtri(corner[:count, :count], lower=1)[0]) @ values
        residuals -= np.einsum("ij,ij->j", panel, panel)
        features = np.concat([features, panel])
    return features if len(features) and residuals.min() >= -negligible else None


def _likely_rank(rank: int, scale: float, residual: float, negligible: float) -> float:
    """Extrapolate from the digits that `rank` has gained. Later digits take more features."""
    if not rank or residual <= negligible:
        return rank
    return rank * (np.log(scale / negligible) / np.log(scale / residual)) ** 1.5

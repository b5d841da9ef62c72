"""Scores of a lifted rare class, brought to one level in every fold and in the final model.

The calibration later restores the class's share.
"""

import numpy as np

from robustkernel._base.arrays import Matrix, spread, take_rows
from robustkernel._base.fences import as_counts
from robustkernel._kernels.expansion import Expansion
from robustkernel._solvers.targets import Targets

_MATCHED_ROWS = 4096
_MOST_STRETCH = 1.25  # a spread much below the folds' is that of overfitted rows after all


def centred(
    values: np.ndarray, sizes: np.ndarray, targets: Targets, fold: int, outputs: slice
) -> np.ndarray:
    """Level one fold's (mixtures, outputs, rows) scores; a mixture's weights sum to its size.

    With sides of equal weight, a bounded loss barely determines the intercept, which would differ
    from fold to fold. So lifted outputs get the mean of their signs over the training rows.
    """
    counts = as_counts(targets.weights) * targets.sets[fold]
    strengths = targets.rare_sides(counts)[1][outputs]
    if strengths.any():
        shares = counts / counts.sum()
        wanted = np.outer(sizes, targets.signs()[outputs] @ shares)
        values += (strengths * (wanted - values @ shares))[..., None]
    return values


def matched(model: Expansion, X: Matrix, oof: np.ndarray, targets: Targets) -> Expansion:
    """Give the model's lifted outputs the mean and spread of `oof` (rows, outputs).

    A rare class's probability is exponential in its score, so a small difference from the folds
    would multiply it. Only rows of the common side are compared: they weigh too little to be
    overfitted.
    """
    counts = as_counts(targets.weights)
    classes, strengths = targets.rare_sides(counts)
    if not strengths.any():
        return model
    rows = spread(np.flatnonzero(np.isfinite(oof[:, 0]) & (counts > 0)), _MATCHED_ROWS)
    pair = np.array([model(take_rows(X, rows)), oof[rows]])
    common = counts[rows, None] * (targets.codes[rows, None] != classes)
    shares = common / np.maximum(common.sum(axis=0), 1e-300)
    mean, wanted_mean = means = (shares * pair).sum(axis=1)
    variance, wanted_variance = (shares * (pair - means[:, None]) ** 2).sum(axis=1) + 1e-12
    scales = np.minimum(np.sqrt(wanted_variance / variance), _MOST_STRETCH) ** strengths
    return model.rescaled(scales, mean + strengths * (wanted_mean - mean) - scales * mean)

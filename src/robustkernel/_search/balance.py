"""Fits that can rank a rare class.

Under a margin loss, the best answer to a rare class that overlaps the others is a constant. So its
problem against the rest is solved with the two sides of equal weight, and the calibration later
restores the class's share.
"""

from dataclasses import replace

import numpy as np

from robustkernel._base.arrays import Array, Matrix, spread, take_rows
from robustkernel._base.fences import as_counts
from robustkernel._kernels.expansion import Expansion
from robustkernel._selection.scores import rarity
from robustkernel._solvers.factors.base import Factor
from robustkernel._solvers.problems import Labels, Problems

_MATCHED_ROWS = 4096
_MOST_STRETCH = 1.25  # a spread much below the folds' is that of overfitted rows after all


def balanced(problems: Problems, labels: Labels, sets: np.ndarray) -> Problems:
    """Return the problems with less weight on the common side, as far as the other side is rare."""
    counts = as_counts(labels.weights)
    sizes = np.array([np.bincount(labels.codes, counts * each, labels.n_classes) for each in sets])
    sizes = sizes[problems.fold]
    rare = sizes.argmin(axis=1) if labels.n_classes == 2 else problems.target
    own = np.arange(labels.n_classes) == rare[:, None]
    strength = rarity(sizes)[own][:, None]
    if not strength.any():
        return problems
    factors = np.where(own, 1, (sizes[own] / sizes.max(axis=1))[:, None] ** strength)
    # The total weight becomes Kish's effective size, so that a C means what it does on that many
    # rows. It is the same in every training set, whose scores then share one scale.
    total, squares = ((sizes * factors**power).sum(axis=1, keepdims=True) for power in (1, 2))
    factors *= total / squares * (counts.sum() / sizes.sum(axis=1, keepdims=True)) ** strength
    return replace(problems, class_factors=problems.class_factors * factors)


def split_scores(
    factor: Factor, coef: Array, labels: Labels, train: np.ndarray, outputs: slice = slice(None)
) -> np.ndarray:
    """Return one split's scores, (settings, outputs, rows), from `coef` (settings, outputs, _).

    With sides of equal weight, a bounded loss barely determines the intercept, which would differ
    from fold to fold. So balanced outputs get the mean of their signs over the `train` rows.
    """
    values = factor.values(coef.reshape(-1, coef.shape[2])).reshape(*coef.shape[:2], -1)
    counts = as_counts(labels.weights) * np.bincount(train, minlength=len(labels.codes))
    strengths = _rare_sides(np.bincount(labels.codes, counts, labels.n_classes))[1][outputs]
    if strengths.any():
        shares = counts / counts.sum()
        values += (strengths * (labels.signs()[outputs] @ shares - values @ shares))[..., None]
    return values


def matched(model: Expansion, X: Matrix, oof: np.ndarray, labels: Labels) -> Expansion:
    """Give the model's balanced outputs the mean and spread of `oof` (rows, outputs).

    A rare class's probability is exponential in its score, so a small difference from the folds
    would multiply it. Only rows of the common side are compared: they weigh too little to be
    overfitted.
    """
    counts = as_counts(labels.weights)
    classes, strengths = _rare_sides(np.bincount(labels.codes, counts, labels.n_classes))
    if not strengths.any():
        return model
    rows = spread(np.flatnonzero(np.isfinite(oof[:, 0]) & (counts > 0)), _MATCHED_ROWS)
    pair = np.array([model(take_rows(X, rows)), oof[rows]])
    common = counts[rows, None] * (labels.codes[rows, None] != classes)
    shares = common / np.maximum(common.sum(axis=0), 1e-300)
    mean, wanted_mean = means = (shares * pair).sum(axis=1)
    variance, wanted_variance = (shares * (pair - means[:, None]) ** 2).sum(axis=1) + 1e-12
    scales = np.minimum(np.sqrt(wanted_variance / variance), _MOST_STRETCH) ** strengths
    return model.rescaled(scales, mean + strengths * (wanted_mean - mean) - scales * mean)


def _rare_sides(sizes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the class that each output may find rare, and how rare it is."""
    classes = sizes.argmin(0, keepdims=True) if len(sizes) == 2 else np.arange(len(sizes))
    return classes, rarity(sizes)[classes]

"""The weights of a fit that discounts doubtful labels, and the scale of its scores."""

import numpy as np

from robustkernel._base.weights import as_counts

_LEAST_DOUBT = 0.05  # on cleaner labels a second fit gained nothing
_HALF_DISCOUNT_ROWS = 20  # in a class this small, a doubted row may be its only one of a kind


def discounts(quality: np.ndarray, codes: np.ndarray, weights: np.ndarray) -> np.ndarray | None:
    """Return a factor on each row's weight that follows its label's quality, if many are in doubt.

    Every class keeps its total weight, so a rare one is not discounted away. The factor of a
    certain label is the largest in its class, and so at least 1.
    """
    counts = as_counts(weights)
    if 1 - np.average(quality, weights=counts) < _LEAST_DOUBT:
        return None
    sizes, totals = (np.bincount(codes, each)[codes] for each in (counts, counts * quality))
    relative = quality * sizes / np.maximum(totals, 1e-300)
    return 1 + (relative - 1) * sizes / (sizes + _HALF_DISCOUNT_ROWS)


def alignment(
    scores: np.ndarray, reference: np.ndarray, weights: np.ndarray
) -> tuple[float, np.ndarray]:
    """Return the scale and offsets that give `scores` the spread and the means of `reference`.

    Both are (rows, outputs). Only the reference has honest out-of-fold scores to calibrate on.
    Left alone, a discounted fit also drifts towards the class that the first fit favoured.
    """
    shares = weights / weights.sum()
    mean, wanted_mean = shares @ scores, shares @ reference
    variance = (shares @ (scores - mean) ** 2).sum()
    wanted_variance = (shares @ (reference - wanted_mean) ** 2).sum()
    scale = float(np.sqrt(wanted_variance / variance)) if variance > 1e-12 else 1.0
    return scale, wanted_mean - scale * mean

"""Conformal sets: the classes whose probability reaches a threshold from the held-out rows."""

import numpy as np

_MOST_LEVELS = 2000


def set_thresholds(probabilities: np.ndarray, truth: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Return zero, and then the probabilities that held-out rows gave their true class, in order.

    Both arrays are (classes, rows). Each class counts as far as it is likely to be the `truth`, so
    that a wrong label does not widen the sets.
    """
    order, n_levels = probabilities.argsort(axis=None), min(round(counts.sum()), _MOST_LEVELS)
    below = (truth * counts).ravel()[order].cumsum()
    levels = (np.arange(max(n_levels, 1)) + 0.5) * (below[-1] / max(n_levels, 1))
    return np.r_[0.0, probabilities.ravel()[order[below.searchsorted(levels)]]]


def threshold_at(thresholds: np.ndarray, confidence: float) -> float:
    """A new row's rank among the held-out ones is uniform, which bounds its chance of a miss."""
    rank = int((1 - confidence) * len(thresholds) + 1e-9)
    return float(thresholds[min(rank, len(thresholds) - 1)])

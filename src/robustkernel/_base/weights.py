"""Sample weights as counts of rows."""

import numpy as np


def as_counts(weights: np.ndarray) -> np.ndarray:
    """Scale weights that are shares up to about 1 a row, and leave larger ones as they are."""
    return weights * max(1.0, np.count_nonzero(weights) / weights.sum())


def even_sample(weights: np.ndarray, most: int = 1024) -> np.ndarray:
    """Return rows at even steps of weight, so that a whole weight acts as so many copies."""
    ends = np.cumsum(as_counts(weights))
    size = min(most, round(ends[-1]))
    return ends.searchsorted((np.arange(size) + 0.5) * (ends[-1] / size), side="right")

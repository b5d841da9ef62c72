"""Outliers: the few values in a column that lie so far out that they would set its scale.

A column's *spread* is the 90th percentile of its non-zero absolute deviations from its median.
Leaving out the zeros gives a mostly empty column the size of its entries. The *cutoffs* lie 15
spreads from the median. Cells beyond them are outliers only if they are few and hold nearly all of
the column's variance, so most heavy tails are left as they are.
"""

from typing import NamedTuple

import numpy as np

FEWEST_DEVIATIONS = 10  # with fewer, a percentile could be the outlier itself
_SPREADS = 15
_TAIL = 0.1
# Factors by which the cells beyond the cutoffs multiply the standard deviation. The tails of word
# counts, payments and hormone levels reach about 7, which is worth correcting but is no mistake.
WORTH_CLIPPING, WORTH_A_WARNING = 3.0, 10.0


class OutlierWarning(UserWarning):
    """Some values lie far from the rest of their column, or from the training rows."""


class Cutoffs(NamedTuple):
    """Each column's limits, which are infinite where nothing can be told."""

    low: np.ndarray
    median: np.ndarray
    high: np.ndarray

    def take(self, columns: np.ndarray) -> "Cutoffs":
        return Cutoffs(*(each[columns] for each in self))

    def outside(self, rows: np.ndarray) -> np.ndarray:
        return (rows < self.low) | (rows > self.high)


def medians_and_spreads(sample: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return both for each column, ignoring NaN. A spread is NaN if too few cells deviate."""
    cells = np.array(sample.T, dtype=float, order="C")
    cells.sort(axis=1)  # NaN goes last
    columns, present = np.arange(len(cells)), np.count_nonzero(cells == cells, axis=1)
    medians = cells[columns, (present - 1) // 2]
    cells -= medians[:, None]
    np.abs(cells, out=cells).sort(axis=1)
    deviating = np.count_nonzero(cells > 0, axis=1)
    spreads = cells[columns, present - 1 - np.ceil(_TAIL * (deviating - 1)).astype(int)]
    return medians, np.where(deviating >= FEWEST_DEVIATIONS, spreads, np.nan)


def cutoffs(medians: np.ndarray, spreads: np.ndarray) -> Cutoffs:
    """Return the cutoffs. A column with no spread of its own takes the widest of the others."""
    unknown = np.isnan(spreads)
    widest = np.inf if unknown.all() else spreads[~unknown].max()
    reach = _SPREADS * np.where(unknown, widest, spreads)
    return Cutoffs(medians - reach, medians, medians + reach)


def limits(low: np.ndarray, high: np.ndarray, distorted: np.ndarray) -> np.ndarray:
    """Return where to clip the `distorted` columns, whose other cells run from `low` to `high`.

    The limits lie well outside that range, as far values may be what marks a rare class.
    """
    margin = (high - low) / 2
    return np.where(distorted, [low - margin, high + margin], [[-np.inf], [np.inf]])


def far_out(distances: np.ndarray) -> np.ndarray:
    """Return which rows are beyond the cutoff, given their distances from the middle of all."""
    apart = distances[distances > 0]
    if len(apart) < FEWEST_DEVIATIONS:
        return np.zeros(len(distances), bool)
    return distances > _SPREADS * np.quantile(apart, 1 - _TAIL, method="lower")


def inflation(
    variance: np.ndarray, inlier_variance: np.ndarray, outside: np.ndarray, deviating: np.ndarray
) -> np.ndarray:
    """Return how many times a few cells `outside` the cutoffs raise each standard deviation.

    `inlier_variance` has the median in their place, and `deviating` counts the cells that are not
    at the median. All are of whole columns: the entries of a rare column that a sample has missed
    are outside its cutoffs too, but they are not few among those that deviate.
    """
    few = (outside > 0) & (outside <= _TAIL * deviating + 1)
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        return np.where(few, np.sqrt(variance / inlier_variance), 1.0)

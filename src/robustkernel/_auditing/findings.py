"""Which rows to list, how many were checked, and whether the predictions beat chance."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import ndtri

_SIGNIFICANCE = 0.04  # the test is approximate, and should pass at most 5% of shuffled labels


@dataclass(frozen=True)
class LabelCount:
    """Counts of labels. A subject's rows have one, and a row of zero weight has none."""

    labels: int
    checked: int
    found_share: float  # of all labels, that verdicts showed to be wrong

    @classmethod
    def of(cls, weights: np.ndarray, checked: np.ndarray, overturned: np.ndarray) -> Self:
        found = float(np.average(overturned, weights=weights))
        return cls(int(np.count_nonzero(weights)), int(np.count_nonzero(weights * checked)), found)

    def with_found(self, shares: np.ndarray, unchecked: float) -> list[float]:
        """Turn `shares` of the `unchecked` part of the labels into shares of all."""
        return np.minimum(self.found_share + unchecked * shares, 1).tolist()


def most_doubted(doubt: np.ndarray, least: float) -> np.ndarray:
    """Return the rows whose doubt is above the `least`, worst first."""
    return np.argsort(-doubt, kind="stable")[: np.count_nonzero(doubt > least)]


def significant_gain(n_settings: int) -> float:
    """Return the gain that shuffled labels seldom reach, by the best of so many settings.

    The root of twice the gain would be standard normal. But cross-validation compares each pair of
    rows twice, once with either held out, which doubles its variance. A grid's settings are far
    from independent, so they count as the root of their number.
    """
    return float(ndtri((1 - _SIGNIFICANCE) ** (1 / np.sqrt(n_settings))) ** 2)


def design_effect(
    predicted: np.ndarray, given: np.ndarray, records: np.ndarray, groups: np.ndarray
) -> float:
    """Return Moulton's factor, which grows as a group's rows share both sets of values."""
    totals = np.bincount(groups, records)
    size = totals @ totals / totals.sum()

    def within_groups(columns: np.ndarray) -> float:
        centred = columns - records @ columns / records.sum()
        between = sum(np.square(np.bincount(groups, records * each)).sum() for each in centred.T)
        return max(0.0, between / (records @ np.square(centred).sum(axis=1) + 1e-300) - 1)

    return 1 + within_groups(given) * within_groups(predicted) / max(size - 1, 1e-9)

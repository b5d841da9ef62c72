"""95% intervals and paired tests for rows that may come in groups."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
import scipy
from numpy.typing import ArrayLike, NDArray
from scipy import stats

from robustkernel.evaluation._measures import Measure

_LEVEL = 0.975


class Estimate(NamedTuple):
    value: float
    low: float = np.nan
    high: float = np.nan


@dataclass(frozen=True, eq=False)
class Units:
    """The independent units of a sample, which are its groups or else its rows."""

    codes: NDArray  # each row's unit
    shares: NDArray  # each unit's share of the rows
    freedom: float  # the degrees of freedom of a standard error
    folds: NDArray | None = None  # each row's, if several models made the predictions
    inflation: float = 1.0  # of an interval's variance, since those models share rows

    @classmethod
    def of(cls, groups: ArrayLike | None, rows: int) -> Self:
        codes = np.arange(rows) if groups is None else pd.factorize(np.asarray(groups))[0]
        shares = np.bincount(codes) / rows
        # Unequal groups count as fewer equal ones.
        return cls(codes, shares, max(1, 1 / np.sum(shares**2) - 1))

    def by_class(self, truth: NDArray) -> Self:
        """For a score that weighs the classes alike, and so rests on the units of the rare ones."""
        largest, squares = np.zeros(len(self.shares)), []
        for rows in truth.T[truth.any(axis=0)]:
            shares = np.bincount(self.codes, rows) / rows.sum()
            largest = np.maximum(largest, shares)
            squares.append(np.sum(shares**2))
        variances = np.array(squares)  # of the classes' means, for Welch's formula
        freedom = variances.sum() ** 2 / np.sum(variances**2 / np.maximum(1, 1 / variances - 1))
        return replace(self, shares=largest.clip(max=0.5), freedom=min(freedom, self.freedom))

    @property
    def are_rows(self) -> bool:
        return len(self.shares) == len(self.codes)

    def count(self, among: NDArray) -> int:
        return len(np.unique(self.codes[among]))

    def error(self, influence: NDArray) -> float:
        """Return the standard error by a jackknife over the units, which is exact for a mean."""
        if (count := len(self.shares)) < 2:
            return np.nan
        shifts = np.bincount(self.codes, influence) / (1 - self.shares)
        return float(np.sqrt((count - 1) * shifts.var()))

    def p_value(self, first: Measure, second: Measure) -> float:
        """Test two models' scores on the same rows for a difference, by Student's t."""
        lead, error = (
            abs(first.value - second.value),
            self.error(first.influence - second.influence),
        )
        if error < 1e-12:
            # Every unit says the same, which leaves the sign test.
            return 1.0 if lead < 1e-12 else 0.5 ** (len(self.shares) - 1)
        return float(2 * stats.t.sf(lead / error, self.freedom))

    def exact_p_value(self, first: NDArray, second: NDArray) -> float:
        """Test whether two models are right equally often, over all ways to swap them in a unit.

        For independent rows, this is McNemar's exact test.
        """
        leads = np.bincount(self.codes, 1 * first - second).astype(int)
        # The distribution of the sum of the leads that fall to one side.
        chances = np.ones(1)
        for size, count in zip(*np.unique(abs(leads[leads != 0]), return_counts=True), strict=True):
            own = np.zeros(size * count + 1)
            own[::size] = stats.binom.pmf(np.arange(count + 1), count, 0.5)
            chances = scipy.signal.convolve(chances, own)
        smaller = min(leads[leads > 0].sum(), -leads[leads < 0].sum())
        return float(np.clip(2 * chances[: smaller + 1].sum(), 0, 1))

    def share(self, measure: Measure, least: float, most: float) -> Estimate:
        """Wilson's interval, for as many independent trials as would give the same error.

        Errors near 0 and 1 are underestimated, so the trials are at `most` so many. At 0 and 1
        there is no error to go by, and they are `least`.
        """
        value, error = measure.value, self.error(measure.influence)
        if self.are_rows and least == most:
            return _wilson(value, most / self.inflation, stats.norm.ppf(_LEVEL))
        if np.isnan(error):
            return Estimate(value)
        trials = min(most, value * (1 - value) / error**2) if error > 1e-12 else least
        return _wilson(value, trials, self._quantile)

    def positive(self, measure: Measure) -> Estimate:
        """An interval on the log scale, for a mean with a long upper tail."""
        reach = self._quantile * self.error(measure.influence) / measure.value
        return Estimate(measure.value, *(measure.value * np.exp([-reach, reach])))

    def sum_of_sizes(self, parts: list[Measure]) -> Estimate:
        """An interval for the sum of the parts' absolute values.

        Noise alone makes that sum positive, so the lower end also allows for the largest bias.
        """
        value = sum(abs(part.value) for part in parts)
        errors = np.array([self.error(part.influence) for part in parts])
        signed = self.error(np.sum([np.sign(p.value) * p.influence for p in parts], axis=0))
        reach = self._quantile * np.maximum(signed, np.linalg.norm(errors))
        bias = np.sqrt(2 / np.pi) * errors.sum()
        return Estimate(value, *np.clip([value - bias - reach, value + reach], 0, 1))

    @cached_property
    def _quantile(self) -> float:
        return stats.t.ppf(_LEVEL, self.freedom) * np.sqrt(self.inflation)


def _wilson(share: float, trials: float, z: float) -> Estimate:
    centre = share + z**2 / (2 * trials)
    half = z * np.sqrt(max(0, share * (1 - share)) / trials + z**2 / (4 * trials**2))
    low, high = np.array([centre - half, centre + half]) / (1 + z**2 / trials)
    return Estimate(share, *np.clip([low, high], [0, share], [share, 1]))

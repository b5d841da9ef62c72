"""Dates: the time, and the place in the year, the week and the day."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from robustkernel._base.weights import even_sample
from robustkernel._tables.column import Column
from robustkernel._tables.dates import Calendar, days_of
from robustkernel._tables.encoding.gaps import Gaps
from robustkernel._tables.encoding.scaling import Scaling
from robustkernel._tables.messages import quoted

CYCLES = {"time of year": 365.2425, "day of week": 7.0, "time of day": 1.0}  # in days
_KNOTS = 128


@dataclass(frozen=True, eq=False)
class DateEncoder:
    """The time is the share of training rows that came earlier, so 9999-12-31 sets no scale, and
    a later date counts as the last. `knots` are (day and that share, knots).

    Each of the `periods` is a circle, on which December lies next to January. A gap lies in the
    middle of everything, and has a last column to itself if it is `flagged`.
    """

    name: str
    day_first: bool | None
    knots: NDArray
    periods: NDArray
    flagged: bool
    zone: str | None = None

    @property
    def width(self) -> int:
        return 1 + 2 * len(self.periods) + self.flagged

    def transform(self, column: Column) -> NDArray:
        days = days_of(column, self.day_first, self.zone)
        gaps = np.isnan(days)
        shares = np.where(gaps, 0.5, np.interp(days, *self.knots))
        angles = 2 * np.pi * _phases(days, self.periods)
        circles = np.nan_to_num(np.hstack([np.sin(angles), np.cos(angles)]))
        # The time has unit variance, and nothing is negative, which the chi2 kernel would refuse.
        return np.column_stack([shares * 12**0.5, 1 + circles, *[gaps] * self.flagged])


@dataclass(frozen=True, eq=False)
class DateSummary:
    """`days` are quantiles of the rows, each standing for its share of their `weights`."""

    name: str
    calendar: Calendar
    days: NDArray
    weights: NDArray
    gaps: Gaps

    @classmethod
    def of(cls, column: Column, weights: NDArray, calendar: Calendar) -> Self:
        days = days_of(column, *calendar)
        gaps = Gaps.of(column.rows, np.isnan(days), weights)
        known = ~np.isnan(days) & (weights > 0)
        return cls(column.name, calendar, *_quantiles(days[known], weights[known]), gaps)

    def __add__(self, other: Self) -> "DateSummary":
        days, weights = np.append(self.days, other.days), np.append(self.weights, other.weights)
        return DateSummary(self.name, self.calendar, days, weights, self.gaps + other.gaps)

    @property
    def cycles(self) -> list[str]:
        """Those that the dates go round and move within. A part of one says only what time does."""
        span = np.ptp(self.days) if len(self.days) else 0
        days = np.floor(self.days).astype(np.int64).astype("datetime64[D]")
        are_months = (days == days.astype("datetime64[M]")).all()
        return [
            name
            for name, period in CYCLES.items()
            if span > period and np.ptp(_phases(self.days, np.array([period]))) > 0.01
            if not (are_months and name == "day of week")
        ]

    @property
    def varies(self) -> bool:
        return len(np.unique(self.days)) + self.gaps.are_common > 1

    def note(self) -> str:
        order = {None: "", True: ", day first,", False: ", month first,"}[self.calendar.day_first]
        parts = ["time", *self.cycles, *["whether it is missing"] * self.gaps.are_common]
        return f"Encoded the dates in {quoted(self.name)}{order} as: {', '.join(parts)}."

    def encoder(self, scaling: Scaling = Scaling.STANDARD) -> DateEncoder:
        days, weights = _quantiles(self.days, self.weights)
        days, codes = np.unique(days, return_inverse=True)
        shares = np.bincount(codes, weights / weights.sum())
        knots = np.array([days, shares.cumsum() - shares / 2] if len(days) else [[0], [0.5]])
        periods = np.array([CYCLES[name] for name in self.cycles])
        day_first, zone = self.calendar
        return DateEncoder(self.name, day_first, knots, periods, self.gaps.are_common, zone)


def _phases(days: NDArray, periods: NDArray) -> NDArray:
    """Return (rows, periods) from 0 to 1. Longer cycles than a day move on at midnight."""
    return np.where(periods > 1, np.floor(days)[:, None], days[:, None]) % periods / periods


def _quantiles(days: NDArray, weights: NDArray) -> tuple[NDArray, NDArray]:
    if not len(days):
        return days, weights
    order = days.argsort()
    points = days[order[even_sample(weights[order], _KNOTS)]]
    return points, np.full(len(points), weights.sum() / len(points))

"""The scale of a table's numeric columns, which a few outliers or a long tail must not set."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from robustkernel._base import outliers as rule
from robustkernel._base.weights import even_sample
from robustkernel._tables.column import Column
from robustkernel._tables.messages import option, warn

# An exponential distribution has this skewness, and a log-normal one with sigma 1 has 6.
_SKEWED = 2.0
_FEWEST_VALUES = 30


class Scaling(Enum):
    STANDARD = auto()
    POSITIVE = auto()  # scaled but neither centred nor warped: chi2 takes no negative values
    NONE = auto()  # tanimoto counts what two rows share


@dataclass(frozen=True, eq=False)
class Moments:
    """Per column, of the cells that have a value and some weight."""

    weight: NDArray
    means: NDArray
    squares: NDArray  # weighted squared distances from the mean
    low: NDArray
    high: NDArray
    filled: NDArray  # the weight of the cells that are not zero

    @classmethod
    def of(cls, columns: Sequence[tuple[float, ...]]) -> Self:
        return cls(*np.reshape(columns, (-1, 6)).T)

    @classmethod
    def across(cls, X: NDArray, weights: NDArray) -> Self:
        known = ~np.isnan(X.T) & (weights > 0)
        return cls.of([_moments(x[at], weights[at]) for x, at in zip(X.T, known, strict=True)])

    def __add__(self, other: "Moments") -> "Moments":
        weight = self.weight + other.weight
        share = np.divide(other.weight, weight, out=np.zeros_like(weight), where=weight > 0)
        step = other.means - self.means
        return Moments(
            weight,
            self.means + share * step,
            self.squares + other.squares + self.weight * share * step**2,
            np.minimum(self.low, other.low),
            np.maximum(self.high, other.high),
            self.filled + other.filled,
        )

    def where(self, condition: NDArray, other: "Moments") -> "Moments":
        pairs = zip(vars(self).values(), vars(other).values(), strict=True)
        return Moments(*(np.where(condition, own, others) for own, others in pairs))


class Shapes(NamedTuple):
    """What a sample shows of each column. Parts of a table add up only under the same shapes.

    A skewed column is measured as ``arcsinh((x - median) / unit)``, which is linear near the median
    and logarithmic in the tails, and takes zeros and negative amounts. Others have NaN as `units`.
    """

    cutoffs: rule.Cutoffs
    units: NDArray


class Cell(NamedTuple):
    distance: float  # from its column's median
    value: float
    place: str


@dataclass(frozen=True, eq=False)
class Numbers:
    """The numeric columns of some rows. Those of parts, within the same cutoffs, add up."""

    whole: Moments
    inliers: Moments  # of the cells within the cutoffs
    warped: Moments
    warped_inliers: Moments
    deviating: NDArray  # the weight of the cells that are not at the median
    furthest: tuple[Cell, ...]

    @classmethod
    def of(cls, columns: Sequence[Column], weights: NDArray, shapes: Shapes) -> Self:
        moments: tuple[list, ...] = ([], [], [], [])
        deviating, furthest = [], []
        for column, low, median, high, unit in zip(
            columns, *shapes.cutoffs, shapes.units, strict=True
        ):
            values = column.numbers()
            rows = np.flatnonzero(~np.isnan(values) & (weights > 0))
            values, counts = values[rows], weights[rows]
            outside = (values < low) | (values > high)
            plain = warped = _with_and_without(outside, values, counts)
            if not np.isnan(unit):
                warped = _with_and_without(outside, warp(values, median, unit), counts)
            for each, found in zip(moments, plain + warped, strict=True):
                each.append(found)
            deviating.append(counts @ (values != median))
            if outside.any():
                at = abs(values - median).argmax()
                furthest.append(Cell(abs(values[at] - median), values[at], column.place(rows[at])))
            else:
                furthest.append(Cell(0.0, 0.0, ""))
        whole, inliers, warped_whole, warped_inliers = map(Moments.of, moments)
        return cls(
            whole, inliers, warped_whole, warped_inliers, np.array(deviating), tuple(furthest)
        )

    def __add__(self, other: "Numbers") -> "Numbers":
        return Numbers(
            self.whole + other.whole,
            self.inliers + other.inliers,
            self.warped + other.warped,
            self.warped_inliers + other.warped_inliers,
            self.deviating + other.deviating,
            tuple(map(max, self.furthest, other.furthest)),
        )

    def scales(self, *, warped: bool) -> tuple[Moments, NDArray | None]:
        """Return the moments without outliers, and where to clip. Name the worst such cell."""
        outside = (self.whole.weight - self.inliers.weight).round(6)
        inflation = rule.inflation(
            self.whole.squares, self.inliers.squares, outside, self.deviating
        )
        whole, inliers = (
            (self.warped, self.warped_inliers) if warped else (self.whole, self.inliers)
        )
        if not (distorted := inflation > rule.WORTH_CLIPPING).any():
            return whole, None
        if (inflation > rule.WORTH_A_WARNING).any():
            self._warn(inflation)
        limits = rule.limits(self.inliers.low, self.inliers.high, distorted)
        return inliers.where(distorted, whole), limits

    def _warn(self, inflation: NDArray) -> None:
        worst, n_columns = np.nanargmax(inflation), np.sum(inflation > rule.WORTH_A_WARNING)
        cell, low, high = self.furthest[worst], self.inliers.low[worst], self.inliers.high[worst]
        others = f" In all, {n_columns} columns have such cells." if n_columns > 1 else ""
        warn(
            f"{cell.place}: {cell.value:g} is far from the rest of the column, which runs from "
            f"{low:g} to {high:g}.{others} Such cells are clipped, and kept from setting the "
            f"scale. Correct a typo, or name a code for a missing value with {option('missing')}.",
            topic="outliers",
        )


def warp(values: NDArray, median: NDArray | float, unit: NDArray | float) -> NDArray:
    return np.arcsinh((values - median) / unit)


def shapes_of(columns: Sequence[Column], weights: NDArray) -> Shapes:
    rows = even_sample(weights) if weights.any() else np.arange(len(weights))
    # A last row of gaps gives a table without rows its cutoffs too.
    sample = np.full((len(rows) + 1, len(columns)), np.nan)
    for position, column in enumerate(columns):
        sample[:-1, position] = column.numbers()[rows]
    cutoffs = rule.cutoffs(*rule.medians_and_spreads(sample))
    # A typo is no long tail.
    sample[cutoffs.outside(sample)] = np.nan
    deviations = (sample - cutoffs.median).T
    return Shapes(cutoffs, np.array([_unit(each[~np.isnan(each)]) for each in deviations]))


def _unit(deviations: NDArray) -> float:
    """The typical distance from the median, if the column is skewed."""
    sizes = abs(deviations[deviations != 0])
    if len(deviations) < _FEWEST_VALUES or not len(sizes) or sizes.min() == sizes.max():
        return np.nan
    centred = (deviations - deviations.mean()) / sizes.max()
    skewness = np.mean(centred**3) / np.mean(centred**2) ** 1.5
    return float(np.median(sizes)) if abs(skewness) > _SKEWED else np.nan


def _with_and_without(outside: NDArray, values: NDArray, weights: NDArray) -> list[tuple]:
    whole = _moments(values, weights)
    return [whole, _moments(values[~outside], weights[~outside]) if outside.any() else whole]


def _moments(values: NDArray, weights: NDArray) -> tuple[float, ...]:
    total = weights.sum()
    mean = weights @ values / total if total else 0.0
    ends = values.min(initial=np.inf), values.max(initial=-np.inf)
    return total, mean, weights @ (values - mean) ** 2, *ends, weights @ (values != 0)

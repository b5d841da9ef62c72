"""The scale of a table's numeric columns, which a few wild cells must not set."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from robustkernel._base import fences as rule
from robustkernel._io.column import Column
from robustkernel._io.messages import warn


@dataclass(frozen=True, eq=False)
class Moments:
    """Per column, of the cells that have a value and some weight."""

    weight: NDArray
    means: NDArray
    squares: NDArray  # weighted squared distances from the mean
    low: NDArray
    high: NDArray

    @classmethod
    def of(cls, columns: Sequence[tuple[float, ...]]) -> Self:
        return cls(*np.reshape(columns, (-1, 5)).T)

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
        )


class Cell(NamedTuple):
    distance: float  # from its column's median
    value: float
    place: str


@dataclass(frozen=True, eq=False)
class Numbers:
    """The numeric columns of some rows. Those of parts, within the same fences, add up."""

    whole: Moments
    tame: Moments  # of the cells within the fences
    deviating: NDArray  # the weight of the cells that are not at the median
    furthest: tuple[Cell, ...]

    @classmethod
    def of(cls, columns: Sequence[Column], weights: NDArray, fences: rule.Fences) -> Self:
        whole, tame, deviating, furthest = [], [], [], []
        for column, low, median, high in zip(columns, *fences, strict=True):
            values = column.numbers()
            rows = np.flatnonzero(~np.isnan(values) & (weights > 0))
            values, counts = values[rows], weights[rows]
            outside = (values < low) | (values > high)
            whole.append(_moments(values, counts))
            deviating.append(counts @ (values != median))
            if outside.any():
                at = abs(values - median).argmax()
                tame.append(_moments(values[~outside], counts[~outside]))
                furthest.append(Cell(abs(values[at] - median), values[at], column.place(rows[at])))
            else:
                tame.append(whole[-1])
                furthest.append(Cell(0.0, 0.0, ""))
        return cls(Moments.of(whole), Moments.of(tame), np.array(deviating), tuple(furthest))

    def __add__(self, other: "Numbers") -> "Numbers":
        return Numbers(
            self.whole + other.whole,
            self.tame + other.tame,
            self.deviating + other.deviating,
            tuple(map(max, self.furthest, other.furthest)),
        )

    def scales(self) -> tuple[NDArray, NDArray, NDArray | None]:
        """Return the means and squares without wild cells, and where to clip. Name the worst."""
        whole, tame = self.whole, self.tame
        outside = (whole.weight - tame.weight).round(6)
        inflation = rule.inflation(whole.squares, tame.squares, outside, self.deviating)
        if not (wild := inflation > rule.WILD).any():
            return whole.means, whole.squares, None
        if (inflation > rule.WORTH_A_WARNING).any():
            self._warn(inflation)
        return (
            np.where(wild, tame.means, whole.means),
            np.where(wild, tame.squares, whole.squares),
            rule.limits(tame.low, tame.high, wild),
        )

    def _warn(self, inflation: NDArray) -> None:
        worst, n_columns = np.nanargmax(inflation), np.sum(inflation > rule.WORTH_A_WARNING)
        cell, low, high = self.furthest[worst], self.tame.low[worst], self.tame.high[worst]
        others = f" In all, {n_columns} columns have such cells." if n_columns > 1 else ""
        warn(
            f"{cell.place}: {cell.value:g} is far from the rest of the column, which runs from "
            f"{low:g} to {high:g}.{others} Such cells are clipped, and kept from setting the "
            "scale. Correct a typo, or name a code for a missing value with --missing.",
            topic="wild cells",
        )


def fences_of(columns: Sequence[Column], weights: NDArray) -> rule.Fences:
    rows = rule.even_sample(weights) if weights.any() else np.arange(len(weights))
    # A last row of gaps gives a table without rows its fences too.
    sample = np.full((len(rows) + 1, len(columns)), np.nan)
    for position, column in enumerate(columns):
        sample[:-1, position] = column.numbers()[rows]
    return rule.fences(*rule.medians_and_spreads(sample))


def _moments(values: NDArray, weights: NDArray) -> tuple[float, ...]:
    total = weights.sum()
    mean = weights @ values / total if total else 0.0
    ends = values.min(initial=np.inf), values.max(initial=-np.inf)
    return total, mean, weights @ (values - mean) ** 2, *ends

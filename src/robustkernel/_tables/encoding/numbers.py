"""Numbers: standardised, after a long tail is drawn in, with a flag where gaps are common."""

import operator
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import compress
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy import stats

from robustkernel._estimators.outliers import far_rows
from robustkernel._kernels.moments import scale_of
from robustkernel._tables.column import Column
from robustkernel._tables.encoding.gaps import Gaps
from robustkernel._tables.encoding.scaling import Numbers, Scaling, Shapes, warp
from robustkernel._tables.measurements import Spelling
from robustkernel._tables.messages import counted, listed, quoted, warn

# A column is in other units if, beyond chance, most of it is outside the training range, or this
# share is outside by this share of that range.
_OUTSIDE, _SLACK, _FALSE_ALARMS = 0.1, 0.25, 0.001
# Or if this many different values all lie within so many standard deviations of zero.
_DIFFERENT, _NEAR_ZERO = 20, 0.25


@dataclass(frozen=True, eq=False)
class NumberEncoder:
    """Each column becomes `(value - offset) * factor`, with its mean for a gap. Then comes a 0/1
    column of the gaps in each of those `flagged`.

    Values are first checked against the training rows' `extent` and clipped to their `limits`,
    which are (low and high, columns) or None. Those of the `skewed` columns are then warped, by
    `warps`, which is (median and unit, skewed columns). `counts` says how many training rows had
    a value in each column, and `spellings` how they wrote those that were not plain.
    """

    names: tuple[str, ...]
    means: NDArray
    offsets: NDArray
    factors: NDArray
    limits: NDArray | None
    extent: NDArray | None
    skewed: NDArray
    warps: NDArray
    flagged: NDArray
    counts: NDArray | None = None
    spellings: Mapping[str, Spelling] = field(default_factory=dict)

    @classmethod
    def linear(
        cls, names: Sequence[str], means: NDArray, offsets: NDArray, factors: NDArray
    ) -> Self:
        none = np.zeros(0, np.intp)
        return cls(tuple(names), means, offsets, factors, None, None, none, np.zeros((2, 0)), none)

    @property
    def sources(self) -> NDArray:
        return np.append(np.arange(len(self.names)), self.flagged)

    @property
    def varies(self) -> bool:
        return bool(self.factors.any() or len(self.flagged))

    def transform(self, columns: Mapping[str, Column]) -> NDArray:
        first = columns[self.names[0]]
        X = np.empty((len(first.rows), len(self.sources)))
        values, flags = np.hsplit(X, [len(self.names)])
        for position, name in enumerate(self.names):
            values[:, position] = columns[name].numbers()
        flags[:] = np.isnan(values[:, self.flagged])
        self.scaled(values, first.source)
        return X

    def scaled(self, values: NDArray, source: str) -> NDArray:
        """Check the (rows, columns) values of a `source`, and scale them in place."""
        if self.extent is not None and (doubt := self._doubt(values, self.extent)):
            warn(f"{source}: {doubt}", topic="far rows")
        return self._scale(values)

    def _scale(self, values: NDArray) -> NDArray:
        gaps = np.isnan(values)
        if self.limits is not None:
            values.clip(*self.limits, out=values)
        values[:, self.skewed] = warp(values[:, self.skewed], *self.warps)
        np.copyto(values, self.means, where=gaps)
        values -= self.offsets
        values *= self.factors
        return values

    def _doubt(self, values: NDArray, extent: NDArray) -> str | None:
        """Describe rows that are far from the training rows, or a column in other units."""
        if not len(values):
            return None
        ends = np.array([np.fmin.reduce(values), np.fmax.reduce(values)])
        is_outside = (ends[0] < extent[0]) | (ends[1] > extent[1])
        if is_outside.any() and (far := far_rows(values, extent, self.names)):
            return far
        if self.counts is None or not (is_outside.any() or len(values) > _DIFFERENT):
            return None
        # As if in grams where training had kilograms, or the other way round.
        grown = self._outside(values, np.flatnonzero(is_outside), extent, self.counts)
        *scaled, zero = self._scale(np.vstack([ends, np.zeros(len(self.names))]))
        is_small = (abs(scaled - zero) < _NEAR_ZERO).all(axis=0) & (self.factors > 0)
        is_small &= (abs(self._scale(extent.clip(-1e150, 1e150)) - zero) > 1).any(axis=0)
        shrunk = [
            at for at in np.flatnonzero(is_small) if len(np.unique(values[:, at])) > _DIFFERENT
        ]
        if not (odd := sorted({*grown, *shrunk})):
            return None
        at, others = odd[0], listed(self.names[at] for at in odd[1:])
        return (
            f"{quoted(self.names[at])} runs from {ends[0, at]:g} to {ends[1, at]:g}, where "
            f"training had {extent[0, at]:g} to {extent[1, at]:g}. Check that it is in the units "
            "of the training rows" + f", and likewise {others}" * bool(others) + "."
        )

    def _outside(self, values: NDArray, at: NDArray, extent: NDArray, counts: NDArray) -> NDArray:
        """Of rows like n training rows, the share outside their range is Beta(2, n - 1)."""
        values, (low, high) = values[:, at], extent[:, at]
        known, excess = np.sum(~np.isnan(values), axis=0), np.maximum(low - values, values - high)
        outside, far = ((excess > slack * (high - low)).sum(axis=0) for slack in (0, _SLACK))
        outside = np.where(2 * outside > known, outside, far)
        if not (many := outside > _OUTSIDE * known).any():
            return at[many]
        rest = np.maximum(counts[at][many] - 1, 1)
        chance = stats.betabinom.cdf((known - outside)[many], known[many], rest, 2)
        return at[many][chance * len(self.names) < _FALSE_ALARMS]


@dataclass(frozen=True, eq=False)
class NumberSummary:
    names: tuple[str, ...]
    shapes: Shapes
    weight: float
    numbers: Numbers
    gaps: tuple[Gaps, ...]
    spellings: Mapping[str, Spelling]

    @classmethod
    def of(
        cls,
        columns: Sequence[Column],
        rows: NDArray,
        weights: NDArray,
        shapes: Shapes,
        absent: Mapping[str, NDArray],
    ) -> Self:
        """The cells that are `absent`, with their whole view, count as no gaps.

        `rows` are the table's numbers: after a join, each column still has those of its own file.
        """
        names = tuple(column.name for column in columns)
        gaps = tuple(
            Gaps.of(rows, np.isnan(each.numbers()) & ~absent.get(each.name, np.False_), weights)
            for each in columns
        )
        spellings = {c.name: c.parsed.spelling for c in columns if c.parsed.spelling != Spelling()}
        numbers = Numbers.of(columns, weights, shapes)
        return cls(names, shapes, weights.sum(), numbers, gaps, spellings)

    def __add__(self, other: "NumberSummary") -> "NumberSummary":
        gaps = tuple(map(operator.add, self.gaps, other.gaps))
        weight, numbers = self.weight + other.weight, self.numbers + other.numbers
        spellings = {**other.spellings, **self.spellings}
        return NumberSummary(self.names, self.shapes, weight, numbers, gaps, spellings)

    def encoder(self, scaling: Scaling) -> NumberEncoder:
        centre = scaling is Scaling.STANDARD
        moments, limits = self.numbers.scales(warped=centre)
        means, spread = moments.means, np.sqrt(moments.squares / self.weight)
        # A column that was constant, up to rounding, says nothing about new rows either.
        varies = spread > 1e-13 * np.abs(means)
        present = np.where(moments.weight > 0, moments.weight, 1)
        scale = scale_of(means, spread, moments.filled / present)
        factors = np.divide(1, scale, out=np.zeros_like(scale), where=varies)
        if scaling is Scaling.NONE:
            factors = np.ones_like(factors)
        offsets = np.where(self._mostly_zero | (not centre), 0, means)
        whole = self.numbers.whole
        extent = np.where(varies, [whole.low, whole.high], [[-np.inf], [np.inf]])
        skewed = np.flatnonzero(self._skewed & centre)
        warps = np.array([self.shapes.cutoffs.median, self.shapes.units])[:, skewed]
        scales = means, offsets, factors, limits, extent, skewed, warps
        return NumberEncoder(self.names, *scales, self._flagged, whole.weight, self.spellings)

    def notes(self, scaling: Scaling) -> Iterator[str]:
        if units := [f"{name} in {own.unit}" for name, own in self.spellings.items() if own.unit]:
            yield f"Read {counted(len(units), 'column')} as numbers with a unit: {listed(units)}."
        if scaling is not Scaling.NONE:
            yield from self._notes_on_scales(warped=scaling is Scaling.STANDARD)
        if any(cells := [each.cells for each in self.gaps]):
            values, where = counted(sum(cells), "missing value"), compress(self.names, cells)
            yield f"Imputed {values} with the column's mean, in {listed(where)}."
        if names := [self.names[position] for position in self._flagged]:
            yield f"Kept where values are missing as a feature, for {listed(names)}."

    def _notes_on_scales(self, *, warped: bool) -> Iterator[str]:
        if count := int(np.sum(~self._mostly_zero)):
            yield f"Standardised {counted(count, 'numeric column')}."
        if names := list(compress(self.names, self._mostly_zero)):
            yield (
                f"Scaled {counted(len(names), 'mostly zero column')} by the size of the entries, "
                f"so that rare ones are not inflated: {listed(names, 3)}."
            )
        if names := list(compress(self.names, self._skewed & warped)):
            skewed = counted(len(names), "skewed column")
            yield f"Drew in the long tail of {skewed}: {listed(names, 3)}."

    @property
    def _mostly_zero(self) -> NDArray:
        return 2 * self.numbers.whole.filled < self.numbers.whole.weight

    @property
    def _skewed(self) -> NDArray:
        return ~np.isnan(self.shapes.units)

    @property
    def _flagged(self) -> NDArray:
        """Columns with gaps in the same rows, such as one assay's thousands, share one flag."""
        firsts: dict[int, int] = {}
        for position, gaps in enumerate(self.gaps):
            if gaps.are_common and self.numbers.whole.weight[position]:
                firsts.setdefault(gaps.pattern, position)
        return np.array(list(firsts.values()), np.intp)

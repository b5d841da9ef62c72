"""Numbers: standardised, after a long tail is drawn in, with a flag where gaps are common."""

import operator
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Self

import numpy as np
from numpy.typing import NDArray

from robustkernel._estimators.outliers import far_rows
from robustkernel._io.column import Column
from robustkernel._io.encoding.gaps import Gaps
from robustkernel._io.encoding.mode import Scaling
from robustkernel._io.encoding.scaling import Numbers, Shapes, warp
from robustkernel._io.messages import counted, listed, warn
from robustkernel._kernels.moments import scale_of


@dataclass(frozen=True, eq=False)
class NumberEncoder:
    """Each column becomes `(value - offset) * factor`, with its mean for a gap. Then comes a 0/1
    column of the gaps in each of those `flagged`.

    Values are first checked against the training rows' `extent` and clipped to their `limits`,
    which are (low and high, columns) or None. Those of the `skewed` columns are then warped, by
    `warps`, which is (median and unit, skewed columns).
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
        gaps = np.isnan(values)
        flags[:] = gaps[:, self.flagged]
        if self.extent is not None:
            np.copyto(values, np.nan_to_num(self.extent[0], neginf=0), where=gaps)
            if far := far_rows(values, self.extent, self.names):
                warn(f"{first.source}: {far}", topic="far rows")
        if self.limits is not None:
            values.clip(*self.limits, out=values)
        values[:, self.skewed] = warp(values[:, self.skewed], *self.warps)
        np.copyto(values, self.means, where=gaps)
        values -= self.offsets
        values *= self.factors
        return X

    def count_gaps(self, columns: Mapping[str, Column]) -> dict[str, int]:
        return {name: int(np.isnan(columns[name].parsed.values).sum()) for name in self.names}


@dataclass(frozen=True, eq=False)
class NumberSummary:
    names: tuple[str, ...]
    shapes: Shapes
    weight: float
    numbers: Numbers
    gaps: tuple[Gaps, ...]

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
        return cls(names, shapes, weights.sum(), Numbers.of(columns, weights, shapes), gaps)

    def __add__(self, other: "NumberSummary") -> "NumberSummary":
        gaps = tuple(map(operator.add, self.gaps, other.gaps))
        weight, numbers = self.weight + other.weight, self.numbers + other.numbers
        return NumberSummary(self.names, self.shapes, weight, numbers, gaps)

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
        warps = np.array([self.shapes.fences.median, self.shapes.units])[:, skewed]
        return NumberEncoder(
            self.names, means, offsets, factors, limits, extent, skewed, warps, self._flagged
        )

    def notes(self, scaling: Scaling) -> Iterator[str]:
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

"""Estimates of the squared hinge's Hessian ``G = sum_i bend_i x_i x_i'``, from sampled rows.

A row's bend is twice its cost inside the margin, and zero beyond it. An estimate only steers the
solver, so its errors cost iterations but not accuracy.
"""

from collections.abc import Sequence
from typing import Protocol

import numpy as np

from robustkernel._base.arrays import row_spans
from robustkernel._base.threads import parallel_map
from robustkernel._solvers.inverse import ShiftedInverse, Step
from robustkernel._solvers.ridge import WeightedRidge
from robustkernel._solvers.rows.blocks import Blocks
from robustkernel._solvers.smooth.rows import LineTotals, Position, WorkingRows, samples

_STRIP = 256


class Curvature:
    """Each problem's `G` at one position, per unit of `C`, from about `most` rows.

    Problems with few rows inside the margin get their own estimate, and the others share that of
    their average. Arrays have the problems on their first axis and the features on their last.
    """

    def __init__(
        self, rows: WorkingRows, blocks: Blocks, at: Position, totals: LineTotals, most: int
    ) -> None:
        size, C, bends, counts = at.origin.shape[1], at.problems.C[0], totals.bends, totals.counts
        room = rows.plan.footprint.curvature_rows()
        self._groups = _groups(np.minimum(counts, size), room)
        members = np.array([np.isin(np.arange(len(counts)), group) for group in self._groups])
        mixtures = members / (C * members.sum(axis=1, keepdims=True))
        rates = np.where(members @ counts > most, most / (mixtures @ bends).clip(1e-100), 1e100)
        drawn = blocks.each(samples, at, mixtures, rates)
        # Such a C finds the features in float64 already, unless memory was short.
        dtype = "float64" if rows.plan.is_stiff(C) else rows.factor.basis.dtype

        def estimate(parts: Sequence[np.ndarray]) -> _Estimate:
            rows = np.concat(parts, axis=1, dtype=dtype)
            return _FewRows(rows) if 2 * rows.shape[1] <= size else _Gram(rows)

        self._estimates = parallel_map(estimate, list(zip(*drawn, strict=True)))
        self.means = members.T @ np.array([each.mean for each in self._estimates])
        self.shared = members.sum(axis=1) @ members > 1

    def times(self, coef: np.ndarray) -> np.ndarray:
        """Return ``coef @ G``."""
        return self._by_group([each.times for each in self._estimates], coef)

    def inverse(self, squares: np.ndarray) -> Step:
        """Return the map to ``sums @ inv(G + diag(1 / squares))``, but with a free intercept."""
        steps = parallel_map(lambda each: each.inverse(squares), self._estimates)
        return lambda sums: self._by_group(steps, sums)

    def _by_group(self, maps: list[Step], rows: np.ndarray) -> np.ndarray:
        mapped = np.empty_like(rows)
        for group, apply in zip(self._groups, maps, strict=True):
            part = rows[group]
            mapped[group] = apply(part.reshape(-1, rows.shape[-1])).reshape(part.shape)
        return mapped


def _groups(sizes: np.ndarray, room: int) -> list[np.ndarray]:
    """Set the smallest problems apart while there is room, and leave the rest together."""
    order = np.argsort(sizes, kind="stable")
    alone = np.count_nonzero(np.cumsum(sizes[order]) <= room)
    return [group for group in np.split(order, np.arange(1, alone + 1)) if len(group)]


class _Estimate(Protocol):
    mean: np.ndarray  # of the features, weighted by the bends

    def times(self, coef: np.ndarray) -> np.ndarray: ...

    def inverse(self, squares: np.ndarray) -> Step: ...


class _Gram:
    """Holds `G` itself."""

    def __init__(self, rows: np.ndarray) -> None:
        self._gram = np.empty((len(rows), len(rows)))

        def fill(strip: slice) -> None:
            part = rows[strip] @ rows[: strip.stop].T
            self._gram[strip, : strip.stop], self._gram[: strip.stop, strip] = part, part.T

        parallel_map(fill, row_spans(len(rows), _STRIP)[::-1])
        self.mean = self._gram[0] / self._gram[0, 0]

    def times(self, coef: np.ndarray) -> np.ndarray:
        return coef @ self._gram

    def inverse(self, squares: np.ndarray) -> Step:
        ridge = WeightedRidge(self._gram, np.append(1, squares[1:] ** 0.5), "float64")
        return lambda sums: ridge.step(np.ones(len(sums)))(sums)


class _FewRows:
    """Holds the rows, and by Woodbury's identity inverts a matrix of their number."""

    def __init__(self, rows: np.ndarray) -> None:
        self._centred = rows.astype(float)
        roots = self._centred[0].copy()
        self._total = float(roots @ roots) or 1.0
        self.mean = np.append(1, self._centred[1:] @ roots / self._total)
        self._centred -= np.outer(self.mean, roots)

    def times(self, coef: np.ndarray) -> np.ndarray:
        along_mean = np.outer(self._total * (coef @ self.mean), self.mean)
        return coef @ self._centred @ self._centred.T + along_mean

    def inverse(self, squares: np.ndarray) -> Step:
        scaled = self._centred * squares[:, None] ** 0.5
        inverse = ShiftedInverse(scaled.T @ scaled)

        def step(sums: np.ndarray) -> np.ndarray:
            w = (sums - sums[:, :1] * self.mean) * squares
            w -= inverse.solver(np.ones(len(w)))(w @ self._centred) @ self._centred.T * squares
            w[:, 0] = sums[:, 0] / self._total - w @ self.mean
            return w

        return step

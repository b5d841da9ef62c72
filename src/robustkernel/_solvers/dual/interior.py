"""Guesses at which variables of a box-constrained programme end at a bound.

    minimise  0.5 v'H v - target'v   over  lower <= v <= upper,  sum(v) = total

They come from Mehrotra's (1992) predictor-corrector interior-point method. It needs about a dozen
steps however degenerate the problem, but each takes a Cholesky factor of all the variables.
"""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from scipy.linalg.lapack import dpotrf, dpotrs

from robustkernel._base.blas import product
from robustkernel._solvers.dual.free_block import JITTER

_MOST_STEPS = 40
_TO_BOUNDARY = 0.99
# In units of a variable's size if it were alone. A start smaller than the solution jams at a bound.
_START_SIZE = 100
_FIRST_GAP, _GAP_FALL, _LAST_GAP = 1e-5, 100, 1e-13


def interior_guesses(
    H: np.ndarray,
    target: np.ndarray,
    lower: np.ndarray,
    upper: np.ndarray,
    total: float,
    watch: Callable[[int], None],
) -> Iterator[np.ndarray]:
    """Yield a guess at `v` whenever the duality gap has fallen enough. Each step tells `watch` `n`.

    `H` is `(n, n)`, the other arrays are `(n,)`, and `lower < upper`. The guesses end, perhaps
    without a right one, if round-off stops the gap from falling or `H` is indefinite.
    """
    point, wanted_gap = _Point(H, target, lower, upper, total), _FIRST_GAP
    for _ in range(_MOST_STEPS):
        if wanted_gap < _LAST_GAP or not point.advance():
            return
        watch(len(H))
        if (gap := point.relative_gap()) < wanted_gap:
            wanted_gap = gap / _GAP_FALL
            yield point.snapped()


class _Point:
    """`v` strictly inside its box, and each finite bound's distance from it and multiplier."""

    def __init__(
        self, H: np.ndarray, target: np.ndarray, lower: np.ndarray, upper: np.ndarray, total: float
    ) -> None:
        self._H, self._target, self._total = H, target, total
        bounds = np.array([lower, upper])
        sides, self._rows = np.nonzero(np.isfinite(bounds))
        self._bounds, self._inward = bounds[sides, self._rows], 1.0 - 2 * sides
        force, stiffness = np.abs(target).max() or 1.0, np.where(H.diagonal() > 0, H.diagonal(), 1)
        inset = np.minimum(upper - lower, _START_SIZE * force / stiffness) / 2
        self._v = np.clip(0, lower + inset, upper - inset)
        pull = target - product(H, self._v)
        self._offset = pull.mean()
        force = max(force, np.abs(pull - self._offset).mean())
        self._distances = self._inward * (self._v[self._rows] - self._bounds)
        self._multipliers = force * inset[self._rows] / self._distances
        self._closing = np.zeros(len(sides), bool)

    def advance(self) -> bool:
        """Take one step, unless the Newton system has no Cholesky factor."""
        n, rows, s, z = len(self._v), self._rows, self._distances, self._multipliers
        system = self._H.copy()
        system.flat[:: n + 1] += JITTER * self._H.diagonal() + np.bincount(rows, z / s, n)
        cholesky, failed = dpotrf(system.T, lower=1, clean=0, overwrite_a=1)
        if failed:
            return False
        pull = self._target - product(self._H, self._v) - self._offset
        shortfall = self._total - self._v.sum()
        per_offset = dpotrs(cholesky, np.ones(n), lower=1)[0]

        def newton(aim: np.ndarray, reach: float) -> tuple[Any, ...]:
            """Return a length, within `reach` of the way to a bound, and the changes per unit."""
            dv = dpotrs(cholesky, pull + np.bincount(rows, self._inward * aim, n), lower=1)[0]
            shift = (dv.sum() - shortfall) / per_offset.sum()
            dv -= shift * per_offset
            ds = self._inward * dv[rows]
            dz = aim - z - z * ds / s
            length = reach / max(-(ds / s).min(), -(dz / z).min(), reach)
            return length, dv, shift, ds, dz

        length, _, _, ds, dz = newton(0 * z, 1.0)
        centring = ((s + length * ds) @ (z + length * dz) / (s @ z)) ** 3
        aim = (centring * (s @ z) / len(s) - ds * dz) / s
        length, dv, shift, ds, dz = newton(aim, _TO_BOUNDARY)
        self._v, self._offset = self._v + length * dv, self._offset + length * shift
        self._distances, self._multipliers = s + length * ds, z + length * dz
        # One of each pair tends to zero, and that is the one that shrinks faster.
        self._closing = ds / s < dz / z
        return True

    def relative_gap(self) -> float:
        size = abs(self._v @ (self._target - self._offset))
        return float(self._distances @ self._multipliers / (size + 1e-300))

    def snapped(self) -> np.ndarray:
        """Return `v`, put on the bounds that it is closing in on."""
        v = self._v.copy()
        v[self._rows[self._closing]] = self._bounds[self._closing]
        return v

"""One low-rank factor for several kernels, on shared row blocks, which serves any weights."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Self

import numpy as np

from robustkernel._base.arrays import Array, Matrix, like, map_rows, row_spans, to_numpy
from robustkernel._base.memory import require_memory
from robustkernel._kernels.combined import rows_having
from robustkernel._kernels.functions import FittedKernel, is_precomputed
from robustkernel._kernels.joined import JoinedBasis
from robustkernel._solvers.factors.low_rank import under
from robustkernel._solvers.footprint import Footprint
from robustkernel._solvers.plan import FitPlan
from robustkernel._solvers.ridge import WeightedRidge
from robustkernel._solvers.rows.features import FeatureBlock
from robustkernel._solvers.rows.local import Blocks
from robustkernel._solvers.rows.placement import place_rows

# Every group of blocks holds its part of the Gram matrix at once, so it is summed in strips.
_STRIPS, _NARROWEST_STRIP = 8, 256
_ROUNDING = {"float32": 1e-5, "float64": 1e-12}


@dataclass(frozen=True, eq=False)
class MultiFactor:
    """The kernels' features, and how much of each kernel they hold.

    `scatters` are the kernels' `tr(S_T) / n`, and zero for a constant one. `missed` is the share
    of each that its features leave out.
    """

    X: Matrix
    basis: JoinedBasis
    blocks: Blocks
    footprint: Footprint
    scatters: np.ndarray
    missed: np.ndarray

    @classmethod
    def of(
        cls, kernels: Sequence[FittedKernel], X: Matrix, weights: np.ndarray, plan: FitPlan
    ) -> Self:
        rank, footprint = plan.ranks[0], plan.footprint
        what = f"A fit of {len(kernels)} kernels at rank {rank:,} on {X.shape[0]:,} rows"
        require_memory(footprint.least(rank), footprint.limit, what, X)
        basis = JoinedBasis.fit(kernels, X, weights, rank, plan.dtype, plan.seed)
        # Only now is it known how many features the kernels have: a linear one may have few.
        require_memory(footprint.least(basis.rank), footprint.limit, what, X)
        blocks = under(place_rows(X, weights), basis, footprint)
        measures = _measure(basis, blocks, *_mean_diagonals(kernels, X, weights))
        return cls(X, basis, blocks, footprint, *measures)

    @property
    def rank(self) -> int:
        """The most landmarks of one kernel."""
        return max(basis.rank for basis in self.basis.bases)

    def by_feature(self, coefficients: np.ndarray, constant: float) -> np.ndarray:
        """Repeat each kernel's coefficient for its features, after one for the constant."""
        ranks = [basis.rank for basis in self.basis.bases]
        return np.repeat([constant, *coefficients], [1, *ranks])

    def ridge(self, coefficients: np.ndarray) -> WeightedRidge:
        """Return ADMM's f-step on the sum of the kernels, each times its coefficient."""
        return WeightedRidge(self._gram, self.by_feature(coefficients, 1) ** 0.5, self.basis.dtype)

    def in_float64(self) -> Self:
        """Return the same features in float64, or this factor if memory has no room for them."""
        footprint = replace(self.footprint, dtype="float64")
        if self.basis.dtype == "float64" or footprint.for_features(self.basis.rank) < 0:
            return self
        basis = self.basis.in_float64()
        blocks = under(self.blocks, basis, footprint)
        return replace(self, basis=basis, blocks=blocks, footprint=footprint)

    @cached_property
    def _gram(self) -> Array:
        size = 1 + self.basis.rank
        gram = like(np.zeros((size, size)), self.X)
        for strip in row_spans(size, max(_NARROWEST_STRIP, -(-size // _STRIPS))):
            part = self.blocks.total(FeatureBlock.gram, strip.start, strip.stop)
            gram[strip, : strip.stop], gram[: strip.stop, strip] = part, part.T
        return gram


def _measure(
    basis: JoinedBasis, blocks: Blocks, diagonals: np.ndarray, present: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    sums = blocks.total(FeatureBlock.moments)
    means, squares = sums / sums[0, 0]
    held = np.array([(squares[span] - means[span] ** 2).sum() for span in basis.spans])
    centres = [means[span] + at for span, at in zip(basis.spans, basis.origins(), strict=True)]
    missed = diagonals - held - [centre @ centre for centre in centres]
    rounding = _ROUNDING[basis.dtype] * diagonals
    missed = np.where(missed > rounding, missed, 0.0)
    # Rows that lack a view lie at the origin, and are no part of its scatter.
    scatters, present = held + missed, np.maximum(present, 1e-100)
    scatters = (scatters - (diagonals - scatters) * (1 / present - 1)) / present
    scatters = np.where(scatters > rounding, scatters, 0.0)
    return scatters, missed / np.where(scatters > 0, scatters, np.inf)


def _mean_diagonals(kernels: Sequence[FittedKernel], X: Matrix, weights: np.ndarray) -> np.ndarray:
    """Return each kernel's mean diagonal, and the share of the rows that have its view."""
    sums = partial(_diagonal_sums, kernels)
    parts = [sums(X, weights)] if is_precomputed(kernels[0]) else map_rows(sums, X, weights)
    diagonals, lacking = np.sum(parts, axis=0) / weights.sum()
    return np.array([diagonals, 1 - lacking])


def _diagonal_sums(kernels: Sequence[FittedKernel], X: Matrix, weights: np.ndarray) -> np.ndarray:
    diagonals = [to_numpy(kernel.diagonal(X)) @ weights for kernel in kernels]
    return np.array([diagonals, [~rows_having(kernel, X) @ weights for kernel in kernels]])

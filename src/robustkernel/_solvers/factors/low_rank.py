"""Low-rank factors: features on landmarks, held by row blocks, for one kernel or for several."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import ClassVar, Self

import numpy as np

from robustkernel._base.arrays import Array, Matrix, like, map_rows, namespace, row_spans, to_numpy
from robustkernel._base.memory import require_memory
from robustkernel._kernels.combined import rows_having
from robustkernel._kernels.functions import FittedKernel, is_precomputed
from robustkernel._kernels.joined import JoinedBasis
from robustkernel._kernels.landmarks import Basis, Landmarks
from robustkernel._solvers.factors.base import Duals
from robustkernel._solvers.footprint import Footprint
from robustkernel._solvers.plan import FitPlan
from robustkernel._solvers.ridge import FeatureRidge, WeightedRidge
from robustkernel._solvers.rows.blocks import Blocks, place_rows
from robustkernel._solvers.rows.features import FeatureBlock, FeatureMap

# Every group of blocks holds its part of the Gram matrix at once, so it is summed in strips.
_STRIPS, _NARROWEST_STRIP = 8, 256
_ROUNDING = {"float32": 1e-5, "float64": 1e-12}


@dataclass(frozen=True, eq=False)
class LowRankFactor:
    """`known_gram` is the Gram matrix of its first features, if that is known."""

    X: Matrix
    landmarks: Landmarks
    blocks: Blocks
    footprint: Footprint
    known_gram: Array = None
    rows: ClassVar[slice] = slice(None)

    @classmethod
    def of(cls, kernel: FittedKernel, X: Matrix, weights: np.ndarray, plan: FitPlan) -> Self:
        """Return the factor of the plan's first rank."""
        rank, footprint = plan.ranks[0], plan.footprint
        what = f"A fit of rank {rank:,} on {X.shape[0]:,} rows"
        require_memory(footprint.least(rank), footprint.limit, what, X)
        most = plan.ranks[-1]
        landmarks = Landmarks(kernel, X, weights, most, plan.dtype, plan.seed).grown(rank)
        return cls(
            X,
            landmarks,
            under(place_rows(X, weights, plan.footprint.block_rows), landmarks.basis, footprint),
            footprint,
        )

    @property
    def basis(self) -> Basis:
        return self.landmarks.basis

    @property
    def kernel(self) -> FittedKernel:
        return self.basis.kernel

    @property
    def rank(self) -> int:
        return self.basis.rank

    @cached_property
    def gram(self) -> Array:
        if (known := self.known_gram) is None:
            return self.blocks.total(FeatureBlock.gram, 0)
        if known.shape[0] > self.rank:
            return known
        added, xp = self.blocks.total(FeatureBlock.gram, known.shape[0]), namespace(known)
        return xp.concat([xp.concat([known, added[:, : known.shape[0]].T], axis=1), added])

    @cached_property
    def ridge(self) -> FeatureRidge:
        return FeatureRidge(self.gram, self.basis.dtype)

    def grown(self, rank: int, negligible: float) -> "LowRankFactor":
        """Return the factor with up to `rank` landmarks, of which ours are the first.

        It takes no more once they miss a `negligible` mean diagonal.
        """
        if rank <= self.rank:
            return self
        landmarks = self.landmarks.grown(rank, negligible)
        blocks = under(self.blocks, landmarks.basis, self.footprint, nested=True)
        return LowRankFactor(self.X, landmarks, blocks, self.footprint, vars(self).get("gram"))

    def afresh(self) -> "LowRankFactor":
        """Return the same factor, without the memory of its features until they are next used."""
        blocks = under(self.blocks, self.basis, self.footprint)
        return LowRankFactor(self.X, self.landmarks, blocks, self.footprint, self.gram)

    def thinned(self, rows: slice, weights: np.ndarray) -> "LowRankFactor":
        """Return the same features of only some rows, which have these `weights`."""
        placed = place_rows(self.X[rows], weights, self.footprint.block_rows)
        blocks = under(placed, self.basis, self.footprint)
        return LowRankFactor(self.X[rows], self.landmarks, blocks, self.footprint)

    def values(self, coef: Array) -> np.ndarray:
        return np.concat(self.blocks.each(FeatureBlock.values, coef), axis=1)

    def duals(self, coef: Array) -> Duals:
        return Duals(self.basis.positions, *self.basis.duals(to_numpy(coef)))


def under(blocks: Blocks, basis: FeatureMap, footprint: Footprint, nested: bool = False) -> Blocks:
    """Return the blocks' rows under `basis`, with as many features in memory as there is room."""
    needed = blocks.rows_held * (basis.rank + 1) * np.dtype(basis.dtype).itemsize
    spills = footprint.sizes.place in ("host", "cluster")
    share_held = footprint.for_features(basis.rank) / needed if spills else 1.0
    make = partial(FeatureBlock.under, basis=basis, share_held=share_held, nested=nested)
    return blocks.derive(make)


@dataclass(frozen=True, eq=False)
class MultiFactor:
    """Several kernels' features, which serve any weights, and how much of each kernel they hold.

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
        blocks = under(place_rows(X, weights, plan.footprint.block_rows), basis, footprint)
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

"""The low-rank factor: features on landmarks, held by row blocks."""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import ClassVar, Self

import numpy as np

from robustkernel._base.arrays import Array, Matrix, namespace, to_numpy
from robustkernel._base.memory import require_memory
from robustkernel._kernels.functions import FittedKernel
from robustkernel._kernels.landmarks import Basis, Landmarks
from robustkernel._solvers.factors.base import Duals
from robustkernel._solvers.footprint import Footprint
from robustkernel._solvers.plan import FitPlan
from robustkernel._solvers.ridge import FeatureRidge
from robustkernel._solvers.rows.features import FeatureBlock, FeatureMap
from robustkernel._solvers.rows.local import Blocks
from robustkernel._solvers.rows.placement import place_rows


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
            X, landmarks, under(place_rows(X, weights), landmarks.basis, footprint), footprint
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
        blocks = under(place_rows(self.X[rows], weights), self.basis, self.footprint)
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

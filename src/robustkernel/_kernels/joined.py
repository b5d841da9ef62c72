"""The low-rank features of several kernels, one kernel's after another's."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy import linalg

from robustkernel._base.arrays import Array, Matrix, like, namespace, take_rows
from robustkernel._base.threads import parallel_map
from robustkernel._kernels.expansion import Expansion
from robustkernel._kernels.functions import FittedKernel, is_precomputed
from robustkernel._kernels.landmarks import Basis, Landmarks

_CANDIDATES_PER_LANDMARK = 8


@dataclass(frozen=True, eq=False)
class JoinedBasis:
    """Maps rows to a constant 1, then to each kernel's features on its own landmarks."""

    bases: tuple[Basis, ...]
    dtype: str

    @classmethod
    def fit(
        cls,
        kernels: Sequence[FittedKernel],
        X: Matrix,
        weights: np.ndarray,
        rank: int,
        dtype: str,
        seed: int,
    ) -> "JoinedBasis":
        """Give each kernel up to `rank` landmarks, all from one sample of the rows."""
        if not is_precomputed(kernels[0]):
            sample = sample_rows(weights, _CANDIDATES_PER_LANDMARK * max(rank, 128), seed)
            X, weights = take_rows(X, sample), weights[sample]

        def fit(index: int) -> Basis:
            return (
                Landmarks(kernels[index], X, weights, rank, dtype, seed + index).grown(rank).basis
            )

        return cls(tuple(parallel_map(fit, range(len(kernels)))), dtype)

    @property
    def rank(self) -> int:
        return sum(basis.rank for basis in self.bases)

    @property
    def spans(self) -> list[slice]:
        """Where each kernel's features are."""
        edges = np.cumsum([1, *(basis.rank for basis in self.bases)]).tolist()
        return [slice(start, stop) for start, stop in pairwise(edges)]

    def features(self, X: Matrix, known: Array | None = None) -> Array:
        """Return (1 + rank, rows) features. This basis never grows, so none are `known`."""
        ones = like(np.ones(X.shape[0]), X, self.dtype)
        shape = (1 + self.rank, X.shape[0])
        features = namespace(X).empty(shape, dtype=ones.dtype, device=ones.device)
        features[0] = ones
        for basis, span in zip(self.bases, self.spans, strict=True):
            features[span] = basis.features(X)[1:]
        return features

    def in_float64(self) -> "JoinedBasis":
        return JoinedBasis(tuple(basis.in_float64() for basis in self.bases), "float64")

    def origins(self) -> list[np.ndarray]:
        """Return what centring took from each kernel's features."""
        return [
            linalg.solve_triangular(basis.cholesky, basis.mean, lower=True) for basis in self.bases
        ]

    def expansion(self, coef: np.ndarray) -> Expansion:
        """Turn coefficients, (outputs, 1 + rank), into a term for each kernel that has any."""
        parts = [
            basis.expansion(np.pad(coef[:, span], ((0, 0), (1, 0))))
            for basis, span in zip(self.bases, self.spans, strict=True)
            if coef[:, span].any()
        ]
        return sum(parts, Expansion((), coef[:, 0]))


def sample_rows(weights: np.ndarray, most: int, seed: int) -> np.ndarray:
    """Return the sorted positions of at most `most` random rows that have weight."""
    used = np.flatnonzero(weights)
    return np.sort(np.random.default_rng(seed).choice(used, min(most, len(used)), replace=False))

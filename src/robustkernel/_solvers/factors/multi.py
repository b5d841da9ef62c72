"""One low-rank factor per kernel, on shared row blocks, which serves any kernel weights."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from robustkernel._base.arrays import (
    Array,
    Matrix,
    is_dask,
    like,
    map_rows,
    namespace,
    on_accelerator,
    row_spans,
    take_rows,
    to_numpy,
)
from robustkernel._base.memory import free_memory, require_memory
from robustkernel._kernels.expansion import Expansion
from robustkernel._kernels.functions import FittedKernel, is_precomputed
from robustkernel._kernels.joined import JoinedBasis, sample_rows
from robustkernel._solvers.dca import Solution, minimise
from robustkernel._solvers.factors.base import FLOAT32_STIFFNESS, STATE_ARRAYS
from robustkernel._solvers.inverse import Step
from robustkernel._solvers.problems import Labels, Options, Problems
from robustkernel._solvers.ridge import FeatureRidge
from robustkernel._solvers.rows.blocks import FeatureBlock
from robustkernel._solvers.rows.local import BLOCK_ROWS
from robustkernel._solvers.rows.placement import open_rows

# Under "auto" the kernels share this many features, so that more kernels cost little more.
_AUTO_FEATURES = 2560
_AUTO_RANKS = (16, 1024)
_AUTO_FEATURE_BYTES = 2**32
# Every group of blocks holds its part of the Gram matrix at once, so it is summed in strips.
_STRIPS, _NARROWEST_STRIP = 8, 256
_FLOAT32_ROWS, _FLOAT32_TOL, _FLOAT32_OFFSET = 5000, 1e-3, 100.0
_ROUNDING = {"float32": 1e-5, "float64": 1e-12}


class MultiFactor:
    """The kernels' features, and how much of each kernel they hold.

    `scatters` are the kernels' `tr(S_T) / n`, and zero for a constant one. `missed` is the share
    of each that its features leave out. `options.rank` is the most landmarks for one kernel.
    """

    _gram: Array  # only ADMM needs it, so it is summed on demand

    def __init__(
        self,
        kernels: Sequence[FittedKernel],
        X: Matrix,
        labels: Labels,
        sets: np.ndarray,
        options: Options,
        effort: float = 1.0,
    ) -> None:
        dtype = _precision(kernels, X, labels.weights, options)
        budget = _Budget(X, len(labels.targets), len(kernels), dtype, options.max_memory)
        rank = budget.auto_rank(effort) if options.rank == "auto" else options.rank
        rank = min(int(rank or 0), X.shape[0])
        what = f"A fit of {len(kernels)} kernels at rank {rank:,} on {X.shape[0]:,} rows"
        require_memory(budget.least(rank), options.max_memory, what, X)
        options.report(f"Factorising at rank {rank}", 0.0)
        self.basis = JoinedBasis.fit(kernels, X, labels.weights, rank, dtype, options.seed)
        # Only now is it known how many features the kernels have: a linear one may have few.
        require_memory(budget.least(self.basis.rank), options.max_memory, what, X)
        self._X, self._labels, self._sets, self.n_rows = X, labels, sets, X.shape[0]
        self.max_memory, self.mean_weight = options.max_memory, float(labels.weights.mean())
        diagonals = _mean_diagonals(kernels, X, labels.weights)
        self._open(budget.for_features(self.basis.rank))
        try:
            self.scatters, self.missed = self._measure(diagonals)
        except BaseException:
            self.close()
            raise

    @property
    def rank(self) -> int:
        return max(basis.rank for basis in self.basis.bases)

    def by_feature(self, coefficients: np.ndarray, constant: float) -> np.ndarray:
        """Repeat each kernel's coefficient for its features, after one for the constant."""
        ranks = [basis.rank for basis in self.basis.bases]
        return np.repeat([constant, *coefficients], [1, *ranks])

    def solve(self, coefficients: np.ndarray, problems: Problems, options: Options) -> Solution:
        """Solve problems with any loss on the sum of the kernels, each times its coefficient."""
        if self.is_stiff(problems.C.max()):
            self.use_float64()
        if self._gram is None:
            self._gram = self._summed_gram()
        self.rows.each(FeatureBlock.rescale_distances, self.by_feature(coefficients, 0))
        ridge = WeightedRidge(self._gram, self.by_feature(coefficients, 1) ** 0.5, self.basis.dtype)
        return minimise(self.rows, ridge, problems, options)

    def is_stiff(self, cost: float) -> bool:
        """Whether float32 is too coarse for this `C`, on kernels of unit scatter."""
        return bool(cost * self.mean_weight > FLOAT32_STIFFNESS)

    def use_float64(self) -> bool:
        """Compute the same features again in float64, memory allowing. Return whether it did."""
        counts = len(self._labels.targets), len(self.basis.bases)
        budget = _Budget(self._X, *counts, "float64", self.max_memory)
        feature_bytes = budget.for_features(self.basis.rank)
        if self.basis.dtype == "float64" or feature_bytes < 0:
            return False
        self.close()
        self.basis = self.basis.in_float64()
        self._open(feature_bytes)
        return True

    def expansion(self, coef: Array) -> Expansion:
        return self.basis.expansion(to_numpy(coef))

    def close(self) -> None:
        self.rows.close()
        self._gram = None

    def _open(self, feature_bytes: float) -> None:
        self._gram = None
        self.rows = open_rows(self._X, self._labels.codes, self._labels.weights, self._sets)
        self.rows.use(self.basis, feature_bytes)

    def _summed_gram(self) -> Array:
        size = 1 + self.basis.rank
        gram = like(np.zeros((size, size)), self._X)
        for strip in row_spans(size, max(_NARROWEST_STRIP, -(-size // _STRIPS))):
            part = self.rows.total(FeatureBlock.gram, strip.start, strip.stop)
            gram[strip, : strip.stop], gram[: strip.stop, strip] = part, part.T
        return gram

    def _measure(self, diagonals: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        sums = self.rows.total(FeatureBlock.moments)
        means, squares = sums / sums[0, 0]
        spans, origins = self.basis.spans, self.basis.origins()
        held = np.array([(squares[span] - means[span] ** 2).sum() for span in spans])
        centres = [means[span] + origin for span, origin in zip(spans, origins, strict=True)]
        missed = diagonals - held - [centre @ centre for centre in centres]
        rounding = _ROUNDING[self.basis.dtype] * diagonals
        missed = np.where(missed > rounding, missed, 0.0)
        scatters = np.where(held + missed > rounding, held + missed, 0.0)
        return scatters, missed / np.where(scatters > 0, scatters, np.inf)


class WeightedRidge:
    """The f-step with the penalty ``sum_j (w_j / roots_j)**2``; a root of zero drops its feature.

    Multiplying a kernel by `d` is the same as dividing the penalty on its features by `d`, so the
    row blocks never hear of the weights.
    """

    def __init__(self, gram: Array, roots: np.ndarray, dtype: str) -> None:
        used = np.flatnonzero(roots)
        self._size, self._used, self._roots = len(roots), like(used, gram), like(roots[used], gram)
        scaled = gram[self._used[:, None], self._used]
        scaled *= self._roots
        scaled *= self._roots[:, None]
        self._plain = FeatureRidge(scaled, dtype)
        self.total_weight, self.dtype = self._plain.total_weight, dtype

    def zeros(self, count: int) -> Array:
        xp, roots = namespace(self._roots), self._roots
        return xp.zeros((count, self._size), dtype=roots.dtype, device=roots.device)

    def step(self, rho: np.ndarray) -> Step:
        plain = self._plain.step(rho)

        def step(sums: Array) -> Array:
            coef = self.zeros(sums.shape[0])
            coef[:, self._used] = plain(sums[:, self._used] * self._roots) * self._roots
            return coef

        return step

    def norms(self, coef: Array, dual_sums: Array) -> tuple[Array, Array]:
        used, roots = self._used, self._roots
        return self._plain.norms(coef[:, used] / roots, dual_sums[:, used] * roots)


class _Budget:
    """The memory that a fit needs, as a function of the number of features over all kernels."""

    def __init__(
        self, X: Matrix, n_problems: int, n_kernels: int, dtype: str, limit: int | None
    ) -> None:
        self._X, self._n_problems, self._n_kernels, self._limit = X, n_problems, n_kernels, limit
        self._itemsize = np.dtype(dtype).itemsize
        self._local_rows = 0 if is_dask(X) else X.shape[0]

    def least(self, size: int) -> float:
        """Return the bytes that cannot be saved; under max_memory the features can wait on disk."""
        n_rows, itemsize = self._local_rows, self._itemsize
        spills = self._limit is not None and not on_accelerator(self._X)
        features = 0 if spills else n_rows * size * itemsize
        squares, in_flight = 6 * 8 * size**2, 6 * min(n_rows, BLOCK_ROWS) * size * itemsize
        state = n_rows * (40 + self._n_problems * STATE_ARRAYS * itemsize)
        # Per problem, in float64: passes over the blocks, past moves, and the weights' Hessian.
        working = 2 * min(n_rows, 2 * BLOCK_ROWS) + (30 + 5 * self._n_kernels) * size
        return features + squares + in_flight + state + 8 * self._n_problems * working

    def for_features(self, size: int) -> float:
        return 0.7 * ((self._limit or np.inf) - self.least(size))

    def auto_rank(self, effort: float) -> int:
        (least, most), n_kernels = _AUTO_RANKS, self._n_kernels
        room = min(_AUTO_FEATURE_BYTES, free_memory(self._X) / 3)
        rank = int(np.clip(effort * _AUTO_FEATURES / n_kernels, least, most))
        while rank > least and (
            self._local_rows * rank * n_kernels * self._itemsize > room
            or self.least(rank * n_kernels) > (self._limit or np.inf)
        ):
            rank = max(least, rank * 7 // 8)
        return rank


def _precision(
    kernels: Sequence[FittedKernel], X: Matrix, weights: np.ndarray, options: Options
) -> str:
    """Choose float32 for many rows, unless some kernel varies by little against its size."""
    if X.shape[0] <= _FLOAT32_ROWS or options.tol < _FLOAT32_TOL:
        return "float64"
    positions = sample_rows(weights, 128, options.seed)
    rows = take_rows(X, positions)
    positions = positions if is_precomputed(kernels[0]) else np.arange(len(positions))
    matrices = (kernel(rows, kernel.centres(rows, positions)) for kernel in kernels)
    sizes, means = np.array([(K.diagonal().mean(), K.mean()) for K in matrices]).T
    return "float32" if (sizes <= _FLOAT32_OFFSET * (sizes - means)).all() else "float64"


def _mean_diagonals(kernels: Sequence[FittedKernel], X: Matrix, weights: np.ndarray) -> np.ndarray:
    sums = partial(_diagonal_sums, kernels)
    parts = [sums(X, weights)] if is_precomputed(kernels[0]) else map_rows(sums, X, weights)
    return np.sum(parts, axis=0) / weights.sum()


def _diagonal_sums(kernels: Sequence[FittedKernel], X: Matrix, weights: np.ndarray) -> np.ndarray:
    return np.array([to_numpy(kernel.diagonal(X)) @ weights for kernel in kernels])

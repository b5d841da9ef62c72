"""The low-rank factor: features on landmarks, held by row blocks."""

from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial

import numpy as np

from robustkernel._base.arrays import (
    Array,
    Matrix,
    is_dask,
    namespace,
    on_accelerator,
    stored_width,
    to_numpy,
)
from robustkernel._base.memory import free_memory, require_memory
from robustkernel._kernels.expansion import Expansion
from robustkernel._kernels.functions import FittedKernel, is_precomputed
from robustkernel._kernels.landmarks import Landmarks
from robustkernel._solvers.dca import Solution, Start, minimise
from robustkernel._solvers.factors.base import STATE_ARRAYS, STATE_BYTES, Factor, Purpose
from robustkernel._solvers.factors.rank import (
    explained_shares,
    least_refitted_rank,
    most_rows_for_sweeps,
    worthwhile_gain,
)
from robustkernel._solvers.factors.remainder import Remainder
from robustkernel._solvers.problems import Labels, Options, Problems
from robustkernel._solvers.ridge import FeatureRidge
from robustkernel._solvers.rows.blocks import FeatureBlock
from robustkernel._solvers.rows.local import BLOCK_ROWS, decision_values
from robustkernel._solvers.rows.placement import open_rows

_AUTO_RANKS = (128, 256, 512, 1024, 2048)
_AUTO_FEATURE_BYTES = 2**32
_MODEL_BYTES = 2**28
# The rank stops growing once the rest of the kernel could fit only this many degrees of freedom.
_NEGLIGIBLE_FREEDOM = 1.0
_HEAD_START_ROWS, _THINNING = 200_000, 11


class LowRankFactor(Factor):
    """Has `options.rank` landmarks, or under "auto" none until `refine` is called."""

    def __init__(
        self,
        kernel: FittedKernel,
        X: Matrix,
        labels: Labels,
        sets: np.ndarray,
        dtype: str,
        options: Options,
    ) -> None:
        self._X, self._labels, self._dtype, self._options = X, labels, dtype, options
        self._sets = sets
        self._itemsize = np.dtype(dtype).itemsize
        self._ranks = self._auto_ranks() if options.rank == "auto" else [int(options.rank or 0)]
        what = f"A fit of rank {self._ranks[0]:,} on {X.shape[0]:,} rows"
        require_memory(self._least_bytes(self._ranks[0]), options.max_memory, what, X)
        self._landmarks = Landmarks(kernel, X, labels.weights, self._ranks[-1], dtype, options.seed)
        self._rows = self._blocks = open_rows(X, labels.codes, labels.weights, sets)
        self._gram: Array = None
        self._promising = False  # whether the last doubling was worth its cost
        if options.rank != "auto":
            self._grow(self._ranks[0], 0.0)

    @property
    def rank(self) -> int:
        return self._landmarks.basis.rank

    def refine(self, Cs: Sequence[float], purpose: Purpose) -> None:
        negligible = self._negligible(max(Cs))
        for rank in self._ranks if self._options.rank == "auto" else ():
            if rank <= self.rank:
                continue
            if self._gram is not None and not self._pays(Cs, purpose):
                return
            self._grow(rank, negligible if self.rank else 0.0)

    def unseen_share(self) -> float:
        landmarks = self._landmarks
        return landmarks.residual / landmarks.scale if self._options.rank == "auto" else 0.0

    def train_on(self, sets: np.ndarray) -> None:
        self._sets = sets
        self._rows.each(FeatureBlock.train_on, sets)

    def head_start(self, problems: Problems, options: Options) -> Start | None:
        """On many rows, solve on a few of them first, each weighted to stand for the rest."""
        X, labels, thinned = self._X, self._labels, slice(None, None, _THINNING)
        if X.shape[0] < _HEAD_START_ROWS or is_dask(X) or len(problems) > self._batch_size():
            return None
        codes, weights = labels.codes[thinned], labels.weights[thinned] * _THINNING
        whole = np.bincount(labels.codes, labels.weights)
        if not np.allclose(np.bincount(codes, weights, len(whole)), whole, rtol=0.2, atol=0):
            return None  # DCA would not recover a class that the start has missed
        with closing(open_rows(X[thinned], codes, weights, self._sets[:, thinned])) as rows:
            rows.use(self._landmarks.basis, self._feature_budget() / 4)
            ridge = FeatureRidge(rows.total(FeatureBlock.gram, 0), self._dtype)
            solution = minimise(rows, ridge, problems, replace(options.within(0.5), progress=None))
        return Start(solution.coef, solution.rho)

    def values(self, coef: Array) -> np.ndarray:
        return decision_values(self._rows, coef)

    def model(self, coef: Array, dual_sums: Array) -> tuple[Expansion, np.ndarray]:
        basis = self._landmarks.basis
        return basis.expansion(to_numpy(coef)), basis.positions

    def finished(
        self, problems: Problems, solution: Solution, shares: np.ndarray
    ) -> Callable[[], tuple[Expansion, np.ndarray]]:
        complete = self._is_complete(problems.C.max())
        if complete or not self._can_sweep() or len(problems) > self._batch_size():
            return super().finished(problems, solution, shares)
        basis, members = self._landmarks.basis, self._sets[problems.fold[0]]
        parts = (basis, self._X, self._labels, members, self._rows, self._ridge, problems)
        return partial(Remainder(*parts).model, solution, shares, self._options)

    def close(self) -> None:
        self._blocks.close()

    def _can_sweep(self) -> bool:
        """Whether sweeps of the kernel's remainder are allowed, and cheaper than doubling."""
        n_rows, options = int(np.count_nonzero(self._labels.weights)), self._options
        width = stored_width(self._X)
        fits = 8 * n_rows * width <= min(_MODEL_BYTES, self._spare_bytes() / 4)
        allowed = options.rank == "auto" and not is_dask(self._X)
        most_rows = most_rows_for_sweeps(self.rank, self._X.shape[1], self._promising)
        return allowed and fits and n_rows <= most_rows

    def _negligible(self, C: float) -> float:
        return _NEGLIGIBLE_FREEDOM / (2 * C * self._labels.weights.sum())

    def _is_complete(self, C: float) -> bool:
        return self._landmarks.residual <= self._negligible(C)

    def _pays(self, Cs: Sequence[float], purpose: Purpose) -> bool:
        if self._is_complete(max(Cs)) or self._options.out_of_time():
            return False
        sums = to_numpy(self._rows.total(FeatureBlock.class_sums, self._labels.n_classes))
        ranks = [(self.rank + 1) // 2, self.rank]
        n_rows = int(np.count_nonzero(self._labels.weights))
        tried = {min(Cs), float(np.median(Cs)), max(Cs)}
        half, whole = explained_shares(to_numpy(self._gram), sums, n_rows, ranks, sorted(tried))
        width, screening = self._X.shape[1], purpose == "screening"
        needed = partial(worthwhile_gain, whole, n_rows, width, self.rank, screening=screening)
        self._promising = bool(whole - half > needed(stiffness=None))
        has_columns = not is_precomputed(self._landmarks.basis.kernel)
        if purpose == "refit" and has_columns and self.rank < least_refitted_rank(width):
            return True
        if not self._can_sweep():
            return self._promising
        stiffness = max(Cs) * self._landmarks.scale * self._labels.weights.mean()
        return bool(whole - half > needed(stiffness=stiffness))

    def _grow(self, rank: int, negligible: float) -> None:
        known = 0 if self._gram is None else self._gram.shape[0]
        self._options.report(f"Factorising at rank {rank}", 0.0)
        basis = self._landmarks.grow(rank, negligible)
        if known > basis.rank:
            return
        self._blocks.use(basis, self._feature_budget())
        added = self._rows.total(FeatureBlock.gram, known)
        if known:
            xp = namespace(added)
            added = xp.concat([xp.concat([self._gram, added[:, :known].T], axis=1), added])
        self._gram, self._ridge = added, FeatureRidge(added, self._dtype)

    def _auto_ranks(self) -> list[int]:
        limit, n_rows = self._options.max_memory, self._X.shape[0]
        room = np.inf if is_dask(self._X) else min(_AUTO_FEATURE_BYTES, free_memory(self._X) / 3)
        fitting = [
            rank
            for rank in _AUTO_RANKS[1:]
            if rank * n_rows * self._itemsize <= room
            and self._least_bytes(rank) <= (limit or np.inf)
        ]
        return sorted({min(rank, n_rows) for rank in (_AUTO_RANKS[0], *fitting)})

    def _least_bytes(self, rank: int) -> float:
        """Return what one problem needs; under max_memory the features can wait on disk."""
        n_rows = 0 if is_dask(self._X) else self._X.shape[0]
        spills = self._options.max_memory is not None and not on_accelerator(self._X)
        features = 0 if spills else n_rows * rank * self._itemsize
        labels, squares = 40 * n_rows, 8 * 8 * rank**2
        in_flight = 6 * min(n_rows, BLOCK_ROWS) * rank * self._itemsize
        return features + labels + squares + in_flight + n_rows * STATE_ARRAYS * self._itemsize

    def _spare_bytes(self) -> float:
        return (self._options.max_memory or np.inf) - self._least_bytes(self.rank)

    def _feature_budget(self) -> float:
        return 0.6 * self._spare_bytes()

    def _batch_size(self) -> int:
        per_problem = STATE_ARRAYS * self._blocks.largest_share * self._itemsize
        room = free_memory(self._X) / 3 if on_accelerator(self._X) else STATE_BYTES
        return 1 + int(min(room, 0.2 * self._spare_bytes()) / per_problem)

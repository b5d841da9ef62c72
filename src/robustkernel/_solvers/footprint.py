"""The sizes that a plan is made from, and the memory that a fit of those sizes needs."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import inf
from typing import Literal, Self

import numpy as np

from robustkernel._base.arrays import (
    Matrix,
    is_dask,
    is_tensor,
    on_accelerator,
    spread,
    stored_width,
    take_rows,
    to_numpy,
)
from robustkernel._base.memory import free_memory
from robustkernel._kernels.functions import FittedKernel, is_precomputed

_STATE_ARRAYS = 16  # per problem and row, that a solver keeps between iterations
_MATRICES = 5  # an exact kernel, and its factors or the workspace of an eigendecomposition
# The most bytes of one kernel's features, of several kernels', of a batch's state and of a swept
# model, unless there is less room.
_FEATURE_BYTES, _SHARED_BYTES, _STATE_BYTES, _MODEL_BYTES = 2**31, 2**32, 2**30, 2**28
_MEASURED_ROWS, _PAIRED_ROWS = 2000, 128


@dataclass(frozen=True)
class Sizes:
    """The rows, where they live, and how large the kernel's values are on them."""

    n_rows: int
    n_weighted: int
    n_columns: int
    row_width: int  # how many numbers a row holds
    place: Literal["host", "tensor", "device", "cluster"] = "host"
    free_bytes: float = inf
    mean_weight: float = 1.0
    mean_diagonal: float = 1.0
    largest_diagonal: float = 1.0
    offset: float = 1.0  # among several kernels, the largest ratio of mean diagonal to scatter

    @classmethod
    def of(cls, kernel: FittedKernel, X: Matrix, weights: np.ndarray) -> Self:
        used, precomputed = np.flatnonzero(weights), is_precomputed(kernel)
        positions = spread(used, _MEASURED_ROWS)
        diagonal = kernel.diagonal(X if precomputed else take_rows(X, positions))
        return cls(
            n_rows=X.shape[0],
            n_weighted=len(used),
            n_columns=0 if precomputed else X.shape[1],
            row_width=1 if precomputed else stored_width(X),
            place=_place(X),
            free_bytes=free_memory(X),
            mean_weight=float(weights.mean()),
            mean_diagonal=float(to_numpy(diagonal).mean()),
            largest_diagonal=float(to_numpy(diagonal).max()),
        )


@dataclass(frozen=True)
class Footprint:
    """Bytes as a function of the number of features. `limit` is the user's `max_memory`."""

    sizes: Sizes
    dtype: str
    limit: int | None = None
    n_kernels: int = 0  # that share the factor, if their weights are learned on it
    n_problems: int = 1
    block_rows: int = 4096

    def exact(self) -> int:
        n_rows = self.sizes.n_rows
        return n_rows * (_MATRICES * n_rows + 2 * _STATE_ARRAYS) * self._itemsize

    def least(self, rank: int) -> float:
        """Return the bytes that cannot be saved; under a limit the features can wait on disk."""
        n_rows, itemsize = self._local_rows, self._itemsize
        spills = self.limit is not None and self.sizes.place != "device"
        features = 0 if spills else n_rows * rank * itemsize
        in_flight = 6 * min(n_rows, self.block_rows) * rank * itemsize
        state = n_rows * (40 + self.n_problems * _STATE_ARRAYS * itemsize)
        if not self.n_kernels:
            return features + in_flight + state + 64 * rank**2
        # Per problem, in float64: passes over the blocks, past moves, and the weights' Hessian.
        working = 2 * min(n_rows, 2 * self.block_rows) + (30 + 5 * self.n_kernels) * rank
        return features + in_flight + state + 48 * rank**2 + 8 * self.n_problems * working

    def affords(self, rank: int) -> bool:
        """Whether to go to this rank unasked."""
        room = min(_SHARED_BYTES if self.n_kernels else _FEATURE_BYTES, self.sizes.free_bytes / 3)
        return self._local_rows * rank * self._itemsize <= room and self._spare(rank) >= 0

    def has_room_for_exact(self) -> bool:
        return self.exact() <= (self.limit or inf)

    def has_room_for_sweeps(self, rank: int) -> bool:
        model = 8 * self.sizes.n_weighted * self.sizes.row_width
        return self.sizes.place != "cluster" and model <= min(_MODEL_BYTES, self._spare(rank) / 4)

    def for_features(self, rank: int) -> float:
        """Return the bytes of features that one process may hold in memory."""
        return 0.6 * self._spare(rank)

    def curvature_rows(self) -> int:
        """Return how many rows the problems with a Hessian of their own may hold together.

        With its factors, such a row takes up to six times the memory of its features.
        """
        return 2000 if self.limit is None else 500

    def batch_size(self, rank: int | None, rows_held: int) -> int:
        """Return how many problems to solve at once. The `rank` of an exact factor is None."""
        per_problem = _STATE_ARRAYS * rows_held * self._itemsize
        if rank is None:
            room = min(256 * 2 * per_problem, (self.limit or inf) - self.exact())
            return 1 + int(room / (2 * per_problem))
        most = self.sizes.free_bytes / 3 if self.sizes.place == "device" else _STATE_BYTES
        return 1 + int(min(most, 0.2 * self._spare(rank)) / per_problem)

    def _spare(self, rank: int) -> float:
        return (self.limit or inf) - self.least(rank)

    @property
    def _local_rows(self) -> int:
        return 0 if self.sizes.place == "cluster" else self.sizes.n_rows

    @property
    def _itemsize(self) -> int:
        return np.dtype(self.dtype).itemsize


def largest_offset(kernels: Sequence[FittedKernel], X: Matrix, weights: np.ndarray) -> float:
    """Return the most by which a kernel's mean diagonal exceeds its scatter, on a few rows."""
    positions = spread(np.flatnonzero(weights), _PAIRED_ROWS)
    rows = take_rows(X, positions)
    positions = positions if is_precomputed(kernels[0]) else np.arange(len(positions))
    matrices = (kernel(rows, kernel.centres(rows, positions)) for kernel in kernels)
    sizes, means = np.array([(K.diagonal().mean(), K.mean()) for K in matrices]).T
    return float(np.max(sizes / np.maximum(sizes - means, 1e-300 + 1e-16 * sizes)))


def _place(X: Matrix) -> Literal["host", "tensor", "device", "cluster"]:
    if is_tensor(X):
        return "device" if on_accelerator(X) else "tensor"
    return "cluster" if is_dask(X) else "host"

"""All the row blocks of a fit, addressed as one."""

from collections.abc import Callable
from functools import reduce
from operator import iadd
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Protocol

import numpy as np

from robustkernel._base.arrays import (
    Array,
    Matrix,
    is_tensor,
    on_accelerator,
    row_spans,
    to_numpy,
)
from robustkernel._base.threads import checkpoint, parallel_map
from robustkernel._solvers.rows.blocks import FeatureBlock, FeatureMap, KernelBlock

# Blocks are summed in this many fixed groups, so the result is the same on any number of cores.
_GROUPS = 16
BLOCK_ROWS = 4096
_DEVICE_ROWS = 2**21


class Rows(Protocol):
    """A `method` is one of a block's, called on every block with the same arguments."""

    def total(self, method: Callable[..., Array], *args: Any) -> Array:
        """Return the sum of the blocks' results."""

    def each(self, method: Callable[..., Any], *args: Any) -> list[Any]:
        """Return the blocks' results in row order."""


def decision_values(rows: Rows, coef: Array) -> np.ndarray:
    """Return the values of a low-rank factor's blocks, (problems, rows), in this process."""
    return np.concat([to_numpy(part) for part in rows.each(FeatureBlock.values, coef)], axis=1)


class KernelRows:
    """The single block of an exact fit."""

    def __init__(self, block: KernelBlock) -> None:
        self._block = block

    def total(self, method: Callable[..., Array], *args: Any) -> Array:
        return method(self._block, *args)

    def each(self, method: Callable[..., Any], *args: Any) -> list[Any]:
        return [method(self._block, *args)]


class FeatureRows:
    """Blocks in this process, which share its cores."""

    def __init__(
        self,
        X: Matrix,
        codes: np.ndarray,
        weights: np.ndarray,
        sets: np.ndarray,
    ) -> None:
        self.largest_share = X.shape[0]  # the most rows that one process holds
        self._spans = _block_spans(X)
        self._blocks = [FeatureBlock(X, span, codes, weights, sets) for span in self._spans]
        self._serial = is_tensor(X)
        self._folder: TemporaryDirectory[str] | None = None
        self._stale: set[int] = set()

    def use(self, basis: FeatureMap, budget: float = np.inf) -> None:
        """Switch to `basis`, keeping `budget` bytes of features in memory and the rest on disk.

        A block computes its features when it is next called, and so uses them while in cache.
        """
        budget = np.inf if self._serial else budget
        self._basis, self._stale = basis, set(range(len(self._blocks)))
        self._rows_held = budget / ((basis.rank + 1) * np.dtype(basis.dtype).itemsize)
        if self._folder is None and self._rows_held < self._spans[-1].stop:
            self._folder = TemporaryDirectory(prefix="robustkernel-")

    def total(self, method: Callable[..., Array], *args: Any) -> Array:
        def subtotal(group: slice) -> Array:
            indices = range(group.start, group.stop)
            return reduce(iadd, (self._call(index, method, args) for index in indices))

        groups = row_spans(len(self._blocks), -(-len(self._blocks) // _GROUPS))
        return reduce(iadd, parallel_map(subtotal, groups, serial=self._serial))

    def each(self, method: Callable[..., Any], *args: Any) -> list[Any]:
        indices = range(len(self._blocks))
        return parallel_map(lambda i: self._call(i, method, args), indices, serial=self._serial)

    def close(self) -> None:
        self._blocks.clear()
        if self._folder is not None:
            self._folder.cleanup()

    def _call(self, index: int, method: Callable[..., Any], args: tuple[Any, ...]) -> Any:
        checkpoint()
        if index in self._stale:
            spills = self._spans[index].stop > self._rows_held
            folder = Path(self._folder.name) if self._folder and spills else None
            self._blocks[index].prepare(self._basis, folder)
            self._stale.discard(index)
        return method(self._blocks[index], *args)


def _block_spans(X: Matrix) -> list[slice]:
    return row_spans(X.shape[0], _DEVICE_ROWS if on_accelerator(X) else BLOCK_ROWS)

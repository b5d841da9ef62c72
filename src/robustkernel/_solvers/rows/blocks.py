"""All the row blocks of a fit, addressed as one: in this process, or where the rows live."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from operator import iadd
from typing import Any, Protocol

import numpy as np

from robustkernel._base.arrays import (
    Array,
    Matrix,
    dask_client,
    is_dask,
    is_tensor,
    on_accelerator,
    row_spans,
)
from robustkernel._base.threads import checkpoint, parallel_map
from robustkernel._solvers.rows.features import FeatureBlock

# Blocks are summed in this many fixed groups, so the result is the same on any number of cores.
_GROUPS = 16

_DEVICE_ROWS = 2**21


class Blocks(Protocol):
    """A `method` is one of a block's, called on every block with the same arguments."""

    @property
    def rows_held(self) -> int:
        """The most rows that one process holds."""

    def total(self, method: Callable[..., Array], *args: Any) -> Array:
        """Return the sum of the blocks' results."""

    def each(self, method: Callable[..., Any], *args: Any) -> list[Any]:
        """Return the blocks' results in row order."""

    def derive(self, make: Callable[..., Any], *aligned: np.ndarray) -> "Blocks":
        """Return ``make(block, *parts)`` in each block's place.

        The parts are its rows of the `aligned` arrays, whose last axis has an entry per row.
        """


@dataclass(frozen=True, eq=False)
class LocalBlocks:
    """Blocks in this process, which share its cores unless they are `serial`."""

    blocks: Sequence[Any]
    spans: Sequence[slice]
    serial: bool = False

    @property
    def rows_held(self) -> int:
        return self.spans[-1].stop

    def total(self, method: Callable[..., Array], *args: Any) -> Array:
        def subtotal(group: slice) -> Array:
            return reduce(iadd, (_call(method, block, args) for block in self.blocks[group]))

        groups = row_spans(len(self.blocks), -(-len(self.blocks) // _GROUPS))
        return reduce(iadd, parallel_map(subtotal, groups, serial=self.serial))

    def each(self, method: Callable[..., Any], *args: Any) -> list[Any]:
        return parallel_map(lambda each: _call(method, each, args), self.blocks, serial=self.serial)

    def derive(self, make: Callable[..., Any], *aligned: np.ndarray) -> "LocalBlocks":
        def derived(index: int) -> Any:
            return make(self.blocks[index], *(each[..., self.spans[index]] for each in aligned))

        blocks = parallel_map(derived, range(len(self.blocks)), serial=self.serial)
        return replace(self, blocks=blocks)


def _call(method: Callable[..., Any], block: Any, args: tuple[Any, ...]) -> Any:
    checkpoint()
    return method(block, *args)


def place_rows(X: Matrix, weights: np.ndarray, most: int) -> Blocks:
    """Return the rows as feature blocks that have no basis yet, with at `most` so many each."""
    if not is_dask(X):
        return local_blocks(X, weights, most)
    if (client := dask_client()) is None:
        return local_blocks(X.compute(), weights, most)
    from robustkernel._solvers.rows.cluster import ClusterBlocks  # Dask is optional

    return ClusterBlocks.of_chunks(client, partial(local_blocks, most=most), X, weights)


def local_blocks(X: Matrix, weights: np.ndarray, most: int) -> LocalBlocks:
    spans = row_spans(X.shape[0], _DEVICE_ROWS if on_accelerator(X) else most)
    blocks = [FeatureBlock(X, span, weights[span]) for span in spans]
    return LocalBlocks(blocks, spans, serial=is_tensor(X))

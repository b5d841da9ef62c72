"""Row blocks that live on the workers of a Dask cluster.

Each chunk of rows becomes a shard that stays in its worker's memory. Dask knows a shard as a
function of its chunk, so after a worker is lost it makes a new one, whose blocks then rebuild
their state from the coefficients of the next message.
"""

import warnings
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial, reduce
from operator import add
from typing import Any
from uuid import uuid4

import dask
import numpy as np
from distributed import Client, Future, get_worker, wait

from robustkernel._base.arrays import Array, Matrix, Packed, chunk_spans
from robustkernel._solvers.rows.blocks import LocalBlocks

# A guess at a row's features or state, which tells the scheduler that a shard is costly to move.
_BYTES_PER_ROW = 512


class ClusterBlocks:
    """One task per chunk carries each message to its shard, and brings one result back."""

    def __init__(self, client: Client, shards: list[Future], spans: list[slice]) -> None:
        self._client, self._shards, self._spans = client, shards, spans
        wait(shards)
        holders = client.who_has(shards)
        self._homes = [list(holders[shard.key])[:1] for shard in shards]
        rows: Counter[str] = Counter()
        for home, span in zip(self._homes, spans, strict=True):
            rows[str(home)] += span.stop - span.start
        self.rows_held = max(rows.values())

    @classmethod
    def of_chunks(
        cls, client: Client, make: Callable[..., LocalBlocks], X: Matrix, weights: np.ndarray
    ) -> "ClusterBlocks":
        """Return the blocks that ``make(chunk, weights)`` gives on each chunk's worker."""
        pairs = zip(X.to_delayed().ravel(), chunk_spans(X), strict=True)
        chunks = [(chunk, span) for chunk, span in pairs if span.stop > span.start]
        task = dask.delayed(partial(_Shard.of_chunk, make))
        shards = [client.compute(task(chunk, Packed(weights[span]))) for chunk, span in chunks]
        return cls(client, shards, [span for _, span in chunks])

    def total(self, method: Callable[..., Array], *args: Any) -> Array:
        return reduce(add, self._send(LocalBlocks.total, method, args))

    def each(self, method: Callable[..., Any], *args: Any) -> list[Any]:
        return [part for parts in self._send(LocalBlocks.each, method, args) for part in parts]

    def derive(self, make: Callable[..., Any], *aligned: np.ndarray) -> "ClusterBlocks":
        with warnings.catch_warnings():
            # Scattering, which Dask advises for large data, would not survive a lost worker.
            warnings.filterwarnings("ignore", "Sending large graph")
            shared = self._client.submit(partial(_identity, make), pure=False)
            parts = ((shared, *(Packed(x[..., span]) for x in aligned)) for span in self._spans)
            return ClusterBlocks(self._client, self._submit(_Shard.derive, parts), self._spans)

    def _send(self, gather: Callable[..., Any], method: Callable[..., Any], args: Any) -> list[Any]:
        message = partial(_Shard.answer, gather=gather, method=method, args=args)
        futures = self._submit(message, [()] * len(self._shards))
        answers, homes = zip(*self._client.gather(futures), strict=True)
        self._homes = [[home] for home in homes]
        return list(answers)

    def _submit(self, task: Callable[..., Any], arguments: Iterable[Any]) -> list[Future]:
        """Call `task` on each shard with its own arguments, where the shard was last seen."""
        name, calls = uuid4().hex, zip(self._shards, self._homes, arguments, strict=True)
        return [
            self._client.submit(
                task,
                shard,
                *args,
                key=(f"robustkernel-{name}", index),
                workers=home or None,
                allow_other_workers=bool(home),
            )
            for index, (shard, home, args) in enumerate(calls)
        ]


@dataclass(eq=False)
class _Shard:
    blocks: LocalBlocks

    @classmethod
    def of_chunk(cls, make: Callable[..., LocalBlocks], X: Matrix, weights: Packed) -> "_Shard":
        return cls(make(X, weights.unpack()))

    def derive(self, make: Callable[..., Any], *aligned: Packed) -> "_Shard":
        return _Shard(self.blocks.derive(make, *(each.unpack() for each in aligned)))

    def answer(
        self, gather: Callable[..., Any], method: Callable[..., Any], args: tuple[Any, ...]
    ) -> tuple[Any, str]:
        return gather(self.blocks, method, *args), get_worker().address

    def __sizeof__(self) -> int:
        return self.blocks.rows_held * _BYTES_PER_ROW


def _identity(value: Any) -> Any:
    return value

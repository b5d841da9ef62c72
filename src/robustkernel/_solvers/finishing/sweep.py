"""Block descent on the duals of some rows, with the low-rank part of the model held still."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from robustkernel._base.arrays import row_spans
from robustkernel._solvers.problems import Problems
from robustkernel._solvers.stopping import Stopping
from robustkernel.losses import Loss

_BATCH_ROWS = 1400  # smaller batches take longer steps, but each has a fixed cost
_RELAXATION = 1.25  # the duals must also take over from the low-rank part, once that moves
_OVERSHOOT = 2.5  # the longest step, over the one that lowers the batch's objective most
_KINK_RATE = 3.0  # how far the slope at a kink moves for each unit of u
_PRUNED = 0.05  # the share of its squared duals that a direction goes without


class Swept(NamedTuple):
    duals: np.ndarray
    change: np.ndarray  # in the decision values
    lengths: np.ndarray  # of each problem's best step, on average; 1 would set them to the slopes
    moved: np.ndarray  # whether each problem's training set took the sweep


@dataclass(frozen=True, eq=False)
class Sweep:
    """Arrays are (problems, rows), with the rows in random order.

    `remainder(which, duals)` returns ``sum_i dual_i R(x_i, .)`` over some rows, on them all.
    """

    problems: Problems
    signs: np.ndarray
    costs: np.ndarray
    remainder: Callable[[np.ndarray, np.ndarray], np.ndarray]
    prunes: bool = True  # which rows it drops depends on the labels of all the problems

    def run(
        self, values: np.ndarray, duals: np.ndarray, least_gain: np.ndarray, stopping: Stopping
    ) -> Swept | None:
        """Move each batch's duals towards its slopes, as the batches before it have left them.

        A training set sits out if batches like its first would gain it under `least_gain`, which
        has an entry per problem. Return None if all of them do, or if time runs out.
        """
        batches = row_spans(values.shape[1], _BATCH_ROWS)
        duals, change = duals.copy(), np.zeros_like(values)
        taken, sizes = np.zeros((2, len(duals)))
        going, by_set = np.ones(len(duals), bool), self.problems.total_by_set
        for batch in batches:
            if stopping.out_of_time():
                return None
            slopes = self._slopes(batch, values[:, batch] + change[:, batch], duals[:, batch])
            wanted, costs = (slopes - duals[:, batch]) * going[:, None], self.costs[:, batch]
            wanted = _pruned(wanted) if self.prunes else wanted
            size = np.vecdot(wanted, wanted / np.where(costs > 0, 2 * costs, 1))
            if not size.any():
                continue
            moving = np.flatnonzero((wanted if self.prunes else costs).any(axis=0))
            direction = self.remainder(batch.start + moving, wanted[:, moving])
            norm = np.vecdot(wanted, direction[:, batch]).clip(0)
            lengths = size / np.where(size > 0, size + norm, 1)  # best for a squared loss's duals
            first = (by_set(sizes) == 0) & (by_set(size) > 0)
            going &= ~(first & (len(batches) * by_set(lengths * norm) / 2 < least_gain))
            if not going.any():
                return None
            lengths, size = lengths * going, size * going
            taken, sizes = taken + lengths * size, sizes + size
            # At a large C the duals' best step is far too long for the objective itself.
            bend = 2 * np.vecdot(costs, direction[:, batch] ** 2)
            longest = _OVERSHOOT * norm / np.where(norm > 0, norm + bend, 1)
            step = np.minimum(_RELAXATION * lengths, longest).clip(max=1)[:, None]
            duals[:, batch] += step * wanted
            change += step * direction
        lengths = np.divide(taken, sizes, out=np.ones(len(sizes)), where=sizes > 0)
        return Swept(duals, change, lengths, by_set(sizes) > 0) if sizes.any() else None

    def _slopes(self, batch: slice, values: np.ndarray, duals: np.ndarray) -> np.ndarray:
        """Return how fast each row's loss falls as its value rises: its dual at a solution."""
        signs, costs = self.signs[:, batch], self.costs[:, batch]
        u, held = 1 - signs * values, signs * duals / np.where(costs > 0, costs, 1)
        slopes = [_eased_slope(loss, u[run], held[run]) for loss, run in self.problems.runs()]
        return costs * signs * np.concat(slopes)


def _eased_slope(loss: Loss, u: np.ndarray, held: np.ndarray) -> np.ndarray:
    """Return the slope, but near the kink only move towards it from the one that a row `held`.

    A row on the margin would otherwise jump between the slopes of its two sides.
    """
    a, q = loss._weights(loss._residual(u).reshape(u.shape))
    smooth = 2 * q * np.where(u > 0, u, loss.tau**2 * u)
    return smooth + np.clip(held - smooth + _KINK_RATE * u, -loss.tau * a, a)


def _pruned(duals: np.ndarray) -> np.ndarray:
    """Drop the rows that add least. Any direction will do, and a short one makes a small model."""
    sizes = (duals**2).sum(axis=0)
    order = np.argsort(sizes)
    duals[:, order[np.cumsum(sizes[order]) < _PRUNED * sizes.sum()]] = 0
    return duals

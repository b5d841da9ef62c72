"""A batch of binary problems on the same rows."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Self

import numpy as np

from robustkernel.losses import Loss


@dataclass(frozen=True, eq=False)
class Problems:
    """Binary problems on the same rows. Each array has one entry per problem.

    Problem j minimises ``0.5 |w|**2 + sum_i cost_ji * loss_j(1 - y_ji f(x_i))``. Here `y_ji` is +1
    for the rows of class `target[j]`, and `cost_ji` is `C[j]`, times the row's weight, times
    `class_factors[j]` of its class, times how often training set `fold[j]` holds the row.
    """

    C: np.ndarray
    loss: np.ndarray  # positions in `losses`
    fold: np.ndarray
    target: np.ndarray
    class_factors: np.ndarray
    losses: tuple[Loss, ...]

    def __len__(self) -> int:
        return len(self.C)

    def take(self, which: np.ndarray | slice) -> Self:
        names = ("C", "loss", "fold", "target", "class_factors")
        return replace(self, **{name: getattr(self, name)[which] for name in names})

    def signs(self, codes: np.ndarray) -> np.ndarray:
        """Return `y`, (problems, rows), for rows of these classes."""
        return np.where(codes == self.target[:, None], 1.0, -1.0)

    def costs(self, codes: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Return the costs, (problems, rows), of rows that a training set holds once."""
        return (self.C[:, None] * self.class_factors)[:, codes] * weights

    def total_by_set(self, values: np.ndarray) -> np.ndarray:
        """Return, for each problem, the sum of `values` over the problems of its training set."""
        return np.bincount(self.fold, values)[self.fold]

    def per_loss(self, value: Callable[[Loss], float]) -> np.ndarray:
        """Return ``value(loss)`` for each problem."""
        return np.array([value(loss) for loss in self.losses])[self.loss]

    def needs_dca(self) -> np.ndarray:
        """Return whether each problem's loss differs from its convex start."""
        return self.per_loss(lambda loss: loss._needs_dca()) > 0

    def runs(self) -> list[tuple[Loss, slice]]:
        """Return each run of neighbouring problems that share a loss."""
        if len(self.losses) == 1:
            return [(self.losses[0], slice(None))]
        edges = [0, *(np.flatnonzero(np.diff(self.loss)) + 1), len(self)]
        return [(self.losses[self.loss[a]], slice(a, b)) for a, b in pairwise(edges)]

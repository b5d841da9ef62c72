"""What the solvers fit: a sign, a margin and a cost for each row.

    minimise  0.5 |w|**2 + sum_i cost_i loss(margin_i - sign_i f(x_i))

Classes have signs of +1 and -1, and a margin of 1. An amount has a sign of +1, and is its own
margin. Tolerances suit margins of about unit size.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise, product
from typing import Self, TypeAlias

import numpy as np

from robustkernel.losses import Loss

Settings: TypeAlias = Sequence[tuple[float, Loss]]


@dataclass(frozen=True, eq=False)
class Responses:
    """Each row's signs, margin and weight, for one or more outputs, and the sets to train on.

    The rows of a stratum share their signs and a factor on their weights, which spares an array of
    outputs by rows. Samples and default folds draw on every stratum.
    """

    strata: np.ndarray  # (rows,), numbered from zero
    margins: np.ndarray  # (rows,)
    weights: np.ndarray  # (rows,)
    sets: np.ndarray  # (sets, rows): how often each training set holds a row, or what share of it
    stratum_signs: np.ndarray  # (outputs, strata)
    stratum_costs: np.ndarray  # (strata,)

    @classmethod
    def of(
        cls,
        strata: np.ndarray,
        stratum_signs: np.ndarray,
        margins: np.ndarray | float,
        weights: np.ndarray,
        stratum_costs: np.ndarray | float = 1.0,
    ) -> Self:
        """Return responses with one training set, of all rows."""
        margins, everything = (
            np.broadcast_to(margins, len(strata)),
            np.ones((1, len(strata)), np.uint8),
        )
        costs = np.broadcast_to(stratum_costs, stratum_signs.shape[1])
        return cls(strata, margins, weights, everything, stratum_signs, costs)

    @property
    def n_outputs(self) -> int:
        return len(self.stratum_signs)

    @property
    def by_row(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """What a row block needs to pose `Problems` on its rows."""
        return self.strata, self.margins, self.sets

    def signs(self) -> np.ndarray:
        """Return +1 or -1 for each (output, row)."""
        return self.stratum_signs.take(self.strata, axis=1)

    def values(self) -> np.ndarray:
        """Return the (outputs, rows) scores that would leave no residual."""
        return self.signs() * self.margins

    def costs(self, fold: int | None = None) -> np.ndarray:
        """Return each row's weight times its stratum's cost, and times its count in a set."""
        costs = self.weights * self.stratum_costs[self.strata]
        return costs if fold is None else costs * self.sets[fold]

    def varies(self, fold: int, outputs: slice = slice(None)) -> bool:
        """Whether a training set asks any of these outputs to be more than a constant."""
        used = self.costs(fold) > 0
        signs = self.stratum_signs[outputs, np.unique(self.strata[used])]
        return bool((signs != signs[:, :1]).any() or len(np.unique(self.margins[used])) > 1)

    def take(self, rows: np.ndarray | slice) -> Self:
        strata, margins, sets = (each[..., rows] for each in self.by_row)
        return replace(self, strata=strata, margins=margins, weights=self.weights[rows], sets=sets)

    def on(self, sets: np.ndarray) -> Self:
        """Return the same responses with other training sets."""
        return replace(self, sets=sets)

    def only(self, outputs: slice) -> Self:
        return replace(self, stratum_signs=self.stratum_signs[outputs])

    def problems(
        self, settings: Settings, outputs: slice = slice(None), folds: Sequence[int] | None = None
    ) -> "Problems":
        """Return a problem for each (setting, training set, output), the last varying fastest."""
        losses = tuple(dict.fromkeys(loss for _, loss in settings))
        folds = range(len(self.sets)) if folds is None else folds
        axes = range(len(settings)), folds, range(self.n_outputs)[outputs]
        setting, fold, output = np.array(list(product(*axes))).T
        C = np.array([float(C) for C, _ in settings])
        loss = np.array([losses.index(loss) for _, loss in settings])
        by_stratum = self.stratum_signs[output], np.tile(self.stratum_costs, (len(output), 1))
        return Problems(C[setting], loss[setting], fold, output, *by_stratum, losses)


@dataclass(frozen=True, eq=False)
class Problems:
    """A batch of problems on the same rows. Each array has an entry, or a row, per problem.

    A row's cost is `C`, times its stratum's cost, times its weight, times how often training set
    `fold` holds it. So a held-out row has cost zero.
    """

    C: np.ndarray
    loss: np.ndarray  # positions in `losses`
    fold: np.ndarray
    output: np.ndarray
    stratum_signs: np.ndarray
    stratum_costs: np.ndarray
    losses: tuple[Loss, ...]

    def __len__(self) -> int:
        return len(self.C)

    def take(self, which: np.ndarray | slice) -> Self:
        names = ("C", "loss", "fold", "output", "stratum_signs", "stratum_costs")
        return replace(self, **{name: getattr(self, name)[which] for name in names})

    def signs(self, strata: np.ndarray) -> np.ndarray:
        """Return the signs, (problems, rows), of rows in these strata."""
        return self.stratum_signs.take(strata, axis=1)

    def costs(self, strata: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Return the costs, (problems, rows), of rows that a training set holds once."""
        return (self.C[:, None] * self.stratum_costs)[:, strata] * weights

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

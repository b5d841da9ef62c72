"""What is to be solved: the labels, a batch of binary problems on them, and the limits."""

import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise, product
from typing import Literal, Self, TypeAlias

import numpy as np

from robustkernel.losses import Loss

Status: TypeAlias = Literal["converged", "max_iter", "max_time"]


def worst_status(statuses: Iterable[Status]) -> Status:
    return max(statuses, key=["converged", "max_iter", "max_time"].index, default="converged")


@dataclass(frozen=True)
class Options:
    """The parameters that all estimators share, checked. `deadline` is on the monotonic clock."""

    rank: int | str | None = "auto"
    tol: float = 1e-3
    max_iter: int = 50_000
    deadline: float | None = None
    max_memory: int | None = None
    seed: int = 0
    progress: Callable[[str, float], None] | None = None
    n_settings: int = 1  # that a search compares on one kernel, also while it refits fewer
    stall: float = 0.0  # a DCA step that gains less than this share of the objective is the last

    def out_of_time(self) -> bool:
        return self.deadline is not None and time.monotonic() >= self.deadline

    def report(self, stage: str, share_done: float) -> None:
        if self.progress is not None:
            self.progress(stage, share_done)

    def part(self, start: float, share: float) -> Callable[[str, float], None]:
        """Return the progress callback of a piece of the work."""
        return lambda stage, done: self.report(stage, start + share * done)

    def within(self, share: float) -> Self:
        """Return these options with only a share of the time that is left."""
        if self.deadline is None:
            return self
        return replace(
            self, deadline=self.deadline - (1 - share) * (self.deadline - time.monotonic())
        )


@dataclass(frozen=True, eq=False)
class Labels:
    """Class codes from 0 to ``n_classes - 1``, with the weights of rows and of classes."""

    codes: np.ndarray
    n_classes: int
    weights: np.ndarray
    class_weight: np.ndarray | str | None = None

    @property
    def targets(self) -> np.ndarray:
        """The positive class of each binary problem."""
        return np.arange(self.n_classes) if self.n_classes > 2 else np.array([1])

    def signs(self) -> np.ndarray:
        """Return +1 or -1 for each (binary problem, row)."""
        return np.where(self.codes == self.targets[:, None], 1.0, -1.0)

    def class_factors(self, mask: np.ndarray | None = None) -> np.ndarray:
        """Return each class's weight, balanced on the rows in `mask` if so asked."""
        if not isinstance(self.class_weight, str):
            return np.ones(self.n_classes) if self.class_weight is None else self.class_weight
        weights = self.weights if mask is None else self.weights * mask
        totals = np.bincount(self.codes, weights, self.n_classes)
        present = totals > 0
        return totals.sum() / present.sum() / np.where(present, totals, np.inf)

    def costs(self, mask: np.ndarray | None = None) -> np.ndarray:
        """Return each row's weight times its class's, and zero outside `mask`."""
        costs = self.weights * self.class_factors(mask)[self.codes]
        return costs if mask is None else costs * mask

    def take(self, positions: np.ndarray | slice) -> Self:
        return replace(self, codes=self.codes[positions], weights=self.weights[positions])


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

    @classmethod
    def grid(
        cls,
        settings: Sequence[tuple[float, Loss]],
        labels: Labels,
        training_sets: np.ndarray,
        folds: Sequence[int] | None = None,
    ) -> Self:
        """Return a problem for each (setting, fold, class), with the class varying fastest."""
        losses = tuple(dict.fromkeys(loss for _, loss in settings))
        folds = range(len(training_sets)) if folds is None else folds
        factors = np.array([labels.class_factors(mask) for mask in training_sets])
        setting, fold, target = np.array(
            list(product(range(len(settings)), folds, labels.targets))
        ).T
        C = np.array([float(C) for C, _ in settings])
        loss = np.array([losses.index(loss) for _, loss in settings])
        return cls(C[setting], loss[setting], fold, target, factors[fold], losses)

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

"""The rows that a search fits on: all of them, or a sample on which to compare settings."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from robustkernel._base.arrays import Matrix, is_tensor, like, take_rows
from robustkernel._search.folds import Folds
from robustkernel._solvers.targets import Targets

_RAREST_KEPT = 50


@dataclass(frozen=True, eq=False)
class Sample:
    """`rows` are sorted positions in the data. `targets` has a set per split, then all rows."""

    X: Matrix
    targets: Targets
    folds: Folds
    rows: np.ndarray

    @classmethod
    def whole(cls, X: Matrix, targets: Targets, folds: Folds) -> Self:
        return cls(X, targets.on(folds.training_sets()), folds, np.arange(X.shape[0]))

    @property
    def splits(self) -> range:
        return range(len(self.folds.splits))

    @property
    def everything(self) -> int:
        """The position of the training set that has all rows."""
        return len(self.folds.splits)

    @cached_property
    def times_held_out(self) -> np.ndarray:
        """How many splits hold out each row, or NaN for none."""
        counts = np.zeros(len(self.rows), np.float32)
        for _, test in self.folds.splits:
            counts[test] += 1
        return np.where(counts > 0, counts, np.nan)

    def drawn(self, size: int, seed: int) -> "Sample":
        """Return random rows that have weight, topped up for rare classes. Larger draws nest."""
        if size >= len(self.rows):
            return self
        order = np.random.default_rng(seed).permutation(np.flatnonzero(self.targets.weights))
        codes = self.targets.codes[order]
        rare = [order[codes == code][:_RAREST_KEPT] for code in range(self.targets.n_classes)]
        rows = np.unique(np.concat([order[:size], *rare]))
        X = self.X[like(rows, self.X)] if is_tensor(self.X) else take_rows(self.X, rows)
        return Sample(X, self.targets.take(rows), self.folds.take(rows), rows)

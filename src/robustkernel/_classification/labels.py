"""Each row's class and weight, and the one-against-rest responses that a solver fits to them."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from robustkernel._base.weights import as_counts
from robustkernel._solvers.problems import Responses


@dataclass(frozen=True, eq=False)
class Labels:
    """`codes` run from 0 to ``n_classes - 1``.

    `records` are the separate observations that each row stands for, which its weight may repeat.
    """

    codes: np.ndarray
    n_classes: int
    weights: np.ndarray
    records: np.ndarray
    groups: np.ndarray | None = None  # numbers from zero
    class_weight: np.ndarray | str | None = None

    @classmethod
    def of(cls, codes: np.ndarray, n_classes: int, weights: np.ndarray | None = None) -> Self:
        """Return the labels of rows that are all separate records."""
        weights = np.ones(len(codes)) if weights is None else weights
        return cls(codes, n_classes, weights, as_counts(weights))

    @property
    def counts(self) -> np.ndarray:
        """The weights, scaled to the number of separate observations."""
        return self.weights * (self.records.sum() / self.weights.sum())

    @property
    def sizes(self) -> np.ndarray:
        return np.bincount(self.codes, self.weights, self.n_classes)

    @property
    def outputs(self) -> np.ndarray:
        """The positive class of each binary problem."""
        return np.arange(self.n_classes) if self.n_classes > 2 else np.array([1])

    @cached_property
    def responses(self) -> Responses:
        signs = np.where(np.arange(self.n_classes) == self.outputs[:, None], 1.0, -1.0)
        return Responses.of(self.codes, signs, 1.0, self.weights, self.class_costs(self.sizes))

    def class_costs(self, sizes: np.ndarray) -> np.ndarray:
        """Return each class's weight, which "balanced" takes from these `sizes`."""
        if not isinstance(self.class_weight, str):
            return np.ones(self.n_classes) if self.class_weight is None else self.class_weight
        return sizes.sum() / np.count_nonzero(sizes) / np.where(sizes > 0, sizes, np.inf)

    def take(self, rows: np.ndarray) -> Self:
        by_row = {name: getattr(self, name) for name in ("codes", "weights", "records", "groups")}
        return replace(self, **{name: a[rows] for name, a in by_row.items() if a is not None})


def rarity(sizes: np.ndarray) -> np.ndarray:
    """Return how rare each class is, from 0 at a third of the largest to 1 at a ninth.

    A class of a few rows counts as less rare: weighting it up to the size of the others would only
    weight up its noise.
    """
    ratio = sizes.max() / np.maximum(sizes, 1)
    return np.clip(np.log(ratio / 3) / np.log(3), 0, 1) * np.clip((sizes - 1) / 8, 0, 1)

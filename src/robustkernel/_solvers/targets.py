"""What is to be fitted: labels, weights and training sets, as columns of binary problems."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from typing import Self, TypeAlias

import numpy as np

from robustkernel._base.fences import as_counts
from robustkernel._solvers.problems import Problems
from robustkernel.losses import Loss

Settings: TypeAlias = Sequence[tuple[float, Loss]]


@dataclass(frozen=True, eq=False)
class Targets:
    """Class codes from 0 to ``n_classes - 1``, with the weights of rows and of classes.

    `training_sets` is (sets, rows): how often each set holds each row, or what share of it. None
    is one set of all rows.

    Under a margin loss, the best answer to a rare class that overlaps the others is a constant.
    With `lift_rare`, its problem has the two sides of equal weight, so that the scores rank it.
    """

    codes: np.ndarray
    n_classes: int
    weights: np.ndarray
    class_weight: np.ndarray | str | None = None
    training_sets: np.ndarray | None = None
    lift_rare: bool = False

    @cached_property
    def sets(self) -> np.ndarray:
        given = self.training_sets
        return np.ones((1, len(self.codes)), np.uint8) if given is None else given

    @property
    def outputs(self) -> np.ndarray:
        """The positive class of each binary problem."""
        return np.arange(self.n_classes) if self.n_classes > 2 else np.array([1])

    def signs(self) -> np.ndarray:
        """Return +1 or -1 for each (output, row)."""
        return np.where(self.codes == self.outputs[:, None], 1.0, -1.0)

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

    def rare_sides(self, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the class that each output may find rare among these rows, and how rare it is."""
        sizes = np.bincount(self.codes, counts, self.n_classes)
        classes = sizes.argmin(0, keepdims=True) if self.n_classes == 2 else self.outputs
        return classes, rarity(sizes)[classes] * self.lift_rare

    def take(self, rows: np.ndarray | slice) -> Self:
        sets = self.sets[:, rows]
        return replace(self, codes=self.codes[rows], weights=self.weights[rows], training_sets=sets)

    def on(self, sets: np.ndarray) -> Self:
        """Return the same labels with other training sets."""
        return replace(self, training_sets=sets)

    def problems(
        self, settings: Settings, outputs: slice = slice(None), folds: Sequence[int] | None = None
    ) -> Problems:
        """Return a problem for each (setting, training set, output), the last varying fastest."""
        losses = tuple(dict.fromkeys(loss for _, loss in settings))
        folds = range(len(self.sets)) if folds is None else folds
        axes = range(len(settings)), range(len(folds)), range(len(self.outputs))[outputs]
        setting, fold, output = np.array(list(product(*axes))).T
        C = np.array([float(C) for C, _ in settings])
        loss = np.array([losses.index(loss) for _, loss in settings])
        factors = np.array(
            [self.class_factors(each) * self._lifts(each) for each in self.sets[list(folds)]]
        )
        return Problems(
            C[setting],
            loss[setting],
            np.array(folds)[fold],
            self.outputs[output],
            factors[fold, output],
            losses,
        )

    def _lifts(self, mask: np.ndarray) -> np.ndarray:
        """Return (outputs, classes) factors that lower the common side where the other is rare."""
        counts = as_counts(self.weights)
        rare, strength = self.rare_sides(counts * mask)
        if not strength.any():
            return np.ones((len(self.outputs), self.n_classes))
        sizes = np.bincount(self.codes, counts * mask, self.n_classes)
        own = np.arange(self.n_classes) == rare[:, None]
        factors = np.where(own, 1, (sizes[rare] / sizes.max())[:, None] ** strength[:, None])
        # The total weight becomes Kish's effective size, so that a C means what it does on that
        # many rows. It is the same in every training set, whose scores then share one scale.
        scales = factors @ sizes / (factors**2 @ sizes) * (counts.sum() / sizes.sum()) ** strength
        return factors * scales[:, None]


def rarity(sizes: np.ndarray) -> np.ndarray:
    """Return how rare each class is, from 0 at a third of the largest to 1 at a ninth.

    `sizes` is (..., classes). A class of a few rows counts as less rare: weighting it up to the
    size of the others would only weight up its noise.
    """
    ratio = sizes.max(axis=-1, keepdims=True) / np.maximum(sizes, 1)
    return np.clip(np.log(ratio / 3) / np.log(3), 0, 1) * np.clip((sizes - 1) / 8, 0, 1)

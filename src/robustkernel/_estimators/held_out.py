"""The folds' models, to explain a training row by one that never saw its label.

The final model is drawn towards each label that it was fitted on, most of all towards a wrong one.
"""

from collections.abc import Iterator
from copy import copy
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from robustkernel._kernels.expansion import Expansion
from robustkernel._search.folds import Folds


@dataclass(frozen=True, eq=False)
class HeldOut:
    """`by_fold` has one fold's outputs after another's. `folds` is -1 for a row in none of them."""

    by_fold: Expansion
    folds: np.ndarray

    @classmethod
    def of(cls, by_fold: Expansion, folds: Folds, n_outputs: int) -> Self:
        numbers = np.full(folds.n_rows, -1, np.int8)
        for number, (_, test) in enumerate(folds.splits[: len(by_fold.intercept) // n_outputs]):
            numbers[test] = number
        return cls(by_fold, numbers)

    def models(self, estimator: Any, rows: np.ndarray) -> Iterator[tuple[Any, np.ndarray]]:
        """Yield stand-ins for the fitted `estimator`, and which of `rows` each should explain."""
        scales = estimator._oof_to_decision[0]
        for fold in np.unique(self.folds[rows]).tolist():
            model = copy(estimator)
            if fold >= 0:
                own = slice(fold * len(scales), (fold + 1) * len(scales))
                terms = [replace(term, coef=term.coef[:, own]) for term in self.by_fold.terms]
                used = tuple(term for term in terms if term.coef.any())
                model._expansion = Expansion(used, 0 * scales).rescaled(scales, 0 * scales)
            yield model, np.flatnonzero(self.folds[rows] == fold)

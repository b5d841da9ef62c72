"""What a search needs to know of a kind of target, such as classes or an amount."""

from collections.abc import Sequence
from typing import Protocol, Self

import numpy as np

from robustkernel._solvers.problems import Problems, Responses, Settings


class Target(Protocol):
    """A subclass gives `responses`, `counts`, `take` and `score`, and may refine the rest."""

    @property
    def responses(self) -> Responses:
        """Each row's signs, margin and weight. Their strata give the default folds."""

    @property
    def counts(self) -> np.ndarray:
        """How many separate observations each row stands for."""

    def take(self, rows: np.ndarray) -> Self:
        """Return the target of these rows alone."""

    def score(self, oof: np.ndarray, tests: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        """Judge (settings, rows, outputs) out-of-fold scores, which are NaN if there are none.

        Return each setting's mean log likelihood in each of the `tests`, and its gain: its whole
        log likelihood, less that of a model which ignores the features.
        """

    def shares(self, sets: np.ndarray) -> np.ndarray:
        """Return how far each of the training `sets` believes its rows, from its own rows alone."""
        return sets

    def problems(
        self, sets: np.ndarray, settings: Settings, outputs: slice, folds: Sequence[int]
    ) -> Problems:
        """Return the problems on some of the training `sets`, each from that set's rows alone."""
        return self.responses.on(sets).problems(settings, outputs, folds)

    def offsets(
        self, values: np.ndarray, sizes: np.ndarray, members: np.ndarray, outputs: slice
    ) -> np.ndarray:
        """Return what to add to one split's (mixtures, outputs, rows) scores, for all rows alike.

        It trained on the `members`, and each mixture's weights sum to its entry of `sizes`.
        """
        return np.zeros(values.shape[:2])

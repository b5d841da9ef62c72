"""Classes as the target of a search.

Under a margin loss, the best answer to a rare class that overlaps the others is a constant. So its
problem is balanced, and its scores are brought to one level in every fold and in the final model.
The calibration later restores its share. Class weights are costs for the decision alone.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from robustkernel._base.arrays import Matrix, spread, take_rows
from robustkernel._base.weights import as_counts
from robustkernel._classification.labels import Labels, rarity
from robustkernel._classification.ranking import held_out_likelihoods
from robustkernel._kernels.expansion import Expansion
from robustkernel._search.target import Target
from robustkernel._solvers.direct import is_least_squares
from robustkernel._solvers.problems import Problems, Responses, Settings

_MATCHED_ROWS = 4096
_MOST_STRETCH = 1.25  # a spread much below the folds' is that of overfitted rows after all


@dataclass(frozen=True, eq=False)
class ClassTarget(Target):
    labels: Labels

    @cached_property
    def responses(self) -> Responses:
        return replace(self.labels, class_weight=None).responses

    @property
    def counts(self) -> np.ndarray:
        return self.labels.counts

    def take(self, rows: np.ndarray) -> "ClassTarget":
        return ClassTarget(self.labels.take(rows))

    def score(self, oof: np.ndarray, tests: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        return held_out_likelihoods(oof, self.labels, tests)

    def problems(
        self, sets: np.ndarray, settings: Settings, outputs: slice, folds: Sequence[int]
    ) -> Problems:
        plain = self.responses.on(sets).problems(settings, outputs, folds)
        balance = self._shared_balance if is_least_squares(plain) else self._balanced
        factors = {fold: balance(sets[fold]) for fold in folds}
        pairs = zip(plain.fold.tolist(), plain.output, strict=True)
        return replace(plain, stratum_costs=np.array([factors[k][output] for k, output in pairs]))

    def offsets(
        self, values: np.ndarray, sizes: np.ndarray, members: np.ndarray, outputs: slice
    ) -> np.ndarray:
        """Give balanced outputs the mean of their signs over the training rows.

        A bounded loss barely determines their intercept, which would differ from fold to fold.
        """
        counts = self._rows * members
        if not (strengths := self._rare_sides(counts)[1][outputs]).any():
            return np.zeros(values.shape[:2])
        shares = counts / counts.sum()
        wanted = np.outer(sizes, self.responses.signs()[outputs] @ shares)
        return strengths * (wanted - values @ shares)

    def matched(self, model: Expansion, X: Matrix, oof: np.ndarray) -> Expansion:
        """Give the model's balanced outputs the mean and spread of `oof` (rows, outputs).

        A rare class's probability is exponential in its score, so a small difference from the folds
        would multiply it. Only rows of the common side are compared: they weigh too little to be
        overfitted.
        """
        classes, strengths = self._rare_sides(counts := self._rows)
        if not strengths.any():
            return model
        rows = spread(np.flatnonzero(np.isfinite(oof[:, 0]) & (counts > 0)), _MATCHED_ROWS)
        pair = np.array([model(take_rows(X, rows)), oof[rows]])
        common = counts[rows, None] * (self.labels.codes[rows, None] != classes)
        shares = common / np.maximum(common.sum(axis=0), 1e-300)
        mean, wanted_mean = means = (shares * pair).sum(axis=1)
        variance, wanted_variance = (shares * (pair - means[:, None]) ** 2).sum(axis=1) + 1e-12
        scales = np.minimum(np.sqrt(wanted_variance / variance), _MOST_STRETCH) ** strengths
        return model.rescaled(scales, mean + strengths * (wanted_mean - mean) - scales * mean)

    @cached_property
    def _rows(self) -> np.ndarray:
        """How many rows each stands for, copies included."""
        return as_counts(self.labels.weights)

    def _rare_sides(self, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the class that each output may find rare among these rows, and how rare it is."""
        labels = self.labels
        sizes = np.bincount(labels.codes, counts, labels.n_classes)
        classes = sizes.argmin(0, keepdims=True) if labels.n_classes == 2 else labels.outputs
        return classes, rarity(sizes)[classes]

    def _shared_balance(self, members: np.ndarray) -> np.ndarray:
        """Raise rare classes half way, in all outputs alike, which can then share one solve."""
        sizes = np.bincount(self.labels.codes, self._rows * members, self.labels.n_classes)
        factors = (sizes.max() / sizes.clip(1)).clip(1) ** (rarity(sizes) / 2)
        return np.tile(factors / np.average(factors, weights=sizes), (len(self.labels.outputs), 1))

    def _balanced(self, members: np.ndarray) -> np.ndarray:
        """Return (outputs, classes) factors that lower the common side where the other is rare."""
        counts, k = self._rows, self.labels.n_classes
        rare, strength = self._rare_sides(counts * members)
        if not strength.any():
            return np.ones((len(rare), k))
        sizes = np.bincount(self.labels.codes, counts * members, k)
        own = np.arange(k) == rare[:, None]
        factors = np.where(own, 1, (sizes[rare] / sizes.max())[:, None] ** strength[:, None])
        # The total weight becomes Kish's effective size, so that a C means what it does on that
        # many rows. It is the same in every training set, whose scores then share one scale.
        scales = factors @ sizes / (factors**2 @ sizes) * (counts.sum() / sizes.sum()) ** strength
        return factors * scales[:, None]

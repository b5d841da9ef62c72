"""A quick robust fit before the search, which tells each training set which of its rows to believe.

Every set judges its rows from its own amounts alone. So a wrong amount steers neither the metric
nor the kernel weights, and no row's amount reaches its own held-out prediction.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.linalg.lapack import dposv
from sklearn.utils import gen_batches

from robustkernel._base.arrays import Matrix, take_rows, to_numpy
from robustkernel._kernels.expansion import Expansion
from robustkernel._kernels.features import KernelFeatures
from robustkernel._kernels.functions import FittedKernel, is_precomputed
from robustkernel._regression.residuals import ResidualModel, Rows
from robustkernel._search.trials import draw_rows

MOST_ROWS, _RANK, _ROUNDS = 4000, 256, 3
_RIDGES = 10.0 ** np.arange(-2, 5)
ROWS_AT_ONCE = 2**14


@dataclass(frozen=True, eq=False)
class Smoother:
    """Kernel ridge regression on some `rows`, each of whose `parts` is held out in turn."""

    X: Matrix
    rows: np.ndarray
    mapping: KernelFeatures
    features: np.ndarray  # and a last column of ones
    parts: np.ndarray

    @classmethod
    def of(
        cls, kernel: FittedKernel, X: Matrix, weights: np.ndarray, parts: np.ndarray, seed: int
    ) -> Self:
        rows = draw_rows(np.zeros(len(weights), np.intp), weights, MOST_ROWS, seed)
        if is_precomputed(kernel):  # it knows its rows by position
            mapping, features = KernelFeatures.fit(kernel, to_numpy(X), weights, _RANK, seed)
            features = features[rows]
        else:
            sample = take_rows(X, rows)
            mapping, features = KernelFeatures.fit(kernel, sample, weights[rows], _RANK, seed)
        return cls(X, rows, mapping, np.column_stack([features, np.ones(len(rows))]), parts[rows])

    def fit(self, values: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return our rows' held-out values, and the coefficients, at the best ridge."""
        members = [
            np.flatnonzero((self.parts == part) & (weights > 0)) for part in np.unique(self.parts)
        ]
        roots = np.sqrt(weights)
        blocks = [self.features[rows] * roots[rows, None] for rows in members]
        grams = [block.T @ block for block in blocks]
        sums = [
            block.T @ (values * roots)[rows] for block, rows in zip(blocks, members, strict=True)
        ]
        gram, total, best = np.sum(grams, axis=0), np.sum(sums, axis=0), (np.inf, values, np.inf)
        for ridge in _RIDGES[::-1]:
            held_out = np.zeros(len(values))
            for part, own_gram, own_sum in zip(np.unique(self.parts), grams, sums, strict=True):
                rows = self.parts == part
                held_out[rows] = self.features[rows] @ _solved(
                    gram - own_gram, total - own_sum, ridge
                )
            if (error := weights @ (values - held_out) ** 2) > 1.01 * best[0]:
                break
            best = min(best, (error, held_out, ridge), key=lambda each: each[0])
        return best[1], _solved(gram, total, best[2])

    def expansion(self, coef: np.ndarray) -> Expansion:
        """Return the functions that have these (features, outputs) coefficients."""
        return self.mapping.expansion(coef[:-1]).rescaled(1.0, coef[-1])

    def everywhere(self, held_out: np.ndarray, coef: np.ndarray) -> np.ndarray:
        """Extend (our rows, outputs) held-out values to the other rows, which no fit saw."""
        if len(self.rows) == self.X.shape[0]:
            return held_out
        values = np.array(to_numpy(self.expansion(coef)(self.X)))
        values[self.rows] = held_out
        return values


def beliefs(smoother: Smoother, rows: Rows, sets: np.ndarray, least: float) -> np.ndarray:
    """Return how probably each of the training `sets` finds each row right: (sets, rows)."""
    sample, fitted = rows.take(smoother.rows), []
    for members in sets[:, smoother.rows]:
        own = sample._replace(counts=sample.counts * members if members.any() else sample.counts)
        # Until there is a fit, far amounts are drawn in.
        values, quality, start = np.arcsinh(own.given), np.ones(len(members)), None
        for _ in range(_ROUNDS):
            held_out, coef = smoother.fit(values, own.counts * quality)
            own = own._replace(predicted=held_out if start is not None else np.sinh(held_out))
            model = ResidualModel.of(own.take(own.counts > 0), least, start)
            values, quality = own.given, without_strays(model.quality(own))
            start = quality[own.counts > 0]
        fitted.append((model, held_out, coef))
    models, held_out, coef = zip(*fitted, strict=True)
    predicted = smoother.everywhere(np.transpose(held_out), np.transpose(coef))
    found = np.empty(sets.shape, np.float32)
    for batch in gen_batches(len(predicted), ROWS_AT_ONCE):
        for at, model in enumerate(models):
            own = rows.take(batch)._replace(predicted=predicted[batch, at])
            found[at, batch] = without_strays(model.quality(own))
    return found


def without_strays(quality: np.ndarray) -> np.ndarray:
    """An amount that is far enough off would still pull a fit at any weight."""
    return np.where(quality < 0.01, 0.0, quality)


def _solved(gram: np.ndarray, sums: np.ndarray, ridge: float) -> np.ndarray:
    matrix = gram.copy()
    matrix.flat[:: len(matrix) + 1] += np.r_[np.full(len(matrix) - 1, ridge), 1e-6]
    return dposv(matrix.T, sums, 1, 1)[1]

"""How much better the whole kernel would predict than a model that has only part of it.

With `R` the kernel less its projection on the landmarks, and `r` the model's residuals, the exact
problem would next move along ``sum_j r_j R(x_j, .)``. The estimate is the share of the residuals'
variance that this step explains on rows that were left out of the sum. Memorised noise does not
count towards it, as it would towards the objective.
"""

from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np

from robustkernel._base.arrays import (
    Matrix,
    cast,
    like,
    map_rows,
    spread,
    take_rows,
    to_numpy,
)
from robustkernel._base.fences import as_counts
from robustkernel._kernels.functions import FittedKernel
from robustkernel._kernels.landmarks import Basis
from robustkernel._solvers.targets import Targets

PARTS = 5
# Half a point of accuracy goes with about twice this share of the variance that is explained. One
# step sees about half of what an exact fit gains. Flipped labels shrink both variances alike.
_MATERIAL = 0.01
_SIGNIFICANT = 2.5
_FEWEST_JUDGES, _MOST_JUDGES, _MOST_SUMMED = 250, 2500, 2**17


@dataclass(frozen=True, eq=False)
class Residuals:
    """What a model's scores leave of the labels, (outputs, rows). Unscored rows have no `counts`.

    A row is judged by the rows of other `parts`, which run from 0 to ``PARTS - 1``.
    """

    values: np.ndarray
    weights: np.ndarray
    counts: np.ndarray
    parts: np.ndarray
    material: float  # the share of their variance that is worth explaining

    @classmethod
    def of(cls, scores: np.ndarray, targets: Targets, parts: np.ndarray) -> Self:
        """`scores` is (outputs, rows), and NaN where there is none."""
        scored = np.isfinite(scores[0])
        counts = as_counts(targets.weights) * scored
        shares = counts / (counts.sum() or 1.0)
        signs, fitted = targets.signs(), np.nan_to_num(scores).clip(-1, 1).astype(float)
        signs -= (signs @ shares)[:, None]
        fitted -= (fitted @ shares)[:, None]
        slopes = ((signs * fitted) @ shares / (fitted**2 @ shares + 1e-12)).clip(0)
        values = (signs - slopes[:, None] * fitted) * scored
        whole, left = ((each**2 @ shares).sum() + 1e-12 for each in (signs, values))
        material = _MATERIAL * max(whole - left, 0.0) / left
        return cls(values, targets.weights * scored, counts, parts, material)

    def headroom(
        self,
        kernel: FittedKernel,
        X: Matrix,
        C: float,
        basis: Basis | None = None,
        most_judges: int = _MOST_JUDGES,
    ) -> float:
        """Return the share that the kernel explains beyond `basis`, or 0 if that is immaterial."""
        if self.material >= 1 or not self.counts.any():
            return 0.0
        enough = np.clip(2 * _SIGNIFICANT**2 / (self.material + 1e-9), _FEWEST_JUDGES, most_judges)
        judges = spread(np.flatnonzero(self.counts), int(enough))
        judges = judges[np.argsort(self.parts[judges], kind="stable")]
        counts, residuals = self.counts[judges], self.values[:, judges]
        step = self._step(kernel, X, judges, basis)
        step -= (step @ counts / counts.sum())[:, None]
        agreement = (residuals * step).sum(axis=0)
        slope, bend = agreement @ counts, (step**2 @ counts).sum()
        if slope <= _SIGNIFICANT * np.sqrt(agreement**2 @ counts):
            return 0.0
        length = min(slope / bend, 2 * C)  # a row's dual is about 2 C times its residual at most
        share = length * (2 * slope - length * bend) / (residuals**2 @ counts).sum()
        return float(share) if share > self.material else 0.0

    def _step(
        self, kernel: FittedKernel, X: Matrix, judges: np.ndarray, basis: Basis | None
    ) -> np.ndarray:
        """Return the step at the `judges`, who are sorted by part, as (outputs, judges)."""
        stride, dtype = -(-X.shape[0] // _MOST_SUMMED), "float32" if basis is None else basis.dtype
        edges = np.searchsorted(self.parts[judges], np.arange(PARTS + 1))
        spans = [slice(*edges[part : part + 2]) for part in range(PARTS)]
        landmarks = basis.centres if basis is not None and basis.rank else None
        summed = partial(_sums, kernel, kernel.centres(X, judges), spans, landmarks, dtype)
        duals = (self.values * self.weights).T[::stride] * stride
        parts = map_rows(summed, X[::stride], duals, self.parts[::stride], width=len(judges) // 4)
        step, on_landmarks = (np.sum(each, axis=0) for each in zip(*parts, strict=True))
        if basis is not None and basis.rank:
            features = basis.features(take_rows(X, judges))
            for span, values in zip(spans, on_landmarks, strict=True):
                step[:, span] -= basis.projection(values.T) @ features[:, span]
        return step


def _sums(
    kernel: FittedKernel,
    judges: Any,
    spans: list[slice],
    landmarks: Any,
    dtype: str,
    X: Matrix,
    duals: np.ndarray,
    parts: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Sum a block's kernels at each part's judges and at the landmarks, without that part."""
    others = like(duals.T * (parts != np.arange(PARTS)[:, None, None]), X, dtype)
    values = kernel(X, judges, dtype)
    at_judges = [to_numpy(each @ values[:, span]) for each, span in zip(others, spans, strict=True)]
    at_landmarks = others[..., :0] if landmarks is None else others @ kernel(X, landmarks, dtype)
    return np.concat(at_judges, axis=1, dtype=float), to_numpy(cast(at_landmarks, "float64"))

"""Whether a kernel can explain what a model leaves of the labels, judged without fitting it.

A row's neighbours under the kernel vote with their residuals. Only rows of other folds vote, so
that neither a row itself nor its copies can vouch for it.
"""

from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np

from robustkernel._base.arrays import Matrix, like, map_rows, spread, to_numpy
from robustkernel._base.fences import as_counts
from robustkernel._kernels.functions import FittedKernel
from robustkernel._search.samples import Sample

_PARTS, _JUDGED_ROWS, _SIGNIFICANT = 5, 500, 3.0
_FAINT = 0.02  # is added to the variance, since a nearly perfect model leaves nothing to find


@dataclass(frozen=True, eq=False)
class Residuals:
    """`values` is (rows, outputs). Unscored rows have no `counts`."""

    X: Matrix
    values: np.ndarray
    counts: np.ndarray
    parts: np.ndarray

    @classmethod
    def of(cls, scores: np.ndarray, sample: Sample) -> Self:
        """`scores` is (rows, outputs), and NaN where there is none."""
        counts = as_counts(sample.targets.weights) * np.isfinite(scores[:, 0])
        shares = counts / counts.sum()
        signs, fitted = sample.targets.signs().T, np.nan_to_num(scores).clip(-1, 1).astype(float)
        signs, fitted = signs - shares @ signs, fitted - shares @ fitted
        slopes = (shares @ (signs * fitted) / (shares @ fitted**2 + 1e-12)).clip(0)
        # A single split gives no parts, but copies still have equal scores.
        parts = np.unique(scores[:, 0].round(4), return_inverse=True)[1] % _PARTS
        for split, (_, test) in enumerate(sample.folds.splits if len(sample.splits) > 1 else ()):
            parts[test] = split % _PARTS
        return cls(sample.X, signs - slopes * fitted, counts, parts)

    def explained(self, kernel: FittedKernel, C: float) -> float:
        """Return the share of their variance that the votes explain, or 0 if chance could."""
        judged = spread(np.flatnonzero(self.counts), _JUDGED_ROWS)
        judged = judged[np.argsort(self.parts[judged], kind="stable")]
        edges = np.searchsorted(self.parts[judged], np.arange(_PARTS + 1))
        vote = partial(_votes, kernel, kernel.centres(self.X, judged), edges)
        ballots = self.values * self.counts[:, None]
        votes = np.sum(map_rows(vote, self.X, ballots, self.parts, width=len(judged)), axis=0)
        counts, residuals = self.counts[judged], self.values[judged]
        votes -= counts @ votes / counts.sum()
        agreement = (residuals * votes).sum(axis=1)
        slope, bend = counts @ agreement, (counts @ votes**2).sum()
        if slope <= _SIGNIFICANT * np.sqrt(counts @ agreement**2):
            return 0.0
        length = min(slope / bend, 2 * C)  # a row's dual is at most about 2 C times its residual
        variance = (counts @ residuals**2).sum() + _FAINT * counts.sum()
        # Widths that see only the nearest row tie, and round-off must not choose among them.
        return round(float(length * (2 * slope - length * bend) / variance), 3)


def _votes(
    kernel: FittedKernel,
    judged: Any,
    edges: np.ndarray,
    X: Matrix,
    ballots: np.ndarray,
    parts: np.ndarray,
) -> np.ndarray:
    """Return a block's votes on the judged rows, whose parts begin at `edges`."""
    values = kernel(X, judged, "float32").T
    votes = [
        values[edges[k] : edges[k + 1]] @ like(ballots * (parts != k)[:, None], X, "float32")
        for k in range(_PARTS)
    ]
    return np.concat([to_numpy(each) for each in votes], dtype=float)
